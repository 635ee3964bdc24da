"""The pictures show the numbers that they claim to."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from sdemodels import CIR, Vasicek
from tests import oracles

DT = 1 / 12


def last_band(ax, label):
    """The lower and upper ends of a band, at its last time."""
    (band,) = (patch for patch in ax.collections if patch.get_label() == label)
    x, y = band.get_paths()[0].vertices.T
    return y[x == x.max()].min(), y[x == x.max()].max()


def test_the_fan_has_the_forecasts_quantiles(rates):
    results = CIR(rates).fit()
    (ax,) = results.plot_forecast("2022-01-01", fig=Figure()).axes
    law, (data, mean) = oracles.cir_law(results.params, rates.iloc[-1], 2), ax.lines
    assert data.get_ydata()[-1] == rates.iloc[-1]
    assert mean.get_xdata()[-1] == np.datetime64("2022-01-01")
    assert mean.get_ydata()[-1] == pytest.approx(law.mean())
    for share in (0.5, 0.8, 0.95):
        assert_allclose(last_band(ax, f"{share:.0%}"), law.interval(share))


def test_simulated_bands_have_the_law_from_the_first_row(rates):
    results = CIR(rates[:100]).fit()
    (ax,) = results.plot_simulation(repetitions=10_000, fig=Figure()).axes
    law = oracles.cir_law(results.params, rates.iloc[0], 99 * DT)
    assert_array_equal(ax.lines[0].get_ydata(), rates[:100])
    assert ax.lines[1].get_ydata()[-1] == pytest.approx(law.mean(), rel=0.01)
    assert_allclose(law.cdf(last_band(ax, "95%")), [0.025, 0.975], atol=0.006)


def test_diagnostics_show_the_residuals_and_the_pit(rates):
    results = Vasicek(rates).fit()
    series, histogram, quantiles, _ = results.plot_diagnostics(fig=Figure()).axes
    assert_array_equal(series.lines[0].get_ydata(), results.std_resid)
    heights = [bar.get_height() for bar in histogram.containers[0]]
    assert_allclose(heights, np.histogram(results.pit, len(heights), (0, 1), density=True)[0])
    assert_allclose(quantiles.lines[-1].get_ydata(), np.sort(results.std_resid), atol=1e-9)


def test_the_null_distribution_marks_the_observed_statistic(rates):
    test = Vasicek(rates).fit().test_specification(rng=0, reps=39)
    (ax,) = test.plot(Figure()).axes
    assert ax.lines[0].get_xdata()[0] == test.statistic
    assert sum(bar.get_height() for bar in ax.patches) == 39


@pytest.mark.parametrize("plot", ["plot_simulation", "plot_forecast", "plot_diagnostics"])
def test_a_name_is_not_read_as_mathematics(rates, plot):
    name = r"A$ per US$, $\bad{$"
    figure = getattr(Vasicek(rates[:60].rename(name).to_period()).fit(), plot)(fig=Figure())
    drawing = io.StringIO()
    figure.savefig(drawing, format="svg")
    assert name in drawing.getvalue().replace(r"\$", "$")


def test_no_line_joins_two_groups():
    path = oracles.vasicek_path([1, 5, 1], 5, [1 / 12] * 99, seed=0)
    results = Vasicek(path, dt=1 / 12, groups=[0] * 40 + [1] * 60).fit()
    (ax,) = results.plot_simulation(repetitions=200, fig=Figure()).axes
    times = [np.asarray(line.get_xdata(), dtype=float) for line in ax.lines]
    assert sum(np.isfinite(time).sum() for time in times) == 2 * len(path)
    assert not any(((time[:-1] == 39) & (time[1:] == 40)).any() for time in times)
