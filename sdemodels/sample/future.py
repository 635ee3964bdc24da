"""Labels for the steps after a sample's last row."""

import numpy as np
import pandas as pd

from sdemodels.sample.calendars import (
    DAYS_PER_YEAR,
    Calendar,
    find_calendar,
    first_day,
    month_of,
    weekday_of,
    whole_days,
)
from sdemodels.sample.dates import in_zone, local_ticks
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
    if dates.unit != "ns" or not _may_overflow(dates, n):
        return _continued(dates, n)
    future = _continued(dates.as_unit("us"), n)
    if future is None or future[-1].year >= pd.Timestamp.max.year:
        return future
    return future.as_unit("ns")


def _may_overflow(dates: pd.DatetimeIndex, n: int) -> bool:
    """Say whether so many more dates could pass 2262, where nanoseconds end."""
    longest = int(np.diff(dates.asi8.view(np.uint64)).max())
    return int(dates.asi8[-1]) + 4 * (n + 1) * longest > pd.Timestamp.max.value


def _continued(dates: pd.DatetimeIndex, n: int) -> pd.DatetimeIndex | None:
    if (freq := dates.freq) is not None:
        # Hours run on through a change of clocks. Days keep to the wall, whose midnight may vanish.
        is_elapsed = isinstance(freq, pd.offsets.Tick) and not isinstance(freq, pd.offsets.Day)
        last = dates[-1] if is_elapsed else dates[-1].tz_localize(None)
        future = pd.date_range(last, periods=n + 1, freq=freq, unit=dates.unit, name=dates.name)[1:]
        return future if future.tz == dates.tz else _on_wall_clock(future.asi8, dates)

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

    later = _future_days(calendar, days, ahead)
    hours = dates.tz_localize(None).asi8 - days * per_day
    return _on_wall_clock(later * per_day + _times_of_day(hours, days, later, per_day), dates)


def _times_of_day(
    hours: np.ndarray, days: np.ndarray, later: np.ndarray, per_day: int
) -> np.ndarray:
    """Give each ``later`` day the usual time, as the last session may have closed early.

    Another zone's daylight saving moves that time by an hour, as it did in the same season before.
    """
    usual = np.sort(hours[-5:])[len(hours[-5:]) // 2]
    years = np.ceil((later - days[-1]) / DAYS_PER_YEAR)
    before = later - 7 * np.rint(years * DAYS_PER_YEAR / 7)
    is_usual = np.isin(abs(hours - usual), [0, per_day // 24])
    hours, days = hours[is_usual], days[is_usual]
    if np.count_nonzero(hours != usual) < len(hours) / 5:
        return np.full(len(later), usual)
    nearest = np.rint(np.interp(before, days, np.arange(len(days)))).astype(int)
    # In a season that was not seen, the later hour is the one that keeps the date.
    return np.where(before >= days[0] - 3, hours[nearest], hours.max())


def _on_wall_clock(wall: np.ndarray, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Turn ticks of the wall clock into dates like these."""
    return in_zone(pd.DatetimeIndex(wall.view(f"M8[{dates.unit}]"), name=dates.name), dates.tz)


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
