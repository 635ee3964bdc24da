"""What the strategies with a normal density have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdemodels.laws.multivariate import multivariate_normal_logpdf
from sdemodels.laws.normal import Normal
from sdemodels.transitions.base import TransitionApprox

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


class NormalApprox(TransitionApprox):
    """The normal law with the strategy's own ``moments``."""

    is_normal = True

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        mean, variance = self.moments(sde, x, dt)
        if len(sde.starts) > 1:
            return multivariate_normal_logpdf(y, mean, variance)
        return Normal(mean, variance).logpdf(y)
