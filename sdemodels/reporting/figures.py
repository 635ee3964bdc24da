"""The pictures of one fit. Each gathers its numbers here, and is drawn by ``plots``."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from sdemodels.estimation.record import Fit
from sdemodels.likelihood.dataset import Exog
from sdemodels.options import read_alpha, read_count
from sdemodels.prediction.forecasts import ForecastOptions
from sdemodels.prediction.labelled import Table
from sdemodels.prediction.ranges import RowKey, forecast, steps_until
from sdemodels.prediction.scenarios import scenarios
from sdemodels.prediction.states import States
from sdemodels.reporting import plots
from sdemodels.simulation.paths import PathOptions
from sdemodels.simulation.replicates import RunOptions, Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The most simulated values that a picture holds.
MOST_VALUES = 2 * 10**7


def plot_states(fit: Fit, states: States, which: str, alpha: float, fig: Figure | None) -> Figure:
    """Draw each uncertain state with a band, or every state if none is uncertain."""
    spec, sample = fit.spec, fit.data.sample
    mean, lower, upper = states.bands(which, special.ndtri(1 - read_alpha(alpha) / 2))
    data = dict(zip(spec.observation.states, sample.values[spec.observation.direct], strict=True))
    series = {
        spec.states[i]: plots.StateBand(data.get(i), mean[:, i], lower[:, i], upper[:, i])
        for i in spec.uncertain or range(len(spec.states))
    }
    return plots.states(plots.time_axis(sample), series, which, alpha, fig)


def plot_forecast(
    fit: Fit, steps: RowKey | None, exog: Exog, options: ForecastOptions, fig: Figure | None
) -> Figure:
    """Draw the end of the data, and a fan of its forecast."""
    sample, rows = fit.data.sample, fit.data.rows
    count = max(fit.estimate.nobs // 5, 1) if steps is None else steps_until(sample, steps)
    ahead, time = forecast(fit, count, exog, options), plots.time_axis(sample, rows + count)

    def joined(values: Table) -> np.ndarray:
        return np.vstack([sample.values[:, -1], np.asarray(values).reshape(count, -1)])

    shown = slice(max(rows - 4 * count - 20, 0), rows)
    data = plots.Curves(time[shown], sample.values[:, shown].T, "data")
    mean = plots.Curves(time[rows - 1 :], joined(ahead.predicted_mean), "forecast mean")
    return plots.fan(data, mean, lambda q: joined(ahead.quantile(q)), fit.data.names, fig)


def plot_simulation(fit: Fit, fig: Figure | None, repetitions: int = 4000, rng: Seed = 0) -> Figure:
    """Draw the data over the mean and bands of paths that start from its first row."""
    sample, rows = fit.data.sample, fit.data.rows
    count = min(read_count("repetitions", repetitions), max(MOST_VALUES // rows, 100))
    paths = scenarios(fit, rows, "start", None, None, PathOptions(count), RunOptions(rng))
    paths = np.asarray(paths).reshape(rows, -1, count)
    paths = paths[:, fit.spec.observation.states] if fit.spec.observation.is_direct else paths
    paths.sort(axis=-1)
    time = plots.time_axis(sample)
    data = plots.Curves(time, sample.values.T, "data")
    mean = plots.Curves(time, paths.mean(axis=-1), "simulated mean")
    return plots.fan(
        data, mean, lambda q: paths[..., int(q * count)], fit.data.names, fig, sample.breaks
    )
