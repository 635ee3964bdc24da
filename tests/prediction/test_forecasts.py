"""Forecasts against SciPy's laws and statsmodels' Kalman filter, and results on new data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_index_equal
from statsmodels.tsa.statespace.sarimax import SARIMAX

from sdemodels import CIR, GBM, ValueWarning, Vasicek
from tests import oracles

DT = 1 / 12
LAWS = pytest.mark.parametrize(
    ("model", "law"),
    [(Vasicek, oracles.vasicek_law), (CIR, oracles.cir_law), (GBM, oracles.gbm_law)],
    ids=["Vasicek", "CIR", "GBM"],
)


def frame_of(law, alpha=0.05):
    return np.column_stack([law.mean(), law.std(), *law.interval(1 - alpha)])


def kalman(data, params):
    """Vasicek as an AR(1) in state space. A fourth parameter is the measurement error."""
    step = oracles.vasicek_law(params[:3], 0, DT)
    model = SARIMAX(data, order=(1, 0, 0), trend="c", measurement_error=len(params) > 3)
    noise = [sd**2 for sd in params[3:]]
    return model.filter([step.mean(), np.exp(-params[0] * DT), *noise, step.var()])


@LAWS
def test_forecasts_have_the_exact_law(rates, model, law):
    results = model(rates).fit()
    expected = law(results.params, rates.iloc[-1], DT * np.arange(1, 61))
    forecast = results.get_forecast(60)
    assert_allclose(forecast.summary_frame(alpha=0.01), frame_of(expected, 0.01), rtol=1e-8)
    assert_allclose(forecast.quantile(0.3), expected.ppf(0.3), rtol=1e-8)
    assert list(forecast.conf_int()) == ["lower rate", "upper rate"]
    assert_array_equal(results.forecast(60), forecast.predicted_mean)


@LAWS
def test_predictions_in_the_sample_are_one_step_ahead(rates, model, law):
    results = model(rates).fit()
    frame = results.get_prediction().summary_frame()
    assert_index_equal(frame.index, rates.index[1:])
    assert_allclose(frame, frame_of(law(results.params, rates.to_numpy()[:-1], DT)), rtol=1e-6)


@pytest.mark.parametrize("params", [(0.5, 0.04, 0.15), (0.5, 0.04, 0.3)], ids=["Feller", "not"])
def test_a_cir_band_near_zero_is_skewed_and_positive(params):
    path = oracles.cir_path(params, 0.02, [DT] * 240, seed=0)
    results = CIR(path, dt=DT).fit()
    frame = results.get_forecast(24).summary_frame()
    expected = oracles.cir_law(results.params, path[-1], DT * np.arange(1, 25))
    assert_allclose(frame, frame_of(expected), rtol=1e-8)
    mean, _, lower, upper = frame.to_numpy().T
    assert (lower > 0).all()
    assert (upper - mean > mean - lower).all()
    assert (results.get_forecast(6, parameter_uncertainty=True).conf_int() >= 0).all()

    ends = results.get_prediction().conf_int()
    levels = oracles.cir_law(results.params, path[:-1], DT).cdf(ends.T)
    assert_allclose(levels.T, np.tile([0.025, 0.975], (240, 1)), atol=1e-4)


@pytest.mark.parametrize(
    "request_",
    [
        {"start": 590, "end": 610},
        {"start": "2019-06-01", "end": "2021-03-01"},
        {"start": 605, "end": 607},
        {"start": "2019", "end": "2020"},
        {"start": -5},
        {"start": 580, "dynamic": True},
        {"start": 580, "end": 605, "dynamic": 7},
        {"start": "2018-01-01", "dynamic": "2019-01-01"},
        {"start": pd.Timestamp("2019-01-01"), "end": pd.Timestamp("2030-01-01")},
    ],
    ids=str,
)
def test_ranges_mean_what_they_do_in_statsmodels(rates, request_):
    results = Vasicek(rates).fit()
    theirs = dict(request_, end="2020-12-01") if request_.get("end") == "2020" else request_
    expected = kalman(rates, results.params.to_numpy()).get_prediction(**theirs).summary_frame()
    found = results.get_prediction(**request_).summary_frame()
    assert list(found.index) == list(expected.index)
    assert list(found) == list(expected)
    assert_allclose(found, expected, rtol=1e-7)


def test_noisy_forecasts_are_the_kalman_filters(rates):
    data = rates + np.random.default_rng(0).normal(0, 0.3, len(rates))
    results = Vasicek(data, noise=True).fit()
    theirs = kalman(data, results.params.to_numpy())
    for dynamic in (False, 5):
        found, expected = (r.get_prediction(590, 612, dynamic) for r in (results, theirs))
        assert_allclose(found.summary_frame(), expected.summary_frame(), rtol=1e-6)
    appended = results.apply(data[:500]).append(data[500:])
    assert appended.llf == pytest.approx(results.llf)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2000-01-31", periods=205, freq="ME"),
        pd.period_range("1960Q1", periods=205, freq="Q"),
        pd.bdate_range("2020-01-20 16:00", periods=205, tz="America/New_York", normalize=False),
        pd.DatetimeIndex(pd.date_range("2000-01-07", periods=205, freq="W-FRI"), freq=None),
    ],
    ids=["month ends", "periods", "time zone", "weeks"],
)
def test_forecasts_and_appended_rows_continue_the_dates(rates, index):
    data = rates[:205].set_axis(index)
    results = Vasicek(data[:200]).fit()
    assert list(results.forecast(5).index) == list(index[200:])
    assert_array_equal(results.forecast(index[-1]), results.forecast(5))
    for new in (data[200:], data.to_numpy()[200:]):
        appended = results.append(new)
        assert list(appended.resid.index) == list(index[1:])
        assert appended.llf == pytest.approx(Vasicek(data).loglike(results.params))


def test_arrays_give_arrays(rates):
    dated, plain = Vasicek(rates).fit(), Vasicek(rates.to_numpy(), dt=DT).fit()
    assert isinstance(plain.forecast(3), np.ndarray)
    assert_allclose(plain.get_forecast(3).conf_int(), dated.get_forecast(3).conf_int())
    assert_allclose(plain.predict(598, 603), dated.predict(598, 603))


def test_a_prediction_across_a_gap_spans_it(rates):
    rates.iloc[100:103] = np.nan
    results = Vasicek(rates).fit()
    found = results.get_prediction(rates.index[103], rates.index[103]).summary_frame()
    assert_allclose(found, frame_of(oracles.vasicek_law(results.params, rates.iloc[99], 4 * DT)))


def test_positions_count_the_rows_as_given(rates):
    """A user picks ``start`` and ``end`` from the data, as in ``predict(len(data))``."""
    rates.iloc[100:103] = np.nan
    results = Vasicek(rates).fit()
    assert results.predict(200, 200).index[0] == rates.index[200]
    assert results.predict(len(rates), len(rates)).index[0] == pd.Timestamp("2020-02-01")


def test_an_array_that_ends_in_gaps_is_forecast_from_its_last_row(rates):
    path = np.append(rates, [np.nan] * 2)
    with pytest.warns(ValueWarning):
        results = Vasicek(np.insert(path, 5, np.nan), dt=DT).fit()
    expected = oracles.vasicek_law(results.params, rates.iloc[-1], 3 * DT)
    assert results.forecast(1)[0] == pytest.approx(expected.mean())


def test_parameter_uncertainty_adds_the_variance_of_the_mean(rates):
    results = Vasicek(rates[:120]).fit(fixed={"kappa": 0.8, "sigma": 1.0}, cov_type="nonrobust")
    horizons, error = DT * np.arange(1, 49), results.bse["mu"]
    law = oracles.vasicek_law(results.params, rates.iloc[119], horizons)
    variance = law.var() + (error * (1 - np.exp(-0.8 * horizons))) ** 2
    forecast = results.get_forecast(48, parameter_uncertainty=True)
    assert variance[-1] > 1.2 * law.var()[-1]
    assert_allclose(forecast.se_mean**2, variance, rtol=0.08)
    assert_allclose(forecast.predicted_mean, law.mean(), atol=0.25 * error)
    assert_array_equal(results.forecast(48, parameter_uncertainty=True), forecast.predicted_mean)


def test_append_and_apply_keep_the_estimates(rates):
    results, path = CIR(rates[:400]).fit(), rates.to_numpy()
    rows = oracles.cir_law(results.params, path[:-1], DT).logpdf(path[1:])
    appended, applied = results.append(rates[400:]), results.apply(rates[400:])
    assert (results.nobs, appended.nobs, applied.nobs) == (399, 600, 200)
    for moved, expected in ((appended, rows), (applied, rows[400:])):
        assert_array_equal(moved.params, results.params)
        assert_array_equal(moved.bse, results.bse)
        assert_allclose(moved.llf_obs, expected, atol=1e-9)
        assert moved.llf == pytest.approx(expected.sum())
        loaded = pickle.loads(pickle.dumps(moved))
        mean = oracles.cir_law(results.params, path[-1], DT).mean()
        assert loaded.forecast().to_dict() == {pd.Timestamp("2020-02-01"): pytest.approx(mean)}


def test_a_refit_on_appended_rows_is_the_fit_of_the_whole(rates):
    options = {"fixed": {"mu": 4.9}, "cov_type": "opg"}
    found = CIR(rates[:400]).fit(**options).append(rates[400:], refit=True)
    expected = CIR(rates).fit(**options)
    assert_allclose(found.params, expected.params, rtol=1e-4)
    assert_allclose(found.bse, expected.bse, rtol=1e-4)


def test_rows_can_be_appended_one_at_a_time(rates):
    path = rates.to_numpy()
    results = Vasicek(path[:595], dt=DT).fit()
    for value in path[595:]:
        results = results.append(value)
    assert results.llf == pytest.approx(Vasicek(rates).loglike(results.params))
    assert str(results.summary()).count("come from") == 1


def test_an_appended_gap_keeps_its_place(rates):
    results = Vasicek(rates).fit()
    together, in_turn = results.append([np.nan, 5]), results.append([np.nan]).append([5])
    assert in_turn.resid.index[-1] == together.resid.index[-1] == pd.Timestamp("2020-03-01")
    assert in_turn.llf == pytest.approx(together.llf)


def test_a_misspelt_option_is_refused(rates):
    with pytest.raises(TypeError, match="parameter_uncertainy"):
        Vasicek(rates).fit().get_forecast(3, parameter_uncertainy=True)


def test_appended_steps_may_differ(rates):
    results = Vasicek(rates.to_numpy(), dt=DT).fit()
    expected = oracles.vasicek_law(results.params, np.array([rates.iloc[-1], 5]), np.array([1, 2]))
    assert_allclose(results.append([5, 6], dt=[1, 2]).llf_obs[-2:], expected.logpdf([5, 6]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda results, data: results.append(data[100:110]), "after|repeat|twice|duplicate"),
        (lambda results, data: results.append(np.ones((3, 2))), "2 columns"),
        (lambda results, data: results.append([-1.0]), "positive"),
        (lambda results, data: results.apply(data, exog=data), "no covariates"),
        (lambda results, data: results.forecast(0), "steps"),
        (lambda results, data: results.forecast("1990-01-01"), "1990"),
        (lambda results, data: results.predict(10, 5), "order"),
    ],
)
def test_bad_requests_are_explained(rates, call, message):
    with pytest.raises(ValueError, match=message):
        call(CIR(rates).fit(), rates)


def test_rows_after_irregular_dates_need_their_own():
    values = oracles.vasicek_path([1, 5, 1], 5, [1 / 12] * 119, seed=0)
    series = pd.Series(values, pd.date_range("2000", periods=120, freq="h")).iloc[np.r_[:7, 9:120]]
    results = Vasicek(series).fit(fixed={"kappa": 1000.0})
    with pytest.raises(ValueError, match="a date for each"):
        results.append([4.0, 4.1])
    assert results.append(pd.Series([4.0], [pd.Timestamp("2000-01-07")])).nobs == results.nobs + 1
