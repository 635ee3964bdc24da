"""The numbers in the user's data, and what to say when they are not numbers."""

import datetime
import re
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.sample.dates import name_row

Names = tuple[str | None, ...]

_DATES_REMEDY = (
    "Dates belong in the index: use set_index(), or read the file with index_col= and "
    "parse_dates=True (in polars, with try_parse_dates=True)."
)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
# What the text in a cell says about how its file was read. The first match explains a cell.
_TEXT_REMEDIES = {
    r".*;.*": 'If semicolons separate the columns, read the file with sep=";".',
    r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}([ T].*)?|\d{4}-?[QM]?\d\d?": _DATES_REMEDY,
    r"[-+]?[\d.]*\d,[\d,.]+": 'For decimal commas read the file with decimal=","; for commas '
    'between thousands, with thousands=",".',
    r"[-+]?[\d.,]+ ?%": 'Remove the per cent signs with .str.rstrip("%").astype(float).',
    r"(?i)[(\[]?(in )?([%$€£]|per ?cent|bps?)( ?p\.?a\.?)?[)\]]?": (
        "If that is a row of units under the header, read the file with skiprows=[1]."
    ),
    r"\W*|#?[Nn]\W?[A-Za-z]\W?|#[A-Z/0]+[!?]": 'If "{0}" marks a missing value, read the file with '
    'na_values=["{0}"].',
    r"(?s).*": "Skip title rows and notes with skiprows= or skipfooter=, mark missing "
    "values with na_values=, and select only the columns of numbers.",
}


def read_values(endog: Any) -> tuple[np.ndarray, pd.Index | None, Names]:
    """Copy the data to float64 of shape (columns, rows); give its index and column names too."""
    index = None
    names: Names = ()
    if isinstance(endog, pd.Series):
        index, names = endog.index, (_text(endog.name),)
        columns = [_unwrap(endog)]
    elif isinstance(endog, pd.DataFrame):
        index, names = endog.index, tuple(map(_text, endog.columns.tolist()))
        block = endog.to_numpy()  # Much quicker than a Series for each column.
        numeric = block.dtype.kind in "fiu"
        columns = list(block.T) if numeric else [_unwrap(column) for _, column in endog.items()]
    else:
        array = _as_array(endog)
        columns = [array] if array.ndim == 1 else list(array.T)
    if not columns:
        raise ValueError(
            "endog is empty: it has no columns. If it comes from a file, check sep= and index_col=."
        )
    names = names or (None,) * len(columns)
    values = np.empty((len(columns), len(columns[0])))
    for j, column in enumerate(columns):
        numeric = column.dtype.kind in "fiu"
        values[j] = column if numeric else _from_cells(column, index, name_column(names, j))
    return values, index, names


def name_column(names: Names, j: int) -> str:
    """Name a column at the start of a message."""
    if len(names) == 1:
        return "endog"
    return f"Column {j if names[j] is None else names[j]!r} of endog"


def _text(name: Any) -> str | None:
    return None if name is None else str(name)


def _unwrap(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, np.dtype):
        return column.values
    if column.dtype.kind in "fiu":
        return column.to_numpy(dtype=float, na_value=np.nan)
    return column.to_numpy(dtype=object)


def _as_array(endog: Any) -> np.ndarray:
    try:
        array = np.asarray(endog)
    except ValueError as error:
        raise ValueError(
            "The rows of endog differ in length. Give each row a value for every column, "
            "with NaN where one is missing."
        ) from error
    if array.ndim == 0:
        raise TypeError(
            f"endog must be a list, array, Series or DataFrame, not {type(endog).__name__}. "
            "Read a file with pandas first, and turn a dict into a Series or DataFrame."
        )
    if array.ndim > 2:
        raise ValueError(
            f"endog has {array.ndim} dimensions (shape {array.shape}). Give it one or two: "
            "a row for each time and a column for each series."
        )
    if array.dtype.names:
        raise TypeError("endog is a structured array. Convert it with pd.DataFrame(endog).")
    if array.dtype.kind in "US":
        array = np.array(endog, dtype=object)  # One string in a list turns its numbers to text.
    if isinstance(endog, np.ma.MaskedArray) and array.dtype.kind in "fiuO":
        return np.where(np.ma.getmaskarray(endog), np.nan, array)
    return array


def _from_cells(cells: np.ndarray, index: pd.Index | None, subject: str) -> np.ndarray:
    """Convert a column whose dtype is not numeric, if each cell is a real number or missing."""
    numbers = np.full(len(cells), np.nan)
    for row in np.flatnonzero(~pd.isna(cells)).tolist():
        cell = cells[row]
        if isinstance(cell, Real | Decimal) and not isinstance(cell, bool | np.timedelta64):
            numbers[row] = cell
        elif isinstance(cell, str):
            raise ValueError(_explain_text(cells, index, subject))
        else:
            kind, remedy = type(cell).__name__, "Pass real numbers."
            if isinstance(cell, datetime.date | np.datetime64 | pd.Period):
                kind, remedy = "date", _DATES_REMEDY
            elif isinstance(cell, bool | np.bool_):
                kind, remedy = "boolean", "To select with a condition, write data[condition]."
            elif isinstance(cell, complex | np.complexfloating):
                kind, remedy = "complex", "Pass real numbers, such as the real part (np.real)."
            raise TypeError(
                f"{subject} holds {kind} values, such as {cell} at {name_row(index, row)}. {remedy}"
            )
    return numbers


def _explain_text(cells: np.ndarray, index: pd.Index | None, subject: str) -> str:
    """Name the first text that is not a number, and every pandas option that the column needs."""
    rows: dict[str, int] = {}
    for row, cell in enumerate(cells):
        if isinstance(cell, str):
            rows.setdefault(cell.strip(), row)
    culprits = [text for text in rows if not _NUMBER.fullmatch(text)]
    remedies: dict[str, str] = {}
    for text in culprits:
        pattern = next(pattern for pattern in _TEXT_REMEDIES if re.fullmatch(pattern, text))
        remedy = _TEXT_REMEDIES[pattern]
        if remedy != _DATES_REMEDY or not remedies:  # A date below a title is part of the title.
            remedies.setdefault(pattern, remedy.format(text))
    text = (culprits or list(rows))[0]
    return (
        f"{subject} holds text, not numbers: {text[:40]!r} at {name_row(index, rows[text])}. "
        + (" ".join(remedies.values()) or "Convert it with pd.to_numeric() or .astype(float).")
    )
