"""Wang's (2021) skew-normal approximation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.kernels import sym
from sdemodels.laws.normal import Normal
from sdemodels.transitions.expansion import CumulantExpansion, limit_skewness

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


@dataclass(frozen=True)
class SkewNormal(CumulantExpansion):
    """Skew-normal, with the mean, variance and skewness expanded to dt^order.

    The skewness is bent smoothly above 0.5, and never passes 0.7.

    Parameters
    ----------
    order : int, default 2
        From 1, which is Euler's, to 4.

    References
    ----------
    .. [1] Wang (2021). Thesis, Australian National University.
    """

    name = "sn"

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        mean, variance, skewness = self._shape(sde, dt)
        if skewness == 0:
            return Normal(mean, variance).logpdf(y)
        pi = math.pi
        z = sym.step("z", (y - mean) / sym.sqrt(variance))
        s = limit_skewness(skewness, knee=0.5)
        r = sym.step("r", sym.cbrt(2 * s / (4 - pi) + 1e-300))
        omega2 = sym.step("omega2", 1 + r**2)
        # This is alpha u, with one square root for both factors.
        tilt = r * (z + r) / sym.sqrt(sym.step("stretch", omega2 * (2 / pi - (1 - 2 / pi) * r**2)))
        skewed = math.log(2) - (z + r) ** 2 / omega2 / 2 + sym.log_ndtr(sym.step("tilt", tilt))
        # The cube root has no derivative at zero skewness, though the density has.
        hermite3, hermite4 = z**3 - 3 * z, z**4 - 6 * z**2 + 3
        series = s * hermite3 / 6 + (pi - 3) / 12 * r**4 * hermite4 - z**2 / 2
        slight = r**2 * (1 + z**2) < 1e-8
        shape = sym.step("shape", sym.where(slight, series, skewed))
        return shape - (math.log(2 * pi) + sym.log(variance * sym.where(slight, 1, omega2))) / 2
