"""The picture of when a series jumped."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sdemodels.estimation.record import Fit
from sdemodels.reporting import layout
from sdemodels.reporting.layout import BLUE, RED, literal
from sdemodels.reporting.time_axes import apart, tidy_dates, time_axis, time_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_jumps(fit: Fit, probability: np.ndarray, threshold: float, fig: Figure | None) -> Figure:
    """Mark the likely jumps on the series, above the probability of each transition's."""
    if not 0 <= threshold <= 1:
        raise ValueError(f"threshold is a probability, and must be from 0 to 1, not {threshold!r}.")
    sample, ends = fit.data.sample, fit.data.timing.ends
    time, values, marked = time_axis(sample), sample.values[0], ends[probability > threshold]
    fig, (above, below) = layout.stacked(fig, 2, 2.6)
    above.plot(*apart(time, values, sample.joins), color="0.1", linewidth=0.9, label="data")
    label = f"jump, with a probability above {threshold:g}"
    size = 3.5 if len(marked) <= 200 else 1.5  # Many large marks would hide the series.
    above.plot(time[marked], values[marked], "o", color=RED, ms=size, mew=0, label=label)
    above.set_ylabel(literal(fit.data.names[0]))
    below.vlines(time[ends], 0, probability, color=BLUE, linewidth=0.7)
    below.set(ylim=(0, 1), ylabel="probability of a jump")
    for ax in (above, below):
        tidy_dates(ax, time, time_label(sample))
    layout.legend_above(fig)
    return fig
