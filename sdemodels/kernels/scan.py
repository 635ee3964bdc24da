"""Kernels that carry a state from row to row, as filters do.

Rows cannot run side by side, so the derivatives do instead. Three generated *dual* kernels read
values from their ``params`` and one lane for each direction from their ``data``, and write their
outputs followed by those outputs' lanes. Their size does not grow with the number of parameters.

``begin`` gives the state from a first row. ``flow`` gives, for each basis vector in turn,
coefficients that depend only on the step; it may be absent. ``step`` gives a row's log density, the
next state, and any extras. The driver here joins them into one ordinary kernel.

If there is no state and all rows share their coefficients, rows can run side by side after all.
``step`` is then an ordinary kernel, with slopes by the coefficients, and the chain rule follows.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sdemodels.kernels.cache import compile_callback
from sdemodels.kernels.driver import BLOCK, LINE, SIGNATURE, Kernel, call, compact, internal, shift


class Layout(NamedTuple):
    """Sizes that fix the order of a dual kernel's ``params``.

    Those with derivatives come first: parameters, coefficients by basis vector, and the state. Then
    follow dt, the resolution, a diffuse variance; the row's beginning, its end, and which ends are
    present; the basis vector; and the row's other ``inputs``.
    """

    parameters: int
    series: int
    coefficients: int
    state: int
    inputs: int
    lanes: int
    extras: int

    @property
    def duals(self) -> int:
        return self.parameters + (self.series + 1) * self.coefficients + self.state

    @property
    def size(self) -> int:
        return self.duals + 4 + 4 * self.series + self.inputs


@internal
def _take(
    results: Any, first: int, count: int, outputs: int, values: Any, slopes: Any, slot: int,
    lanes: int,
) -> None:  # fmt: skip
    """Move ``count`` of a dual kernel's ``outputs``, with their lanes, to a slot of its inputs."""
    compact()
    for j in range(count):
        values[slot + j] = results[(first + j) * LINE]
        source = shift(results, (outputs + first + j) * LINE)
        target = shift(slopes, (slot + j) * lanes)
        for lane in range(lanes):
            target[lane] = source[lane]


@internal
def _observe(values: Any, data: Any, stride: int, series: int, begins: int, ends: int) -> None:
    compact()
    for s in range(series):
        end = data[s * stride + ends]
        present = not math.isnan(end)
        values[s], values[series + s] = data[s * stride + begins], end if present else 0.0
        values[2 * series + s] = 1.0 if present else 0.0


@internal
def _chain(
    out: Any, results: Any, slopes: Any, coefficients: int, p: int, lanes: int, count: int
) -> None:
    """A block's log densities and scores, from their slopes by the coefficients."""
    for i in range(count):
        out[i] = results[i]
    for j in range(p):
        score = shift(out, (1 + j) * LINE)
        for i in range(count):
            score[i] = 0.0
        for c in range(coefficients):
            weight, line = slopes[c * lanes + j], shift(results, (1 + c) * LINE)
            for i in range(count if weight else 0):
                score[i] += weight * line[i]


def _scan(params: Any, data: Any, inputs: Any, lag: int, n: int, start: int, out: Any) -> None:
    header = shift(out, int(out[BLOCK]))
    begin, flow, step = int(header[0]), int(header[1]), int(header[2])
    p, series, coefficients, state = int(header[3]), int(header[4]), int(header[5]), int(header[6])
    lines, lanes, extras = int(header[7]), int(header[8]), int(header[9])
    irregular, grouped, abreast = int(header[10]), int(header[11]), int(header[14])
    duals = p + (series + 1) * coefficients + state
    values = shift(header, 16)
    slopes, results = shift(header, int(header[12])), shift(header, int(header[13]))
    settings, row_values = shift(values, duals), shift(values, duals + 3)
    basis, others = shift(row_values, 3 * series), shift(row_values, 4 * series + 1)
    outputs = 1 + state + extras

    if start == 0:
        for j in range(p):
            values[j] = params[j]
            for lane in range(lanes):
                slopes[j * lanes + lane] = 1.0 if j == lane else 0.0
        largest = 0.0
        for i in range(series * (n + lag) if state else 0):
            largest = data[i] ** 2 if data[i] ** 2 > largest else largest
        settings[0], settings[1], settings[2] = math.nan, params[p + 1], 1e6 * largest

    for i in range(start, start + BLOCK if start + BLOCK < n else n):
        for j in range(lines):
            others[j] = inputs[(irregular + j) * n + i]
        dt = inputs[i] if irregular else params[p]
        if dt != settings[0] or lines:  # other inputs change the coefficients too
            settings[0] = dt
            for b in range(series + 1 if flow else 0):
                for j in range(series + 1):
                    basis[j] = 1.0 if j == b else 0.0
                call(flow, values, slopes, slopes, 0, lanes, 0, results)
                slot = p + b * coefficients
                _take(results, 0, coefficients, coefficients, values, slopes, slot, lanes)
        if abreast:
            call(step, values, data, inputs, lag, n, start, results)
            count = BLOCK if start + BLOCK < n else n - start
            _chain(out, results, shift(slopes, p * lanes), duals - p, p, lanes, count)
            return
        if state and (i == 0 or (grouped and inputs[(irregular + lines) * n + i] > 0)):
            _observe(row_values, data, n + lag, series, i, i)
            call(begin, values, slopes, slopes, 0, lanes, 0, results)
            _take(results, 0, state, state, values, slopes, duals - state, lanes)
        _observe(row_values, data, n + lag, series, i, i + lag)
        call(step, values, slopes, slopes, 0, lanes, 0, results)
        _take(results, 1, state, outputs, values, slopes, duals - state, lanes)
        out[i - start] = results[0]
        for j in range(extras if extras else p):
            source = (1 + state + j) * LINE if extras else outputs * LINE + j
            out[(1 + j) * LINE + i - start] = results[source]


@dataclass(frozen=True)
class Scan(Kernel):
    """A kernel whose outputs are the log density and then its score, or else the extras."""

    header: tuple[int, ...] = ()
    sequential = True

    @classmethod
    def join(
        cls,
        parts: list[Kernel | None],
        layout: Layout,
        *,
        regular: bool,
        grouped: bool,
        abreast: bool,
    ) -> "Scan":
        """``parts`` are begin, flow and step, which takes a block of rows if ``abreast``.

        With ``grouped``, a last input marks first rows.
        """
        slopes = (16 + layout.size) // 8 * 8 + 8
        results = slopes + (layout.duals * layout.lanes + layout.parameters * 4) // 8 * 8 + 8
        width = 1 + (layout.extras or layout.parameters)
        lines = width + results // LINE + 2 + max(2 * part.lines for part in parts if part)
        addresses = [part.address if part else 0 for part in parts]
        header = *addresses, *layout, not regular, grouped, slopes, results, abreast
        return cls(compile_callback(_scan, SIGNATURE), width, lines, header)

    def buffer(self) -> np.ndarray:
        """The header and the working space follow the outputs. Line 0's padding says where."""
        buffer = super().buffer()
        buffer[0, BLOCK] = self.width * LINE
        buffer[self.width, : len(self.header)] = self.header
        return buffer
