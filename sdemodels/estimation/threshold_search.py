"""The choice among the maxima of a likelihood with a threshold, which has one for each good place.

Euler's likelihood has its peaks at nearly the same places, but may rank them otherwise. So each
peak that is within reach of Euler's highest gets a climb of its own.
"""

from itertools import product

import numpy as np

from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.automatic import euler_starts
from sdemodels.estimation.starts.profile import EulerProfile
from sdemodels.estimation.starts.thresholds import (
    CHANCE,
    estimated_thresholds,
    is_at_fringe,
    is_outside,
    threshold_movers,
    with_thresholds_at,
)
from sdemodels.optimiser.records import Optima
from sdemodels.sample import Timing
from sdemodels.transitions.base import TransitionApprox

#: A slow density is climbed only from the peaks that Euler's likelihood puts this near its highest.
WITHIN_REACH = 3.0
#: The quantiles of the data at which a filter tries a threshold.
SHARES = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
#: Two climbs that end this near in height have found one maximum.
SAME = 1e-3


def may_have_other_places(profile: EulerProfile, approx: TransitionApprox) -> bool:
    """Say whether to search. A slow density climbs from one start, so any location needs that."""
    is_lone_location = (
        len(profile.searched) == 1 and profile.searched[0] in profile.spec.structure.locations
    )
    return bool(estimated_thresholds(profile)) or (
        is_lone_location and approx.needs_close_start and not profile.spec.uncertain
    )


def try_other_thresholds(
    climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing
) -> None:
    """Replace each optimum by any better one. A threshold at the fringe must be far better."""
    profile = climber.profile

    def merits(heights: np.ndarray, points: np.ndarray, some: np.ndarray) -> np.ndarray:
        return np.nan_to_num(heights, nan=-np.inf) - CHANCE * is_at_fringe(profile, points, some)

    starts = euler_starts(profile, paths, timing)
    if profile.spec.uncertain and threshold_movers(profile):
        # Noise misleads Euler's likelihood, so the filter tries each place.
        starts = starts._replace(points=_moved(profile, optima.points, paths))
        is_tried = np.isfinite(starts.points).all(axis=-1)
    elif climber.likelihood.approx.needs_close_start:
        promises = merits(starts.heights, starts.points, paths)
        is_tried = promises > promises.max(axis=1, keepdims=True) - WITHIN_REACH
        is_tried[:, 0] &= is_tried[:, 1:].any(axis=1)  # A lone peak has been climbed already.
    else:  # Every start has been climbed, but the highest was kept even at the fringe.
        is_tried = is_at_fringe(profile, optima.points[:, None], paths)
        is_tried = is_tried.repeat(starts.points.shape[1], axis=1)

    highest = optima.take(np.arange(len(paths)))
    for k, rows in enumerate(map(np.flatnonzero, is_tried.T)):
        if not len(rows):
            continue
        one, some = starts.take(rows)._replace(points=starts.points[rows, k, None]), paths[rows]
        found, best = climber.climb(one, NO_RESTARTS, some, timing), optima.take(rows)
        new, old = (merits(fit.llf[:, None], fit.points[:, None], some) for fit in (found, best))
        is_better = (new > old + SAME)[:, 0]
        optima.put(rows[is_better], found.take(is_better))
        is_higher = found.converged & (found.llf > highest.llf[rows])
        highest.put(rows[is_higher], found.take(is_higher))

    # A threshold beyond all the data is no rival, as the likelihood may rise all the way in.
    is_unused = is_outside(profile, optima.points[:, None], paths)[:, 0]
    is_better = is_unused & highest.converged & (highest.llf > optima.llf + SAME)
    optima.put(is_better, highest.take(is_better))


def _moved(profile: EulerProfile, points: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Give copies of each path's point, with the thresholds at each combination of ``SHARES``."""
    count = len(estimated_thresholds(profile))
    shares = np.array(list(product(SHARES[::count], repeat=count)))
    levels = (np.nanquantile(path[0], shares) for path in profile.by_state(paths))
    return np.array(
        [with_thresholds_at(profile, *pair) for pair in zip(points, levels, strict=True)]
    )
