"""Student's t law."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from sdemodels.laws.arithmetic import Quantity, arithmetic
from sdemodels.laws.base import Law
from sdemodels.laws.gamma_ratio import log_gamma_ratio


@dataclass(frozen=True)
class StudentT(Law):
    """The law of centre + scale T, where T has ``df`` degrees of freedom."""

    df: Quantity
    centre: Quantity
    scale: Quantity

    def logpdf(self, value: Quantity) -> Quantity:
        ops, df = arithmetic(value, self.df, self.centre, self.scale), self.df
        constant = log_gamma_ratio(df / 2, ops.Rational(1) / 2) - ops.log(2 * ops.pi) / 2
        z = (value - self.centre) / self.scale
        return constant - ops.log(self.scale) - (df + 1) / 2 * ops.log1p(z**2 / df)

    def cdf(self, value: np.ndarray) -> np.ndarray:
        return special.stdtr(self.df, (value - self.centre) / self.scale)

    def quantile(self, probability: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * special.stdtrit(self.df, probability)

    @np.errstate(divide="ignore")
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        variance = self.scale**2 * self.df / np.maximum(self.df - 2, 0)
        return self.centre + np.zeros_like(variance), variance + np.zeros_like(self.centre)
