"""Predictions as users ask for them: a range of rows, in the sample or beyond it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.exceptions import read_alpha, read_column
from sdemodels.inference.forecasts import Outlook, from_row, one_step
from sdemodels.simulation.paths import check_size

OPTIONS = {"parameter_uncertainty", "repetitions", "rng", "n_jobs", "progress"}


class Prediction:
    """The distribution of the data at each of some rows.

    Attributes
    ----------
    predicted_mean, se_mean
        Its mean and its standard deviation.
    """

    def __init__(self, parts: Sequence[Outlook], rows: slice, index: Any, names: list[str]) -> None:
        self._parts, self._rows, self._index, self._names = parts, rows, index, names
        self.predicted_mean = self._label(
            self._join([part.mean for part in parts]), "predicted_mean"
        )
        self.se_mean = self._label(self._join([part.variance for part in parts]) ** 0.5, "mean_se")

    @property
    def var_pred_mean(self) -> Any:
        return self.se_mean**2

    @property
    def row_labels(self) -> Any:
        return self._index

    def __repr__(self) -> str:
        return "\n\n".join(repr(self.summary_frame(j)) for j in range(len(self._names)))

    def quantile(self, q: float) -> Any:
        """The level below which the data falls with probability ``q``."""
        return self._label(self._quantile(read_alpha(q)), str(q))

    def conf_int(self, alpha: float = 0.05) -> Any:
        """The lower and then the upper ends of equal-tailed intervals."""
        ends = np.hstack([self._quantile(q) for q in (read_alpha(alpha) / 2, 1 - alpha / 2)])
        columns = [f"{side} {name}" for side in ("lower", "upper") for name in self._names]
        return ends if self._index is None else pd.DataFrame(ends, self._index, columns)

    def summary_frame(self, endog: int | str = 0, alpha: float = 0.05) -> pd.DataFrame:
        """The mean, standard deviation and interval of one column of the data."""
        j = read_column(endog, self._names)
        parts = self.predicted_mean, self.se_mean, self.conf_int(alpha)
        table = np.column_stack(parts)[:, j :: len(self._names)]
        frame = pd.DataFrame(
            table, self._index, ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        )
        return frame.rename_axis(columns=self._names[j])

    def _quantile(self, q: float) -> np.ndarray:
        return self._join([part.quantile(q) for part in self._parts])

    def _join(self, pieces: list[np.ndarray]) -> np.ndarray:
        return np.vstack(pieces)[self._rows]

    def _label(self, values: np.ndarray, name: str) -> Any:
        if len(self._names) == 1:
            values = values[:, 0]
            return values if self._index is None else pd.Series(values, self._index, name=name)
        return values if self._index is None else pd.DataFrame(values, self._index, self._names)


def predict(
    results: Any, start: Any, end: Any, dynamic: Any, exog: Any, **options: Any
) -> Prediction:
    """Rows are predicted one step ahead up to ``dynamic``, and from there on from one origin."""
    if unknown := options.keys() - OPTIONS:
        raise TypeError(f"Unknown option {min(unknown)!r}. Use {', '.join(sorted(OPTIONS))}.")
    dynamic = bool(dynamic) if isinstance(dynamic, np.bool_ | None) else dynamic
    model, sample = results.model, results.model.sample
    rows, names = sample.values.shape[1], np.atleast_1d(model.endog_names).tolist()
    if sample.breaks:
        if not (start is None and end is None and dynamic is False):
            sample.future(1)  # which explains that groups have no single range
        index = None if sample.index is None else sample.index.delete([0, *sample.breaks])
        return Prediction([one_step(results)], slice(None), index, names)

    first = 1 if start is None else _position(sample, start, "left")
    last = max(rows - 1, first) if end is None else _position(sample, end, "right")
    if not 0 <= first <= last:
        raise ValueError(
            f"There are no rows from start={start!r} to end={end!r}. Check their order."
        )
    switch = rows
    if dynamic is not False:  # as in statsmodels, a whole number counts from start
        counted = isinstance(dynamic, int | np.integer)
        switch = (
            first + dynamic * (dynamic is not True)
            if counted
            else _position(sample, dynamic, "left")
        )
        switch = min(max(switch, 1), rows)
    check_size(last, len(names), 1)

    parts, offset = [], switch
    if first < switch:
        blank = np.full((1, len(names)), np.nan)  # nothing comes before the first row
        parts, offset = [Outlook(blank, blank, lambda _: blank), one_step(results, switch - 1)], 0
    if last >= switch:
        parts.append(from_row(results, switch - 1, last - switch + 1, exog, **options))
    index = sample.extended(last + 1)[first:] if first < rows and sample.index is not None else None
    if first >= rows and sample.index is not None:
        index = sample.future(last + 1 - rows)[0][first - rows :]
    return Prediction(parts, slice(first - offset, last + 1 - offset), index, names)


def _position(sample: Any, key: Any, side: str) -> int:
    """A row by its position or its date. A date between rows goes to the row within the range."""
    if isinstance(key, int | np.integer):
        return sample.locate(int(key), side)
    if not isinstance(sample.index, pd.DatetimeIndex | pd.PeriodIndex):
        raise ValueError(f"The data has no dates, so give a row's position and not {key!r}.")
    rows = len(sample.index)
    while True:
        index = sample.extended(rows)
        if isinstance(index, pd.RangeIndex) or rows > 10**6:
            raise ValueError(f"The sample's dates cannot be continued to {key!r}. Give a number.")
        position = index.get_slice_bound(key, side)
        if position < rows:
            return position - (side == "right")
        rows = 2 * rows + 16 if rows > len(sample.index) else rows + 16


def steps_until(sample: Any, steps: Any) -> Any:
    """``steps`` as a number, if it is the date of the last one."""
    if isinstance(steps, int | float | np.number):
        return steps
    count = _position(sample, steps, "right") + 1 - sample.values.shape[1]
    if count < 1:
        raise ValueError(f"{steps!r} is not after the sample's last row. Use predict() within it.")
    return count
