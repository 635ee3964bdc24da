"""From the user's data to a sample: which rows are kept, in what order and on which clock."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.exceptions import ValueWarning, warn
from sdemodels.sample.clock import (
    Clock,
    dated_clock,
    given_clock,
    read_step,
    stamped_clock,
    undated_clock,
    with_repeats,
    yearly_clock,
)
from sdemodels.sample.dates import is_dated, is_increasing, name_row, read_index
from sdemodels.sample.empty_rows import Anchors, EmptyRows
from sdemodels.sample.frames import as_frame
from sdemodels.sample.sample import CopiedDates, Sample
from sdemodels.sample.stamps import (
    are_years,
    as_numbers,
    disagrees,
    holds_times,
    looks_like_times,
    read_times,
)
from sdemodels.sample.values import Names, name_column, read_values


def read_sample(
    endog: Any,
    dt: Any = None,
    times: Any = None,
    *,
    noise: bool = False,
    anchors: Anchors | None = None,
) -> Sample:
    """Validate and copy observations, and work out the time between them.

    Parameters
    ----------
    endog : list, ndarray, Series or DataFrame
        A row for each time and a column for each series. NaN, None, NA and masked entries are
        missing. Rows are dated if the index holds dates, periods or ISO 8601 text, or if a
        polars frame has a column of dates.
    dt : float or array_like, optional
        One regular step, or the time between each two rows. Without it the rows need times, or
        else dates, and time is then in years.
    times : array_like, optional
        Each row's time, as a number or a date. It takes the place of the index.
    noise : bool, default False
        Whether the values have measurement error, so that ``times`` may repeat a time.
    anchors : Anchors, optional
        What an empty row may carry, so that it must be kept.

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
    sample = read_path(endog, dt, times, noise=noise, anchors=anchors)
    if dt is not None and isinstance(sample.labels, pd.Index):
        warn_of_unused_times(sample.labels, [sample], dt)
    return sample


def read_path(
    endog: Any, dt: Any, times: Any, *, noise: bool, anchors: Anchors | None = None
) -> Sample:
    """Read one path as ``read_sample`` does, without doubting ``dt``."""
    values, labels, names = read_values(as_frame(endog, is_timed=times is not None))
    count, is_labelled, is_given = values.shape[1], labels is not None, times is not None
    complete = count > 1 and np.count_nonzero(np.isfinite(values)) == values.size
    kept = None if complete else _observed(values, labels, names)
    if dt is not None:
        dt = read_step(dt, count - 1)
    if is_given:
        labels = read_times(times, labels, count)

    index = whole = stamps = is_new = None
    is_in_order = is_dated(labels) and is_increasing(labels)
    if labels is not None:
        subject = "times" if is_given else "The index of endog"
        whole = labels if is_in_order else read_index(labels, kept, subject)
    if anchors and kept is not None:
        is_timed = whole is not None and (is_dated(whole) or _holds_numbers(whole, is_given, dt))
        kept = anchors.added_to(kept, whole if is_timed else None, count)
    if whole is not None:
        index = whole if kept is None else whole.take(kept)
    if index is not None and not is_in_order:
        if not is_dated(index) and (is_given or holds_times(index, dt)):
            stamps = _stamps(index, kept, dt)
        if is_dated(index) or stamps is not None:
            order, is_new = _time_order(index, stamps, dt, may_repeat=is_given and noise)
            if order is not None:
                index, kept = index.take(order), order if kept is None else kept[order]
                stamps = None if stamps is None else stamps[order]
            del order
    if kept is not None:
        values = values.take(kept, axis=1)

    if isinstance(dt, np.ndarray):
        clock, stamps = given_clock(dt, kept), None
    elif index is not None and (is_dated(index) or stamps is not None):
        clock = _clock_of_times(dt, index, whole, is_new)
    else:
        clock = undated_clock(dt, kept)
    trailing = 0 if kept is None else count - 1 - int(kept.max())
    own = None
    if index is not None and (is_labelled or is_dated(index)):
        own = _copy(index) if index is whole else index
    steps, step, text, openings = clock
    closes, empty = len(openings), None
    if kept is not None and len(kept) < count:
        is_timed = is_dated(index) or stamps is not None
        empty = EmptyRows.find(count, kept, clock, whole if is_timed else None, dt, anchors)
        if empty and own is not None and whole is not None:
            empty = empty._replace(labels=whole.take(empty.positions))
    rest = openings, trailing, closes, stamps
    return Sample(values, steps, step, own, names, text, kept, *rest, empty=empty)


def warn_of_unused_times(index: pd.Index, paths: Sequence[Sample], dt: Any) -> None:
    """Warn if the ``index`` looks like times, and one number for ``dt`` overrules them."""
    if not looks_like_times(index) or np.ndim(dt):
        return
    for path in paths:
        if path.stamps is None and disagrees(path.index, path.steps, path.step):
            warn(
                f"The index of endog looks like times, from {path.place(0)} to {path.place(-1)}, "
                f"but its gaps do not agree with dt = {path.step:.4g}. Each row counts as one "
                "step, in the order given. To follow the index, pass times=data.index and no dt.",
                ValueWarning,
            )
            return


def _holds_numbers(index: pd.Index, is_given: bool, dt: float | np.ndarray | None) -> bool:
    return index.dtype.kind in "iufm" and (is_given or holds_times(index, dt))


def _stamps(index: pd.Index, kept: np.ndarray | None, dt: float | np.ndarray | None) -> np.ndarray:
    """Check the times of the rows that are ``kept``, and give them as numbers."""
    if index.dtype.kind not in "iufm":
        label = next((label for label in index if not isinstance(label, Real)), index[0])
        raise TypeError(
            f"times must be numbers or dates, but it holds {label!r}. Convert it with "
            "pd.to_numeric() or pd.to_datetime()."
        )
    if dt is not None and not are_years(index):
        raise ValueError("times gives the steps, so leave out dt. For another unit, rescale times.")
    stamps = as_numbers(index)
    for i in np.flatnonzero(~np.isfinite(stamps)):
        raise ValueError(
            f"Row {i if kept is None else kept[i]} of endog has a value, but its time is "
            f"{index[i]}. Supply the time, or remove the row."
        )
    return stamps


def _clock_of_times(
    dt: float | None, index: pd.Index, whole: pd.Index, is_new: np.ndarray | None
) -> Clock:
    """Read the clock from the times of the values. ``whole`` has the empty rows too."""
    if is_new is not None:
        return with_repeats(_clock_of_times(dt, index[is_new], whole, None), is_new)
    if is_dated(index):
        return dated_clock(dt, index, whole)
    if are_years(index):
        return yearly_clock(dt, as_numbers(index))
    return stamped_clock(as_numbers(index), index.dtype)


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
    return kept if len(kept) < values.shape[1] else None


def _time_order(
    index: pd.Index, stamps: np.ndarray | None, dt: float | np.ndarray | None, may_repeat: bool
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Give the permutation that sorts the rows, and which of those then have a new time.

    The first is None if the rows are in order, and the second if no time is repeated.
    """
    ticks = index.asi8 if stamps is None else stamps
    if (ticks[1:] > ticks[:-1]).all():
        return None, None
    order = np.argsort(ticks, kind="stable")
    in_order = ticks[order]
    is_new = np.append(True, in_order[1:] != in_order[:-1])
    if not is_new.all() and (not may_repeat or isinstance(dt, np.ndarray)):
        row, kind = order[is_new.argmin()], "date" if stamps is None else "time"
        raise ValueError(
            f"endog has duplicate {kind}s: {name_row(index, row) if stamps is None else index[row]}"
            f" appears more than once. Keep one row for each {kind}, for example with "
            "data[~data.index.duplicated()]. Several paths need groups=, and repeated measurements "
            "need times= and noise=True."
        )
    if not is_new[1:].any():
        raise ValueError(f"Every row has the time {index[0]}. A transition needs two times.")
    if isinstance(dt, np.ndarray):
        row = int((ticks[1:] > ticks[:-1]).argmin())
        raise ValueError(
            f"With an array for dt the rows must be in time order, but {name_row(index, row + 1)} "
            f"follows {name_row(index, row)}. Sort them with sort_index(), and dt to match."
        )
    return order, None if is_new.all() else is_new
