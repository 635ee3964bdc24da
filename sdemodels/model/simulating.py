"""Paths and Monte Carlo studies at given parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sdemodels.equation import Timing
from sdemodels.equation.parameters import read_fixed
from sdemodels.estimation.covariance import read_options
from sdemodels.estimation.smoothing import Filtered
from sdemodels.exceptions import read_alpha, read_count
from sdemodels.inference.monte_carlo import MonteCarlo, monte_carlo
from sdemodels.inference.refits import Experiment, Refit
from sdemodels.model.base import Approx
from sdemodels.model.batching import BatchingModel
from sdemodels.sample import read_step
from sdemodels.simulation import paths
from sdemodels.simulation.origins import Origin, read_start, resting_point
from sdemodels.simulation.replicates import Seed
from sdemodels.simulation.simulator import Simulator


class SimulatingModel(BatchingModel):
    def simulate(
        self,
        params: Any,
        nsimulations: int,
        *,
        x0: ArrayLike | None = None,
        repetitions: int | None = None,
        scheme: str = "auto",
        substeps: int | None = None,
        shocks: ArrayLike | None = None,
        exog: Any = None,
        rng: Seed = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> np.ndarray:
        """Draw paths, as an array ``(nsimulations[, states][, repetitions])`` from ``x0``.

        Parameters
        ----------
        x0
            The first row, or one for each repetition. By default it is the first observation, with
            hidden states drawn from the filter; without data, it is where the drift is zero.
        scheme
            "exact", "milstein" or "euler". "auto" is exact where the law is known, and otherwise
            takes short substeps of second order.
        substeps
            How many steps the scheme takes between two rows.
        shocks
            Standard normals of shape ``((nsimulations - 1) * substeps[, sources][, repetitions])``,
            to couple runs.
        exog
            The covariates of any rows beyond the sample's.
        rng, n_jobs, progress
            A seed or a Generator; the threads to use, by default all; and whether a long run shows
            a progress bar.
        """
        params = self._valid(params)
        timing = self._timing(read_count("nsimulations", nsimulations), exog)
        options: dict[str, Any] = {"scheme": scheme, "substeps": substeps, "shocks": shocks}
        options |= {"repetitions": repetitions, "rng": rng, "n_jobs": n_jobs, "progress": progress}
        return paths.simulate(self.equation, params, timing, self._origin(params, x0), **options)

    def monte_carlo(
        self,
        params: Any,
        nobs: int,
        *,
        x0: ArrayLike | None = None,
        reps: int = 500,
        approx: Approx | Sequence[Approx] | None = None,
        fixed: Mapping[str, float | None] | None = None,
        cov_type: str = "robust",
        alpha: float = 0.05,
        scheme: str = "auto",
        substeps: int | None = None,
        rng: Seed = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> MonteCarlo:
        """Simulate ``reps`` paths of ``nobs`` transitions, and fit the model to each.

        ``approx`` may be a list, whose members all see the same paths. The fits see the states that
        the model observes. ``cov_type`` and ``alpha`` define the intervals whose coverage is
        reported. The rest is as in ``simulate`` and ``fit``.
        """
        equation, params = self.equation, self._valid(params)
        # What the model holds by default is known, so it is held at the truth.
        known = {name: params[equation.names.index(name)] for name in self.fixed}
        held = read_fixed(equation, known, fixed)
        nobs = read_count("nobs", nobs, least=len(params) - len(held) + 1)
        breaks = () if self._observations is None else self.sample.breaks
        timing = self._timing(nobs + 1 + len(breaks))
        wanted = self.approx if approx is None else approx
        several = isinstance(wanted, list | tuple)
        choices: Any = wanted if several else [wanted]
        own_rows = self._observations is not None and timing is self.observations.layout[1]
        experiment = Experiment(
            Simulator.choose(equation, params, scheme, substeps),
            self._origin(params, x0),
            timing,
            [Refit(self._estimator(choice, held), timing) for choice in choices],
            self.observations.missing if own_rows else None,
            read_options(cov_type, None, nobs),
        )
        labels = [c if isinstance(c, str) else c.name for c in choices] if several else None
        options = {"rng": rng, "n_jobs": n_jobs, "progress": progress}
        return monte_carlo(experiment, labels, reps, read_alpha(alpha), **options)

    def _timing(self, rows: int, exog: Any = None) -> Timing:
        paths.check_size(rows, len(self.equation.states), 1)
        if self._observations is not None or self.equation.covariates:
            return self.observations.from_start(rows, exog)
        steps = self.dt if isinstance(self.dt, float) else read_step(self.dt, rows - 1)
        times = [np.cumsum(np.broadcast_to(steps, rows - 1)) - steps] if self.equation.timed else []
        return Timing.of(steps, times, rows - 1)

    def _origin(
        self, params: np.ndarray, x0: ArrayLike | None = None, *, row: int | None = None
    ) -> Origin:
        """Where paths begin: at ``x0``, or at each group's first row, or at this ``row``."""
        equation = self.equation
        if x0 is not None or self._observations is None:
            levels = resting_point(equation, params) if x0 is None else read_start(equation, x0)
            return Origin(levels[None])
        (path, timing), sample = self.observations.layout, self.sample
        rows = [0, *sample.breaks] if row is None else [row]
        if not equation.uncertain:
            return Origin(sample.values[np.argsort(equation.columns)][:, rows].T[..., None])
        mean, cov = Filtered(
            self._likelihood(params, path, timing), params, path, timing
        ).filtered()
        return Origin(equation.to_levels(mean[rows, :, None]), cov[rows])
