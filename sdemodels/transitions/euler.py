"""The Euler approximation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.transitions.normal import NormalApprox

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


@dataclass(frozen=True)
class Euler(NormalApprox):
    """Normal, with mean x + drift dt and variance diffusion^2 dt."""

    name = "euler"

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        return x + sde.drift * dt, sde.variance * dt
