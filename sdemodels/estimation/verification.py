"""Checks at the estimates of what was taken on trust while climbing.

Each check changes the optima in place, and climbs on from them where it must.
"""

import numpy as np

from sdemodels.estimation.cusps import NEAR_THE_TOP, span_cusps
from sdemodels.estimation.nudges import nudge
from sdemodels.estimation.polish import polish
from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.cycles import nearest_turn
from sdemodels.estimation.starts.profile import Starts
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.likelihood.routes import series_error
from sdemodels.optimiser.records import Optima, Status
from sdemodels.sample import Timing

#: The most times that the tangent to a curved limit is drawn again.
TANGENTS = 12
#: Beyond this resolution, in a strategy's own steps, a stalled climb is not the scheme's fault.
SMOOTH = 9
#: If only a coarse scheme stalled a climb, a finer one ends it within so many iterations.
SECOND_CHANCE = 20
#: A slow scheme's further climbs end at this squared step, in standard errors, and take it.
#: Its ripples on a flat ridge are nearly as large.
NEAR_ENOUGH = 1e-5
#: From this resolution on, a slow scheme's error falls at least as fast as this power of it.
ASYMPTOTIC, ORDER = 3, 3
#: A coarse scheme that is too high by this much may have chosen the wrong one of several maxima.
MISLED = 1.0


def check_series(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> None:
    """Record the error of a series, and mark the fits at which it diverges."""
    diverges, error = series_error(climber.likelihood, optima.points, paths, timing)
    record_error(optima, error)
    optima.outcomes["status"][diverges & ~optima.ended_as(Status.NO_START)] = Status.DIVERGED


def follow_curved_limit(
    climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing
) -> None:
    """Respect a strategy's limit on stiffness, of which the climb saw only one tangent."""
    for remaining in range(TANGENTS, -1, -1):
        normals, floors = as_starts(climber, optima, paths, timing).limits
        slack, is_held = np.vecdot(normals, optima.points) - floors, optima.multipliers[:, -1] > 0
        is_wrong = (slack < -1e-7) | (is_held & (slack > 1e-7))
        if not (remaining and is_wrong.any()):
            break
        optima.put(is_wrong, resume(climber, optima.take(is_wrong), paths[is_wrong], timing))
    optima.outcomes["status"][is_wrong] = Status.ITERATION_LIMIT


def unwind_phases(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> None:
    """Take whole turns off the phases, which leap far while their amplitude is near zero."""
    profile = climber.profile
    params = profile.spec.structure.coordinates.natural(optima.points)
    unwound = nearest_turn(profile.spec, params, np.zeros(params.shape[1]))
    phases = [j for j in profile.cycles.periods if j in profile.searched]
    if (rows := (abs(unwound - params)[:, phases] > 0).any(axis=1)).any():
        optima.points[:, phases] = unwound[:, phases]
        optima.put(rows, resume(climber, optima.take(rows), paths[rows], timing))


def refine(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> None:
    """Raise a numerical scheme's resolution until a finer one changes nothing.

    Where a finer scheme is not finite at the estimate, or shows it to be a false peak, the fit is
    left with no start at that resolution, so that it is searched for afresh.
    """
    _refine(climber, optima, paths, timing, is_stale=np.zeros(len(paths), dtype=bool))


def _refine(
    climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing, is_stale: np.ndarray
) -> Optima:
    """Refine at the same points first, and only then climb on from those that are stale.

    A point is stale if a finer score has shown that it is not a maximum.
    """
    likelihood, outcomes = climber.likelihood, optima.outcomes
    if finer := likelihood.finer():
        better = climber._replace(likelihood=finer)
        totals = better.totals(optima.points[:, None], paths, timing)[:, 0]
        record_error(optima, totals - optima.totals)
        llf_error, estimate_error = outcomes["llf_error"], outcomes["estimate_error"]
        is_coarse = ~(abs(llf_error) < likelihood.approx.tolerance)
        is_shifted = ~(4 * estimate_error < likelihood.approx.tolerance)
        # A stalled fit has no standard errors. It may be on a ridge, or on a coarse grid's kink.
        is_kinked = optima.ended_as(Status.STALLED) & (finer.resolution <= SMOOTH)
        if likelihood.approx.needs_close_start:  # Far from a top, it has met the density's limits.
            is_kinked &= in_errors(optima, optima.totals) < NEAR_THE_TOP
        is_shifted = np.where(optima.converged, is_shifted, is_coarse | is_kinked)
        is_lost, needs_finer = np.isnan(llf_error + estimate_error), is_coarse | is_shifted
        if _may_mislead(likelihood):
            is_lost |= llf_error < -MISLED

        outcomes["resolution"][needs_finer | is_lost] = finer.resolution
        outcomes["status"][is_lost] = Status.NO_START
        if (rows := needs_finer & ~is_lost).any():
            optima.totals[rows] = totals[rows]
            stale, suffices = is_stale | is_shifted, _extrapolate(likelihood, finer, optima, rows)
            for carry_on, part in ((_catch_up, suffices), (_refine, rows & ~suffices)):
                if part.any():
                    some = carry_on(better, optima.take(part), paths[part], timing, stale[part])
                    optima.put(part, some)
        is_stale = is_stale & ~needs_finer & ~is_lost
    return _catch_up(climber, optima, paths, timing, is_stale)


def _may_mislead(likelihood: Likelihood) -> bool:
    """Say whether a coarse scheme has false peaks: at thresholds, or where t moves fast."""
    spec, approx, _ = likelihood
    if spec.structure.has_moving_kinks and not approx.is_exact:
        return True
    return spec.dynamics.depends_on_time and not approx.needs_close_start


def _extrapolate(
    coarse: Likelihood, finer: Likelihood, optima: Optima, rows: np.ndarray
) -> np.ndarray:
    """Find the ``rows`` at which Richardson's estimate of the finer scheme's own error is small.

    That is then their recorded error. It spares a slow scheme the most costly look of all.
    """
    if not coarse.approx.needs_close_start or coarse.resolution < ASYMPTOTIC:
        return np.zeros_like(rows)
    gain, outcomes = (finer.resolution / coarse.resolution) ** ORDER - 1, optima.outcomes
    largest = np.maximum(abs(outcomes["llf_error"]), 4 * outcomes["estimate_error"])
    suffices = rows & optima.converged & (largest < gain * coarse.approx.tolerance)
    for field in ("llf_error", "estimate_error"):
        outcomes[field][suffices] /= gain
    return suffices


def _catch_up(
    climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing, is_stale: np.ndarray
) -> Optima:
    """Move the stale points to the maximum at this resolution. Any that go far are checked."""
    if not is_stale.any():
        return optima
    is_far = is_stale.copy()
    if climber.likelihood.approx.needs_close_start and climber.settings.maxiter:
        some = optima.take(is_stale)
        is_far[is_stale] = ~nudge(climber, some, paths[is_stale], timing)
        optima.put(is_stale, some)
    if is_far.any():
        again = resume(climber, optima.take(is_far), paths[is_far], timing)
        refine(climber, again, paths[is_far], timing)
        optima.put(is_far, again)
    return optima


def as_starts(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> Starts:
    """Give the optima as starts, with the tangents to the limit on stiffness there."""
    points, profile = optima.points[:, None].copy(), climber.profile
    return profile.solve(points, profile.by_state(paths), timing)._replace(points=points)


def resume(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> Optima:
    """Climb on from these points, and keep what is known of the approximation's errors."""
    starts, settings = as_starts(climber, optima, paths, timing), climber.settings
    is_slow = climber.likelihood.approx.needs_close_start
    if is_slow:
        settings = settings._replace(tolerance=max(settings.tolerance, NEAR_ENOUGH))
        climber = climber._replace(settings=settings)
    if is_slow and optima.ended_as(Status.STALLED).all() and settings.maxiter > SECOND_CHANCE:
        brief = climber._replace(settings=settings._replace(maxiter=SECOND_CHANCE))
        again = brief.climb(starts, NO_RESTARTS, paths, timing)
        again.outcomes["status"][again.ended_as(Status.ITERATION_LIMIT)] = Status.STALLED
    else:
        again = climber.climb(starts, NO_RESTARTS, paths, timing)
    polish(climber, again, paths, timing)
    if climber.likelihood.has_cusps:
        span_cusps(climber, again, paths, timing)
    for field in ("llf_error", "estimate_error"):
        again.outcomes[field] = optima.outcomes[field]
    return again


def record_error(optima: Optima, in_totals: np.ndarray) -> None:
    """Record an error in the log-likelihood and its score. The latter moves Newton's step."""
    optima.outcomes["llf_error"] = in_totals[:, 0]
    optima.outcomes["estimate_error"] = in_errors(optima, in_totals)


@np.errstate(all="ignore")
def in_errors(optima: Optima, totals: np.ndarray) -> np.ndarray:
    """Give the length of Newton's step for the score in ``totals``, in standard errors."""
    steps = np.vecdot(optima.basis, totals[:, None, 1:])
    return np.sqrt(np.vecdot(steps, steps))
