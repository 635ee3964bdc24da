"""Linear equations with hidden states, noise and gaps, against statsmodels' Kalman filter."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from sdemodels import SDEModel, TwoFactorVasicek, Vasicek
from tests import oracles_several_states as oracles

PARAMS = np.array([2.0, 0.3, 5.0, 0.8, 0.6])
REGULAR = np.full(299, 0.25)
IRREGULAR = np.random.default_rng(0).uniform(0.02, 0.8, 299)


class Position(SDEModel):
    """An integrated state, which has no noise of its own and no stationary law."""

    states = ("position", "velocity")
    drift = ("velocity", "kappa * (mu - velocity)")
    diffusion = (("0",), ("sigma",))
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "sigma": (0, inf)}


def two_factor(params):
    kappa, eta, mu, sigma, nu = params[:5]
    return np.array([0, eta * mu]), np.array([[-kappa, kappa], [0, -eta]]), np.diag([sigma, nu])


def position(params):
    kappa, mu, sigma = params[:3]
    return np.array([0, kappa * mu]), np.array([[0, 1], [0, -kappa]]), np.array([[0], [sigma]])


def two_factor_path(steps=REGULAR):
    return oracles.linear_path(two_factor(PARAMS), [4, 5.5], steps, seed=1)


def held_at(model, params):
    return model.fit(fixed=dict(zip(model.param_names, params, strict=True)))


def assert_kalman(model, params, expected):
    results, close = held_at(model, params), {"rtol": 0, "atol": 1e-8}
    assert_allclose(results.llf_obs, expected.llf_obs[1:], **close)
    assert_allclose(results.llf, expected.llf_obs[1:].sum(), **close)
    for which in ("filtered", "smoothed"):
        mean, cov = (getattr(expected, f"{which}_state{end}") for end in ("", "_cov"))
        assert_allclose(getattr(results.states, which), mean.T, **close)
        assert_allclose(getattr(results.states, f"{which}_cov"), np.vstack(cov.T), **close)
    scores = oracles.numerical_scores(model, params)
    assert_allclose(model.score_obs(params), scores, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("steps", [REGULAR, IRREGULAR], ids=["regular", "irregular"])
def test_hidden_mean(steps):
    rates = two_factor_path(steps)[:, 0]
    model = TwoFactorVasicek(rates, dt=0.25 if steps is REGULAR else steps)
    assert_kalman(model, PARAMS, oracles.kalman(two_factor(PARAMS), rates, [0], steps))


@pytest.mark.parametrize("first", [0, 1], ids=["first row whole", "first row partial"])
@pytest.mark.parametrize("noise", [(), (0.2, 0.1)], ids=["exact", "noisy"])
def test_mixed_frequencies(noise, first):
    data = two_factor_path(IRREGULAR)
    data[np.arange(300) % 3 != first, 1] = np.nan
    data[first + 6 :: 21, 0] = np.nan
    model = TwoFactorVasicek(data, dt=IRREGULAR, noise=bool(noise))
    expected = oracles.kalman(two_factor(PARAMS), data, [0, 1], IRREGULAR, noise or 0)
    assert_kalman(model, np.r_[PARAMS, noise], expected)


@pytest.mark.parametrize("noise", [0.3, 1e-4])
def test_one_state_with_noise(noise):
    system = np.array([2 * 5.0]), np.array([[-2.0]]), np.array([[0.8]])
    data = two_factor_path()[:, 0]
    data[[5, 6, 40]] = np.nan
    dated = pd.Series(data, pd.date_range("1950", periods=300, freq="QS"))
    model, params = Vasicek(dated, noise=True), np.array([2, 5, 0.8, noise])
    assert model.param_names == ["kappa", "mu", "sigma", "noise_x"]
    expected, results = oracles.kalman(system, data, [0], REGULAR, noise), held_at(model, params)
    assert results.llf == pytest.approx(expected.llf_obs[1:].sum(), abs=1e-8)
    smoothed = expected.smoothed_state[0, ~np.isnan(data)]
    assert_allclose(results.states.smoothed["x"][dated.dropna().index], smoothed, 0, 1e-8)


@pytest.mark.parametrize("noise", [(), (0.1,)], ids=["exact", "noisy"])
@pytest.mark.parametrize("origin", [0.0, 1000.0])
def test_integrated_state(noise, origin):
    params = np.array([1.5, 0.2, 0.7, *noise])
    data = oracles.linear_path(position(params), [origin, 0], IRREGULAR, seed=2)[:, 0]
    expected = oracles.kalman(position(params), data, [0], IRREGULAR, noise or 0, integrated=1)
    assert_kalman(Position(data, dt=IRREGULAR, noise=bool(noise)), params, expected)


def test_residuals_are_the_forecast_errors():
    rates = two_factor_path()[:, 0]
    results = held_at(TwoFactorVasicek(rates, dt=0.25), PARAMS)
    expected = oracles.kalman(two_factor(PARAMS), rates, [0], REGULAR)
    assert_allclose(results.fittedvalues, expected.forecasts[0, 1:], 0, 1e-8)
    assert_allclose(results.resid, expected.forecasts_error[0, 1:], 0, 1e-8)
    assert_allclose(results.std_resid, expected.standardized_forecasts_error[0, 1:], 0, 1e-8)


def test_fit_reaches_the_kalman_maximum():
    rates = two_factor_path()[:, 0]
    results = TwoFactorVasicek(rates, dt=0.25).fit()
    best = optimize.minimize(lambda p: -results.model.loglike(np.exp(p)), np.log(PARAMS))
    expected = oracles.kalman(two_factor(np.exp(best.x)), rates, [0], REGULAR)
    assert results.mle_retvals["converged"]
    assert results.llf > expected.llf_obs[1:].sum() - 1e-4


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_do_not_matter(unit):
    rates = two_factor_path()[:, 0]
    plain, scaled = (TwoFactorVasicek(rates * u, dt=0.25).fit() for u in (1, unit))
    units = np.array([1, 1, unit, unit, unit])
    assert scaled.llf + scaled.nobs * np.log(unit) == pytest.approx(plain.llf, abs=1e-4)
    assert_allclose((scaled.params / units - plain.params) / plain.bse, 0, atol=0.01)
    assert_allclose(scaled.bse / units, plain.bse, rtol=0.01)
    assert_allclose(scaled.states.smoothed / unit, plain.states.smoothed, rtol=1e-3)
