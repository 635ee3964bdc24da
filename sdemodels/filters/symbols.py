"""The symbols in which a filter writes its formulas."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdemodels.kernels import sym
from sdemodels.kernels.scan import Layout, Segments
from sdemodels.specification import ModelSpec
from sdemodels.specification.long_run import Row

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


def layout_of(
    spec: ModelSpec, rounds: int = 0, per_round: int = 0, belief: int = 0, reports: int = 0
) -> Layout:
    """Give the sizes of a scan over this model's data."""
    columns, exogenous = len(spec.observation.columns), len(spec.dynamics.exogenous)
    return Layout(len(spec.parameters), rounds, per_round, belief, columns, exogenous, reports)


class FilterSymbols:
    """The symbols of one step of a filter.

    Attributes
    ----------
    prepared
        The coefficients of every round of ``prepare``.
    rounds
        Within ``prepare`` and ``double``, 1 for the current round and 0 for the others.
    belief
        The belief after the row before. A state that every row gives exactly is ``sde.starts``.
    row
        This row of the data.
    probes
        By state, where the predictive distribution function of its column is to be reported.
    errors
        By state, the variance of its column's measurement error.
    is_reporting
        Whether this step must report what forecasts and smoothing need.
    """

    def __init__(self, spec: ModelSpec, sde: SDE, layout: Layout) -> None:
        self.spec, self.sde, self.is_reporting = spec, sde, layout.reports > 0
        observation = spec.observation
        fresh: Segments[list[Expr]] = Segments._make(
            [sym.Dummy(name, real=True) for _ in range(size)]
            for name, size in layout.sizes._asdict().items()
        )
        self.segments: Segments[list[Expr]] = fresh._replace(
            parameters=sde.working,
            dt=[sde.dt],
            resolution=[sym.RESOLUTION],
            previous=[sde.starts[i] for i in observation.states],
            exogenous=sde.exogenous,
        )

        def by_state(symbols: list[Expr]) -> dict[int, Expr]:
            return dict(zip(observation.states, symbols, strict=False))

        self.prepared, self.rounds, self.belief = fresh.prepared, fresh.rounds, fresh.belief
        self.probes = by_state(fresh.probes)
        columns = fresh.observed, fresh.present, fresh.earliest, fresh.ranges
        values, present, earliest, ranges = map(by_state, columns)
        self.row = Row(observation, values, present, earliest, ranges, *fresh.span)
        variances = [sde.read(spec.measurements[j].variance) for j in observation.direct]
        self.errors = by_state(variances)

    @property
    def params(self) -> list[Expr]:
        """Every symbol, in the order in which the kernels read them."""
        return [symbol for segment in self.segments for symbol in segment]
