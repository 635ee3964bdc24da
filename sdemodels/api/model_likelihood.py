"""The methods of a model that evaluate it at given parameters."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sdemodels.api.model_base import BoundModel
from sdemodels.exceptions import EstimationWarning, warn
from sdemodels.filters.first_row import unknown_count
from sdemodels.likelihood.dataset import as_data
from sdemodels.likelihood.densities import transition_logpdf
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.likelihood.routes import falls_short, likelihood_at, moments_at
from sdemodels.prediction.predictive import Predictive
from sdemodels.specification.values import (
    ParamsLike,
    read_params,
)

APPROXIMATE = (
    "No method gives the true likelihood at these parameters, so this is the quasi-likelihood "
    "{0!r}. To compare parameters by one approximation, give the model approx={0!r}."
)
ALIKE_DIRECTIONS = (
    "The likelihood cannot be computed at these parameters: two hidden states that start from "
    "unknown values have almost the same effect on the data. Move their rates apart, or declare "
    "their starts with `initial`."
)
FILTER_FAILS = (
    "The likelihood cannot be computed at these parameters, since a variance in the filter is too "
    "large or too small for floating point. Try less extreme rates, volatilities or errors."
)
NO_STATIONARY_LAW = (
    "The likelihood cannot be computed at these parameters. The stationary start may have no law "
    "there, or one too wide to integrate. Make the reversion faster, or change `initial`."
)


class ModelLikelihood(BoundModel):
    """The part of ``SDEModel`` that gives the likelihood, its derivatives and the densities."""

    def loglike(self, params: ParamsLike) -> float:
        """Compute the log-likelihood, given the first row unless ``initial`` is complete.

        Parameters
        ----------
        params : array_like or dict
            The parameters, in order or by name.

        Returns
        -------
        float
            The log-likelihood, or -inf outside the parameters' region.
        """
        value = self._evaluate(Likelihood.value, params, -np.inf, ())
        return float(value + self._data.total_log_jacobian)

    def loglikeobs(self, params: ParamsLike) -> np.ndarray:
        """Compute the log density of each transition.

        Parameters
        ----------
        params : array_like or dict
            The parameters, in order or by name.

        Returns
        -------
        ndarray
            The terms that ``loglike`` sums.
        """
        rows = self._evaluate(Likelihood.rows, params, -np.inf, (self._data.timing.n,))
        return rows + self._data.log_jacobian if any(self.spec.logged_columns) else rows

    def nloglikeobs(self, params: ParamsLike) -> np.ndarray:
        """Compute minus the log density of each transition.

        Parameters
        ----------
        params : array_like or dict
            The parameters, in order or by name.

        Returns
        -------
        ndarray
            The negative of ``loglikeobs``.
        """
        return -self.loglikeobs(params)

    def score(self, params: ParamsLike) -> np.ndarray:
        """Compute the exact gradient of ``loglike``.

        Parameters
        ----------
        params : array_like or dict
            The parameters, in order or by name.

        Returns
        -------
        ndarray
            An entry for each parameter, or NaN outside the parameters' region.
        """
        return self._evaluate(Likelihood.score, params, np.nan, (self.nparams,))

    def score_obs(self, params: ParamsLike) -> np.ndarray:
        """Compute the exact gradient of ``loglikeobs``.

        Parameters
        ----------
        params : array_like or dict
            The parameters, in order or by name.

        Returns
        -------
        ndarray
            A row for each transition, and a column for each parameter.
        """
        shape = self._data.timing.n, self.nparams
        return self._evaluate(Likelihood.score_rows, params, np.nan, shape)

    def hessian(self, params: ParamsLike) -> np.ndarray:
        """Compute the Hessian of ``loglike``, from differences of the exact score.

        Parameters
        ----------
        params : array_like or dict
            The parameters, in order or by name.

        Returns
        -------
        ndarray
            A row and a column for each parameter.
        """
        return self._evaluate(Likelihood.hessian, params, np.nan, (self.nparams, self.nparams))

    def information(self, params: ParamsLike) -> np.ndarray:
        """Compute the observed information.

        Parameters
        ----------
        params : array_like or dict
            The parameters, in order or by name.

        Returns
        -------
        ndarray
            The negative of ``hessian``.
        """
        return -self.hessian(params)

    def predict(self, params: ParamsLike) -> np.ndarray:
        """Compute the mean of each observation, given those before it.

        Parameters
        ----------
        params : array_like or dict
            The parameters, in order or by name.

        Returns
        -------
        ndarray
            A row for each transition, with a column for each series if there are several.
        """
        values, data = self._valid(params), self._data
        likelihood = moments_at(self._method, data, values)
        return as_data(Predictive.one_step(likelihood, values, data.path, data.timing).mean)

    def logpdf(
        self, params: ParamsLike, y: ArrayLike, x: ArrayLike, *, t: ArrayLike = 0.0
    ) -> np.ndarray | float:
        """Compute the log density of moving from ``x`` to ``y`` in one step.

        Parameters
        ----------
        params : array_like or dict
            The parameters, in order or by name.
        y, x : array_like
            The levels at the end and at the beginning. Several states lie along the last axis.
        t : array_like, default 0
            The time at the beginning.

        Returns
        -------
        float or ndarray
            The log density, with the shape to which the arguments broadcast.

        Examples
        --------
        >>> from sdemodels import CIR
        >>> print(CIR(dt=1 / 252).logpdf([0.5, 0.05, 0.02], y=0.0501, x=0.05).round(6))
        7.192092
        """
        values = self._valid(params)
        if self.spec.uncertain or self.spec.dynamics.covariates:
            raise ValueError(
                "logpdf is the density between exact states, without noise or covariates. Use "
                f"loglikeobs, or {type(self).__name__}(dt=...).logpdf."
            )
        step = self.sample.step if self._has_data else self.dt
        return transition_logpdf(self.spec, self._method, values, y, x, t, step)

    def _evaluate(
        self, function: Callable, params: ParamsLike, outside: float, shape: tuple[int, ...]
    ) -> np.ndarray:
        """Apply a likelihood's method, or fill ``shape`` with ``outside`` beyond the region."""
        values, data = read_params(self.spec, params, self.fixed), self._data
        if self.spec.structure.broken_rule(values):
            return np.full(shape, outside)
        likelihood = likelihood_at(self._method, data, values)
        found = function(likelihood, values, data.path, data.timing)
        has_formulas = not (likelihood.approx.is_on_grid or likelihood.uses_matrices)
        is_fragile = has_formulas and unknown_count(data.spec) > 1
        if is_fragile and likelihood.is_blurred(values, data.path, data.timing):
            found = found * np.nan
        is_undefined = np.isnan(found).any()
        if is_undefined and is_fragile:
            warn(ALIKE_DIRECTIONS, EstimationWarning)
        elif is_undefined and data.spec.initial.stationary:
            warn(NO_STATIONARY_LAW, EstimationWarning)
        elif is_undefined and data.spec.uncertain:
            warn(FILTER_FAILS, EstimationWarning)
        elif falls_short(self._method, likelihood):
            warn(APPROXIMATE.format(likelihood.approx.name), EstimationWarning)
        return found
