"""Estimates of the states."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.estimation.smoothing import Beliefs, Filtered


class States:
    """Every state at every row, in levels. An exactly observed one is the data itself.

    Attributes
    ----------
    filtered, smoothed
        The mean given the rows so far, and given all the rows: a column a state.
    filtered_cov, smoothed_cov
        The covariances: for each row of the data, a row and a column for each state.
    """

    def __init__(self, model: Any, params: np.ndarray) -> None:
        self._equation, sample = model.equation, model.sample
        if self._equation.uncertain:
            self._pass = Filtered(model._pinned, params, *model.observations.layout)
        else:
            levels = sample.values[np.argsort(self._equation.columns)].T
            certain = Beliefs(levels, np.zeros((*levels.shape, levels.shape[1])))
            vars(self).update(_filtered=certain, _smoothed=certain)
        self._index = (
            pd.RangeIndex(sample.values.shape[1]) if sample.index is None else sample.index
        )

    @cached_property
    def _filtered(self) -> Beliefs:
        return self._pass.filtered().exp(np.array(self._equation.logged))

    @cached_property
    def _smoothed(self) -> Beliefs:
        return self._pass.smoothed().exp(np.array(self._equation.logged))

    @property
    def filtered(self) -> pd.DataFrame:
        return pd.DataFrame(self._filtered.mean, self._index, self._equation.states)

    @property
    def smoothed(self) -> pd.DataFrame:
        return pd.DataFrame(self._smoothed.mean, self._index, self._equation.states)

    @property
    def filtered_cov(self) -> pd.DataFrame:
        return self._stacked(self._filtered.cov)

    @property
    def smoothed_cov(self) -> pd.DataFrame:
        return self._stacked(self._smoothed.cov)

    def _stacked(self, cov: np.ndarray) -> pd.DataFrame:
        states = self._equation.states
        index = pd.MultiIndex.from_product([self._index.to_flat_index(), states])
        return pd.DataFrame(cov.reshape(-1, len(states)), index, states)

    def bands(self, which: str, z: float) -> list[np.ndarray]:
        """The mean, and z deviations below and above it; on a log scale for a positive state."""
        if which not in ("filtered", "smoothed"):
            raise ValueError(f"which must be 'filtered' or 'smoothed', not {which!r}.")
        beliefs = self._filtered if which == "filtered" else self._smoothed
        positive = np.array([low == 0 for low, _ in self._equation.level_support])
        positive &= (beliefs.mean > 0).all(axis=0)
        centre, cov = beliefs.log(positive)
        ends = [centre + k * np.sqrt(np.maximum(cov.diagonal(0, 1, 2), 0)) for k in (-z, z)]
        return [beliefs.mean, *(np.where(positive, np.exp(end * positive), end) for end in ends)]
