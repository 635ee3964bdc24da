"""Forecasts and inference for transformed states, users' strategies and hidden states."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats
from statsmodels.tsa.statespace.mlemodel import MLEModel

from sdemodels import CIR, CKLS, Heston, TwoFactorVasicek, Vasicek
from tests import oracles
from tests.cases import BlackKarasinski, StudentT4

DT = 1 / 12


def test_a_transformed_state_is_forecast_in_levels(rates):
    results, path = BlackKarasinski(rates).fit(), rates.to_numpy()
    law = oracles.black_karasinski_law(results.params, path[-1], DT * np.arange(1, 13))
    expected = np.column_stack([law.mean(), law.std(), *law.interval(0.95)])
    assert_allclose(results.get_forecast(12).summary_frame(), expected)
    law = oracles.black_karasinski_law(results.params, path[:-1], DT)
    assert_allclose(results.get_prediction().conf_int().T, law.interval(0.95))
    assert_allclose(results.pit, law.cdf(path[1:]))


def test_a_transformed_states_intervals_are_those_of_its_logarithm(rates):
    levels, logs = BlackKarasinski(rates).fit(), Vasicek(np.log(rates)).fit()
    assert_allclose(levels.conf_int(method="profile"), logs.conf_int(method="profile"), rtol=1e-4)


def test_a_users_strategy_gives_its_own_pit_and_band(rates):
    results, (x, y) = CIR(rates).fit(approx=StudentT4()), (rates.values[:-1], rates.values[1:])
    kappa, mu, sigma = results.params
    law = stats.t(4, x + kappa * (mu - x) * DT, sigma * np.sqrt(x * DT / 2))
    assert_allclose(results.pit, law.cdf(y), atol=1e-5)
    assert_allclose(results.get_prediction().conf_int().T, law.interval(0.95), rtol=1e-4)


def test_a_simulated_forecast_has_the_law_of_the_equation(rates):
    results = CKLS(rates).fit(approx="euler", fixed={"gamma": 0.5})
    law = oracles.cir_law(results.params[:3], rates.iloc[-1], DT * np.arange(1, 13))
    forecast = results.get_forecast(12)
    assert_allclose(forecast.predicted_mean, law.mean(), rtol=0.005)
    assert_allclose(law.cdf(forecast.conf_int(0.1).T).T, [[0.05, 0.95]] * 12, atol=0.006)


def test_covariates_drive_the_forecast_and_come_with_new_rows(rates):
    data = pd.DataFrame({"rate": rates, "z": np.sin(np.arange(601) / 9)})
    results = Vasicek.from_formula("rate ~ z", data[:595]).fit()
    (kappa, intercept, slope, _), means = results.params, [rates.iloc[594]]
    for mu in intercept + slope * data["z"].iloc[594:600]:
        means.append(mu + (means[-1] - mu) * np.exp(-kappa * DT))
    assert_allclose(results.forecast(6, exog=data[595:]), means[1:])
    whole = Vasicek.from_formula("rate ~ z", data)
    assert results.append(data[595:]).llf == pytest.approx(whole.loglike(results.params))


def test_two_factors_are_forecast_as_by_the_kalman_filter(rates):
    kappa, eta, mu, sigma, nu = 2.0, 0.3, 5.0, 1.0, 0.6
    fixed = {"kappa": kappa, "eta": eta, "mu": mu, "sigma": sigma, "nu": nu}
    results = TwoFactorVasicek(rates).fit(fixed=fixed)
    drift = np.array([[-kappa, kappa], [0, -eta]])
    step = linalg.expm(drift * DT)
    stationary = linalg.solve_continuous_lyapunov(drift, -np.diag([sigma**2, nu**2]))
    model = MLEModel(rates, k_states=2, initialization="stationary")
    model["design"], model["obs_intercept"], model["selection"] = [[1, 0]], [mu], np.eye(2)
    model["transition"], model["state_cov"] = step, stationary - step @ stationary @ step.T
    kalman = model.filter([])
    for dynamic in (False, 4):
        found, expected = (r.get_prediction(590, 620, dynamic) for r in (results, kalman))
        assert_allclose(found.summary_frame(), expected.summary_frame(), rtol=1e-6)
    scores = kalman.standardized_forecasts_error[0, 1:]
    assert_allclose(results.pit, stats.norm.cdf(scores), atol=1e-6)


def test_heston_from_prices_has_a_uniform_pit_and_a_martingale_forecast():
    fixed = {"kappa": 5, "theta": 0.04, "sigma": 0.4, "rho": -0.7, "lam": 0, "r": 0}
    rng, rows = np.random.default_rng(0), [(100.0, 0.04)]
    for w, z in rng.standard_normal((1500, 2)) / np.sqrt(252):
        price, v = rows[-1]
        price *= np.exp(-v / 504 + np.sqrt(v) * (-0.7 * w + np.sqrt(0.51) * z))
        rows.append((price, abs(v + 5 * (0.04 - v) / 252 + 0.4 * np.sqrt(v) * w)))
    prices = np.array(rows)[:, 0]
    results = Heston(prices, dt=1 / 252).fit(fixed=fixed)
    assert stats.kstest(results.pit, "uniform").pvalue > 0.01
    mean, sd, lower, upper = results.get_forecast(21).summary_frame().to_numpy().T
    assert (abs(mean - prices[-1]) < 4 * sd / np.sqrt(20_000)).all()
    assert mean[-1] - lower[-1] > upper[-1] - mean[-1]  # as volatility rises when prices fall
