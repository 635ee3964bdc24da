"""Many separate fits: of rolling windows, or of the columns of a table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from sdemodels.equation import Timing
from sdemodels.estimation import optimiser
from sdemodels.estimation.covariance import covariance, standard_errors
from sdemodels.estimation.findings import reversion_per_step, trends
from sdemodels.estimation.fit import Estimator
from sdemodels.exceptions import EstimationWarning, read_alpha, warn
from sdemodels.reporting import plots
from sdemodels.sample.dates import name_row
from sdemodels.simulation.replicates import run_tasks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Observations in one task.
BLOCK_ROWS = 2**17
REASONS = {
    optimiser.NO_START: "the likelihood is not finite: the series may be constant or have no noise",
    optimiser.ITERATION_LIMIT: "the optimisation reached maxiter",
    optimiser.STALLED: "the optimisation found no maximum",
    optimiser.DIVERGED: "the expansion diverges; use approx='auto'",
}
NOTES = ("on a bound", "not identified", "no mean reversion")


class Job(NamedTuple):
    """Samples that share a timing: shape (samples, columns, rows), and their places in the table.

    With ``window``, there is one long sample, whose windows start every ``stride`` rows.
    """

    places: np.ndarray
    data: np.ndarray
    timing: Timing
    window: int = 0
    stride: int = 1


@dataclass(frozen=True, repr=False)
class BatchResults:
    """Separate fits, one a row.

    Attributes
    ----------
    params, bse, llf
        NaN where a fit could not be made.
    reason
        Why it could not; empty where it could.
    notes
        What a single fit would have warned of.
    """

    params: pd.DataFrame
    bse: pd.DataFrame
    llf: pd.Series
    reason: pd.Series
    notes: pd.Series

    @property
    def converged(self) -> pd.Series:
        return (self.reason == "").rename("converged")

    @property
    def table(self) -> pd.DataFrame:
        """Everything, side by side."""
        errors = self.bse.rename(columns="se({})".format)
        return pd.concat([self.params, errors, self.llf, self.reason, self.notes], axis=1)

    def plot(self, alpha: float = 0.05, fig: Figure | None = None) -> Figure:
        """Each free parameter's estimates, with Wald bands."""
        free = [name for name in self.params if (self.bse[name] > 0).any()] or list(self.params)
        margin = special.ndtri(1 - read_alpha(alpha) / 2) * self.bse
        lines = {name: (self.params[name].to_numpy(), margin[name].to_numpy()) for name in free}
        return plots.estimates(plots.positions(self.params.index), lines, alpha, fig)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


def fit_all(
    estimator: Estimator,
    cov_options: tuple[str, dict],
    jobs: Iterable[Job],
    index: pd.Index,
    refused: dict[int, str],
    **options: Any,
) -> BatchResults:
    """Run the jobs. ``refused`` has the reason for each place that has none, or gets none."""
    names, count = estimator.likelihood.equation.names, len(index)
    params, bse = np.full((2, count, len(names)), np.nan)
    llf, (reason, notes) = np.full(count, np.nan), np.full((2, count), "", dtype=object)
    sized = ((len(job.places), job) for job in jobs)
    task = partial(_fit_job, estimator, cov_options)
    for places, *parts in run_tasks(task, sized, count, **options):
        params[places], bse[places], llf[places], reason[places], notes[places] = parts
    for place, why in refused.items():
        params[place] = bse[place] = llf[place] = np.nan
        reason[place], notes[place] = why, ""
    if len(failed := np.flatnonzero(reason != "")):
        warn(
            f"{len(failed)} of {count} fits could not be made, and are NaN. See `reason`. The "
            f"first is {name_row(index, failed[0]).removeprefix('row ')}: {reason[failed[0]]}",
            EstimationWarning,
        )
    tables = [pd.DataFrame(values, index, names) for values in (params, bse)]
    lines = [
        pd.Series(v, index, name=n)
        for n, v in {"llf": llf, "reason": reason, "notes": notes}.items()
    ]
    return BatchResults(*tables, *lines)


def block_size(estimator: Estimator, rows: int) -> int:
    return max(BLOCK_ROWS // (rows * estimator.likelihood.cost), 1)


def window_jobs(
    values: np.ndarray, timing: Timing, window: int, stride: int, block: int
) -> Iterator[Job]:
    """Runs of windows whose steps are all the same go together. Any other has its own timing."""
    starts = np.arange(0, values.shape[1] - window + 1, stride)
    steps = np.broadcast_to(timing.steps, timing.n)
    changes = np.concatenate([[0], np.cumsum(steps[1:] != steps[:-1])])
    even = (changes[starts] == changes[starts + window - 2]) & (not timing.lines)
    labels = np.where(even, changes[starts], -1 - np.arange(len(starts)))
    for run in np.split(np.arange(len(starts)), np.flatnonzero(np.diff(labels)) + 1):
        for places in np.split(run, range(block, len(run), block)):
            first, last = starts[places[0]], starts[places[-1]] + window
            own = timing.part(slice(first, first + window - 1), window - 1, 1)
            if even[places[0]]:
                own = Timing.of(float(steps[first]), [], window - 1)
            yield Job(places, values[:, first:last], own, window, stride)


def _fit_job(estimator: Estimator, cov_options: tuple[str, dict], job: Job) -> tuple:
    equation, timing, data = estimator.likelihood.equation, job.timing, job.data
    if job.window:
        data = sliding_window_view(data, job.window, axis=1)[:, :: job.stride].transpose(1, 0, 2)
    with np.errstate(all="ignore"):
        paths = np.ascontiguousarray(equation.embed(data))
        fits = estimator.fit(paths, timing)
        params = estimator.params(fits)
        matrices, loose = covariance(estimator, fits, params, paths, timing, *cov_options)
        bse = standard_errors(matrices)
        llf = estimator.llf(fits, paths, timing)
        trending = trends(reversion_per_step(estimator, params.T, timing), timing)
    failed = ~fits.converged
    params[failed] = bse[failed] = llf[failed] = np.nan
    reasons = np.array([REASONS.get(status, "") for status in range(5)], dtype=object)
    phrases = [", ".join(n for k, n in enumerate(NOTES) if code >> k & 1) for code in range(8)]
    codes = ((fits.forces > 0).any(axis=1) + 2 * loose.any(axis=1) + 4 * trending) * ~failed
    words = reasons[fits.status.astype(int)], np.array(phrases, object)[codes]
    return job.places, params, bse, llf, *words
