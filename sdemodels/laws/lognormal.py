"""The lognormal law, which also stands in for any positive law of which two moments are known."""

from dataclasses import dataclass
from typing import Self

from sdemodels.laws.arithmetic import Quantity, arithmetic
from sdemodels.laws.base import Law
from sdemodels.laws.normal import Normal


@dataclass(frozen=True)
class LogNormal(Law):
    """The law of edge + scale exp(Z), where Z has the normal law ``logarithm``.

    A negative ``scale`` mirrors it, so that the values lie below the edge. Only ``from_normal`` and
    ``moments`` allow for that.
    """

    logarithm: Normal
    edge: Quantity = 0
    scale: Quantity = 1

    @classmethod
    def matching(cls, mean: Quantity, variance: Quantity, edge: Quantity = 0) -> Self:
        """Give the law with this mean and variance that stays on the mean's side of ``edge``."""
        ops = arithmetic(mean, variance)
        gap = ops.step("gap", mean - edge)
        log_variance = ops.step("log_variance", ops.log1p(variance / gap**2))
        return cls(Normal(-log_variance / 2, log_variance), edge, gap)

    def logpdf(self, value: Quantity) -> Quantity:
        log = arithmetic(value, self.scale).log
        distance = value - self.edge
        return self.logarithm.logpdf(log(distance / self.scale)) - log(distance)

    def cdf(self, value: Quantity) -> Quantity:
        distance = value - self.edge
        # At or below the edge, the logarithm of zero gives a probability of zero.
        inside = (distance + abs(distance)) / 2
        return self.logarithm.cdf(arithmetic(value, self.scale).log(inside / self.scale))

    def from_normal(self, z: Quantity) -> Quantity:
        exponent = self.logarithm.from_normal(z)
        return self.edge + self.scale * arithmetic(exponent).exp(exponent)

    def moments(self) -> tuple[Quantity, Quantity]:
        log_mean, log_variance = self.logarithm.moments()
        ops = arithmetic(log_mean, log_variance)
        gap = ops.step("gap", self.scale * ops.exp(log_mean + log_variance / 2))
        return self.edge + gap, gap**2 * ops.expm1(log_variance)
