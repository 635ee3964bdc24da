"""Hurn and Lindsay's (2010) quasi-maximum likelihood."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.approx.base import TransitionApprox, normal_logpdf, require_between
from sdemodels.approx.moments import conditional_moments, ode_steps

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.approx.filtering import Frame, Posterior
    from sdemodels.equation import Equation
    from sdemodels.equation.symbolic import SDE


@dataclass(frozen=True)
class QML(TransitionApprox):
    """Normal, with the true conditional mean and variance.

    They have a closed form if drift and variance are affine. Otherwise the moment equations are
    integrated with as many steps as the estimate proves to need. With hidden states, missing
    entries or noise it is the Gaussian filter, which learns nothing from the size of a surprise.

    Parameters
    ----------
    nodes
        Gauss-Hermite nodes for the expectations in the moment equations, from 2 to 31.
    """

    nodes: int = 7
    name = "qml"
    normal = True
    rugged = False
    filters = True

    def __post_init__(self) -> None:
        require_between("nodes", self.nodes, 2, 31)

    def resolutions(self, equation: Equation) -> tuple[int, ...]:
        return ode_steps(equation)

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        return conditional_moments(sde, self.nodes)

    def filter(self, frame: Frame) -> Posterior:
        return frame.advance(frame.mean, frame.cov, self.nodes)

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        return normal_logpdf(y, *self.moments(sde, x, dt))
