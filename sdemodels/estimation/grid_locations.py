"""Further starts on the grid for a parameter that says where a drift's curve lies.

Euler's likelihood takes measurement noise for a strong pull, and may put the curve anywhere.
"""

import numpy as np

from sdemodels.estimation.grid_climb import GridClimb
from sdemodels.estimation.restarts import NO_RESTARTS
from sdemodels.optimiser.records import Optima

#: A drift that is to be found afresh starts at this share of its plain size.
FAINT = 1e-3


def located_among_data(search: GridClimb) -> np.ndarray:
    """Give a start for each location, with its curve at the median of the data."""
    median = np.nanmedian(search.path[0, 0])
    return _stacked(search, [_located(search, j, median) for j in _locations(search)])


def located_beside_data(search: GridClimb, best: Optima) -> np.ndarray:
    """Give a start beside the data for each location that has run off, perhaps past a top."""
    low, middle, high = np.nanquantile(search.path[0, 0], [0, 0.5, 1])
    sides, found = 2 * np.array([low, high]) - middle, []
    params = search.spec.structure.coordinates.natural(best.points[0])
    for j in _locations(search):
        gaps = np.ravel(search.profile.places(j, best.points, sides)) - params[j]
        if gaps.prod() > 0:
            found.append(_located(search, j, sides[abs(gaps).argmin()]))
    return _stacked(search, found)


def _locations(search: GridClimb) -> list[int]:
    if not search.spec.observation.is_direct:
        return []
    return [j for j in search.profile.searched if j in search.spec.structure.locations]


def _stacked(search: GridClimb, points: list[np.ndarray]) -> np.ndarray:
    return np.reshape(points, (len(points), len(search.spec.parameters)))


def _located(search: GridClimb, j: int, level: float) -> np.ndarray:
    """Put a curve at a level, and let the other parameters settle from almost no drift."""
    profile, linear = search.profile, search.spec.structure.linear
    point = search.starts.points[0, :1].copy()
    place = profile.places(j, point, np.array([level]))
    point[:, j] = profile.working(j, np.clip(place, *profile.bounds(j)))
    point[:, linear] = FAINT * profile.plain_point[linear]
    starts = search.starts._replace(points=profile.region.hold(point)[None])
    settling = search.climber.brief()._replace(held=(j,))
    return settling.climb(starts, NO_RESTARTS, search.path, search.timing).points[0]
