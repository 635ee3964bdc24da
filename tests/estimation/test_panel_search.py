"""A panel's default fit reaches the maxima that other starts reach."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from sdemodels import DynamicNelsonSiegel, EstimationWarning, SDEModel, VasicekCurve
from sdemodels.estimation.intercepts import intercept_form
from studies.panel_optimum import best_rival, draw

pytestmark = pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
TAUS = [0.5, 2, 5, 10]


@pytest.mark.parametrize(
    "seed", {"two ends": 41, "an end": 54, "anchor": 157, "shape": 97, "three": 1139}.values()
)
def test_windows_of_real_yields_with_several_maxima(data_folder, seed):
    file = data_folder / "yields_fama_bliss_monthly.csv"
    rng = np.random.default_rng(seed)
    results = draw(pd.read_csv(file, index_col=0, parse_dates=True), seed, rng).fit()
    assert results.llf > best_rival(results, rng) - 0.01


@pytest.mark.filterwarnings("ignore:The optimisation failed")
def test_intercepts_in_place_of_means_leave_the_likelihood_alone():
    panel = 5 + np.random.default_rng(0).normal(size=(40, 4)).cumsum(axis=0) / 5
    fit = DynamicNelsonSiegel(panel, dt=1 / 12, maturities=TAUS).fit(maxiter=0)._fit
    form, data = intercept_form(fit.spec, fit.plan.region), fit.data
    point = fit.spec.structure.coordinates.working(fit.params)
    stand_in = fit.likelihood._replace(spec=form.stand_in)
    rows = stand_in.working_rows(form.to_stand_in(point), data.path, data.timing, gradient=False)
    assert rows.sum() == pytest.approx(fit.llf, abs=1e-7)
    assert_allclose(form.from_stand_in(form.to_stand_in(point)), point, rtol=1e-8)


class TwoMeans(SDEModel):
    drift, diffusion, short_rate = "kappa * (mu - x)", "sigma", "x + shift"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "sigma": (0, inf), "shift": (-inf, inf)}


def test_a_redundant_parameter_is_named():
    blank = VasicekCurve(dt=1 / 12, maturities=TAUS, units="percent")
    panel = blank.simulate([0.3, 5, 1, 0, *[0.1] * 4], 200, rng=0)
    with pytest.warns(EstimationWarning, match="Not identified: mu, shift\\."):
        TwoMeans(panel, dt=1 / 12, maturities=TAUS).fit()


class FongVasicek(SDEModel):
    states, short_rate = ("r", "v"), "r"
    drift = ("k * (mu - r)", "g * (vb - v)")
    diffusion = (("sqrt(v)", "0"), ("rho * xi * sqrt(v)", "sqrt(1 - rho^2) * xi * sqrt(v)"))
    parameters = dict.fromkeys(("k", "g", "vb", "xi"), (0, inf)) | {"rho": (-1, 1)}
    parameters |= dict.fromkeys(("mu", "lam"), (-inf, inf))
    pricing_drift = ("k * (mu - r) + lam * v", "g * (vb - v)")


def test_a_volatility_factor_finds_the_sign_of_its_price():
    """Most starts end at a price of risk of the wrong sign, over 200 lower."""
    truth = k, g, vb, xi, rho, mu, lam, noise = 0.4, 0.8, 4e-4, 0.02, 0.3, 0.05, 20, 3e-4
    taus, rng, rows, h = np.array([0.25, 1, 2, 5, 10]), np.random.default_rng(7), [], 1 / 240
    r, v = mu, vb
    for shocks in rng.normal(0, h**0.5, (360, 20, 2)):
        rows.append((1, r, v))
        for a, b in shocks:
            r += k * (mu - r) * h + v**0.5 * a
            v = abs(v + g * (vb - v) * h + xi * v**0.5 * (rho * a + (1 - rho**2) ** 0.5 * b))

    def riccati(_, loadings):
        _, b, c = loadings
        convexity = (b**2 + 2 * rho * xi * b * c + (xi * c) ** 2) / 2
        return k * mu * b + g * vb * c, -k * b - 1, lam * b - g * c + convexity

    loadings = -solve_ivp(riccati, (0, 10), [0, 0, 0], t_eval=taus, rtol=1e-12, atol=1e-14).y / taus
    panel = rows @ loadings + rng.normal(0, noise, (360, 5))
    model = FongVasicek(panel, dt=1 / 12, maturities=taus, noise="shared", units="decimal")
    assert model.fit().llf > model.loglike(np.array(truth))
    at_truth = model.fit(fixed=dict(zip(model.param_names, truth, strict=True)))
    expected = loadings[0] + at_truth.states.smoothed.to_numpy() @ loadings[1:]
    assert_allclose(at_truth.yield_curve(taus), expected, atol=1e-10)
