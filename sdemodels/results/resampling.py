"""Paths from a fit, and inference from refitting them."""

from __future__ import annotations

from typing import Any

import pandas as pd

from sdemodels.exceptions import read_count
from sdemodels.inference.bootstrap import Bootstrap, bootstrap
from sdemodels.inference.comparison import BootstrapComparison, bootstrap_compare
from sdemodels.results.base import BaseResults
from sdemodels.simulation import paths
from sdemodels.simulation.replicates import Seed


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
            values, index = model.simulate(self.params, rows, exog=exog, **options), sample.index
            if index is not None and rows > own:
                ahead = sample.future(rows - own)[0]
                index = index.append(ahead) if ahead.dtype == index.dtype else pd.RangeIndex(rows)
        elif anchor == "end":
            index, timing = model.observations.ahead(rows, exog)
            origin = model._origin(self.params, last=True)
            values = paths.simulate(model.equation, self.params, timing, origin, **options)[1:]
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

    def bootstrap(
        self, reps: int = 500, rng: Seed = None, *, n_jobs: int | None = None, progress: bool = True
    ) -> Bootstrap:
        """Refit the model to ``reps`` paths simulated from it, on the sample's own clock."""
        return bootstrap(self, reps, rng=rng, n_jobs=n_jobs, progress=progress)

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
        return bootstrap_compare(self, other, reps, rng, n_jobs=n_jobs, progress=progress)
