"""A Python function under the calling convention of kernels.

It serves likelihoods whose tables need memory and NumPy. Compiled code that takes such a kernel by
its address calls back into Python, which computes every row at once.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sdemodels.kernels.cache import Callback
from sdemodels.kernels.driver import BLOCK, LINE, Kernel

_ADDRESS, _INT = ctypes.c_void_p, ctypes.c_int64
_SIGNATURE = ctypes.CFUNCTYPE(None, _ADDRESS, _ADDRESS, _ADDRESS, _INT, _INT, _INT, _ADDRESS)

#: A function of a kernel's ``params``, data, inputs and lag, which gives every output of every row.
Evaluator = Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]


class Shape(NamedTuple):
    """The number of a kernel's ``params``, and its lines of data, of inputs and of outputs."""

    params: int
    columns: int
    inputs: int
    width: int


@dataclass(frozen=True)
class CalledKernel(Kernel):
    """A kernel whose outputs come from an ``evaluator``."""

    evaluator: Evaluator
    #: The C function behind the address, which must outlive every call.
    function: object = field(compare=False)
    sequential = True

    @classmethod
    def of(cls, evaluator: Evaluator, shape: Shape) -> CalledKernel:
        pending, width = threading.local(), shape.width

        def block(
            params: int, data: int, inputs: int, lag: int, n: int, start: int, out: int
        ) -> None:
            lines = _view(out, width, LINE)[:, : min(BLOCK, n - start)]
            if start == 0:
                # No exception can pass through compiled code, so any failure must leave NaN behind.
                pending.rows, lines[:] = np.full((width, n), np.nan), np.nan
                path, others = _view(data, shape.columns, n + lag), _view(inputs, shape.inputs, n)
                with suppress(CancelledError):
                    pending.rows = evaluator(_view(params, shape.params), path, others, lag)
            lines[:] = pending.rows[:, start : start + BLOCK]

        function = _SIGNATURE(block)
        address = ctypes.cast(function, _ADDRESS).value or 0
        return cls(Callback(address), width, width, evaluator, function)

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


def _view(address: int, *shape: int) -> np.ndarray:
    """See the numbers at an address as an array."""
    if not all(shape):
        return np.empty(shape)
    memory = (ctypes.c_char * (8 * int(np.prod(shape)))).from_address(address)
    return np.frombuffer(memoryview(memory)).reshape(shape)
