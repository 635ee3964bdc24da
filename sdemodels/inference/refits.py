"""Simulate from one model and refit others, a block of paths at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sdemodels.equation import Equation, Timing
from sdemodels.estimation.covariance import covariance
from sdemodels.estimation.fit import Estimator
from sdemodels.exceptions import ConvergenceWarning, read_count, warn
from sdemodels.simulation.paths import check_size
from sdemodels.simulation.replicates import run_blocks
from sdemodels.simulation.simulator import Simulator

#: Observations in one block of paths, which is all that a thread holds at a time.
BLOCK_ROWS, BLOCK_PATHS = 2**16, 64


class Refits(NamedTuple):
    """One estimator's results, a row a replicate.

    A path ``outside`` the model's support has an ``llf`` of -inf. A refit that ``failed`` has NaN.
    """

    params: np.ndarray
    bse: np.ndarray
    llf: np.ndarray

    @property
    def outside(self) -> np.ndarray:
        return self.llf == -np.inf

    @property
    def failed(self) -> np.ndarray:
        return np.isnan(self.llf)


class Experiment(NamedTuple):
    """All that a worker needs: specifications, and no kernels.

    ``x0`` is in levels, and ``times`` are the transitions' beginnings.
    """

    simulator: Simulator
    x0: np.ndarray
    steps: float | np.ndarray
    times: np.ndarray
    estimators: Sequence[Estimator]
    covariance: tuple[str, dict[str, Any]] | None = None

    def run(self, reps: int, **options: Any) -> list[Refits]:
        """Each estimator's refits. ``options`` are ``rng``, ``n_jobs`` and ``progress``."""
        reps, rows = read_count("reps", reps), len(self.times) + 1
        check_size(rows, len(self.x0), 1, self.simulator.substeps * reps)
        block = min(max(BLOCK_ROWS // rows, 1), BLOCK_PATHS)
        blocks = run_blocks(self._block, reps, block, **options)
        return [
            Refits(*map(np.concatenate, zip(*parts, strict=True)))
            for parts in zip(*blocks, strict=True)
        ]

    def _timing(self, equation: Equation) -> Timing:
        return Timing.of(self.steps, self.times if equation.timed else None, len(self.times))

    def _block(self, replicates: range, rng: np.random.Generator) -> list[Refits]:
        equation = self.simulator.equation
        paths = np.empty((len(replicates), len(self.x0), len(self.times) + 1))
        paths[:, :, :1] = equation.to_states(self.x0)
        self.simulator.fill(paths.T, self._timing(equation), rng)
        levels = equation.to_levels(paths)
        return [self._refit(estimator, levels) for estimator in self.estimators]

    def _refit(self, estimator: Estimator, levels: np.ndarray) -> Refits:
        equation = estimator.likelihood.equation
        timing, (low, high) = self._timing(equation), np.transpose(equation.level_support)
        inside = ((levels.min(axis=2) > low) & (levels.max(axis=2) < high)).all(axis=1)
        params, bse = np.full((2, len(levels), len(equation.names)), np.nan)
        llf = np.where(np.isfinite(levels[:, :, -1]).all(axis=1), -np.inf, np.nan)
        if not inside.any():
            return Refits(params, bse, llf)

        paths = equation.to_states(levels if inside.all() else levels[inside])
        fits = estimator.fit(paths, timing)
        params[inside] = found = estimator.params(fits)
        llf[inside] = np.where(fits.converged, fits.llf, np.nan)
        if any(equation.logged):
            llf[inside] += equation.log_jacobian(paths[:, :, 1:]).sum(axis=1)
        if self.covariance:
            with np.errstate(all="ignore"):
                matrices = covariance(estimator, fits, found, paths, timing, *self.covariance)[0]
                bse[inside] = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
        params[np.isnan(llf)] = bse[np.isnan(llf)] = np.nan
        return Refits(params, bse, llf)


def report_lost(lost: int, reps: int, what: str) -> list[str]:
    """Warn of replicates that gave no result, and return the note for a summary."""
    if not lost:
        return []
    note = (
        f"{lost} of {reps} {what} failed to converge or left the model's support. They are NaN, "
        "and the figures rest on the others."
    )
    warn(note, ConvergenceWarning)
    return [note]
