"""The exact laws of equations that are linear in the state or in its logarithm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.approx.base import TransitionApprox, normal_logpdf, require_law
from sdemodels.approx.moments import affine_moments
from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.approx.filtering import Frame, Posterior
    from sdemodels.equation import Equation
    from sdemodels.equation.symbolic import SDE


@dataclass(frozen=True)
class ExactGaussian(TransitionApprox):
    """The exact law for a linear drift and a constant diffusion, and with it Kalman's filter."""

    name = "exact"
    true = True
    normal = True
    filters = True
    rugged = False

    def check(self, equation: Equation) -> None:
        require_law(self, equation, "gaussian", "a linear drift and a constant diffusion")

    def filter(self, frame: Frame) -> Posterior:
        return frame.advance(frame.mean, frame.cov, nodes=0)

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        return normal_logpdf(y, *gaussian_moments(sde, dt))


@dataclass(frozen=True)
class ExactLognormal(TransitionApprox):
    """The exact law where log x has a linear drift and a constant diffusion."""

    name = "exact"
    true = True
    rugged = False

    def check(self, equation: Equation) -> None:
        require_law(self, equation, "lognormal", "a positive state whose logarithm is Gaussian")

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        mean, variance = gaussian_moments(sde, dt)
        level = sym.step("level", sym.exp(mean + variance / 2))
        return sde.law.origin + level, level**2 * sym.expm1(variance)

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        z = sym.log(y - sde.law.origin)
        return normal_logpdf(z, *gaussian_moments(sde, dt)) - z


def gaussian_moments(sde: SDE, dt: Expr) -> tuple[Expr, Expr]:
    """The moments of whichever is Gaussian, the state or its logarithm."""
    law = sde.law
    z = sym.log(sde.x - law.origin) if law.kind == "lognormal" else sde.x
    return affine_moments(z, dt, law.level, law.slope, law.spread)
