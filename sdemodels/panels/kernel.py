"""The matrix filter of one model on one clock, as a kernel."""

from __future__ import annotations

import ctypes
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdemodels.kernels.cache import Callback
from sdemodels.kernels.driver import LINE, Kernel
from sdemodels.kernels.records import LANES, attach, numbers
from sdemodels.kernels.routines import compile_routines
from sdemodels.panels import routines
from sdemodels.panels.layout import Planned, plan
from sdemodels.panels.records import Space, Tables, Trace, Work
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec

#: Up to so many states, formulas are quicker than matrices, and compile soon enough.
MOST_STATES_AS_FORMULAS = 5
_ROUTINES = routines.densities, routines.row_scores, routines.total_score, routines.describe
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 3, ctypes.c_void_p)


def can_use_matrices(spec: ModelSpec) -> bool:
    """Say whether the equation is affine, and each column is a price or linear in the states."""
    is_affine = spec.structure.is_affine and not any(spec.structure.walls)
    return is_affine and (spec.observation.has_prices or spec.measurement_form.is_linear)


def is_panel(spec: ModelSpec) -> bool:
    """Say whether the columns are prices, or linear measurements that outnumber the states."""
    observation = spec.observation
    is_wide = len(observation.columns) > max(len(spec.states), 2)
    return observation.has_prices or (is_wide and can_use_matrices(spec))


def needs_matrices(spec: ModelSpec) -> bool:
    """Say whether a model is a panel, or has too many states for a filter of formulas."""
    is_large = len(spec.states) > MOST_STATES_AS_FORMULAS
    return is_panel(spec) or (is_large and spec.is_gaussian and can_use_matrices(spec))


class Panel:
    """One model on one clock, with working space for each thread. ``panel_for`` gives one."""

    def __init__(self, spec: ModelSpec, timing: Timing) -> None:
        self.planned, self._own = plan(spec, timing), threading.local()
        addresses = compile_routines(_ROUTINES, self.planned.sizes.named)
        self._addresses = dict(zip(_ROUTINES, addresses, strict=True))

    @cached_property
    def densities(self) -> PanelKernel:
        """The kernel of each row's log density. It leaves the ``trace`` behind."""
        return self._kernel(routines.densities, 1)

    @cached_property
    def scores(self) -> PanelKernel:
        """The kernel of each row's log density and score."""
        width = 1 + self.planned.layout.parameters
        return self._kernel(routines.row_scores, width, self._kernel(routines.total_score, width))

    @property
    def trace(self) -> Trace:
        """What this thread's last pass has left behind."""
        return self._own.work.trace

    def flows(self) -> np.ndarray:
        """Give each transition's slope of the mean by the states, in this thread's last pass."""
        layout, sizes, _ = self.planned
        steps = self._own.work.plain.steps.reshape(-1, sizes.MAP)[:, sizes.STATES : sizes.MEANS]
        return steps.reshape(-1, sizes.STATES, sizes.STATES).mT[layout.step_of]

    def buffer(self) -> np.ndarray:
        if not hasattr(self._own, "buffer"):
            self._own.work = _working_space(self.planned)
            self._own.buffer = attach(self._own.work, (1 + self.planned.layout.parameters, LINE))
        return self._own.buffer

    def describe(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give at each working point the map of the first step's rates, and the measurements.

        Those have the shape (points, columns, intercept and loadings and variance), and are the
        first row's.
        """
        layout, sizes, _ = self.planned
        points, width = np.ascontiguousarray(points), sizes.STATES + 2
        out = np.empty((len(points), sizes.MAP + layout.measuring.cases * layout.texts * width))
        run = _SIGNATURE(self._addresses[routines.describe])
        run(points.ctypes.data, out.ctypes.data, 0, 0, len(points), 0, self.buffer().ctypes.data)
        table = out[:, sizes.MAP :].reshape(len(points), -1, width)
        return out[:, : sizes.MAP], table[:, layout.measurement_of[0]]

    def _kernel(self, routine: Callable, width: int, cheaper: Kernel | None = None) -> PanelKernel:
        return PanelKernel(Callback(self._addresses[routine]), width, width, self, cheaper)


@dataclass(frozen=True)
class PanelKernel(Kernel):
    """One of a panel's routines."""

    panel: Panel
    cheaper: Kernel | None
    sequential = True

    @property
    def for_totals(self) -> Kernel:
        return self.cheaper or self

    def buffer(self) -> np.ndarray:
        return self.panel.buffer()


_panels: dict[tuple, Panel] = {}


def panel_for(spec: ModelSpec, timing: Timing) -> Panel:
    """Give the one panel of a model and a clock, which lasts as long as that clock does."""
    key = spec, id(timing.inputs), timing.regular and timing.steps, timing.lag
    if key not in _panels:
        _panels[key] = Panel(spec, timing)
        weakref.finalize(timing.inputs, _panels.pop, key, None)
    return _panels[key]


def _working_space(planned: Planned) -> Work:
    layout, sizes, lines = planned
    columns, parameters, belief = layout.columns, layout.parameters, sizes.STATES + 2 * sizes.SQUARE
    each = layout.dynamics, layout.measuring, layout.starting
    space = Space(
        arguments=np.empty(parameters + max(formula.variables for formula in each)),
        seeds=np.empty(parameters * LANES),
        results=np.empty(lines * LINE),
        observed=np.empty(columns),
        ranges=np.empty(columns),
        is_used=np.empty(columns, dtype=np.int64),
    )
    plain, dual, adjoint = (_tables(planned, has_slopes) for has_slopes in (False, True, False))
    entries = np.empty((layout.n, columns, sizes.STATES + 2))
    cuts = np.empty((layout.n, sizes.STATES, sizes.STATES + 1))
    begins, priors, ends = np.empty((3, layout.n, belief))
    trace = Trace(begins, priors, ends, entries, cuts)
    return Work(
        layout, space, plain, dual, adjoint, adjoint.every, trace, np.empty((parameters, layout.n))
    )


def _tables(planned: Planned, has_slopes: bool) -> Tables:
    layout, sizes, _ = planned
    groups, measurement = layout.starting.cases, sizes.STATES + 2
    counts = {
        "steps": layout.dynamics.cases * sizes.MAP,
        "measurements": layout.measuring.cases * layout.texts * measurement,
        "prices": layout.maturity_count * (sizes.STATES + 1),
        "initial": groups * (sizes.STATES + 4 * sizes.SQUARE),
        "noises": layout.columns,
        "starts": groups * (sizes.STATES + 2 * sizes.SQUARE),
    }
    every = numbers(sum(counts.values()), has_slopes=has_slopes)
    parts = dict(zip(counts, np.split(every, np.cumsum([*counts.values()])), strict=False))
    row, densities = (
        numbers(n, has_slopes=has_slopes) for n in (layout.columns * measurement, layout.n)
    )
    return Tables(len(every), every, **parts, row=row, densities=densities)
