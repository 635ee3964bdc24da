"""The pictures show the numbers that they claim to."""

import io
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from sdemodels import CIR, Vasicek
from sdemodels.reporting.estimates import plot_estimates
from sdemodels.reporting.time_axes import tidy_dates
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


def test_each_group_has_a_panel_with_its_own_name_and_dates(rates):
    groups = ["early"] * 40 + ["late"] * 60
    data = pd.concat([rates[:40], rates[20:80]])
    results = pickle.loads(pickle.dumps(Vasicek(data, groups=groups).fit()))
    axes = results.plot_simulation(repetitions=200, fig=Figure()).axes
    assert [ax.get_title() for ax in axes] == ["early", "late"]
    for ax, own in zip(axes, (rates[:40], rates[20:80]), strict=True):
        assert_array_equal(ax.lines[0].get_xdata(), own.index)
        assert_array_equal(ax.lines[0].get_ydata(), own)


@pytest.mark.parametrize("plot", ["plot_simulation", "plot_diagnostics"])
def test_many_groups_share_a_panel_and_no_line_joins_two(rates, plot):
    hours = np.tile(np.arange(30) / 2, 20)
    model = Vasicek(rates.to_numpy()[:600], times=hours, groups=np.repeat(range(20), 30))
    time, values = getattr(model.fit(), plot)(fig=Figure()).axes[0].lines[0].get_data()
    assert np.isnan(values).sum() == 19
    assert time.max() == 14.5
    assert (np.diff(time)[np.isfinite(np.diff(values))] == 0.5).all()


def test_empty_rows_and_forecasts_keep_the_users_own_times(rates):
    values, times = rates.to_numpy()[:100].copy(), 50 + np.arange(100) / 4
    values[[5, 6]] = np.nan
    results = Vasicek(values, times=times).fit()
    assert_allclose(results.plot_states(fig=Figure()).axes[0].lines[0].get_xdata(), times)
    (ax,) = results.plot_forecast(at=[80.0, 200.0], fig=Figure()).axes
    assert_allclose(ax.lines[1].get_xdata(), [times[-1], 80, 200])


def collides(ax):
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    return any(left.x1 + 2 > right.x0 for left, right in pairwise(boxes))


@pytest.mark.parametrize("width", [2.5, 4, 8])
def test_date_labels_stand_apart_over_any_span(width):
    figure = Figure(figsize=(width, 1))
    ax, start = figure.subplots(), np.datetime64("2021-01-27T09:30")
    tidy_dates(ax, np.array([start]))
    for minutes in np.geomspace(20, 1e8, 30).astype(int):
        ax.set_xlim(start, start + np.timedelta64(minutes, "m"))
        assert ax.get_xticklabels(), minutes
        assert not collides(ax), minutes


def test_many_names_stand_apart():
    names = pd.Index([f"a long name {k}" for k in range(200)])
    (ax,) = plot_estimates(names, {"mu": (np.arange(200.0), np.ones(200))}, 0.05, Figure()).axes
    assert not collides(ax)
    assert all(label.get_text() == names[label.get_position()[0]] for label in ax.get_xticklabels())


@pytest.mark.parametrize("count", [8, 40, 1000])
@pytest.mark.parametrize(("value", "margin"), [(40, 0.5), (-1e6, 1e9), (5, 300), (1e3, np.nan)])
def test_one_wild_window_does_not_flatten_the_others(count, value, margin):
    values, margins = 5 + np.sin(np.arange(count)), np.full(count, 0.5)
    values[3], margins[3] = value, margin
    (ax,) = plot_estimates(pd.RangeIndex(count), {"mu": (values, margins)}, 0.05, Figure()).axes
    low, high = ax.get_ylim()
    assert 2 < low < 4 < 6 < high < 8
    assert [line.get_xdata().tolist() for line in ax.lines[1:]] == ([] if value == 5 else [[3]])


def test_a_true_change_of_level_stays_in_view():
    values = np.r_[np.ones(180), np.full(20, 3.0)]
    (ax,) = plot_estimates(pd.RangeIndex(200), {"s": (values, values / 20)}, 0.05, Figure()).axes
    assert ax.get_ylim()[1] > 3


def test_dozens_of_series_are_all_named_once_under_the_lowest_panel():
    names = pd.Index([f"a long name {k}" for k in range(48)])
    series = dict.fromkeys("abc", (np.arange(48.0), np.ones(48)))
    figure = plot_estimates(names, series, 0.05, Figure((8, 6), layout="constrained"))
    figure.draw_without_rendering()
    shown = [[label.get_text() for label in ax.get_xticklabels()] for ax in figure.axes]
    assert shown == [[], [], [*names]]
    assert not collides(figure.axes[-1])
