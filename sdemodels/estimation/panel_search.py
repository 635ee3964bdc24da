"""The search for the maximum of a panel, which Euler's starts cannot serve."""

import numpy as np

from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.minimum_distance import MinimumDistance
from sdemodels.estimation.starts.profile import Starts
from sdemodels.optimiser.records import Constraints, Optima
from sdemodels.sample import Timing


def as_starts(points: np.ndarray) -> Starts:
    count, _, size = points.shape
    limits = Constraints(np.zeros((count, size)), np.zeros(count))
    return Starts(
        np.ascontiguousarray(points), np.zeros(points.shape[:2]), np.zeros(count, bool), limits
    )


def search_panels(
    climber: Climber, paths: np.ndarray, timing: Timing, start: np.ndarray | None
) -> Optima:
    spec, region = climber.likelihood.spec, climber.profile.region
    searches = [MinimumDistance(spec, region, path, timing) for path in paths]
    points = np.array([[search.solve(search.shapes()[0])] for search in searches])
    if start is not None:
        points[:] = spec.structure.coordinates.working(start)
    return climber.climb(as_starts(points), NO_RESTARTS, paths, timing)
