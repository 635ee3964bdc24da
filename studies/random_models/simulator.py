"""A simulator that shares nothing with the library: many short Euler steps, or Van Loan's exact."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from numba import types
from scipy import linalg

from studies.random_models.equations import Equation

FUNCTIONS = {name: getattr(math, name) for name in ("sin", "cos", "tanh", "exp", "sqrt", "pi")}
SUBSTEPS = 100
_VECTOR, _MATRIX, _STACK = types.float64[::1], types.float64[:, ::1], types.float64[:, :, ::1]
_COEFFICIENTS = types.void(_VECTOR, types.float64, _VECTOR, _MATRIX)


class LinearSystem(NamedTuple):
    """The equation dx = (level + slope x) dt + dW, where dW has this ``covariance``."""

    level: np.ndarray
    slope: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, equation: Equation, params: dict[str, float]) -> "LinearSystem":
        size, values = len(equation.states), _values(equation, params)
        tables = np.zeros((1 + size, size, 1 + len(equation.diffusion[0])))
        for x, table in zip(np.eye(1 + size, size, -1), tables, strict=True):
            _coefficients(equation)(x, 0.0, values, table)
        level, loadings = tables[0, :, 0], tables[0, :, 1:]
        return cls(level, (tables[1:, :, 0] - level).T, loadings @ loadings.T)

    def transitions(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give each step's flow, shift and covariance."""
        (level, slope, covariance), size = self, len(self.level)
        lengths, which = np.unique(steps, return_inverse=True)
        affine = np.block([[slope, level[:, None]], [np.zeros((1, size + 1))]])
        flows = linalg.expm(affine * lengths[:, None, None])[which, :size]
        loan = np.block([[-slope, covariance], [0 * slope, slope.T]])
        blocks = linalg.expm(loan * lengths[:, None, None])[which, :size, size:]
        return flows[..., :size], flows[..., size:], flows[..., :size] @ blocks


def fine_paths(
    equation: Equation,
    params: dict[str, float],
    start: np.ndarray,
    times: np.ndarray,
    steps: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Give paths of shape (rows, states, count), over steps that begin at ``times``."""
    paths = np.empty((len(steps) + 1, len(start), count))
    paths[0] = np.reshape(start, (len(start), -1))
    if equation.is_linear_system:  # Euler's steps would feed energy into a cycle.
        flows, shifts, covariances = LinearSystem.of(equation, params).transitions(steps)
        variances, axes = np.linalg.eigh(covariances)
        roots = axes * np.sqrt(np.maximum(variances, 0))[:, None]
        for row, shocks in enumerate(roots @ rng.standard_normal(paths[1:].shape)):
            paths[row + 1] = flows[row] @ paths[row] + shifts[row] + shocks
        return paths
    supports = np.array(list(equation.supports.values()), dtype=float)
    clock, values = np.column_stack([times, steps]), _values(equation, params)
    _euler(_coefficients(equation), values, supports, clock, rng, paths)
    return paths


def first_states(
    equation: Equation,
    params: dict[str, float],
    start: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Let a system settle, and only then give it the dose in ``start`` and any declared laws."""
    steps = np.full(20, 0.5 if len(start) == 1 else 1.0)
    if equation.initial == "stationary" and equation.is_linear_system:
        steps = np.ones(80)
    elif len(start) == 1 and equation.initial != "stationary":
        steps = steps[:0]
    x = fine_paths(equation, params, start, 0 * steps, steps, count, rng)[-1]
    is_dose = np.array(equation.states) == "d"
    x[is_dose] = start[is_dose, None]
    for state, law in equation.given.items():
        mean, sd = (evaluate(text, params) for text in law)
        x[equation.states.index(state)] = rng.normal(mean, sd, count)
    return x


def measured(
    equation: Equation, params: dict[str, float], paths: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Give the columns of paths, with the errors that their observations declare."""
    if not equation.observations:
        return paths[:, : equation.direct]
    values = params | dict(zip(equation.states, paths.swapaxes(0, 1), strict=True))
    laws = [[evaluate(text, values) for text in law] for law in equation.observations]
    return np.stack([rng.normal(mean, sd) for mean, sd in laws], axis=1)


def evaluate(text: str, values: dict[str, float | np.ndarray]) -> float | np.ndarray:
    return eval(text.replace("^", "**"), {name: getattr(np, name) for name in FUNCTIONS} | values)


def _values(equation: Equation, params: dict[str, float]) -> np.ndarray:
    return np.array([params[name] for name in equation.names], dtype=float)


@cache
def _coefficients(equation: Equation) -> Callable:
    """Compile the function that writes each state's drift and then its loadings into a table."""
    lines = [f"{name} = states[{i}]" for i, name in enumerate(equation.states)]
    lines += [f"{name} = values[{j}]" for j, name in enumerate(equation.names)]
    for i, (drift, loadings) in enumerate(zip(equation.drift, equation.diffusion, strict=True)):
        lines += [f"table[{i}, {j}] = {text}" for j, text in enumerate([drift, *loadings])]
    source = "\n    ".join(["def coefficients(states, t, values, table):", *lines])
    exec(source.replace("^", "**"), scope := dict(FUNCTIONS))
    function = scope["coefficients"]
    return function if equation.is_linear_system else numba.njit(_COEFFICIENTS)(function)


@numba.njit(
    types.void(
        types.FunctionType(_COEFFICIENTS),
        _VECTOR,
        _MATRIX,
        _MATRIX,
        numba.typeof(np.random.default_rng()),
        _STACK,
    )
)
def _euler(
    coefficients: Callable,
    values: np.ndarray,
    supports: np.ndarray,
    clock: np.ndarray,
    rng: np.random.Generator,
    paths: np.ndarray,
) -> None:
    """Fill in paths from their first row. They reflect, and have a source for each state."""
    _, size, count = paths.shape
    x, shocks, table = np.empty(size), np.empty(size), np.empty((size, 1 + size))
    for path in range(count):
        for i in range(size):
            x[i] = paths[0, i, path]
        for row in range(len(clock)):
            time, h = clock[row, 0], clock[row, 1] / SUBSTEPS
            for k in range(SUBSTEPS):
                coefficients(x, time + (k + 0.5) * h, values, table)
                for j in range(size):
                    shocks[j] = math.sqrt(h) * rng.standard_normal()
                for i in range(size):
                    moved, low, high = x[i] + table[i, 0] * h, supports[i, 0], supports[i, 1]
                    for j in range(size):
                        moved += table[i, 1 + j] * shocks[j]
                    x[i] = 2 * low - moved if moved < low else min(moved, 2 * high - moved)
                    paths[row + 1, i, path] = x[i]
