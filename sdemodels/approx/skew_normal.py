"""Wang's (2021) skew-normal approximation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.approx.base import normal_logpdf
from sdemodels.approx.cumulants import CumulantExpansion, limit_skewness
from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE


@dataclass(frozen=True)
class SkewNormal(CumulantExpansion):
    """Skew-normal, with the mean, variance and skewness expanded to dt^order.

    The skewness is bent smoothly above 0.5, and never passes 0.7.

    Parameters
    ----------
    order
        From 1, which is Euler's, to 4.
    """

    name = "sn"

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        mean, variance, skewness = self.shape(sde, dt)
        if skewness == 0:
            return normal_logpdf(y, mean, variance)
        pi = math.pi
        z = sym.step("z", (y - mean) / sym.sqrt(variance))
        s = limit_skewness(skewness, knee=0.5)
        r = sym.step("r", sym.cbrt(2 * s / (4 - pi) + 1e-300))
        omega2 = sym.step("omega2", 1 + r**2)
        # alpha u, with one square root for both.
        tilt = r * (z + r) / sym.sqrt(sym.step("stretch", omega2 * (2 / pi - (1 - 2 / pi) * r**2)))
        skewed = math.log(2) - (z + r) ** 2 / omega2 / 2 + sym.log_ndtr(sym.step("tilt", tilt))
        # The cube root has no derivative at zero skewness, though the density has.
        hermite3, hermite4 = z**3 - 3 * z, z**4 - 6 * z**2 + 3
        series = s * hermite3 / 6 + (pi - 3) / 12 * r**4 * hermite4 - z**2 / 2
        slight = r**2 * (1 + z**2) < 1e-8
        shape = sym.step("shape", sym.where(slight, series, skewed))
        return shape - (math.log(2 * pi) + sym.log(variance * sym.where(slight, 1, omega2))) / 2
