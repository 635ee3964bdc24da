"""Paths from a fit, and inference from refitting them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sdemodels.exceptions import read_alpha, read_count
from sdemodels.inference.bootstrap import Bootstrap, bootstrap
from sdemodels.inference.comparison import BootstrapComparison, bootstrap_compare
from sdemodels.inference.intervals import median_unbiased, ratio_intervals
from sdemodels.reporting import plots
from sdemodels.results.base import BaseResults
from sdemodels.simulation import paths
from sdemodels.simulation.replicates import Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ResamplingResults(BaseResults):
    def simulate(
        self,
        nsimulations: int | None = None,
        *,
        repetitions: int | None = None,
        anchor: str = "start",
        exog: Any = None,
        rng: Seed = None,
        **options: Any,
    ) -> Any:
        """Draw paths from the fitted model.

        Parameters
        ----------
        nsimulations
            The number of rows, by default the sample's.
        anchor
            "start" begins with the first observation, on the sample's own clock. "end" begins one
            step after the last.
        exog
            The covariates of any rows beyond the sample's.
        **options
            ``scheme``, ``substeps``, ``shocks``, ``n_jobs`` and ``progress``, as in the model's
            ``simulate``.
        """
        model, sample, states = self.model, self.model.sample, self.model.equation.states
        own = sample.values.shape[1]
        rows = own if nsimulations is None else read_count("nsimulations", nsimulations)
        paths.check_size(rows, len(states), 1)
        options |= {"repetitions": repetitions, "rng": rng}
        if anchor == "start":
            values = model.simulate(self.params, rows, exog=exog, **options)
            index = None if sample.index is None else sample.extended(rows)
        elif anchor == "end":
            gone = sample.unobserved  # empty rows at the end, which have passed already
            index, timing = model.observations.ahead(gone + rows, exog)
            index = None if index is None else index[gone:]
            origin = model._origin(self.params, row=own - 1)
            values = paths.simulate(model.equation, self.params, timing, origin, **options)[
                gone + 1 :
            ]
        else:
            raise ValueError(f"anchor must be 'start' or 'end', not {anchor!r}.")
        if index is None:
            return values
        if values.ndim == 1:
            return pd.Series(values, index[:rows], name=model.endog_names, copy=False)
        columns: Any = states if len(states) > 1 else None
        if values.ndim == 3:
            columns = pd.MultiIndex.from_product([states, range(values.shape[2])])
        return pd.DataFrame(values.reshape(rows, -1), index[:rows], columns, copy=False)

    def plot_simulation(self, *, repetitions: int = 4000, rng: Seed = 0, fig: Any = None) -> Figure:
        """The data, over the mean and bands of paths that start from its first row."""
        model, sample = self.model, self.model.sample
        rows = sample.values.shape[1]
        repetitions = min(read_count("repetitions", repetitions), max(2 * 10**7 // rows, 100))
        drawn = model.simulate(self.params, rows, repetitions=repetitions, rng=rng)
        drawn = drawn.reshape(rows, -1, repetitions)[:, list(model.equation.columns)]
        drawn.sort(axis=-1)
        time, names = plots.time_axis(sample), np.atleast_1d(model.endog_names)
        data, mean = (time, sample.values), (time, drawn.mean(axis=-1), "simulated mean")
        return plots.fan(
            data, mean, lambda q: drawn[..., int(q * repetitions)], names, fig, sample.breaks
        )

    def conf_int(
        self,
        alpha: float = 0.05,
        method: str = "wald",
        rng: Seed = None,
        *,
        reps: int = 499,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> np.ndarray:
        """Intervals that cover each parameter with probability 1 - alpha.

        Parameters
        ----------
        method
            "wald" uses the standard errors. "profile" inverts the likelihood-ratio test, and
            "bootstrap" does so with critical values from ``reps`` refits, which holds in short
            samples. These two take the model as true, and an end of theirs may be infinite.
        """
        if method not in ("wald", "profile", "bootstrap"):
            raise ValueError(f"Unknown method {method!r}. Use 'wald', 'profile' or 'bootstrap'.")
        if method == "wald":
            return super().conf_int(read_alpha(alpha))
        options = {"rng": rng, "n_jobs": n_jobs, "progress": progress}
        count = reps if method == "bootstrap" else None
        return ratio_intervals(self._maximum(), read_alpha(alpha), count, **options)

    def bias_corrected(
        self, rng: Seed = None, *, reps: int = 500, n_jobs: int | None = None, progress: bool = True
    ) -> Any:
        """Results at the parameters whose median estimate, over ``reps`` paths, is this one."""
        fit = self._maximum()
        params, notes = median_unbiased(fit, reps, rng=rng, n_jobs=n_jobs, progress=progress)
        return fit._at(fit.model, params, [*fit.notes, *notes])

    def bootstrap(
        self, reps: int = 500, rng: Seed = None, *, n_jobs: int | None = None, progress: bool = True
    ) -> Bootstrap:
        """Refit the model to ``reps`` paths simulated from it, on the sample's own clock."""
        return bootstrap(self._maximum(), reps, rng=rng, n_jobs=n_jobs, progress=progress)

    def bootstrap_compare(
        self,
        other: Any,
        reps: int = 500,
        rng: Seed = None,
        *,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> BootstrapComparison:
        """Test this model against another fit of the same data, and that one against this.

        Each in turn is the null: ``reps`` paths are simulated from it, and both models are refitted
        to each, with their own approximations and fixed parameters.
        """
        other = getattr(other, "_results", other)
        if not isinstance(other, BaseResults):
            raise TypeError(f"other must be the results of fit(), not {type(other).__name__}.")
        return bootstrap_compare(
            self._maximum(), other._maximum(), reps, rng, n_jobs=n_jobs, progress=progress
        )
