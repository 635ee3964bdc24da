"""The search of a very short sample for a higher maximum with a diffusion of another shape.

An extreme exponent can bring a boundary near, and other shapes can all but vanish among the data.
Only a slow density sees that. So the climbs are few and brief, and only the best is finished.
"""

import numpy as np

from sdemodels.estimation.restarts import NO_RESTARTS, Climber, RestartPolicy, shapes_diffusion
from sdemodels.estimation.starts.grid_search import GridSearch
from sdemodels.estimation.verification import as_starts, resume
from sdemodels.optimiser.records import Optima, Settings
from sdemodels.sample import Timing

#: Enough to tell which of several maxima is the highest.
SCOUTING = Settings(maxiter=15, tolerance=1e-2)
#: Where to look beyond the usual exponents, in standard errors from the best so far.
LEAPS = np.array([-10.0, -3.0, -1.5, 1.5, 3.0, 10.0])
#: The starts that are spread over a shape's parameters, at the data's own scale.
SCATTERED = 16


def try_other_shapes(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> None:
    """Replace each optimum by any higher one that a start with another shape leads to."""
    profile = climber.profile
    if not RestartPolicy.of(profile, climber.likelihood.approx).expects_far_maxima(timing.n):
        return
    scout, heights = climber._replace(settings=SCOUTING), optima.llf.copy()
    starts = as_starts(climber, optima, paths, timing)
    usual = climber.other_starts(optima.points, paths, timing)
    scout.climb(starts._replace(points=usual), NO_RESTARTS, paths, timing, optima)
    if profile.exponents:
        leaps = _leaps(climber, optima)
        scout.climb(starts._replace(points=leaps), NO_RESTARTS, paths, timing, optima)
    if shapes_diffusion(profile):
        spread = GridSearch(profile, paths, timing).scatter(SCATTERED)[:, 1:]
        scout.climb(profile.solve(spread, paths, timing), NO_RESTARTS, paths, timing, optima)
    if (rows := np.isfinite(optima.llf) & (optima.llf != heights)).any():
        optima.put(rows, resume(climber, optima.take(rows), paths[rows], timing))


@np.errstate(all="ignore")
def _leaps(climber: Climber, optima: Optima) -> np.ndarray:
    """Move each exponent, and with it the other coordinates as their covariance with it says."""
    covariances, points = optima.basis.mT @ optima.basis, []
    for j in climber.profile.exponents:
        direction = covariances[:, j] / np.sqrt(covariances[:, j, j, None])
        points.append(optima.points[:, None] + LEAPS[:, None] * direction[:, None])
    return np.concatenate(points, axis=1)
