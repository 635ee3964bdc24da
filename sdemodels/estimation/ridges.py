"""The verdict on a climb that has stalled along a ridge, on which every point is as good."""

import numpy as np

from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.landscape import Landscape
from sdemodels.estimation.starts.profile import Starts
from sdemodels.optimiser.records import Optima, Status

#: The likelihood is flat in a parameter whose standard error is so many times its size.
FLAT = 10.0
#: The height that a climb may lose by rounding when it resumes.
ROUNDING = 1e-4


def across_ridges(
    climber: Climber, landscape: Landscape, starts: Starts, found: Optima, is_held: np.ndarray
) -> Optima:
    """Hold the flat parameters of one stalled fit, one at a time, until the rest reach a maximum.

    A held parameter has no direction in the basis, so the fit reports it as not identified.
    """
    if not found.ended_as(Status.STALLED)[0]:
        return found
    likelihood, path, timing = landscape.surface
    here = landscape.survey(likelihood.spec.structure.coordinates.natural(found.points))
    starts, is_held = starts._replace(points=found.points[None].copy()), is_held.copy()
    is_held[list(landscape.region.fixed)] = True
    while np.isfinite(here.heights[0]) and (errors := here.relative_errors(is_held)).max() > FLAT:
        is_held[errors.argmax()] = True
        held = climber.brief().climb(starts, NO_RESTARTS, path[None], timing, is_held=is_held)
        if held.converged[0] and held.llf[0] > found.llf[0] - ROUNDING:
            return held
    return found
