"""The likelihood's curvature along chosen directions, measured afresh from each row's score.

The optimiser sums the scores' outer products, which loses half the digits if the scores are nearly
collinear. The methods here work on the scores themselves. That keeps the digits, but is slower.
"""

from typing import NamedTuple

import numpy as np

from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.optimiser.vectors import REDUNDANT
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec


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
#: For a grid, whose slight kinks can outweigh a weak curvature over a short step.
RIPPLED = Precision(REDUNDANT, 0.1)
#: A parameter affects one row alone if that row has the share ``ALONE`` of its squared scores. It
#: fits the row exactly if their sum is below the share ``EXACT_FIT`` of its curvature.
ALONE, EXACT_FIT = 0.999, 1e-6


def may_have_lone_rows(spec: ModelSpec, timing: Timing) -> bool:
    """Say whether a parameter could affect one row alone, as a dummy, a start or a break can."""
    has_own_terms = spec.dynamics.covariates or spec.row_variables or spec.structure.breaks
    return bool(timing.counts_first or has_own_terms)


class Surface(NamedTuple):
    """The log-likelihood of one path, as a function of the working coordinates."""

    likelihood: Likelihood
    path: np.ndarray
    timing: Timing

    def totals(self, points: np.ndarray) -> np.ndarray:
        """Give the log-likelihood and its score at each of several points."""
        return self.likelihood.totals(points[None], self.path[None], self.timing)[0]

    def scores(self, point: np.ndarray) -> np.ndarray:
        """Give the scores, with shape (coordinates, transitions).

        A parameter that affects only one row fits it exactly, so its score there is zero and shows
        nothing of its error. It gets the score that is typical of that row instead.
        """
        scores = self.likelihood.working_rows(point, self.path, self.timing)[1:]
        rows = abs(scores).argmax(axis=1)
        for k, (j, typical) in enumerate(self.lone_scores(point, scores).items()):
            scores[:, (rows[j] + k) % self.timing.n] += typical  # No two may share a row.
        return scores

    def lone_scores(self, point: np.ndarray, scores: np.ndarray) -> dict[int, np.ndarray]:
        """Give a typical score for each coordinate that fits one row exactly."""
        if not may_have_lone_rows(self.likelihood.spec, self.timing):
            return {}
        squares = scores**2
        is_lone = squares.max(axis=1) >= ALONE * squares.sum(axis=1)
        if breaks := self.likelihood.spec.structure.breaks:
            # The height of a sudden break may fit two rows. Its place and its width are held.
            own = {j for found in breaks for j in (found.location, found.sharpener)}
            is_lone = np.array([j not in own for j in range(len(point))])
        (lone,) = np.nonzero(is_lone)
        typical = {j: self._typical_score(point, j, squares[j].sum()) for j in lone.tolist()}
        return {j: score for j, score in typical.items() if score is not None}

    @np.errstate(all="ignore")
    def _typical_score(self, point: np.ndarray, j: int, square: float) -> np.ndarray | None:
        """Give the root of one coordinate's curvature, if that dwarfs its score's ``square``."""
        probe = ORDINARY.probe * (abs(point[j]) or 1.0)
        for _ in range(2):  # The first probe only finds the size of a standard error.
            move = probe * np.eye(len(point))[j]
            up, down = self.totals(np.array([point + move, point - move]))[:, 1:]
            column = (down - up) / (2 * probe)
            if not (np.isfinite(column).all() and square < EXACT_FIT * column[j]):
                return None
            probe = ORDINARY.probe / np.sqrt(column[j])
        return column / np.sqrt(column[j])

    def informative(
        self, point: np.ndarray, directions: np.ndarray, precision: Precision
    ) -> np.ndarray:
        """Combine the directions so that the scores are orthonormal, and drop redundant ones."""
        return self._informative(self.scores(point), directions, precision)

    @staticmethod
    def _informative(rows: np.ndarray, directions: np.ndarray, precision: Precision) -> np.ndarray:
        scores = np.nan_to_num(directions @ rows, posinf=0, neginf=0)
        lengths = np.linalg.norm(scores, axis=1, keepdims=True)
        lengths[lengths == 0] = 1.0
        axes, sizes, _ = np.linalg.svd(scores / lengths, full_matrices=False)
        is_kept = sizes**2 > precision.least_share
        return (axes[:, is_kept] / sizes[is_kept]).T @ (directions / lengths)

    def basis(
        self, point: np.ndarray, directions: np.ndarray, precision: Precision
    ) -> tuple[np.ndarray, bool]:
        """Give directions of unit curvature, and whether the likelihood is concave in them all."""
        scores = self.scores(point)
        basis = self._informative(scores, directions, precision)
        if not len(basis):
            return basis, True
        probes = precision.probe * basis
        spec, approx, _ = self.likelihood
        is_plain = precision is ORDINARY and not may_have_lone_rows(spec, self.timing)
        if approx.is_on_grid and is_plain:  # Its passes are slow, and one side is exact enough.
            falls = scores.sum(axis=1) - self.totals(point + probes)[:, 1:]
        else:
            up, down = np.split(self.totals(np.vstack([point + probes, point - probes]))[:, 1:], 2)
            falls = (down - up) / 2
        slopes = falls @ basis.T / precision.probe
        if not np.isfinite(slopes).all():
            return basis, False
        curvatures, axes = np.linalg.eigh((slopes + slopes.T) / 2)
        sizes = np.sqrt(np.maximum(abs(curvatures), REDUNDANT))
        if approx.is_on_grid and precision is ORDINARY and curvatures[0] <= 0:
            wider, is_concave = self.basis(point, directions, RIPPLED)
            if is_concave:
                return wider, True
        return (axes / sizes).T @ basis, bool(curvatures[0] > 0)
