"""The base class of every model."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.base.model import GenericLikelihoodModel

from sdemodels.api.labels import Labels
from sdemodels.api.results import SDEResults, SDEResultsWrapper
from sdemodels.estimation.covariance import CovarianceType
from sdemodels.estimation.fitting import first_guess, fit_dataset, read_start
from sdemodels.estimation.plan import MAXITER, FitPlan, by_position, plan_for
from sdemodels.estimation.record import Fit
from sdemodels.exceptions import unsupported
from sdemodels.inference import batch_samples
from sdemodels.inference.batches import Batch, BatchResults
from sdemodels.inference.long_data import column_or_values, split_groups, wide_table
from sdemodels.inference.monte_carlo import MonteCarlo, layout_for, monte_carlo
from sdemodels.inference.refits import Experiment, Refit
from sdemodels.likelihood.binding import Formulas, Rows, bind
from sdemodels.likelihood.data_checks import check_enough
from sdemodels.likelihood.dataset import Dataset, Exog, SampleFacts, as_data, no_data
from sdemodels.likelihood.densities import transition_logpdf
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.likelihood.matching import ColumnOptions, unit_of_rates
from sdemodels.likelihood.routes import Candidates, Method, likelihood_at, moments_at
from sdemodels.likelihood.variables import counted
from sdemodels.options import read_alpha, read_count
from sdemodels.prediction.predictive import Predictive
from sdemodels.sample import Sample, Timing, read_step
from sdemodels.sample.design import read_formulas
from sdemodels.sample.frames import as_frame
from sdemodels.simulation import paths
from sdemodels.simulation.origins import Origin
from sdemodels.simulation.replicates import RunOptions, Seed
from sdemodels.simulation.simulator import Simulator
from sdemodels.specification import ModelSpec, declare
from sdemodels.specification.declaration import refuse_near_misses
from sdemodels.specification.jumps import Jumps
from sdemodels.specification.values import (
    FixedLike,
    ParamsLike,
    read_fixed,
    read_params,
    require_valid,
)
from sdemodels.transitions.base import TransitionApprox
from sdemodels.transitions.registry import Approx, strategies_for

DECLARATIONS = (
    *("states", "drift", "diffusion", "parameters", "support", "transforms", "definitions"),
    *("covariates", "observations", "initial", "short_rate", "log_spot", "pricing_drift"),
    "jumps",
)
Bounds = tuple[float, float]
Initial = Mapping[str, float | str] | float | str | None
Noise = bool | str | Sequence[str] | ArrayLike | None


class SDEModel(GenericLikelihoodModel):
    """A stochastic differential equation, dx = drift dt + diffusion dW, and data to fit it to.

    Declare a model by subclassing. ``drift`` and ``diffusion`` are text, and ``parameters`` gives
    the order and bounds. These are optional: ``jumps``, ``states``, ``support``, ``transforms``,
    ``definitions``, ``covariates``, ``observations``, ``initial``, ``short_rate``, ``log_spot``,
    ``pricing_drift``, ``fixed`` and ``start_params``.

    Parameters
    ----------
    endog : list, ndarray, Series or DataFrame, optional
        The observations. Leave them out to simulate, or to evaluate densities. Columns named after
        states or observations are matched by name, and others by position. A state without a
        column is hidden. In a polars frame, a column of dates serves as the index.
    dt : float or array_like, optional
        The length of one step, or an array with one entry between each two rows. With dates it may
        be left out, and time is then in years.
    times : array_like, optional
        Each row's time, as a number or a date, in place of the index. Rows are sorted by it, and
        with ``noise`` a time may be repeated.
    approx : str or TransitionApprox, default "auto"
        How to compute the transition density. The default seeks the true one.
    groups : array_like, optional
        A label for each row. Each group is a path of its own, and all share the parameters.
    observed : list of str, optional
        The states or observations that the columns hold.
    noise : bool, "shared", list of str or array_like, optional
        Gaussian measurement error: True for every column, a list of columns, "shared" for one
        size for all, or known standard deviations by column, row or entry. Each estimated size is
        a parameter ``noise_<column>``. The error is added to the logarithm of a transformed state
        or of a futures price. By default, only columns with maturities have one.
    exog : DataFrame, dict or array_like, optional
        The declared ``covariates``, with a row for each row of ``endog``.
    covariates_at : {"start", "end", "linear"}, default "start"
        The value of a covariate within a step.
    initial : dict or str, optional
        For each state: a number, an expression, a law, "stationary" or "unknown". One word serves
        all states. It takes the place of the declared ``initial``.
    maturities : array_like, optional
        Years to run: one for each column, or a table shaped as ``endog``. The columns are then
        zero-coupon yields, or futures prices if the model has a ``log_spot``.
    units : {"percent", "decimal"}, optional
        The units of yields. They may be left out if the largest is between 1 and 100 in size.
    coupons : int, optional
        The payments in a year, which says that the yields are par yields.

    Attributes
    ----------
    spec : ModelSpec
        All that the model says. The class has it as declared, and an instance as its data see it.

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
    drift: ClassVar[str | Sequence[str] | None] = None
    diffusion: ClassVar[str | Sequence[Sequence[str]] | None] = None
    jumps: ClassVar[Jumps | Sequence[Jumps] | None] = None
    parameters: ClassVar[Mapping[str, Bounds]] = {}
    support: ClassVar[Bounds | Mapping[str, Bounds]] = (-math.inf, math.inf)
    transforms: ClassVar[Mapping[str, str]] = {}
    definitions: ClassVar[Mapping[str, str]] = {}
    covariates: ClassVar[Sequence[str]] = ()
    observations: ClassVar[Mapping[str, str] | str | None] = None
    initial: ClassVar[Initial] = None
    short_rate: ClassVar[str | None] = None
    log_spot: ClassVar[str | None] = None
    pricing_drift: ClassVar[str | Sequence[str] | None] = None
    fixed: Mapping[str, float] = {}
    spec: ModelSpec
    #: Other declarations, among which an option of the constructor chooses.
    _variants: ClassVar[Mapping[object, Mapping[str, object]]] = {}
    _start_params: ParamsLike | None = None

    def __init_subclass__(cls) -> None:
        known = (*DECLARATIONS, "fixed", "start_params")
        for base in cls.__mro__:
            if base is cls or not (issubclass(base, SDEModel) or base in SDEModel.__mro__):
                refuse_near_misses(cls.__name__, vars(base), known)
        if vars(cls).keys() & {"states", "transforms"} and "short_rate" not in vars(cls):
            # Where the short rate was simply the state, it does not pass to another kind of state.
            cls.short_rate = None if cls.short_rate == "x" else cls.short_rate
        if cls.drift is not None and cls.diffusion is not None:
            cls.spec = declare(cls.__name__, **{name: getattr(cls, name) for name in DECLARATIONS})
            read_fixed(cls.spec, cls.fixed, None)
        for value in vars(cls).get("_variants", ()):  # A pickle finds them only if they exist.
            cls._variant(value)

    def __init__(
        self,
        endog: ArrayLike | None = None,
        dt: ArrayLike | None = None,
        *,
        times: ArrayLike | None = None,
        approx: Approx = "auto",
        groups: ArrayLike | None = None,
        observed: Sequence[str] | None = None,
        noise: Noise = None,
        exog: Exog = None,
        covariates_at: str = "start",
        initial: Initial = None,
        maturities: ArrayLike | None = None,
        units: str | None = None,
        coupons: int | None = None,
    ) -> None:
        rows = Rows(endog, dt, times, groups)
        columns = ColumnOptions(observed, noise, maturities, units, coupons)
        self._read(rows, exog, columns, initial, covariates_at, approx)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: pd.DataFrame,
        dt: ArrayLike | None = None,
        *,
        times: ArrayLike | str | None = None,
        formulas: Mapping[str, str] | None = None,
        approx: Approx = "auto",
        groups: ArrayLike | str | None = None,
        observed: Sequence[str] | None = None,
        noise: Noise = None,
        covariates_at: str = "start",
        initial: Initial = None,
        maturities: ArrayLike | None = None,
        units: str | None = None,
        coupons: int | None = None,
    ) -> Self:
        """Make a model whose parameters follow covariates.

        Parameters
        ----------
        formula : str
            A patsy formula, as in "rate ~ inflation". The left side names the column, or several
            joined by "+". The right side drives ``mu``.
        data : DataFrame
            The observations and the covariates.
        dt : float or array_like, optional
            The step, as in the constructor.
        times : array_like or str, optional
            Each row's time, or the name of a column of them.
        formulas : dict, optional
            A right side for any parameter, as in ``{"sigma": "C(regime)"}``. A parameter that must
            be positive gets a log link, and one between two bounds a logit link.
        approx : str or TransitionApprox, default "auto"
            How to compute the transition density.
        groups : array_like or str, optional
            A label for each row, or the name of a column of them.
        observed, noise, covariates_at, initial, maturities, units, coupons : optional
            As in the constructor. Any declared ``covariates`` are columns of ``data``.

        Returns
        -------
        SDEModel
            The model, with coefficients named as ``mu.Intercept`` and ``mu.inflation`` are.

        Examples
        --------
        >>> from statsmodels.datasets import macrodata
        >>> from sdemodels import Vasicek
        >>> Vasicek.from_formula("tbilrate ~ infl", macrodata.load().data, dt=1 / 4).param_names
        ['kappa', 'mu.Intercept', 'mu.infl', 'sigma']
        """
        data = as_frame(data, is_timed=times is not None, keeps_dates=True)
        response, sides, variables = read_formulas(formula, formulas, data, cls._declared().names)
        times, groups = (
            column_or_values(data, "times", times),
            column_or_values(data, "groups", groups),
        )
        model, rows = cls._blank(), Rows(response, dt, times, groups)
        columns = ColumnOptions(observed, noise, maturities, units, coupons)
        model._read(rows, data, columns, initial, covariates_at, approx, Formulas(sides, variables))
        return model

    @property
    def param_names(self) -> list[str]:
        """The names of the parameters, in order."""
        return list(self.spec.names)

    @property
    def sample(self) -> Sample:
        """The observations in time order, and their clock."""
        return self._data.sample

    @property
    def start_params(self) -> ParamsLike:
        """The automatic start. Declare or assign it to add a start of your own."""
        if self._start_params is not None:
            return self._start_params
        return first_guess(self._plan("auto", read_fixed(self.spec, self.fixed, None)), self._data)

    @start_params.setter
    def start_params(self, values: ParamsLike) -> None:
        self._start_params = values

    def fit(
        self,
        start_params: ParamsLike | None = None,
        *,
        approx: Approx | None = None,
        fixed: FixedLike = None,
        cov_type: str = "robust",
        cov_kwds: Mapping[str, object] | None = None,
        method: str | None = None,
        maxiter: int = MAXITER,
        disp: bool = False,
        callback: Callable | None = None,
        full_output: bool = True,
    ) -> SDEResultsWrapper:
        """Estimate the parameters by maximum likelihood. The model is left as it is.

        Parameters
        ----------
        start_params : array_like or dict, optional
            A start to try before the automatic ones. The highest maximum wins. A dict may give
            only some of the parameters.
        approx : str or TransitionApprox, optional
            The approximation, if not the model's.
        fixed : dict, optional
            Values to hold, by name. None frees a parameter that the model holds by default.
        cov_type : {"robust", "nonrobust", "opg", "HAC", "cluster"}, default "robust"
            The sandwich, the inverse Hessian, the outer product of the scores, Newey and West's, or
            the sandwich clustered by ``groups``.
        cov_kwds : dict, optional
            For "HAC": ``maxlags``, ``kernel`` and ``use_correction``. For "cluster": the last.
        method : str, optional
            One of statsmodels' optimisers to run first. The compiled optimiser then finishes and
            verifies the answer.
        maxiter : int, default 300
            The most iterations from any one start.
        disp : bool, default False
            Whether to print how the optimisation ended.
        callback : callable, optional
            A function to call with each iterate of ``method``.
        full_output : bool, default True
            This has no effect, as in statsmodels.

        Returns
        -------
        SDEResults
            The estimates, labelled if the data are.

        Examples
        --------
        >>> from statsmodels.datasets import macrodata
        >>> from sdemodels import Vasicek
        >>> Vasicek(macrodata.load().data["tbilrate"], dt=1 / 4).fit(fixed={"mu": 5.0})
        <Vasicek results: kappa=0.1726, mu=5, sigma=1.76; llf=-256.521>
        """
        data, held = self._data, read_fixed(self.spec, self.fixed, fixed)
        check_enough(data.spec, data.sample, len(self.spec.parameters) - len(held))
        covariance = CovarianceType.read(cov_type, cov_kwds, data.timing.n, data)
        approx = self.approx if approx is None else approx
        plan = self._plan(approx, held, read_count("maxiter", maxiter, least=0))
        if start_params is None:
            is_declared = type(self).start_params is not SDEModel.start_params
            start_params = self.start_params if is_declared else self._start_params
        start = None if start_params is None else read_start(plan, data, start_params, held)

        fit = fit_dataset(plan, data, covariance, start, method, callback)
        if isinstance(approx, TransitionApprox):
            fit = fit._replace(approx=approx)
        if disp:
            ending = "Converged" if fit.estimate.converged else "Failed to converge"
            print(f"{ending} after {fit.estimate.iterations} iterations; llf {fit.llf:.6f}.")
        return SDEResultsWrapper(SDEResults(self, fit))

    def fit_rolling(
        self,
        window: int,
        step: int = 1,
        *,
        expanding: bool = False,
        approx: Approx | None = None,
        fixed: FixedLike = None,
        cov_type: str = "robust",
        cov_kwds: Mapping[str, object] | None = None,
        maxiter: int = MAXITER,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> BatchResults:
        """Fit each run of so many observations, on the whole series' clock.

        Parameters
        ----------
        window : int
            The observations in each fit.
        step : int, default 1
            The rows from one window to the next.
        expanding : bool, default False
            Whether every window begins at the first row. ``window`` is then the shortest.
        approx, fixed, cov_type, cov_kwds, maxiter : optional
            As in ``fit``.
        n_jobs : int, optional
            The threads to use, by default all.
        progress : bool, default True
            Whether a long run shows a progress bar.

        Returns
        -------
        BatchResults
            A row for each window, labelled by its end. One that cannot be fitted has NaN and a
            ``reason``.
        """
        data = self._unchecked_data
        window, step = read_count("window", window, least=2), read_count("step", step)
        batch_samples.require_window(data, window, expanding)
        batch = self._batch(window, approx, fixed, cov_type, cov_kwds, maxiter)
        return batch_samples.fit_windows(
            batch, data, window, step, RunOptions(None, n_jobs, progress), expanding
        )

    @classmethod
    def fit_each(
        cls,
        frame: pd.DataFrame | ArrayLike,
        dt: ArrayLike | None = None,
        *,
        groups: ArrayLike | str | None = None,
        times: ArrayLike | str | None = None,
        noise: bool = False,
        exog: Exog = None,
        covariates_at: str = "start",
        initial: Initial = None,
        approx: Approx | None = None,
        fixed: FixedLike = None,
        cov_type: str = "robust",
        cov_kwds: Mapping[str, object] | None = None,
        maxiter: int = MAXITER,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> BatchResults:
        """Fit the model to each column of a table, or to each group of its rows.

        Parameters
        ----------
        frame : DataFrame or array_like
            A column for each series. Each is taken as the model's first state. With ``groups``,
            it is long data, as the constructor takes them.
        dt : float or array_like, optional
            The step, as in the constructor.
        groups, times : array_like or str, optional
            Each row's label and its time, or the names of columns of them.
        noise : bool, default False
            Whether each series has Gaussian measurement error.
        exog, covariates_at, initial : optional
            As in the constructor. They serve every series. Long data may hold the covariates.
        approx, fixed, cov_type, cov_kwds, maxiter : optional
            As in ``fit``.
        n_jobs : int, optional
            The threads to use, by default all.
        progress : bool, default True
            Whether a long run shows a progress bar.

        Returns
        -------
        BatchResults
            A row for each column or group. One that cannot be fitted has NaN and a ``reason``.
        """
        run, columns = RunOptions(None, n_jobs, progress), ColumnOptions(noise=noise)

        def batch_for(rows: Rows, covariates: Exog) -> tuple[Batch, Dataset]:
            model = cls._blank()
            model._read(rows, covariates, columns, initial, covariates_at, "auto")
            batch = model._batch(
                np.shape(rows.endog)[0], approx, fixed, cov_type, cov_kwds, maxiter
            )
            return batch, model._unchecked_data

        if groups is not None:
            parts, labels = split_groups(frame, dt, groups, times, exog, cls._declared().covariates)
            return batch_samples.fit_bound(batch_for, parts, labels, run)
        table = wide_table(frame, times)
        rows = batch_samples.bare_rows(table)
        steps = None if dt is None else read_step(dt, len(table) - 1)
        if cls._declared().is_bare and initial is None and exog is None and times is None:
            model = cls(rows, steps, observed=cls._declared().states[:1], noise=noise)
            if not model.spec.observation.has_closes:
                batch = model._batch(len(table), approx, fixed, cov_type, cov_kwds, maxiter)
                return batch_samples.fit_columns(batch, table, steps, run)
        clock = None if times is None else table.index
        parts = [(Rows(series.rename(None), steps, clock), exog) for _, series in table.items()]
        return batch_samples.fit_bound(batch_for, parts, table.columns, run)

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

    def simulate(
        self,
        params: ParamsLike,
        nsimulations: int,
        *,
        x0: ParamsLike | None = None,
        repetitions: int | None = None,
        scheme: str = "auto",
        substeps: int | None = None,
        shocks: ArrayLike | None = None,
        exog: Exog = None,
        states: bool = False,
        measure: str = "real",
        discount: bool = False,
        units: str | None = None,
        rng: Seed = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> np.ndarray:
        """Draw paths of the model.

        Parameters
        ----------
        params : array_like or dict
            The parameters, in order or by name.
        nsimulations : int
            The number of rows, of which the first is ``x0``.
        x0 : array_like or dict, optional
            The first row, or one for each repetition. By default it is drawn from a complete
            ``initial``. Else it is the first observation, with hidden states drawn from the filter;
            without data, a state that ``initial`` leaves open is where its drift is zero.
        repetitions : int, optional
            The number of paths. Without it there is one, and no axis for them.
        scheme : {"auto", "equation", "exact", "milstein", "euler"}, default "auto"
            The default is exact where the law is known, and otherwise takes short substeps of
            second order. With a strategy of your own it draws from that, and "equation" does not.
        substeps : int, optional
            How many steps the scheme takes between two rows.
        shocks : array_like, optional
            Standard normals of shape ``((nsimulations - 1) * substeps[, sources][, repetitions])``,
            to couple runs.
        exog : DataFrame or dict, optional
            The covariates of any rows beyond the sample's, or without data those of every row.
        states : bool, default False
            Whether to give the states without error. Otherwise the paths are as they would be
            measured: where columns are not states, they are those of the columns.
        measure : {"real", "pricing"}, default "real"
            Whether the states move by their ``drift``, or by their ``pricing_drift``.
        discount : bool, default False
            Whether to add, after the states or columns, exp(-integral of the ``short_rate``).
        units : {"percent", "decimal"}, optional
            Those of the short rate, if the model was not told them and they are in doubt.
        rng : int or Generator, optional
            A seed, which gives the same paths for any ``n_jobs``.
        n_jobs : int, optional
            The threads to use, by default all.
        progress : bool, default True
            Whether a long run shows a progress bar.

        Returns
        -------
        ndarray
            Levels, of shape ``(nsimulations[, states][, repetitions])``.

        Examples
        --------
        >>> from sdemodels import CIR
        >>> CIR(dt=1 / 12).simulate([0.5, 0.04, 0.1], 120, x0=0.03, repetitions=10, rng=0).shape
        (120, 10)
        """
        values, rows = self._valid(params), read_count("nsimulations", nsimulations)
        timing = paths.timing_for(self.spec, self._clock, rows, exog)
        sample = self.sample if self._has_data else None
        unit = unit_of_rates(self.spec, units, sample) if discount else None
        options = paths.PathOptions(repetitions, scheme, substeps, shocks, states, measure, unit)
        origin, run = self._origin(values, x0, timing), RunOptions(rng, n_jobs, progress)
        return paths.simulate(self.spec, values, timing, origin, options, run, self._own_method)

    def monte_carlo(
        self,
        params: ParamsLike,
        nobs: int,
        *,
        x0: ParamsLike | None = None,
        reps: int = 500,
        approx: Approx | Sequence[Approx] | None = None,
        fixed: FixedLike = None,
        cov_type: str = "robust",
        alpha: float = 0.05,
        scheme: str = "auto",
        substeps: int | None = None,
        exog: Exog = None,
        rng: Seed = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> MonteCarlo:
        """Simulate many paths, and fit the model to the states of each that it observes.

        Parameters
        ----------
        params : array_like or dict
            The true parameters.
        nobs : int
            The transitions in each path, and its first row if ``initial`` makes that count.
        x0 : array_like or dict, optional
            The first row, as in ``simulate``.
        reps : int, default 500
            The number of paths.
        approx : str, TransitionApprox or list of them, optional
            The approximation, if not the model's. Those in a list all see the same paths.
        fixed : dict, optional
            Values to hold in the fits. What the model holds by default is held at the truth.
        cov_type : str, default "robust"
            The covariance behind the intervals whose coverage is reported.
        alpha : float, default 0.05
            Those intervals should cover with probability 1 - alpha.
        scheme, substeps, exog, rng, n_jobs, progress : optional
            As in ``simulate``.

        Returns
        -------
        MonteCarlo
            Every estimate, and a table of bias, spread and coverage.
        """
        values, clock = self._valid(params), self._clock
        truth = dict(zip(self.spec.names, values, strict=True))
        held = read_fixed(self.spec, {name: truth[name] for name in self.fixed}, fixed)
        nobs = read_count("nobs", nobs, least=len(values) - len(held) + 1)
        timing, missing = layout_for(self.spec, clock, nobs, exog)

        approx, labels = self.approx if approx is None else approx, None
        is_list = isinstance(approx, list | tuple)
        choices = cast(Sequence[Approx], approx if is_list else [approx])
        covariance = CovarianceType.read(cov_type, None, nobs)
        terms = counted(self.spec, timing)
        refits = [Refit(self._plan(choice, held), terms, covariance) for choice in choices]
        if is_list:
            labels = [choice if isinstance(choice, str) else choice.name for choice in choices]
        simulator = Simulator.choose(self.spec, values, scheme, substeps, method=self._own_method)
        experiment = Experiment(
            simulator, self._origin(values, x0, timing), timing, refits, missing
        )
        run = RunOptions(rng, n_jobs, progress)
        return monte_carlo(experiment, labels, reps, read_alpha(alpha), run)

    expandparams = unsupported("expandparams", "Use fit(fixed=...); params always holds them all.")
    reduceparams = unsupported("reduceparams", "Use fit(fixed=...); params always holds them all.")
    hessian_factor = unsupported("hessian_factor", "Use hessian().")

    @classmethod
    def _declared(cls) -> ModelSpec:
        if not hasattr(cls, "spec"):
            raise TypeError(
                f"{cls.__name__} has no equation. Subclass it, and declare drift, diffusion and "
                "parameters."
            )
        return cls.spec

    @classmethod
    def _variant(cls, value: object) -> type[Self]:
        """Give the subclass of the same name that has one of the ``_variants``."""
        name = f"_variant_{list(cls._variants).index(value)}"
        if name not in vars(cls):
            home = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}.{name}"}
            setattr(cls, name, type(cls.__name__, (cls,), {**cls._variants[value], **home}))
        return getattr(cls, name)

    def _choose_variant(self, option: str, value: object) -> None:
        if value is None:
            return
        if value not in list(self._variants):
            raise ValueError(f"{option} must be one of {list(self._variants)}, not {value!r}.")
        self.__class__ = self._variant(value)

    @classmethod
    def _blank(cls) -> Self:
        """Make a model that is still to be bound, without calling a subclass's own constructor."""
        return cls.__new__(cls)

    def _read(
        self,
        rows: Rows,
        exog: Exog,
        columns: ColumnOptions,
        initial: Initial,
        covariates_at: str,
        approx: Approx,
        formulas: Formulas | None = None,
    ) -> None:
        name, declared = type(self).__name__, self._declared()
        adaptation, data = bind(
            name, declared, rows, exog, columns, initial, covariates_at, formulas
        )
        spec = adaptation.apply(declared) if data is None else data.spec
        if approx != "auto":
            strategies_for(approx, spec)
        self._bind(spec, data, read_step(rows.dt) if data is None else data.sample.steps, approx)

    def _bind(
        self,
        spec: ModelSpec,
        source: Dataset | SampleFacts | None,
        dt: float | np.ndarray,
        approx: Approx,
    ) -> None:
        self.spec, self._source, self.dt, self.approx = spec, source, dt, approx
        self._fitted: Likelihood | None = None
        self.terms = dict(spec.parameters.predictors)
        self.fixed = {name: value for name, value in self.fixed.items() if name not in self.terms}
        super().__init__(Labels(spec, source))
        self.nparams = len(spec.parameters)

    def _as_fitted(self, fit: Fit) -> Self:
        """Give the model that results hold, which has the fit's data, route and resolution."""
        model = self._blank()
        model.__dict__.update(self.__dict__)
        if fit.source is not getattr(self, "_source", None):
            dt = fit.source.sample.steps if isinstance(fit.source, Dataset) else fit.source.step
            model._bind(fit.spec, fit.source, dt, fit.approx)
        model.approx, model._fitted = fit.approx, fit.likelihood
        return model

    def _handle_data(self, endog: Labels, *args: object, **kwargs: object) -> Labels:
        return endog

    @property
    def _has_data(self) -> bool:
        return isinstance(self._source, Dataset)

    @property
    def _unchecked_data(self) -> Dataset:
        if not isinstance(self._source, Dataset):
            raise no_data(type(self).__name__)
        return self._source

    @property
    def _data(self) -> Dataset:
        return self._unchecked_data.checked()

    @property
    def _clock(self) -> Dataset | float | np.ndarray:
        return self._data if self._has_data or self.terms else self.dt

    @property
    def _method(self) -> Method:
        return self._fitted or Candidates.of(self.approx, self.spec)

    @property
    def _own_method(self) -> Method | None:
        """What may have a law of its own to draw from. Paths need no route to the likelihood."""
        return None if self.approx == "auto" and not self._fitted else self._method

    def _plan(self, approx: Approx, held: Mapping[str, float], maxiter: int = MAXITER) -> FitPlan:
        spec = self.spec
        return plan_for(spec, Candidates.of(approx, spec), by_position(spec, held), maxiter)

    def _batch(
        self,
        rows: int,
        approx: Approx | None,
        fixed: FixedLike,
        cov_type: str,
        cov_kwds: Mapping[str, object] | None,
        maxiter: int,
    ) -> Batch:
        held, maxiter = read_fixed(self.spec, self.fixed, fixed), read_count("maxiter", maxiter)
        plan = self._plan(self.approx if approx is None else approx, held, maxiter)
        return Batch(plan, CovarianceType.read(cov_type, cov_kwds, rows - 1))

    def _valid(self, params: ParamsLike) -> np.ndarray:
        return require_valid(self.spec, read_params(self.spec, params, self.fixed))

    def _evaluate(
        self, function: Callable, params: ParamsLike, outside: float, shape: tuple[int, ...]
    ) -> np.ndarray:
        """Apply a likelihood's method, or fill ``shape`` with ``outside`` beyond the region."""
        values, data = read_params(self.spec, params, self.fixed), self._data
        if self.spec.structure.broken_rule(values):
            return np.full(shape, outside)
        return function(likelihood_at(self._method, data, values), values, data.path, data.timing)

    def _origin(self, params: np.ndarray, x0: ParamsLike | None, timing: Timing) -> Origin:
        if x0 is not None:
            return Origin.given(self.spec, x0)
        if self._has_data:
            return Origin.in_data(self._data, self._method, params)
        return Origin.without_data(self.spec, params, timing)
