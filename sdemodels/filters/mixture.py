"""A filter that predicts with a mixture of normal laws, one from each quadrature node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdemodels.filters import kalman
from sdemodels.filters.base import FilterUpdate, Reporter, StateEstimates
from sdemodels.filters.beliefs import Belief, Forecast, Report, belief_size
from sdemodels.filters.end_nodes import is_square_root, split_by_end
from sdemodels.filters.gaussian import MomentFilter
from sdemodels.filters.kalman import Conditioned
from sdemodels.filters.smoother import smooth
from sdemodels.filters.symbols import FilterSymbols
from sdemodels.filters.unknown import choose, depends_on
from sdemodels.kernels import sym
from sdemodels.kernels.matrices import named, symmetric, upper
from sdemodels.laws.base import Law
from sdemodels.laws.inverted import InvertedCdf
from sdemodels.moments.nodes import gamma_node, over_nodes, place_node
from sdemodels.specification import ModelSpec

if TYPE_CHECKING:
    from sympy import Expr, Matrix

#: Nodes for the moments of a step from one node. studies/several_states.py measures the result.
MOMENT_NODES = 3


class Mixture(NamedTuple):
    """A belief whose ``states`` get nodes, and the function that carries a node over the step."""

    belief: Belief
    states: list[int]
    propagate: Callable[[Belief], Belief]


def nonlinear_states(spec: ModelSpec) -> list[int]:
    """Give the uncertain states that the diffusion, or a nonlinear drift, depends on."""
    return [i for i in spec.uncertain if i in spec.structure.nonlinear]


@dataclass(frozen=True)
class MixtureFilter(MomentFilter[Mixture]):
    """Conditions each node's transition on the row, and reweights it by how well it predicted."""

    nodes: int
    learns_from_surprises = True

    def predict(self, symbols: FilterSymbols) -> Mixture:
        return Mixture(
            Belief.read(symbols),
            nonlinear_states(symbols.spec),
            lambda belief: kalman.propagate(symbols, belief, MOMENT_NODES),
        )

    def update(self, symbols: FilterSymbols, prior: Mixture) -> FilterUpdate:
        ahead, row = prior.propagate(prior.belief), symbols.row
        after = without_nodes = kalman.condition(symbols, ahead)
        if prior.states:
            # An exact sight of a state after a gap is sharper than the spacing of the nodes, and
            # nodes cannot cover an unknown direction.
            gappy = [] if row.observation.is_noisy else row.observation.with_gaps
            too_sharp = [row.has(i) for i in prior.states if i in gappy]
            if unknown := ahead.unknown:
                too_sharp += [row.has(i) & depends_on(unknown.directions, i) for i in row.values]
            after = _select(sym.Or(*too_sharp), without_nodes, self._mix(symbols, prior))
        return self._finish(symbols, kalman.hide_unknown(after, ahead))

    def forecast(self, spec: ModelSpec, reports: np.ndarray, reporter: Reporter) -> Law:
        guide = super().forecast(spec, reports, reporter)
        return InvertedCdf(_MixtureCdf(spec, reporter), guide)

    def smooth(self, spec: ModelSpec, reports: np.ndarray, lasts: np.ndarray) -> StateEstimates:
        positive = [i for i in spec.uncertain if spec.dynamics.supports[i].low == 0]
        return smooth(spec, Report.read(spec, reports), lasts, in_logarithms=positive)

    def _mix(self, symbols: FilterSymbols, prior: Mixture) -> Conditioned:
        spec, belief = symbols.spec, prior.belief
        # Sums are taken about the last mean, which keeps the digits of a small variance.
        centre = belief.mean
        if symbols.is_reporting:
            centre = centre.col_join(centre[spec.uncertain, :])
        count = 1 + belief_size(len(centre))
        is_one_hidden_state = len(spec.hidden) == 1 and spec.uncertain == spec.hidden

        def place(i: int, z: Expr, mean: Expr, variance: Expr) -> Expr:
            if is_square_root(symbols, i):
                return gamma_node(z, mean, variance)
            return place_node(z, mean, variance, spec.dynamics.supports[i])

        def add(point: Matrix, weight: Expr, rest: Matrix, top: Expr, *sums: Expr) -> list[Expr]:
            ahead = prior.propagate(Belief(point, rest))
            parts = [kalman.condition(symbols, ahead)]
            forecasts = parts[0].forecasts
            if is_one_hidden_state:
                parts, forecasts = split_by_end(symbols, point, ahead, guide=parts[0])
            top, *after = _add_parts(parts, weight, centre, top, sums[:count])
            terms = _forecast_terms(forecasts, centre)
            return [
                top,
                *after,
                *(a + weight * b for a, b in zip(sums[count:], terms, strict=True)),
            ]

        starts = [-1e300] + [0] * (count + len(Forecast._fields) * len(spec.states))
        inside = kalman.clip_to_interior(symbols, belief)
        top, *sums = over_nodes(add, inside, belief.cov, prior.states, place, self.nodes, starts)
        total, after = _matched_belief(sums[:count], centre)
        return Conditioned(total, top, after, _matched_forecasts(sums[count:], centre))


@dataclass(frozen=True)
class _MixtureCdf:
    """The predictive distribution function of every entry, which takes a pass of the filter."""

    spec: ModelSpec
    reporter: Reporter

    def __call__(self, values: np.ndarray) -> np.ndarray:
        forecast = Report.read(self.spec, self.reporter(values)).forecast
        return forecast.below[self.spec.observation.states]


def _add_parts(
    parts: Sequence[Conditioned], weight: Expr, centre: Matrix, top: Expr, sums: Sequence[Expr]
) -> list[Expr]:
    """Add one node's parts to the weighted sums of 1, the mean and the second moments.

    The sums are relative to exp(top), the largest weight so far, so that none underflows. The new
    ``top`` comes first in the result.
    """
    peak = sym.step("peak", sym.frozen(sym.Max(*(p.exponent for p in parts), evaluate=False)))
    own = [0] * len(sums)
    for part in parts:
        share = sym.step("share", part.factor * sym.exp(part.exponent - peak))
        gap = named("gap", part.belief.mean - centre)
        terms = [1, *gap, *upper(part.belief.cov + gap * gap.T)]
        own = [total + share * term for total, term in zip(own, terms, strict=True)]
    is_higher, ratio = peak > top, sym.step("ratio", sym.exp(-abs(peak - top)))
    fade = sym.where(is_higher, ratio, 1)
    share = sym.step("share", weight * sym.where(is_higher, 1, ratio))
    after = [fade * a + share * sym.step("own", b) for a, b in zip(sums, own, strict=True)]
    return [sym.where(is_higher, peak, top), *after]


def _matched_belief(sums: Sequence[Expr], centre: Matrix) -> tuple[Expr, Belief]:
    """Turn the sums of ``_add_parts`` into the total weight, and the mixture's moments."""
    (total, *moments), size = sums, len(centre)
    gap = named("gap", sym.Matrix(moments[:size]) / total)
    cov = symmetric(moments[size:], size) / total - gap * gap.T
    return total, Belief(centre + gap, symmetric(upper(cov), size))


def _forecast_terms(forecasts: Sequence[Forecast], centre: Matrix) -> list[Expr]:
    """List what averages over the nodes: moments about the centre, and probabilities."""
    terms = []
    for (mean, variance, below), middle in zip(forecasts, centre, strict=False):
        terms += [mean - middle, variance + (mean - middle) ** 2, below]
    return terms


def _matched_forecasts(averages: Sequence[Expr], centre: Matrix) -> list[Forecast]:
    """Turn the averages of ``_forecast_terms`` into the mixture's forecasts."""
    shifts, squares, belows = averages[0::3], averages[1::3], averages[2::3]
    return [
        Forecast(middle + shift, square - shift**2, below)
        for middle, shift, square, below in zip(centre, shifts, squares, belows, strict=False)
    ]


def _select(condition: Expr, chosen: Conditioned, otherwise: Conditioned) -> Conditioned:
    """Build ``sym.where`` for every entry. The unknown directions are always those ``chosen``."""

    def entries(first: Sequence[Expr], second: Sequence[Expr]) -> Matrix:
        return choose(condition, sym.Matrix(first), sym.Matrix(second))

    factor, exponent = entries(
        [chosen.factor, chosen.exponent], [otherwise.factor, otherwise.exponent]
    )
    belief = chosen.belief._replace(
        mean=choose(condition, chosen.belief.mean, otherwise.belief.mean),
        cov=choose(condition, chosen.belief.cov, otherwise.belief.cov),
    )
    forecasts = zip(chosen.forecasts, otherwise.forecasts, strict=True)
    return Conditioned(factor, exponent, belief, [Forecast(*entries(a, b)) for a, b in forecasts])
