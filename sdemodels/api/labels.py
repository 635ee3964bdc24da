"""The ``model.data`` that statsmodels expects, made from a sample that is already checked."""

from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
from statsmodels.base.data import PandasData

from sdemodels.likelihood.dataset import Dataset, SampleFacts, as_data, column_names
from sdemodels.prediction.labelled import Table
from sdemodels.specification import ModelSpec


@lru_cache(maxsize=256)
def _template(names: tuple[str, ...]) -> pd.Series:
    # Making a Series takes longer than a small fit's arithmetic, and copying one does not.
    return pd.Series(0.0, pd.Index(names))


class Labels(PandasData):
    """Labels output if the input was pandas. The parent's constructor would only check it again.

    ``source`` is the data, or what is remembered of them, or None for a model that never had any.
    """

    exog = orig_exog = const_idx = None
    k_constant = 0

    def __init__(self, spec: ModelSpec, source: Dataset | SampleFacts | None) -> None:
        self._spec, self._source = spec, source
        self._sample = source.sample if isinstance(source, Dataset) else None
        self.endog = None if self._sample is None else as_data(self._sample.values)
        self._is_labelled = source is not None and source.is_labelled

    @cached_property
    def _cache(self) -> dict[str, object]:
        """The names, where statsmodels looks for them."""
        if self._source is None:
            names = column_names(self._spec, [None] * len(self._spec.observation.columns))
        else:
            names = self._source.names
        return {"xnames": list(self._spec.names), "ynames": names if names[1:] else names[0]}

    @property
    def row_labels(self) -> pd.Index | None:
        return None if self._sample is None else self._sample.index

    @property
    def orig_endog(self) -> Table | None:
        return self.wrap_output(self.endog, "rows")

    def wrap_output(
        self, obj: np.ndarray | None, how: str = "columns", names: object = None
    ) -> Table | None:
        return (
            super().wrap_output(obj, how, names) if self._is_labelled and obj is not None else obj
        )

    def attach_columns(self, result: np.ndarray) -> Table:
        template = _template(self._spec.names)
        if result.ndim > 1:
            return pd.DataFrame(result, index=template.index.view())
        series = template.copy()
        np.asarray(series.array)[:] = result
        return series

    def attach_rows(self, result: np.ndarray) -> Table:
        """Give each transition the label of its end."""
        assert isinstance(self._source, Dataset)
        index, timing = self._source.sample.index, self._source.timing
        assert index is not None
        if len(result) < len(index):
            index = index[timing.ends] if timing.firsts else index[1:]
        if result.ndim == 1:
            return pd.Series(result, index=index)
        return pd.DataFrame(result, index=index, columns=self.ynames)
