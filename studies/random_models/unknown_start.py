"""What the unknown directions of a linear system's start do to the mean of its score.

The marginal likelihood is the density of the contrasts that do not depend on those directions.
Where their effect X on the data depends on a parameter, as a dose's does on its rate, so do the
contrasts. That parameter's score then has the mean d/dθ ½ (log det X'X - log det X'V⁻¹X), with the
data's covariance V held still. This is computed here with dense matrices, and without a filter.
"""

import numpy as np
from scipy import linalg

from studies.random_models.case import Case
from studies.random_models.equations import Equation
from studies.random_models.simulator import LinearSystem

#: The variance that stands for an infinite one, and the step of a numerical derivative.
VAST, PROBE = 1e7, 1e-4


def unknown_directions(equation: Equation, params: dict[str, float]) -> np.ndarray:
    """Give, as columns, the directions that have no long-run law and that a first row misses."""
    if not equation.is_linear_system or equation.given or equation.observations:
        return np.zeros((len(equation.states), 0))
    restless, _ = _split(equation, LinearSystem.of(equation, params))
    if not restless.size:
        return restless
    _, sizes, axes = np.linalg.svd(restless[: equation.columns])
    return restless @ axes[np.count_nonzero(sizes > 1e-9) :].T


def expected_score(case: Case) -> np.ndarray:
    """Give the mean of the score at the true parameters, summed over the case's samples."""
    if not unknown_directions(case.equation, case.params).size:
        return np.zeros(len(case.params))
    is_seen = ~case.clock.is_missing[1:].ravel()
    root = np.linalg.cholesky(_covariance(case)[np.ix_(is_seen, is_seen)])
    ranges = np.nanmax(case.samples, axis=1) - np.nanmin(case.samples, axis=1)
    scales = np.tile(ranges, len(case.clock.steps))[:, is_seen, None]

    def adjustment(params: dict[str, float]) -> float:
        effects = _effects(case, params)[is_seen]
        whitened = linalg.solve_triangular(root, effects, lower=True)
        return _log_volume(effects / scales) - len(scales) * _log_volume(whitened)

    def slope(name: str) -> float:
        up, down = (case.params | {name: case.params[name] + by} for by in (PROBE, -PROBE))
        return (adjustment(up) - adjustment(down)) / (2 * PROBE)

    drift = " ".join(case.equation.drift)
    return np.array([slope(name) if name in drift else 0.0 for name in case.params])


def _split(equation: Equation, system: LinearSystem) -> tuple[np.ndarray, np.ndarray]:
    """Span the directions without a long-run law, and the rest. Beside a dose, none has one."""
    slowest = -np.inf if "d" in equation.states or equation.initial == "unknown" else -1e-3
    _, axes, count = linalg.schur(system.slope, sort=lambda real, _: real > slowest)
    return axes[:, :count], axes[:, count:]


def _effects(case: Case, params: dict[str, float]) -> np.ndarray:
    """Give X: the effect of each unknown direction on each entry after the first row."""
    flows, _, _ = LinearSystem.of(case.equation, params).transitions(case.clock.steps)
    directions, effects = unknown_directions(case.equation, params), []
    for flow in flows:
        directions = flow @ directions
        effects.append(directions[: case.equation.columns])
    return np.vstack(effects)


def _covariance(case: Case) -> np.ndarray:
    """Give V: the covariance of those entries, given the first row and the unknown directions."""
    equation, columns = case.equation, case.equation.columns
    system, identity = LinearSystem.of(equation, case.params), np.eye(len(equation.states))
    errors = np.diag([case.params[name] ** 2 for name in equation.noises] or np.zeros(columns))

    restless, rest = _split(equation, system)
    cov = VAST * restless @ restless.T
    if rest.size:
        slope, source = rest.T @ system.slope @ rest, rest.T @ system.covariance @ rest
        cov += rest @ linalg.solve_continuous_lyapunov(slope, -source) @ rest.T
    gain = np.linalg.solve(cov[:columns, :columns], cov[:columns]).T
    unknown = unknown_directions(equation, case.params)
    known = identity - unknown @ unknown.T
    cov = known @ (cov - gain @ cov[:columns] + gain @ errors @ gain.T) @ known

    size = columns * len(case.clock.steps)
    lower, with_past = np.zeros((size, size)), np.zeros((len(identity), size))
    flows, _, shocks = system.transitions(case.clock.steps)
    for row, (flow, shock) in enumerate(zip(flows, shocks, strict=True)):
        here = slice(row * columns, (row + 1) * columns)
        cov, with_past = flow @ cov @ flow.T + shock, flow @ with_past
        with_past[:, here] = cov[:, :columns]
        lower[here] = with_past[:columns]
        lower[here, here] += errors
    return np.tril(lower) + np.tril(lower, -1).T


def _log_volume(columns: np.ndarray) -> float:
    """Give ½ log det X'X, summed over any stack of matrices X."""
    return float(np.log(np.linalg.svd(columns, compute_uv=False)).sum())
