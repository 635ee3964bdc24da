"""Kessler's (1997) approximation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.approx.base import normal_logpdf
from sdemodels.approx.cumulants import CumulantExpansion

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE


@dataclass(frozen=True)
class Kessler(CumulantExpansion):
    """Normal, with the mean and variance expanded to dt^order.

    Parameters
    ----------
    order
        From 1, which is Euler's, to 4.
    """

    name = "kessler"
    normal = True

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        return normal_logpdf(y, *self.moments(sde, x, dt))
