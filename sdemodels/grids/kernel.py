"""The grid's likelihood under the calling convention of kernels.

Its tables need memory and NumPy, so compiled code that takes it by address calls back into Python.
"""

from __future__ import annotations

import ctypes
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from sdemodels.grids.equation import Equation
from sdemodels.grids.forward import Forward, evidence_of
from sdemodels.grids.schedule import Schedule
from sdemodels.kernels.arguments import RESOLUTION, SETTINGS, STEP
from sdemodels.kernels.cache import Callback
from sdemodels.kernels.driver import BLOCK, LINE, Kernel
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec

#: Each resolution halves the short steps once more, and makes the lattice finer.
RESOLUTIONS = (4, 8, 16, 32, 64)

_ADDRESS, _INT = ctypes.c_void_p, ctypes.c_int64
_SIGNATURE = ctypes.CFUNCTYPE(None, _ADDRESS, _ADDRESS, _ADDRESS, _INT, _INT, _INT, _ADDRESS)


@dataclass(frozen=True)
class _Evaluator:
    """Computes every row at once. They are NaN where no lattice resolves the likelihood."""

    spec: ModelSpec
    regular: bool
    grouped: bool
    gradient: bool

    @property
    def width(self) -> int:
        return 1 + self.gradient * len(self.spec.parameters)

    @property
    def inputs(self) -> int:
        """The number of lines in ``Timing.inputs``."""
        variables = len(self.spec.dynamics.exogenous) + 2 * len(self.spec.row_variables)
        return (not self.regular) + self.grouped + variables

    def __call__(
        self, params: np.ndarray, path: np.ndarray, inputs: np.ndarray, lag: int
    ) -> np.ndarray:
        n, lines = path.shape[1] - lag, list(inputs)
        steps = float(params[STEP]) if self.regular else lines.pop(0)
        exogenous = [lines.pop(0) for _ in self.spec.dynamics.exogenous]
        firsts = tuple(np.flatnonzero(lines.pop(0)).tolist()) if self.grouped else ()
        timing = Timing(
            steps, exogenous, n, lag, firsts, inputs, inputs[len(inputs) - len(lines) :]
        )
        rows, level = np.zeros((self.width, n)), RESOLUTIONS.index(int(params[RESOLUTION]))
        try:
            with np.errstate(all="ignore"):
                equation = Equation(self.spec, params[:-SETTINGS], self.gradient)
                schedule = Schedule.of(self.spec, path, timing)
                evidence, chosen = evidence_of(equation, schedule, level)
                for weight, part in evidence.blend() if len(chosen) else ():
                    rows[:, chosen] += weight * Forward(part).rows.T
        except ArithmeticError:  # Beside `Unresolved`, wild parameters can overflow.
            rows[:] = np.nan
        return rows


@dataclass(frozen=True)
class GridKernel(Kernel):
    """A kernel whose outputs are the log density and, if asked for, its score."""

    evaluator: _Evaluator
    #: The C function behind the address, which must outlive every call.
    function: object = field(compare=False)
    sequential = True

    def totals(
        self, points: np.ndarray, paths: np.ndarray, inputs: np.ndarray, lag: int
    ) -> np.ndarray:
        sums = np.empty((*points.shape[:2], self.width))
        for r, c in np.ndindex(points.shape[:2]):
            sums[r, c] = self.evaluator(points[r, c], paths[r], inputs, lag).sum(axis=1)
        return sums

    def rows(
        self, params: np.ndarray, data: np.ndarray, inputs: np.ndarray, lag: int
    ) -> np.ndarray:
        return self.evaluator(params, data, inputs, lag)


@cache
def grid_kernel(spec: ModelSpec, regular: bool, grouped: bool, gradient: bool) -> GridKernel:
    """Give the kernel of a model's log density on the grid."""
    evaluator, pending = _Evaluator(spec, regular, grouped, gradient), threading.local()
    width, columns = evaluator.width, len(spec.observation.columns)

    def block(params: int, data: int, inputs: int, lag: int, n: int, start: int, out: int) -> None:
        lines = _view(out, width, LINE)[:, : min(BLOCK, n - start)]
        if start == 0:
            # No exception can pass through compiled code, so any failure must leave NaN behind.
            pending.rows, lines[:] = np.full((width, n), np.nan), np.nan
            arguments = _view(params, len(spec.parameters) + SETTINGS)
            path, others = _view(data, columns, n + lag), _view(inputs, evaluator.inputs, n)
            with suppress(CancelledError):
                pending.rows = evaluator(arguments, path, others, lag)
        lines[:] = pending.rows[:, start : start + BLOCK]

    function = _SIGNATURE(block)
    address = ctypes.cast(function, _ADDRESS).value or 0
    return GridKernel(Callback(address), width, width, evaluator, function)


def _view(address: int, *shape: int) -> np.ndarray:
    """See the numbers at an address as an array."""
    if not all(shape):
        return np.empty(shape)
    memory = (ctypes.c_char * (8 * int(np.prod(shape)))).from_address(address)
    return np.frombuffer(memoryview(memory)).reshape(shape)
