"""The results of a fit."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.base import wrapper
from statsmodels.base.model import GenericLikelihoodModelResults, LikelihoodResultsWrapper

from sdemodels.api import saving
from sdemodels.api.curves import StatesAndPrices
from sdemodels.api.hypotheses import Hypotheses
from sdemodels.api.implications import Implications
from sdemodels.api.jumps import JumpResults
from sdemodels.estimation.fitting import (
    at_maximum,
    carried_over,
    covariance_of,
    refit_on,
)
from sdemodels.estimation.record import Fit
from sdemodels.exceptions import unsupported
from sdemodels.inference import accuracy, wald
from sdemodels.inference.bias import median_unbiased
from sdemodels.inference.bootstrap import Bootstrap, bootstrap
from sdemodels.inference.comparison import BootstrapComparison, bootstrap_compare
from sdemodels.inference.intervals import ratio_intervals
from sdemodels.inference.specification import SpecificationTest, specification_test
from sdemodels.likelihood import new_data
from sdemodels.likelihood.dataset import Dataset, Exog, as_data
from sdemodels.likelihood.matching import unit_of_rates
from sdemodels.likelihood.new_rows import Given
from sdemodels.options import read_alpha, read_column, read_count, read_method
from sdemodels.prediction import ranges, residual_tests
from sdemodels.prediction.forecasts import ForecastOptions, one_step
from sdemodels.prediction.labelled import Prediction, Table
from sdemodels.prediction.predictive import Predictive
from sdemodels.prediction.ranges import RowKey
from sdemodels.prediction.residual_checks import ResidualChecks, check_residuals
from sdemodels.prediction.scenarios import scenarios
from sdemodels.reporting import coefficients, diagnostics, figures
from sdemodels.reporting.report import Report
from sdemodels.reporting.summary import WaldTests, summarise
from sdemodels.simulation.paths import PathOptions
from sdemodels.simulation.replicates import RunOptions, Seed
from sdemodels.specification import ModelSpec
from sdemodels.transitions.registry import Approx

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from statsmodels.stats.contrast import WaldTestResults


class FittedModel(Protocol):
    """What results need of the model that made them."""

    endog: np.ndarray | None

    def _declared(self) -> ModelSpec: ...

    def _as_fitted(self, fit: Fit) -> Self: ...

    def loglikeobs(self, params: np.ndarray) -> np.ndarray: ...


class SDEResults(
    StatesAndPrices, Implications, Hypotheses, JumpResults, GenericLikelihoodModelResults
):
    """The results of ``SDEModel.fit``. With pandas data, they are labelled.

    Attributes
    ----------
    params, pvalues : Series or ndarray
        As in statsmodels.
    llf, aic, bic : float
        The log-likelihood, and criteria that count the free parameters.
    nobs : int
        The number of rows that have a density. A first row has one only if ``initial`` gives it.
    model : SDEModel
        The model, with the route and the resolution that the fit used.
    approx : TransitionApprox
        The strategy that was used.
    fixed_params : dict
        The parameters that were held, with their values.
    notes : tuple of str
        What the fit warned of, and whatever else the summary notes.

    Examples
    --------
    >>> from statsmodels.datasets import macrodata
    >>> from sdemodels import Vasicek
    >>> results = Vasicek(macrodata.load().data["tbilrate"], dt=1 / 4).fit()
    >>> print(results.bse.round(3).to_dict())
    {'kappa': 0.188, 'mu': 1.196, 'sigma': 0.257}
    """

    scale, k_constant, exog, _use_t = 1.0, 0, None, False

    def __init__(self, model: FittedModel, fit: Fit) -> None:
        self.model, self._fit, estimate = model._as_fitted(fit), fit, fit.estimate
        self.params, self.normalized_cov_params = estimate.params, estimate.cov
        self.approx, self.fixed_params, self.notes = fit.approx, estimate.fixed, estimate.notes
        self.cov_type, self.cov_kwds = estimate.cov_type.name, estimate.cov_type.keywords
        self.nobs, self.df_model = estimate.nobs, fit.df_model
        self.df_resid = self.nobs - self.df_model
        if groups := self.cov_kwds.get("n_groups"):  # Only so many sums estimate the errors.
            self.df_resid_inference, self._use_t = groups - 1, True
        self.mle_retvals = {"converged": estimate.converged, "iterations": estimate.iterations}
        self.mle_settings = {"optimizer": estimate.optimizer}
        self._cache: dict[str, object] = {"llf": estimate.llf}

    @property
    def endog(self) -> np.ndarray | None:
        """The observations, in time order."""
        return self.model.endog

    @cached_property
    def bse(self) -> np.ndarray:
        """The standard errors. That of a parameter that is fixed or on a bound is NaN."""
        return self._fit.bse

    @cached_property
    def tvalues(self) -> np.ndarray:
        """Each estimate over its standard error, or NaN where it has none."""
        return self.params / np.where(self.bse > 0, self.bse, np.nan)

    @property
    def use_t(self) -> bool:
        """Whether Wald tests and intervals use Student's t, and not the normal. It can be set."""
        return self._use_t

    @use_t.setter
    def use_t(self, value: bool) -> None:
        self._use_t = bool(value)
        self._cache.pop("pvalues", None)

    @property
    def hqic(self) -> float:
        """The Hannan-Quinn information criterion."""
        return self._fit.hqic

    @property
    def covjac(self) -> np.ndarray:
        """The covariance from the outer product of the scores."""
        return covariance_of(self._fit, "opg")

    @property
    def covjhj(self) -> np.ndarray:
        """The sandwich covariance."""
        return covariance_of(self._fit, "robust")

    @property
    def llf_obs(self) -> np.ndarray:
        """The log density of each transition."""
        return self.model.loglikeobs(self.params)

    @property
    def fittedvalues(self) -> np.ndarray:
        """The mean of each observation, given those before it."""
        return as_data(self._one_step.mean.copy())

    @property
    def conditional_volatility(self) -> np.ndarray:
        """The standard deviation of each observation, given those before it."""
        return as_data(np.sqrt(self._one_step.variance))

    @property
    def resid(self) -> np.ndarray:
        """Each observation less its fitted value."""
        return as_data(self._fit.data.ends) - self.fittedvalues

    @property
    def std_resid(self) -> np.ndarray:
        """The residuals, in units of the conditional volatility."""
        return self.resid / self.conditional_volatility

    @property
    def pit(self) -> np.ndarray:
        """Each observation's distribution function, given those before it, at its own value.

        If the model is true, these are independent and uniform. A count's is drawn at random
        between the values at the count below and at its own, with a fixed seed.
        """
        return as_data(self._one_step.pit(self._fit.data.ends))

    def summary(
        self,
        yname: str | None = None,
        xname: Sequence[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
    ) -> Report:
        """Report the equation, the clock, the estimates, tests of the residuals and any warnings.

        Parameters
        ----------
        yname : str, optional
            What to call the data.
        xname : list of str, optional
            What to call the parameters.
        title : str, optional
            The title, by default after the model.
        alpha : float, default 0.05
            The intervals cover with probability 1 - alpha.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            A report to print, which also has ``as_latex()``, ``as_html()`` and ``as_csv()``.
        """
        tests = WaldTests(self.tvalues, self.pvalues, self.conf_int(alpha), alpha, self.use_t)
        return summarise(self._fit, tests, self._checks, title, yname, xname)

    def conf_int(
        self,
        alpha: float = 0.05,
        method: str = "wald",
        rng: Seed = None,
        *,
        reps: int = 499,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> np.ndarray:
        """Give an interval for each parameter.

        Parameters
        ----------
        alpha : float, default 0.05
            Each interval covers with probability 1 - alpha.
        method : {"wald", "profile", "bootstrap"}, default "wald"
            "wald" uses the standard errors. "profile" inverts the likelihood-ratio test, and
            "bootstrap" does so with simulated critical values, which holds in short samples. These
            two take the model as true, and an end of theirs may be infinite.
        rng : int or Generator, optional
            A seed, which gives the same result for any ``n_jobs``.
        reps : int, default 499
            The paths behind each critical value of "bootstrap".
        n_jobs : int, optional
            The threads to use, by default all.
        progress : bool, default True
            Whether a long run shows a progress bar.

        Returns
        -------
        DataFrame or ndarray
            A row for each parameter, with the lower and the upper end.
        """
        if read_method(method, "wald", "profile", "bootstrap") == "wald":
            intervals = super().conf_int(read_alpha(alpha))
            for name, value in self.fixed_params.items():
                intervals[self._fit.spec.names.index(name)] = value
            return intervals
        count, run = reps if method == "bootstrap" else None, RunOptions(rng, n_jobs, progress)
        return ratio_intervals(at_maximum(self._fit), read_alpha(alpha), count, run)

    def cov_params(
        self,
        r_matrix: np.ndarray | None = None,
        column: ArrayLike | None = None,
        scale: float | None = None,
        cov_p: np.ndarray | None = None,
        other: np.ndarray | None = None,
    ) -> np.ndarray:
        """Give the covariance of the estimates, or of contrasts of them.

        Parameters
        ----------
        r_matrix : ndarray, optional
            The contrasts. One of held parameters alone, or with one on a bound, gets NaN, and so
            has no Wald test.
        column, scale, cov_p, other : optional
            As in statsmodels.

        Returns
        -------
        DataFrame or ndarray
            The covariance, given the parameters that are held or on a bound.
        """
        cov = super().cov_params(r_matrix, column, scale, cov_p, other)
        if r_matrix is None or cov_p is not None or other is not None:
            return cov
        return wald.without_untestable(self._fit, r_matrix, cov)

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Sequence[wald.Restriction] | None = None,
        combine_terms: Sequence[str] | None = None,
        scalar: bool = True,
    ) -> WaldTestResults:
        """Test that each free parameter is zero, or all the coefficients of a term of its formula.

        Parameters
        ----------
        skip_single : bool, default False
            Whether to leave out the terms of one coefficient.
        extra_constraints : list of tuple, optional
            Further tests, each as a name and its restrictions.
        combine_terms : list of str, optional
            For each text, a joint test of the terms that have it in their names.
        scalar : bool, default True
            As in statsmodels.

        Returns
        -------
        statsmodels.stats.contrast.WaldTestResults
            The tests, with a row for each in ``table``.
        """
        tests = wald.terms(self._fit, skip_single, combine_terms or ())
        return super().wald_test_terms(True, [*tests, *(extra_constraints or ())], None, scalar)

    def get_prediction(
        self,
        start: RowKey | None = None,
        end: RowKey | None = None,
        dynamic: bool | RowKey = False,
        exog: Exog = None,
        **options: object,
    ) -> Prediction:
        """Give the distribution of a range of rows.

        Rows of the sample are predicted one step ahead, and later ones from its end.

        Parameters
        ----------
        start, end : int or date, optional
            The first and the last row, by default those that the likelihood has.
        dynamic : bool, int or date, default False
            The row from which observations are no longer used. True means ``start``, and a number
            counts from there.
        exog : DataFrame or dict, optional
            The covariates of any rows beyond the sample's.
        **options
            As in ``get_forecast``.

        Returns
        -------
        Prediction
            The mean, standard deviation and quantiles at each row.
        """
        return ranges.predict(self._fit, start, end, dynamic, exog, ForecastOptions.read(options))

    def predict(
        self,
        start: RowKey | None = None,
        end: RowKey | None = None,
        dynamic: bool | RowKey = False,
        exog: Exog = None,
        **options: object,
    ) -> Table:
        """Give the mean of a range of rows.

        Parameters
        ----------
        start, end, dynamic, exog : optional
            As in ``get_prediction``.
        **options
            As in ``get_forecast``.

        Returns
        -------
        Series, DataFrame or ndarray
            The ``predicted_mean`` of ``get_prediction``.
        """
        return self.get_prediction(start, end, dynamic, exog, **options).predicted_mean

    def get_forecast(
        self,
        steps: RowKey = 1,
        exog: Exog = None,
        *,
        at: ArrayLike | None = None,
        **options: object,
    ) -> Prediction:
        """Give the distribution of the next rows: exact where the law is known, else simulated.

        Parameters
        ----------
        steps : int or date, default 1
            How many rows, or the date of the last.
        exog : DataFrame or dict, optional
            Their covariates, if the model has any.
        at : array_like, optional
            The times or dates of the rows, in place of ``steps``.
        **options
            ``states=True`` forecasts the states without error, hidden ones included.
            ``parameter_uncertainty=True`` mixes over the estimates' own distribution. A simulation
            takes ``repetitions`` (20,000), ``rng`` (0, so that a forecast can be repeated),
            ``n_jobs`` and ``progress``.

        Returns
        -------
        Prediction
            The mean, standard deviation and quantiles at each row.
        """
        fit, steps = (self._fit, steps) if at is None else ranges.looking_at(self._fit, at, steps)
        return ranges.forecast(fit, steps, exog, ForecastOptions.read(options))

    def forecast(
        self,
        steps: RowKey = 1,
        exog: Exog = None,
        *,
        at: ArrayLike | None = None,
        **options: object,
    ) -> Table:
        """Give the mean of the next rows.

        Parameters
        ----------
        steps, exog, at : optional
            As in ``get_forecast``.
        **options
            As in ``get_forecast``.

        Returns
        -------
        Series, DataFrame or ndarray
            The ``predicted_mean`` of ``get_forecast``.
        """
        return self.get_forecast(steps, exog, at=at, **options).predicted_mean

    def simulate(
        self,
        nsimulations: int | None = None,
        *,
        repetitions: int | None = None,
        anchor: str = "start",
        exog: Exog = None,
        x0: ArrayLike | None = None,
        scheme: str = "auto",
        substeps: int | None = None,
        shocks: ArrayLike | None = None,
        states: bool = False,
        measure: str = "real",
        discount: bool = False,
        units: str | None = None,
        parameter_uncertainty: bool = False,
        rng: Seed = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> Table:
        """Draw paths from the fitted model.

        Parameters
        ----------
        nsimulations : int, optional
            The number of rows, by default the sample's.
        repetitions : int, optional
            The number of paths, by default one.
        anchor : {"start", "end"}, default "start"
            "start" begins with the first observation, or with a draw from a complete ``initial``,
            on the sample's own clock. "end" begins one step after the last.
        exog : DataFrame or dict, optional
            The covariates of any rows beyond the sample's.
        x0 : array_like or dict, optional
            Levels to begin from, in place of the first or the last observation.
        scheme, substeps, shocks, states, measure, discount, units : optional
            As in the model's ``simulate``.
        parameter_uncertainty : bool, default False
            Whether to spread the paths over draws of the parameters, as ``get_forecast`` does.
        rng : int or Generator, optional
            A seed, which gives the same result for any ``n_jobs``.
        n_jobs : int, optional
            The threads to use, by default all.
        progress : bool, default True
            Whether a long run shows a progress bar.

        Returns
        -------
        Series, DataFrame or ndarray
            Levels, with a row for each time, and a column for each state and path.
        """
        unit = unit_of_rates(self._fit.spec, units, self._fit.data.sample) if discount else None
        options = PathOptions(repetitions, scheme, substeps, shocks, states, measure, unit)
        run = RunOptions(rng, n_jobs, progress)
        return scenarios(
            self._fit, nsimulations, anchor, exog, x0, options, run, parameter_uncertainty
        )

    def apply(
        self,
        endog: ArrayLike,
        exog: Exog = None,
        *,
        dt: ArrayLike | None = None,
        times: ArrayLike | None = None,
        maturities: ArrayLike | None = None,
        noise: ArrayLike | None = None,
        refit: bool = False,
    ) -> SDEResultsWrapper:
        """Give results on other data.

        Parameters
        ----------
        endog : list, ndarray, Series or DataFrame
            The other observations. A DataFrame may hold their covariates too.
        exog : DataFrame or dict, optional
            Their covariates, if the model has any.
        dt : float or array_like, optional
            Their step, by default the one that the model was given.
        times : array_like, optional
            The time of each row, if the index does not give it.
        maturities, noise : array_like, optional
            The rows' maturities and known errors, where the fit had those as tables by row.
        refit : bool, default False
            Whether to estimate again. Otherwise these estimates and standard errors are kept.

        Returns
        -------
        SDEResults
            The results for those data alone.
        """
        given = Given(endog, exog, dt, times, maturities, noise)
        data = new_data.replaced(self.model._declared(), self._fit.data, given)
        return self._moved_to(data, refit)

    def append(
        self,
        endog: ArrayLike,
        exog: Exog = None,
        *,
        dt: ArrayLike | None = None,
        times: ArrayLike | None = None,
        maturities: ArrayLike | None = None,
        noise: ArrayLike | None = None,
        refit: bool = False,
    ) -> SDEResultsWrapper:
        """Give results on the sample followed by new rows.

        Parameters
        ----------
        endog : float, list, ndarray, Series or DataFrame
            The new rows. Without dates they take the next ones.
        exog : DataFrame or dict, optional
            Their covariates, if the model has any.
        dt : float or array_like, optional
            The step to each new row, by default the sample's own.
        times : array_like, optional
            The time of each row, if the index does not give it.
        maturities, noise : array_like, optional
            The rows' maturities and known errors, where the fit had those as tables by row.
        refit : bool, default False
            Whether to estimate again. Otherwise these estimates and standard errors are kept.

        Returns
        -------
        SDEResults
            The results for the longer sample.
        """
        given = Given(endog, exog, dt, times, maturities, noise)
        data = new_data.extended(self.model._declared(), self._fit.data, given)
        return self._moved_to(data, refit)

    def bootstrap(
        self, reps: int = 500, rng: Seed = None, *, n_jobs: int | None = None, progress: bool = True
    ) -> Bootstrap:
        """Refit the model to paths that are simulated from it, on the sample's own clock.

        Parameters
        ----------
        reps : int, default 500
            The number of paths.
        rng : int or Generator, optional
            A seed, which gives the same result for any ``n_jobs``.
        n_jobs : int, optional
            The threads to use, by default all.
        progress : bool, default True
            Whether a long run shows a progress bar.

        Returns
        -------
        Bootstrap
            Every refit's estimates, with their bias and spread.
        """
        return bootstrap(at_maximum(self._fit), reps, RunOptions(rng, n_jobs, progress))

    def bootstrap_compare(
        self,
        other: SDEResults | SDEResultsWrapper,
        reps: int = 500,
        rng: Seed = None,
        *,
        conditional: bool = True,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> BootstrapComparison:
        """Test this model against another fit of the same data, and that one against this.

        Each in turn is the null: paths are simulated from it, and both models are refitted to each,
        with their own approximations and fixed parameters. The models need not be nested.

        Parameters
        ----------
        other : SDEResults
            The other fit.
        reps : int, default 500
            The number of paths under each null.
        rng : int or Generator, optional
            A seed, which gives the same result for any ``n_jobs``.
        conditional : bool, default True
            Whether the statistic's law is taken given the null's estimates. False gives Wang's
            (2021) test, which rejects too rarely.
        n_jobs : int, optional
            The threads to use, by default all.
        progress : bool, default True
            Whether a long run shows a progress bar.

        Returns
        -------
        BootstrapComparison
            The difference of the log-likelihoods, and its p-value under each null.
        """
        if not isinstance(other, SDEResults | SDEResultsWrapper):
            raise TypeError(f"other must be the results of fit(), not {type(other).__name__}.")
        fits = at_maximum(self._fit), at_maximum(other._fit)
        return bootstrap_compare(*fits, reps, RunOptions(rng, n_jobs, progress), conditional)

    def bias_corrected(
        self, rng: Seed = None, *, reps: int = 500, n_jobs: int | None = None, progress: bool = True
    ) -> SDEResultsWrapper:
        """Correct the estimates for the bias of a short sample, by indirect inference.

        Parameters
        ----------
        rng : int or Generator, optional
            A seed, which gives the same result for any ``n_jobs``.
        reps : int, default 500
            The number of paths over which the median is taken.
        n_jobs : int, optional
            The threads to use, by default all.
        progress : bool, default True
            Whether a long run shows a progress bar.

        Returns
        -------
        SDEResults
            The results at the parameters whose median estimate is this one.
        """
        run = RunOptions(rng, n_jobs, progress)
        return self._holding(median_unbiased(at_maximum(self._fit), reps, run))

    def approximation_error(self, rng: Seed = 0) -> np.ndarray:
        """Measure how far the approximation moves the estimates.

        The true maximum-likelihood estimate comes from the exact law, the spectral method or the
        grid. Where states are hidden and none of those applies, it comes from a particle filter.
        That takes up to a few minutes, and aims at a random error of 0.05. A fit on the grid is
        compared with the next finer grid.

        Parameters
        ----------
        rng : int or numpy.random.Generator, optional
            The particle filter's random numbers.

        Returns
        -------
        Series or ndarray
            Each estimate's distance from the true one, in standard errors.
        """
        return accuracy.approximation_error(self._fit, rng)

    def test_specification(
        self, rng: Seed = None, *, reps: int = 500, n_jobs: int | None = None, progress: bool = True
    ) -> SpecificationTest:
        """Test that the ``pit`` is uniform and independent.

        Parameters
        ----------
        rng : int or Generator, optional
            A seed, which gives the same result for any ``n_jobs``.
        reps : int, default 500
            The number of paths that are simulated and refitted to calibrate the test.
        n_jobs : int, optional
            The threads to use, by default all.
        progress : bool, default True
            Whether a long run shows a progress bar.

        Returns
        -------
        SpecificationTest
            The statistic, its two parts and its p-value.
        """
        fit, run = at_maximum(self._fit), RunOptions(rng, n_jobs, progress)
        test, _ = specification_test(fit, fit.name, [], reps, run)
        return test

    def test_serial_correlation(
        self,
        method: str | None = None,
        df_adjust: bool = False,
        lags: int | Sequence[int] | None = None,
    ) -> np.ndarray:
        """Test ``std_resid`` for autocorrelation, as statsmodels' state space results do.

        Parameters
        ----------
        method : {"ljungbox", "boxpierce"}, optional
            The statistic, by default Ljung and Box's.
        df_adjust : bool, default False
            Whether to take the free parameters, less one for the scale, from the degrees of
            freedom.
        lags : int or list of int, optional
            The lags to test, or the highest of them. By default that is at most 10.

        Returns
        -------
        ndarray
            The statistics and then the p-values, with shape (columns, 2, lags).
        """
        is_ljung = read_method(method, "ljungbox", "boxpierce") == "ljungbox"
        chosen, fitted = (
            residual_tests.read_lags(lags, self.nobs),
            max(self.df_model - 1, 0) if df_adjust else 0,
        )
        return residual_tests.for_each_column(
            lambda z: residual_tests.portmanteau(z, chosen, is_ljung, fitted), self._std_resid
        )

    def test_normality(self, method: str | None = None) -> np.ndarray:
        """Test that ``std_resid`` is normal.

        Parameters
        ----------
        method : {"jarquebera"}, optional
            The test.

        Returns
        -------
        ndarray
            A row for each column: the statistic, the p-value, the skewness and the kurtosis.
        """
        from statsmodels.stats.stattools import jarque_bera

        read_method(method, "jarquebera")
        return residual_tests.for_each_column(jarque_bera, self._std_resid)

    def test_heteroskedasticity(
        self, method: str | None = None, alternative: str = "two-sided", use_f: bool = True
    ) -> np.ndarray:
        """Test that the last third of ``std_resid`` has the variance of the first.

        Parameters
        ----------
        method : {"breakvar"}, optional
            The test.
        alternative : {"two-sided", "increasing", "decreasing"}, default "two-sided"
            How the variance may change.
        use_f : bool, default True
            Whether the p-value comes from the F distribution, and not the chi-square.

        Returns
        -------
        ndarray
            A row for each column: the ratio of the variances, and its p-value.
        """
        from statsmodels.tsa.stattools import breakvar_heteroskedasticity_test as test

        read_method(method, "breakvar")
        return residual_tests.for_each_column(
            lambda z: tuple(test(z, alternative=alternative, use_f=use_f)), self._std_resid
        )

    def test_unit_root(
        self, maxlag: int | None = None, *, variable: int | str = 0, **options: object
    ) -> tuple:
        """Run the augmented Dickey-Fuller test on one column, on the equation's own scale.

        Parameters
        ----------
        maxlag : int, optional
            The most lags, of which AIC chooses the number by default.
        variable : int or str, default 0
            The column's position or name.
        **options
            Those of statsmodels' ``adfuller``. By default the regression has a constant.

        Returns
        -------
        ADFullerResult
            What ``adfuller`` returns.
        """
        data = self._fit.data
        series = residual_tests.unbroken_series(data, read_column(variable, data.names))
        return residual_tests.dickey_fuller(series, maxlag, options)

    def plot_diagnostics(
        self, variable: int | str = 0, lags: int = 10, fig: Figure | None = None
    ) -> Figure:
        """Draw one column's residuals, and its PIT's histogram, quantiles and autocorrelations.

        Parameters
        ----------
        variable : int or str, default 0
            The column's position or name.
        lags : int, default 10
            The number of autocorrelations.
        fig : matplotlib.figure.Figure, optional
            A figure to draw on, in place of a new one.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        data = self._fit.data
        j, lags = read_column(variable, data.names), read_count("lags", lags)
        pit = self._one_step.pit(data.ends)[j]
        return diagnostics.diagnostics(self._fit, j, self._std_resid[j], pit, lags, fig)

    def plot_forecast(
        self,
        steps: RowKey | None = None,
        exog: Exog = None,
        *,
        at: ArrayLike | None = None,
        fig: Figure | None = None,
        **options: object,
    ) -> Figure:
        """Draw the end of the data, and a fan of its forecast.

        Parameters
        ----------
        steps : int or date, optional
            How many rows, or the date of the last. By default it is a fifth of the sample.
        exog : DataFrame or dict, optional
            Their covariates, if the model has any.
        at : array_like, optional
            The times or dates of the rows, in place of ``steps``.
        fig : matplotlib.figure.Figure, optional
            A figure to draw on, in place of a new one.
        **options
            As in ``get_forecast``.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        fit, steps = (self._fit, steps) if at is None else ranges.looking_at(self._fit, at, steps)
        return figures.plot_forecast(fit, steps, exog, ForecastOptions.read(options), fig)

    def plot_simulation(
        self, *, repetitions: int = 4000, rng: Seed = 0, fig: Figure | None = None
    ) -> Figure:
        """Draw the data, over the mean and bands of paths that start from its first row.

        Parameters
        ----------
        repetitions : int, default 4000
            The number of paths. A very long sample gets fewer.
        rng : int or Generator, default 0
            A seed.
        fig : matplotlib.figure.Figure, optional
            A figure to draw on, in place of a new one.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        return figures.plot_simulation(self._fit, fig, repetitions, rng)

    def plot_states(
        self, which: str = "smoothed", alpha: float = 0.05, fig: Figure | None = None
    ) -> Figure:
        """Draw each hidden, noisy or incomplete state, with a band.

        Parameters
        ----------
        which : {"smoothed", "filtered"}, default "smoothed"
            Whether to use all the rows, or those so far.
        alpha : float, default 0.05
            The band covers with probability 1 - alpha.
        fig : matplotlib.figure.Figure, optional
            A figure to draw on, in place of a new one.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        return figures.plot_states(self._fit, self.states, which, alpha, fig)

    def plot_coefficients(
        self, alpha: float = 0.05, *, rng: Seed = 0, fig: Figure | None = None
    ) -> Figure:
        """Draw the fitted drift, diffusion and stationary density, over kernel estimates.

        It is for one exactly observed state, whose equation has no time or covariates.

        Parameters
        ----------
        alpha : float, default 0.05
            At each level, a band covers with probability 1 - alpha.
        rng : int or Generator, default 0
            A seed for the paths behind the density's band.
        fig : matplotlib.figure.Figure, optional
            A figure to draw on, in place of a new one.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        return coefficients.plot_coefficients(self._fit, read_alpha(alpha), rng, fig)

    def plot_transition(
        self,
        approx: Approx | Sequence[Approx] | None = None,
        *,
        x: float | None = None,
        dt: float | None = None,
        t: float | None = None,
        fig: Figure | None = None,
    ) -> Figure:
        """Draw approximate transition densities over the true one, at the estimates.

        Parameters
        ----------
        approx : str, TransitionApprox or list of them, optional
            The approximations. By default they are the fit's own, Euler, Kessler and skew-normal.
        x, dt, t : float, optional
            Where the transition begins, how long it lasts, and when: by default the sample's
            median, one step, and the sample's end.
        fig : matplotlib.figure.Figure, optional
            A figure to draw on, in place of a new one.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        return accuracy.plot_transition(self._fit, approx, x, dt, t, fig)

    def save(self, fname: saving.File, remove_data: bool = False) -> None:
        """Write the results to a file. If that fails, an earlier file of the name is left whole.

        Parameters
        ----------
        fname : str, path or file
            Where to write.
        remove_data : bool, default False
            Whether to call ``remove_data`` first.
        """
        if remove_data:
            self.remove_data()
        saving.write(self, fname)

    @classmethod
    def load(cls, fname: saving.File) -> SDEResultsWrapper:
        """Read saved results. The file is a pickle, so load only one that you trust.

        Parameters
        ----------
        fname : str, path or file
            What ``save`` wrote.

        Returns
        -------
        SDEResults
            The results.
        """
        return saving.read(fname)

    def remove_data(self) -> None:
        """Drop the observations. Estimates, tests and the summary still work."""
        self._checks, self._fit = self._checks, self._fit._replace(source=self._fit.facts)
        self.model, self._cache = self.model._as_fitted(self._fit), {"llf": self.llf}
        for name in ("_one_step", "states"):
            self.__dict__.pop(name, None)

    t_test_pairwise = unsupported("t_test_pairwise", "Use t_test.")

    @cached_property
    def _one_step(self) -> Predictive:
        return one_step(self._fit)

    @cached_property
    def _checks(self) -> ResidualChecks | None:
        """The summary's tests of the residuals. Once made, they outlive the data."""
        return check_residuals(self._fit) if isinstance(self._fit.source, Dataset) else None

    @property
    def _std_resid(self) -> np.ndarray:
        return self.std_resid.reshape(self._fit.data.timing.n, -1).T

    def _holding(self, fit: Fit) -> SDEResultsWrapper:
        return SDEResultsWrapper(SDEResults(self.model, fit))

    def _moved_to(self, data: Dataset, is_refitted: bool) -> SDEResultsWrapper:
        move = refit_on if is_refitted else carried_over
        return self._holding(move(self._fit, data.checked()))


class SDEResultsWrapper(LikelihoodResultsWrapper):
    """Attaches pandas labels to results."""

    _wrap_attrs: ClassVar = LikelihoodResultsWrapper._wrap_attrs | dict.fromkeys(
        ("llf_obs", "std_resid", "conditional_volatility", "pit", "jump_probability"), "rows"
    )
    _wrap_methods: ClassVar = LikelihoodResultsWrapper._wrap_methods | {
        "approximation_error": "columns",
    }

    save, load = SDEResults.save, SDEResults.load

    # The wrapper would keep the choice to itself, where no test looks for it.
    use_t = property(
        lambda self: self._results.use_t, lambda self, value: setattr(self._results, "use_t", value)
    )

    def __repr__(self) -> str:
        fit: Fit = self._fit
        pairs = zip(fit.spec.names, fit.params, strict=True)
        values = ", ".join(f"{name}={value:.4g}" for name, value in pairs)
        return f"<{fit.name} results: {values}; llf={fit.llf:.3f}>"


wrapper.populate_wrapper(SDEResultsWrapper, SDEResults)
