"""Estimates of the states."""

from functools import cached_property

import numpy as np
import pandas as pd

from sdemodels.estimation.record import Fit
from sdemodels.laws.lognormal import LogNormal
from sdemodels.laws.multivariate import Moments
from sdemodels.laws.normal import Normal


class States:
    """Every state at every row, in levels. An exactly observed one is the data itself.

    While the rows leave a state unknown, its mean is NaN and its variance infinite.
    A fit's ``states`` is one of these.
    """

    def __init__(self, fit: Fit) -> None:
        self._spec, self._data = fit.spec, fit.data
        index = self._data.sample.index
        self._index = pd.RangeIndex(self._data.rows) if index is None else index
        self._pass = fit.likelihood.filter_pass(fit.params, self._data.path, self._data.timing)

    @property
    def filtered(self) -> pd.DataFrame:
        """The mean given the rows so far, with a column for each state."""
        return pd.DataFrame(self._filtered.mean, self._index, self._spec.states)

    @property
    def smoothed(self) -> pd.DataFrame:
        """The mean given all the rows, with a column for each state."""
        return pd.DataFrame(self._smoothed.mean, self._index, self._spec.states)

    @property
    def filtered_cov(self) -> pd.DataFrame:
        """The covariance given the rows so far: for each row, a row and a column for each state."""
        return self._stacked(self._filtered.cov)

    @property
    def smoothed_cov(self) -> pd.DataFrame:
        """The covariance given all the rows, laid out as ``filtered_cov`` is."""
        return self._stacked(self._smoothed.cov)

    def bands(self, which: str, z: float) -> list[np.ndarray]:
        """Give the mean of each state with a band, which is lognormal for a positive state.

        Parameters
        ----------
        which : {"filtered", "smoothed"}
            Whether to use the rows so far, or all of them.
        z : float
            The half-width of the band, as a standard normal quantile.

        Returns
        -------
        list of ndarray
            The mean, the lower end and the upper end, each with shape (rows, states).
        """
        if which not in ("filtered", "smoothed"):
            raise ValueError(f"which must be 'filtered' or 'smoothed', not {which!r}.")
        moments = self._filtered if which == "filtered" else self._smoothed
        mean, variance = moments.mean, np.maximum(moments.variance, 0)
        lower, upper = np.empty_like(mean), np.empty_like(mean)
        for i, state in enumerate(self._spec.dynamics.states):
            is_positive = state.level_support.low == 0 and not (mean[:, i] <= 0).any()
            law = (LogNormal.matching if is_positive else Normal)(mean[:, i], variance[:, i])
            lower[:, i], upper[:, i] = law.from_normal(-z), law.from_normal(z)
        return [mean, lower, upper]

    @cached_property
    def _filtered(self) -> Moments:
        if not self._spec.uncertain:
            return self._observed()
        return self._in_levels(self._pass.filtered())

    @cached_property
    def _smoothed(self) -> Moments:
        if not self._spec.uncertain:
            return self._filtered
        return self._in_levels(self._pass.smoothed())

    def _in_levels(self, moments: Moments) -> Moments:
        is_unknown = np.isinf(moments.variance)
        moments = moments._replace(mean=np.where(is_unknown, np.nan, moments.mean))
        return moments.exp(np.array(self._spec.dynamics.logged)).with_unknown(is_unknown)

    def _observed(self) -> Moments:
        levels = self._data.sample.values[np.argsort(self._spec.observation.states)].T
        return Moments(levels, np.zeros((*levels.shape, levels.shape[1])))

    def _stacked(self, cov: np.ndarray) -> pd.DataFrame:
        states = self._spec.states
        index = pd.MultiIndex.from_product([self._index.to_flat_index(), states])
        return pd.DataFrame(cov.reshape(-1, len(states)), index, states)
