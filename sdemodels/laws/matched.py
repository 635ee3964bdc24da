"""Laws of which only two moments and the support are known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdemodels.laws.arithmetic import Quantity
from sdemodels.laws.base import Law
from sdemodels.laws.lognormal import LogNormal
from sdemodels.laws.normal import Normal
from sdemodels.laws.support import Interval


def matching(mean: Quantity, variance: Quantity, support: Interval) -> Law:
    """Give the lognormal law with these moments above a lower boundary, and else the normal."""
    if math.isfinite(support.low):
        return LogNormal.matching(mean, variance, support.low)
    return Normal(mean, variance)


@dataclass(frozen=True)
class Matched(Law):
    """The ``matching`` laws of several columns, whose moments have shape (columns, rows)."""

    mean: np.ndarray
    variance: np.ndarray
    supports: Sequence[Interval]

    @np.errstate(divide="ignore")
    def cdf(self, value: np.ndarray) -> np.ndarray:
        values = np.broadcast_to(value, self.mean.shape)
        return np.array([law.cdf(own) for law, own in zip(self._laws(), values, strict=True)])

    def from_normal(self, z: np.ndarray | float) -> np.ndarray:
        scores = np.broadcast_to(z, self.mean.shape)
        return np.array(
            [law.from_normal(own) for law, own in zip(self._laws(), scores, strict=True)]
        )

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.mean, self.variance

    def _laws(self) -> list[Law]:
        return list(map(matching, self.mean, self.variance, self.supports))
