"""Wang's (2021) gamma approximation."""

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

NORMAL_SHARE = 0.01


@dataclass(frozen=True)
class Gamma(CumulantExpansion):
    """Shifted gamma, with the mean, variance and skewness expanded to dt^order.

    An observation can fall outside a gamma's support, so the density is a mixture with 1% of
    Kessler's normal. The skewness is bent smoothly above 0.75, and never passes 0.95.

    Parameters
    ----------
    order : int, default 2
        From 1, which is Euler's, to 4.

    References
    ----------
    .. [1] Wang (2021). Thesis, Australian National University.
    """

    name = "gamma"

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        mean, variance, skewness = self._shape(sde, dt)
        if skewness == 0:
            return Normal(mean, variance).logpdf(y)
        z = sym.step("z", (y - mean) / sym.sqrt(variance))
        s = limit_skewness(skewness, knee=0.75)
        w = sym.step("w", z * s / 2)
        log1p = sym.step("log1p_w", sym.log1p(w))
        series = sym.polynomial(w, [sym.Rational((-1) ** (k + 1), k + 2) for k in range(7)])
        curve = sym.step("curve", sym.where(w**2 < 1e-4, series, (log1p - w) / w**2))
        gamma = math.log(1 - NORMAL_SHARE) + z**2 * curve - log1p - _stirling_error(s**2 / 4)
        gamma, normal = sym.step("gamma", gamma), math.log(NORMAL_SHARE) - z**2 / 2
        gap = sym.step("gap", gamma - normal)
        mixture = sym.where(gap > 0, gamma, normal) + sym.log1p(sym.exp(-abs(gap)))
        shape = sym.step("shape", sym.where(w > -1, sym.step("mixture", mixture), normal))
        return shape - (math.log(2 * math.pi) + sym.log(variance)) / 2


def _stirling_error(inverse: Expr) -> Expr:
    """Build log Gamma(shape) less Stirling's formula, from 1 / shape, to 1e-11."""
    inverse = sym.step("inverse_shape", inverse)
    series = [sym.bernoulli(2 * k) / (2 * k * (2 * k - 1)) for k in range(1, 8)]
    return sym.step("stirling", inverse * sym.polynomial(inverse**2, series))
