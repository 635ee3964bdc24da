"""Bars of a market that closes: how many make a date, where it closes, and which come next."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sdemodels.sample.calendars import SINGLE_SHARE, STRAY_SHARE, weekday_of
from sdemodels.sample.dates import wall_ticks

_FRIDAY, _SATURDAY = 4, 5
_JITTER = 0.05  # of a bar, by which its stamp may be early or late


class Sessions(NamedTuple):
    """Regular bars on trading days.

    Attributes
    ----------
    per_date, dates_per_year
        The bars of a full date, and the trading dates of a year.
    gaps
        The bars between each two rows. A close counts as one.
    openings
        The first row after each close.
    closed_days
        The days of the week without trading, with Monday as 0.
    """

    per_date: int
    dates_per_year: int
    gaps: np.ndarray
    openings: np.ndarray
    closed_days: np.ndarray


def find_sessions(dates: pd.Index) -> Sessions | None:
    """Find the sessions of increasing dates, or None if they are not bars on trading days."""
    wall, per_day = wall_ticks(dates)
    lengths = np.diff(dates.asi8 if isinstance(dates, pd.DatetimeIndex) else wall)
    bar = int(np.quantile(lengths, SINGLE_SHARE, method="lower"))
    if not 0 < bar <= per_day // 2 or lengths.max() == bar:
        return None
    gaps = lengths / bar
    is_punctual = abs(gaps - gaps.round()) <= _JITTER
    gaps = np.where(is_punctual & (gaps > 0.5), gaps.round(), gaps)
    if (gaps == 1).mean() < SINGLE_SHARE:
        return None

    is_close, open_slots = _find_closes(wall, gaps, bar, per_day)
    days, date_of_row = np.unique(wall // per_day, return_inverse=True)
    if not is_close.any() or len(days) < 2 or (np.diff(days) <= 3).mean() < SINGLE_SHARE:
        return None
    by_weekday = np.bincount(weekday_of(wall // per_day), minlength=7)
    is_idle = by_weekday <= STRAY_SHARE * len(wall) / 5
    spanned = weekday_of(np.arange(days[0], min(days[-1], days[0] + 7)))
    closed_days = np.intersect1d(np.flatnonzero(is_idle), spanned[spanned >= _FRIDAY])
    if not len(closed_days):  # Less than a week shows no weekend, so its nights must tell.
        nights = np.count_nonzero(is_close & (lengths >= per_day // 3))
        if by_weekday[_SATURDAY:].any() or nights < len(days) - 1:
            return None
        closed_days = np.array([_SATURDAY, _SATURDAY + 1])

    gaps[is_close] = 1
    per_date = _full(np.bincount(date_of_row, np.append(1, gaps)))
    if len(days) == 2:  # Both dates may be cut short, and then show a full one only together.
        per_date = max(per_date, open_slots)
    has_six_days = np.count_nonzero(by_weekday > 0.75 * by_weekday.max()) == 6
    openings = np.flatnonzero(is_close) + 1
    return Sessions(round(per_date), 302 if has_six_days else 252, gaps, openings, closed_days)


def future_bars(dates: pd.DatetimeIndex, sessions: Sessions, n: int) -> np.ndarray:
    """Give the wall clock of the next bars, repeating each weekday's latest full date."""
    wall, per_day = wall_ticks(dates)
    days, firsts, counts = np.unique(wall // per_day, return_index=True, return_counts=True)
    monday, week = days[-1] - weekday_of(days[-1]), []
    for weekday in np.setdiff1d(np.arange(7), sessions.closed_days):
        # The first and the last date may be cut short, so they are no pattern for their weekday.
        alike = np.flatnonzero(weekday_of(days[1:-1]) == weekday) + 1
        if not len(alike):
            alike = np.arange(len(days))
        latest = alike[counts[alike] == _full(counts[alike])][-1]
        hours = wall[firsts[latest] : firsts[latest] + counts[latest]] % per_day
        week.append((monday + weekday) * per_day + hours)
    bars = np.concatenate(week)
    weeks, places = np.divmod(np.searchsorted(bars, wall[-1], "right") + np.arange(n), len(bars))
    return bars[places] + weeks * 7 * per_day


def _find_closes(
    wall: np.ndarray, gaps: np.ndarray, bar: int, per_day: int
) -> tuple[np.ndarray, int]:
    """Mark the gaps that last a day or skip a closed time of day, and count the open times.

    A time of day is closed if most dates have no bar then.
    """
    slots, per_turn = (wall - wall[0] + bar // 2) % per_day // bar, -(-per_day // bar)
    seen, counts = np.unique(slots, return_counts=True)
    usual = seen[counts >= np.median(counts[counts >= counts.max() / 4]) / 2]
    usual = np.concatenate([usual, usual + per_turn])  # A gap may run past midnight.
    skipped = np.maximum(gaps.round().astype(np.int64) - 1, 0)
    before, through = np.searchsorted(usual, [slots[:-1], slots[:-1] + skipped], "right")
    return (through - before < skipped) | (gaps >= per_turn), len(usual) // 2


def _full(bars: np.ndarray) -> float:
    """Give the bars of a full date. Half days and the ends of a week fall short of it."""
    return float(np.quantile(bars, 0.75, method="higher"))
