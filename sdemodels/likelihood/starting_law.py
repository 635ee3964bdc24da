"""The law in which one state starts, as numbers: for the PIT and for the draws of first rows."""

from functools import cached_property

import numpy as np
from scipy import special

from sdemodels.laws.base import Law
from sdemodels.laws.named import law_within
from sdemodels.likelihood.first_rows import start_kernel
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec

#: A table of quantiles covers the normal scores within this, to this error in a score.
FARTHEST_SCORE, SCORE_ERROR = 8.0, 1e-5
#: The score of a place that is too far into a tail to have one.
LOST = 99.0


def declared_arguments(
    spec: ModelSpec, params: np.ndarray, state: int, timing: Timing
) -> list[np.ndarray]:
    """Compute the arguments of a state's initial law, at the beginning of each transition."""
    variables = dict(zip(spec.row_variables, timing.readings, strict=False))
    texts = spec.initial.given[state].arguments
    return [spec.structure.evaluate(text, params, variables) + np.zeros(timing.n) for text in texts]


def declared_law(spec: ModelSpec, params: np.ndarray, state: int, timing: Timing) -> Law:
    """Give the law that ``initial`` names for a state, at the beginning of each transition."""
    arguments = declared_arguments(spec, params, state, timing)
    return law_within(spec.initial.given[state].name, arguments, spec.dynamics.supports[state])


class StationaryLaw(Law):
    """The stationary law of a single state, as the equation stands where each transition begins.

    ``inside`` is a value that is not very far into a tail of any of them.
    """

    def __init__(
        self, spec: ModelSpec, params: np.ndarray, timing: Timing, inside: float | np.ndarray
    ) -> None:
        self._support, self._timing = spec.dynamics.supports[0], timing
        self._kernel = start_kernel(spec, regular=True)
        self._point = spec.structure.coordinates.working(params)
        self._exogenous = np.reshape(timing.exogenous, (-1, timing.n))
        self._inside = self._support.to_xi(inside + np.zeros(timing.n))

    def cdf(self, value: np.ndarray) -> np.ndarray:
        value = np.broadcast_to(value, self._timing.n)
        below = special.expit(self._log_odds(value, self._exogenous))
        if (is_far := np.isnan(below) & ~np.isnan(value)).any():
            below[is_far] = (value > self.from_normal(0.0))[is_far]
        return below

    def from_normal(self, z: np.ndarray | float) -> np.ndarray:
        z = z + np.zeros(self._timing.n)
        xi = np.empty_like(z)
        for rows, scores, places in self._tables:
            xi[..., rows] = np.interp(z[..., rows], scores, places)
        return self._support.from_xi(xi).x

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        z = np.linspace(-FARTHEST_SCORE, FARTHEST_SCORE, 4001)
        values, weights = self.from_normal(z[:, None]), special.softmax(-(z**2) / 2)
        mean = weights @ values
        return mean, weights @ (values - mean) ** 2

    @cached_property
    def _tables(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each set of rows that share their law: those rows, normal scores, and xi at each."""
        labels = np.unique(self._exogenous, axis=1, return_inverse=True)[1].ravel()
        sets = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        return [(rows, *self._tabulate(rows[0])) for rows in sets]

    def _tabulate(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Spread places widely, and halve each gap until a straight line bridges it."""
        centre, exogenous = self._inside[row], self._exogenous[:, [row]]

        @np.errstate(all="ignore")
        def score(xi: np.ndarray) -> np.ndarray:
            odds = self._log_odds(self._support.from_xi(xi).x, exogenous)
            return np.sign(odds) * -special.ndtri_exp(-np.logaddexp(0, abs(odds)))

        offsets = np.logspace(-12, 15, 28) if self._support.is_line else np.geomspace(1e-9, 600, 24)
        places = np.unique(centre + np.concatenate([-offsets, [0], offsets]))
        scores = score(places)
        if not (is_known := np.isfinite(scores)).any():
            raise ValueError(
                "initial is 'stationary', but the equation has no stationary law at these "
                "parameters. Change them, or give another start."
            )
        scores[~is_known] = LOST * np.sign(places - places[is_known][0])[~is_known]
        is_open = np.ones(len(places) - 1, dtype=bool)
        for _ in range(40):
            is_open &= (scores[1:] > -FARTHEST_SCORE) & (scores[:-1] < FARTHEST_SCORE)
            if not len(gaps := np.flatnonzero(is_open)):
                break
            middles, line = ((values[gaps] + values[gaps + 1]) / 2 for values in (places, scores))
            found = score(middles)
            found = np.where(np.isfinite(found), found, LOST * np.sign(line))
            error = abs(found - line) * np.exp(-np.minimum(found**2, 36) / 8)
            is_wide = scores[gaps + 1] - scores[gaps] > 0.25
            is_open[gaps] = (error > SCORE_ERROR) | is_wide
            is_open = np.insert(is_open, gaps, is_open[gaps])
            places, scores = (
                np.insert(places, gaps + 1, middles),
                np.insert(scores, gaps + 1, found),
            )
        is_known = abs(scores) < LOST
        return np.maximum.accumulate(scores[is_known]), places[is_known]

    def _log_odds(self, values: np.ndarray, exogenous: np.ndarray) -> np.ndarray:
        inputs = np.ascontiguousarray(np.broadcast_to(exogenous, (len(exogenous), len(values))))
        return self._kernel.rows(self._point, np.array([values]), inputs, 0)[1]
