"""A hidden volatility beside a state that is observed exactly.

Given the hidden state's whole path, the observed one's move is normal, on the scale z of ``Link``.
Its mean and variance are integrals along that path. Given only the path's ends, the variance gets
a few nodes of a lognormal law with the right moments, and the mean follows it by regression.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from sdemodels.grids.equation import Equation, Unresolved, Variables, number, smallest
from sdemodels.grids.evidence import Evidence, Table
from sdemodels.grids.form import has_point_start
from sdemodels.grids.lattice import Lattice
from sdemodels.grids.moves import Integrands, Step, moves_over
from sdemodels.grids.schedule import Schedule
from sdemodels.grids.starts import initial_masses
from sdemodels.laws.base import hermite
from sdemodels.laws.complex_step import exp, log, log1p, split, sqrt
from sdemodels.specification.text import parse

#: The Gauss-Legendre rule along the observed state's move, on the unit interval.
SHARES, WEIGHTS = np.polynomial.legendre.leggauss(3) + np.array([[1], [0]])
SHARES, WEIGHTS = SHARES / 2, WEIGHTS / 2
#: The drift is averaged along a move, which holds while it reverts no more than this within one,
#: and while the logarithm of a diffusion that the drift feels changes by no more than this.
MOST_REVERSION, MOST_CHANGE = 1.0, 0.5
#: The least share of the hidden state's move that the observed one's leaves open. The lattice must
#: be finer in proportion, so a correlation beyond 0.995 is out of reach.
LEAST_SHARE = 0.1

_hermite = cache(hermite)


class Move(NamedTuple):
    """The observed state's moves, as ``loops`` reads them, and what its log density lacks.

    The mean is the sum of the integrals times their ``factors``. The log density gains the
    integrals after the first times their ``gains``. ``stretch`` is the slope of ``size`` by z.
    """

    size: np.ndarray
    factors: list[np.ndarray]
    gains: list[np.ndarray]
    rest: np.ndarray
    stretch: np.ndarray
    is_short: bool


class Volatility(Evidence):
    """Each row weighs every move of the hidden state by the density of the observed one's."""

    cut = 1e-13

    def __init__(self, equation: Equation, schedule: Schedule, level: int) -> None:
        super().__init__(equation, schedule, level)
        assert equation.form.link is not None
        self.link, seen = equation.form.link, 1 - equation.form.state
        self.terms, self.name = 1 + len(self.link.terms), equation.spec.states[seen]
        self.support = equation.spec.dynamics.supports[seen]

    def widest_spacing(
        self, deviation: np.ndarray, finest: np.ndarray, centre: float
    ) -> np.ndarray:
        """A correlation narrows the hidden state's move, once the observed one's is known."""
        equation, schedule = self.equation, self.schedule
        at = dict(zip(schedule.names, schedule.distinct.T[1:], strict=True))
        at[equation.name] = np.array(centre)
        spread, loading = equation(self.link.spread, at), equation(self.link.loading, at)
        share = smallest(sqrt(spread / (spread + loading**2)))
        if not number(share) > LEAST_SHARE:
            raise Unresolved
        if has_point_start(equation.spec, equation.form.state):
            return share * finest
        return deviation / 1.2**self.level / sqrt(1 / (1.35 * share) ** 2 + 0.5)

    def table(self, lattice: Lattice, step: Step) -> Table:
        logs, (variance, *means), (own, *shared, second) = moves_over(lattice, step, self._along)
        own = np.where(own.real > 1e-12 * variance.real**2, own, 1e-12 * variance**2)
        width, inverse = sqrt(log1p(own / variance**2)), 1 / own
        slopes = [cov * inverse for cov in shared]
        unexplained = 0.0
        if step.halvings:
            unexplained = second - shared[0] * slopes[0]
            unexplained = np.where(unexplained.real > 0, unexplained, 0)

        points, weights = _hermite(2 + self.level)
        growths = [exp(width * point) for point in points]
        unit = variance / sum(w * growth for w, growth in zip(weights, growths, strict=True))
        (_, shifts, size), lanes = logs.shape, 1 + self.equation.directions
        entries = np.empty((shifts, len(points), lanes, 2 + self.terms, size))
        for m, growth in enumerate(growths):
            node = unit * growth
            log_sharpness, surplus = -0.5 * log(node + unexplained), node - variance
            centres = [mean + slope * surplus for mean, slope in zip(means, slopes, strict=True)]
            parts = [logs + log_sharpness + math.log(weights[m]), exp(log_sharpness), *centres]
            for k, part in enumerate(parts):
                entries[:, m, :, k] = split(part).swapaxes(0, 1)
        each = np.arange(shifts, dtype=float).repeat(len(points)) - shifts // 2
        return Table(entries.reshape(-1, *entries.shape[2:]), each)

    def rows(self, lattice: Lattice, chosen: slice) -> tuple[np.ndarray, np.ndarray]:
        part = self.schedule.take(chosen)
        move = self.move(part, part.ends[0])
        if not move.is_short:
            raise Unresolved
        columns = [move.size, *move.factors, *move.gains]
        rows = np.empty((len(part.lengths), 1 + self.equation.directions, len(columns)))
        for k, column in enumerate(columns):
            rows[..., k] = split(column).T
        return rows, split(move.rest).T

    def starts(self, lattice: Lattice) -> tuple[np.ndarray, bool]:
        equation = self.equation
        masses = initial_masses(lattice, self.schedule.take(self.schedule.firsts))
        return masses, not has_point_start(equation.spec, equation.form.state)

    def move(self, part: Schedule, ends: np.ndarray) -> Move:
        """Describe moves to these ``ends``. A drift that is linear in z is followed exactly."""
        equation, link, begins, lengths = self.equation, self.link, part.begins[0], part.lengths
        if len(part.distinct) == 1:
            lengths = lengths[:1]
        texts = [link.own, link.own_slope, *link.factors, *link.factor_slopes]
        names = frozenset().union(*(parse(text).names for text in [link.unit, *texts]))
        if names & {self.name, "t"}:
            distance, averages = self._averages(part, ends, texts)
        else:
            distance = ends - begins
            averages = [equation(text, part.exogenous) for text in texts]
        drift, slope, *others = averages
        reversion = slope * lengths
        square = reversion**2
        # These are the series of (u / 2) coth(u / 2), and of half the logarithm of exprel(2 u).
        stretch = 1 + square * (1 / 12 - square * (1 / 720 - square / 30240))
        growth = reversion / 2 + square * (1 / 12 - square * (1 / 360 - square / 5670))
        scale, count = 1 / sqrt(stretch), len(link.terms)
        units = equation(link.unit, {self.name: ends})
        is_short = not (abs(reversion[0].real) > MOST_REVERSION).any()
        if any(self.name in parse(text).names for text in [link.own, *link.factors]):
            changes = np.log(units[0].real / equation.value(link.unit, {self.name: begins}))
            is_short &= not (abs(changes) > MOST_CHANGE).any()
        return Move(
            size=distance * (stretch * scale) - drift * lengths * scale,
            factors=[scale, *(factor * scale for factor in others[:count])],
            gains=[-slope / 2 for slope in others[count:]],
            rest=-growth - log(units) - math.log(2 * math.pi) / 2,
            stretch=(stretch - reversion / 2) * scale,
            is_short=is_short,
        )

    def _averages(
        self, part: Schedule, ends: np.ndarray, texts: list[str]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Give the length of each move in z, and the mean of each text along it."""
        equation, support, shares = self.equation, self.support, SHARES[:, None]
        first, last = support.to_xi(part.begins[0]), support.to_xi(ends)
        states, slopes, _ = support.from_xi(first + shares * (last - first))
        at = {**part.exogenous, self.name: states}
        if "t" in at:
            at["t"] = at["t"] + shares * part.lengths
        zero = equation.zero[..., None]
        weights = WEIGHTS[:, None] * slopes / equation.by_row(self.link.unit, at) + zero
        total = weights.sum(axis=1)
        means = [(equation.by_row(text, at) * weights).sum(axis=1) / total for text in texts]
        return total * (last - first), means

    def _along(self, lattice: Lattice, exogenous: Variables) -> Integrands:
        """By Ito's formula, the correlated noise is a change in a potential, less an integral."""
        equation, link, states = self.equation, self.link, lattice.half_states
        at, direction = {**exogenous, equation.name: states}, lattice.coordinate.direction
        texts = link.spread, link.pull, link.loading, link.loading_slope, *link.terms
        zeros = np.zeros(states.shape[1])
        spread, pull, loading, slope, *terms = (equation(text, at) + zeros for text in texts)
        scale = equation(equation.form.motion.scale, exogenous)
        drift, _ = equation.unit_drift(states, exogenous)
        pull = pull - loading * drift - slope * scale * equation.shape(states) / 2
        potential = lattice.integral(loading, direction * lattice.spacing / scale)
        return Integrands([spread, pull, *terms], potential)
