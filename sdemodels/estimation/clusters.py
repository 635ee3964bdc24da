"""The options of a covariance that is clustered by the sample's groups."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdemodels.likelihood.dataset import Dataset


class Clusters(NamedTuple):
    """The number of groups, statsmodels' option, and the first transition of each group."""

    n_groups: int
    use_correction: bool = True
    firsts: tuple[int, ...] = ()

    @classmethod
    def of(cls, data: Dataset | None, use_correction: bool) -> Clusters:
        if data is None or not data.sample.has_groups:
            raise ValueError(
                "cov_type='cluster' needs one fit of a sample with several groups. Give the model "
                "groups=, or use cov_type='HAC' for dependence within one series."
            )
        firsts = np.searchsorted(data.timing.ends, [0, *data.sample.joins])
        return cls(len(firsts), use_correction, tuple(firsts.tolist()))

    def long_run(self, scores: np.ndarray) -> np.ndarray:
        """Give the variance of the sum of scores of shape (free parameters, transitions)."""
        sums, (free, n) = np.add.reduceat(scores, self.firsts, axis=1), scores.shape
        correction = self.n_groups / (self.n_groups - 1) * (n - 1) / (n - free)
        return (correction if self.use_correction else 1.0) * sums @ sums.T
