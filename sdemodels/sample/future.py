"""Labels for the steps after a sample's last row."""

import numpy as np
import pandas as pd

from sdemodels.sample.calendars import (
    Calendar,
    find_calendar,
    first_day,
    month_of,
    weekday_of,
    whole_days,
)
from sdemodels.sample.dates import local_ticks
from sdemodels.sample.sessions import find_sessions, future_bars


def future_labels(index: pd.Index, n: int) -> pd.RangeIndex:
    """Continue increasing integers, or else number the rows on from the last."""
    if index.dtype.kind in "iu" and not index.hasnans:
        gaps = np.diff(index.to_numpy(dtype=np.int64))
        if (gaps > 0).all():
            last, step = int(index[-1]), int(np.gcd.reduce(gaps))
            return pd.RangeIndex(last + step, last + step * (n + 1), step, name=index.name)
    return pd.RangeIndex(len(index), len(index) + n)


def future_dates(dates: pd.Index, n: int) -> pd.Index | None:
    """Continue dates on their own calendar, or give None if they have none."""
    if isinstance(dates, pd.PeriodIndex):
        starts = future_dates(dates.to_timestamp(), n)
        return None if starts is None else starts.to_period(dates.freq)
    if dates.freq is not None:
        return pd.date_range(
            dates[-1], periods=n + 1, freq=dates.freq, unit=dates.unit, name=dates.name
        )[1:]

    ahead = np.arange(1, n + 1)
    ticks, per_day = local_ticks(dates)
    days = whole_days(ticks, per_day)
    if days is None and (sessions := find_sessions(dates)) is not None:
        return _on_wall_clock(future_bars(dates, sessions, n), dates)
    if days is None or (calendar := find_calendar(days)) is None:
        gaps = np.diff(dates.asi8)
        if (gaps != gaps[0]).any():
            return None
        elapsed = (gaps[0] * ahead).view(f"m8[{dates.unit}]")
        return (dates[-1] + pd.TimedeltaIndex(elapsed)).rename(dates.name)

    # The usual time of day, as the last session may have closed early.
    recent = days[-5:]
    hours = np.sort(dates[-5:].tz_localize(None).asi8 - recent * per_day)[len(recent) // 2]
    return _on_wall_clock(_future_days(calendar, days, ahead) * per_day + hours, dates)


def _on_wall_clock(wall: np.ndarray, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Turn ticks of the wall clock into dates like these."""
    future = pd.DatetimeIndex(wall.view(f"M8[{dates.unit}]"), name=dates.name)
    is_summer = np.ones(len(wall), bool)
    return future.tz_localize(dates.tz, ambiguous=is_summer, nonexistent="shift_forward")


def _future_days(calendar: Calendar, days: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    units = calendar.stride * ahead
    if calendar.unit == "day":
        return days[-1] + units
    if calendar.unit == "trading day":
        open_days = [day not in calendar.weekend for day in range(7)]
        last = days.view("M8[D]")[-1]
        return np.busday_offset(last, units, "backward", open_days).view(np.int64)
    if calendar.unit == "week":
        start = (days[-1:] + calendar.shift) // 7 * 7 - calendar.shift
        usual = np.bincount(weekday_of(days)).argmax()
        return start + (usual - weekday_of(start)) % 7 + 7 * units
    # Date the months by the convention that reproduces most of the sample's own dates.
    months = month_of(days + calendar.shift)
    usual = np.bincount((days - first_day(months)).clip(0)).argmax()
    best = (_conventions(months, usual) == days).sum(axis=1).argmax()
    last = months[-1] + (months[-2] - months[-1]) % calendar.stride  # if it was cut short
    return _conventions(last + units, usual)[best]


def _conventions(months: np.ndarray, into: np.integer) -> np.ndarray:
    """Date months by their first and last day, first and last weekday, and a day `into` them."""
    first, last = first_day(months), first_day(months + 1) - 1
    first_weekday = np.busday_offset(first.view("M8[D]"), 0, "forward").view(np.int64)
    last_weekday = np.busday_offset(last.view("M8[D]"), 0, "backward").view(np.int64)
    return np.array([first, last, first_weekday, last_weekday, np.minimum(first + into, last)])
