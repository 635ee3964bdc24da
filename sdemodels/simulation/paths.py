"""Simulation as users ask for it: checked options, a start, and paths on all cores."""

import math
from typing import Any

import numpy as np
from scipy import optimize

from sdemodels.equation import Equation, Timing, form_of
from sdemodels.exceptions import read_count
from sdemodels.kernels.driver import BLOCK
from sdemodels.simulation.replicates import Seed, run_blocks
from sdemodels.simulation.simulator import Simulator

#: The most values that one call stores (16 GB), and the most substeps that it takes.
MAX_VALUES, MAX_SUBSTEPS = 2 * 10**9, 10**12
#: Steps in one task: enough to outweigh making its generator.
TASK = 2**18


def check_size(rows: int, states: int, repetitions: int, substeps: int = 1) -> None:
    values = rows * states * repetitions
    if values > MAX_VALUES or values * substeps > MAX_SUBSTEPS:
        raise ValueError(
            f"This simulation has {values:,} values and {substeps:,} substep(s) for each. The "
            f"limits are {MAX_VALUES:,} values and {MAX_SUBSTEPS:,} substeps in all. Split it into "
            "several calls."
        )


def simulate(
    equation: Equation,
    params: np.ndarray,
    timing: Timing,
    x0: Any,
    *,
    repetitions: int | None = None,
    scheme: str = "auto",
    substeps: int | None = None,
    shocks: Any = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> np.ndarray:
    """Paths in levels, of shape ``(timing.n + 1[, states][, repetitions])``."""
    repetitions = None if repetitions is None else read_count("repetitions", repetitions)
    substeps = None if substeps is None else read_count("substeps", substeps)
    simulator = Simulator.choose(equation, params, scheme, substeps, coupled=shocks is not None)
    if shocks is not None:
        shocks, repetitions = _read_shocks(
            shocks, timing.n, substeps, simulator.sources, repetitions
        )
        simulator = simulator._replace(substeps=max(len(shocks) // max(timing.n, 1), 1))
    size, count = len(equation.states), repetitions or 1
    check_size(timing.n + 1, size, count, simulator.substeps)

    start = read_start(equation, x0, count)
    paths = np.empty((timing.n + 1, size, count))
    paths[0] = equation.to_states(start)

    def fill(replicates: range, generator: np.random.Generator) -> None:
        columns = np.s_[:, :, replicates.start : replicates.stop]
        simulator.fill(
            paths[columns], timing, generator, None if shocks is None else shocks[columns]
        )

    # Narrow blocks let a few long paths share the cores; wide ones vectorise better.
    block = max(TASK // (timing.n * simulator.substeps + 1), min(BLOCK, count // 64 * 16 + 16))
    run_blocks(fill, count, block, rng=rng, n_jobs=n_jobs, progress=progress, shared=True)
    paths = equation.to_levels(paths)
    paths[0] = start
    if not np.isfinite(paths[-1]).all():
        row = int(np.isfinite(paths).all(axis=(1, 2)).argmin())
        raise ValueError(
            f"A path left the finite numbers at row {row}. Either the equation explodes or is "
            "undefined there at these parameters (declare its `support`), or the scheme is "
            "unstable (use more substeps, or scheme='auto')."
        )
    return paths[:, 0 if size == 1 else slice(None), 0 if repetitions is None else slice(None)]


def read_start(equation: Equation, x0: Any, count: int = 1, what: str = "x0") -> np.ndarray:
    """``x0`` as levels of shape (states, 1), or (states, count) if each path has its own."""
    size, start = len(equation.states), np.asarray(x0, dtype=float)
    if start.size not in (size, size * count) or (size > 1 and len(start) != size):
        raise ValueError(
            f"{what} has shape {start.shape}. Give one value for each state ("
            f"{', '.join(equation.states)}), and optionally a last axis for the repetitions."
        )
    start = start.reshape(size, -1)
    for name, values, (low, high) in zip(
        equation.states, start, equation.level_support, strict=True
    ):
        bad = ~((low <= values) & (values <= high) & np.isfinite(values))
        if bad.any():
            raise ValueError(
                f"{what} = {values[bad][0]:g} is outside the support of {name}, ({low:g}, {high:g}). "
                "Start inside it."
            )
    return start


def resting_point(equation: Equation, params: np.ndarray) -> np.ndarray:
    """Levels where the drift vanishes and attracts; failing that, 0, 1 or the support's middle."""
    form, (low, high) = form_of(equation), equation.support[0]

    def drift(x: Any) -> Any:
        return form.evaluate(equation.drift[0], params, {equation.states[0]: x, "t": 0.0}) + 0 * x

    ends = [end for end in (low, high) if math.isfinite(end)]
    reach = np.logspace(-15, 15, 301)
    grid = np.sort(np.ravel([[end - reach, end + reach] for end in ends or [0.0]]))
    grid = grid[(low < grid) & (grid < high)]
    slopes = drift(grid)
    (crossings,) = np.nonzero((slopes[:-1] > 0) & (slopes[1:] <= 0))
    if len(crossings):
        rest = optimize.brentq(drift, *grid[crossings[-1] :][:2], xtol=1e-300, maxiter=2000)
    elif len(ends) == 1:
        rest = low + 1 if math.isfinite(low) else high - 1
    else:
        rest = sum(ends) / 2
    return equation.to_levels(np.array([[rest]]))[:, 0]


def _read_shocks(
    shocks: Any, steps: int, substeps: int | None, sources: int, repetitions: int | None
) -> tuple[np.ndarray, int | None]:
    """Shocks as (substeps in all, sources, repetitions). Their shape may imply the repetitions."""
    shocks = np.asarray(shocks, dtype=float)
    given, inner = shocks.shape, (sources,) * (sources > 1)
    if repetitions is None and shocks.ndim == len(inner) + 2:
        repetitions = given[-1]
    each = substeps or max(given[0] // max(steps, 1) if given else 1, 1)
    expected = (steps * each, *inner, *([] if repetitions is None else [repetitions]))
    if given != expected:
        raise ValueError(
            f"shocks has shape {given}, but {expected} is needed: one standard normal for each "
            f"substep of the {steps} steps after x0, by noise source if several, by repetition."
        )
    if not np.isfinite(shocks).all():
        row = np.argwhere(~np.isfinite(shocks))[0, 0]
        raise ValueError(f"shocks is not finite in row {row}. Give standard normal numbers.")
    return shocks.reshape(steps * each, sources, repetitions or 1), repetitions
