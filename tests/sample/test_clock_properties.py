"""What holds of the clock for any pattern of holes."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sdemodels.sample import read_sample

quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)
starts = st.integers(-20_000, 20_000).map(lambda days: np.datetime64(days, "D"))
holes = st.sets(st.integers(1, 78), max_size=20).map(sorted)
STEPS = {"D": 1 / 365.25, "W-WED": 1 / 52, "MS": 1 / 12, "BME": 1 / 12, "QE": 1 / 4, "YS": 1}


def steps_of(series, dt=None):
    sample = read_sample(series, dt)
    return np.broadcast_to(sample.steps, sample.values.shape[1] - 1)


@quick
@given(starts, st.sampled_from(list(STEPS)), holes, st.sampled_from(["s", "ms", "us", "ns"]))
def test_holes_count_whether_rows_are_empty_or_absent(start, freq, holes, unit):
    series = pd.Series(1.0, pd.date_range(start, periods=80, freq=freq, unit=unit))
    series.iloc[holes] = np.nan
    expected = np.diff(np.delete(np.arange(80), holes)) * STEPS[freq]
    assert_allclose(steps_of(series), expected)
    assert_allclose(steps_of(series.dropna()), expected)


@quick
@given(starts, st.sampled_from(["1111100", "1111001"]), st.sets(st.integers(1, 298), max_size=60))
def test_trading_days_agree_with_numpy_business_days(start, week, holes):
    days = np.delete(np.busday_offset(start, range(300), "forward", week), sorted(holes))
    gaps = np.busday_count(days[:-1], days[1:], week)
    if (gaps[gaps <= 6] - 1).sum() <= 24:
        is_holiday = gaps <= 6
        for first in range(len(gaps)):
            if (gaps[first : first + 6] > 1).sum() >= 4:
                is_holiday[first : first + 6] = False
        gaps[is_holiday] = 1
    assert_allclose(steps_of(pd.Series(1.0, pd.DatetimeIndex(days))), gaps / 252)


@quick
@given(
    starts,
    st.lists(st.integers(1, 40), min_size=1, max_size=30),
    st.sampled_from(["D", "h"]),
    st.integers(0, 99),
)
def test_any_dates_give_positive_steps_in_any_order_and_have_a_future(start, gaps, unit, seed):
    index = pd.Timestamp(start) + pd.to_timedelta(np.cumsum([0, *gaps]), unit)
    series = pd.Series(np.arange(len(index)), index)
    shuffled = series.sample(frac=1, random_state=seed)
    assert (steps_of(series) > 0).all()
    assert_array_equal(steps_of(shuffled), steps_of(series))
    sample = read_sample(shuffled, None)
    assert_array_equal(sample.values[0], series)
    assert (np.diff([*sample.times, *sample.future(3)[1]]) > 0).all()
