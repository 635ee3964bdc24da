"""The coordinate h, with dh = dx / diffusion, in which an equation has unit diffusion.

It is never needed in closed form. Integrals over it are taken in a coordinate xi that maps the
support to the whole line: x itself, the logarithm of the distance to an edge, or the logit.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


class Local(NamedTuple):
    """The equation at one value of xi. What a formula does not use is never computed."""

    #: dh / dxi, and the slope in xi of the logarithm of its square.
    stretch: Expr
    growth: Expr
    #: The drift of h, n = a / b - b' / 2, and the potential -(n^2 + dn/dh) / 2.
    drift: Expr
    potential: Expr


class Lamperti:
    """The coordinate for the drift ``a`` and the variance ``c``, by default the equation's."""

    def __init__(self, sde: SDE, a: Expr | None = None, c: Expr | None = None) -> None:
        self.x, self.support = sde.x, sde.dynamics.supports[0]
        self.a, self.c = sde.drift if a is None else a, sde.variance if c is None else c

    def at(self, xi: Expr) -> Local:
        """Build the equation at one value of xi."""
        x, slope, bend = self.support.from_xi(sym.sympify(xi))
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

    def distance(self, start: Expr, end: Expr) -> Expr:
        """Build the change in h between two values of xi, by Gauss-Legendre quadrature."""
        points, weights = np.polynomial.legendre.leggauss(6)

        def add(j: Expr, mean: Expr) -> list[Expr]:
            node = sym.step("node", start + (end - start) * sym.lookup(j, *(points + 1) / 2))
            return [mean + sym.lookup(j, *weights / 2) * self.at(node).stretch]

        (stretch,) = sym.iterate(len(points), add, stretch=0)
        return sym.step("distance", stretch * (end - start))

    def nearness(self, x: Expr) -> Expr:
        """Build 2 / h for the distance h to the nearest boundary, or more than that.

        It takes the variance as a power of the distance, of at most the first.
        """
        slope = sym.powsimp(self.c.diff(self.x) / self.c).xreplace({self.x: x})
        gaps = [
            sym.Max(sym.step("power", 2 - (x - end) * slope), 1) / abs(x - end)
            for end in self.support.boundaries
        ]
        return sym.sqrt(self.c.xreplace({self.x: x})) * sum(gaps)
