"""The compiled loops that draw paths.

Each fills ``paths``, of shape (times, states, repetitions), from its first row. Paths advance side
by side, a block at a time, so that the kernel of one step vectorises across them. ``lines``
are the time, if ``timed``, and then the covariates.
"""

import math

import numpy as np
from numba import types

from sdemodels.kernels.cache import entry
from sdemodels.kernels.driver import BLOCK, INT, MATRIX, VECTOR, array, call, internal
from sdemodels.kernels.elementary import cos, emitted, log_of_normal, sin

#: Nearer a boundary than this many standard deviations, an adaptive step is a gamma draw.
NEAR = 5.0
#: The adaptive scheme's shortest substep, as a share of the step.
SHORTEST = 1 / 128

_RNG, _PATHS = types.NumPyRandomGeneratorType("rng"), types.float64[:, :, :]
_COMMON = INT, VECTOR, MATRIX, MATRIX, array(1), array(2), INT, INT, _RNG, _PATHS


_log = emitted(log_of_normal)  # 1 - uniform is never zero, so it needs no edge cases


@internal
def _draw_normals(rng: np.random.Generator, pool: np.ndarray) -> None:
    """Box and Muller's transform of NumPy's uniforms. Unlike a ziggurat, it vectorises."""
    for i in range(2 * BLOCK):
        pool[i] = rng.random()
    for i in range(BLOCK):
        pool[i] = math.sqrt(-2 * _log(1 - pool[i]))
    for i in range(BLOCK):
        radius, angle = pool[i], 2 * math.pi * pool[BLOCK + i]
        pool[i], pool[BLOCK + i] = radius * cos(angle), radius * sin(angle)


@internal
def _copy(target: np.ndarray, source: np.ndarray, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@entry(*_COMMON, types.Array(types.float64, 3, "A", readonly=True))
def march(
    address: int, arguments: np.ndarray, out: np.ndarray, work: np.ndarray, steps: np.ndarray,
    lines: np.ndarray, timed: int, substeps: int, rng: np.random.Generator, paths: np.ndarray,
    shocks: np.ndarray,
) -> None:  # fmt: skip
    """Equal substeps, each driven by standard normals: ``shocks`` if there are any, else fresh."""
    size, sources = paths.shape[1], shocks.shape[1]
    state, inputs, pool, used = work[0], work[1], work[2], 2 * BLOCK
    for first in range(0, paths.shape[2], BLOCK):
        count = min(BLOCK, paths.shape[2] - first)
        normals = inputs[len(lines) * count :]
        for s in range(size):
            for i in range(count):
                state[s * count + i] = paths[0, s, first + i]
        for row in range(len(steps)):
            h = arguments[-2] = steps[row] / substeps
            for part in range(substeps):
                for j in range(len(lines)):
                    for i in range(count):
                        inputs[j * count + i] = lines[j, row] + (j < timed) * part * h
                for j in range(sources):
                    if len(shocks):
                        _copy(normals[j * count :], shocks[row * substeps + part, j, first:], count)
                        continue
                    if used + count > 2 * BLOCK:
                        _draw_normals(rng, pool)
                        used = 0
                    _copy(normals[j * count :], pool[used:], count)
                    used += count
                call(address, arguments, state, inputs, 0, count, 0, out)
                for s in range(size):
                    _copy(state[s * count :], out[s], count)
            for s in range(size):
                _copy(paths[row + 1, s, first:], out[size + s], count)


@entry(*_COMMON, types.float64, types.float64)
def wander(
    address: int, arguments: np.ndarray, out: np.ndarray, work: np.ndarray, steps: np.ndarray,
    lines: np.ndarray, timed: int, substeps: int, rng: np.random.Generator, paths: np.ndarray,
    low: float, high: float,
) -> None:  # fmt: skip
    """Adaptive substeps that match three moments, and stay strictly inside (low, high)."""
    last = len(steps)
    state, inputs, pool, used = work[0], work[1], work[2], 2 * BLOCK
    rows, left = work[3], work[3, BLOCK:]
    inner_low, inner_high = low + 1e-15 * abs(low) + 1e-300, high - 1e-15 * abs(high) - 1e-300
    for first in range(0, paths.shape[2] if last else 0, BLOCK):
        count = running = min(BLOCK, paths.shape[2] - first)
        for i in range(count):
            state[i], rows[i], left[i] = paths[0, 0, first + i], 0, steps[0]
        while running:
            for i in range(count):
                row = min(int(rows[i]), last - 1)
                inputs[i] = min(left[i], steps[row] / substeps)
                for j in range(len(lines)):
                    inputs[(1 + j) * count + i] = lines[j, row] + (j < timed) * (
                        steps[row] - left[i]
                    )
                inputs[(1 + len(lines)) * count + i] = steps[row] * SHORTEST
            call(address, arguments, state, inputs, 0, count, 0, out)
            if used + count > 2 * BLOCK:
                _draw_normals(rng, pool)
                used = 0
            normals, used = pool[used:], used + count
            for i in range(count):
                row = int(rows[i])
                if row == last:
                    continue
                mean, variance, z = out[1, i], out[2, i], normals[i]
                side = 1.0 if mean - low < high - mean else -1.0
                edge = low if side > 0 else high
                gap, x = side * (mean - edge), edge
                if gap * gap > NEAR**2 * variance and gap > 0:
                    x = mean + (z + out[3, i] * (z * z - 1)) * out[4, i]
                if not low < x < high and math.isfinite(edge):
                    x = (state[i] + edge) / 2
                    if gap > 0 and variance > 0:
                        x = edge + side * variance / gap * rng.standard_gamma(gap / variance * gap)
                elif not math.isfinite(x):
                    x = math.nan
                state[i] = inner_low if x < inner_low else inner_high if x > inner_high else x
                left[i] -= out[0, i] if math.isfinite(x) else left[i]
                if not left[i] > 1e-12 * steps[row]:
                    paths[row + 1, 0, first + i] = state[i]
                    rows[i], left[i] = row + 1, steps[min(row + 1, last - 1)]
                    running -= row + 1 == last


@entry(array(1), array(1), array(1), _RNG, _PATHS)
def square_root(
    decays: np.ndarray, scales: np.ndarray, shapes: np.ndarray, rng: np.random.Generator,
    paths: np.ndarray,
) -> None:  # fmt: skip
    """Exact square-root paths: scale / 2 times a noncentral chi-square with 2 shape degrees."""
    for row in range(len(decays)):
        pull, scale, shape = decays[row] / scales[row], scales[row], shapes[row]
        for i in range(paths.shape[2]):
            # This is Gamma(shape + Poisson(u)), and for a shape above 1/2 it is also a squared
            # normal plus a gamma. A smaller shape is lifted by the Poisson's first arrival.
            u, lifted, v = pull * paths[row, 0, i], shape, 0.0
            if shape <= 0:  # zero absorbs, and a path that survives continues with shape 1
                u, lifted = u - rng.standard_gamma(1 - shape), 1.0
            elif shape <= 0.5:
                u, lifted = u - rng.standard_gamma(1.0), shape + 1
            if not u < 0:
                v = (rng.standard_normal() + math.sqrt(2 * u)) ** 2 / 2
                v += rng.standard_gamma(lifted - 0.5)
            elif shape > 0:
                v = rng.standard_gamma(shape)
            paths[row + 1, 0, i] = scale * v
