"""The optimiser's records, by name."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdemodels.estimation.optimiser import CONVERGED, FORCES, OPG, OUTCOME, POINT, TOTALS


class Fits(NamedTuple):
    """The optimiser's records for a batch of paths, or for one, in working coordinates."""

    records: np.ndarray
    size: int

    def one(self, row: int) -> Fits:
        return Fits(self.records[row], self.size)

    def some(self, rows: np.ndarray) -> Fits:
        """A copy of the chosen fits."""
        return Fits(self.records[rows], self.size)

    @property
    def status(self) -> np.ndarray:
        return self.records[..., OUTCOME, 0]

    @property
    def converged(self) -> np.ndarray:
        return self.status == CONVERGED

    @property
    def outcome(self) -> list[float]:
        """For one fit: status, iterations, the mean of -dt drift', both errors, and the route."""
        return self.records[OUTCOME, :6].tolist()

    @property
    def errors(self) -> np.ndarray:
        """An approximation's estimated error: in the log-likelihood, and in standard errors."""
        return self.records[..., OUTCOME, 3:5]

    @property
    def route(self) -> np.ndarray:
        """Under "auto", the position among its routes of the one that was taken."""
        return self.records[..., OUTCOME, 5]

    @property
    def forces(self) -> np.ndarray:
        """Positive for each constraint that holds the answer: the equation's, then a strategy's."""
        return self.records[..., FORCES, :]

    @property
    def points(self) -> np.ndarray:
        return self.records[..., POINT, : self.size]

    @property
    def resolution(self) -> np.ndarray:
        return self.records[..., POINT, self.size + 1]

    @property
    def totals(self) -> np.ndarray:
        """The log-likelihood, then its score."""
        return self.records[..., TOTALS, : self.size + 1]

    @property
    def llf(self) -> np.ndarray:
        return self.records[..., TOTALS, 0]

    @property
    def opg(self) -> np.ndarray:
        """The outer product of the scores."""
        return self.records[..., OPG : OPG + self.size, : self.size]

    @property
    def basis(self) -> np.ndarray:
        """A root of the inverse curvature. Rows beyond the free, identified ones are zero."""
        return self.records[..., OPG + self.size : OPG + 2 * self.size, : self.size]
