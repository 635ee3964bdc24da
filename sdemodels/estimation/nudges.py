"""Newton's last steps from beside a maximum, with a curvature that is already known.

A fresh climb would measure the curvature again, which takes most of its time.
"""

import math

import numpy as np

from sdemodels.estimation.restarts import Climber
from sdemodels.optimiser.records import Optima
from sdemodels.sample import Timing

#: The longest step, in units of one transition's standard error. The curvature changes by about
#: this share over it.
NEARBY = 0.003
#: Newton's squared step, in standard errors, that is taken without a look at where it leads.
NEGLIGIBLE = 1e-6
MOST_STEPS = 3


def nudge(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> np.ndarray:
    """Move converged optima, in place, to where their score is zero. Say which have arrived."""
    has_arrived = np.zeros(len(paths), dtype=bool)
    for row in np.flatnonzero(optima.converged & ~optima.multipliers.any(axis=1)):
        rows = np.array([row])
        one = optima.take(rows)
        has_arrived[row] = _newton(climber, one, paths[rows], timing)
        optima.put(rows, one)
    return has_arrived


def _newton(climber: Climber, one: Optima, path: np.ndarray, timing: Timing) -> bool:
    """Step while the likelihood rises. On a cusp, the top is where it no longer does."""
    normals, floors = climber.profile.region.constraints
    has_cusps = climber.likelihood.has_cusps
    for _ in range(MOST_STEPS):
        step = one.basis[0] @ one.totals[0, 1:]
        point = one.points[0] + step @ one.basis[0]
        is_nearby = np.linalg.norm(step) < NEARBY * math.sqrt(timing.n)
        if not (is_nearby and (normals @ point >= floors).all()):
            return False
        if step @ step < NEGLIGIBLE:
            one.points[0] = point
            return True
        totals = climber.totals(point[None, None], path, timing)[0, 0]
        if not totals[0] > one.llf[0]:
            break
        one.points[0], one.totals[0] = point, totals
    return has_cusps
