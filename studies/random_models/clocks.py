"""Draws clocks: regular, irregular or gappy, and with or without dates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

KINDS = {"regular": 0.25, "irregular": 0.25, "gappy": 0.25, "monthly": 0.15, "dated": 0.1}
YEAR = pd.Timedelta(days=365.25)


class Clock(NamedTuple):
    """When the rows were observed.

    Attributes
    ----------
    dt
        The step, or each of them. A model with ``dates`` is left to find it from those.
    is_missing
        A mark on each entry, by row and column, that was not observed.
    """

    kind: str
    dt: float | np.ndarray
    is_missing: np.ndarray
    dates: pd.DatetimeIndex | None = None

    @property
    def steps(self) -> np.ndarray:
        return np.broadcast_to(self.dt, len(self.is_missing) - 1)

    @property
    def times(self) -> np.ndarray:
        """The equation's ``t`` at each row."""
        return np.r_[0, self.steps.cumsum()] if self.dates is None else _years(self.dates)

    def labelled(self, sample: np.ndarray) -> np.ndarray | pd.DataFrame:
        """Give a sample of shape (rows, columns) as a user would hold it."""
        return sample if self.dates is None else pd.DataFrame(sample, self.dates)

    def ahead(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | pd.DatetimeIndex]:
        """Give the times at which further steps begin, their lengths, and their ends' labels."""
        steps = np.full(count, self.steps.mean())
        if self.dates is None:
            ends = self.times[-1] + steps.cumsum()
            return ends - steps, steps, ends
        step = "MS" if self.kind == "monthly" else (steps[0] * YEAR).round("s")
        dates = pd.date_range(self.dates[-1], periods=count + 1, freq=step)
        return _years(dates[:-1]), steps, dates[1:]


def draw_clock(rng: np.random.Generator, rows: int, columns: int) -> Clock:
    kind = str(rng.choice(list(KINDS), p=list(KINDS.values())))
    step = float(rng.choice([0.05, 0.1, 0.2]))
    share_missing = {"gappy": 0.15, "monthly": rng.choice([0.0, 0.05])}.get(kind, 0.0)
    is_missing = rng.random((rows, columns)) < share_missing
    is_missing[[0, -1]] = False
    uneven = step * rng.uniform(0.2, 1.8, rows - 1)
    if kind == "monthly":
        return Clock(kind, 1 / 12, is_missing, pd.date_range("1990", periods=rows, freq="MS"))
    if kind == "dated":
        dates = (pd.Timestamp("1960") + pd.Index(np.r_[0, uneven.cumsum()] * YEAR)).round("s")
        return Clock(kind, np.asarray((dates[1:] - dates[:-1]) / YEAR), is_missing, dates)
    return Clock(kind, uneven if kind == "irregular" else step, is_missing)


def _years(dates: pd.DatetimeIndex) -> np.ndarray:
    days = dates.day_of_year - 1 + (dates - dates.normalize()) / pd.Timedelta(days=1)
    return np.asarray(dates.year + days / (365 + dates.is_leap_year))
