"""A future at times of the user's choosing: their labels, and the steps to them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.sample.calendars import DAYS_PER_YEAR
from sdemodels.sample.dates import decimal_years, in_zone, is_dated, read_index
from sdemodels.sample.sample import Horizon, Sample
from sdemodels.sample.stamps import as_labels, as_numbers, read_times

#: The most steps by which a calendar is continued in search of a date.
MOST_STEPS = 10**6


def read_at(at: Any) -> pd.Index:
    """Turn a user's ``at`` into an index."""
    at = [at] if np.ndim(at) == 0 else at
    if np.ndim(at) != 1 or not len(at) or pd.isna(np.asarray(at)).any():
        raise ValueError("at must be one time or date, or a flat list of them with none missing.")
    return read_times(at, None, len(at))


def with_horizon(sample: Sample, at: Any) -> Sample:
    """Give the sample with the times or dates ``at`` as its next rows."""
    sample.require_one_end()
    given = read_at(at)
    if is_dated(sample.index):
        labels = as_dates(given, sample.index)
        lengths, times = time_until(sample, labels), decimal_years(labels)
    else:
        if sample.stamps is None:  # Without times of their own, the rows are at those of t.
            own = None if sample.index is None else pd.Index(sample.times)
            sample = replace(sample, stamps=sample.times, labels=own)
        stamps = as_stamps(given, sample)
        labels = None if sample.index is None else as_labels(stamps, sample.index)
        assert sample.stamps is not None
        lengths = (stamps - sample.stamps[-1]) * sample.stamp_unit
        times = sample.times[-1] + lengths

    steps = np.diff(lengths, prepend=0)
    for i in np.flatnonzero(~((steps > 0) & np.isfinite(steps))):
        before = given[i - 1] if i else f"the sample's last row, at {_last_time(sample)}"
        raise ValueError(
            f"at has {given[i]}, which is not a time after {before}. Give times after the sample, "
            "in increasing order. Use predict() or interpolate() within it."
        )
    return replace(sample, horizon=Horizon(labels, steps, times))


def _last_time(sample: Sample) -> str:
    return sample.place(-1) if sample.stamps is None else f"time {sample.stamps[-1]:.10g}"


def as_stamps(given: pd.Index, sample: Sample) -> np.ndarray:
    has_spans = sample.index is not None and sample.index.dtype.kind == "m"
    if given.dtype.kind not in ("iufm" if has_spans else "iuf"):
        raise TypeError(
            f"The data has no dates, so at must hold numbers and not {given[0]!r}. The last row is "
            f"at {_last_time(sample)}."
        )
    return as_numbers(given)


def as_dates(given: pd.Index, like: pd.Index) -> pd.Index:
    """Give dates of any kind as the sample has them: periods, or in its zone."""
    dates = read_index(given, None, "at")
    if not is_dated(dates):
        raise TypeError(
            f"The data has dates, so at must hold dates such as '2030-01-31', and not {given[0]}."
        )
    if isinstance(dates, pd.PeriodIndex):
        dates = dates.to_timestamp()
    if isinstance(like, pd.PeriodIndex):
        dates = dates.tz_localize(None).to_period(like.freq)
    elif dates.tz is not None and like.tz is not None:
        dates = dates.tz_convert(like.tz)
    else:
        dates = in_zone(dates.tz_localize(None), like.tz)
    return dates.rename(like.name)


def time_until(sample: Sample, dates: pd.Index) -> np.ndarray:
    """Measure the time from the last row to each date, on the sample's own clock."""
    assert sample.index is not None
    wanted, last = in_days(dates), in_days(sample.index[-1:])
    if sample.is_on_elapsed_time:
        return (wanted - last) / DAYS_PER_YEAR
    count = 16
    while is_dated(future := sample.future(count)[0]):
        known = np.append(last, in_days(future))
        if known[-1] >= wanted.max():
            return np.interp(wanted, known, np.arange(count + 1) * sample.step)
        # The steps so far say how many more it takes.
        count = int(1.1 * count * (wanted.max() - known[0]) / (known[-1] - known[0])) + 1
        if count > MOST_STEPS:
            raise ValueError(f"{dates.max()} is over {MOST_STEPS:,} steps ahead. Check the date.")
    raise ValueError(
        "The sample's dates are irregular and dt sets its steps, so the time until another date is "
        "unknown. Fit without dt, or give steps."
    )


def in_days(dates: pd.Index) -> np.ndarray:
    """Count the days since 1970."""
    if isinstance(dates, pd.PeriodIndex):
        dates = dates.to_timestamp()
    return dates.asi8 / (pd.Timedelta(days=1) / pd.Timedelta(1, dates.unit))
