"""The ``model.data`` that statsmodels expects, made from a sample that is already checked."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base.data import PandasData

from sdemodels.equation import Equation
from sdemodels.sample import Sample


@lru_cache(maxsize=256)
def _index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


class Labels(PandasData):
    """Labels output if the input was pandas. The parent's constructor would only check it again."""

    exog = orig_exog = const_idx = None
    k_constant = 0

    def __init__(self, equation: Equation, sample: Sample | None) -> None:
        self._equation, self.sample = equation, sample
        self.labelled = sample is not None and sample.index is not None
        self.endog = None
        names: tuple[str | None, ...] = (None,) * len(equation.columns)
        if sample is not None:
            self.endog = sample.values[0] if len(sample.values) == 1 else sample.values.T
            names = sample.names
        ynames = [n or equation.states[i] for n, i in zip(names, equation.columns, strict=True)]
        self._cache = {"xnames": list(equation.names), "ynames": ynames if names[1:] else ynames[0]}

    @property
    def row_labels(self) -> Any:
        return None if self.sample is None else self.sample.index

    def describe(self) -> dict[str, Any]:
        """What the summary needs to know of the sample. It outlives ``forget``."""
        if self.sample is None:
            return self.remembered
        period = f"{self.sample.place(0)} to {self.sample.place(self.sample.values.shape[1] - 1)}"
        facts: dict[str, Any] = {
            "period": period,
            "clock": self.sample.clock,
            "step": self.sample.step,
        }
        facts["span"] = float(np.mean(self.sample.steps)) * (
            self.sample.values.shape[1] - 1 - len(self.sample.breaks)
        )
        return facts | {"ynames": self.ynames, "labelled": self.labelled}

    def forget(self, remembered: dict[str, Any]) -> None:
        """Drop the observations, and keep what ``describe`` said of them."""
        self.remembered, self.labelled = remembered, remembered["labelled"]
        self._cache = self._cache | {"ynames": remembered["ynames"]}
        self.sample = self.endog = None

    @property
    def orig_endog(self) -> Any:
        return self.wrap_output(self.endog, "rows")

    def wrap_output(self, obj: Any, how: str = "columns", names: Any = None) -> Any:
        return super().wrap_output(obj, how, names) if self.labelled and obj is not None else obj

    def attach_columns(self, result: np.ndarray) -> Any:
        # Making an index of text takes longer than a fit's arithmetic, so it is made once.
        index = _index(self._equation.names).view()
        return (pd.Series if result.ndim == 1 else pd.DataFrame)(result, index=index)

    def attach_rows(self, result: np.ndarray) -> Any:
        """Each transition carries the label of its end."""
        assert self.sample is not None
        index = self.row_labels
        if len(result) < len(index):
            index = index.delete([0, *self.sample.breaks]) if self.sample.breaks else index[1:]
        if result.ndim == 1:
            return pd.Series(result, index=index)
        return pd.DataFrame(result, index=index, columns=self.ynames)
