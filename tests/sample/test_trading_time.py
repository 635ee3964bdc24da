"""Bars of a market that closes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import GBM
from sdemodels.sample import read_sample

NEW_YORK = "America/New_York"


def bars(*sessions, freq="30min", days=40, start="2024-02-19"):
    stamps = pd.date_range(start, pd.bdate_range(start, periods=days + 1)[-1], freq=freq)[:-1]
    rows = np.concatenate([stamps.indexer_between_time(*hours) for hours in sessions])
    stamps = stamps[np.sort(rows)]
    return stamps[stamps.day_of_week < 5]


def currency_hours():
    """Sunday evening to Friday evening."""
    stamps = pd.date_range("2024-02-18 17:00", periods=24 * 42, freq="h")
    return stamps[(stamps + pd.Timedelta(hours=7)).day_of_week < 5]


def prices(index, seed=0):
    """Thirteen bars a day at a volatility of 0.2, with a large move each night."""
    is_opening = np.append(True, np.diff(index.date) > pd.Timedelta(0))
    sd = np.where(is_opening, 0.02, 0.2 / np.sqrt(252 * 13))
    returns = sd * np.random.default_rng(seed).standard_normal(len(index))
    return pd.Series(100 * np.exp(returns.cumsum()), index, name="price")


def on(index, dt=None):
    return read_sample(pd.Series(np.arange(len(index), dtype=float), index), dt)


STOCKS = bars(("9:30", "15:30"))
TOKYO = bars(("9:00", "11:00"), ("12:30", "14:30"))


@pytest.mark.parametrize(
    ("index", "per_date", "closes"),
    [
        (STOCKS, 13, 39),
        (STOCKS[:30], 13, 2),
        (STOCKS[5:20], 13, 1),
        (STOCKS.to_period("min"), 13, 39),
        (STOCKS.tz_localize(NEW_YORK), 13, 39),
        (STOCKS.tz_localize(NEW_YORK).tz_convert("UTC"), 13, 39),
        (STOCKS.tz_localize("Australia/Sydney").tz_convert("UTC"), 13, 39),
        (STOCKS.delete(range(20, 39)), 13, 38),  # a half day, and then a holiday
        (TOKYO, 10, 79),
        (STOCKS[::13].union(STOCKS[::13] + pd.Timedelta(minutes=195)), 2, 39),
        (currency_hours(), 24, 5),
        (currency_hours().tz_localize(NEW_YORK).tz_convert("UTC"), 24, 5),
    ],
)
def test_a_date_lasts_one_trading_day(index, per_date, closes):
    sample = on(index)
    assert sample.steps == pytest.approx(1 / (252 * per_date))
    assert sample.closes == closes
    assert f"{closes} move" in sample.clock


def test_missing_bars_are_unobserved_steps():
    sample = on(STOCKS.delete([3, 4, 30]))
    assert_allclose(np.sort(sample.steps * 252 * 13)[-3:], [1, 2, 3])
    assert sample.closes == 39


def test_other_data_keep_elapsed_time():
    hours = pd.date_range("2024-02-19", periods=24 * 20, freq="h")
    seconds = np.random.default_rng(0).integers(1800, size=len(STOCKS))
    daytime, ticks = hours[hours.hour // 8 == 1], STOCKS + pd.to_timedelta(seconds, "s")
    for index in (hours, hours[:40].delete([5, 6]), hours.delete(range(50, 90)), daytime, ticks):
        assert_allclose(on(index).steps, np.diff(index) / pd.Timedelta(days=365.25))
    assert on(STOCKS, np.ones(len(STOCKS) - 1)).closes == 0


@pytest.mark.parametrize("rows", [slice(None), slice(12, -12)])
def test_the_fit_is_that_of_the_moves_within_sessions(rows):
    series = prices(STOCKS)[rows]
    returns = np.log(series).groupby(series.index.date).diff().dropna()
    results = GBM(series).fit()
    assert results.params["sigma"] == pytest.approx(returns.std(ddof=0) * np.sqrt(252 * 13))
    each = stats.norm.logpdf(returns, returns.mean(), returns.std(ddof=0))
    assert_allclose(results.llf_obs, each - np.log(series[returns.index]), atol=1e-5)
    assert results.resid.index.equals(returns.index)
    assert results.predict().equals(results.fittedvalues.rename("predicted_mean"))
    assert results.bootstrap(8, rng=0).params["sigma"].mean() == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("index", [STOCKS.tz_localize(NEW_YORK), TOKYO, currency_hours()])
@pytest.mark.parametrize("rows", [203, 260])
def test_the_future_repeats_the_sessions(index, rows):
    assert on(index[:rows]).future(130)[0].equals(index[rows : rows + 130])


def test_forecasts_and_paths_cross_a_close_in_one_bar():
    series = prices(STOCKS)
    results = pickle.loads(pickle.dumps(GBM(series[:-20]).fit()))
    growth = np.exp(results.params["mu"] / (252 * 13) * np.arange(1, 21))
    assert_allclose(results.forecast(20), series.iloc[-21] * growth)
    assert results.forecast(20).index.equals(STOCKS[-20:])
    dynamic = results.predict(10, 39, dynamic=10)
    assert_allclose(dynamic[STOCKS[20:40]], series.iloc[19] * growth)
    assert dynamic.index.equals(STOCKS[10:40].delete(3))
    assert np.log(results.simulate(x0=50, rng=0)).diff().abs().max() < 0.02
    assert results.append(series[-20:].to_numpy()).llf == pytest.approx(results.apply(series).llf)


def test_batches_and_groups_leave_out_the_closes():
    table = pd.DataFrame({"a": prices(STOCKS), "b": prices(STOCKS, seed=1)})
    alone = [GBM(table[name]).fit() for name in table]
    assert_allclose(GBM.fit_each(table).llf, [results.llf for results in alone])
    last = GBM(table["a"]).fit_rolling(130, 65).llf.iloc[-1]
    assert last == pytest.approx(GBM(table["a"][-130:]).fit().llf)
    long = table.melt(ignore_index=False)
    pooled, params = GBM(long["value"], groups=long["variable"]), [0.1, 0.2]
    assert pooled.loglike(params) == pytest.approx(sum(r.model.loglike(params) for r in alone))


def test_what_cannot_run_on_trading_time_is_refused():
    series = prices(STOCKS)
    with pytest.raises(ValueError, match=r"trading time.*elapsed time.*Give dt="):
        GBM(series).fit().apply(series[:13])
    with pytest.raises(ValueError, match=r"13 bars a day.*6 bars a day.*Give dt="):
        GBM(series).fit().apply(series[10:16])
