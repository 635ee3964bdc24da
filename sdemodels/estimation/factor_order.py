"""Puts factors that could change places in order of their rates of reversion."""

import re

import numpy as np

from sdemodels.estimation.curvature import Surface
from sdemodels.estimation.region import Region

_NUMBERED = re.compile(r"(\D+)(\d+)")
#: What a change of order may do to the log-likelihood: by rounding in all, and for each row where
#: the filter cuts the factors off at their boundaries in turn.
ROUNDING, CUTS = 1e-3, 0.01


def in_order(surface: Surface, region: Region, point: np.ndarray) -> np.ndarray:
    """Give the working point with the slowest factor first, if that leaves the likelihood alone.

    Factors are numbered states, such as x1 and x2. Parameters go with them by their numbers.
    """
    spec = surface.likelihood.spec
    structure, names = spec.structure, spec.names
    params, speeds = structure.coordinates.natural(point), {}
    for i, text in structure.reversion_rates.items():
        if match := _NUMBERED.fullmatch(spec.states[i]):
            speeds[match[2]] = structure.evaluate(text, params)
    sources = dict(zip(speeds, sorted(speeds, key=speeds.__getitem__), strict=True))
    order = list(range(len(names)))
    for j, name in enumerate(names):
        match = _NUMBERED.fullmatch(name)
        if match and match[2] in speeds and all(match[1] + number in names for number in speeds):
            order[j] = names.index(match[1] + sources[match[2]])
    if order == sorted(order) or any(order[j] != j for j in region.fixed):
        return point
    ordered = structure.coordinates.working(params[order])
    before, after = surface.totals(np.array([point, ordered]))[:, 0]
    allowed = ROUNDING if spec.is_gaussian else CUTS * surface.timing.n
    return ordered if abs(after - before) < allowed else point
