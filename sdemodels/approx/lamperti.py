"""The coordinate h, with dh = dx / diffusion, in which an equation has unit diffusion.

It is never needed in closed form. Integrals over it are taken in a coordinate xi that maps the
support to the whole line: x itself, the logarithm of the distance to an edge, or the logit.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE


class Local(NamedTuple):
    """The equation at one value of xi. What a formula does not use is never computed."""

    #: dh / dxi, and the slope in xi of the logarithm of its square.
    stretch: Expr
    growth: Expr
    #: The drift of h, n = a / b - b' / 2, and the potential -(n^2 + dn/dh) / 2.
    drift: Expr
    potential: Expr


class Lamperti:
    """For the drift ``a`` and the variance ``c``, which are the equation's unless given."""

    def __init__(self, sde: SDE, a: Expr | None = None, c: Expr | None = None) -> None:
        self.x, (self.low, self.high) = sde.x, sde.equation.support[0]
        self.a, self.c = sde.drift if a is None else a, sde.variance if c is None else c

    def xi(self, x: Expr) -> Expr:
        below = sym.log(x - _exact(self.low)) if math.isfinite(self.low) else 0
        above = sym.log(_exact(self.high) - x) if math.isfinite(self.high) else 0
        return sym.step("xi", below - above if below != 0 or above != 0 else x)

    def at(self, xi: Expr) -> Local:
        x, slope, bend = state_at(xi, self.low, self.high)
        a, c = self.a, self.c
        pull = a - c.diff(self.x) / 4

        def value(name: str, expression: Expr) -> Expr:
            return sym.step(name, expression.xreplace({self.x: x}))

        root = sym.step("root", 1 / sym.sqrt(value("c", c)))
        relative, m = value("c_slope", sym.powsimp(c.diff(self.x) / c)), value("pull", pull)
        drift = sym.step("n", m * root)
        potential = -(drift**2 + value("pull_slope", pull.diff(self.x)) - m * relative / 2) / 2
        growth = sym.step("growth", 2 * bend - slope * relative)
        return Local(sym.step("stretch", slope * root), growth, drift, sym.step("lam", potential))

    def nearness(self, x: Expr) -> Expr:
        """The diffusion, over the distance to the nearest edge of the support."""
        gaps = [1 / abs(x - end) for end in (self.low, self.high) if math.isfinite(end)]
        return sym.sqrt(self.c.xreplace({self.x: x})) * sum(gaps)


def state_at(xi: Expr, low: float, high: float) -> tuple[Expr, Expr, Expr]:
    """x, dx / dxi, and the slope in xi of the logarithm of that."""
    if math.isinf(low) and math.isinf(high):
        return sym.step("x", xi), sym.S.One, sym.S.Zero
    if math.isfinite(low) and math.isfinite(high):
        odds = sym.step("odds", sym.exp(xi))
        share = sym.step("share", odds / (1 + odds))
        x = sym.step("x", _exact(low) + (high - low) * share)
        return x, (high - low) * share / (1 + odds), 1 - 2 * share
    side = 1 if math.isfinite(low) else -1
    gap = sym.step("x", sym.exp(side * xi))
    return sym.step("x", _exact(low if side > 0 else high) + side * gap), gap, side


def _exact(end: float) -> Expr:
    return sym.Rational(repr(end))
