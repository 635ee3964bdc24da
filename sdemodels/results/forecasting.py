"""Forecasts, and the same estimates on new data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from sdemodels.exceptions import read_count
from sdemodels.inference.prediction import Prediction, predict, steps_until
from sdemodels.reporting import plots
from sdemodels.results.resampling import ResamplingResults

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CARRIED = "The estimates and standard errors come from"


class ForecastingResults(ResamplingResults):
    def get_prediction(
        self,
        start: Any = None,
        end: Any = None,
        dynamic: Any = False,
        exog: Any = None,
        **options: Any,
    ) -> Prediction:
        """The distribution of the rows from ``start`` to ``end``, which are positions or dates.

        Rows of the sample are predicted one step ahead, and later ones from its end. From
        ``dynamic`` on, the sample's rows are not used either: True means from ``start``, and a
        number counts from there. ``exog`` and ``options`` are as in ``get_forecast``.
        """
        return predict(self, start, end, dynamic, exog, **options)

    def predict(
        self,
        start: Any = None,
        end: Any = None,
        dynamic: Any = False,
        exog: Any = None,
        **options: Any,
    ) -> Any:
        """The mean of ``get_prediction``."""
        return self.get_prediction(start, end, dynamic, exog, **options).predicted_mean

    def get_forecast(self, steps: Any = 1, exog: Any = None, **options: Any) -> Prediction:
        """The distribution of the next rows: exact where the law is known, else simulated.

        Parameters
        ----------
        steps
            How many rows, or the date of the last.
        exog
            Their covariates, if the model has any.
        **options
            ``parameter_uncertainty=True`` mixes over the estimates' own distribution. A simulation
            takes ``repetitions`` (20,000), ``rng`` (0, so that a forecast can be repeated),
            ``n_jobs`` and ``progress``.
        """
        sample = self.model.sample
        steps = read_count("steps", steps_until(sample, steps))
        last = (
            sample.values.shape[1] - 1 if sample.positions is None else int(sample.positions.max())
        )
        first = last + 1 + sample.unobserved
        return self.get_prediction(first, first + steps - 1, exog=exog, **options)

    def forecast(self, steps: Any = 1, exog: Any = None, **options: Any) -> Any:
        """The mean of ``get_forecast``."""
        return self.get_forecast(steps, exog, **options).predicted_mean

    def plot_forecast(
        self, steps: Any = None, exog: Any = None, *, fig: Any = None, **options: Any
    ) -> Figure:
        """The end of the data, and a fan of its forecast; by default a fifth as long as it."""
        sample = self.model.sample
        steps = max(self.nobs // 5, 1) if steps is None else steps_until(sample, steps)
        forecast, rows = self.get_forecast(steps, exog, **options), sample.values.shape[1]
        time, last = plots.time_axis(sample, rows + steps), sample.values[:, -1:].T

        def joined(values: Any) -> np.ndarray:
            return np.vstack([last, np.asarray(values).reshape(steps, -1)])

        shown = slice(max(rows - 4 * steps - 20, 0), rows)
        data, names = (time[shown], sample.values[:, shown]), np.atleast_1d(self.model.endog_names)
        mean = time[rows - 1 :], joined(forecast.predicted_mean), "forecast mean"
        return plots.fan(data, mean, lambda q: joined(forecast.quantile(q)), names, fig)

    def apply(self, endog: Any, exog: Any = None, *, dt: Any = None, refit: bool = False) -> Any:
        """Results on other data, with these estimates and standard errors unless ``refit``.

        ``dt`` is by default the one that the model was given.
        """
        return self._moved_to(self.model._on(endog, exog, dt), refit)

    def append(self, endog: Any, exog: Any = None, *, dt: Any = None, refit: bool = False) -> Any:
        """Like ``apply``, on the sample followed by new rows. ``dt`` is the step to each one."""
        return self._moved_to(self.model._extended(endog, exog, dt), refit)

    def _moved_to(self, model: Any, refit: bool) -> Any:
        model.approx = "auto" if self._estimate.automatic else self.approx
        if model.equation.uncertain and not self.model.equation.uncertain:
            model.approx = "auto"  # new gaps need a filter
        if refit:
            return model.fit(
                self.params, fixed=self._held, cov_type=self.cov_type, cov_kwds=self.cov_kwds
            )
        if model.equation == self.model.equation:
            model.approx = self.estimator.likelihood.approx  # which keeps the route if it can
        model._pinned = model._likelihood(self.params, *model.observations.layout)
        model.approx = model._pinned.approx
        notes = list(self.notes)
        if not any(note.startswith(CARRIED) for note in notes):
            origin = f"{CARRIED} {self.model.data.describe()['period']}."
            notes = [origin, *(f"Of that sample: {note}" for note in notes)]
        return self._at(model, self.params, notes)
