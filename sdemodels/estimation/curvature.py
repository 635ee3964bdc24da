"""The likelihood's curvature along chosen directions, measured afresh from each row's score.

The optimiser sums the scores' products, which loses half the digits. This keeps them, and is slow.
"""

from typing import NamedTuple

import numpy as np

from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.optimiser.vectors import REDUNDANT
from sdemodels.sample import Timing


class Precision(NamedTuple):
    """How finely the curvature is measured.

    Attributes
    ----------
    least_share
        A direction is redundant if the others leave it less than this share of its information.
    probe
        The step, in standard errors, over which the score is differenced.
    """

    least_share: float
    probe: float


ORDINARY = Precision(REDUNDANT, 1e-4)
#: For scores that are nearly in proportion, and noisy with rounding.
FINE = Precision(1e-24, 3e-2)


class Surface(NamedTuple):
    """The log-likelihood of one path, as a function of the working coordinates."""

    likelihood: Likelihood
    path: np.ndarray
    timing: Timing

    def totals(self, points: np.ndarray) -> np.ndarray:
        """Give the log-likelihood and its score at each of several points."""
        return self.likelihood.totals(points[None], self.path[None], self.timing)[0]

    def scores(self, point: np.ndarray) -> np.ndarray:
        """Give the scores, with shape (coordinates, transitions)."""
        return self.likelihood.working_rows(point, self.path, self.timing)[1:]

    def informative(
        self, point: np.ndarray, directions: np.ndarray, precision: Precision
    ) -> np.ndarray:
        """Combine the directions so that the scores are orthonormal, and drop redundant ones."""
        scores = np.nan_to_num(directions @ self.scores(point), posinf=0, neginf=0)
        lengths = np.linalg.norm(scores, axis=1, keepdims=True)
        lengths[lengths == 0] = 1.0
        axes, sizes, _ = np.linalg.svd(scores / lengths, full_matrices=False)
        is_kept = sizes**2 > precision.least_share
        return (axes[:, is_kept] / sizes[is_kept]).T @ (directions / lengths)

    def basis(
        self, point: np.ndarray, directions: np.ndarray, precision: Precision
    ) -> tuple[np.ndarray, bool]:
        """Give directions of unit curvature, and whether the likelihood is concave in them all."""
        basis = self.informative(point, directions, precision)
        if not len(basis):
            return basis, True
        probes = precision.probe * basis
        up, down = np.split(self.totals(np.vstack([point + probes, point - probes]))[:, 1:], 2)
        slopes = (down - up) @ basis.T / (2 * precision.probe)
        if not np.isfinite(slopes).all():
            return basis, False
        curvatures, axes = np.linalg.eigh((slopes + slopes.T) / 2)
        sizes = np.sqrt(np.maximum(abs(curvatures), REDUNDANT))
        return (axes / sizes).T @ basis, bool(curvatures[0] > 0)
