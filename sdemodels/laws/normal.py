"""The normal law."""

from dataclasses import dataclass

from sdemodels.kernels.matrices import TINY
from sdemodels.laws.arithmetic import Quantity, arithmetic
from sdemodels.laws.base import Law


@dataclass(frozen=True)
class Normal(Law):
    """The normal law with this mean and variance."""

    mean: Quantity
    variance: Quantity

    def logpdf(self, value: Quantity) -> Quantity:
        ops = arithmetic(value, self.mean, self.variance)
        variance, error = ops.step("variance", self.variance), ops.step("error", value - self.mean)
        return -(ops.log(2 * ops.pi) + ops.log(variance) + error**2 / variance) / 2

    def cdf(self, value: Quantity) -> Quantity:
        ops = arithmetic(value, self.mean, self.variance)
        return ops.erfc((self.mean - value) / ops.sqrt(2 * self.variance)) / 2

    def from_normal(self, z: Quantity) -> Quantity:
        ops = arithmetic(z, self.mean, self.variance)
        return self.mean + z * ops.step("sd", ops.sqrt(self.variance + TINY))

    def moments(self) -> tuple[Quantity, Quantity]:
        return self.mean, self.variance
