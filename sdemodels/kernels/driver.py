"""Runs kernels over rows: their calling convention, their sums and their rows.

Every kernel is a C function ``kernel(params, data, inputs, lag, n, start, out)``. It handles up to
``BLOCK`` of the ``n`` rows, from row ``start``. ``data`` has a line of ``n + lag`` values for each
state, and a row's end lies ``lag`` after its beginning. ``inputs`` has a line of ``n`` values for
each other quantity that varies by row. Each output fills one line of ``out``, which overlaps
none of the other arrays.

Kernels are called by address, so the code here and the optimiser compile once for all of them.
"""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numba import types

from sdemodels.kernels.blocks import BLOCK, LINE
from sdemodels.kernels.cache import Callback, compile_source, entry, recall
from sdemodels.kernels.intrinsics import accumulate, call, compact, shift
from sdemodels.kernels.pipeline import Internal
from sdemodels.kernels.threads import in_threads

__all__ = [
    "BLOCK",
    "INT",
    "JOB",
    "LINE",
    "MATRIX",
    "SIGNATURE",
    "STACK",
    "VECTOR",
    "Job",
    "Kernel",
    "accumulate",
    "array",
    "call",
    "compact",
    "internal",
    "shift",
]

#: Rows that are worth a thread.
SHARE = 512 * BLOCK

_POINTER, INT = types.CPointer(types.float64), types.int64
SIGNATURE = types.void(_POINTER, _POINTER, _POINTER, INT, INT, INT, _POINTER)


def array(ndim: int, *, written: bool = False) -> types.Array:
    """The Numba type of a contiguous argument. Read-only accepts pandas' views too."""
    return types.Array(types.float64, ndim, "C", readonly=not written)


#: Arrays that compiled code writes to, and the first arguments of whatever runs a kernel on paths.
VECTOR, MATRIX, STACK = (array(ndim, written=True) for ndim in (1, 2, 3))
JOB = INT, array(3), array(2), INT, MATRIX


class Job(NamedTuple):
    """A kernel and the rows to run it on, from ``first`` up to ``last``, for ``accumulate``."""

    address: int
    data: np.ndarray
    inputs: np.ndarray
    lag: int
    n: int
    first: int
    last: int
    out: np.ndarray


def internal(function: Callable, **options: object) -> Any:
    """Decorate a function that only compiled code calls, and that allocates nothing.

    ``options`` are Numba's. ``pipeline`` says what else the function must do without.
    """
    return Internal(function, **options)


@entry(INT, STACK, array(3), array(2), INT, INT, INT, INT, MATRIX, STACK)
def _totals(
    address: int, points: np.ndarray, paths: np.ndarray, inputs: np.ndarray, lag: int, n: int,
    first: int, last: int, out: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    for r in range(len(points)):
        job = Job(address, paths[r], inputs, lag, n, first, last, out)
        for c in range(points.shape[1]):
            accumulate(job, points[r, c], sums[r, c], out[:0])


@entry(INT, array(1), array(2), array(2), INT, INT, INT, INT, MATRIX, MATRIX)
def _rows(
    address: int, params: np.ndarray, data: np.ndarray, inputs: np.ndarray, lag: int, n: int,
    first: int, last: int, out: np.ndarray, rows: np.ndarray,
) -> None:  # fmt: skip
    for start in range(first, last, BLOCK):
        call(address, params, data, inputs, lag, n, start, out)
        for a in range(len(rows)):
            line = rows[a, start:]
            for i in range(min(BLOCK, n - start)):
                line[i] = out[a, i]


@dataclass(frozen=True)
class Kernel:
    """A compiled kernel with ``width`` outputs, which needs ``lines`` lines of buffer in all."""

    callback: Callback
    width: int
    lines: int
    #: Whether each row needs the one before it, so that threads cannot share the work.
    sequential = False

    @classmethod
    def cached(cls, key: object, generate: Callable[[], tuple[str, int, int]]) -> "Kernel":
        """The kernel for ``key``. ``generate`` gives its source, width and lines on a miss."""
        source, width, lines = recall(key, generate)
        return cls(compile_source(source), width, lines)

    @cached_property
    def address(self) -> int:
        return self.callback.address

    @property
    def for_totals(self) -> "Kernel":
        """A kernel with the same buffer and the same sums, though its rows may not be the same.

        It is this one, unless a score is far cheaper in total than row by row.
        """
        return self

    def buffer(self) -> np.ndarray:
        """Working space, aligned so that no vector straddles two cache lines."""
        space = np.empty(self.lines * LINE + 8)
        offset = -ctypes.addressof(ctypes.c_char.from_buffer(space.data)) % 64
        return np.ndarray((self.lines, LINE), float, space, offset)

    def totals(
        self, points: np.ndarray, paths: np.ndarray, inputs: np.ndarray, lag: int
    ) -> np.ndarray:
        """The sum of each output, at several points for each of several paths."""
        n, address = paths.shape[-1] - lag, self.for_totals.address

        def part(rows: tuple[int, int]) -> np.ndarray:
            sums = np.empty((*points.shape[:2], self.width))
            _totals(address, points, paths, inputs, lag, n, *rows, self.buffer(), sums)
            return sums

        if 0 < n <= SHARE:
            return part((0, n))
        with np.errstate(invalid="ignore"):
            return reduce(np.add, in_threads(part, self._shares(n)))

    def rows(
        self, params: np.ndarray, data: np.ndarray, inputs: np.ndarray, lag: int
    ) -> np.ndarray:
        """Every output for every row, with shape ``(width, n)``."""
        n = data.shape[-1] - lag
        out = np.empty((self.width, n))

        def part(rows: tuple[int, int]) -> None:
            _rows(self.address, params, data, inputs, lag, n, *rows, self.buffer(), out)

        list(in_threads(part, self._shares(n)))
        return out

    def _shares(self, n: int) -> list[tuple[int, int]]:
        """Rows for each thread. They depend on n alone, so sums are the same on any machine."""
        share = n + 1 if self.sequential else SHARE
        return [(first, min(first + share, n)) for first in range(0, max(n, 1), share)]
