"""Compiles any filter into one kernel, and runs it over a path."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from sdemodels.filters.base import Filter, FilterUpdate, StateEstimates
from sdemodels.filters.symbols import FilterSymbols, layout_of
from sdemodels.kernels.driver import Kernel
from sdemodels.kernels.scan import Scan
from sdemodels.kernels.scan_layout import Layout
from sdemodels.laws.base import Law
from sdemodels.laws.multivariate import Moments
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.features import require_handled

if TYPE_CHECKING:
    from sympy import Expr


@lru_cache(maxsize=256)
def filter_kernel(
    method: Filter,
    spec: ModelSpec,
    regular: bool,
    grouped: bool,
    *,
    counts_first: bool = False,
    reporting: bool = False,
) -> Scan:
    """Compile the log density with its score, or with the filter's reports."""
    require_handled(type(method).__name__, method.handles, spec.features, "Use approx='auto'.")
    sizes = method.sizes(spec)
    layout = layout_of(
        spec, sizes.rounds, sizes.per_round, sizes.belief, sizes.reports if reporting else 0
    )
    has_first = counts_first and method.has_first
    is_constant = regular and layout.rounds > 0 and not (layout.exogenous or layout.readings)
    vectorised = (
        is_constant and spec.observation.is_direct and not (layout.belief or layout.reports)
    )

    def step(symbols: FilterSymbols) -> list[Expr]:
        return _outputs(method.update(symbols, method.predict(symbols)))

    def first(symbols: FilterSymbols) -> list[Expr]:
        return _outputs(method.first(symbols))

    def compile_part(formula: Callable, by_block: bool = False) -> Kernel:
        key = formula.__name__, method, spec, layout, by_block
        return Kernel.cached(key, lambda: _generate(formula, spec, layout, by_block))

    return Scan.join(
        layout,
        compile_part(method.prepare) if layout.rounds else None,
        compile_part(method.double) if layout.rounds else None,
        compile_part(method.start) if layout.belief and not has_first else None,
        compile_part(step, vectorised),
        regular=regular,
        grouped=grouped,
        vectorised=vectorised,
        first=compile_part(first) if has_first else None,
    )


def _outputs(update: FilterUpdate) -> list[Expr]:
    return [update.log_density, *update.belief, *update.reports]


def _generate(
    formula: Callable, spec: ModelSpec, layout: Layout, by_block: bool
) -> tuple[str, int, int]:
    from sdemodels.kernels.generate import generate, generate_dual
    from sdemodels.specification.symbolic import symbolic

    symbols = FilterSymbols(spec, symbolic(spec.parameters, spec.dynamics).matched, layout)
    outputs, segments = formula(symbols), symbols.segments
    duals = [] if layout.reports else symbols.params[: layout.duals]
    if not by_block:
        substitutions = symbols.sde.substitutions
        return generate_dual(outputs, symbols.params, duals, layout.lanes, substitutions)
    return generate(
        outputs,
        params=duals,
        starts=segments.previous,
        ends=segments.observed,
        slopes=segments.prepared,
        substitutions={},
    )


class FilterPass:
    """One pass of a filter over a path. All that it gives is on the equation's own scale."""

    def __init__(
        self,
        method: Filter,
        spec: ModelSpec,
        arguments: np.ndarray,
        path: np.ndarray,
        timing: Timing,
    ) -> None:
        self._method, self._spec, self._arguments = method, spec, arguments
        self._path, self._timing = path, timing

    def forecast(self) -> Law:
        """Give the law of each column given the rows before, of shape (columns, transitions)."""
        return self._method.forecast(self._spec, self._reports, self._report)

    def filtered(self) -> Moments:
        """Estimate every state at every row, from the rows up to it."""
        return self._by_row(self._method.filtered(self._spec, self._reports))

    def smoothed(self) -> Moments:
        """Estimate every state at every row, from all the rows."""
        n = self._timing.n
        lasts = np.isin(np.arange(1, n + 1), [*self._timing.firsts, n])
        return self._by_row(self._method.smooth(self._spec, self._reports, lasts))

    @cached_property
    def _reports(self) -> np.ndarray:
        return self._run(self._observed)

    @property
    def _observed(self) -> np.ndarray:
        return self._path[:, self._timing.lag :]

    def _report(self, probes: np.ndarray) -> np.ndarray:
        is_known = np.array_equal(probes, self._observed, equal_nan=True)
        return self._reports if is_known else self._run(probes)

    def _run(self, probes: np.ndarray) -> np.ndarray:
        timing = self._timing
        kernel = filter_kernel(
            self._method,
            self._spec,
            timing.regular,
            bool(timing.firsts),
            counts_first=timing.counts_first,
            reporting=True,
        )
        inputs = np.vstack([timing.inputs, np.broadcast_to(probes, self._observed.shape)])
        outputs = kernel.rows(self._arguments, self._path, np.ascontiguousarray(inputs), timing.lag)
        return outputs[1:]  # The first output is the log density.

    def _by_row(self, estimates: StateEstimates) -> Moments:
        """Join the estimates with the states that the data give exactly, a row at a time."""
        timing, size = self._timing, len(self._spec.states)
        observation = self._spec.observation
        uncertain = np.array(self._spec.uncertain, dtype=int)
        mean, cov = np.empty((timing.rows, size)), np.zeros((timing.rows, size, size))
        for rows, data, estimate in (
            (timing.begins, self._path[:, : timing.n], estimates.begins),
            (timing.ends, self._observed, estimates.ends),
        ):
            mean[rows[:, None], np.array(observation.states, dtype=int)] = data[
                observation.direct
            ].T
            mean[np.ix_(rows, uncertain)], cov[np.ix_(rows, uncertain, uncertain)] = estimate
        return Moments(mean, cov)
