"""Checks of a fit against its data."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from sdemodels.estimation.distribution import pit
from sdemodels.exceptions import read_column, read_count
from sdemodels.inference.serial import dickey_fuller, portmanteau
from sdemodels.inference.specification import SpecificationTest, judge
from sdemodels.reporting import diagnostics, plots
from sdemodels.results.forecasting import ForecastingResults
from sdemodels.simulation.replicates import Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class CheckedResults(ForecastingResults):
    @property
    def pit(self) -> np.ndarray:
        """Each observation's distribution function, given those before it, at its own value.

        If the model is true, these are independent and uniform.
        """
        observations = self.model.observations
        return observations.as_columns(pit(self.model._pinned, self.params, *observations.layout))

    def test_specification(
        self, rng: Seed = None, *, reps: int = 500, n_jobs: int | None = None, progress: bool = True
    ) -> SpecificationTest:
        """Test that the ``pit`` is uniform and independent, calibrated by ``reps`` refits."""
        options = {"rng": rng, "n_jobs": n_jobs, "progress": progress}
        return judge(self._maximum(), type(self.model).__name__, [], reps, **options)[0]

    def test_serial_correlation(
        self, method: str | None = None, df_adjust: bool = False, lags: Any = None
    ) -> np.ndarray:
        """The "ljungbox" or "boxpierce" test of ``std_resid``, as in statsmodels' state space.

        The shape is (columns, 2, lags): statistics, then p-values.
        """
        ljung = _method(method, "ljungbox", "boxpierce") == "ljungbox"
        lags = max(min(10, self.nobs // 5), 1) if lags is None else lags
        listed = lags if np.ndim(lags) else range(1, read_count("lags", lags) + 1)
        chosen = np.array([read_count("lags", lag) for lag in listed])
        return self._each(lambda z: portmanteau(z, chosen, ljung, self.df_model * df_adjust))

    def test_normality(self, method: str | None = None) -> np.ndarray:
        """For each column's ``std_resid``: Jarque-Bera's statistic, p-value, skew and kurtosis."""
        from statsmodels.stats.stattools import jarque_bera

        _method(method, "jarquebera")
        return self._each(jarque_bera)

    def test_heteroskedasticity(
        self, method: str | None = None, alternative: str = "two-sided", use_f: bool = True
    ) -> np.ndarray:
        """For each ``std_resid``: the last third's variance over the first's, and its p-value."""
        from statsmodels.tsa.stattools import breakvar_heteroskedasticity_test as test

        _method(method, "breakvar")
        return self._each(lambda z: tuple(test(z, alternative=alternative, use_f=use_f)))

    def test_unit_root(
        self, maxlag: int | None = None, *, variable: int | str = 0, **options: Any
    ) -> Any:
        """The augmented Dickey-Fuller test of one column, in the equation's own state.

        This is statsmodels' ``adfuller``, with its options: by default a constant, and lags by AIC.
        """
        path, timing = self.model.observations.layout
        series = path[self.model.equation.columns[self._column(variable)]]
        if timing.firsts or np.isnan(series).any():
            raise ValueError("The unit-root test needs one complete series. Fit that series alone.")
        return dickey_fuller(series, maxlag, **options)

    def plot_diagnostics(self, variable: int | str = 0, lags: int = 10, fig: Any = None) -> Figure:
        """For one column: residuals, and the PIT's histogram, quantiles and autocorrelations."""
        model, variable = self.model, self._column(variable)
        time = plots.time_axis(model.sample)[model.observations.layout[1].begins + 1]
        residuals, pits = (
            v.reshape(self.nobs, -1)[:, variable] for v in (self.std_resid, self.pit)
        )
        title = f"{type(model).__name__}: {np.atleast_1d(model.endog_names)[variable]}"
        return diagnostics.diagnostics(time, residuals, pits, read_count("lags", lags), title, fig)

    def _column(self, key: int | str) -> int:
        return read_column(key, np.atleast_1d(self.model.endog_names).tolist())

    def _each(self, test: Callable) -> np.ndarray:
        return np.array([test(z[~np.isnan(z)]) for z in self.std_resid.reshape(self.nobs, -1).T])


def _method(method: str | None, *known: str) -> str:
    if method not in (None, *known):
        raise ValueError(f"Unknown method {method!r}. Use {' or '.join(map(repr, known))}.")
    return method or known[0]
