"""The maximum at which a threshold lies at one end of the data, with a steep drift beyond it.

That drift acts as a wall. Rows that crowd against it move less than others, which Euler's
likelihood cannot see, so none of its peaks leads there.
"""

import numpy as np

from sdemodels.estimation.better_starts import EXPLORING
from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.profile import EulerProfile, Starts
from sdemodels.estimation.starts.thresholds import (
    CHANCE,
    estimated_thresholds,
    is_at_fringe,
    threshold_movers,
    with_thresholds_at,
)
from sdemodels.estimation.threshold_search import WITHIN_REACH
from sdemodels.estimation.unseen_pieces import with_best_unseen_pieces
from sdemodels.estimation.verification import refine, resume
from sdemodels.optimiser.records import Optima, Status
from sdemodels.sample import Timing

#: A climb may be hardening a wall if it has not ended after so many iterations.
FIRST_ITERATIONS = 40
#: A wall is tried at an end if so many rows lie within half a step's spread of it.
CROWD = 12
#: The shares of the data that lie behind the walls that are tried.
BEHIND = np.array([0.003, 0.015])


def may_have_a_wall(profile: EulerProfile) -> bool:
    """Say whether the model estimates one threshold, and that is a kink in one state's drift."""
    is_one = len(estimated_thresholds(profile)) == len(threshold_movers(profile)) == 1
    return is_one and profile.spec.is_one_exact_state and not profile.spec.structure.has_cusps


def is_hardening(profile: EulerProfile, optima: Optima, paths: np.ndarray) -> np.ndarray:
    """Mark the climbs that have not ended as they make a wall ever steeper."""
    is_unfinished = optima.ended_as(Status.STALLED) | optima.ended_as(Status.ITERATION_LIMIT)
    return is_unfinished & is_at_fringe(profile, optima.points[:, None], paths)[:, 0]


def finish_unless_hardening(
    maxiter: int, climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing
) -> None:
    """Go on with the climbs that were cut short, and refine. Neither would end at a hard wall."""
    profile, patient = climber.profile, climber.settings._replace(maxiter=maxiter)
    is_cut = optima.ended_as(Status.ITERATION_LIMIT) & (maxiter > climber.settings.maxiter)
    climber = climber._replace(settings=patient)
    if (rows := is_cut & ~is_hardening(profile, optima, paths)).any():
        optima.put(rows, resume(climber, optima.take(rows), paths[rows], timing))
    if (rows := ~is_hardening(profile, optima, paths)).any():
        refine(climber, some := optima.take(rows), paths[rows], timing)
        optima.put(rows, some)


def try_walls(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> None:
    """Replace each optimum by one with a wall, if that is higher by more than chance."""
    for rows in np.flatnonzero(np.isfinite(optima.llf))[:, None]:
        best, path = optima.take(rows), paths[rows]
        tops = [_placed(climber, best, path, timing, *wall) for wall in _walls(path[0, 0], timing)]
        # A fit that is cut short, or at the fringe itself, has no claim to the benefit of doubt.
        is_at_wall = is_at_fringe(climber.profile, best.points[None], path).item()
        needed = best.llf[0] + (CHANCE if best.converged[0] and not is_at_wall else 0.0)
        tops = [top for top in tops if top.llf[0] > needed - WITHIN_REACH]
        if not tops:
            continue
        starts = Starts.at(max(tops, key=lambda top: top.llf[0]).points[None])
        found = climber.climb(starts, NO_RESTARTS, path, timing)
        if found.llf[0] > needed:
            optima.put(rows, found)


def _walls(series: np.ndarray, timing: Timing) -> list[tuple[float, float]]:
    """Give the level of each wall to try, and a value just inside it."""
    stride, walls = np.std(series[timing.lag :] - series[: timing.n]), []
    for end, shares, inward in ((series.min(), BEHIND, 1), (series.max(), 1 - BEHIND, -1)):
        if np.count_nonzero(abs(series - end) < stride / 2) >= CROWD:
            walls += [(at, at + inward * 1e-6 * stride) for at in np.quantile(series, shares)]
    return walls


def _placed(
    climber: Climber, best: Optima, path: np.ndarray, timing: Timing, level: float, inside: float
) -> Optima:
    """Fit with the threshold held at a level, unless its best start is far below the fit."""
    profile = climber.profile
    bulk = np.maximum(path, inside) if inside > level else np.minimum(path, inside)
    points = with_thresholds_at(profile, best.points[0], np.array([[level]]))
    starts = profile.solve(points[None], bulk, timing)
    _, starts = with_best_unseen_pieces(climber, starts, path, timing, bulk[0])
    height = climber.totals(starts.points, path, timing)[0, 0, 0]
    if best.converged[0] and not height > best.llf[0] - WITHIN_REACH:
        return Optima.empty(1, *profile.region.sizes)
    placed = climber._replace(settings=EXPLORING, held=tuple(threshold_movers(profile)))
    return placed.climb(starts, NO_RESTARTS, path, timing)
