"""The statsmodels face of an equation: it checks what users pass, and delegates."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.base.model import GenericLikelihoodModel

from sdemodels.approx.auto import Auto
from sdemodels.approx.base import TransitionApprox
from sdemodels.approx.choice import freeze, resolve
from sdemodels.equation import Equation, Timing, declare, form_of
from sdemodels.equation.parameters import read_fixed, read_params, require_valid
from sdemodels.estimation import checks, optimiser
from sdemodels.estimation.covariance import read_options
from sdemodels.estimation.estimate import conclude
from sdemodels.estimation.external import external_start
from sdemodels.estimation.fit import MAXITER, Estimator
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.estimation.routes import concrete
from sdemodels.exceptions import read_alpha, read_count
from sdemodels.inference.monte_carlo import MonteCarlo, monte_carlo
from sdemodels.inference.refits import Experiment
from sdemodels.labels import Labels
from sdemodels.results import SDEResults, SDEResultsWrapper, unsupported
from sdemodels.sample import Sample, read_sample, read_step
from sdemodels.simulation import paths
from sdemodels.simulation.replicates import Seed
from sdemodels.simulation.simulator import Simulator

Approx = str | TransitionApprox
DECLARATIONS = ("states", "drift", "diffusion", "parameters", "support", "transforms")


class SDEModel(GenericLikelihoodModel):
    """A stochastic differential equation, dx = drift dt + diffusion dW, and data to fit it to.

    Declare a model by subclassing. ``drift`` and ``diffusion`` are text, and ``parameters`` gives
    the order and bounds. ``support``, ``transforms``, ``fixed`` and ``start_params`` are optional.

    Parameters
    ----------
    endog
        The observations: a list, array, Series or DataFrame. Leave it out to simulate, or to
        evaluate densities.
    dt
        The length of one step, or an array with one entry between each two rows. With dates it may
        be left out, and time is then in years.
    approx
        How to compute the transition density: a name, or a ``TransitionApprox``.

    Examples
    --------
    >>> from math import inf
    >>> class SineVolatility(SDEModel):
    ...     drift = "kappa * (mu - x)"
    ...     diffusion = "1 + a / 2 * sin(x)"
    ...     parameters = {"kappa": (0, inf), "mu": (-inf, inf), "a": (0, inf)}
    >>> path = SineVolatility(dt=0.01).simulate([0.5, 2, 1.5], 5000, rng=0)
    >>> results = SineVolatility(path, dt=0.01).fit()
    >>> print(results.params[2].round(1))
    1.5
    """

    states: ClassVar[Sequence[str]] = ("x",)
    drift: ClassVar[Any] = None
    diffusion: ClassVar[Any] = None
    parameters: ClassVar[Mapping[str, tuple[float, float]]] = {}
    support: ClassVar[Any] = (-math.inf, math.inf)
    transforms: ClassVar[Mapping[str, str]] = {}
    fixed: ClassVar[Mapping[str, float]] = {}
    equation: ClassVar[Equation]

    def __init_subclass__(cls) -> None:
        if cls.drift is not None and cls.diffusion is not None:
            cls.equation = declare(cls.__name__, **{n: getattr(cls, n) for n in DECLARATIONS})
            read_fixed(cls.equation, cls.fixed, None)

    def __init__(
        self, endog: Any = None, dt: ArrayLike | None = None, *, approx: Approx = "auto"
    ) -> None:
        name = type(self).__name__
        if not hasattr(self, "equation"):
            raise TypeError(
                f"{name} has no equation. Subclass it, and declare drift, diffusion and parameters."
            )
        if len(self.equation.states) > 1:
            raise NotImplementedError(f"{name} has several states, and only one is supported.")
        if not (isinstance(approx, str) and approx == "auto"):
            resolve(approx, self.equation)
        sample = None if endog is None else read_sample(endog, dt)
        if sample is not None:
            checks.check_support(name, self.equation, sample)
        self._attach(sample, read_step(dt) if sample is None else sample.steps, approx)

    def _attach(self, sample: Sample | None, dt: float | np.ndarray, approx: Approx) -> None:
        self.dt, self.approx = dt, approx
        self._pinned: Likelihood | None = None
        super().__init__(Labels(self.equation, sample))
        self.nparams = len(self.equation.names)

    def _handle_data(self, endog: Labels, *_: Any, **__: Any) -> Labels:
        return endog

    @property
    def param_names(self) -> list[str]:
        return list(self.equation.names)

    @property
    def sample(self) -> Sample:
        """The observations in time order, and their clock."""
        if self.data.sample is None:
            raise ValueError(
                f"This {type(self).__name__} has no data: it was made without any, or "
                f"remove_data() was called. Use {type(self).__name__}(data, dt=...)."
            )
        return self.data.sample

    @property
    def start_params(self) -> np.ndarray:
        """The automatic start. Declare or assign it to add a start of your own."""
        if "_start_params" in vars(self):
            return self._start_params
        fixed = read_fixed(self.equation, self.fixed, None)
        return checks.first_guess(self._estimator("euler", fixed), *self._observed())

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
        path, timing = self._observed()
        covariance = read_options(cov_type, cov_kwds, timing.n)
        chosen = resolve(self.approx if approx is None else approx, equation)
        estimator = self._estimator(chosen, held, read_count("maxiter", maxiter, least=0))

        declared = type(self).start_params is not SDEModel.start_params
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
            start = form_of(equation).working(params)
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
        vars(model).update(vars(self), approx=chosen, _pinned=likelihood)
        return SDEResultsWrapper(SDEResults(model, estimate, held, method))

    def loglike(self, params: Any) -> float:
        """The log-likelihood given the first observation; -inf outside the parameters' region."""
        value = self._evaluate(Likelihood.value, params, -np.inf, ())
        return float(value + np.sum(self._log_jacobian()))

    def loglikeobs(self, params: Any) -> np.ndarray:
        """The log density of each transition."""
        rows = self._evaluate(Likelihood.rows, params, -np.inf, ("n",))
        return rows + self._log_jacobian() if any(self.equation.logged) else rows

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

    def logpdf(self, params: Any, y: ArrayLike, x: ArrayLike, *, t: ArrayLike = 0.0) -> Any:
        """The log density of moving from ``x`` at time ``t`` to ``y``, over one step. Broadcasts.

        >>> from sdemodels import CIR
        >>> print(CIR(dt=1 / 252).logpdf([0.5, 0.05, 0.02], y=0.0501, x=0.05).round(6))
        7.192092
        """
        equation, params = self.equation, self._valid(params)
        step = self.dt if self.data.sample is None else self.sample.step
        ends, starts, times, steps = np.broadcast_arrays(y, x, t, step)
        levels = np.concatenate([starts.ravel(), ends.ravel()], dtype=float)[None]
        n, (low, high) = ends.size, equation.level_support[0]
        paths.read_start(equation, levels[:, :n], n, "x")
        timing = Timing.of(
            step if isinstance(step, float) else steps.ravel(),
            times.ravel().astype(float) if equation.timed else None,
            n,
            lag=n,
        )
        path = equation.to_states(levels)
        rows = self._likelihood(params, path, timing, settle=True).rows(params, path, timing)
        rows = (rows + np.nan_to_num(equation.log_jacobian(path[:, n:]))).reshape(ends.shape)
        return np.where(np.isnan(rows) & ((ends <= low) | (ends >= high)), -np.inf, rows)[()]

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
        rng: Seed = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> np.ndarray:
        """Draw paths, as an array ``(nsimulations[, repetitions])`` whose first row is ``x0``.

        Parameters
        ----------
        x0
            The start, or one for each repetition. By default the first observation, or without
            data the level where the drift is zero.
        scheme
            "exact", "milstein" or "euler". "auto" is exact where the law is known, and otherwise
            takes adaptive second-order substeps.
        substeps
            How many steps the scheme takes between two rows.
        shocks
            Standard normals of shape ``((nsimulations - 1) * substeps[, repetitions])``, to couple
            runs. With them, "auto" is Milstein's scheme unless the law is Gaussian or lognormal.
        rng, n_jobs, progress
            A seed or a Generator; the threads to use, by default all; and whether a long run shows
            a progress bar.
        """
        params, rows = self._valid(params), read_count("nsimulations", nsimulations)
        paths.check_size(rows, len(self.equation.states), 1)
        steps, times = self._clock(rows - 1)
        timing = Timing.of(steps, times if self.equation.timed else None, rows - 1)
        options: dict[str, Any] = {"scheme": scheme, "substeps": substeps, "shocks": shocks}
        options |= {"repetitions": repetitions, "rng": rng, "n_jobs": n_jobs, "progress": progress}
        return paths.simulate(self.equation, params, timing, self._x0(params, x0), **options)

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

        ``approx`` may be a list, whose members all see the same paths. ``cov_type`` and ``alpha``
        define the intervals whose coverage is reported. The rest is as in ``simulate`` and ``fit``.
        """
        equation, params = self.equation, self._valid(params)
        held = read_fixed(equation, self.fixed, fixed)
        nobs = read_count("nobs", nobs, least=len(params) - len(held) + 1)
        paths.check_size(nobs + 1, len(equation.states), 1)
        wanted = self.approx if approx is None else approx
        several = isinstance(wanted, list | tuple)
        choices: Any = wanted if several else [wanted]
        estimators = [self._estimator(choice, held) for choice in choices]
        substeps = None if substeps is None else read_count("substeps", substeps)
        experiment = Experiment(
            Simulator.choose(equation, params, scheme, substeps),
            paths.read_start(equation, self._x0(params, x0)),
            *self._clock(nobs),
            estimators,
            read_options(cov_type, None, nobs),
        )
        labels = [c if isinstance(c, str) else c.name for c in choices] if several else None
        return monte_carlo(
            experiment, labels, reps, read_alpha(alpha), rng=rng, n_jobs=n_jobs, progress=progress
        )

    def predict(self, params: Any) -> np.ndarray:
        """The mean of each observation, given the one before it."""
        return self._moments(self._valid(params))[0]

    from_formula = classmethod(unsupported("from_formula", "Pass the series to the constructor."))
    expandparams = unsupported("expandparams", "Use fit(fixed=...); params always holds them all.")
    reduceparams = unsupported("reduceparams", "Use fit(fixed=...); params always holds them all.")
    hessian_factor = unsupported("hessian_factor", "Use hessian().")

    def _valid(self, params: Any) -> np.ndarray:
        return require_valid(self.equation, read_params(self.equation, params, self.fixed))

    def _observed(self) -> tuple[np.ndarray, Timing]:
        sample = self.sample
        times = sample.times[:-1] if self.equation.timed else None
        timing = Timing.of(sample.steps, times, sample.values.shape[1] - 1)
        return self.equation.to_states(sample.values), timing

    def _log_jacobian(self) -> Any:
        return self.equation.log_jacobian(self._observed()[0][:, 1:])

    def _estimator(
        self, approx: Approx, held: dict[str, float], maxiter: int = MAXITER
    ) -> Estimator:
        equation = self.equation
        frozen = freeze(resolve(approx, equation), equation)
        likelihood = Likelihood.coarsest(equation, frozen)
        fixed = tuple((equation.names.index(name), value) for name, value in held.items())
        return Estimator(likelihood, fixed, maxiter)

    def _likelihood(
        self, params: np.ndarray, path: np.ndarray, timing: Timing, *, settle: bool = False
    ) -> Likelihood:
        """A fitted model keeps the resolution of its fit; any other finds one that is enough."""
        likelihood = self._pinned or self._estimator(self.approx, {}).likelihood
        if self._pinned and not settle:
            return likelihood
        return concrete(likelihood, params, path, timing).settled(params, path, timing)

    def _evaluate(
        self, method: Callable, params: Any, outside: float, shape: tuple[str, ...]
    ) -> Any:
        params, (path, timing) = read_params(self.equation, params, self.fixed), self._observed()
        if form_of(self.equation).broken_rule(params):
            return np.full([timing.n if axis == "n" else len(params) for axis in shape], outside)
        return method(self._likelihood(params, path, timing), params, path, timing)

    def _moments(self, params: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The conditional mean and variance of the data, in levels."""
        likelihood = self._pinned or self._estimator(self.approx, {}).likelihood
        mean, variance = likelihood.moments(params, *self._observed())
        if self.equation.logged[0]:
            mean = np.exp(mean + variance / 2)
            variance = mean**2 * np.expm1(variance)
        return mean, variance

    def _clock(self, n: int) -> tuple[float | np.ndarray, np.ndarray]:
        """The lengths and beginnings of n transitions: the sample's own, then regular ones."""
        steps, sample = self.dt, self.data.sample
        if sample is None:
            steps = steps if isinstance(steps, float) else read_step(steps, n)
            return steps, np.cumsum(np.broadcast_to(steps, n)) - steps
        beyond = max(n + 1 - sample.values.shape[1], 0)
        if not isinstance(steps, float):
            steps = np.concatenate([steps, np.full(beyond, sample.step)])[:n]
        return steps, np.concatenate([sample.times, sample.future(beyond)[1] if beyond else []])[:n]

    def _x0(self, params: np.ndarray, x0: ArrayLike | None) -> ArrayLike:
        if x0 is not None:
            return x0
        sample = self.data.sample
        return paths.resting_point(self.equation, params) if sample is None else sample.values[:, 0]
