"""polars frames as pandas ones. Neither polars nor pyarrow is imported."""

import sys
from typing import Any

import pandas as pd


def is_polars(data: Any, kind: str = "DataFrame") -> bool:
    """Say whether data are polars' DataFrame or Series, which only its own users can have."""
    return "polars" in sys.modules and isinstance(data, getattr(sys.modules["polars"], kind))


def as_frame(data: Any, *, is_timed: bool = False, keeps_dates: bool = False) -> Any:
    """Turn a polars frame into a pandas one, and leave anything else alone.

    polars has no index, so its column of dates or time spans becomes one. ``is_timed`` says that
    the rows have times of their own, and ``keeps_dates`` that the column is still wanted.
    """
    if not is_polars(data):
        return data
    frame = pd.DataFrame({column.name: as_series(column) for column in data})
    dates = [name for name, dtype in frame.dtypes.items() if dtype.kind in "mM"]
    if len(dates) > 1 and not is_timed:
        raise ValueError(
            f"The frame has several columns of dates: {', '.join(dates)}. Select only one of them, "
            "or say which has the rows' times with times=."
        )
    if not dates:
        return frame
    return frame.set_index(dates[0], drop=False).drop(columns=[] if keeps_dates else dates)


def as_series(column: Any) -> pd.Series:
    """Turn a polars Series into a pandas one, with the zone or the order that NumPy drops."""
    series = pd.Series(column.to_numpy(), name=column.name)
    if zone := getattr(column.dtype, "time_zone", None):
        return series.dt.tz_localize("UTC").dt.tz_convert(zone)
    if isinstance(column.dtype, sys.modules["polars"].Enum):
        return series.astype(pd.CategoricalDtype(list(column.dtype.categories)))
    return series
