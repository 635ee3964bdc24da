"""The rough size of every parameter, from the sizes of the data and the form of the model.

Terms that are added are taken to be of one size. A drift is its state over a time, a column's mean
is the column, and so on. In logarithms these are linear equations, whose solution follows any
change of units.
"""

from __future__ import annotations

import math
from collections import defaultdict
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdemodels.estimation.region import Region
from sdemodels.kernels import sym
from sdemodels.kernels.cache import recall
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec

if TYPE_CHECKING:
    from sympy import Expr

#: The weights of equations that the data give, that may well be far off, and that break ties.
FIRM, LOOSE, FAINT = 10.0, 0.2, 1e-3
#: The size of an error, or of an initial spread, beside that of what it blurs.
BLUR = 0.3
#: The logarithm of a size, as a multiple of that of each named thing. The name "" stands for e.
Powers = dict[str, float]


class Balances(NamedTuple):
    """Weighted equations, each of which says that a product of powers of sizes is 1."""

    names: list[str]
    powers: np.ndarray


def parameter_sizes(
    spec: ModelSpec, region: Region, path: np.ndarray, timing: Timing, paces: np.ndarray
) -> np.ndarray:
    """Give the size of each parameter's value in the text, for each row of ``paces``.

    These have a number for each state, from 0 if it moves within a step to 1 if it takes a group's
    whole span.
    """
    steps = timing.each_step[timing.each_step > 0]
    span = steps.sum() / max(len(timing.firsts), 1)
    shortest = np.quantile(steps, 0.1)
    known = _sizes_of_data(spec, path, timing) | {"": math.e}
    known |= {f"time {i}": shortest * (span / shortest) ** pace for i, pace in enumerate(paces.T)}
    for j, value in region.fixed.items():
        known[spec.parameters.symbols[j]] = (
            math.exp(value) if spec.parameters[j].logged else abs(value)
        )

    names, powers = _balances(spec)
    logs = np.zeros((len(names), len(paces)))
    is_known = np.array([np.all(known.get(name, 0) > 0) for name in names])
    for k in np.flatnonzero(is_known):
        logs[k] = np.log(known[names[k]])
    free = powers[:, ~is_known]
    normal = free.T @ free + FAINT**2 * np.eye(free.shape[1])
    logs[~is_known] = np.linalg.solve(normal, -free.T @ powers @ logs)
    return np.exp(logs[: len(spec.parameters)].T)


def _sizes_of_data(spec: ModelSpec, path: np.ndarray, timing: Timing) -> dict[str, float]:
    """Measure the columns and the variables. A size that is zero or NaN counts as unknown."""
    sizes = dict(zip(spec.dynamics.exogenous, map(_typical, timing.exogenous), strict=True))
    sizes |= dict(zip(spec.row_variables, map(_typical, timing.row_readings), strict=True))
    for j, column in enumerate(path):
        changes = column[timing.lag :] - column[: timing.n]
        spread = _typical(column - np.nanmean(column))
        sizes[f"level {j}"], sizes[f"spread {j}"] = _typical(column), spread
        sizes[f"change {j}"] = _typical(changes) or spread
        if spec.logged_columns[j]:
            sizes[f"unlogged {j}"] = math.exp(np.nanmean(column))
    shares = [sizes[f"spread {j}"] / (sizes[f"level {j}"] or 1) for j in range(len(path))]
    return sizes | {"variation": max(shares)}


def _typical(values: np.ndarray) -> float:
    values = values[np.isfinite(values)]
    return math.sqrt(np.mean(values**2)) if len(values) else 0.0


@lru_cache(maxsize=256)
def _balances(spec: ModelSpec) -> Balances:
    """Derive the equations, or read them from the disk cache. The parameters come first."""
    rows = recall(("balances", spec), lambda: _Derivation(spec).rows)
    names = list(dict.fromkeys([*spec.parameters.symbols, *(name for row in rows for name in row)]))
    return Balances(names, np.array([[row.get(name, 0.0) for name in names] for row in rows]))


class _Derivation:
    """Gathers the ``rows`` of one model's equations."""

    def __init__(self, spec: ModelSpec) -> None:
        from sdemodels.specification.symbolic import symbolic

        self.spec, self.sde = spec, symbolic(spec.parameters, spec.dynamics)
        self.variables = {name: sym.Symbol(name, real=True) for name in spec.row_variables}
        self.rows: list[Powers] = []
        for i in range(len(spec.states)):
            self._add_state(i)
        for j in range(len(spec.observation.columns)):
            self._add_column(j)

    def _add_state(self, i: int) -> None:
        spec, sde, name, time = self.spec, self.sde, self.spec.states[i], f"time {i}"
        moves: Powers = {name: 1, "variation": 1}
        if i in spec.observation.states:
            moves = {f"spread {spec.observation.direct[spec.observation.states.index(i)]}": 1}
        if sde.drifts[i].has(sde.starts[i]):
            self._equate(sde.drifts[i], {name: 1, time: -1})
        else:
            self._equate(sde.drifts[i], moves | {time: -1}, LOOSE)
        for loading in sde.loadings[i, :]:
            self._equate(loading, moves | {time: -1 / 2})
        if law := spec.initial.given.get(i):
            mean, variance = (sde.read(text, self.variables) for text in (law.mean, law.variance))
            self._equate(mean, {name: 1})
            self._equate(variance / BLUR**2, {name: 2})

    def _add_column(self, j: int) -> None:
        mean, variance = (self.sde.read(t or "", self.variables) for t in self.spec.measurements[j])
        if self.spec.logged_columns[j] and mean.has(sym.log):
            self._equate(sym.exp(mean), {f"unlogged {j}": 1}, FIRM)
        else:
            self._equate(mean, {f"level {j}": 1}, FIRM)
        self._equate(variance / BLUR**2, {f"change {j}": 2})

    def _equate(self, expression: Expr, size: Powers, weight: float = 1.0) -> None:
        if expression != 0:
            self.rows.append(_combined((weight, self._size(expression)), (-weight, size)))

    def _size(self, e: Expr) -> Powers:
        if e.is_number:
            return {"": math.log(abs(float(e)))} if e != 0 else {}
        if e.is_Symbol:
            return {e.name: 1.0}
        if e.is_Mul:
            return _combined(*((1, self._size(factor)) for factor in e.args))
        if e.is_Pow:
            if not e.exp.is_number:
                self._equate(e.exp, {})
            return _combined((float(e.exp) if e.exp.is_number else 1, self._size(e.base)))
        if e.is_Add or isinstance(e, sym.Max | sym.Min | sym.magnitude):
            sizes = [self._size(term) for term in e.args if term != 0]
            average = _combined(*((1 / len(sizes), size) for size in sizes))
            self.rows += [_combined((1, size), (-1, average)) for size in sizes]
            return average
        for argument in e.args:  # Any other function takes and gives a pure number.
            self._equate(argument, {}, LOOSE)
        return {}


def _combined(*parts: tuple[float, Powers]) -> Powers:
    total: Powers = defaultdict(float)
    for factor, powers in parts:
        for name, power in powers.items():
            total[name] += factor * power
    return dict(total)
