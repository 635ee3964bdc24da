"""The forward equation of one state with jumps, solved on a lattice around each of some starts.

A substep diffuses for half its length, jumps for all of it, and diffuses again, which errs by the
square of its length. Each is a matrix of probabilities from the trapezoid rule, so nothing cancels
and far tails keep their digits. The first axis of an array has *lanes*: the values, and then any
derivatives by the working coordinates. Its second has the starts.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from sdemodels.jumps import formulas
from sdemodels.jumps.formulas import Part
from sdemodels.jumps.interpolation import lagrange
from sdemodels.laws.base import hermite
from sdemodels.laws.named import COUNTS
from sdemodels.specification import ModelSpec, transition_kernel
from sdemodels.specification.exact_laws import Family
from sdemodels.specification.law_text import EXACT

#: Smaller probabilities are dropped, since their products would be slow subnormal numbers.
TINY = 1e-150
#: Where a score is wanted, jumps are never rarer than this, so that a rate of zero has its slope.
RAREST = 1e-100
#: A row of probabilities that lacks less than this is complete, up to the rule's error.
FALLEN = 1e-5
#: Gregory's weights at the edge of an exponential law, which make the trapezoid rule of order 7.
GREGORY = np.array([19087, 84199, 37738, 75242, 55031, 61343]) / 60480
#: A law whose sd is fewer nodes than this is too narrow for the rule, and is given by atoms.
NARROW = {"Normal": 1.0, "Exponential": 2.0, "LogNormal": 2.5, "StudentT": 0.0}
#: The atoms of a narrow law, and the nodes that share one. So many overestimate a tail, which
#: therefore stays positive.
ATOMS, SHARED = 13, 10
#: The series over the jumps in a substep ends with a term that is below this share at every node.
LAST_TERM, MOST_TERMS = 1e-6, 200


class Equation(NamedTuple):
    """A model at a kernel's ``arguments``, with the strategy for its moves between jumps."""

    spec: ModelSpec
    strategy: Hashable
    arguments: np.ndarray
    gradient: bool

    @property
    def substeps(self) -> int:
        return int(self.arguments[-1])

    @property
    def may_gather(self) -> bool:
        """Whether the state is a square-root one between jumps, which may gather on its boundary."""
        form = self.spec.structure.jumps
        return form is not None and form.family == Family.SQUARE_ROOT.value

    @property
    def parts(self) -> list[Part]:
        parts = []
        for source, law in enumerate(self.spec.dynamics.jump_laws):
            if law == "DoubleExponential":
                parts += [Part(source, "Exponential", sign) for sign in (1, -1)]
            else:
                parts.append(Part(source, law))
        return parts

    def run(
        self, formula: Callable, pairs: tuple, inputs: list, *options: Hashable, slopes: bool = True
    ) -> np.ndarray:
        """Compute a formula for pairs of states, with inputs that broadcast to their shape."""
        gradient = slopes and self.gradient
        kernel = transition_kernel(formula, self.spec, False, *options, gradient=gradient)
        arrays = np.array(np.broadcast_arrays(*pairs, *inputs), dtype=float)
        lines = arrays.reshape(len(arrays), -1)
        rows = kernel.rows(self.arguments, lines[:2].reshape(1, -1), lines[2:], lines.shape[1])
        return rows.reshape(-1, *arrays.shape[1:])


class Lattice:
    """The nodes from ``low`` to ``high`` around each start, which is its node 0.

    ``inputs`` has a line for the length of a substep, and one for each exogenous variable.
    Diffusion is followed for ``reach`` nodes in half a substep.
    """

    def __init__(
        self,
        equation: Equation,
        starts: np.ndarray,
        inputs: np.ndarray,
        low: int,
        high: int,
        reach: int,
    ) -> None:
        self.equation, self.inputs, self.origin = equation, inputs, -low
        self.size, self.reach = high - low + 1, reach
        place = starts[:, None], starts[:, None]
        numbers = [*inputs[..., None], np.arange(low, high + 1)]
        self.states, self.widths, self.drifts = equation.run(
            formulas.node, place, numbers, slopes=False
        )

    def solve(self) -> np.ndarray:
        """Give each node's probability with no jump and with some, along the last axis but one."""
        equation, is_timed = self.equation, self.equation.spec.dynamics.depends_on_time
        diffusion, jumps = self._diffusion(0), self._jumps(0.5)
        masses = np.zeros((*diffusion.shape[:2], 2, self.size))
        masses[:, :, 0] = diffusion[:, :, self.origin]
        for half in range(1, 2 * equation.substeps):
            if is_timed:
                diffusion = self._diffusion(half / 2)
            if half % 2:
                masses = _jumped(masses, self._jumps(half / 2) if is_timed else jumps)
            masses = _moved(_flushed(masses), diffusion)
        return masses

    def _inputs_after(self, substeps: float) -> np.ndarray:
        inputs = self.inputs.copy()
        if self.equation.spec.dynamics.depends_on_time:
            inputs[1] += substeps * inputs[0]
        return inputs

    def _diffusion(self, elapsed: float) -> np.ndarray:
        """Give the matrix of half a substep, which begins after so many substeps."""
        inputs, count = self._inputs_after(elapsed), len(self.states)
        inputs[0] /= 2
        band = min(2 * self.reach + 1, self.size)
        centres = np.arange(self.size) + np.rint(np.clip(np.nan_to_num(self.drifts), -1e4, 1e4))
        first = np.clip(centres.astype(int) - self.reach, 0, self.size - band)
        starts, targets = np.arange(count)[:, None, None], first[..., None] + np.arange(band)
        pairs = self.states[..., None], self.states[starts, targets]
        logs = self.equation.run(
            formulas.diffusion, pairs, [*inputs[..., None, None]], self.equation.strategy
        )
        entries = _probabilities(logs, self.widths[starts, targets])
        places = targets + self.size * np.arange(count * self.size).reshape(count, -1, 1)
        matrix = np.zeros((len(entries), count * self.size**2))
        for lane, values in zip(matrix, entries, strict=True):
            lane[places.ravel()] = values.ravel()
        matrix = matrix.reshape(-1, count, self.size, self.size)
        if self.reach > self.size and self.equation.may_gather:
            # What falls below the lattice lies on the boundary, from which it may yet return.
            fallen = -matrix[:, :, : self.origin + 1].sum(axis=-1)
            fallen[0] += 1
            matrix[:, :, : self.origin + 1, 0] += fallen * (fallen[0] > FALLEN)
        return matrix

    def _jumps(self, elapsed: float) -> list[tuple[np.ndarray, np.ndarray]]:
        """Give each part's expected jumps from each node in a substep, and where they land."""
        equation, inputs, found = self.equation, self._inputs_after(elapsed), []
        for part in equation.parts:
            place = self.states, self.states
            mean, sd, *rates = equation.run(formulas.rate, place, [*inputs[..., None]], part)
            counts = np.nan_to_num(np.array(rates) * inputs[0, :, None], posinf=0, neginf=0)
            counts[0, counts[0] < 0] = np.nan
            counts[0] += RAREST * equation.gradient
            if part.law in NARROW:
                matrix = self._landings(part, inputs)
                is_narrow = sd < NARROW[part.law] * self._widths_at(self.states + mean)
                matrix[:, is_narrow] = 0.0
            else:
                matrix = np.zeros((*counts.shape, self.size))
                is_narrow = np.isfinite(self.states)
            if is_narrow.any():
                most = np.nanmax(mean + 12 * sd) + 10 if part.law in COUNTS else 0
                matrix[:, is_narrow] = self._atoms(part, inputs, is_narrow, most)
            found.append((counts[:, :, None], matrix))
        return found

    def _widths_at(self, states: np.ndarray) -> np.ndarray:
        """Give the width where each state lies, or zero beyond the lattice."""
        lines = zip(states, self.states, self.widths, strict=True)
        return np.array([np.interp(*line, left=0.0, right=0.0) for line in lines])

    def _landings(self, part: Part, inputs: np.ndarray) -> np.ndarray:
        pairs, widths = (self.states[..., None], self.states[:, None]), self.widths[:, None]
        logs = self.equation.run(formulas.landing, pairs, [*inputs[..., None, None]], part)
        if part.law == "Exponential":
            crossed = part.sign * (np.arange(self.size) - np.arange(self.size)[:, None])
            rule = np.concatenate([[0.0], GREGORY, [1.0]])
            widths = widths * rule[np.clip(crossed + 1, 0, len(rule) - 1)]
        return _probabilities(logs, widths, most=np.inf)

    def _atoms(self, part: Part, inputs: np.ndarray, chosen: np.ndarray, most: float) -> np.ndarray:
        """Give the chosen rows of a matrix that shares each atom among the nodes around it."""
        equation, (starts, nodes) = self.equation, np.nonzero(chosen)
        scores, weights = hermite(1 if part.law == EXACT else ATOMS)
        if part.law in COUNTS:
            scores = np.arange(min(most, self.size))
        place = (self.states[chosen][:, None],) * 2, [*inputs[:, starts, None], scores], part
        crossed = equation.run(formulas.atom, *place)
        masses = np.zeros_like(crossed)
        masses[0] = weights if part.law not in COUNTS else 0.0
        if part.law in COUNTS:
            masses = _probabilities(equation.run(formulas.count_probability, *place), 1.0)
        is_inside = (abs(crossed[0]) < self.size) & np.isfinite(crossed).all(axis=0)
        crossed, masses = np.where(is_inside, [crossed, masses], 0.0).reshape(2, len(masses), -1)

        first = np.floor(crossed[0]) - (SHARED - 1) // 2
        shares = masses[..., None] * lagrange(crossed[0] - first, SHARED)
        slopes = lagrange(crossed[0] - first, SHARED, slopes=True)
        shares[1:] += (masses[0] * crossed[1:])[..., None] * slopes
        rows = np.arange(len(nodes)).repeat(len(scores))[:, None]
        targets = nodes[rows] + first.astype(int)[:, None] + np.arange(SHARED)
        shares *= (targets >= 0) & (targets < self.size)
        places = (rows * self.size + np.clip(targets, 0, self.size - 1)).ravel()
        sums = [np.bincount(places, lane.ravel(), len(nodes) * self.size) for lane in shares]
        return np.reshape(sums, (len(sums), -1, self.size))


def _probabilities(logs: np.ndarray, widths: np.ndarray | float, most: float = 2.0) -> np.ndarray:
    """Turn log densities with their scores into probabilities with their slopes, in place."""
    values = np.exp(np.maximum(logs[0], -600)) * widths
    is_lost = ~((values > TINY) & (values < most) & np.isfinite(logs.sum(axis=0)))
    logs[0] = 1.0
    logs *= values
    np.copyto(logs, 0.0, where=is_lost)
    return logs


def _flushed(masses: np.ndarray) -> np.ndarray:
    return np.where(abs(masses) < TINY, 0.0, masses)


def _times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    product = a * b[0]
    product[1:] += a[0] * b[1:]
    return product


def _moved(masses: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    lanes, starts, _, size = masses.shape
    side_by_side = masses.swapaxes(0, 1).reshape(starts, -1, size)
    after = (side_by_side @ matrix[0]).reshape(starts, lanes, -1, size).swapaxes(0, 1)
    after[1:] += masses[0] @ matrix[1:]
    return after


def _jumped(masses: np.ndarray, jumps: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Let the masses jump for a substep, any number of times."""
    staying = -np.sum([counts for counts, _ in jumps], axis=0) / 2
    staying[0] = np.exp(staying[0])
    staying[1:] *= staying[0]
    masses = _times(masses, staying)
    term = masses.sum(axis=2, keepdims=True)
    for n in range(1, MOST_TERMS):
        parts = [_moved(_flushed(_times(term, counts / n)), matrix) for counts, matrix in jumps]
        term = np.sum(parts, axis=0)
        masses[:, :, 1:] += term
        if not (abs(term[0, :, 0]) > LAST_TERM * abs(masses[0].sum(axis=1)) + TINY).any():
            return _times(masses, staying)
    return masses * np.nan
