"""The states and the predictive law of a model with a hidden volatility."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sdemodels.grids import compiled
from sdemodels.grids.node_laws import NodeLaw
from sdemodels.grids.reports import GridPass, ends_of
from sdemodels.grids.volatility import Volatility
from sdemodels.laws.base import Law, hermite
from sdemodels.laws.inverted import InvertedCdf
from sdemodels.laws.multivariate import Moments
from sdemodels.laws.normal import Normal

#: The rows whose mixtures are summed at once, and the least mass of a node or a move that counts.
ROWS, NEGLIGIBLE = 256, 1e-10


class VolatilityPass(GridPass):
    """A missing row is predicted from the last one that was seen, and smoothed between two."""

    @np.errstate(all="ignore")
    def forecast(self) -> Law:
        begins, mean, variance = self._schedule.begins[0], *self._move_moments
        points, weights = hermite(7)
        states = self._moved(begins, mean + np.sqrt(variance) * points[:, None])
        centre = weights @ states
        guide = Normal(centre[None], (weights @ (states - centre) ** 2)[None])
        return InvertedCdf(self._cdf, guide)

    @np.errstate(all="ignore")
    def _cdf(self, values: np.ndarray) -> np.ndarray:
        schedule, (low, high) = self._schedule, self._evidence.support
        below = np.zeros(len(schedule.kinds))
        ends = (values + below[None])[0]
        move = self._evidence.move(schedule, ends)
        features = np.column_stack([(f + 0 * ends)[0] for f in (move.size, *move.factors)])
        for table, rows in self._by_kind(schedule.kinds):
            entries = table.entries[:, 0].copy()
            entries[:, 0] = np.exp(entries[:, 0]) / entries[:, 1]
            parts = np.ascontiguousarray(entries[entries[:, 0].max(axis=1) > NEGLIGIBLE].T)
            size, _, lines = parts.shape
            masses, own, sums, out = (
                self._anchors[rows],
                features[rows],
                np.empty(lines),
                below[rows],
            )
            compiled.mixed_cdf(self._evidence.terms)(
                parts.ctypes.data, lines, size, masses.ctypes.data, own.ctypes.data, len(rows),
                sums.ctypes.data, out.ctypes.data,
            )  # fmt: skip
            below[rows] = out
        return np.where(ends <= low, 0.0, np.where(ends >= high, 1.0, below))[None]

    @property
    def _evidence(self) -> Volatility:
        evidence = self._forward.evidence
        assert isinstance(evidence, Volatility)
        return evidence

    @cached_property
    def _sides(self) -> tuple[np.ndarray, np.ndarray]:
        """The complete transitions before each and from it on, or -1 if its group has none."""
        chosen, groups = self._run[1], self._schedule.groups
        following = np.searchsorted(chosen, np.arange(len(groups)))
        own = np.append(groups[chosen], -1)
        previous, following = (
            np.where(own[k] == groups, k, -1) for k in (following - 1, following)
        )
        return previous, following

    @cached_property
    def _anchors(self) -> np.ndarray:
        """The belief at the row at which each transition begins, or at the last that was seen."""
        previous, following = self._sides
        after, before = self._forward.beliefs[previous], self._before[np.maximum(following, 0)]
        return np.where(previous[:, None] < 0, before, after)

    def _moves_into_empty_rows(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Give transitions, the nodes at which their moves end, and the masses that they move."""
        for table, transitions in self._by_kind(self._schedule.kinds):
            transitions = transitions[~self._schedule.is_complete[transitions]]
            weights = np.exp(table.entries[:, 0, 0]) / table.entries[:, 0, 1]
            lines = weights.max(axis=1) > NEGLIGIBLE
            weights, ends = weights[lines], ends_of(table)[lines]
            for first in range(0, len(transitions), ROWS):
                some = transitions[first : first + ROWS]
                rows, nodes = np.nonzero(abs(self._anchors[some]) > NEGLIGIBLE)
                masses = self._anchors[some[rows], nodes]
                yield some[rows], ends[:, nodes], masses * weights[:, nodes]

    @cached_property
    @np.errstate(all="ignore")
    def _move_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of each move in z."""
        schedule, terms = self._schedule, self._evidence.terms
        begins = schedule.begins[0]
        still = self._evidence.move(schedule, begins)
        factors = np.array([(factor + 0 * begins)[0] for factor in still.factors])
        mean, square = np.empty((2, len(begins)))
        for table, rows in self._by_kind(schedule.kinds):
            sharpness, centres = table.entries[:, 0, 1], table.entries[:, 0, 2:]
            weights = np.exp(table.entries[:, 0, 0]) / sharpness
            masses, own = self._anchors[rows], factors[:, rows].T
            products = np.einsum("li,lai,lbi->iab", weights, centres, centres)
            products = (masses @ products.reshape(-1, terms**2)).reshape(-1, terms, terms)
            mean[rows] = np.vecdot(own, masses @ np.einsum("li,lai->ia", weights, centres))
            square[rows] = np.einsum("ta,tab,tb->t", own, products, own)
            square[rows] += masses @ (weights / sharpness**2).sum(axis=0)
        stretch = still.stretch[0]
        return (mean - still.size[0]) / stretch, (square - mean**2) / stretch**2

    def _moved(self, states: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Move the observed state by distances in z, in a step of Runge and Kutta's method."""
        evidence = self._evidence
        support, start = evidence.support, evidence.support.to_xi(states)

        def rate(xi: np.ndarray) -> np.ndarray:
            x, slope, _ = support.from_xi(xi)
            return (
                distances * evidence.equation.value(evidence.link.unit, {evidence.name: x}) / slope
            )

        first = rate(start)
        second = rate(start + first / 2)
        third = rate(start + second / 2)
        return support.from_xi(start + (first + 2 * (second + third) + rate(start + third)) / 6).x

    def _weights(self, entries: np.ndarray, row: np.ndarray, targets: np.ndarray) -> np.ndarray:
        terms = self._evidence.terms
        scores = (row[0] - row[1 : 1 + terms] @ entries[:, 2:]) * entries[:, 1]
        exponents = entries[:, 0] - scores**2 / 2
        if terms > 1:
            exponents += row[1 + terms :] @ entries[:, 3:]
        return np.exp(exponents)

    @cached_property
    def _shares(self) -> np.ndarray:
        """How far each transition ends along the complete one that it lies in, or else NaN."""
        following = self._sides[1]
        shares = self._schedule.lengths / self._evidence.schedule.lengths[following]
        return np.where((following < 0) | np.isnan(self._schedule.begins[0]), np.nan, shares)

    def _by_row(self, which: str, begins: np.ndarray, ends: np.ndarray) -> NodeLaw:
        schedule, following = self._schedule, self._sides[1]
        if len(ends) == len(following):
            return super()._by_row(which, begins, ends)
        masses = np.zeros((len(following), ends.shape[1]))
        for rows, targets, moved in self._moves_into_empty_rows():
            np.add.at(masses, (rows, targets), moved)
        shares = self._shares[:, None]
        is_between = shares == 1 if which == "filtered" else shares > 0
        between = (1 - shares) * begins[following] + shares * ends[following]
        masses = np.where(is_between, between, masses)
        is_early = np.isnan(schedule.begins[0])
        masses[is_early] = begins[following[is_early]]
        return super()._by_row(which, begins[following], masses)

    def _moments(self, which: str) -> Moments:
        timing, schedule, hidden = self._timing, self._schedule, self._spec.hidden[0]
        mean, cov, seen = np.empty((timing.rows, 2)), np.zeros((timing.rows, 2, 2)), 1 - hidden
        mean[:, hidden], cov[:, hidden, hidden] = self.marginals(which).moments()
        mean[timing.begins, seen] = schedule.begins[0]
        mean[timing.ends, seen] = schedule.ends[0]
        if (is_empty := np.isnan(schedule.ends[0])).any():
            centre, variance = (moment[0] for moment in self.forecast().moments())
            if which == "smoothed":
                # The observed state is a bridge to the next value that is seen.
                shares, closing = np.nan_to_num(self._shares), self._run[1][self._sides[1]]
                centre = centre + shares * np.nan_to_num(schedule.ends[0] - centre)[closing]
                variance = variance * (1 - shares)
            rows = timing.ends[is_empty]
            mean[rows, seen], cov[rows, seen, seen] = centre[is_empty], variance[is_empty]
        cov[np.isnan(mean[:, seen]), seen, seen] = np.inf
        return Moments(mean, cov)
