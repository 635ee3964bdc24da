"""The backward pass over beliefs that are a mean and a covariance."""

from collections.abc import Sequence

import numpy as np

from sdemodels.filters.base import StateEstimates
from sdemodels.filters.beliefs import Report
from sdemodels.kernels.cache import entry
from sdemodels.kernels.driver import MATRIX, STACK, array
from sdemodels.laws.multivariate import Moments
from sdemodels.specification import ModelSpec


def smooth(
    spec: ModelSpec, report: Report, lasts: np.ndarray, in_logarithms: Sequence[int]
) -> StateEstimates:
    """Regress each row's belief on the next row's, given the data up to that next row.

    The states ``in_logarithms`` are smoothed on that scale, so that they stay positive.
    """
    count, joint = len(spec.uncertain), report.joint
    end, begin = slice(count), slice(count, None)
    logged = np.tile(np.isin(spec.uncertain, in_logarithms), 2)
    logged &= bool((joint.mean[:, logged] > 0).all())
    mean, cov = joint.log(logged)

    # A state that was just observed has no variance left, so the inverse is a pseudo-inverse.
    scale = np.sqrt(abs(report.forecast.variance[spec.uncertain].T))
    scale /= np.where(logged, joint.mean, 1.0)[:, end]
    outer = scale[:, :, None] * scale[:, None]
    sizes, axes = np.linalg.eigh(cov[:, end, end] / outer)
    inverse = axes / np.where(sizes > 1e-13, sizes, np.inf)[:, None] @ axes.mT / outer
    gains = cov[:, begin, end] @ inverse

    mean_news = np.ascontiguousarray(mean[1:, begin] - mean[:-1, end])
    cov_news = np.ascontiguousarray(cov[1:, begin, begin] - cov[:-1, end, end])
    mean_changes, cov_changes = np.zeros((len(mean), count)), np.zeros(gains.shape)
    _backward(gains, mean_news, cov_news, lasts.astype(float), mean_changes, cov_changes)

    ends = Moments(mean[:, end] + mean_changes, cov[:, end, end] + cov_changes)
    begins = Moments(
        mean[:, begin] + np.vecdot(gains, mean_changes[:, None]),
        cov[:, begin, begin] + gains @ cov_changes @ gains.mT,
    )
    return StateEstimates(begins.exp(logged[end]), ends.exp(logged[end]))


@entry(array(3), array(2), array(3), array(1), MATRIX, STACK)
def _backward(
    gains: np.ndarray,
    mean_news: np.ndarray,
    cov_news: np.ndarray,
    lasts: np.ndarray,
    mean_changes: np.ndarray,
    cov_changes: np.ndarray,
) -> None:
    """Find what later rows add to each filtered belief: the next row's news, then the rest."""
    size = gains.shape[1]
    for t in range(len(gains) - 2, -1, -1):
        if lasts[t]:
            continue
        for i in range(size):
            mean_changes[t, i] = mean_news[t, i]
            for j in range(size):
                mean_changes[t, i] += gains[t + 1, i, j] * mean_changes[t + 1, j]
                cov_changes[t, i, j] = cov_news[t, i, j]
                for k in range(size):
                    for m in range(size):
                        later = gains[t + 1, i, k] * cov_changes[t + 1, k, m]
                        cov_changes[t, i, j] += later * gains[t + 1, j, m]
