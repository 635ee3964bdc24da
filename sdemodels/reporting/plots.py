"""Pictures of distributions: a test's simulated statistics, and transition densities."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdemodels.reporting.layout import BLUE, RED, literal, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class NullDistribution(NamedTuple):
    """A test's simulated statistics, beside the observed one."""

    title: str
    simulated: np.ndarray
    observed: float
    pvalue: float


def null_distributions(tests: Sequence[NullDistribution], label: str, fig: Figure | None) -> Figure:
    """Draw a histogram for each test."""
    fig, axes = panels(fig, 1, len(tests), (4.6, 3.3))
    for ax, test in zip(axes, tests, strict=True):
        draw_null(ax, test, label)
    return fig


def draw_null(ax: Axes, test: NullDistribution, label: str, is_small: bool = False) -> None:
    """Draw one test's histogram, with ``label`` under it."""
    title, simulated, observed, pvalue = test
    finite, infinite = simulated[np.isfinite(simulated)], np.isinf(simulated).sum()
    note = f"simulated ({infinite} at -inf)" if infinite else "simulated"
    ax.hist(finite, bins=30, color=BLUE, edgecolor=BLUE, alpha=0.7, label=note)
    ax.axvline(observed, ymax=0.72, color=RED, label=f"observed (p = {pvalue:.3f})")
    ax.set(xlabel=literal(label), ylabel="Replicates", ymargin=0.45)
    ax.set_title(literal(title), fontsize="medium")
    size = "x-small" if is_small else "small"
    ax.legend(loc="upper left", frameon=False, fontsize=size, borderaxespad=0, handlelength=0.8)
    ax.locator_params(nbins=4 if is_small else 6)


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
