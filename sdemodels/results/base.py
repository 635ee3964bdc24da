"""Estimates, residuals and summaries."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special
from statsmodels.base.model import GenericLikelihoodModelResults

from sdemodels.approx.auto import Auto, routes
from sdemodels.estimation.covariance import standard_errors
from sdemodels.estimation.estimate import Estimate
from sdemodels.estimation.fit import Estimator
from sdemodels.exceptions import EstimationWarning, read_alpha, unsupported
from sdemodels.inference.accuracy import plot_transition, true_density
from sdemodels.reporting import plots
from sdemodels.reporting.report import Report
from sdemodels.reporting.summary import summarise
from sdemodels.results.states import States

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class BaseResults(GenericLikelihoodModelResults):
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
        """What refits use: the same approximation and the same fixed parameters."""
        equation, approx, _ = self.model._pinned
        if self._estimate.automatic and approx in routes(equation):
            approx = Auto(first=routes(equation).index(approx))
        return self.model._estimator(approx, self.fixed_params)

    @cached_property
    def bse(self) -> np.ndarray:
        return standard_errors(self.normalized_cov_params)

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
        """The mean of each observation, given those before it."""
        return self._moments[0]

    @property
    def conditional_volatility(self) -> np.ndarray:
        """The standard deviation of each observation, given those before it."""
        return np.sqrt(self._moments[1])

    @property
    def resid(self) -> np.ndarray:
        """Each observation less its fitted value."""
        return self.model.observations.ends() - self.fittedvalues

    @property
    def std_resid(self) -> np.ndarray:
        """The residuals, in units of the conditional volatility."""
        return self.resid / self.conditional_volatility

    @cached_property
    def states(self) -> States:
        """The filtered and smoothed states, with their covariances."""
        return States(self.model, self.params)

    def plot_states(self, which: str = "smoothed", alpha: float = 0.05, fig: Any = None) -> Figure:
        """Draw each hidden, noisy or incomplete state, "smoothed" or "filtered", with a band."""
        equation, sample = self.model.equation, self.model.sample
        bands = self.states.bands(which, special.ndtri(1 - read_alpha(alpha) / 2))
        data = dict(zip(equation.columns, sample.values, strict=True))
        lines = {
            equation.states[i]: (data.get(i), *(band[:, i] for band in bands))
            for i in equation.uncertain or range(len(equation.states))
        }
        return plots.states(plots.time_axis(sample), lines, which, alpha, fig)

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

    @property
    def _held(self) -> dict[str, float | None]:
        """``fixed`` for another fit, which also frees what this one freed."""
        return dict.fromkeys(self.model.fixed) | self.fixed_params

    def _refit(self, **options: Any) -> Any:
        """Fit again with the same fixed parameters. The user has had the warnings already."""
        with warnings.catch_warnings(action="ignore", category=EstimationWarning):
            return self.model.fit(fixed=self._held, **options)._results

    def _maximum(self) -> Any:
        """The maximum-likelihood fit, which these results are unless corrected or carried over."""
        return (
            self
            if self._estimate.maximised
            else self._refit(cov_type=self.cov_type, cov_kwds=self.cov_kwds)
        )

    def _at(self, model: Any, params: np.ndarray, notes: list[str]) -> Any:
        """Results at other parameters or for other data, with this covariance."""
        nobs, llf = model.observations.layout[1].n, model.loglike(params)
        estimate = self._estimate._replace(params=params, llf=llf, nobs=nobs, maximised=False)
        estimate = estimate._replace(notes=tuple(notes))
        return type(self)(
            model, estimate, self.fixed_params, self.mle_settings["optimizer"]
        )._wrapped()

    def summary(
        self,
        yname: str | None = None,
        xname: Sequence[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
    ) -> Report:
        """The estimates, with the equation, the approximation, the clock and any warnings."""
        return summarise(self, alpha, title, yname, xname)

    def approximation_error(self) -> np.ndarray:
        """How far each estimate lies from the true maximum-likelihood estimate, in standard errors.

        The true one comes from the exact law, or else from the spectral method.
        """
        truth = self._refit(
            approx=true_density(self), cov_type=self.cov_type, cov_kwds=self.cov_kwds
        )
        return abs(self._maximum().params - truth.params) / np.where(
            truth.bse > 0, truth.bse, np.inf
        )

    def plot_transition(
        self,
        approx: Any = None,
        *,
        x: float | None = None,
        dt: float | None = None,
        t: float | None = None,
        fig: Any = None,
    ) -> Figure:
        """Draw approximate transition densities over the true one, at the estimates.

        Parameters
        ----------
        approx
            One approximation or a list. By default the fit's own, with Euler, Kessler and
            skew-normal.
        x, dt, t
            Where the transition begins, how long it lasts, and when: by default the sample's
            median, one step, and the sample's end.
        fig
            A matplotlib figure to draw on.
        """
        return plot_transition(self, approx, x, dt, t, fig)

    def remove_data(self) -> None:
        """Drop the observations. Estimates, tests and the summary still work."""
        self.model = model = copy.copy(self.model)  # other results may share it
        facts = model.data.describe()
        model.data = copy.copy(model.data)  # the model that was fitted keeps its own
        model.data.forget(facts)
        model.endog, model._observations, model.dt = None, None, facts["step"]
        for name in ("_moments", "states"):
            self.__dict__.pop(name, None)
        self._cache = {"llf": self.llf}

    get_nlfun = unsupported("get_nlfun", "Apply the function to bootstrap().params.")
    t_test_pairwise = unsupported("t_test_pairwise", "Use t_test.")
