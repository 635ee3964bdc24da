"""The likelihood and its derivatives at given parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sdemodels.approx.choice import freeze, resolve
from sdemodels.equation import Timing, form_of
from sdemodels.equation.parameters import read_params, require_valid
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.estimation.routes import concrete
from sdemodels.estimation.smoothing import conditional_moments, level_moments
from sdemodels.exceptions import unsupported
from sdemodels.model.base import Approx, BoundModel
from sdemodels.simulation.origins import read_start


class EvaluatingModel(BoundModel):
    def loglike(self, params: Any) -> float:
        """The log-likelihood given the first observation; -inf outside the parameters' region."""
        value = self._evaluate(Likelihood.value, params, -np.inf, ())
        return float(value + self.observations.total_log_jacobian)

    def loglikeobs(self, params: Any) -> np.ndarray:
        """The log density of each transition."""
        rows = self._evaluate(Likelihood.rows, params, -np.inf, ("n",))
        return rows + self.observations.log_jacobian() if any(self.equation.logged) else rows

    def nloglikeobs(self, params: Any) -> np.ndarray:
        return -self.loglikeobs(params)

    def score(self, params: Any) -> np.ndarray:
        """The exact gradient of ``loglike``."""
        return self._evaluate(Likelihood.score, params, np.nan, ("p",))

    def score_obs(self, params: Any) -> np.ndarray:
        """The exact gradient of ``loglikeobs``, one row a transition."""
        return self._evaluate(Likelihood.score_rows, params, np.nan, ("n", "p"))

    def hessian(self, params: Any) -> np.ndarray:
        """The Hessian of ``loglike``, from differences of the exact score."""
        return self._evaluate(Likelihood.hessian, params, np.nan, ("p", "p"))

    def information(self, params: Any) -> np.ndarray:
        """The observed information, which is minus the Hessian."""
        return -self.hessian(params)

    def predict(self, params: Any) -> np.ndarray:
        """The mean of each observation, given those before it."""
        return self._moments(self._valid(params))[0]

    def logpdf(self, params: Any, y: ArrayLike, x: ArrayLike, *, t: ArrayLike = 0.0) -> Any:
        """The log density of moving from ``x`` at time ``t`` to ``y``, over one step.

        The arguments broadcast. With several states, the last axis of ``x`` and ``y`` holds them.

        >>> from sdemodels import CIR
        >>> print(CIR(dt=1 / 252).logpdf([0.5, 0.05, 0.02], y=0.0501, x=0.05).round(6))
        7.192092
        """
        equation, params, size = self.equation, self._valid(params), len(self.equation.states)
        if equation.uncertain or equation.covariates:
            raise ValueError(
                "logpdf is the density between exact states, without noise or covariates. Use "
                f"loglikeobs, or {type(self).__name__}(dt=...).logpdf."
            )
        x, y = (np.asarray(v, dtype=float)[..., *[None] * (size == 1)] for v in (x, y))
        if x.shape[-1:] != (size,) or y.shape[-1:] != (size,):
            raise ValueError(f"The last axis of x and of y must hold the {size} states.")
        step = self.dt if self._observations is None else self.sample.step
        arrays = np.broadcast_arrays(x, y, *(np.asarray(v, float)[..., None] for v in (t, step)))
        starts, ends, times, steps = (array.reshape(-1, size).T for array in arrays)
        n, (low, high) = ends.shape[1], np.array(equation.level_support).T[..., None]
        read_start(equation, starts, "x")
        timing = Timing.of(
            step if isinstance(step, float) else steps[0],
            [times[0] / equation.time_unit] * equation.timed,
            n,
            n,
        )
        path = np.ascontiguousarray(equation.to_states(np.hstack([starts, ends])))
        rows = self._likelihood(params, path, timing, settle=True).rows(params, path, timing)
        rows = rows + np.nan_to_num(equation.log_jacobian(path[:, n:]))
        rows[np.isnan(rows) & ((ends <= low) | (ends >= high)).any(axis=0)] = -np.inf
        return rows.reshape(arrays[0].shape[:-1])[()]

    expandparams = unsupported("expandparams", "Use fit(fixed=...); params always holds them all.")
    reduceparams = unsupported("reduceparams", "Use fit(fixed=...); params always holds them all.")
    hessian_factor = unsupported("hessian_factor", "Use hessian().")

    def _valid(self, params: Any) -> np.ndarray:
        return require_valid(self.equation, read_params(self.equation, params, self.fixed))

    def _coarsest(self, approx: Approx) -> Likelihood:
        return Likelihood.coarsest(
            self.equation, freeze(resolve(approx, self.equation), self.equation)
        )

    def _likelihood(
        self, params: np.ndarray, path: np.ndarray, timing: Timing, *, settle: bool = False
    ) -> Likelihood:
        """A fitted model keeps the resolution of its fit; any other finds one that is enough."""
        if self._pinned and not settle:
            return self._pinned
        likelihood = concrete(self._pinned or self._coarsest(self.approx), params, path, timing)
        return likelihood.settled(params, path, timing)

    def _evaluate(
        self, method: Callable, params: Any, outside: float, shape: tuple[str, ...]
    ) -> Any:
        params = read_params(self.equation, params, self.fixed)
        path, timing = self.observations.layout
        if form_of(self.equation).broken_rule(params):
            return np.full([timing.n if axis == "n" else len(params) for axis in shape], outside)
        return method(self._likelihood(params, path, timing), params, path, timing)

    def _moments(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The conditional mean and variance of the data, in levels and in its own columns."""
        equation, layout = self.equation, self.observations.layout
        likelihood = self._pinned or self._coarsest(self.approx)
        moments = conditional_moments(likelihood, params, *layout)
        mean, variance = level_moments(moments[0], moments[1], np.array(equation.logged)[:, None])
        return self.observations.as_columns(mean), self.observations.as_columns(variance)
