"""A law that is known by its distribution function and its first two moments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from sdemodels.laws.base import Law

#: A quantile is found once its normal score is this near the target, or after so many rounds.
TOLERANCE, MOST_ROUNDS = 1e-7, 60


def normal_score(probability: np.ndarray) -> np.ndarray:
    """Give the standard normal quantile, kept finite where rounding has reached 0 or 1."""
    return special.ndtri(np.clip(probability, 1e-300, 1 - 1e-16))


@dataclass(frozen=True)
class InvertedCdf(Law):
    """Many laws whose ``function`` gives all their distribution functions in one costly call."""

    function: Callable[[np.ndarray], np.ndarray]
    mean: np.ndarray
    variance: np.ndarray

    def cdf(self, value: np.ndarray) -> np.ndarray:
        return self.function(value)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.mean, self.variance

    def from_normal(self, z: np.ndarray | float) -> np.ndarray:
        """Solve by the secant method on the normal score, which is nearly linear in the value."""
        sd = np.sqrt(self.variance)
        value, run = self.mean + sd * z, sd
        below, above = np.full_like(value, -np.inf), np.full_like(value, np.inf)
        miss = normal_score(self.function(value)) - z
        for _ in range(MOST_ROUNDS):
            is_open = (abs(miss) > TOLERANCE) & (above - below > TOLERANCE * sd)
            if not is_open.any():
                break
            below, above = np.where(miss < 0, value, below), np.where(miss > 0, value, above)
            trial = value - np.clip(miss * run, -10 * sd, 10 * sd)
            with np.errstate(all="ignore"):
                # A step that would leave the bracket gives way to bisection.
                trial = np.where((below < trial) & (trial < above), trial, (below + above) / 2)
                trial = np.where(is_open, trial, value)
                trial_miss = normal_score(self.function(trial)) - z
                secant = (trial - value) / (trial_miss - miss)
            run = np.where((secant > 0) & (secant < np.inf), secant, 2 * run)
            value, miss = trial, trial_miss
        return value
