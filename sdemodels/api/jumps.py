"""The methods of results that say when the series jumped."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sdemodels.estimation.record import Fit
from sdemodels.prediction.jumps import jump_probability
from sdemodels.reporting.jump_picture import plot_jumps

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class JumpResults:
    """The part of ``SDEResults`` that is for models with jumps."""

    _fit: Fit

    @property
    def jump_probability(self) -> np.ndarray:
        """For each transition, the probability of at least one jump, given all the data."""
        return jump_probability(self._fit)

    def plot_jumps(self, threshold: float = 0.5, fig: Figure | None = None) -> Figure:
        """Mark the likely jumps on the series, above the probability of a jump in each step.

        Up to eight groups are shown, each in its own panels. Where jumps are frequent, only the
        likeliest are marked, and the probabilities are dots with a moving average.

        Parameters
        ----------
        threshold : float, default 0.5
            A transition is marked if its ``jump_probability`` is above this.
        fig : matplotlib.figure.Figure, optional
            A figure to draw on, in place of a new one.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        return plot_jumps(self._fit, jump_probability(self._fit), threshold, fig)
