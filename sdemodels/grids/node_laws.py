"""Laws that are given by masses on a lattice: of the state, and of a column that measures it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from sdemodels.grids.lattice import Lattice
from sdemodels.laws.arithmetic import Quantity
from sdemodels.laws.base import Law
from sdemodels.laws.inverted import normal_score

#: A law whose deviation is below this many spacings is normal in the lattice's coordinate.
NARROW = 0.7
BISECTIONS = 48


@dataclass(frozen=True)
class NodeLaw(Law):
    """The state's law for each line of ``masses``. It never leaves the state's support.

    The distribution function is known midway between the nodes, and its normal score is linear
    from one such point to the next.
    """

    lattice: Lattice
    masses: np.ndarray

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.moments_of(lambda states: states)

    def moments_of(self, function: Callable) -> tuple[np.ndarray, np.ndarray]:
        return _moments(self.masses, function(self.lattice.states[0]))

    @np.errstate(all="ignore")
    def cdf(self, value: Quantity) -> np.ndarray:
        lattice, (mean, sd), each = self.lattice, self._counts, np.arange(len(self.masses))
        low, high = lattice.equation.support
        inside = np.clip(value, low + 1e-300, np.nextafter(high, low))
        counts = lattice.coordinate.of(np.atleast_2d(inside))[0] / lattice.spacing[0]
        way = np.nan_to_num(counts) - self._edges[0]
        cell = np.clip(np.floor(way), 0, lattice.size - 3).astype(int)
        low, high = self._scores[each, cell], self._scores[each, cell + 1]
        scores = np.where(sd < NARROW, (counts - mean) / sd, low + (way - cell) * (high - low))
        below = special.ndtr(lattice.coordinate.direction * scores)
        if lattice.is_bessel and lattice.first == 0:
            by_boundary = special.ndtr(self._scores[:, 0]) * (2 * counts) ** self._power
            below = np.where((way < 0) & (sd >= NARROW), by_boundary, below)
        return below

    @np.errstate(all="ignore")
    def from_normal(self, z: Quantity) -> np.ndarray:
        """One law takes any number of scores, and several take one each."""
        lattice, (mean, sd), each = self.lattice, self._counts, np.arange(len(self.masses))
        z = lattice.coordinate.direction * z + np.zeros(len(each))
        cell = np.clip((self._scores < z[:, None]).sum(axis=1) - 1, 0, lattice.size - 3)
        low, high = self._scores[each, cell], self._scores[each, cell + 1]
        counts = self._edges[cell] + np.clip(np.nan_to_num((z - low) / (high - low)), -1, 2)
        if lattice.is_bessel and lattice.first == 0:
            by_boundary = (special.ndtr(z) / special.ndtr(low)) ** (1 / self._power) / 2
            counts = np.where(z < low, by_boundary, counts)
        counts = np.maximum(np.where(sd < NARROW, mean + z * sd, counts), lattice.lowest + 1e-9)
        return lattice.coordinate.states(np.minimum(counts, lattice.highest) * lattice.spacing)[0]

    def take(self, rows: np.ndarray | list[int]) -> NodeLaw:
        return NodeLaw(self.lattice, self.masses[rows])

    @cached_property
    def _edges(self) -> np.ndarray:
        return self.lattice.half_counts[1::2]

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = _moments(self.masses, self.lattice.counts)
        return mean, np.sqrt(variance)

    @cached_property
    def _below(self) -> np.ndarray:
        """The mass below each edge, by the midpoint rule with its first correction."""
        below = self.masses.cumsum(axis=1)[:, :-1] + np.diff(self.masses) / 24
        if self.lattice.is_bessel and self.lattice.first == 0:
            # The first weights suit only whole sums, so the first cell is a share of the first two.
            below[:, 0] = below[:, 1] * 3.0**-self._power
        return np.maximum.accumulate(below, axis=1)

    @cached_property
    def _scores(self) -> np.ndarray:
        return normal_score(self._below)

    @cached_property
    def _power(self) -> np.ndarray:
        """The power of the distance by which mass gathers beside a square-root state's boundary."""
        below = self.masses.cumsum(axis=1)[:, 1:3] + np.diff(self.masses[:, 1:4]) / 24
        with np.errstate(all="ignore"):
            power = np.log(below[:, 1] / below[:, 0]) / np.log(5 / 3)
        return np.clip(np.nan_to_num(power, nan=1.0), 0.01, 20)


@dataclass(frozen=True)
class ColumnLaws(Law):
    """Laws of shape (columns, rows), whose distribution functions are cheap enough to bisect."""

    function: Callable[[np.ndarray], np.ndarray]
    mean: np.ndarray
    variance: np.ndarray
    is_count: np.ndarray

    def cdf(self, value: Quantity) -> np.ndarray:
        return self.function(value + np.zeros_like(self.mean))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.mean, self.variance

    def quantile(self, probability: Quantity) -> np.ndarray:
        width = np.sqrt(np.where(np.isfinite(self.variance), self.variance, 1.0)) + 1e-300
        for _ in range(BISECTIONS):
            low, high = self.mean - 4 * width, self.mean + 4 * width
            is_short = (self.cdf(low) >= probability) | (self.cdf(high) < probability)
            if not is_short.any():
                break
            width = np.where(is_short, 4 * width, width)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            is_below = self.cdf(middle) < probability
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return np.where(self.is_count[:, None], np.maximum(high.round(), 0), high)


def _moments(masses: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = masses @ values
    return mean, np.maximum(np.vecdot(masses, (values - mean[:, None]) ** 2), 0)
