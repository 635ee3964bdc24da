"""A kernel that runs one kernel on every row, and another in its place on a few marked rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sdemodels.kernels.cache import compile_callback
from sdemodels.kernels.driver import BLOCK, LINE, SIGNATURE, Kernel, call, shift

#: The places of what the driver must know, in the padding of the buffer's first line.
USUAL, SPECIAL, WIDTH, INPUTS, MARKS, SPACE = range(BLOCK, BLOCK + 6)


def _overwrite(params: Any, data: Any, inputs: Any, lag: int, n: int, start: int, out: Any) -> None:
    call(int(out[USUAL]), params, data, inputs, lag, n, start, out)
    count, width, lines = min(BLOCK, n - start), int(out[WIDTH]), int(out[INPUTS])
    marks, marked = shift(inputs, int(out[MARKS]) * n + start), 0
    for i in range(count):
        marked += marks[i] != 0
    if marked == 0:
        return

    # The marked rows are gathered, so that they run side by side.
    values = shift(out, int(out[SPACE]) * LINE)
    gathered, results, k = shift(values, LINE), shift(values, (1 + lines) * LINE), 0
    for i in range(count):
        if marks[i] != 0:
            values[k] = data[lag + start + i]
            for j in range(lines):
                gathered[j * marked + k] = inputs[j * n + start + i]
            k += 1
    special, k = int(out[SPECIAL]), 0
    if special != 0:
        call(special, params, values, gathered, 0, marked, 0, results)
    for i in range(count):
        if marks[i] != 0:
            for j in range(width):
                out[j * LINE + i] = results[j * LINE + k] if special != 0 else 0.0
            k += 1


@dataclass(frozen=True)
class Overwritten(Kernel):
    """Two kernels of one column with the same outputs, joined into one."""

    header: tuple[int, ...] = ()

    @classmethod
    def join(cls, usual: Kernel, special: Kernel | None, inputs: int, marks: int) -> "Overwritten":
        """Give the ``special`` outputs, or zeros, where the input line ``marks`` is not zero.

        That kernel sees each row's end and all its lines of ``inputs``.
        """
        address, lines = (special.address, special.lines) if special else (0, 0)
        header = usual.address, address, usual.width, inputs, marks, usual.lines
        lines += usual.lines + 1 + inputs
        return cls(compile_callback(_overwrite, SIGNATURE), usual.width, lines, header)

    def buffer(self) -> np.ndarray:
        buffer = super().buffer()
        buffer[0, USUAL : SPACE + 1] = self.header
        return buffer
