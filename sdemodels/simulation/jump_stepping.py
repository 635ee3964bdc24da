"""The compiled loop that draws paths with jumps. It is laid out as those of ``stepping`` are.

Each path has its own clock, and a substep ends where the next jump falls. That is when the integral
of the rate has used up a standard exponential *wait*.
"""

import math

import numpy as np
from numba import types

from sdemodels.kernels.cache import entry
from sdemodels.kernels.driver import BLOCK, INT, MATRIX, call, internal
from sdemodels.laws.square_root import draw_noncentral
from sdemodels.simulation.stepping import COMMON, SHORTEST, draw_normals
from sdemodels.specification.law_text import FORMS

#: Each law's code. A state that does not jump has the code -1.
CODES = {name: code for code, name in enumerate(FORMS)}
NORMAL, LOGNORMAL, STUDENT = CODES["Normal"], CODES["LogNormal"], CODES["StudentT"]
EXPONENTIAL, DOUBLE = CODES["Exponential"], CODES["DoubleExponential"]
POISSON, NEGATIVE_BINOMIAL = CODES["Poisson"], CODES["NegativeBinomial"]
#: The arguments that the kernel of jumps gives for each size.
ARGUMENTS = 3
#: A wait is used up below this, and paths explode if so many substeps bring none to its next row.
SPENT, MOST_SUBSTEPS = 1e-7, 10**7


@internal
def _draw_size(code: float, a: float, b: float, c: float, rng: np.random.Generator) -> float:
    """Draw from the law with this code and these arguments."""
    if code == NORMAL or code == LOGNORMAL:  # noqa: SIM109
        normal = a + b * rng.standard_normal()
        return normal if code == NORMAL else math.exp(normal)
    if code == EXPONENTIAL or code == DOUBLE:  # noqa: SIM109
        mean = a if code == EXPONENTIAL else b if rng.random() < a else -c
        return -mean * math.log(1 - rng.random())
    if code == STUDENT:
        return b + c * rng.standard_normal() * math.sqrt(a / 2 / rng.standard_gamma(a / 2))
    if code == POISSON or code == NEGATIVE_BINOMIAL:  # noqa: SIM109
        left, count = a if code == POISSON else a / b * rng.standard_gamma(b), -1.0
        while left >= 0 and count < MOST_SUBSTEPS:
            left, count = left + math.log(1 - rng.random()), count + 1
        return count if left < 0 <= count else math.nan
    return a


@entry(*COMMON, INT, INT, types.boolean, INT, MATRIX, MATRIX)
def jumping_steps(
    address: int,
    arguments: np.ndarray,
    out: np.ndarray,
    work: np.ndarray,
    steps: np.ndarray,
    exogenous: np.ndarray,
    timed: int,
    substeps: int,
    rng: np.random.Generator,
    paths: np.ndarray,
    is_stopped: np.ndarray,
    normals: int,
    shocks: int,
    is_square_root: bool,
    jumps: int,
    found: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Take substeps, and the jumps between them.

    The kernel reads each path's wait as its first state's end. Of its ``shocks``, so many are
    ``normals``, and the last is the shortest substep. It gives the substep's length, the wait that
    is left, the running states and those that are reported. If it ``is_square_root``, the last two
    are the count and the shape of a gamma variable instead, and its scale and origin follow.

    The kernel at the address ``jumps`` writes to ``found``, for each source: its rate, and the
    arguments of each state's size, whose law has one of the ``codes``.
    """
    last, size, outside = len(steps), paths.shape[1], len(exogenous)
    state, inputs, pool, used = work[0], work[1], work[2], 2 * BLOCK
    rows, left, here, now = work[3], work[3, BLOCK:], work[3, 2 * BLOCK :], work[3, 3 * BLOCK :]
    each = 1 + ARGUMENTS * size
    for first in range(0, paths.shape[2] if last else 0, BLOCK):
        count = running = min(BLOCK, paths.shape[2] - first)
        for i in range(count):
            for s in range(size):
                state[2 * s * count + i] = paths[0, s, first + i]
            state[count + i], rows[i], left[i] = -math.log(1 - rng.random()), 0, steps[0]
        idle, share, shortest = 0, 1 / substeps, inputs[(outside + shocks) * count :]
        while running and not is_stopped[0]:
            for i in range(count):
                row = min(int(rows[i]), last - 1)
                inputs[i], shortest[i] = min(left[i], steps[row] * share), steps[row] * SHORTEST
                for j in range(outside):
                    elapsed = steps[row] - left[i] if j < timed else 0.0
                    inputs[(1 + j) * count + i] = exogenous[j, row] + elapsed
            for j in range(normals):
                if used + count > 2 * BLOCK:
                    draw_normals(rng, pool)
                    used = 0
                for i in range(count):
                    inputs[(1 + outside + j) * count + i] = pool[used + i]
                used += count
            call(address, arguments, state, inputs, count, count, 0, out)
            idle += 1
            for i in range(count):
                row = int(rows[i])
                if row == last:
                    continue
                if is_square_root:
                    gamma = draw_noncentral(out[2, i], out[3, i], rng)
                    out[2, i] = out[3, i] = out[5, i] + out[4, i] * gamma
                left[i], state[count + i] = left[i] - out[0, i], out[1, i]
                if out[1, i] < SPENT:
                    for s in range(size):
                        here[s] = out[2 + size + s, i]
                    for j in range(outside):
                        now[j] = exogenous[j, row] + (steps[row] - left[i] if j < timed else 0.0)
                    call(jumps, arguments, here, now, 0, 1, 0, found)
                    source = len(codes) - 1
                    if source:
                        total = 0.0
                        for k in range(len(codes)):
                            total += found[k * each, 0]
                        total = total * rng.random() - found[source * each, 0]
                        while source and total > 0:
                            source -= 1
                            total -= found[source * each, 0]
                    for s in range(size):
                        if codes[source, s] >= 0:
                            at = source * each + 1 + ARGUMENTS * s
                            a, b, c = found[at, 0], found[at + 1, 0], found[at + 2, 0]
                            move = _draw_size(codes[source, s], a, b, c, rng)
                            out[2 + s, i] = out[2 + size + s, i] = here[s] + move
                    state[count + i] = -math.log(1 - rng.random())
                for s in range(size):
                    state[2 * s * count + i] = out[2 + s, i]
                is_lost = idle > MOST_SUBSTEPS or not math.isfinite(out[1, i] + out[2, i])
                if is_lost or not left[i] > 1e-12 * steps[row]:
                    for s in range(size):
                        paths[row + 1, s, first + i] = math.nan if is_lost else out[2 + size + s, i]
                    if is_lost:
                        state[i] = math.nan
                    rows[i], left[i], idle = row + 1, steps[min(row + 1, last - 1)], 0
                    running -= row + 1 == last
