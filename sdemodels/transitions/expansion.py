"""What the strategies that expand a transition's cumulants in dt have in common."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.kernels import sym
from sdemodels.moments.cumulants import cumulants
from sdemodels.options import require_between
from sdemodels.specification import ModelSpec
from sdemodels.specification.features import ONE_DIFFUSION
from sdemodels.transitions.base import TransitionApprox, refuse_moving_kinks

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE

MAX_ORDER = 4


@dataclass(frozen=True)
class CumulantExpansion(TransitionApprox):
    """A density with the expansion's mean, variance and perhaps skewness.

    The expansion's mean is the same at kappa and at 2 / dt - kappa, so the likelihood has a false
    mirror maximum. ``short_steps`` keeps the fit on the true side.
    """

    order: int = 2
    handles = ONE_DIFFUSION
    short_steps = True

    def __post_init__(self) -> None:
        require_between("order", self.order, 1, MAX_ORDER)

    def check(self, equation: ModelSpec) -> None:
        refuse_moving_kinks(self, equation)

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        return self._shape(sde, dt)[:2]

    def _shape(self, sde: SDE, dt: Expr) -> tuple[Expr, Expr, Expr]:
        """Build the mean, the variance and the skewness."""
        k1, k2, k3 = cumulants(sde, dt, self.order)
        # The series can turn negative. Below half of Euler's variance it continues smoothly as a
        # hyperbola instead.
        euler = sym.step("euler", sde.variance * dt)
        k2 = sym.step("variance", sym.where(2 * k2 < euler, euler**2 / (euler - k2) / 4, k2))
        return k1, k2, sym.step("skewness", k3 / k2 ** sym.Rational(3, 2))


def limit_skewness(skewness: Expr, knee: float) -> Expr:
    """Bend the skewness smoothly toward knee + 0.2. A hard clip would put a wall in the density."""
    edge = sym.step("edge", sym.where(skewness < 0, -knee, knee))
    bent = edge + sym.tanh(5 * (skewness - edge)) / 5
    return sym.step("s", sym.where(skewness**2 > knee**2, bent, skewness))
