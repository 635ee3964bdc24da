"""A declared equation, the data bound to it, and its likelihood."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.base.model import GenericLikelihoodModel

from sdemodels.approx.base import TransitionApprox
from sdemodels.approx.choice import freeze, resolve
from sdemodels.equation import Equation, Timing, declare, form_of
from sdemodels.equation.parameters import read_fixed, read_params, require_valid
from sdemodels.estimation import checks
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.estimation.routes import concrete
from sdemodels.estimation.smoothing import conditional_moments
from sdemodels.exceptions import unsupported
from sdemodels.model.labels import Labels
from sdemodels.observations import Observations, adapt
from sdemodels.sample import Sample, read_groups, read_sample, read_step
from sdemodels.sample.design import Design, read_formulas
from sdemodels.simulation.origins import read_start

Approx = str | TransitionApprox
DECLARATIONS = ("states", "drift", "diffusion", "parameters", "support", "transforms")


class BoundModel(GenericLikelihoodModel):
    """The class holds the declared ``equation``; an instance holds it as its data sees it."""

    states: ClassVar[Sequence[str]] = ("x",)
    drift: ClassVar[Any] = None
    diffusion: ClassVar[Any] = None
    parameters: ClassVar[Mapping[str, tuple[float, float]]] = {}
    support: ClassVar[Any] = (-math.inf, math.inf)
    transforms: ClassVar[Mapping[str, str]] = {}
    fixed: Mapping[str, float] = {}
    equation: Equation
    _fault: str | None = None
    _given_dt: float | None = None

    def __init_subclass__(cls) -> None:
        if cls.drift is not None and cls.diffusion is not None:
            cls.equation = declare(cls.__name__, **{n: getattr(cls, n) for n in DECLARATIONS})
            read_fixed(cls.equation, cls.fixed, None)

    def __init__(
        self,
        endog: Any = None,
        dt: ArrayLike | None = None,
        *,
        approx: Approx = "auto",
        groups: ArrayLike | None = None,
        observed: Sequence[str] | None = None,
        noise: bool = False,
    ) -> None:
        if endog is None and groups is not None:
            raise ValueError("groups labels the rows of endog, and there is no endog. Give both.")
        sample = None if endog is None else _read(endog, dt, groups)
        self._bind(sample, read_step(dt) if sample is None else dt, approx, observed, noise)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: pd.DataFrame,
        dt: ArrayLike | None = None,
        *,
        formulas: Mapping[str, str] | None = None,
        approx: Approx = "auto",
        groups: ArrayLike | str | None = None,
        observed: Sequence[str] | None = None,
        noise: bool = False,
    ) -> Self:
        """A model whose parameters follow covariates, which hold from the start of each step.

        Parameters
        ----------
        formula
            As in "rate ~ inflation". The left side names the column, or several joined by "+". The
            right side drives ``mu``.
        formulas
            A right side for any parameter, as in ``{"sigma": "C(regime)"}``. A parameter that must
            be positive gets a log link, and one between two bounds a logit link.
        groups
            Labels, or the name of a column of them.
        """
        response, sides, environment = read_formulas(formula, formulas, data, cls.equation.names)
        sample = _read(response, dt, data[groups] if isinstance(groups, str) else groups)
        rows = data if sample.positions is None else data.iloc[sample.positions]
        model, design = object.__new__(cls), Design.learn(sides, rows, environment)
        model._bind(sample, dt, approx, observed, noise, design if sides else None)
        return model

    def _bind(
        self,
        sample: Sample | None,
        dt: Any,
        approx: Approx,
        observed: Sequence[str] | None,
        noise: bool,
        design: Design | None = None,
    ) -> None:
        kind = type(self)
        if not hasattr(kind, "equation"):
            raise TypeError(
                f"{kind.__name__} has no equation. Subclass it, and declare drift, diffusion and "
                "parameters."
            )
        terms = design.terms if design else None
        equation = adapt(kind.__name__, kind.equation, sample, observed, noise, terms)
        if not (isinstance(approx, str) and approx == "auto"):
            resolve(approx, equation)
        self._attach(equation, sample, dt, approx, design)
        if sample is not None:
            # It is raised at first use, since rolling windows can go around a bad value.
            self._fault = checks.find_fault(kind.__name__, equation, sample)
            self._given_dt = None if dt is None else sample.step

    def _attach(
        self,
        equation: Equation,
        sample: Sample | None,
        dt: Any,
        approx: Approx,
        design: Design | None,
    ) -> None:
        self.equation, self.approx = equation, approx
        self.dt = dt if sample is None else sample.steps
        self.terms = design.terms if design else {}
        self.fixed = {name: value for name, value in self.fixed.items() if name not in self.terms}
        self._observations = None if sample is None else Observations(equation, sample, design)
        #: The likelihood of a fit, with the route and the resolution that it used.
        self._pinned: Likelihood | None = None
        super().__init__(Labels(equation, sample))
        self.nparams = len(equation.names)

    def _handle_data(self, endog: Labels, *_: Any, **__: Any) -> Labels:
        return endog

    @property
    def param_names(self) -> list[str]:
        return list(self.equation.names)

    @property
    def observations(self) -> Observations:
        if self._fault:
            raise ValueError(self._fault)
        if self._observations is None:
            raise ValueError(
                f"This {type(self).__name__} has no data: it was made without any, or "
                f"remove_data() was called. Use {type(self).__name__}(data, dt=...)."
            )
        return self._observations

    @property
    def sample(self) -> Sample:
        """The observations in time order, and their clock."""
        return self.observations.sample

    def loglike(self, params: Any) -> float:
        """The log-likelihood given the first observation; -inf outside the parameters' region."""
        value = self._evaluate(Likelihood.value, params, -np.inf, ())
        return float(value + np.sum(self.observations.log_jacobian()))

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
        read_start(equation, starts, n, "x")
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
        params, (path, timing) = (
            read_params(self.equation, params, self.fixed),
            self.observations.layout,
        )
        if form_of(self.equation).broken_rule(params):
            return np.full([timing.n if axis == "n" else len(params) for axis in shape], outside)
        return method(self._likelihood(params, path, timing), params, path, timing)

    def _moments(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The conditional mean and variance of the data, in levels and in its own columns."""
        equation, layout = self.equation, self.observations.layout
        likelihood = self._pinned or self._coarsest(self.approx)
        mean, variance = conditional_moments(likelihood, params, *layout)
        if any(equation.logged):
            logged = np.array(equation.logged)[:, None]
            level = np.exp(np.where(logged, mean + variance / 2, 0))
            mean = np.where(logged, level, mean)
            variance = np.where(logged, level**2 * np.expm1(variance * logged), variance)
        return self.observations.as_columns(mean), self.observations.as_columns(variance)


def _read(endog: Any, dt: Any, groups: Any) -> Sample:
    return read_sample(endog, dt) if groups is None else read_groups(endog, dt, groups)
