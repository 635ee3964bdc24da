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
from sdemodels.filters.beliefs import Belief, Report, belief_size
from sdemodels.filters.smoother import smooth
from sdemodels.filters.symbols import FilterSymbols
from sdemodels.kernels import sym
from sdemodels.laws.base import Law
from sdemodels.laws.matched import Matched
from sdemodels.laws.multivariate import Moments
from sdemodels.specification import ModelSpec
from sdemodels.specification.features import FILTERED_DIFFUSIONS

if TYPE_CHECKING:
    from sympy import Expr


class MomentFilter(Filter[Prior]):
    """A filter that carries only a mean and a covariance from row to row."""

    handles = FILTERED_DIFFUSIONS

    def sizes(self, spec: ModelSpec) -> FilterSizes:
        size = len(spec.states)
        rounds = size + 1 if spec.structure.is_affine else 0
        belief = belief_size(len(spec.uncertain))
        return FilterSizes(rounds, belief_size(size), belief, Report.size(spec))

    def prepare(self, symbols: FilterSymbols) -> list[Expr]:
        return kalman.affine_coefficients(symbols)

    def start(self, symbols: FilterSymbols) -> list[Expr]:
        initial = Belief(*symbols.spec.initial.moments(symbols.sde, symbols.row))
        return kalman.condition(symbols, initial).belief.flat(symbols.spec.uncertain)

    def forecast(self, spec: ModelSpec, reports: np.ndarray, reporter: Reporter) -> Law:
        """Give laws with the predicted moments. A column with a lower boundary stays above it."""
        forecast, observed = Report.read(spec, reports).forecast, spec.observation.states
        supports = list(map(spec.measured_support, observed))
        return Matched(forecast.mean[observed], forecast.variance[observed], supports)

    def filtered(self, spec: ModelSpec, reports: np.ndarray) -> StateEstimates:
        report, count = Report.read(spec, reports), len(spec.uncertain)
        after = Moments(report.joint.mean[:, :count], report.joint.cov[:, :count, :count])
        return StateEstimates(report.before, after)

    def _finish(self, symbols: FilterSymbols, after: kalman.Conditioned) -> FilterUpdate:
        spec, reports = symbols.spec, []
        if symbols.is_reporting:
            before = kalman.current_belief(symbols)
            reports = Report.write(spec, after.forecasts, before, after.belief)
        log_density = sym.log(after.factor) + after.exponent
        return FilterUpdate(log_density, after.belief.flat(spec.uncertain), reports)


@dataclass(frozen=True)
class GaussianFilter(MomentFilter[Belief]):
    """A normal law with the true conditional moments, which take ``nodes`` if they need any.

    When every state is observed exactly there is no belief to carry, and it is the QML density.
    """

    nodes: int = 7

    def predict(self, symbols: FilterSymbols) -> Belief:
        return kalman.propagate(symbols, kalman.current_belief(symbols), self.nodes)

    def update(self, symbols: FilterSymbols, prior: Belief) -> FilterUpdate:
        return self._finish(symbols, kalman.condition(symbols, prior))

    def smooth(self, spec: ModelSpec, reports: np.ndarray, lasts: np.ndarray) -> StateEstimates:
        return smooth(spec, Report.read(spec, reports), lasts, in_logarithms=[])
