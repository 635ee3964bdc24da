"""Pictures. matplotlib is imported only when one is drawn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from sdemodels.sample import Sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, RED = "#2b6a9e", "#b5372f"
SHADES = "#8fb3d1", "#b9d0e3", "#dee9f2"


class Curves(NamedTuple):
    """Values of shape (times, series), with their places on the time axis and a legend's label."""

    time: np.ndarray
    values: np.ndarray
    label: str


class StateBand(NamedTuple):
    """One state's data, if it has any, and its mean with the ends of a band."""

    data: np.ndarray | None
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class NullDistribution(NamedTuple):
    """A test's simulated statistics, beside the observed one."""

    title: str
    simulated: np.ndarray
    observed: float
    pvalue: float


def panels(
    fig: Figure | None, rows: int, columns: int, size: tuple[float, float]
) -> tuple[Figure, np.ndarray]:
    """Make a grid of plain axes, on the user's figure or on a new one with panels of this size."""
    if fig is None:
        from matplotlib import pyplot

        fig = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    elif fig.get_label() == "sdemodels":
        fig.set_size_inches(size[0] * columns, size[1] * rows)
    axes = fig.subplots(rows, columns, squeeze=False)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return fig, axes.ravel()


def literal(text: object) -> str:
    """Keep matplotlib from reading text as mathematics."""
    return str(text).replace("$", r"\$")


def null_distributions(tests: Sequence[NullDistribution], label: str, fig: Figure | None) -> Figure:
    """Draw a histogram for each test."""
    fig, axes = panels(fig, 1, len(tests), (4.6, 3.3))
    for ax, test in zip(axes, tests, strict=True):
        draw_null(ax, test, label)
    return fig


def draw_null(ax: Axes, test: NullDistribution, label: str) -> None:
    """Draw one test's histogram, with ``label`` under it."""
    title, simulated, observed, pvalue = test
    finite, infinite = simulated[np.isfinite(simulated)], np.isinf(simulated).sum()
    note = f"simulated ({infinite} at -inf)" if infinite else "simulated"
    ax.hist(finite, bins=30, color=BLUE, alpha=0.7, label=note)
    ax.axvline(observed, ymax=0.75, color=RED, label=f"observed (p = {pvalue:.3f})")
    ax.set(xlabel=literal(label), ylabel="Replicates", ymargin=0.4)
    ax.set_title(literal(title), fontsize="medium")
    ax.legend(loc="upper left", frameon=False, fontsize="small", borderaxespad=0.1)


def densities(
    grid: np.ndarray,
    true: np.ndarray,
    others: dict[str, np.ndarray],
    title: str,
    label: str,
    fig: Figure | None,
) -> Figure:
    """Draw log densities as densities, and beside them each one's log ratio to the true one."""
    fig, (left, right) = panels(fig, 1, 2, (4.6, 3.4))
    left.fill_between(grid, np.exp(true), color="0.85", label="true")
    right.axhline(0, color="0.7", linewidth=3)
    for (name, logs), dashes in zip(others.items(), cycle(["-", "--", "-.", ":"])):
        left.plot(grid, np.exp(logs), dashes, label=literal(name), linewidth=1.3)
        right.plot(grid, logs - true, dashes, linewidth=1.3)
    left.set(
        xlabel=literal(label), ylabel="Density", ylim=(0, 1.3 * np.percentile(np.exp(true), 98))
    )
    right.set(xlabel=literal(label), ylabel="Log density less the true one")
    right.set_ylim(*np.clip(right.get_ylim(), -2, 2))
    left.legend(frameon=False, fontsize="small")
    fig.suptitle(literal(title))
    return fig


def positions(index: pd.Index) -> np.ndarray:
    """Say where labels go on an axis."""
    index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
    if index.dtype.kind not in "iufM":
        return np.array([literal(label) for label in index])
    return np.asarray(index.tz_localize(None) if getattr(index, "tz", None) else index)


def time_axis(sample: Sample, rows: int | None = None) -> np.ndarray:
    """Give the places of the sample's rows, continued to ``rows`` in all."""
    rows = rows or sample.values.shape[1]
    if sample.breaks or sample.index is None or isinstance(sample.index[0], str | tuple):
        return np.arange(rows)
    return positions(sample.extended(rows))


def tidy_dates(ax: Axes, time: np.ndarray) -> None:
    from matplotlib import dates

    ax.set_xmargin(0.01)
    if time.dtype.kind in "iu" and time[0] in (0, 1):
        ax.set_xlabel("Row")
    if time.dtype.kind == "M":
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))


def _legend(ax: Axes) -> None:
    ax.legend(frameon=False, ncols=5, loc="lower right", bbox_to_anchor=(1, 1), fontsize="small")


def fan(
    data: Curves,
    mean: Curves,
    quantile: Callable[[float], np.ndarray],
    names: Sequence[str],
    fig: Figure | None,
    breaks: tuple[int, ...] = (),
) -> Figure:
    """Draw each series' ``data`` and ``mean``, with bands around the latter.

    No line joins a row in ``breaks`` to the row before it.
    """
    fig, axes = panels(fig, len(names), 1, (8, 3.4))

    def apart(values: np.ndarray) -> np.ndarray:
        return np.insert(values, breaks, np.nan, axis=0) if breaks else values

    time, centre = apart(mean.time + 0.0 if breaks else mean.time), apart(mean.values)
    bands = {
        share: [apart(quantile((1 + side * share) / 2)) for side in (-1, 1)]
        for share in (0.5, 0.8, 0.95)
    }
    for j, (ax, name) in enumerate(zip(axes, names, strict=True)):
        for group, rows in enumerate(np.split(np.arange(len(data.time)), breaks)):
            seen, label = rows[~np.isnan(data.values[rows, j])], None if group else data.label
            ax.plot(
                data.time[seen], data.values[seen, j], "0.1", linewidth=0.9, label=label, zorder=3
            )
        ax.plot(time, centre[:, j], color=RED, linewidth=1.2, label=mean.label)
        for k, (share, (lower, upper)) in enumerate(bands.items()):
            ax.fill_between(
                time, lower[:, j], upper[:, j], color=SHADES[k], zorder=-k, label=f"{share:.0%}"
            )
        ax.set(ylabel=literal(name))
        tidy_dates(ax, mean.time)
    _legend(axes[0])
    return fig


def estimates(
    places: np.ndarray,
    series: dict[str, tuple[np.ndarray, np.ndarray]],
    alpha: float,
    fig: Figure | None,
) -> Figure:
    """Draw each parameter's estimates, given with their margins of error."""
    fig, axes = panels(fig, len(series), 1, (8, 2.1))
    label = f"{100 * (1 - alpha):g}% interval"
    for ax, (name, (values, margins)) in zip(axes, series.items(), strict=True):
        if places.dtype.kind == "U":
            ax.errorbar(places, values, margins, fmt="o", color=BLUE, markersize=3, label=label)
        else:
            ax.plot(places, values, color=BLUE, linewidth=0.9, label="estimate")
            ax.fill_between(
                places, values - margins, values + margins, color=SHADES[1], label=label
            )
            tidy_dates(ax, places)
        # A long-run mean is wild where there is no reversion, and would flatten all the rest.
        if np.isfinite(margins).any():
            low = np.nanquantile(values - margins, 0.15)
            high = np.nanquantile(values + margins, 0.85)
            if np.ptp(ax.get_ylim()) > 12 * (high - low) > 0:
                ax.set_ylim(*np.clip(ax.get_ylim(), 1.5 * low - high / 2, 1.5 * high - low / 2))
        ax.set(ylabel=literal(name))
    _legend(axes[0])
    return fig


def states(
    time: np.ndarray, series: dict[str, StateBand], which: str, alpha: float, fig: Figure | None
) -> Figure:
    """Draw each state's mean and band, with any data."""
    fig, axes = panels(fig, len(series), 1, (8, 2.9))
    for ax, (name, (data, mean, lower, upper)) in zip(axes, series.items(), strict=True):
        band = f"{100 * (1 - alpha):g}% band"
        ax.fill_between(time, lower, upper, color=BLUE, alpha=0.25, linewidth=0, label=band)
        ax.plot(time, mean, color=BLUE, linewidth=0.9, label=which)
        if data is not None:
            ax.plot(time, data, ".", color="0.2", markersize=2, label="data")
        ax.set(ylabel=literal(name))
        tidy_dates(ax, time)
    _legend(axes[0])
    return fig
