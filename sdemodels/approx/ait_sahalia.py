"""Aït-Sahalia's (2002) expansion, derived from the equation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sdemodels.approx.base import TransitionApprox, require_between, require_one_state
from sdemodels.approx.lamperti import Lamperti
from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation import Equation
    from sdemodels.equation.symbolic import SDE


NODES = 7
#: Integrals are taken over at least this many standard deviations, so that ties need no limit.
NARROWEST = 1e-3


@dataclass(frozen=True)
class AitSahalia(TransitionApprox):
    """The log density as a series in dt, accurate when steps are short and far from a boundary.

    With h the distance from x to y in units of the diffusion b, and the potential
    lam = -(n^2 + b n') / 2 of the drift n = a / b - b' / 2,

        log p = log N(h; 0, dt) + integral of n dh - log b(y) + C1 dt + C2 dt^2 / 2,

    where C1 is the mean of lam from x to y, and C2 = (lam(x) + lam(y) - 2 C1) / h^2. Coefficients
    that depend on ``t`` are averaged over the step. A fit at which the series diverges is not
    marked as converged.

    Parameters
    ----------
    order
        1 or 2.
    """

    order: int = 2
    name = "ait-sahalia"
    true = True
    rugged = False
    series = True
    cost = 8

    def __post_init__(self) -> None:
        require_between("order", self.order, 1, 2)

    def check(self, equation: Equation) -> None:
        require_one_state(self, equation)

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        return sum(_terms(sde, _averaged(sde))[: self.order + 1])

    def remainder(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> tuple[Expr, Expr]:
        line = _averaged(sde)
        *_, second, third = _terms(sde, line)
        # The series runs in dt over the squared distance to a boundary, and cannot see reflection.
        near = sym.step("near", line.nearness(x) * line.nearness(y) * dt / 4)
        ratio = sym.step("ratio", near + sym.sqrt(abs(second) + 1e-300))
        reflected = sym.exp(-2 / near) if near != 0 else 0
        error = third + abs(second) * (ratio if self.order == 2 else 1) + reflected
        if sde.equation.timed:
            # Averaging ignores the order of events in a step. The mean shows what that costs.
            a, c, t = sde.drift, sde.variance, sde.t
            swapped = a.diff(t) * a.diff(x) - a * a.diff(t, x) + c.diff(t) * a.diff(x, 2) / 2
            shift = sym.step("shift", swapped * dt**3 / 12)
            error += (y - x - line.a * dt) * shift / (line.c * dt)
            error += (
                abs((c.diff(t) * a.diff(x) + a.diff(t) * c.diff(x) / 2) / c)
                * dt**2
                / 6
                * ((y - x) ** 2 / (line.c * dt) - 1)
                / 2
            )
        return ratio, error


def _averaged(sde: SDE) -> Lamperti:
    if not sde.equation.timed:
        return Lamperti(sde)
    times = [sym.step("when", sde.t + sde.dt * (1 + s / math.sqrt(3)) / 2) for s in (-1, 1)]
    a, c = (sum(f.xreplace({sde.t: t}) for t in times) / 2 for f in (sde.drift, sde.variance))
    return Lamperti(sde, a, sym.factor_terms(c))


def _terms(sde: SDE, line: Lamperti) -> list[Expr]:
    """The terms of order 0, 1 and 2, and the part of order 3 that the potential's slope gives."""
    dt, start, end = sde.dt, line.xi(sde.x), line.xi(sde.y)
    middle, span = sym.step("middle", (start + end) / 2), sym.step("span", end - start)
    least = sym.step("least", sym.frozen(NARROWEST * sym.sqrt(dt) / line.at(start).stretch))
    width = sym.step("width", sym.where(abs(span) < least, least, span))

    # Gauss-Lobatto nodes include both ends, which C2 needs.
    legendre = np.polynomial.Legendre.basis(NODES - 1)
    points = np.array([-1, *legendre.deriv().roots(), 1])
    weights = 1 / (NODES * (NODES - 1) * legendre(points) ** 2)

    def add(j: Expr, length: Expr, push: Expr, mean: Expr, ends: Expr, rise: Expr) -> list[Expr]:
        here = line.at(sym.step("node", middle + width * sym.lookup(j, *points / 2)))
        dh = sym.step("dh", sym.lookup(j, *weights) * here.stretch)
        side = sym.step("side", sym.lookup(j, *np.trunc(points)))
        sums = [length + dh, push + dh * here.drift, mean + dh * here.potential]
        return [*sums, ends + side**2 * here.potential, rise + side * here.potential]

    length, push, mean, ends, rise = sym.iterate(
        NODES, add, length=0, push=0, mean=0, ends=0, rise=0
    )
    c1, inverse = sym.step("c1", mean / length), sym.step("inverse", 1 / (length * width) ** 2)
    variance = line.c.xreplace({sde.x: sde.y}) * dt
    gaussian = -(math.log(2 * math.pi) + sym.log(variance) + (length * span) ** 2 / dt) / 2
    second = sym.step("second", (ends - 2 * c1) * inverse * dt**2 / 2)
    return [gaussian + push * span, c1 * dt, second, rise**2 * inverse * dt**3 / 24]
