"""The check that a linear model with hidden or noisy states has reached its highest maximum.

A first climb from stand-ins for the states is enough if the data show every part of the model
clearly. Any other fit is searched over the speeds of its states. Its likelihood may be highest in
the limit where a rate is zero or infinite, and that limit is then the answer.
"""

import numpy as np

from sdemodels.estimation.curvature import Surface
from sdemodels.estimation.doubts import CLEAR, CLEAR_WITH_LOADINGS, is_doubtful
from sdemodels.estimation.polish import polish
from sdemodels.estimation.restarts import FEW_ROWS, NO_RESTARTS, Climber
from sdemodels.estimation.ridges import FLAT, across_ridges
from sdemodels.estimation.special_cases import beat_noiseless_fits
from sdemodels.estimation.starts.automatic import plain_params, rough_starts
from sdemodels.estimation.starts.landscape import Landscape, Survey, is_on_spike
from sdemodels.estimation.starts.measured import unclimbed
from sdemodels.estimation.starts.profile import Starts
from sdemodels.estimation.starts.roles import may_cycle
from sdemodels.estimation.starts.speeds import SpeedSearch
from sdemodels.filters.first_row import unknown_count
from sdemodels.optimiser.records import Optima, Settings, Status
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec

#: A point that is no maximum must rise this far above a true maximum to replace it.
RIDGE = 0.008
#: Two maxima whose heights differ by less than this are equally good.
TIE = 1e-3
#: A summit that a cautious climb leaves this far below the highest is not climbed further.
OUT_OF_REACH = 0.1
#: The settings of a climb where two unknown directions are so alike that rounding shows.
BLURRED_TOLERANCE, BLURRED_ROUGHNESS = 1e-4, 1e-3


def search_speeds(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> None:
    """Replace, in place, each doubtful fit by the highest maximum that the search finds."""
    profile, spec = climber.profile, climber.profile.spec
    # Each frequency of a cycle may have its own maximum, however clear.
    is_always_searched = may_cycle(spec) or _has_transient(spec) or timing.n < FEW_ROWS
    share = CLEAR if spec.observation.is_direct else CLEAR_WITH_LOADINGS
    if spec.observation.is_noisy and not is_always_searched:
        rows = np.flatnonzero(~is_doubtful(profile, optima, share))
        if len(rows):
            beat_noiseless_fits(climber, clear := optima.take(rows), paths[rows], timing)
            optima.put(rows, clear)
    for row in np.flatnonzero(is_always_searched | is_doubtful(profile, optima, share)):
        rows = np.array([row])
        best = _searched(climber, optima.take(rows), paths[rows], timing, is_wary=False)
        if not _is_sound(climber, best, paths[row], timing) and unknown_count(spec) < 2:
            first = optima.take(rows)
            if not _is_sound(climber, first, paths[row], timing):
                first = Optima.empty(1, *profile.region.sizes)
            again = _searched(climber, first, paths[rows], timing, is_wary=True)
            best = again if _is_sound(climber, again, paths[row], timing) else best
        optima.put(rows, best)


def _has_transient(spec: ModelSpec) -> bool:
    """Say whether a hidden state's start, and not only its noise, shapes the first rows.

    Two rates that exchange their speeds then give much the same rise and fall, as in the flip-flop
    of a drug's absorption and elimination. Each order has a clear maximum of its own.
    """
    sources = sum({*column} != {"0"} for column in zip(*spec.dynamics.diffusion.rows, strict=True))
    return spec.has_given_hidden_start or sources < len(spec.states)


def _is_sound(climber: Climber, found: Optima, path: np.ndarray, timing: Timing) -> bool:
    """Say whether a fit has converged, and owes its height neither to rounding nor to a spike."""
    if not found.converged[0]:
        return False
    surface = Surface(climber.likelihood, path, timing)
    return found.are_all_clear or not is_on_spike(surface, found.points[0])


def _searched(
    climber: Climber, best: Optima, path: np.ndarray, timing: Timing, *, is_wary: bool
) -> Optima:
    """Give the better of one path's fit and the highest maximum that the search finds."""
    profile, spec = climber.profile, climber.profile.spec
    natural = spec.structure.coordinates.natural
    starts = rough_starts(profile, path, timing)
    guess = natural(starts.points[0, 0])
    guess = np.where(np.isfinite(guess), guess, np.nan_to_num(plain_params(profile)))
    surface = Surface(climber.likelihood, path[0], timing)
    search = SpeedSearch(surface, profile.region, guess, is_wary=is_wary)
    summits = search.summits(natural(best.points), natural(unclimbed(profile, path[0], timing)))
    if summits.heights[0] == -np.inf and not np.isfinite(best.llf[0]):
        return best
    if not _is_credible(search.landscape, best, summits.heights[0]):
        best = Optima.empty(1, *profile.region.sizes)
    # The first fit keeps a tie only if it is clear, and is no fast alias of a slower cycle.
    keeps_tie, lowest = best.are_all_clear and not may_cycle(spec), -np.inf
    for k, height in enumerate(summits.heights):
        if not height > lowest:
            break
        found = _finish(climber, search, summits.take(np.array([k])), starts)
        if is_wary and not found.are_all_clear and is_on_spike(surface, found.points[0]):
            continue
        if _is_better(climber, found, best, TIE if keeps_tie else -TIE):
            best = found
        keeps_tie, lowest = True, max(lowest, height - OUT_OF_REACH)
    return _with_limits_held(climber, search, starts, best)


def _with_limits_held(
    climber: Climber, search: SpeedSearch, starts: Starts, best: Optima
) -> Optima:
    """Hold the rates that a climb has left somewhere on the flat way to an infinite speed."""
    landscape, natural = search.landscape, climber.profile.spec.structure.coordinates.natural
    if not _is_summit(climber, best):
        return best
    here = landscape.survey(natural(best.points))
    is_fixed = np.isin(np.arange(best.points.shape[1]), list(landscape.region.fixed))
    is_held = search.too_fast(here.params[0]) & (here.relative_errors(is_fixed) > FLAT)
    if not is_held.any():
        return best
    _, path, timing = landscape.surface
    starts = starts._replace(points=best.points[None].copy())
    held = climber.climb(starts, NO_RESTARTS, path[None], timing, is_held=is_held)
    return held if held.converged[0] and held.llf[0] > best.llf[0] - TIE else best


def _finish(climber: Climber, search: SpeedSearch, summit: Survey, starts: Starts) -> Optima:
    """Climb to the top of one summit. If it has none, hold what has gone to a limit, and climb."""
    landscape, structure = search.landscape, climber.profile.spec.structure
    paths, timing = landscape.surface.path[None], landscape.surface.timing
    (is_faded,), (params,) = landscape.faded(summit), summit.params
    params = np.where(is_faded, 0.0, params)
    point = climber.profile.region.hold(structure.coordinates.working(params))
    starts = starts._replace(points=point[None, None])

    is_idle = (landscape.idle(landscape.survey(params[None]))[0] & is_faded.any()) | is_faded
    is_held = search.out_of_sight(params) | is_idle
    found = climber.brief().climb(starts, NO_RESTARTS, paths, timing)
    if not (found.converged[0] and _is_credible(landscape, found, summit.heights[0])):
        found = climber.climb(starts, NO_RESTARTS, paths, timing, is_held=is_held)
    if landscape.is_fragile and not found.converged[0]:
        settings = Settings(climber.settings.maxiter, BLURRED_TOLERANCE, BLURRED_ROUGHNESS)
        tolerant = climber._replace(settings=settings)
        again = tolerant.climb(starts, NO_RESTARTS, paths, timing, is_held=is_held)
        found = again if _is_better(climber, again, found, TIE) else found
    polish(climber, found, paths, timing)
    found = across_ridges(climber, landscape, starts, found, is_held)
    if not _is_credible(landscape, found, summit.heights[0]):
        found = climber.standing().climb(starts, NO_RESTARTS, paths, timing)
        found.outcomes["status"][found.ended_as(Status.ITERATION_LIMIT)] = Status.STALLED

    # The likelihood is flat in a size at zero, and a held rate is short of it, so no bound pushed.
    params = structure.coordinates.natural(found.points[0])
    is_at_low_end = is_faded & (params == 0)
    if not found.are_all_clear:
        is_at_low_end |= search.at_low_ends(params) & ~is_idle
    is_plain_bound = np.count_nonzero(structure.normals, axis=1) == 1
    has_arrived = is_plain_bound & (structure.normals[:, is_at_low_end] > 0).any(axis=1)
    found.multipliers[0, :-1][has_arrived] = 1.0
    return found


def _is_credible(landscape: Landscape, found: Optima, height: float) -> bool:
    """Say whether a fit is on firm ground, or else no higher than a ``height`` that is.

    Beyond the landscape the likelihood has reached its limit, and only rounding can lift it.
    """
    if found.llf[0] < height + RIDGE or height == -np.inf:
        return True
    params = landscape.surface.likelihood.spec.structure.coordinates.natural(found.points)
    is_beyond = (params < landscape.lowest) | (params > landscape.highest)
    return not is_beyond.any() and bool(np.isfinite(landscape.survey(params).heights[0]))


def _is_summit(climber: Climber, found: Optima) -> bool:
    """Say whether a fit is a maximum in every free direction, with none held or redundant."""
    directions = np.count_nonzero(found.basis[0].any(axis=1))
    return bool(found.converged[0] and directions == len(climber.profile.region.free))


def _is_better(climber: Climber, found: Optima, best: Optima, margin: float) -> bool:
    """Say whether one fit is higher by a margin, where a true maximum has the benefit of doubt."""
    if found.converged[0] != best.converged[0]:
        margin = -RIDGE if found.converged[0] else RIDGE
    elif _is_summit(climber, best) and not _is_summit(climber, found):
        margin = RIDGE
    elif _is_summit(climber, found) and not _is_summit(climber, best):
        margin = -RIDGE
    return bool(found.llf[0] > np.nan_to_num(best.llf[0], nan=-np.inf) + margin)
