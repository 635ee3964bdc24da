"""The coordinate in which the state's diffusion is constant: the integral of one over its shape."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdemodels.grids.equation import Equation, Unresolved, number
from sdemodels.laws.complex_step import exp, log, log1p

#: A lattice counts from the end of its coordinate if that is within so many nodes of its centre.
NEAR = 500
#: The mesh of a coordinate that has no formula. Its cells grow with their distance from the origin.
MESH = np.sinh(np.linspace(-8, 8, 401))
#: That mesh ends where the distance to a boundary has changed by e to this power.
FARTHEST = 25.0
#: The Gauss-Legendre rule on the unit interval.
SHARES, WEIGHTS = np.polynomial.legendre.leggauss(3) + np.array([[1], [0]])
SHARES, WEIGHTS = SHARES / 2, WEIGHTS / 2


@dataclass(frozen=True)
class Coordinate:
    """That of a shape which is constant or a power, counted from the state ``origin``.

    Without an origin it counts from where it ends: the boundary, or infinity if the diffusion grows
    faster than the state. It then runs against the state, and its ``direction`` is -1.
    """

    equation: Equation
    origin: float | None

    @cached_property
    def _power(self) -> np.ndarray:
        return 1 - self.equation.exponent

    @property
    def direction(self) -> float:
        return -1.0 if self.origin is None and number(self._power) < 0 else 1.0

    @property
    def ends(self) -> tuple[float, float]:
        """The positions that a lattice which counts from an origin may not pass."""
        return -math.inf, math.inf

    def of(self, states: np.ndarray) -> np.ndarray:
        """Give the positions of states."""
        support, power = self.equation.support, self._power
        if self.origin is None:
            return exp(power * log(states - support.low + 1e-300)) / (self.direction * power)
        if support.is_line:
            return states - self.origin + self.equation.zero
        gap = self.origin - support.low
        growth = log((states - support.low) / gap)
        if abs(number(power)) < 1e-6:
            return gap**power * growth * (1 + power * growth / 2)
        return gap**power * (exp(power * growth) - 1) / power

    def states(self, positions: np.ndarray) -> np.ndarray:
        """Undo ``of``."""
        support, power = self.equation.support, self._power
        if self.origin is None:
            return support.low + exp(log(self.direction * power * positions) / power)
        if support.is_line:
            return self.origin + positions
        gap = self.origin - support.low
        way = positions / gap**power
        is_logarithm = abs(number(power)) < 1e-6
        growth = way * (1 - power * way / 2) if is_logarithm else log1p(power * way) / power
        return support.low + gap * exp(growth)


@dataclass(frozen=True)
class Tabulated(Coordinate):
    """That of any other shape, by quadrature in the support's xi, on a mesh with this ``unit``."""

    unit: float

    @property
    def direction(self) -> float:
        return 1.0

    @property
    def ends(self) -> tuple[float, float]:
        return tuple(self._positions[0, [0, -1]].real)

    def of(self, states: np.ndarray) -> np.ndarray:
        return self._at(self.equation.support.to_xi(states + 0 * self.equation.zero))

    def states(self, positions: np.ndarray) -> np.ndarray:
        """Interpolate, and then take Newton's steps, which also bring the derivatives."""
        positions = positions + np.where(positions.real < self.ends[0], np.nan, 0)
        positions = positions + np.where(positions.real > self.ends[1], np.nan, 0)
        xi = np.interp(positions.real, self._positions[0].real, self._mesh)
        for _ in range(3):
            xi = xi + (positions - self._at(xi)) / self._slope(xi)
        return self.equation.support.from_xi(xi).x

    @cached_property
    def _mesh(self) -> np.ndarray:
        support, offsets = self.equation.support, self.unit * MESH
        return support.to_xi(self.origin) + offsets[support.is_line | (abs(offsets) < FARTHEST)]

    @cached_property
    def _positions(self) -> np.ndarray:
        mesh = self._mesh[None]
        cells = self._between(mesh[:, :-1], mesh[:, 1:])
        below, above = np.split(cells, 2, axis=1)
        below = -below[:, ::-1].cumsum(axis=1)[:, ::-1]
        positions = np.hstack([below, 0 * cells[:, :1], above.cumsum(axis=1)])
        if not (cells[0].real >= 0).all() or np.isnan(positions).any():
            raise Unresolved
        return positions

    def _at(self, xi: np.ndarray) -> np.ndarray:
        cells = np.minimum(self._mesh.searchsorted(xi[0].real), len(self._mesh) - 1)
        return self._positions[:, cells] + self._between(self._mesh[None, cells], xi)

    def _between(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        slopes = (self._slope(low + share * (high - low)) for share in SHARES)
        return sum(w * slope for w, slope in zip(WEIGHTS, slopes, strict=True)) * (high - low)

    def _slope(self, xi: np.ndarray) -> np.ndarray:
        states, stretch, _ = self.equation.support.from_xi(xi)
        return stretch / self.equation.shape(states)


def coordinate_near(equation: Equation, centre: float, spacing: float) -> Coordinate:
    """Count from the coordinate's end if it is near, and else from a round state by the centre."""
    support = equation.support
    if not (0 < spacing < math.inf and equation.clearance(np.float64(centre)) > 0):
        raise Unresolved
    if equation.form.motion.shape:
        xi = support.to_xi(np.float64(centre))
        size = spacing * number(equation.shape(np.array([[centre]]))) / support.from_xi(xi).slope
        if not 0 < size < math.inf:
            raise Unresolved
        unit = 2.0 ** math.ceil(math.log2(8 * size))
        return Tabulated(equation, float(support.from_xi(_rounded(xi, unit / 8)).x), unit)
    power = 1 - number(equation.exponent)
    if support.is_line:
        unit = 2.0 ** math.ceil(math.log2(32 * spacing))
        return Coordinate(equation, _rounded(centre, unit))
    gap = centre - support.low
    if gap**power < NEAR * spacing * abs(power):
        return Coordinate(equation, None)
    unit = 2.0 ** math.ceil(math.log2(32 * spacing / gap**power))
    return Coordinate(equation, support.low + math.exp(_rounded(math.log(gap), unit)))


def _rounded(value: float, unit: float) -> float:
    """Round to a multiple. It changes off the halfway point, where users' own values often lie."""
    return math.floor(value / unit + 0.47) * unit
