"""The length of each transition, for every kind of calendar."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdemodels.exceptions import ValueWarning
from sdemodels.sample import read_sample, read_step

NAN = np.nan
WEEKDAYS = pd.bdate_range("2021-01-04", periods=500)


def on(dates, dt=None):
    return read_sample(pd.Series(np.arange(len(dates), dtype=float), dates), dt)


def dates(freq, periods=60, start="2019-01-01", **options):
    return pd.date_range(start, periods=periods, freq=freq, **options)


@pytest.mark.parametrize(
    ("freq", "step", "clock"),
    [
        ("B", 1 / 252, "trading days, dt = 1/252"),
        ("2B", 2 / 252, "steps of 2 trading days, dt = 1/126"),
        (pd.offsets.CDay(weekmask="Sun Mon Tue Wed Thu"), 1 / 252, "trading days, dt = 1/252"),
        (pd.offsets.CDay(weekmask="1111110"), 1 / 302, "trading days (six a week), dt = 1/302"),
        ("D", 1 / 365.25, "calendar days, dt = 1/365.25"),
        ("30D", 30 / 365.25, "steps of 30 days, dt = 0.08214"),
        ("W-FRI", 1 / 52, "weeks, dt = 1/52"),
        ("W-SUN", 1 / 52, "weeks, dt = 1/52"),
        ("4W-WED", 1 / 13, "steps of 4 weeks, dt = 1/13"),
        *[(f, 1 / 12, "months, dt = 1/12") for f in ("MS", "ME", "BMS", "BME", "WOM-3FRI")],
        *[(f, 1 / 4, "quarters, dt = 1/4") for f in ("QS", "QE", "BQE", "QE-NOV")],
        ("6MS", 1 / 2, "steps of 6 months, dt = 1/2"),
        *[(f, 1.0, "years, dt = 1") for f in ("YS", "YE", "BYE", "YE-JUN")],
    ],
)
def test_regular_calendars(freq, step, clock):
    sample = on(dates(freq))
    assert type(sample.steps) is float
    assert (sample.steps, sample.step, sample.clock) == (pytest.approx(step), sample.steps, clock)
    assert on(dates(freq), 7).steps == 7.0


@pytest.mark.parametrize(
    ("freq", "step"), [("D", 1 / 365.25), ("W", 1 / 52), ("M", 1 / 12), ("Q", 1 / 4), ("Y", 1)]
)
def test_a_hole_lasts_as_many_steps_as_it_spans(freq, step):
    periods = pd.period_range("2000-01-01", periods=30, freq=freq).delete([3, 4, 10])
    spans = np.ones(26)
    spans[[2, 7]] = 3, 2
    for index in (periods, periods.to_timestamp(), periods.to_timestamp(how="end")):
        assert_allclose(on(index).steps, spans * step)
        assert_allclose(on(index, 5).steps, spans * 5)
        assert on(index).clock.endswith("; 3 unobserved steps")


def test_five_weekdays_are_a_holiday_and_six_are_a_hole():
    assert on(WEEKDAYS.delete(range(100, 105))).steps == 1 / 252
    steps = on(WEEKDAYS.delete([20, *range(100, 106)])).steps
    assert_allclose(steps * 252, [1] * 98 + [7] + [1] * 393)


@pytest.mark.parametrize(
    ("weekdays", "holes", "counted"),
    [(500, 40, False), (500, 41, True), (100, 20, False), (100, 21, True)],
)
def test_too_many_holidays_are_unobserved_steps(weekdays, holes, counted):
    sample = on(WEEKDAYS[:weekdays].delete(1 + 4 * np.arange(holes)))
    total = np.broadcast_to(sample.steps, weekdays - holes - 1).sum()
    assert total * 252 == pytest.approx(weekdays - 1 - (0 if counted else holes))


@pytest.mark.parametrize("rows", [range(0, 250, 5), [k for k in range(250) if k % 5 % 2 == 0]])
def test_a_sparse_stretch_does_not_pass_for_holidays(rows):
    rows = [*rows, *range(250, 3250)]
    index = pd.bdate_range("2000-01-03", periods=3250)[rows].delete([900, 1500])
    expected = np.append(np.diff(rows)[:800], np.ones(len(index) - 801))
    assert_allclose(on(index).steps * 252, expected)


@pytest.mark.parametrize("session", ["2021-06-05", "2021-06-06"])
def test_a_special_weekend_session_is_one_more_trading_day(session):
    assert on(WEEKDAYS.union([pd.Timestamp(session)])).steps == 1 / 252


@pytest.mark.parametrize(
    ("freq", "moves", "step"),
    [
        ("W-FRI", {5: -1, 20: 3, 30: -2}, 1 / 52),
        ("W-FRI", {5: -1, 59: -4}, 1 / 52),
        ("W-MON", {0: 1, 9: 1}, 1 / 52),
        ("ME", {59: -18}, 1 / 12),
        ("QE", {59: -50}, 1 / 4),
        ("YE", {59: -245}, 1),
        ("YS", {0: 120}, 1),
        ("MS", {7: -2}, 1 / 12),
        ("ME", {7: 2}, 1 / 12),
    ],
)
def test_moved_dates_keep_their_week_or_month(freq, moves, step):
    index = dates(freq) + pd.to_timedelta([moves.get(i, 0) for i in range(60)], "D")
    assert on(index).steps == step
    assert on(index).future(1)[0][0] == dates(freq, 61)[-1]


@pytest.mark.parametrize("zone", ["Europe/London", "America/New_York", "Asia/Tokyo"])
@pytest.mark.parametrize(
    ("freq", "step"), [("B", 1 / 252), ("D", 1 / 365.25), ("W-MON", 1 / 52), ("MS", 1 / 12)]
)
def test_zones_and_daylight_saving_change_no_calendar(zone, freq, step):
    local = dates(freq, 200, tz=zone)
    assert on(local).steps == step
    assert on(local.tz_convert("UTC")).steps == step
    assert on(local.astype(str)).steps == step
    assert_allclose(on(local).times, on(local.tz_localize(None)).times, rtol=0, atol=0)


def test_an_early_close_is_still_a_trading_day():
    hours = np.where(np.arange(500) % 100, 16, 13)
    assert on(WEEKDAYS + pd.to_timedelta(hours, "h")).steps == 1 / 252


def test_irregular_dates_are_elapsed_time_or_one_step_a_row():
    gaps = np.array([2, 9, 4, 17, 3, 1, 11])
    index = pd.Timestamp("2020-01-01") + pd.to_timedelta([0, *gaps.cumsum()], "D")
    assert_allclose(on(index).steps, gaps / 365.25)
    assert on(index).step == pytest.approx(4 / 365.25)
    assert on(index, 0.1).steps == 0.1
    series = pd.Series([NAN, 1, 2, NAN, 3, 4, 5, 6], index)
    assert_allclose(read_sample(series, None).steps, np.array([9, 21, 3, 1, 11]) / 365.25)
    assert_allclose(read_sample(series[::-1], 0.1).steps, [0.1, 0.2, 0.1, 0.1, 0.1])


def test_intraday_time_runs_evenly_through_a_change_of_clocks():
    sample = on(dates("h", 72, "2021-10-30", tz="Europe/London"))
    assert sample.steps == pytest.approx(1 / (24 * 365.25))
    assert_allclose(np.diff(sample.times), 1 / (24 * 365), rtol=1e-7)


def test_intraday_with_dt_gives_the_night_one_step():
    index = dates("h", 100)
    assert on(index[(index.hour >= 9) & (index.hour <= 16)], 1e-3).steps == 1e-3


@pytest.mark.parametrize(
    ("freq", "dt", "words"),
    [
        ("MS", 1 / 252, "trading days, but the dates are months"),
        ("B", 1 / 12, "months, but the dates are trading days"),
        ("D", 1 / 250, "trading days, but the dates are calendar days"),
    ],
)
def test_another_calendars_step_warns_and_is_used(freq, dt, words):
    with pytest.warns(ValueWarning, match=words):
        assert on(dates(freq), dt).steps == dt


@pytest.mark.parametrize(("freq", "dt"), [("B", 1 / 260), ("D", 1 / 365), ("MS", 1), ("B", 0.3)])
def test_other_steps_do_not_warn(freq, dt):
    assert on(dates(freq), dt).steps == dt


def test_undated_missing_rows_lengthen_the_transition():
    with pytest.warns(ValueWarning, match=r"2 missing .*position 3.*keep the dates.*dropna\(\)"):
        sample = read_sample([NAN, 1, 2, NAN, None, 3, NAN], 0.5)
    assert sample.steps.tolist() == [0.5, 1.5]
    assert sample.times.tolist() == [0, 0.5, 2]
    assert (sample.step, sample.place(2), sample.place(-1)) == (0.5, "row 5", "row 5")


def test_undated_missing_rows_at_the_ends_change_nothing():
    sample = read_sample([NAN, 1, 2, 3, NAN], 0.5)
    assert (sample.steps, sample.times.tolist()) == (0.5, [0, 0.5, 1])


def test_an_array_of_steps_is_taken_as_given():
    sample = read_sample([NAN, 1, NAN, 2, 3, NAN], [1, 2, 3, 4, 5])
    assert (sample.steps.tolist(), sample.step, sample.times.tolist()) == ([5, 4], 3, [0, 5, 9])
    assert on(dates("MS", 3), [2, 7]).steps.tolist() == [2, 7]
    assert type(on(dates("MS", 3), [2, 2]).steps) is float
    with pytest.raises(ValueError, match=r"2019-02-01 follows 2019-03-01.*sort_index"):
        on(dates("MS", 3)[::-1], [2, 7])


def test_dated_time_is_the_decimal_year_whatever_dt_is():
    index = pd.to_datetime(["1960-01-01 00:00", "2020-07-02 00:00", "2021-07-02 12:00"])
    assert on(index, 3).times.tolist() == [1960, 2020.5, 2021.5]


@pytest.mark.parametrize(
    ("dt", "error", "words"),
    [
        (None, ValueError, "required"),
        *[(dt, ValueError, "positive and finite") for dt in (0, -1.0, NAN, np.inf)],
        *[(dt, TypeError, "must be a number") for dt in ("1/252", True, 1j, ["a", "b"], {})],
        (pd.Timedelta(days=1), TypeError, "time span"),
        (np.diff(WEEKDAYS[:3]), TypeError, "time span"),
        ([1, 2, 3], ValueError, "length 3, but 3 rows need 2"),
        ([1, 0], ValueError, r"dt\[1\]"),
        (np.ma.array([1, 2], mask=[True, False]), ValueError, r"dt\[0\]"),
        ([[1, 2]], ValueError, "shape"),
    ],
)
def test_bad_steps(dt, error, words):
    with pytest.raises(error, match=words):
        read_step(dt, 2)
    with pytest.raises(error, match=words):
        read_sample([1, 2, 3], dt)


def test_read_step_gives_a_float_or_its_own_array():
    assert type(read_step(np.float32(0.5))) is float
    steps = np.array([1.0, 2.0])
    assert not np.shares_memory(read_step(steps), steps)
