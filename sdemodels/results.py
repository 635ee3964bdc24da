"""The statsmodels face of a fit: it labels, and delegates."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
import pandas as pd
from statsmodels.base import wrapper
from statsmodels.base.model import GenericLikelihoodModelResults, LikelihoodResultsWrapper

from sdemodels.equation import Timing
from sdemodels.estimation.estimate import Estimate
from sdemodels.estimation.fit import Estimator
from sdemodels.exceptions import EstimationWarning, read_alpha, read_count
from sdemodels.inference.accuracy import plot_transition, true_density
from sdemodels.inference.bootstrap import Bootstrap, bootstrap
from sdemodels.inference.comparison import BootstrapComparison, bootstrap_compare
from sdemodels.reporting.report import Report
from sdemodels.reporting.summary import summarise
from sdemodels.simulation import paths
from sdemodels.simulation.replicates import Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def unsupported(name: str, remedy: str) -> Callable[..., NoReturn]:
    """Replaces an inherited method that would give a wrong answer or a baffling error."""

    def method(*_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(f"{name} does not apply to an SDE. {remedy}")

    method.__doc__ = f"Does not apply. {remedy}"
    return method


class SDEResults(GenericLikelihoodModelResults):
    """The results of ``SDEModel.fit``. With pandas data, they are labelled.

    Attributes
    ----------
    params, bse, tvalues, pvalues
        As in statsmodels. A fixed parameter has a standard error of zero and no test.
    llf, aic, bic, hqic, nobs
        ``nobs`` counts transitions, and the criteria count free parameters.
    approx
        The strategy that was used.
    fixed_params
        The parameters that were held, with their values.
    notes
        What the fit warned of.
    """

    scale, k_constant, exog, _use_t = 1.0, 0, None, False

    def __init__(
        self, model: Any, estimate: Estimate, fixed_params: dict[str, float], method: str | None
    ) -> None:
        self.model, self._estimate, self.fixed_params = model, estimate, fixed_params
        self.params, self.nobs, self.notes = estimate.params, estimate.nobs, estimate.notes
        self.approx, self.normalized_cov_params = model.approx, estimate.cov
        self.cov_type, self.cov_kwds = estimate.cov_type, estimate.cov_kwds
        self.df_model = len(self.params) - len(fixed_params)
        self.df_resid = self.nobs - self.df_model
        self.mle_retvals = {"converged": estimate.converged, "iterations": estimate.iterations}
        self.mle_settings = {"optimizer": method or "quasi-newton"}
        self._cache: dict[str, Any] = {"llf": estimate.llf}

    @property
    def endog(self) -> np.ndarray | None:
        return self.model.endog

    @property
    def estimator(self) -> Estimator:
        """What refits use: the same likelihood and the same fixed parameters."""
        names, likelihood = self.model.equation.names, self.model._pinned
        return Estimator(
            likelihood, tuple((names.index(n), v) for n, v in self.fixed_params.items())
        )

    @cached_property
    def bse(self) -> np.ndarray:
        return np.sqrt(np.maximum(self.normalized_cov_params.diagonal(), 0))

    @cached_property
    def tvalues(self) -> np.ndarray:
        return self.params / np.where(self.bse > 0, self.bse, np.nan)

    @property
    def hqic(self) -> float:
        """The Hannan-Quinn information criterion."""
        return -2 * self.llf + 2 * self.df_model * math.log(math.log(max(self.nobs, math.e)))

    @property
    def llf_obs(self) -> np.ndarray:
        """The log density of each transition."""
        return self.model.loglikeobs(self.params)

    @property
    def fittedvalues(self) -> np.ndarray:
        """The mean of each observation, given the one before it."""
        return self._moments[0]

    @property
    def conditional_volatility(self) -> np.ndarray:
        """The standard deviation of each observation, given the one before it."""
        return np.sqrt(self._moments[1])

    @property
    def resid(self) -> np.ndarray:
        """Each observation less its fitted value."""
        return self.model.sample.values[0, 1:] - self.fittedvalues

    @property
    def std_resid(self) -> np.ndarray:
        """The residuals, in units of the conditional volatility."""
        return self.resid / self.conditional_volatility

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.model._moments(self.params)

    @property
    def covjac(self) -> np.ndarray:
        """The covariance from the outer product of the scores."""
        return self._other_covariance("opg")

    @property
    def covjhj(self) -> np.ndarray:
        """The sandwich covariance."""
        return self._other_covariance("robust")

    def _other_covariance(self, cov_type: str) -> np.ndarray:
        return self._refit(cov_type=cov_type).cov_params()

    def _refit(self, **options: Any) -> SDEResults:
        """Fit again with the same fixed parameters. The user has had the warnings already."""
        fixed = dict.fromkeys(self.model.fixed) | self.fixed_params
        with warnings.catch_warnings(action="ignore", category=EstimationWarning):
            return self.model.fit(fixed=fixed, **options)._results

    def conf_int(self, alpha: float = 0.05) -> np.ndarray:
        """Wald intervals that cover with probability 1 - alpha."""
        return super().conf_int(read_alpha(alpha))

    def predict(self) -> np.ndarray:
        """The mean of each observation, given the one before it."""
        return self.fittedvalues

    def summary(
        self,
        yname: str | None = None,
        xname: Sequence[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
    ) -> Report:
        """The estimates, with the equation, the approximation, the clock and any warnings."""
        return summarise(self, alpha, title, yname, xname)

    def simulate(
        self,
        nsimulations: int | None = None,
        *,
        repetitions: int | None = None,
        anchor: str = "start",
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
        **options
            ``scheme``, ``substeps``, ``shocks``, ``n_jobs`` and ``progress``, as in the model's
            ``simulate``.
        """
        model, sample = self.model, self.model.sample
        rows = self.nobs + 1 if nsimulations is None else read_count("nsimulations", nsimulations)
        paths.check_size(rows, len(sample.values), 1)
        options |= {"repetitions": repetitions, "rng": rng}
        if anchor == "start":
            values, index = model.simulate(self.params, rows, **options), sample.index
            if index is not None and rows > len(index):
                ahead = sample.future(rows - len(index))[0]
                index = index.append(ahead) if ahead.dtype == index.dtype else pd.RangeIndex(rows)
        elif anchor == "end":
            index, times = sample.future(rows)
            times = (
                np.concatenate([sample.times[-1:], times[:-1]]) if model.equation.timed else None
            )
            timing, x0 = Timing.of(sample.step, times, rows), sample.values[:, -1]
            values = paths.simulate(model.equation, self.params, timing, x0, **options)[1:]
        else:
            raise ValueError(f"anchor must be 'start' or 'end', not {anchor!r}.")
        if index is None:
            return values
        if values.ndim == 1:
            return pd.Series(values, index[:rows], name=model.endog_names, copy=False)
        return pd.DataFrame(values, index[:rows], copy=False)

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
        if not isinstance(other, SDEResults):
            raise TypeError(f"other must be the results of fit(), not {type(other).__name__}.")
        return bootstrap_compare(self, other, reps, rng, n_jobs=n_jobs, progress=progress)

    def approximation_error(self) -> np.ndarray:
        """How far each estimate lies from the true maximum-likelihood estimate, in standard errors.

        The true one comes from the exact law, or else from the spectral method.
        """
        truth = self._refit(
            approx=true_density(self), cov_type=self.cov_type, cov_kwds=self.cov_kwds
        )
        return abs(self.params - truth.params) / np.where(truth.bse > 0, truth.bse, np.inf)

    def plot_transition(
        self,
        approx: Any = None,
        *,
        x: float | None = None,
        dt: float | None = None,
        fig: Any = None,
    ) -> Figure:
        """Draw approximate transition densities over the true one, at the estimates.

        Parameters
        ----------
        approx
            One approximation or a list. By default the fit's own, with Euler, Kessler and
            skew-normal.
        x, dt
            Where the transition begins and how long it lasts: by default the sample's median and
            one step.
        fig
            A matplotlib figure to draw on.
        """
        return plot_transition(self, approx, x, dt, fig)

    def remove_data(self) -> None:
        """Drop the observations. Estimates, tests and the summary still work."""
        model, facts = self.model, self.model.data.describe()
        model.data = copy.copy(model.data)  # the model that was fitted keeps its own
        model.data.forget(facts)
        model.endog, model.dt = None, facts["step"]
        vars(self).pop("_moments", None)
        self._cache = {"llf": self.llf}

    get_prediction = unsupported("get_prediction", "Use simulate(anchor='end').")
    get_nlfun = unsupported("get_nlfun", "Apply the function to bootstrap().params.")
    t_test_pairwise = unsupported("t_test_pairwise", "Use t_test.")


class SDEResultsWrapper(LikelihoodResultsWrapper):
    """Attaches pandas labels to results."""

    _wrap_attrs: ClassVar = LikelihoodResultsWrapper._wrap_attrs | dict.fromkeys(
        ("llf_obs", "std_resid", "conditional_volatility"), "rows"
    )
    _wrap_methods: ClassVar = LikelihoodResultsWrapper._wrap_methods | {
        "predict": "rows",
        "approximation_error": "columns",
    }

    def __repr__(self) -> str:
        results = self._results
        pairs = zip(results.model.param_names, results.params, strict=True)
        values = ", ".join(f"{name}={value:.4g}" for name, value in pairs)
        return f"<{type(results.model).__name__} results: {values}; llf={results.llf:.3f}>"


wrapper.populate_wrapper(SDEResultsWrapper, SDEResults)
