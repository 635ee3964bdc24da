"""The Poisson law."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from sdemodels.laws.arithmetic import Quantity, arithmetic
from sdemodels.laws.base import Law
from sdemodels.laws.count_power import log_power


@dataclass(frozen=True)
class Poisson(Law):
    """The law of a count with this mean. Its ``logpdf`` is the logarithm of a probability."""

    mean: Quantity

    def logpdf(self, value: Quantity) -> Quantity:
        ops = arithmetic(value, self.mean)
        return log_power(self.mean, value) - self.mean - ops.loggamma(value + 1)

    def cdf(self, value: Quantity) -> Quantity:
        return np.where(value < 0, 0.0, special.pdtr(np.floor(value), self.mean))

    def quantile(self, probability: Quantity) -> Quantity:
        from scipy import stats

        return stats.poisson.ppf(probability, self.mean)

    def moments(self) -> tuple[Quantity, Quantity]:
        return self.mean, self.mean

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.poisson(self.mean, shape).astype(float)
