"""The symbols in which a filter writes its formulas."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from sdemodels.filters.entries import Entry, forecast_places
from sdemodels.kernels import sym
from sdemodels.kernels.scan_layout import Layout, Segments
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
    sizes = len(spec.parameters), rounds, per_round, belief, columns, exogenous, reports
    return Layout(*sizes, len(spec.row_variables), int(spec.observation.has_closes))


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
        This row's entries for the states that are measured directly.
    variables
        This row's own ``t``, covariates and so on, by name.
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
            previous=[
                symbol if column.state is None else sde.starts[column.state]
                for column, symbol in zip(observation.columns, fresh.previous, strict=True)
            ],
            exogenous=sde.exogenous,
        )

        def by_state(symbols: list[Expr]) -> dict[int, Expr]:
            return {
                i: symbols[j] for i, j in zip(observation.states, observation.direct, strict=True)
            }

        self.prepared, self.rounds, self.belief = fresh.prepared, fresh.rounds, fresh.belief
        self.variables = dict(zip(spec.row_variables, fresh.readings, strict=True))
        columns = fresh.observed, fresh.present, fresh.earliest, fresh.ranges
        values, present, earliest, ranges = map(by_state, columns)
        self.row = Row(observation, values, present, earliest, ranges, *fresh.span)

    @cached_property
    def entries(self) -> list[Entry]:
        """This row's entries: those that are states, in the states' order, and then the others."""
        spec, parts, entries = self.spec, self.segments, []
        for j, place in enumerate(forecast_places(spec)):
            column, (mean, variance) = spec.observation.columns[j], spec.measurements[j]
            entry = Entry(
                value=parts.observed[j],
                mean=self.sde.read(mean or "", self.variables),
                variance=self.sde.read(variance, self.variables),
                states=self.sde.starts,
                supports=spec.dynamics.supports,
                state=column.state,
                place=place,
                has=parts.present[j] > 0 if column.has_gaps else sym.true,
                had=parts.was_present[j] > 0 if column.has_gaps else sym.true,
                is_fresh=parts.fresh[j] > 0 if parts.fresh else sym.false,
                scale=parts.ranges[j],
                probe=parts.probes[j] if parts.probes else None,
            )
            entries.append(entry)
        return sorted(entries, key=lambda entry: entry.place)

    @property
    def params(self) -> list[Expr]:
        """Every symbol, in the order in which the kernels read them."""
        return [symbol for segment in self.segments for symbol in segment]
