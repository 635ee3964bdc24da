"""Pictures of a fit's residuals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from sdemodels.reporting.plots import BLUE, RED, literal, panels, tidy_dates

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def draw_pit(ax: Axes, pit: np.ndarray, title: str) -> None:
    """Draw a histogram, with the band that holds 95% of the bars of a uniform sample."""
    values = pit[~np.isnan(pit)]
    bins = int(np.clip(len(values) // 25, 5, 20))
    margin = 1.96 * np.sqrt((bins - 1) / len(values))
    ax.axhspan(max(1 - margin, 0), 1 + margin, color="0.88", linewidth=0)
    ax.hist(values, bins, range=(0, 1), density=True, color=BLUE, alpha=0.7, rwidth=0.92)
    ax.axhline(1, color=RED, linewidth=1)
    ax.set(xlabel="PIT, with a 95% band", ylabel="Density", xlim=(0, 1))
    ax.set_title(literal(title), fontsize="medium")


def diagnostics(
    time: np.ndarray,
    residuals: np.ndarray,
    pit: np.ndarray,
    lags: int,
    title: str,
    fig: Figure | None,
) -> Figure:
    """Draw the residuals, and the PIT's histogram, quantiles and autocorrelations."""
    from statsmodels.tsa.stattools import acf

    fig, (series, histogram, quantiles, memory) = panels(fig, 2, 2, (4.6, 3.0))
    seen = ~np.isnan(pit)
    series.plot(time[seen], residuals[seen], color=BLUE, linewidth=0.6)
    series.axhline(0, color="0.3", linewidth=0.6)
    series.set_title("Standardised residuals", fontsize="medium")
    tidy_dates(series, time)
    draw_pit(histogram, pit, "PIT: uniform if the model is true")

    scores, n = special.ndtri(np.clip(pit[seen], 1e-16, 1 - 1e-16)), seen.sum()
    quantiles.axline((0, 0), slope=1, color=RED, linewidth=1)
    quantiles.plot(special.ndtri((np.arange(n) + 0.5) / n), np.sort(scores), ".", color=BLUE, ms=3)
    quantiles.set(xlabel="Normal quantile", ylabel="Normal score of the PIT")
    quantiles.set_title("Quantiles", fontsize="medium")

    at = np.arange(1, min(lags, n - 1) + 1)
    memory.axhspan(-1.96 / np.sqrt(n), 1.96 / np.sqrt(n), color="0.88", linewidth=0)
    for shift, power, colour, label in ((-0.2, 1, BLUE, "scores"), (0.2, 2, RED, "their squares")):
        memory.bar(
            at + shift, acf(scores**power, nlags=len(at))[1:], 0.4, color=colour, label=label
        )
    memory.set(xlabel="Lag, with a 95% band", xticks=at[:: max(len(at) // 10, 1)], ymargin=0.3)
    memory.set_title("Autocorrelation", fontsize="medium")
    memory.legend(frameon=False, ncols=2, loc="upper right", fontsize="small")
    fig.suptitle(literal(title))
    return fig
