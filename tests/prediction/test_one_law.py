"""Residuals, the PIT, bands and draws agree, because they come from one predictive law."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import CIR, CKLS, BlackKarasinski, Heston, TwoFactorVasicek
from sdemodels.prediction.forecasts import one_step
from tests import oracles
from tests.oracles_several_states import heston_path

RATES = oracles.cir_path([0.8, 5.0, 0.9], 4.0, [1 / 12] * 400, seed=3)
HESTON = [6, 0.035, 0.6, -0.8, 4, 0]


def held_at(model, params):
    return model.fit(fixed=dict(zip(model.param_names, params, strict=True)))


def heston(columns):
    path = Heston(dt=1 / 252).simulate(HESTON, 1500, x0=[100, 0.035], rng=0)
    return held_at(Heston(path[:, columns], dt=1 / 252), HESTON)


FITS = {
    "exact": lambda: CIR(RATES, dt=1 / 12).fit(),
    "normal": lambda: CIR(RATES, dt=1 / 12).fit(approx="kessler"),
    "series": lambda: CKLS(RATES, dt=1 / 12).fit(approx="ait-sahalia"),
    "logarithms": lambda: BlackKarasinski(RATES, dt=1 / 12).fit(),
    "kalman": lambda: held_at(TwoFactorVasicek(RATES, dt=1 / 12), [2, 0.5, 5, 2, 1]),
    "noise": lambda: held_at(CIR(RATES, dt=1 / 12, noise=True), [0.8, 5, 0.9, 0.3]),
    "hidden volatility": lambda: heston(0),
    "two columns": lambda: heston([0, 1]),
}


@pytest.fixture(params=FITS.values(), ids=FITS, scope="module")
def results(request):
    return request.param()


@pytest.mark.parametrize("level", [0.01, 0.1, 0.5, 0.95])
def test_the_data_are_below_a_quantile_just_where_the_pit_is_below_its_level(results, level):
    below = results.model.endog[1:] < results.get_prediction().quantile(level)
    assert below.any()
    assert (below == (results.pit < level)).all()


def test_the_distribution_function_undoes_the_quantiles(results):
    law = one_step(results._fit)
    assert_allclose(law.cdf(law.quantile(0.02)), 0.02, rtol=1e-5)


def test_draws_are_uniform_under_their_own_law_and_have_its_moments(results):
    law = one_step(results._fit)
    draws = law.draw(np.random.default_rng(0))
    assert stats.kstest(law.cdf(draws).ravel(), "uniform").pvalue > 0.01
    scores = ((draws - law.mean) / np.sqrt(law.variance)).ravel()
    assert abs(scores.mean()) < 3 / np.sqrt(len(scores))
    assert abs(scores.var() - 1) < 6 / np.sqrt(len(scores))


def test_a_prediction_pickles(results):
    prediction = results.get_prediction(end=results.nobs + 2, repetitions=200)
    assert_allclose(pickle.loads(pickle.dumps(prediction)).conf_int(), prediction.conf_int())


def test_hestons_one_percent_bound_is_breached_on_one_percent_of_days():
    prices = heston_path(HESTON, 20_000, seed=0)[:, 0]
    results = held_at(Heston(prices, dt=1 / 252), HESTON)
    breaches = np.count_nonzero(prices[1:] < results.get_prediction().quantile(0.01))
    assert stats.binomtest(breaches, results.nobs, 0.01).pvalue > 0.01


@pytest.mark.parametrize("every", [1, 4], ids=["observed", "sometimes missing"])
def test_the_band_of_a_variance_near_zero_stays_positive(every):
    params = [3, 0.04, 0.6, -0.7, 0, 0]
    data = heston_path(params, 300, seed=1, dt=1 / 52)
    data[np.arange(300) % every > 0, 1] = np.nan
    results = held_at(Heston(data, dt=1 / 52), params)
    lower = results.get_prediction().quantile(0.025)[:, 1]
    assert (lower > 0).all()
    assert ((data[1:, 1] < lower) == (results.pit[:, 1] < 0.025)).all()
