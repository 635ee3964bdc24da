"""Simulate from one model and refit others, a block of paths at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sdemodels.equation import Timing
from sdemodels.estimation.checks import outside
from sdemodels.estimation.covariance import covariance, standard_errors
from sdemodels.estimation.fit import AMPLE, Estimator
from sdemodels.estimation.optimiser import STALLED
from sdemodels.exceptions import ConvergenceWarning, read_count, warn
from sdemodels.simulation.origins import Origin
from sdemodels.simulation.paths import check_size
from sdemodels.simulation.replicates import run_blocks
from sdemodels.simulation.simulator import Simulator

#: Observations and paths in one block, which is all that a thread holds at a time.
BLOCK_ROWS, BLOCK_PATHS = 2**16, 64
#: Fewer paths than this are slow to simulate, so a block may be as many times larger.
ABREAST = 16
MAX_REPS = 10**7


class Refits(NamedTuple):
    """One estimator's results, a row a replicate.

    A path ``outside`` the model's support has an ``llf`` of -inf. A refit that failed has NaN.
    One that stalled on a flat ridge, as a model does on paths of a simpler one that it nests, has
    its ``llf`` but no estimates.
    """

    params: np.ndarray
    bse: np.ndarray
    llf: np.ndarray

    @property
    def outside(self) -> np.ndarray:
        return self.llf == -np.inf

    @property
    def estimated(self) -> np.ndarray:
        return ~np.isnan(self.params).any(axis=1)


class Refit(NamedTuple):
    """An estimator, and the timing of the sample as its own equation sees it."""

    estimator: Estimator
    timing: Timing


class Experiment(NamedTuple):
    """All that a worker needs: specifications, and no kernels.

    The simulated data has the columns that the simulator's equation observes, with the entries that
    are ``missing`` taken out. With ``covariance``, a type and its options, refits have a ``bse``.
    """

    simulator: Simulator
    origin: Origin
    timing: Timing
    refits: Sequence[Refit]
    missing: np.ndarray | None = None
    covariance: tuple[str, dict[str, Any]] | None = None

    def run(self, reps: int, **options: Any) -> list[Refits]:
        """Each estimator's refits. ``options`` are ``rng``, ``n_jobs`` and ``progress``."""
        blocks = self.map(self._refit_all, reps, **options)
        return [
            Refits(*map(np.concatenate, zip(*parts, strict=True)))
            for parts in zip(*blocks, strict=True)
        ]

    def map(self, task: Callable[[np.ndarray], Any], reps: int, **options: Any) -> list:
        """Apply ``task`` to each block of samples, which has shape (samples, columns, rows)."""
        reps, rows, size = read_count("reps", reps), self.timing.rows, self.origin.levels.shape[1]
        if reps > MAX_REPS:
            raise ValueError(f"reps is {reps:,}, and the limit is {MAX_REPS:,}. Use several calls.")
        check_size(rows, size, 1, self.simulator.substeps * reps)
        # Slow likelihoods go in small blocks, so that progress shows and Ctrl-C is heard.
        likelihoods = [refit.estimator.likelihood for refit in self.refits]
        cost = max([1, *(likelihood.cost for likelihood in likelihoods)])
        share = BLOCK_ROWS / (rows * cost)
        block = int(np.clip(max(share, min(share, 1) * ABREAST), 1, BLOCK_PATHS))
        return run_blocks(partial(self._block, task), reps, block, **options)

    def _block(self, task: Callable, replicates: range, rng: np.random.Generator) -> Any:
        equation = self.simulator.equation
        paths = np.empty((len(replicates), len(equation.states), self.timing.rows))
        self.simulator.draw(paths.T, self.timing, self.origin, replicates, rng)
        data = equation.to_levels(paths)
        data = data.take(equation.columns, axis=1) if paths.shape[1] > 1 else data
        if self.missing is not None:
            data[:, self.missing] = np.nan
        return task(data)

    def _refit_all(self, data: np.ndarray) -> list[Refits]:
        return [refit_block(refit, data, self.covariance) for refit in self.refits]


def refit_block(
    refit: Refit, data: np.ndarray, cov_options: tuple[str, dict[str, Any]] | None = None
) -> Refits:
    estimator, timing = refit
    equation = estimator.likelihood.equation
    inside = ~outside(equation, data).any(axis=(1, 2))
    params, bse = np.full((2, len(data), len(equation.names)), np.nan)
    llf = np.where(np.isfinite(data[:, :, -1]).any(axis=1), -np.inf, np.nan)
    if not inside.any():
        return Refits(params, bse, llf)

    paths = timing.gather(equation.embed(data if inside.all() else data[inside]))
    fits = estimator._replace(tolerance=AMPLE).fit(paths, timing)
    params[inside] = found = estimator.params(fits)
    ended = fits.converged | (fits.status == STALLED)
    llf[inside] = np.where(ended, estimator.llf(fits, paths, timing), np.nan)
    found_maximum = np.zeros(len(data), dtype=bool)
    found_maximum[inside] = fits.converged
    if cov_options:
        with np.errstate(all="ignore"):
            matrices = covariance(estimator, fits, found, paths, timing, *cov_options)[0]
            bse[inside] = standard_errors(matrices)
    params[~found_maximum] = bse[~found_maximum] = np.nan
    return Refits(params, bse, llf)


def monte_carlo_pvalue(observed: float, simulated: np.ndarray) -> float:
    """(1 + exceedances) / (1 + replicates), over those that did not fail."""
    valid = np.count_nonzero(~np.isnan(simulated))
    return (1 + exceedances(observed, simulated)) / (valid + 1) if valid else np.nan


def exceedances(observed: float, simulated: np.ndarray) -> int:
    # Equivalent models tie up to rounding, and a tie is no evidence.
    return int((simulated >= observed - 1e-6).sum())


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
