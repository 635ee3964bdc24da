"""The Euler approximation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.approx.base import TransitionApprox, normal_logpdf

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE


@dataclass(frozen=True)
class Euler(TransitionApprox):
    """Normal, with mean x + drift dt and variance diffusion^2 dt."""

    name = "euler"
    normal = True

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        return x + sde.drift * dt, sde.variance * dt

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        return normal_logpdf(y, *self.moments(sde, x, dt))
