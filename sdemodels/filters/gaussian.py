"""The filter whose belief is a normal law. For a linear equation it is Kalman's, and exact."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sdemodels.filters import kalman
from sdemodels.filters.base import (
    Filter,
    FilterSizes,
    FilterUpdate,
    Prior,
    Reporter,
    StateEstimates,
)
from sdemodels.filters.beliefs import Belief, Report, belief_size, has_spread
from sdemodels.filters.entries import forecast_places
from sdemodels.filters.first_row import after_first_row, before_first_row
from sdemodels.filters.smoother import smooth
from sdemodels.filters.symbols import FilterSymbols
from sdemodels.filters.unknown import Unknown
from sdemodels.kernels import sym
from sdemodels.laws.base import Law
from sdemodels.laws.inverted import InvertedCdf
from sdemodels.laws.matched import Matched
from sdemodels.laws.support import LINE
from sdemodels.moments.affine import AffineStep, short_step
from sdemodels.moments.equations import Propagated
from sdemodels.specification import ModelSpec
from sdemodels.specification.features import CLOSES, JUMPS, MEASURED_DIFFUSIONS

if TYPE_CHECKING:
    from sympy import Expr


class MomentFilter(Filter[Prior]):
    """A filter that carries only a mean and a covariance from row to row."""

    handles = MEASURED_DIFFUSIONS | {CLOSES}
    has_first = True

    def sizes(self, spec: ModelSpec) -> FilterSizes:
        size = len(spec.states)
        rounds = size + 1 if spec.structure.is_affine else 0
        return FilterSizes(rounds, belief_size(size), Belief.size(spec), Report.size(spec))

    def prepare(self, symbols: FilterSymbols) -> list[Expr]:
        """Build an affine equation's moments: their constant, then their slope by each state."""
        one, *x = symbols.rounds
        moments, doublings = short_step(symbols.sde, sym.Matrix(x), one)
        return [*moments, doublings]

    def double(self, symbols: FilterSymbols) -> list[Expr]:
        one, *x = symbols.rounds
        return AffineStep.from_flat(symbols.sde, symbols.prepared).twice(sym.Matrix(x), one)

    def start(self, symbols: FilterSymbols) -> list[Expr]:
        mean, cov, directions = after_first_row(symbols)
        spread = sym.zeros(len(mean)) if has_spread(symbols.spec) else None
        return Belief(mean, cov, Unknown(directions, spread)).write(symbols.spec)

    def first(self, symbols: FilterSymbols) -> FilterUpdate:
        outset = before_first_row(symbols.sde, symbols.spec.initial, symbols.row, symbols.variables)
        law = Belief(outset.start.mean, outset.cov)
        prior = kalman.belief_ahead(
            symbols, law, Propagated(law.mean, law.cov, sym.eye(len(law.mean)))
        )
        return self._finish(symbols, kalman.condition(symbols, prior), law)

    def forecast(self, spec: ModelSpec, reports: np.ndarray, reporter: Reporter) -> Law:
        """Give laws with the predicted moments. A column with a lower boundary stays above it."""
        forecast, places = Report.read(spec, reports).forecast, forecast_places(spec)
        supports = [spec.measured_support(i) if i < len(spec.states) else LINE for i in places]
        matched = Matched(forecast.mean[places], forecast.variance[places], supports)
        if self.learns_from_surprises or spec.measurement_form.curved:
            return InvertedCdf(_ReportedCdf(spec, reporter), matched)
        return matched

    def filtered(self, spec: ModelSpec, reports: np.ndarray) -> StateEstimates:
        report, count = Report.read(spec, reports), len(spec.uncertain)
        return StateEstimates(report.before.moments(count), report.joint.moments(count))

    def _finish(
        self, symbols: FilterSymbols, after: kalman.Conditioned, before: Belief
    ) -> FilterUpdate:
        spec, reports = symbols.spec, []
        if symbols.is_reporting:
            reports = Report.write(spec, after.forecasts, before, after.belief)
        log_density = sym.log(after.factor) + after.exponent
        return FilterUpdate(log_density, after.belief.write(spec), reports)


@dataclass(frozen=True)
class _ReportedCdf:
    """The predictive distribution function of every entry, which takes a pass of the filter."""

    spec: ModelSpec
    reporter: Reporter

    def __call__(self, values: np.ndarray) -> np.ndarray:
        forecast = Report.read(self.spec, self.reporter(values)).forecast
        return forecast.below[forecast_places(self.spec)]


@dataclass(frozen=True)
class GaussianFilter(MomentFilter[Belief]):
    """A normal law with the true conditional moments, which take ``nodes`` if they need any.

    When every state is observed exactly there is no belief to carry, and it is the QML density.
    """

    nodes: int = 7
    handles = MomentFilter.handles | {JUMPS}

    def predict(self, symbols: FilterSymbols) -> Belief:
        return kalman.propagate(symbols, Belief.read(symbols), self.nodes)

    def update(self, symbols: FilterSymbols, prior: Belief) -> FilterUpdate:
        after = kalman.hide_unknown(symbols, kalman.condition(symbols, prior), prior)
        return self._finish(symbols, after, Belief.read(symbols))

    def smooth(self, spec: ModelSpec, reports: np.ndarray, lasts: np.ndarray) -> StateEstimates:
        return smooth(spec, Report.read(spec, reports), lasts, in_logarithms=[])
