"""From the user's data to a sample: which rows are kept, in what order and on which clock."""

from typing import Any

import numpy as np
import pandas as pd

from sdemodels.sample.clock import dated_clock, given_clock, read_step, undated_clock
from sdemodels.sample.dates import is_dated, is_increasing, name_row, read_index
from sdemodels.sample.sample import CopiedDates, Sample
from sdemodels.sample.values import Names, name_column, read_values


def read_sample(endog: Any, dt: Any = None) -> Sample:
    """Validate and copy observations, and work out the time between them.

    Parameters
    ----------
    endog : list, ndarray, Series or DataFrame
        A row for each time and a column for each series. NaN, None, NA and masked entries are
        missing. Rows are dated if the index holds dates, periods or ISO 8601 text.
    dt : float or array_like, optional
        One regular step, or the time between each two rows. Without it the rows need dates, and
        time is in years.

    Returns
    -------
    Sample

    Examples
    --------
    >>> months = pd.PeriodIndex(["2024-01", "2024-02", "2024-05"], freq="M")
    >>> sample = read_sample(pd.Series([5.1, 5.2, 5.0], months))
    >>> sample.clock
    'months, dt = 1/12; 2 unobserved steps'
    >>> sample.steps * 12
    array([1., 3.])
    """
    values, labels, names = read_values(endog)
    count = values.shape[1]
    complete = count > 1 and np.count_nonzero(np.isfinite(values)) == values.size
    kept = None if complete else _observed(values, labels, names)
    if dt is not None:
        dt = read_step(dt, count - 1)

    index = whole = None
    is_in_order = is_dated(labels) and is_increasing(labels)
    if labels is not None:
        whole = labels if is_in_order else read_index(labels, kept)
        index = whole if kept is None else whole.take(kept)
    if is_dated(index) and not is_in_order and (order := _time_order(index, dt)) is not None:
        index, kept = index.take(order), order if kept is None else kept[order]
        del order
    if kept is not None:
        values = values.take(kept, axis=1)

    if isinstance(dt, np.ndarray):
        clock = given_clock(dt, kept)
    elif is_dated(index):
        clock = dated_clock(dt, index, whole)
    else:
        clock = undated_clock(dt, kept)
    trailing = 0 if kept is None else count - 1 - int(kept.max())
    own = _copy(index) if index is not None and index is whole else index
    steps, step, text, openings = clock
    return Sample(values, steps, step, own, names, text, kept, openings, trailing, len(openings))


def _copy(index: pd.Index) -> pd.Index | CopiedDates:
    # The general route is a quarter of the whole read, but only it keeps a frequency.
    if type(index) is pd.DatetimeIndex and index.freq is None:
        return CopiedDates(index.array.copy(), index.name)
    return index.copy(deep=True)


def _observed(values: np.ndarray, labels: pd.Index | None, names: Names) -> np.ndarray | None:
    """Find the positions of the rows that hold a value, or None if all do."""
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values.T))[0].tolist()
        raise ValueError(
            f"{name_column(names, column)} is {values[column, row]} at {name_row(labels, row)}. "
            "Correct the value, or mark it as missing with NaN."
        )
    present = ~np.isnan(values)
    kept = np.flatnonzero(present.any(axis=0))
    if len(kept) < 2:
        columns, rows = values.shape
        remedy = "Check the selection of rows and columns."
        if rows == 1 and columns > 1:
            remedy = "Time runs down the rows, so the data may need transposing (.T)."
        found = "only one row with a value" if len(kept) else "no values"
        found = "is empty" if values.size == 0 else f"has {found}"
        raise ValueError(f"endog {found}: too short, as a transition needs two rows. {remedy}")
    for column in np.flatnonzero(~present.any(axis=1)).tolist():
        raise ValueError(f"{name_column(names, column)} has no values. Leave that column out.")
    return kept if len(kept) < values.shape[1] else None


def _time_order(dates: pd.Index, dt: float | np.ndarray | None) -> np.ndarray | None:
    """Find the permutation that sorts the dates, or None if they are in order."""
    if is_increasing(dates):
        return None
    ticks = dates.asi8
    order = np.argsort(ticks, kind="stable")
    ticks = ticks[order]
    repeats = order[1:][ticks[1:] == ticks[:-1]]
    if len(repeats):
        raise ValueError(
            f"endog has duplicate dates: {name_row(dates, repeats[0])} appears more than once. "
            "Keep one row for each date, for example with data[~data.index.duplicated()]."
        )
    if isinstance(dt, np.ndarray):
        row = int((np.diff(dates.asi8) > 0).argmin())
        raise ValueError(
            f"With an array for dt the rows must be in time order, but {name_row(dates, row + 1)} "
            f"follows {name_row(dates, row)}. Sort them with sort_index(), and dt to match."
        )
    return order
