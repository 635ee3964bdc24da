"""A law, given that its value lies within an interval."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from sdemodels.laws.arithmetic import Quantity, arithmetic
from sdemodels.laws.base import Law
from sdemodels.laws.support import Interval


@dataclass(frozen=True)
class Truncated(Law):
    """The ``whole`` law, cut off at the boundaries of the ``support`` and scaled up to one."""

    whole: Law
    support: Interval

    def logpdf(self, value: Quantity) -> Quantity:
        _, mass = self._shares
        return self.whole.logpdf(value) - arithmetic(value, mass).log(mass)

    def cdf(self, value: np.ndarray) -> np.ndarray:
        below, mass = self._shares
        return np.clip((self.whole.cdf(value) - below) / mass, 0, 1)

    def quantile(self, probability: np.ndarray) -> np.ndarray:
        below, mass = self._shares
        return np.clip(self.whole.quantile(below + mass * probability), *self.support)

    def from_normal(self, z: np.ndarray) -> np.ndarray:
        return self.quantile(np.clip(special.ndtr(z), 1e-15, 1 - 1e-15))

    @property
    def _shares(self) -> tuple[Quantity, Quantity]:
        """The whole law's probabilities below the support and within it."""
        low, high = self.support
        below = self.whole.cdf(low) if math.isfinite(low) else 0
        return below, (self.whole.cdf(high) if math.isfinite(high) else 1) - below
