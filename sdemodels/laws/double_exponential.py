"""The double-exponential law, of which the exponential is one side."""

from dataclasses import dataclass

import numpy as np

from sdemodels.laws.arithmetic import Quantity, arithmetic
from sdemodels.laws.base import Law


@dataclass(frozen=True)
class DoubleExponential(Law):
    """An exponential above zero with the probability ``p_up``, and otherwise one below it."""

    p_up: Quantity
    mean_up: Quantity
    mean_down: Quantity

    def logpdf(self, value: Quantity) -> Quantity:
        ops, is_up = arithmetic(value, self.p_up, self.mean_up, self.mean_down), value >= 0
        mean = ops.where(is_up, self.mean_up, self.mean_down)
        return ops.log(ops.where(is_up, self.p_up, 1 - self.p_up) / mean) - abs(value) / mean

    def cdf(self, value: Quantity) -> Quantity:
        ops = arithmetic(value, self.p_up, self.mean_up, self.mean_down)
        above = self.p_up * ops.exp(-abs(value) / self.mean_up)
        below = (1 - self.p_up) * ops.exp(-abs(value) / self.mean_down)
        return ops.where(value >= 0, 1 - above, below)

    @np.errstate(divide="ignore", invalid="ignore")
    def quantile(self, probability: np.ndarray) -> np.ndarray:
        above = -self.mean_up * np.log(np.divide(1 - probability, self.p_up))
        below = self.mean_down * np.log(np.divide(probability, 1 - self.p_up))
        return np.where(probability >= 1 - self.p_up, above, below)

    def moments(self) -> tuple[Quantity, Quantity]:
        up, down = self.p_up * self.mean_up, (1 - self.p_up) * self.mean_down
        return up - down, 2 * (up * self.mean_up + down * self.mean_down) - (up - down) ** 2
