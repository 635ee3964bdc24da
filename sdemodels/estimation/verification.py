"""Checks at the estimates what was taken on trust while climbing, and climbs again if needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sdemodels.equation import Timing, form_of
from sdemodels.estimation import optimiser
from sdemodels.estimation.fits import Fits
from sdemodels.estimation.routes import series_error
from sdemodels.estimation.survey import DOUBT, SURE

if TYPE_CHECKING:
    from sdemodels.estimation.fit import Estimator

#: The most times that the tangent to a curved limit is drawn again.
TANGENTS = 12
#: At this resolution, a climb that stalls is not the scheme's fault.
SMOOTH = 9


def verify(estimator: Estimator, fits: Fits, paths: np.ndarray, timing: Timing) -> None:
    """A series' convergence, a curved limit on stiffness, and a numerical scheme's resolution."""
    likelihood = estimator.likelihood
    if likelihood.approx.series:
        diverges, error = series_error(likelihood, fits.points, paths, timing)
        _record_error(fits, error)
        fits.status[diverges & (fits.status != optimiser.NO_START)] = optimiser.DIVERGED
    if likelihood.approx.short_steps and not form_of(likelihood.equation).linear_drift:
        _follow_limit(estimator, fits, paths, timing)
    if likelihood.finer():
        _refine(estimator, fits, paths, timing, np.zeros(len(paths), dtype=bool))


def _follow_limit(estimator: Estimator, fits: Fits, paths: np.ndarray, timing: Timing) -> None:
    """The climb saw only the limit's tangent at its start."""
    held = len(form_of(estimator.likelihood.equation).rules)
    for remaining in range(TANGENTS, -1, -1):
        surveys = _surveys(estimator, fits, paths, timing)
        slack = np.vecdot(surveys[:, 0, : fits.size], fits.points) - surveys[:, 0, fits.size]
        moved = (slack < -1e-7) | ((fits.forces[:, held] > 0) & (slack > 1e-7))
        if not (remaining and moved.any()):
            break
        fits.records[moved] = _resume(estimator, fits.some(moved), paths[moved], timing).records
    fits.status[moved] = optimiser.ITERATION_LIMIT


def _refine(
    estimator: Estimator, fits: Fits, paths: np.ndarray, timing: Timing, stale: np.ndarray
) -> Fits:
    """Raise the resolution, at the same points, until a finer one changes nothing.

    Only then are the ``stale`` points, which a finer score showed not to be maxima, climbed again.
    """
    likelihood = estimator.likelihood
    if finer := likelihood.finer():
        totals = finer.totals(fits.points[:, None], paths, timing)[:, 0]
        _record_error(fits, totals - fits.totals)
        coarse, shifted = ~(abs(fits.errors.T) * [[1], [4]] < likelihood.approx.tolerance)
        # A stalled fit has no standard errors. It may be on a ridge, or on a coarse grid's kink.
        kinked = (fits.status == optimiser.STALLED) & (finer.resolution <= SMOOTH)
        shifted = np.where(fits.converged, shifted, coarse | kinked)
        better, lost = estimator._replace(likelihood=finer), np.isnan(fits.errors).any(axis=1)
        if lost.any():
            fits.records[lost] = better.fit(paths[lost], timing).records
        if (rows := (coarse | shifted) & ~lost).any():
            fits.totals[rows], fits.resolution[rows] = totals[rows], finer.resolution
            refined = _refine(better, fits.some(rows), paths[rows], timing, (stale | shifted)[rows])
            fits.records[rows] = refined.records
        stale = stale & ~(coarse | shifted)
    if stale.any():
        again = _resume(estimator, fits.some(stale), paths[stale], timing)
        fits.records[stale] = _refine(estimator, again, paths[stale], timing, ~stale[stale]).records
    return fits


def _surveys(estimator: Estimator, fits: Fits, paths: np.ndarray, timing: Timing) -> np.ndarray:
    surveys = estimator.starts.profile(fits.points[:, None], paths, timing)[1]
    surveys[..., DOUBT] = SURE
    return surveys


def _resume(estimator: Estimator, fits: Fits, paths: np.ndarray, timing: Timing) -> Fits:
    """Climb on from these fits' points."""
    starts = timing.arguments(fits.points[:, None])
    again = estimator.climb(starts, _surveys(estimator, fits, paths, timing), paths, timing)
    again.errors[:] = fits.errors
    return again


def _record_error(fits: Fits, in_totals: np.ndarray) -> None:
    """An error in the score moves the estimates by Newton's step."""
    with np.errstate(all="ignore"):
        steps = np.vecdot(fits.basis, in_totals[:, None, 1:])
        fits.errors[:, 0], fits.errors[:, 1] = in_totals[:, 0], np.sqrt(np.vecdot(steps, steps))
