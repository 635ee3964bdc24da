"""The negative binomial law."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from sdemodels.laws.arithmetic import Quantity, arithmetic
from sdemodels.laws.base import Law
from sdemodels.laws.count_power import log_power
from sdemodels.laws.gamma_ratio import log_gamma_ratio


@dataclass(frozen=True)
class NegativeBinomial(Law):
    """The law of a count with this mean, and the variance mean + mean^2 / size."""

    mean: Quantity
    size: Quantity

    def logpdf(self, value: Quantity) -> Quantity:
        ops, size = arithmetic(value, self.mean, self.size), self.size
        ways = log_gamma_ratio(size, value) - ops.loggamma(value + 1)
        powers = log_power(self.mean, value) - (value + size) * ops.log1p(self.mean / size)
        return ways + powers

    def cdf(self, value: Quantity) -> Quantity:
        return np.where(value < 0, 0.0, special.betaincc(np.floor(value) + 1, self.size, self._q))

    def quantile(self, probability: Quantity) -> Quantity:
        from scipy import stats

        return stats.nbinom.ppf(probability, self.size, 1 - self._q)

    def moments(self) -> tuple[Quantity, Quantity]:
        return self.mean, self.mean + self.mean**2 / self.size

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.poisson(rng.gamma(self.size, self.mean / self.size, shape)).astype(float)

    @property
    def _q(self) -> Quantity:
        return self.mean / (self.size + self.mean)
