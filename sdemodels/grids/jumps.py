"""Jumps of an observed state and of the hidden volatility beside it.

Given their number, the observed state's jumps just add a normal amount to its move. So each number
is one more component of the step's law. Where the hidden state jumps too, it does so in the middle
of the step, and the observed move gets the mean and the variance that all such paths give it.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from sdemodels.grids.equation import Unresolved, Variables, number
from sdemodels.grids.lattice import Lattice
from sdemodels.grids.moves import NEVER, Step, band, moves_over
from sdemodels.grids.step_law import Component
from sdemodels.laws.complex_step import exp, join, lifted, log, split
from sdemodels.specification.law_text import EXACT

#: Numbers of jumps are left out once they are below this share of the density of every move.
NEGLIGIBLE, MOST_JUMPS = 1e-6, 40
#: So rare a jump of the hidden state is left out.
NEVER_SEEN = 1e-30

#: E[max(Z - z, 0)] for a standard normal Z.
_normal_excess = lifted(
    lambda z: np.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * special.ndtr(-z),
    lambda z, _: -special.ndtr(-z),
)


def with_jumps(
    lattice: Lattice,
    step: Step,
    level: int,
    law: Callable[[Step], list[Component]],
    moves: np.ndarray,
) -> list[Component]:
    """Add the jumps to the ``law`` of a step, far enough for each of the observed ``moves``."""
    equation, (source,) = lattice.equation, lattice.equation.spec.dynamics.jumps
    at, seen = _midway(step), source.sizes[1 - equation.form.state]
    varies = bool(equation.form.jump_rate)
    mean, variance = (
        equation(text, at)[..., None] for text in ((seen.mean, seen.variance) if seen else "00")
    )
    components = law(step)
    count = equation("0" if varies else source.rate, at)[..., None] * step.length
    typical = np.median(components[0].centres[-1][0].real) if varies else number(count)
    most = _most_jumps(max(float(typical), 1e-200), number(mean), number(variance), moves)

    def given(n: int, part: Component) -> Component:
        # A rate that varies has its integral along the hidden state's path as the last centre.
        *centres, expected = part.centres if varies else (*part.centres, count)
        expected = np.where(expected.real >= 0, expected, 0.0) + 1e-200
        weight = part.log_weight - expected + (n * log(expected) - math.lgamma(n + 1) if n else 0)
        centres[0] = centres[0] + n * mean
        return Component(weight, part.variance + n * variance, centres, part.lowest, n)

    found = [given(0, part) for part in components]
    if source.sizes[equation.form.state]:
        half = step._replace(length=step.length / 2, halvings=max(step.halvings - 1, 0))
        paths = _around_jumps(lattice, _merged(law(half)), _jump_matrix(lattice, at), most)
        return found + [given(n, part) for n, part in enumerate(paths, start=1)]
    # Beside the variance of several jumps, the spread of the diffusion's matters little.
    merged = [_merged(components)]
    for n in range(1, most + 1):
        found += [given(n, part) for part in (components if n <= level else merged)]
    return found


def long_run_with_jumps(lattice: Lattice, exogenous: Variables) -> np.ndarray:
    """Give the masses that a short step with its jumps leaves as they are."""
    equation, size = lattice.equation, lattice.size
    length = number(lattice.spacing / equation(equation.form.motion.scale, exogenous)) ** 2
    rate = equation(equation.spec.dynamics.jumps[0].rate, exogenous)[..., None]
    moves = _dense(exp(moves_over(lattice, Step(length, exogenous, 0, 8.0)).logs))
    leaving = (
        moves - np.eye(size) + rate * length * (_jump_matrix(lattice, exogenous) - np.eye(size))
    )
    # The balance of the fullest node follows from the others, and gives way to the total mass.
    leaving[..., size // 4] = 1.0
    masses = np.linalg.solve(leaving.mT, np.eye(size)[size // 4, :, None])[..., 0]
    return np.where(masses.real > 0, masses, 0.0)


def _midway(step: Step) -> Variables:
    at = dict(step.exogenous)
    return at | {"t": at["t"] + step.length / 2} if "t" in at else at


def _most_jumps(count: float, mean: float, variance: float, moves: np.ndarray) -> int:
    """Count the terms of the Poisson sum that the most extreme moves need, or an ordinary one."""
    n = np.arange(MOST_JUMPS + 1)[:, None]
    variances, extremes = 4 * np.var(moves) + n * variance, [moves.min(), 0.0, moves.max()]
    logs = n * math.log(count) - special.gammaln(n + 1)
    logs = logs - ((extremes - n * mean) ** 2 / variances + np.log(variances)) / 2
    matters = logs > logs.max(axis=0) + math.log(NEGLIGIBLE)
    if matters[-1, 1] or not matters.any():
        raise Unresolved
    return max(int(np.flatnonzero(matters.any(axis=1))[-1]), 1)


def _merged(components: list[Component]) -> Component:
    """Give the one component that has the weight, the means and the variance of them all."""
    first = components[0]
    shares = exp(np.array([part.log_weight - first.log_weight for part in components]))
    shares = shares / shares.sum(axis=0)

    def average(values: list[np.ndarray]) -> np.ndarray:
        return (shares * values).sum(axis=0)

    centres = [average(list(each)) for each in zip(*(p.centres for p in components), strict=True)]
    variance = average([p.variance + (p.centres[0] - centres[0]) ** 2 for p in components])
    return Component(first.log_weight - log(shares[0]), variance, centres)


def _jump_matrix(lattice: Lattice, at: Variables) -> np.ndarray:
    """Give where a jump of the hidden state lands, shared between two nodes so as to keep its mean.

    A node's mass is the fall, from the cell below it to the one above, in the mean probability of
    landing higher.
    """
    equation, states = lattice.equation, lattice.states
    law = equation.spec.dynamics.jumps[0].sizes[equation.form.state]
    if law is None or lattice.coordinate.direction < 0:
        raise Unresolved
    mean, *others = (equation(text, at)[..., None] for text in law.arguments)
    gaps = states[:, None] - states[..., None]
    kink, excess = mean, 0 * gaps
    if law.name == "Exponential":
        kink, excess = 0 * mean, mean * exp(-np.where(gaps.real > 0, gaps, 0) / mean)
    elif law.name != EXACT:
        scores = (gaps - mean) / others[0]
        excess = others[0] * _normal_excess(scores * np.sign(scores.real))
    inverse = 1 / np.diff(states)[:, None]
    share = (kink - gaps[..., :-1]) * inverse
    higher = np.where(share.real >= 1, 1.0, np.where(share.real > 0, share, 0.0))
    higher = higher - np.diff(excess) * inverse
    masses = -np.diff(higher, prepend=1.0, append=0.0)
    return np.where(masses.real > NEVER_SEEN, masses, 0.0)


def _dense(banded: np.ndarray) -> np.ndarray:
    """Turn moves by shift and start into a matrix by start and end."""
    _, shifts, size = banded.shape
    ends, is_inside, *_ = band(size, shifts // 2)
    matrix = np.zeros((len(banded), size, size), banded.dtype)
    matrix[:, is_inside.nonzero()[1], ends[is_inside]] = banded[:, is_inside]
    return matrix


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Multiply matrices that are split into lanes."""
    product = a @ b[0]
    product[1:] += a[0] @ b[1:]
    return product


def _around_jumps(
    lattice: Lattice, half: Component, jump: np.ndarray, most: int
) -> list[Component]:
    """Give the law of two half steps with one jump of the hidden state between, then two, ..."""
    weight = exp(half.log_weight)
    weight = np.where(weight.real > NEVER_SEEN, weight, 0.0)
    square = half.variance + half.centres[0] ** 2
    sums = [split(_dense(weight * moment)) for moment in (1.0, square, *half.centres)]
    size, reach = lattice.size, half.log_weight.shape[1] // 2
    lowest = 1 - size if np.tril(jump[0].real, -1).any() else -min(reach, size - 1)
    free = np.arange(size) + np.arange(lowest, size)[:, None]
    starts, ends = np.arange(size), np.clip(free, 0, size - 1)

    found, before, jump = [], sums, split(jump)
    for _ in range(most):
        before = [_product(part, jump) for part in before]
        totals = [_product(part, sums[0]) for part in before]
        for total, part in zip(totals[1:], sums[1:], strict=True):
            total += _product(before[0], part)
        totals[1] += 2 * _product(before[2], sums[2])
        mass, *moments = (join(total[:, starts, ends]) for total in totals)
        is_seen = (free == ends) & (mass[0].real > NEVER_SEEN)
        mass = np.where(is_seen, mass, 1.0)
        second, *centres = (moment / mass for moment in moments)
        variance = np.where(is_seen, second - centres[0] ** 2, 1.0)
        found.append(Component(np.where(is_seen, log(mass), NEVER), variance, centres, lowest))
    return found
