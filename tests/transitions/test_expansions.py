"""Aït-Sahalia's series and Shoji and Ozaki's linearisation."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

from sdemodels import CIR, AitSahalia, ConvergenceWarning, DoubleWell, Logistic, Vasicek
from tests import oracles
from tests.cases import PROCESSES
from tests.disguises import REGIMES

PARAMS = (0.8, 5, 0.5)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("z", [0, 1.5])
def test_the_log_density_converges_at_its_order(order, z):
    def error(dt):
        y = 2 + z * math.sqrt(dt / 2)
        found = CIR(dt=dt, approx=AitSahalia(order)).logpdf(PARAMS, y, 2)
        return abs(found - oracles.cir_logpdf(PARAMS, y, 2, dt))

    assert math.log2(error(0.004) / error(0.002)) == pytest.approx(order + 1, abs=0.2)


def test_ties_are_exact_and_smooth():
    dt, gaps = 1 / 252, np.geomspace(1e-15, 1e-2, 53)
    y = 4 + np.concatenate([-gaps, [0], gaps])
    found = CIR(dt=dt, approx="ait-sahalia").logpdf(PARAMS, y, 4)
    errors = found - [oracles.cir_logpdf(PARAMS, end, 4, dt) for end in y]
    assert abs(errors).max() < 1e-7
    assert np.ptp(errors) < 1e-9


def test_the_score_is_right_at_ties():
    path = oracles.cir_path(PARAMS, 4, [1 / 252] * 300, seed=0).round(1)
    assert (np.diff(path) == 0).sum() > 100
    expected = oracles.jacobian(
        lambda p: oracles.cir_bessel_logpdf(p, path[1:], path[:-1], 1 / 252), PARAMS, 1e-3
    )
    found = CIR(path, dt=1 / 252, approx="ait-sahalia").score_obs(PARAMS)
    assert_allclose(found, expected, atol=1e-5)


def test_divergence_is_a_failure_that_names_the_remedy():
    params, dt, n = REGIMES["Feller violated"]
    path = oracles.cir_path(params, params[1], [dt] * n, seed=0)
    with pytest.warns(Warning) as caught:  # noqa: PT030
        results = CIR(path, dt=dt).fit(approx="ait-sahalia")
    assert not results.mle_retvals["converged"]
    assert any(w.category is ConvergenceWarning and "diverges" in str(w.message) for w in caught)
    assert any("diverges" in note and "approx='auto'" in note for note in results.notes)


@pytest.mark.filterwarnings("ignore::sdemodels.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
@pytest.mark.parametrize("regime", REGIMES)
def test_a_fit_far_from_the_truth_never_passes_in_silence(regime):
    params, dt, n = REGIMES[regime]
    for seed in range(25):
        model = CIR(oracles.cir_path(params, params[1], [dt] * n, seed), dt=dt)
        results, truth = model.fit(approx="ait-sahalia"), model.fit(approx="exact")
        error = max(abs(results.params - truth.params) / truth.bse)
        assert regime != "Feller violated" or not results.mle_retvals["converged"], seed
        assert error < 0.25 or any("ait-sahalia" in note for note in results.notes), seed


@pytest.mark.parametrize("kappa", [-0.5, 0, 1e-9, 0.03, 4])
def test_shoji_ozaki_is_exact_for_a_gaussian_equation(kappa):
    y, params = np.linspace(0, 8, 9), (kappa, 5, 1.1)
    found = Vasicek(dt=1, approx="shoji-ozaki").logpdf(params, y, 4)
    assert_allclose(found, oracles.vasicek_law(params, 4, 1).logpdf(y), atol=1e-10)


@pytest.mark.parametrize("dt", [1e-3, 0.06, 0.07, 1])
@pytest.mark.parametrize(
    ("name", "model", "slope", "bend"),
    [("logistic", Logistic, -0.48, -0.32), ("double-well", DoubleWell, 0.065, -2.1)],
)
def test_shoji_ozaki_solves_the_linearised_equation(name, model, slope, bend, dt):
    _, params, x, drift, diffusion, _ = PROCESSES[name]
    c = diffusion(x) ** 2

    def rates(t, moments):
        return drift(x) + slope * (moments[0] - x) + c * bend * t / 2, 2 * slope * moments[1] + c

    mean, variance = integrate.solve_ivp(rates, (0, dt), [x, 0], rtol=1e-12, atol=1e-14).y[:, -1]
    y = mean + np.linspace(-3, 3, 7) * math.sqrt(variance)
    found = model(dt=dt, approx="shoji-ozaki").logpdf(params, y, x)
    assert_allclose(found, oracles.normal_logpdf(y, mean, variance, 0), atol=1e-8)
