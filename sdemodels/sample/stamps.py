"""Times that are numbers and not dates: from ``times=``, or from an index that holds them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.sample.frames import as_series, is_polars

_OTHER_UNIT = re.compile(r"quarter|qtr|month|week|day", re.IGNORECASE)
_TIME_HEADING = re.compile(r"^(t|yr)$|time|year|quarter|month|week|day|hour|minute|second", re.I)
_SLACK = 0.15  # Months differ in length by a tenth, and files round their times.


def read_times(times: Any, labels: pd.Index | None, rows: int) -> pd.Index:
    """Turn ``times=`` into an index, for data with these ``labels`` and so many ``rows``."""
    if np.ndim(times) != 1 or len(times) != rows:
        found = f"is {times!r}" if np.ndim(times) == 0 else f"has shape {np.shape(times)}"
        raise ValueError(
            f"times {found}, but endog has {rows} rows. Give one time for each row, as in "
            "times=frame['hours']."
        )
    if isinstance(times, pd.Series) and labels is not None and not times.index.equals(labels):
        raise ValueError("times and endog have different indexes. Take both from one DataFrame.")
    index = pd.Index(as_series(times) if is_polars(times, "Series") else times)
    return pd.Index(index.tolist(), name=index.name) if index.dtype == object else index


def are_years(index: pd.Index) -> bool:
    """Say whether an index is named for years, and holds distinct whole numbers."""
    name = index.name
    if not isinstance(name, str) or "year" not in name.lower() or _OTHER_UNIT.search(name):
        return False
    return index.dtype.kind in "iuf" and index.is_unique and not (as_numbers(index) % 1).any()


def holds_times(index: pd.Index, dt: float | np.ndarray | None) -> bool:
    """Say whether an index without dates gives the times of its rows."""
    if dt is None and index.dtype.kind in "fm":
        return True
    return are_years(index)


def as_numbers(index: pd.Index) -> np.ndarray:
    """Give numbers as floats, and time spans in days."""
    if index.dtype.kind == "m":
        index = pd.TimedeltaIndex(index) / pd.Timedelta(days=1)
    return index.to_numpy(dtype=float, na_value=np.nan, copy=True)


def as_labels(stamps: np.ndarray, like: pd.Index) -> pd.Index:
    """Undo ``as_numbers``."""
    if like.dtype.kind == "m":
        unit = pd.TimedeltaIndex(like).unit
        ticks = np.rint(stamps * (pd.Timedelta(days=1) / pd.Timedelta(1, unit)))
        return pd.TimedeltaIndex(ticks.astype(np.int64).view(f"m8[{unit}]"), name=like.name)
    is_whole = like.dtype.kind in "iu" and not (stamps % 1).any()
    return pd.Index(stamps.astype(np.int64) if is_whole else stamps, name=like.name)


def looks_like_times(index: pd.Index) -> bool:
    """Say whether an index that was not read as times may well have been meant so."""
    if isinstance(index, pd.RangeIndex) and index.step == 1:
        return False
    if index.dtype.kind not in "iu":
        return index.dtype.kind in "fm"
    return bool(_TIME_HEADING.search(str(index.name))) or 1800 <= index.min() <= index.max() <= 2100


def disagrees(index: pd.Index, steps: float | np.ndarray, step: float) -> bool:
    """Say whether the gaps between distinct times are other than the ``steps`` that are used."""
    if not index.is_unique or index.hasnans:
        return False
    units = np.diff(as_numbers(index)) / steps
    unit = float(np.median(units))
    if unit <= 0 or abs(units / unit - 1).max() > _SLACK:
        return True
    # Even times may count rows or be in a unit of their own, and dt=1 asks for parameters per row.
    has_own_unit = index.dtype.kind != "f" or unit * step == 1 or step == 1
    return not has_own_unit and abs(unit - 1) > _SLACK
