"""The dates of forecasts, where calendars and clocks are awkward."""

import datetime

import numpy as np
import pandas as pd
import pytest

from sdemodels import Vasicek


def fitted(index):
    rows = np.arange(len(index))
    return Vasicek(pd.Series(np.cos(rows / 2) + np.sin(rows**2) / 3, index)).fit()


def without_freq(index):
    return pd.DatetimeIndex(index, freq=None)


@pytest.mark.parametrize("form", [pd.DatetimeIndex, without_freq, pd.DatetimeIndex.to_period])
def test_dates_go_on_after_nanoseconds_end(form):
    results = fitted(form(pd.date_range("1980", periods=40, freq="YS", unit="ns")))
    assert results.forecast(300).index.year.tolist() == list(range(2020, 2320))
    assert results.predict(38, 339).index.year.tolist() == list(range(2018, 2320))
    assert results.forecast(100).index.dtype == results.resid.index.dtype


@pytest.mark.parametrize("form", [pd.DatetimeIndex, without_freq])
@pytest.mark.parametrize(
    ("zone", "start", "change"),
    [
        ("Africa/Cairo", "2023-03-01", "2023-04-28"),
        ("America/Sao_Paulo", "2018-09-01", "2018-11-04"),
    ],
)
def test_a_midnight_that_does_not_exist_keeps_its_date(form, zone, start, change):
    results = fitted(form(pd.date_range(start, periods=40, tz=zone)))
    expected = pd.date_range(start, periods=440)[40:]
    assert results.forecast(400).index.date.tolist() == expected.date.tolist()
    assert str(results.forecast(change).index[-1].date()) == change


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo", "periods"])
@pytest.mark.parametrize(
    "key",
    [
        "2003-09",
        datetime.date(2003, 9, 15),
        datetime.datetime(2003, 9, 1),
        np.datetime64("2003-09-01"),
        pd.Period("2003-09"),
    ],
)
def test_any_kind_of_date_ends_a_forecast(zone, key):
    months = pd.date_range("2000", periods=40, freq="MS")
    index = months.to_period() if zone == "periods" else months.tz_localize(zone)
    assert len(fitted(index).forecast(key)) == 5


@pytest.mark.parametrize("rows", [33, 39])
def test_london_months_in_utc_keep_their_instants(rows):
    months = pd.date_range("2000", periods=rows + 30, freq="MS", tz="Europe/London")
    assert fitted(months[:rows].astype(str)).forecast(30).index.tolist() == months[rows:].tolist()


@pytest.mark.parametrize("layout", ["%Y-Q%q", "%YQ%q"])
def test_quarters_as_text_are_dates(layout):
    text = pd.period_range("1990Q1", periods=40, freq="Q").strftime(layout)
    assert fitted(text[::-1]).forecast().index[0] == pd.Period("2000Q1")
    with pytest.raises(ValueError, match=r"'Total' at row 40.*skipfooter="):
        fitted(text.append(pd.Index(["Total"])))
