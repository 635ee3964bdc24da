"""Better starts than Euler's, for the true likelihoods that need them.

Euler's variance vanishes at a boundary, so one row beside it can decide Euler's estimates.
"""

import numpy as np

from sdemodels.estimation.restarts import Climber, RestartPolicy
from sdemodels.estimation.starts.automatic import euler_starts
from sdemodels.estimation.starts.profile import Starts
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.optimiser.records import Settings
from sdemodels.sample import Timing
from sdemodels.transitions.qml import QML

#: The share of the way from a boundary to the mean at which values are clipped. The tests of fits
#: that violate the Feller condition check it.
CLIPPED_SHARE = 0.02
#: A rough QML fit is enough to start from.
EXPLORING = Settings(maxiter=50, tolerance=1e-3)


def ignore_boundary_values(
    climber: Climber, starts: Starts, paths: np.ndarray, timing: Timing
) -> Starts:
    """On rough paths, replace the first start if Euler's on the clipped path is likelier."""
    if not np.count_nonzero(rough := starts.is_rough):
        return starts
    clipped = euler_starts(climber.profile, _clip_to_interior(climber, paths[rough]), timing)
    points = starts.points.copy()
    points[rough, :1] = _likeliest(
        climber, [clipped.points, points[rough, :1]], paths[rough], timing
    )
    return starts._replace(points=points)


def explore_with_qml(climber: Climber, starts: Starts, paths: np.ndarray, timing: Timing) -> Starts:
    """Keep one start: the likeliest of Euler's, and of Euler's and QML's on the clipped path."""
    profile, inside = climber.profile, _clip_to_interior(climber, paths)
    clipped = euler_starts(profile, inside, timing)
    quasi = Climber(Likelihood(profile.spec, QML(), 2), profile, EXPLORING)
    restarts = RestartPolicy.of(profile, QML()).first_round(timing.n)
    explored = quasi.climb(starts._replace(points=clipped.points), restarts, inside, timing).points[
        :, None
    ]
    candidates = [clipped.points, starts.points, explored]
    return starts._replace(points=_likeliest(climber, candidates, paths, timing))


def _clip_to_interior(climber: Climber, paths: np.ndarray) -> np.ndarray:
    spec = climber.likelihood.spec
    low, high = np.array([spec.dynamics.supports[i] for i in spec.observation.states]).T[..., None]
    pull = CLIPPED_SHARE * paths.mean(axis=-1, keepdims=True)
    return np.clip(paths, (1 - CLIPPED_SHARE) * low + pull, (1 - CLIPPED_SHARE) * high + pull)


def _likeliest(
    climber: Climber, candidates: list[np.ndarray], paths: np.ndarray, timing: Timing
) -> np.ndarray:
    points = np.concatenate(candidates, axis=1)
    heights = climber.totals(points, paths, timing)[..., 0]
    best = np.where(np.isnan(heights), -np.inf, heights).argmax(axis=1)
    return points[np.arange(len(paths)), best, None]
