"""Shoji and Ozaki's (1998) local linearisation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.kernels import sym
from sdemodels.specification import ModelSpec
from sdemodels.specification.features import ONE_DIFFUSION
from sdemodels.transitions.base import refuse_moving_kinks
from sdemodels.transitions.normal import NormalApprox

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


@dataclass(frozen=True)
class ShojiOzaki(NormalApprox):
    """Normal: the drift is linearised in x and t, with Itô's term, and the diffusion frozen.

    References
    ----------
    .. [1] Shoji, I. and Ozaki, T. (1998). Estimation for nonlinear stochastic differential
       equations by a local linearization method. Stochastic Analysis and Applications 16, 733-752.
    """

    name = "shoji-ozaki"
    handles = ONE_DIFFUSION

    def check(self, equation: ModelSpec) -> None:
        refuse_moving_kinks(self, equation)

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        a, c = sde.drift, sde.variance
        rate, trend = sym.step("rate", a.diff(x) * dt), a.diff(sde.t) + c * a.diff(x, 2) / 2
        first = sym.exprel(rate)
        series = sym.polynomial(rate, [1 / math.factorial(k + 2) for k in range(7)])
        second = sym.where(rate**2 < 1e-3, series, (first - 1) / rate) if rate != 0 else series
        mean = x + a * dt * first + trend * dt**2 * sym.step("second", second)
        return mean, c * dt * first * (1 + rate * first / 2)
