"""The negative binomial law."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from sdemodels.laws.arithmetic import Quantity, arithmetic
from sdemodels.laws.base import Law


@dataclass(frozen=True)
class NegativeBinomial(Law):
    """The law of a count with this mean, and the variance mean + mean^2 / size."""

    mean: Quantity
    size: Quantity

    def logpdf(self, value: Quantity) -> Quantity:
        ops, size = arithmetic(value, self.mean, self.size), self.size
        ways = ops.loggamma(value + size) - ops.loggamma(size) - ops.loggamma(value + 1)
        ratio = self.mean / size + 1e-300
        return ways + value * ops.log(ratio) - (value + size) * ops.log1p(ratio)

    def cdf(self, value: Quantity) -> Quantity:
        return np.where(value < 0, 0.0, special.betainc(self.size, np.floor(value) + 1, self._p))

    def quantile(self, probability: Quantity) -> Quantity:
        from scipy import stats

        return stats.nbinom.ppf(probability, self.size, self._p)

    def moments(self) -> tuple[Quantity, Quantity]:
        return self.mean, self.mean + self.mean**2 / self.size

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.negative_binomial(self.size, self._p, shape).astype(float)

    @property
    def _p(self) -> Quantity:
        return self.size / (self.size + self.mean)
