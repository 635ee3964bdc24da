"""Which boundaries reflect.

Where the variance vanishes at least as fast as the distance to a boundary, as in CIR, the drift
decides what happens there: the state leaves if the drift points inward, and is otherwise absorbed.
Where the variance vanishes more slowly, or not at all, the boundary reflects. It then adds a push
of its own, which the drift does not show. The code calls such a boundary a *mirror*. A *wall* is a
mirror at which the variance does not vanish, whatever the parameters.
"""

import math

import numpy as np

from sdemodels.laws.arithmetic import Quantity
from sdemodels.laws.support import Interval
from sdemodels.specification.spec import ModelSpec

#: The two distances from a boundary at which the variance's exponent is measured.
PROBES = np.array([1e-8, 1e-11])


def mirrors(spec: ModelSpec, params: np.ndarray) -> tuple[Interval, ...]:
    """Give for each state an interval whose finite ends are its reflecting boundaries."""
    return tuple(
        Interval(
            low if _pushes(spec, params, state, low, 1) else -math.inf,
            high if _pushes(spec, params, state, high, -1) else math.inf,
        )
        for state, (low, high) in enumerate(spec.dynamics.supports)
    )


def returning_ends(spec: ModelSpec, params: np.ndarray) -> Interval:
    """Give the interval whose finite ends one state reaches and leaves again.

    These are its mirrors, and the ends at which a square-root process breaks Feller's condition.
    """
    (mirror,), (low, high) = mirrors(spec, params), spec.dynamics.supports[0]
    return Interval(
        low if _breaks_feller(spec, params, low, 1) else mirror.low,
        high if _breaks_feller(spec, params, high, -1) else mirror.high,
    )


def has_mirror(spec: ModelSpec, params: np.ndarray) -> bool:
    """Say whether any boundary reflects, so that the drift alone does not give the mean."""
    return not all(interval.is_line for interval in mirrors(spec, params))


def is_regular_at(spec: ModelSpec, params: np.ndarray, state: int, end: float) -> bool:
    """Say whether a state's drift is finite on a boundary, and its variance finite and positive."""
    drift, variance = _coefficients(spec, params, state, np.array([end]))
    return bool(np.isfinite(drift + variance).all() and variance[0] > 0)


def _breaks_feller(spec: ModelSpec, params: np.ndarray, end: float, inward: int) -> bool:
    if math.isinf(end):
        return False
    gaps = (abs(end) or 1) * PROBES
    drift, variance = _coefficients(spec, params, 0, end + inward * gaps)
    with np.errstate(all="ignore"):
        near, nearer = 2 * inward * drift * gaps / variance
    return bool(0 < nearer < 1 and abs(near / nearer - 1) < 0.01)


def _pushes(spec: ModelSpec, params: np.ndarray, state: int, end: float, inward: int) -> bool:
    if math.isinf(end):
        return False
    if end in spec.structure.walls[state]:
        return True
    if spec.structure.is_affine:
        return False
    _, (near, nearer) = _coefficients(spec, params, state, end + inward * (abs(end) or 1) * PROBES)
    with np.errstate(all="ignore"):
        exponent = np.log(near / nearer) / math.log(PROBES[0] / PROBES[1])
    return bool(exponent < 0.9999)


@np.errstate(all="ignore")
def _coefficients(
    spec: ModelSpec, params: np.ndarray, state: int, values: np.ndarray
) -> tuple[Quantity, np.ndarray]:
    """Give a state's drift and variance at these values, with all else at a plain point."""
    dynamics, evaluate = spec.dynamics, spec.structure.evaluate
    point: dict[str, Quantity] = dict.fromkeys(dynamics.exogenous, 1.0)
    point |= {other.name: other.support.interior for other in dynamics.states}
    point[spec.states[state]] = values
    loadings = [evaluate(text, params, point) for text in dynamics.diffusion.rows[state]]
    variance = sum(map(np.square, loadings), np.zeros(len(values)))
    return evaluate(dynamics.drift.texts[state], params, point), variance
