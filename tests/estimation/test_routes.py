"""The default fit reaches the true likelihood, and says by which route."""

import pickle
import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.datasets import macrodata

from sdemodels import CEV, CIR, CKLS, CKLS1992, EstimationWarning, Pearson
from tests import oracles
from tests.cases import SineVolatility
from tests.disguises import DISGUISES, ESTIMATE_TOLERANCE, LLF_TOLERANCE, REGIMES, distance
from tests.oracles_forward import declare

ROOT = DISGUISES["log(1 + CIR)"]


def named_route(results):
    return re.search(r"Approximation: +(\S+)", str(results.summary()))[1]


@pytest.mark.parametrize("name", ["log(1 + CIR)", "sinh(OU)"])
@pytest.mark.parametrize("regime", REGIMES)
def test_the_default_fit_is_the_true_one(name, regime):
    for seed in range(2):
        path, dt, truth = DISGUISES[name].sample(regime, seed)
        results = DISGUISES[name].model(path, dt=dt).fit(cov_type="nonrobust")
        estimates, llf = distance(results, truth)
        assert results.mle_retvals["converged"]
        assert estimates < ESTIMATE_TOLERANCE
        assert llf < LLF_TOLERANCE
        assert_allclose(results.bse, truth.bse, rtol=0.02)


@pytest.mark.parametrize(
    ("regime", "route"),
    [("daily", "ait-sahalia"), ("coarse", "spectral"), ("Feller violated", "spectral")],
)
def test_the_cheapest_route_is_taken_named_and_saved(regime, route):
    path, dt, _ = ROOT.sample(regime, 0)
    results = ROOT.model(path, dt=dt).fit()
    assert results.approx.name == named_route(results) == route
    restored = pickle.loads(pickle.dumps(results))
    assert named_route(restored) == route
    assert restored.model.loglike(restored.params) == pytest.approx(results.llf, abs=1e-6)


def test_an_exact_law_comes_first(rates):
    assert named_route(CIR(rates).fit()) == "exact"


def test_loglike_is_true_without_a_fit():
    path, dt, truth = ROOT.sample("Feller violated", 0)
    found = ROOT.model(path, dt=dt).loglike(truth.params)
    assert found == pytest.approx(truth.llf, abs=LLF_TOLERANCE)


@pytest.mark.filterwarnings("ignore:.*refits failed")
def test_bootstrap_refits_keep_the_route():
    # This sample stays clear of zero. Left to choose, some of its replicates would go spectral.
    path = np.log1p(oracles.cir_path((2, 0.3, 0.8), 0.3, [0.005] * 1000, seed=4))
    model = ROOT.model(path, dt=0.005)
    automatic = model.fit()
    assert automatic.approx.name == "ait-sahalia"
    found = automatic.bootstrap(100, rng=0).params
    forced = model.fit(approx="ait-sahalia").bootstrap(100, rng=0).params
    converged = np.isfinite(forced).all(axis=1)
    assert converged.sum() > 90
    assert_allclose(found[converged], forced[converged], rtol=1e-9)


@pytest.mark.filterwarnings("ignore:.*refits failed")
def test_a_default_bootstrap_keeps_replicates_that_come_near_zero():
    results = CKLS(macrodata.load().data["tbilrate"], dt=1 / 4).fit()
    assert results.bootstrap(10, rng=0).failed <= 1


def test_bootstrap_refits_stay_spectral():
    # The series would diverge on these replicates.
    path, dt, _ = ROOT.sample("Feller violated", 0)
    results = ROOT.model(path[:150], dt=dt).fit()
    bootstrap = results.bootstrap(8, rng=0)
    assert bootstrap.failed == 0
    assert_allclose(bootstrap.params[:, 2], results.params[2], rtol=0.25)


def test_a_diffusion_that_vanishes_inside_the_data():
    # 1 + 1.75 sin(x) is zero at 5.67 and 3.75, and the drift carries the path through both.
    params = np.array([0.5, 2, 3.5])
    path = SineVolatility(dt=0.02).simulate(params, 1000, x0=7, rng=0)
    results = SineVolatility(path, dt=0.02).fit()
    assert named_route(results) == "qml"
    assert results.mle_retvals["converged"]
    assert (abs(results.params - params) < 3.5 * results.bse).all()
    for method in (results.approximation_error, results.plot_transition):
        with pytest.raises(ValueError, match="diffusion vanishes"):
            method()


@pytest.mark.parametrize(("dt", "route"), [(1 / 252, "ait-sahalia"), (1 / 12, "spectral")])
def test_the_same_data_applied_again_keeps_the_route_and_the_likelihood(dt, route):
    path = oracles.cir_path((2.2, 1.9, 0.4), 1.9, [dt] * 60, seed=0)
    results = CKLS(path, dt=dt).fit()
    again = results.apply(path)
    assert again.approx.name == results.approx.name == route
    assert again.llf == pytest.approx(results.llf, abs=LLF_TOLERANCE)


def test_a_ridge_without_a_maximum_is_not_blamed_on_the_route():
    class Twins(CKLS):
        drift = "kappa * (mu - x) + a^3"
        parameters = CKLS.parameters | {"a": (-np.inf, np.inf)}

    path = oracles.cir_path((2.2, 1.9, 0.4), 1.9, [1 / 252] * 300, seed=0)
    with warnings.catch_warnings(action="ignore"):
        results = Twins(path, dt=1 / 252).fit()
    assert results.approx.name == "ait-sahalia"
    assert results.llf == pytest.approx(CKLS(path, dt=1 / 252).fit().llf, abs=1e-3)


@pytest.mark.parametrize("rows", [30, 60])
def test_a_short_sample_is_not_lured_to_where_the_series_diverges(rows):
    for seed in range(5):
        path = oracles.cir_path((2.2, 1.9, 0.4), 1.9, [1 / 252] * rows, seed)
        model = CIR(path, dt=1 / 252)
        with warnings.catch_warnings(action="ignore", category=EstimationWarning):
            found = CKLS(path, dt=1 / 252).fit(approx="ait-sahalia")
            exact = oracles.cir_bessel_logpdf(model.fit().params, path[1:], path[:-1], 1 / 252)
        assert found.mle_retvals["converged"]
        assert -0.2 < found.llf - exact.sum() < 6  # CKLS nests CIR, with one more parameter


@pytest.mark.parametrize("params", [(0.5, 0.04, 0.5), (0.2, 0.04, 0.6)])
def test_values_that_all_but_touch_zero_do_not_decide_the_start(params):
    paths = np.array([oracles.cir_path(params, 0.04, [1 / 12] * 300, seed) for seed in range(20)])
    at_truth = [oracles.cir_bessel_logpdf(params, p[1:], p[:-1], 1 / 12).sum() for p in paths]
    gains = CIR.fit_each(paths.T, dt=1 / 12).llf - at_truth
    assert gains.between(0, 10).all()


def test_a_very_short_sample_finds_the_maximum_at_an_extreme_exponent():
    """CKLS with mu = 0 is CEV, whose exact likelihood has a second, higher peak here."""
    path = CEV(dt=1 / 12).simulate([0.05, 0.3, 0.7], 25, x0=1, rng=2)
    with warnings.catch_warnings(action="ignore", category=EstimationWarning):
        exact, found = CEV(path, dt=1 / 12).fit(), CKLS(path, dt=1 / 12).fit(fixed={"mu": 0})
    assert exact.params[2] < -5
    assert found.llf == pytest.approx(exact.llf, abs=LLF_TOLERANCE)


@pytest.mark.parametrize(
    ("seed", "higher"),
    [(49, [4.945, 4.942, 0.6093, 8.505, 4.844]), (52, [1.4735, 5.5434, 0.2642, 2.988, 4.261])],
)
def test_a_very_short_sample_finds_the_maximum_at_a_dip_of_the_diffusion(seed, higher):
    """Euler's likelihood is highest where the diffusion is a straight line, and the true is not."""
    path = Pearson(dt=1 / 12).simulate([0.8, 5, 0.6, 0.2, 4.5], 30, x0=4, rng=seed)
    height = Pearson(path, dt=1 / 12).loglike(higher)
    assert Pearson(path, dt=1 / 12).fit().llf > height - LLF_TOLERANCE


def test_a_steep_drift_that_holds_the_volatility_is_found():
    kind, params = declare("-(b + x + s)^40", "s", "s", "b"), [0.1, 0.5]
    model = kind(kind(dt=1 / 12).simulate(params, 300, x0=0.3, rng=0), dt=1 / 12)
    at_truth, results = model.loglike(params), model.fit()
    assert results.llf > at_truth
    assert (abs(results.params - params) < 3 * results.bse).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_path_that_creeps_along_zero_is_fitted_as_well_as_by_its_true_parameters(seed):
    truth = [0.0, -0.05, 0.142, 0.46]
    path = CKLS1992(dt=1 / 12).simulate(truth, 300, x0=0.06, rng=seed)
    assert path.min() < 1e-20
    model = CKLS1992(path, dt=1 / 12)
    with warnings.catch_warnings(action="ignore", category=EstimationWarning):
        results = model.fit(fixed={"alpha": 0})
    assert results.mle_retvals["converged"]
    assert 0 < results.llf - model.loglike(truth) < 8  # Half of a chi-square(3), at 99.9%.
