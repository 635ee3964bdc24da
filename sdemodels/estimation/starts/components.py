"""What principal components and a vector autoregression say of a panel."""

from typing import NamedTuple

import numpy as np

from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.observation import maturity_name

#: Contracts that run down are interpolated to at most so many constant maturities.
STAND_INS = 8


class Components(NamedTuple):
    """A panel as ``mean + loadings @ factors``, whose factors have unit variance.

    Attributes
    ----------
    unexplained
        The variance that the factors leave of each column.
    drift, slope, covariance
        The factors' drift at their mean, its slope, and their variance in a unit of time.
    rows, span
        The transitions that these rest on, and the time that they cover.
    """

    mean: np.ndarray
    loadings: np.ndarray
    unexplained: np.ndarray
    drift: np.ndarray
    slope: np.ndarray
    covariance: np.ndarray
    rows: int
    span: float

    @classmethod
    def of(cls, path: np.ndarray, timing: Timing, count: int) -> "Components":
        """Find so many factors of a path, whose gaps are filled by straight lines."""
        is_move = timing.each_step > 0
        steps = timing.each_step[is_move]
        begins, ends = (
            _filled(part)[:, is_move] for part in (path[:, : timing.n], path[:, timing.lag :])
        )
        mean = ends.mean(axis=1)
        spread = np.atleast_2d(np.cov(ends, bias=True))
        sizes, axes = np.linalg.eigh(spread)
        sizes, axes = np.maximum(sizes[-count:], 1e-12 * sizes[-1]), axes[:, -count:]
        loadings, weights = axes * np.sqrt(sizes), (axes / np.sqrt(sizes)).T

        root = np.sqrt(steps)
        regressors = np.vstack([root, weights @ (begins - mean[:, None]) * root]).T
        changes = (weights @ (ends - begins) / root).T
        coefficients = np.linalg.lstsq(regressors, changes)[0]
        shocks = changes - regressors @ coefficients
        return cls(
            mean,
            loadings,
            np.maximum(spread.diagonal() - (loadings**2).sum(axis=1), 0),
            coefficients[0],
            coefficients[1:].T,
            shocks.T @ shocks / len(steps) + 1e-9 * np.eye(count) / steps.sum(),
            len(steps),
            steps.sum(),
        )


def at_constant_maturities(
    spec: ModelSpec, path: np.ndarray, timing: Timing
) -> tuple[np.ndarray, Timing]:
    """Give a path whose columns keep their maturities, and the timing of one typical row of it.

    It has the model's own columns, or else the first few of them with other maturities.
    """
    if not spec.row_variables:
        return path, timing
    readings = np.empty((len(spec.row_variables), path.shape[1]))
    readings[:, : timing.n], readings[:, timing.lag :] = np.split(timing.readings, 2)
    typical = np.ma.masked_invalid(readings).mean(axis=1).filled(np.nanmean(readings))
    if maturity_name(0) in spec.row_variables:
        first = spec.row_variables.index(maturity_name(0))
        taus = np.where(np.isnan(path), np.nan, readings[first : first + len(path)])
        grid = np.nanquantile(taus, np.linspace(0.03, 0.95, min(len(path), STAND_INS)))
        typical[first : first + len(grid)] = grid
        path = np.stack(
            [_interpolated(grid, *place) for place in zip(taus.T, path.T, strict=True)], axis=1
        )
    exogenous = [values.mean(keepdims=True) for values in timing.exogenous]
    return path, Timing.of(1.0, exogenous, 1, readings=np.tile(typical, 2)[:, None])


def _interpolated(grid: np.ndarray, taus: np.ndarray, values: np.ndarray) -> np.ndarray:
    order = np.argsort(taus)[: np.count_nonzero(~np.isnan(taus))]
    return np.interp(grid, taus[order], values[order]) if len(order) else grid * np.nan


def _filled(columns: np.ndarray) -> np.ndarray:
    filled = columns.copy()
    for j in np.flatnonzero(np.isnan(columns).any(axis=1)):
        (seen,) = np.nonzero(~np.isnan(columns[j]))
        values = columns[j, seen] if len(seen) else [np.nanmean(columns)]
        filled[j] = np.interp(np.arange(columns.shape[1]), seen if len(seen) else [0], values)
    return filled
