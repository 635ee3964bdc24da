"""The picture of when a series jumped."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sdemodels.estimation.record import Fit
from sdemodels.reporting import layout
from sdemodels.reporting.layout import BLUE, RED, SHADES, literal
from sdemodels.reporting.time_axes import group_rows, tidy_dates, time_axis, time_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: More marks than this across the page would hide the series.
MOST_MARKS = 100
#: More expected jumps than this across the page would merge their bars into a block.
MOST_BARS = 200
MOST_GROUPS = 8


def plot_jumps(fit: Fit, probability: np.ndarray, threshold: float, fig: Figure | None) -> Figure:
    """Mark the likely jumps on each group's series, above the probability of each transition's."""
    if not 0 <= threshold <= 1:
        raise ValueError(f"threshold is a probability, and must be from 0 to 1, not {threshold!r}.")
    sample, timing = fit.data.sample, fit.data.timing
    time, values, groups = time_axis(sample), sample.values[0], group_rows(sample)
    chosen = [groups[k] for k in layout.spread_over(len(groups), MOST_GROUPS)]
    columns = 1 if len(chosen) <= 2 else 2
    owns = [np.flatnonzero((r.start <= timing.ends) & (timing.ends < r.stop)) for _, r in chosen]

    # The order is by probability, and among certain jumps by the size of the move.
    moves = abs(fit.data.path[0, timing.lag :] - fit.data.path[0, : timing.n])
    likely = [own[probability[own] > threshold] for own in owns]
    likely = [some[np.lexsort((-moves[some], -probability[some].round(6)))] for some in likely]
    most, label = MOST_MARKS // columns, f"jump, with a probability above {threshold:g}"
    if max(map(len, likely)) > most:
        label = f"the {most} likeliest jumps, of many with a probability above {threshold:g}"
    is_dense = max(np.nansum(probability[own]) for own in owns) > MOST_BARS / columns

    fig, pairs = _pairs_of_panels(fig, len(chosen), columns)
    for (above, below), (name, rows), own, some in zip(pairs, chosen, owns, likely, strict=True):
        seen = np.arange(len(values))[rows][np.isfinite(values[rows])]
        marked = timing.ends[some[:most]]
        above.plot(time[seen], values[seen], color="0.1", linewidth=0.9, label="data")
        above.plot(time[marked], values[marked], "o", color=RED, ms=3.5, mew=0, label=label)
        above.set_title(literal(name), fontsize="medium")
        above.set_ylabel(literal(fit.data.names[0]))
        _draw_probability(below, time[timing.ends[own]], probability[own], is_dense)
        below.set_ylabel("probability of a jump" if len(chosen) == 1 else "probability")
        tidy_dates(above, time)
        tidy_dates(below, time, time_label(sample))
    left_out = f"{len(chosen)} of {len(groups)} groups" if len(chosen) < len(groups) else ""
    layout.legend_above(fig, left_out)
    return fig


def _pairs_of_panels(
    fig: Figure | None, count: int, columns: int
) -> tuple[Figure, list[tuple[Axes, Axes]]]:
    """Make so many panels, each with a lower one beneath it on the same axis of time."""
    lines = math.ceil(count / columns)
    fig = layout.figure_of(fig, layout.WIDTH, 5.2 if count == 1 else 3.0 * lines)
    grid, pairs = fig.add_gridspec(2 * lines, columns, height_ratios=[2, 1.2] * lines), []
    for line, column in (divmod(k, columns) for k in range(count)):
        above = fig.add_subplot(grid[2 * line, column])
        below = fig.add_subplot(grid[2 * line + 1, column], sharex=above)
        above.tick_params(labelbottom=False)
        for ax in (above, below):
            ax.spines[["top", "right"]].set_visible(False)
        pairs.append((above, below))
    return fig, pairs


def _draw_probability(ax: Axes, time: np.ndarray, probability: np.ndarray, is_dense: bool) -> None:
    """Draw a bar for each step or, if jumps are frequent, a dot and a moving average."""
    if is_dense:
        window = max(len(time) // 40, 5)
        mean = pd.Series(probability).rolling(window, min_periods=1, center=True).mean()
        ax.plot(time, probability, "o", color=SHADES[0], ms=1.5, mew=0)
        ax.plot(time, mean.to_numpy(), color=BLUE, linewidth=1.4, label="moving average")
    else:
        ax.vlines(time, 0, probability, color=BLUE, linewidth=0.7)
    ax.set_ylim(0, 1.03)
