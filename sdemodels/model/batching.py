"""Many fits at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.equation.parameters import read_fixed
from sdemodels.estimation import checks
from sdemodels.estimation.covariance import read_options
from sdemodels.estimation.fit import MAXITER, Estimator
from sdemodels.exceptions import read_count
from sdemodels.inference.batches import BatchResults, Job, block_size, fit_all, window_jobs
from sdemodels.model.base import Approx
from sdemodels.model.fitting import FittingModel
from sdemodels.observations import Observations
from sdemodels.sample import read_sample, read_step

OUTSIDE = "the value at {} is outside the model's support"


class BatchingModel(FittingModel):
    def fit_rolling(
        self,
        window: int,
        step: int = 1,
        *,
        n_jobs: int | None = None,
        progress: bool = True,
        **fit_options: Any,
    ) -> BatchResults:
        """Fit every ``step``-th run of ``window`` observations, on the whole series' clock.

        The rows are labelled by each window's end. A window that cannot be fitted has NaN and a
        ``reason``. ``fit_options`` are ``approx``, ``fixed``, ``cov_type``, ``cov_kwds`` and
        ``maxiter``.
        """
        observations = self._observations or self.observations  # bad values cost only their windows
        sample, timing = observations.sample, observations.layout[1]
        window, step = read_count("window", window, least=2), read_count("step", step)
        if sample.breaks or window > timing.rows:
            cause = "has groups" if sample.breaks else f"has only {timing.rows} observations"
            raise ValueError(
                f"A window of {window} needs one series as long, and this one {cause}."
            )
        estimator, covariance = self._batch_options(window, **fit_options)
        checks.check_length(
            window, len(sample.values), len(self.param_names) - len(estimator.fixed)
        )

        ends = np.arange(window - 1, timing.rows, step)
        bad, refused = np.flatnonzero(checks.outside(self.equation, sample.values).any(axis=0)), {}
        latest = np.searchsorted(bad, ends, side="right") - 1
        reasons = [OUTSIDE.format(sample.place(int(row))) for row in bad]
        if len(bad):
            hit = np.flatnonzero((latest >= 0) & (bad[latest] > ends - window))
            refused = {int(place): reasons[latest[place]] for place in hit}
        rows = ends if sample.positions is None else sample.positions[ends]
        index = pd.Index(rows) if sample.index is None else sample.index[ends]
        jobs = window_jobs(sample.values, timing, window, step, block_size(estimator, window))
        return fit_all(
            estimator, covariance, jobs, index, refused, n_jobs=n_jobs, progress=progress
        )

    @classmethod
    def fit_each(
        cls,
        frame: Any,
        dt: Any = None,
        *,
        noise: bool = False,
        n_jobs: int | None = None,
        progress: bool = True,
        **fit_options: Any,
    ) -> BatchResults:
        """Fit the model to each column of ``frame``. The options are those of ``fit_rolling``."""
        frame = pd.DataFrame(frame)
        if frame.empty:
            raise ValueError("The table has no columns or no rows. Give a column for each series.")
        dt = None if dt is None else read_step(dt, len(frame) - 1)
        missing = frame.isna().to_numpy().T
        # A fault of the clock is every column's, so a model of the bare rows comes first.
        rows = pd.Series(np.where(missing.all(axis=0), np.nan, 0.0), frame.index)
        model = cls(rows, dt, observed=cls.equation.states[:1], noise=noise)
        estimator, covariance = model._batch_options(len(frame), **fit_options)
        free, equation = len(model.param_names) - len(estimator.fixed), model.equation

        # Columns that are missing on the same rows share a clock, which is read once.
        alike, jobs, refused = defaultdict(list), [], {}
        for place, pattern in enumerate(np.packbits(missing, axis=1)):
            alike[pattern.tobytes()].append(place)
        waiting = list(alike.values())
        while waiting:
            places = waiting.pop()
            try:
                sample = read_sample(
                    frame if len(places) == frame.shape[1] else frame.iloc[:, places], dt
                )
                checks.check_length(sample.values.shape[1], 1, free)
            except (ValueError, TypeError) as error:
                if len(places) > 1:
                    waiting += [places[::2], places[1::2]]
                else:
                    refused[places[0]] = str(error)
                continue
            bad = checks.outside(equation, sample.values[:, None])[:, 0]
            for k in np.flatnonzero(bad.any(axis=1)).tolist():
                refused[places[k]] = OUTSIDE.format(sample.place(int(bad[k].argmax())))
            timing = Observations.timing_of(equation, sample)
            block = block_size(estimator, len(frame))
            for k in range(0, len(places), block):
                jobs.append(
                    Job(np.array(places[k : k + block]), sample.values[k : k + block, None], timing)
                )
        return fit_all(
            estimator, covariance, jobs, frame.columns, refused, n_jobs=n_jobs, progress=progress
        )

    def _batch_options(
        self,
        rows: int,
        *,
        approx: Approx | None = None,
        fixed: Mapping[str, float | None] | None = None,
        cov_type: str = "robust",
        cov_kwds: Mapping[str, Any] | None = None,
        maxiter: int = MAXITER,
    ) -> tuple[Estimator, tuple[str, dict]]:
        held, maxiter = read_fixed(self.equation, self.fixed, fixed), read_count("maxiter", maxiter)
        estimator = self._estimator(self.approx if approx is None else approx, held, maxiter)
        return estimator, read_options(cov_type, cov_kwds, rows - 1)
