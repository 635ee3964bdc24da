"""Errors name the cause, place and remedy. A doubtful fit says so in a warning and its summary."""

from math import inf

import numpy as np
import pytest

from sdemodels import CIR, CKLS, GBM, ConvergenceWarning, EstimationWarning, SDEModel, Vasicek
from tests import oracles


@pytest.mark.parametrize("model", [CIR, CKLS, GBM])
@pytest.mark.parametrize("value", [0, -0.25])
def test_a_value_outside_the_support(rates, model, value):
    rates.iloc[14] = value
    with pytest.raises(ValueError, match=f"positive.*1971-03-01 is {value}.*Vasicek"):
        model(rates).fit()
    with pytest.raises(ValueError, match="row 14"):
        model(rates.to_numpy(), dt=1).fit()


@pytest.mark.parametrize(
    ("value", "message"),
    [(inf, "(?i)inf.*1971-03-01.*NaN"), (".", "text.*1971-03-01.*na_values")],
)
def test_a_value_that_is_no_number(rates, value, message):
    rates = rates.astype(type(value) if value == inf else object)
    rates.iloc[14] = value
    with pytest.raises(ValueError, match=message):
        Vasicek(rates)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([2.0] * 50, "constant.*2.*column"),
        ([1.0, 1.2, 1.1], "too short.*3 observations.*at least 5"),
        (np.arange(1.0, 50), "no noise.*column"),
        (np.ones((20, 2)).cumsum(axis=0), "2 columns.*Select"),
    ],
)
def test_a_series_that_cannot_be_fitted(data, message):
    with pytest.raises(ValueError, match=message):
        Vasicek(data, dt=1).fit()


@pytest.mark.parametrize("dt", [None, 0, -1 / 252, np.nan, inf, [1, 1], [1, 0, 1, 1, 1]])
def test_a_missing_or_impossible_step(dt):
    with pytest.raises(ValueError, match="dt"):
        Vasicek([1, 3, 2, 5, 4, 6], dt=dt)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"kapa": 1}}, "kapa.*kappa"),
        ({"fixed": {"sigma": -1}}, "sigma"),
        ({"fixed": {"kappa": 1, "mu": -1}}, "kappa.*mu"),
        ({"start_params": [1, 5]}, "start_params.*kappa, mu, sigma"),
        ({"start_params": [1, 5, -1]}, "sigma"),
        ({"start_params": [1, np.nan, 1]}, "start_params"),
        ({"method": "simplex"}, "'simplex'.*nm"),
        ({"maxiter": -1}, "maxiter"),
    ],
)
def test_bad_options_of_fit(rates, options, message):
    with pytest.raises(ValueError, match=message):
        CIR(rates).fit(**options)


def test_a_model_without_data_cannot_be_fitted():
    with pytest.raises(ValueError, match=r"no data.*CIR\(data"):
        CIR(dt=1).fit()


def fit_that_says(model, phrase, category=EstimationWarning, **options):
    with pytest.warns((EstimationWarning, ConvergenceWarning)) as caught:
        results = model.fit(**options)
    (warning,) = [w for w in caught if phrase in str(w.message)]
    assert issubclass(warning.category, category)
    assert warning.filename == __file__
    assert phrase in " ".join(str(results.summary()).split())
    return results


def test_a_trending_sample_still_reaches_its_maximum():
    path = oracles.euler_path(lambda x: 0.3 * x, lambda x: 0.1, 1.0, 0.05, 200, seed=0)
    results = fit_that_says(Vasicek(path, dt=0.05), "no mean reversion")
    assert results.params[0] < 0
    assert results.mle_retvals["converged"]
    np.testing.assert_allclose(results.params, oracles.vasicek_mle(path, 0.05)[0], rtol=1e-5)


def test_an_estimate_on_a_declared_bound(rates):
    class Capped(Vasicek):
        parameters = {"kappa": (-inf, inf), "mu": (-inf, inf), "sigma": (0, 0.9)}

    results = fit_that_says(Capped(rates), "on the bound sigma")
    assert 0.9 - 1e-6 < results.params["sigma"] <= 0.9


def test_an_expansion_at_its_limit():
    path = oracles.cir_path([6, 5, 0.5], 5.0, [0.5] * 300, seed=0)
    results = fit_that_says(CIR(path, dt=0.5), "bound of the kessler", approx="kessler")
    assert results.params[0] * 0.5 == pytest.approx(1)


def test_an_expansion_at_coarse_steps():
    path = oracles.cir_path([0.8, 5, 0.5], 5.0, [0.5] * 1000, seed=0)
    fit_that_says(CIR(path, dt=0.5), "steps are coarse", approx="sn")


def test_unidentified_parameters_are_named_and_spare_the_others(rates):
    class Redundant(SDEModel):
        drift = "kappa * (mu - x)"
        diffusion = "a * b"
        parameters = {"kappa": (-inf, inf), "mu": (-inf, inf), "a": (0, inf), "b": (0, inf)}

    results = fit_that_says(Redundant(rates), "Not identified: a, b.", approx="euler")
    plain = Vasicek(rates).fit(approx="euler")
    assert results.llf == pytest.approx(plain.llf, abs=1e-6)
    np.testing.assert_allclose(results.bse[:2], plain.bse[:2], rtol=1e-4)


def test_a_failed_optimisation(rates):
    options = {"start_params": [3, 2, 2], "maxiter": 0}
    results = fit_that_says(CIR(rates), "optimisation failed", ConvergenceWarning, **options)
    assert not results.mle_retvals["converged"]


@pytest.mark.parametrize(
    "call",
    [
        lambda results: results.summary(alpha=5),
        lambda results: results.conf_int(alpha=5),
        lambda results: results.bootstrap_compare(results, reps=5, rng=0).summary(alpha=5),
        lambda results: results.model.monte_carlo(results.params, 100, reps=5, alpha=5, rng=0),
    ],
    ids=["summary", "conf_int", "comparison", "monte_carlo"],
)
def test_a_level_in_per_cent_is_refused(rates, call):
    with pytest.raises(ValueError, match="alpha"):
        call(CIR(rates).fit())
