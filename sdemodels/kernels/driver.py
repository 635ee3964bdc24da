"""Runs kernels over rows: their calling convention, their sums and their rows.

Every kernel is a C function ``kernel(params, data, inputs, lag, n, start, out)``. It handles up to
``BLOCK`` of the ``n`` rows, from row ``start``. ``data`` has a line of ``n + lag`` values for each
state, and a row's end lies ``lag`` after its beginning. ``inputs`` has a line of ``n`` values for
each other quantity that varies by row. Each output fills one line of ``out``.

Kernels are called by address, so the code here and the optimiser compile once for all of them.
"""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types

from sdemodels.kernels.cache import OPTIONS, compile_source, entry, recall
from sdemodels.kernels.threads import in_threads

#: Rows in a block. A dozen or two lines of this length stay in the first-level cache.
BLOCK = 256
#: The length of a buffer line. The padding keeps lines from competing for the same cache sets.
LINE = BLOCK + 8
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


def internal(function: Callable, **options: Any) -> Any:
    """Compile a function that only compiled code calls, and that allocates nothing.

    It then needs no wrappers and no reference counts, which take long to compile.
    """
    lean: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return njit(**lean | OPTIONS | options)(function)


#: Untyped, because Numba supplies an intrinsic's first argument.
intrinsic: Any = extending.intrinsic


@intrinsic
def compact(typing: Any) -> Any:
    """Keep the calling function small and out of line.

    Left alone, LLVM spends seconds inlining and vectorising loops over three or four numbers.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("optsize")
        builder.function.attributes.add("noinline")

    return types.void(), emit


@intrinsic
def where(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """Select without a branch."""
    signature = types.float64(types.boolean, types.float64, types.float64)
    return signature, lambda context, builder, signature, args: builder.select(*args)


@intrinsic
def shift(typing: Any, pointer: Any, offset: Any) -> Any:
    """The pointer ``offset`` numbers further on."""
    return pointer(pointer, INT), lambda context, builder, _, args: builder.gep(args[0], args[1:])


@internal
def greatest(line: Any, count: int) -> int:
    """The rounds that a loop runs for a block: as many as its most demanding row needs."""
    most = 0.0
    for i in range(count):
        most = line[i] if line[i] > most else most
    return int(most)


@intrinsic
def call(
    typing: Any, address: Any, params: Any, data: Any, inputs: Any, lag: Any, n: Any, start: Any,
    out: Any,
) -> Any:  # fmt: skip
    """Call the kernel at ``address``, with arrays or pointers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = [
            context.make_array(kind)(context, builder, arg).data
            if isinstance(kind, types.Array)
            else arg
            for kind, arg in zip(signature.args[1:], args[1:], strict=True)
        ]
        kernel = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], kernel.as_pointer()), values)

    return types.void(INT, params, data, inputs, INT, INT, INT, out), emit


def _accumulate(job: Any, params: np.ndarray, sums: np.ndarray, products: np.ndarray) -> None:
    """Sum each output, and the products of as many outputs after the first as there is room for."""
    address, data, inputs, lag, n, first, last, out = job
    size = len(products)
    for a in range(len(sums)):
        sums[a] = 0.0
    for a in range(size):
        for b in range(size):
            products[a, b] = 0.0
    for start in range(first, last, BLOCK):
        call(address, params, data, inputs, lag, n, start, out)
        count = min(BLOCK, n - start)
        for a in range(len(sums)):
            total = 0.0
            for i in range(count):
                total += out[a, i]
            sums[a] += total
        for a in range(size):
            for b in range(a + 1):
                total = 0.0
                for i in range(count):
                    total += out[a + 1, i] * out[b + 1, i]
                products[b, a] = products[a, b] = products[a, b] + total


accumulate = internal(_accumulate, fastmath={"contract", "reassoc", "nsz"})


@entry(INT, STACK, array(3), array(2), INT, INT, INT, INT, MATRIX, STACK)
def _totals(
    address: int, points: np.ndarray, paths: np.ndarray, inputs: np.ndarray, lag: int, n: int,
    first: int, last: int, out: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    for r in range(len(points)):
        job = address, paths[r], inputs, lag, n, first, last, out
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

    callback: Any
    width: int
    lines: int
    #: Whether each row needs the one before it, so that threads cannot share the work.
    sequential = False

    @classmethod
    def cached(cls, key: object, generate: Callable[[], tuple[str, int, int]]) -> "Kernel":
        """The kernel for ``key``. ``generate`` gives its source, width and lines on a miss."""
        source, width, lines = recall(key, generate)
        return cls(compile_source(source, SIGNATURE), width, lines)

    @property
    def address(self) -> int:
        return self.callback.address

    def buffer(self) -> np.ndarray:
        """Working space, aligned so that no vector straddles two cache lines."""
        space = np.empty(self.lines * LINE + 8)
        first = -ctypes.addressof(ctypes.c_char.from_buffer(space.data)) // 8 % 8
        return space[first : first - 8].reshape(self.lines, LINE)

    def totals(
        self, points: np.ndarray, paths: np.ndarray, inputs: np.ndarray, lag: int
    ) -> np.ndarray:
        """The sum of each output, at several points for each of several paths."""
        n = paths.shape[-1] - lag

        def part(rows: tuple[int, int]) -> np.ndarray:
            sums = np.empty((*points.shape[:2], self.width))
            _totals(self.address, points, paths, inputs, lag, n, *rows, self.buffer(), sums)
            return sums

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
