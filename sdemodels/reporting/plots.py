"""Pictures. matplotlib is imported only when one is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, RED = "#2b6a9e", "#b5372f"


def panels(
    fig: Figure | None, rows: int, columns: int, size: tuple[float, float]
) -> tuple[Figure, Any]:
    """A grid of plain axes, on the user's figure or on a new one with panels of this size."""
    if fig is None:
        from matplotlib import pyplot

        fig = pyplot.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = fig.subplots(rows, columns, squeeze=False)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return fig, axes.ravel()


def literal(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def null_distributions(
    tests: Sequence[tuple[str, np.ndarray, float, float]], label: str, fig: Figure | None
) -> Figure:
    """For each title, simulated statistics, observed statistic and p-value, a histogram."""
    fig, axes = panels(fig, 1, len(tests), (4.6, 3.3))
    for ax, (title, simulated, observed, pvalue) in zip(axes, tests, strict=True):
        finite, infinite = simulated[np.isfinite(simulated)], np.isinf(simulated).sum()
        note = f"simulated ({infinite} infinite not shown)" if infinite else "simulated"
        ax.hist(finite, bins=30, color=BLUE, alpha=0.6, label=note)
        ax.axvline(observed, color=RED, label=f"observed (p = {pvalue:.3f})")
        ax.set(title=literal(title), xlabel=literal(label), ylabel="Replicates")
        ax.margins(y=0.25)
        ax.legend(loc="upper left", framealpha=0.9, edgecolor="none", fontsize="small")
    return fig


def densities(
    grid: np.ndarray, true: np.ndarray, others: dict[str, np.ndarray], title: str, label: str,
    fig: Figure | None,
) -> Figure:  # fmt: skip
    """From log densities: the densities, and beside them each one's log ratio to the true one."""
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


def time_axis(sample: Any, index: Any = None) -> np.ndarray:
    """Where the sample's rows, or those of ``index``, go on a time axis."""
    index = sample.index if index is None else index
    ordered = index is not None and (index.dtype.kind in "iufM" or hasattr(index, "freq"))
    if sample.breaks or not ordered:
        return np.arange(sample.values.shape[1] if index is None else len(index))
    index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
    return np.asarray(index.tz_localize(None) if getattr(index, "tz", None) else index)


def states(
    time: np.ndarray, lines: dict[str, tuple], which: str, alpha: float, fig: Figure | None
) -> Figure:
    """For each state: its data or None, its mean, and the ends of its band."""
    fig, axes = panels(fig, len(lines), 1, (8, 2.9))
    for ax, (name, (data, mean, lower, upper)) in zip(axes, lines.items(), strict=True):
        band = f"{100 * (1 - alpha):g}% band"
        ax.fill_between(time, lower, upper, color=BLUE, alpha=0.25, linewidth=0, label=band)
        ax.plot(time, mean, color=BLUE, linewidth=0.9, label=which)
        if data is not None:
            ax.plot(time, data, ".", color="0.2", markersize=2, label="data")
        ax.set(ylabel=literal(name), xmargin=0.01)
    axes[0].legend(
        frameon=False, ncols=3, loc="lower right", bbox_to_anchor=(1, 1), fontsize="small"
    )
    return fig
