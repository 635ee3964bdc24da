"""Piecewise coefficients, against their forward equation."""

import numpy as np
import pytest
from arch.data import vix
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.datasets import macrodata

from sdemodels import ConvergenceWarning, EstimationWarning, SDEModel
from sdemodels.specification.symbolic import symbolic
from tests.oracles_forward import declare, solve_forward

Friction = declare("-k * x / abs(x)", "s", "k s")
Band = declare("-k * (max(x - c, 0) + min(x + c, 0))", "s", "k c s")
Threshold = declare("k * (m - x) + b * max(x - c, 0)", "s", "s", "k m b c")
Vee = declare("k * (mu - x)", "s * (1 + abs(x / mu - 1))", "k s", "mu")
Regimes = declare("-k * x", "s * (2 + (x - 0.2) / abs(x - 0.2))", "k s")
CASES = {
    "jump in drift": (Friction, [2, 1], lambda x: -2 * np.sign(x), np.ones_like),
    "band": (Band, [10, 0.5, 1], lambda x: 10 * (np.clip(x, -0.5, 0.5) - x), np.ones_like),
    "kink in noise": (Vee, [2, 0.3, 0.5], lambda x: 1 - 2 * x, lambda x: 0.3 + 0.6 * abs(x - 0.5)),
    "jump in noise": (Regimes, [2, 0.3], lambda x: -2 * x, lambda x: np.where(x > 0.2, 0.9, 0.3)),
}


@pytest.mark.parametrize("case", CASES)
def test_density_and_paths(case):
    model, params, drift, diffusion = CASES[case]
    law = solve_forward(drift, lambda x: diffusion(x) ** 2, np.linspace(-3, 3, 1501), 0.3, 0.5)
    ends = model(dt=0.5).simulate(params, 2, x0=law.start, repetitions=10_000, rng=0)[1]
    assert stats.kstest(ends, law.cdf).pvalue > 1e-3
    y = np.quantile(ends, [0.01, 0.3, 0.6, 0.99])
    assert_allclose(model(dt=0.5).logpdf(params, y, law.start), law.logpdf(y), atol=1e-3)


def test_a_threshold_in_unemployment_is_the_best_of_all_in_any_units():
    rate = macrodata.load().data["unemp"].to_numpy()
    fit, mirrored = Threshold(rate, dt=1 / 4).fit(), Threshold(100 - rate, dt=1).fit()
    assert mirrored.llf == pytest.approx(fit.llf, abs=0.01)
    for place in (4, 5, 6, 7, 8):
        assert fit.llf > Threshold(rate, dt=1 / 4).fit(fixed={"c": place}).llf


def test_a_jump_in_the_drift_is_estimated_even_from_values_on_it():
    path = Friction(dt=1 / 52).simulate([2, 1], 2000, x0=0.0, rng=0)
    results = Friction(path, dt=1 / 52).fit()
    assert results.approx.name == "spectral"
    assert (abs(results.params - [2, 1]) < 3 * results.bse).all()
    with pytest.warns((ConvergenceWarning, EstimationWarning)):
        forced = Friction(path[1:], dt=1 / 52).fit(approx="ait-sahalia")
    assert "diverges" in forced.notes[0]


@pytest.mark.parametrize(("case", "threshold"), [("band", 1), ("kink in noise", 2)])
def test_a_thresholds_error_matches_the_fall_of_the_likelihood(case, threshold):
    declared, params, *_ = CASES[case]
    model = declared(declared(dt=1 / 52).simulate(params, 1000, x0=0.3, rng=1), dt=1 / 52)
    results = model.fit(cov_type="nonrobust")
    step = results.cov_params()[threshold] / results.bse[threshold]
    sides = [model.loglike(results.params + sign * step) for sign in (1, -1)]
    assert results.mle_retvals["converged"]
    assert results.llf - np.mean(sides) == pytest.approx(0.5, abs=0.25)


@pytest.mark.parametrize("approx", ["ait-sahalia", "kessler", "sn", "gamma", "shoji-ozaki"])
def test_expansions_refuse_a_moving_kink(approx):
    with pytest.raises(ValueError, match="needs smooth coefficients"):
        Band(dt=1.0, approx=approx)


@pytest.mark.parametrize(
    ("drift", "places"),
    [
        ("max(min(x, 2), -1)", {-1, 2}),
        ("max(x^2 - 4, 0)", {-2, 2}),
        ("abs(abs(x) - 1)", {-1, 0, 1}),
        ("abs(exp(x - 3) - 1)", {3}),
        ("abs(sin(x))", None),
    ],
)
def test_kinks_are_located(drift, places):
    spec = declare(drift, "s", "s").spec
    kinks = symbolic(spec.parameters, spec.dynamics).kinks
    assert (kinks and set(kinks)) == places


def test_a_kink_without_a_formula_is_labelled_approximate():
    model = declare("k * (abs(sin(x)) - x)", "s", "k s")
    results = model(model(dt=0.1).simulate([1, 1], 200, x0=0, rng=0), dt=0.1).fit()
    assert "quasi-maximum-likelihood" in results.notes[-1]


def test_paths_follow_a_break_in_time():
    model = declare("k * (t - 0.3) / abs(t - 0.3)", "s", "k s")
    assert model(dt=1.0).simulate([1, 1e-9], 2, x0=0, rng=0)[1] == pytest.approx(0.4, abs=2e-3)


def test_paths_begin_by_default_on_a_jump_that_attracts():
    assert Friction(dt=0.1).simulate([2, 1], 3, rng=0)[0] == pytest.approx(0, abs=1e-12)


def test_fitted_values_cross_a_kink():
    class Band(SDEModel):
        drift, diffusion = "-k * (max(x - c, 0) + min(x + c, 0))", "s"
        parameters = dict.fromkeys("kcs", (0, np.inf))

    k, c, s = params = 3.6, 0.67, 0.74
    rng, ends = np.random.default_rng(0), np.full(100_000, -0.5)
    for _ in range(400):
        ends += -k * (ends - np.clip(ends, -c, c)) / 400 + s / 20 * rng.standard_normal(len(ends))
    model = Band(Band(dt=1).simulate(params, 30, x0=-0.5, rng=0), dt=1)
    results = model.fit(fixed=dict(zip("kcs", params, strict=True)))
    assert results.fittedvalues[0] == pytest.approx(ends.mean(), abs=0.006)
    assert results.conditional_volatility[0] == pytest.approx(ends.std(), abs=0.006)
    assert model.predict(params)[0] == pytest.approx(ends.mean(), abs=0.006)


def test_the_place_of_a_jump_in_the_diffusion_must_be_held():
    kind = declare("-k * x", "s * (2 + (x - c) / abs(x - c))", "k s", "c")
    path = Regimes(dt=1 / 52).simulate([2, 0.3], 300, x0=0.3, rng=0)
    with pytest.raises(ValueError, match=r"jump in the diffusion depends on c.*fixed=\{'c'"):
        kind(path, dt=1 / 52).fit()
    held = kind(path, dt=1 / 52).fit(fixed={"c": 0.2})
    assert held.mle_retvals["converged"]
    assert (abs(held.params[:2] - [2, 0.3]) < 3 * held.bse[:2]).all()


def test_a_threshold_is_found_as_a_soft_wall_under_the_vix():
    """Euler's likelihood has no peak there, and the best of the others is 10 lower."""
    model = Threshold(vix.load().vix.dropna().to_numpy(), dt=1 / 252)
    fit = model.fit()
    assert fit.mle_retvals["converged"]
    assert fit.llf > model.fit(fixed={"c": 9.5}).llf > model.fit(fixed={"c": 13.4}).llf + 10


@pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
def test_a_hard_wall_has_no_maximum_and_the_fit_says_why():
    path = [0.0]
    for shock in np.random.default_rng(0).standard_normal(500):
        path.append(abs(0.95 * path[-1] + shock))
    with pytest.warns(ConvergenceWarning, match="declare that as the model's `support`"):
        Threshold(np.array(path[1:]), dt=1).fit()
