"""Which bounds an estimate lies on, and what is left free there."""

from typing import NamedTuple

import numpy as np

from sdemodels.estimation.limit_laws import at_limits
from sdemodels.estimation.region import Region
from sdemodels.estimation.starts.breaks import sudden_parameters
from sdemodels.estimation.starts.profile import EulerProfile
from sdemodels.optimiser.records import Optima
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.coordinates import Kind

#: An estimate this near a bound that holds it back, in standard errors, is on it.
TOUCHING = 1e-3
#: A volatility has vanished if the information on its logarithm is below this, or if that
#: logarithm is so low that the information underflows.
VANISHED, UNDERFLOW = 1e-6, -100.0
#: A parameter of the jumps has no effect if its whole value is less than so many standard errors.
IDLE = 1e-6


class Bound(NamedTuple):
    """A bound that an estimate lies on: its normal in working coordinates, and its rule.

    A bound with empty ``words`` is not one of the model's. It only holds a parameter that another
    bound has left without any effect, or one of a sudden break.
    """

    normal: np.ndarray
    words: str


def vanished_volatilities(spec: ModelSpec, region: Region, optima: Optima) -> np.ndarray:
    """Mark each optimum's volatilities that are as good as zero.

    They move as logarithms, so no constraint stops them. The likelihood just goes flat.
    """
    is_volatility = np.zeros(len(spec.parameters), dtype=bool)
    for j in () if spec.is_one_exact_state else region.estimated:
        is_volatility[j] = spec.structure.coordinates[j].kind is Kind.LOG
    information = optima.opg.diagonal(0, 1, 2)
    is_flat = (information > 0) & (information < VANISHED)
    return is_volatility & (is_flat | (optima.points < UNDERFLOW) & (information == 0))


def bounds_touched(spec: ModelSpec, region: Region, optima: Optima) -> dict[int, list[Bound]]:
    """Give the bounds of each optimum that lies on any, by its row."""
    if spec.is_one_exact_state and not np.count_nonzero(optima.multipliers):
        return {}
    structure, touched = spec.structure, dict[int, list[Bound]]()
    slack = optima.points @ structure.normals.T - structure.floors
    units = np.linalg.norm(optima.basis @ structure.normals.T, axis=1)
    has_arrived = optima.converged[:, None] | ~(slack > TOUCHING * units)
    is_held = (optima.multipliers[:, :-1] > 0) & has_arrived
    for row, c in np.argwhere(is_held).tolist():
        touched.setdefault(row, []).append(Bound(structure.normals[c], structure.rules[c].words))
    for row, j in np.argwhere(vanished_volatilities(spec, region, optima)).tolist():
        normal = np.eye(len(spec.parameters))[j]
        touched.setdefault(row, []).append(Bound(normal, f"{spec.parameters.symbols[j]} > 0"))
    for row, point in enumerate(optima.points) if spec.observation.laws else ():
        for j, limit in at_limits(spec, structure.coordinates.natural(point)).items():
            if j in region.estimated:
                words = f"{spec.parameters.symbols[j]} < inf, where the law is {limit}"
                touched.setdefault(row, []).append(Bound(np.eye(len(point))[j], words))
    for row, point in enumerate(optima.points) if structure.jumps else ():
        for j in _idle_jump_parameters(spec, region, optima, row, touched.get(row, [])):
            touched.setdefault(row, []).append(Bound(np.eye(len(point))[j], ""))
    return touched


def add_sudden_breaks(
    touched: dict[int, list[Bound]], profile: EulerProfile, optima: Optima, timing: Timing
) -> None:
    """Hold the place and the width of each sudden break, as theory lets the others' errors do."""
    for row, point in enumerate(optima.points):
        for j in sudden_parameters(profile, point, timing):
            touched.setdefault(row, []).append(Bound(np.eye(len(point))[j], ""))


def _idle_jump_parameters(
    spec: ModelSpec, region: Region, optima: Optima, row: int, bounds: list[Bound]
) -> list[int]:
    """Find the parameters of jumps that never happen, as their rate or their share is zero.

    Their scores are tiny but not zero, and would take information from the other parameters.
    """
    structure = spec.structure
    assert structure.jumps is not None
    own = [j for j in structure.jumps.own if j in region.estimated]
    is_off = optima.outcomes["jump_gain"][row] == 0 and {*own} & {*structure.jumps.switches}
    if not (is_off or any(bound.normal[own].any() for bound in bounds)):
        return []
    is_logged = [entry.kind is Kind.LOG for entry in structure.coordinates.entries]
    sizes = np.where(is_logged, 1.0, abs(optima.points[row]))
    return [j for j in own if is_off or sizes[j] * np.sqrt(optima.opg[row, j, j]) < IDLE]


def along(bounds: list[Bound], free: np.ndarray) -> np.ndarray:
    """Give the combinations of the ``free`` directions that stay on the bounds."""
    for bound in bounds:
        slopes = free @ bound.normal
        if slopes.any():
            pivot = abs(slopes).argmax()
            free = np.delete(free - np.outer(slopes / slopes[pivot], free[pivot]), pivot, axis=0)
    return free


def pinned_by(
    bounds: list[Bound], spec: ModelSpec, region: Region, params: np.ndarray, opg: np.ndarray
) -> np.ndarray:
    """Mark the estimated parameters that the bounds put at an end of their range.

    That end may be infinite, as it is for mu when kappa is 0 and kappa * mu is not.
    """
    coordinates = spec.structure.coordinates
    jacobian = np.nan_to_num(coordinates.natural_jacobian(params))
    is_pinned: np.ndarray = np.count_nonzero(along(bounds, region.free), axis=0) == 0
    for bound in bounds:
        involved = {*np.flatnonzero(bound.normal).tolist()}
        for j in involved:
            is_pinned[j] |= involved <= {j, coordinates[j].partner}
    for j, (_, partner, _) in enumerate(coordinates.entries):
        if partner != j and is_pinned[partner] and partner not in region.fixed:
            swing = TOUCHING * abs(jacobian[j, partner])
            is_pinned[j] |= swing > abs(params[j]) * np.sqrt(opg[partner, partner])
    is_pinned[list(region.fixed)] = False
    return is_pinned
