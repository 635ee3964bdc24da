"""Numbers that go with the data's entries: their maturities, and their known errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.sample.frames import as_frame
from sdemodels.sample.sample import Sample
from sdemodels.sample.values import name_column


def read_companion(
    option: str, given: Any, endog: Any, sample: Sample | None, *, may_be_by_row: bool = False
) -> np.ndarray:
    """Read an option as one number for each column, or as a table shaped as ``sample.values``.

    Labelled numbers follow the labels of ``endog``. If it ``may_be_by_row``, one number for each
    row serves all the columns.
    """
    if sample is None:
        values = as_numbers(option, _aligned(option, as_frame(given), None, may_be_by_row))
        if values.ndim > 1 or not np.isfinite(values).all():
            raise ValueError(f"Without data, {option} must be one number for each column.")
        return values
    values = read_beside(option, given, endog, len(sample.values), may_be_by_row=may_be_by_row)
    return in_sample(option, values, sample)


def read_beside(
    option: str, given: Any, endog: Any, columns: int, *, may_be_by_row: bool = False
) -> np.ndarray:
    """Read an option as one number for each column, or as a table in the order of ``endog``."""
    values = as_numbers(option, _aligned(option, as_frame(given), as_frame(endog), may_be_by_row))
    rows = len(endog)
    if may_be_by_row and values.shape == (rows,):
        if rows == columns > 1:
            raise ValueError(f"{option} could be by row or by column. Give it the data's shape.")
        values = np.tile(values[:, None], columns)
    if values.shape not in ((rows, columns), (columns,)):
        size = f"{len(values)} values" if values.ndim == 1 else f"the shape {values.shape}"
        raise ValueError(
            f"{option} has {size}, but the data has {columns} column(s) and {rows} rows. Give one "
            "for each column, or a table of the data's shape."
        )
    return values


def in_sample(option: str, values: np.ndarray, sample: Sample) -> np.ndarray:
    """Give a table the sample's rows and shape, and check that no entry lacks its number."""
    if values.ndim == 2:
        values = values.T if sample.positions is None else values[sample.positions].T
    is_lacking = ~np.isfinite(values.reshape(len(values), -1)) & ~np.isnan(sample.values)
    for row, column in np.argwhere(is_lacking.T)[:1].tolist():
        raise ValueError(
            f"{name_column(sample.names, column)} has a value at {sample.place(row)}, but {option} "
            "has none for it. Supply it, or mark that value as missing."
        )
    return np.ascontiguousarray(values)


def as_numbers(option: str, given: Any) -> np.ndarray:
    """Give an option's numbers without their labels."""
    given = pd.Series(given) if isinstance(given, Mapping) else given
    try:
        if np.asarray(given).dtype.kind in "mM":
            raise TypeError("these are dates or spans of time")
        if isinstance(given, pd.Series | pd.DataFrame):
            return given.to_numpy(float, na_value=np.nan)
        return np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{option} must hold numbers, and it does not: {error}.") from None


def _aligned(option: str, given: Any, endog: Any, may_be_by_row: bool) -> Any:
    """Put labelled numbers in the order of the data's columns and rows."""
    if isinstance(given, Mapping):
        given = pd.Series(given)
    if not isinstance(endog, pd.Series | pd.DataFrame):
        return given
    table = pd.DataFrame(endog)
    if isinstance(given, pd.Series):
        if may_be_by_row and given.index.equals(table.index):
            return given
        is_by_row = given.index.isin(table.index).any() and not given.index.isin(table).any()
        if may_be_by_row and is_by_row and len(given) != table.shape[1]:
            return _take(option, given, table.index)
        return (
            given if isinstance(given.index, pd.RangeIndex) else _take(option, given, table.columns)
        )
    if not isinstance(given, pd.DataFrame):
        return given
    if table.columns.isin(given.columns).any():
        given = _take(option, given.T, table.columns).T
    return given if given.index.equals(table.index) else _take(option, given, table.index)


def _take(option: str, given: Any, labels: pd.Index) -> Any:
    if given.index.equals(labels):
        return given
    if len(absent := labels.difference(given.index)) or not given.index.is_unique:
        fault = f"has no entry for {absent[0]!r}" if len(absent) else "repeats a label"
        raise ValueError(f"{option} {fault}. Label it as the data, or give it as an array.")
    return given.loc[labels]
