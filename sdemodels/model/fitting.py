"""One fit."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sdemodels.approx.auto import Auto
from sdemodels.approx.choice import resolve
from sdemodels.equation.parameters import read_fixed, read_params, require_valid
from sdemodels.estimation import checks, optimiser
from sdemodels.estimation.covariance import read_options
from sdemodels.estimation.estimate import conclude
from sdemodels.estimation.external import external_start
from sdemodels.estimation.fit import MAXITER, Estimator
from sdemodels.estimation.routes import concrete
from sdemodels.exceptions import read_count
from sdemodels.model.base import Approx
from sdemodels.model.cloning import CloningModel
from sdemodels.results import SDEResults, SDEResultsWrapper


class FittingModel(CloningModel):
    @property
    def start_params(self) -> np.ndarray:
        """The automatic start. Declare or assign it to add a start of your own."""
        if "_start_params" in vars(self):
            return self._start_params
        fixed = read_fixed(self.equation, self.fixed, None)
        return checks.first_guess(self._estimator("auto", fixed), *self.observations.layout)

    @start_params.setter
    def start_params(self, values: Any) -> None:
        self._start_params = values

    def fit(
        self,
        start_params: Any = None,
        *,
        approx: Approx | None = None,
        fixed: Mapping[str, float | None] | None = None,
        cov_type: str = "robust",
        cov_kwds: Mapping[str, Any] | None = None,
        method: str | None = None,
        maxiter: int = MAXITER,
        disp: bool = False,
        callback: Callable | None = None,
        full_output: bool = True,
    ) -> SDEResultsWrapper:
        """Estimate the parameters by maximum likelihood. The model is left as it is.

        Parameters
        ----------
        start_params
            A start to try before the automatic ones. The highest maximum wins.
        approx
            The approximation, if not the model's.
        fixed
            Values to hold, by name. None frees a parameter that the model holds by default.
        cov_type
            "robust" (the sandwich), "nonrobust" (the Hessian), "opg" or "HAC".
        cov_kwds
            For "HAC": ``maxlags``, ``kernel`` and ``use_correction``.
        method, callback
            One of statsmodels' optimisers to run first, and a function to call with each of its
            iterates. The compiled optimiser then finishes and verifies the answer.
        maxiter
            The most iterations from any one start.
        disp
            Whether to print how the optimisation ended.
        full_output
            Has no effect, as in statsmodels.
        """
        equation, sample = self.equation, self.sample
        held = read_fixed(equation, self.fixed, fixed)
        checks.check_enough(sample, len(equation.names) - len(held))
        path, timing = self.observations.layout
        covariance = read_options(cov_type, cov_kwds, timing.n)
        chosen = resolve(self.approx if approx is None else approx, equation)
        estimator = self._estimator(chosen, held, read_count("maxiter", maxiter, least=0))

        declared = type(self).start_params is not FittingModel.start_params
        if start_params is None and (declared or "_start_params" in vars(self)):
            start_params = self.start_params
        start = None
        if start_params is not None:
            params = read_params(equation, start_params, held, "start_params")
            params[[j for j, _ in estimator.fixed]] = list(held.values())
            require_valid(equation, params, "start_params")
            likelihood = concrete(estimator.likelihood, params, path, timing)
            if not math.isfinite(likelihood.value(params, path, timing)):
                raise checks.no_likelihood(estimator, sample, path, timing, params)
            start = params
        if method is not None:
            start = external_start(estimator, path, timing, start, method, callback)
        elif callback is not None:
            raise ValueError("The compiled optimiser takes no callback. Add method='bfgs'.")

        fits = estimator.fit(path[None], timing, start)
        if fits.status[0] == optimiser.NO_START:
            raise checks.no_likelihood(estimator, sample, path, timing, None)
        likelihood = estimator.used(fits.one(0)).likelihood
        chosen = likelihood.approx if isinstance(chosen, Auto) else chosen
        estimate = conclude(estimator, fits, path, timing, *covariance)
        if disp:
            ending = "Converged" if estimate.converged else "Failed to converge"
            print(f"{ending} after {estimate.iterations} iterations; llf {estimate.llf:.6f}.")
        model = object.__new__(type(self))
        model.__dict__.update(vars(self), approx=chosen, _pinned=likelihood)
        return SDEResultsWrapper(SDEResults(model, estimate, held, method))

    def _estimator(
        self, approx: Approx, held: dict[str, float], maxiter: int = MAXITER
    ) -> Estimator:
        fixed = tuple((self.equation.names.index(name), value) for name, value in held.items())
        return Estimator(self._coarsest(approx), (), maxiter).holding(fixed)
