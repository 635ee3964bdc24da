"""Aït-Sahalia's (2002) expansion, derived from the equation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdemodels.kernels import sym
from sdemodels.options import require_between
from sdemodels.specification import ModelSpec
from sdemodels.specification.features import ONE_DIFFUSION
from sdemodels.transitions.base import TransitionApprox, refuse_moving_kinks
from sdemodels.transitions.lamperti import Lamperti

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE

#: The Gauss-Lobatto nodes of the integrals from x to y. studies/true_likelihood.py checks them.
NODES = 7
#: Integrals are taken over at least this many standard deviations, so that ties need no limit.
NARROWEST = 1e-3
#: The series sees no kink, so a transition must keep this many standard deviations from each.
CLEAR = 2.5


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
    order : int, default 2
        The highest power of dt, which is 1 or 2.

    References
    ----------
    .. [1] Aït-Sahalia, Y. (2002). Maximum likelihood estimation of discretely sampled diffusions:
       a closed-form approximation approach. Econometrica 70, 223-262.
    """

    order: int = 2
    name = "ait-sahalia"
    handles = ONE_DIFFUSION
    is_exact = True
    is_series = True
    may_be_multimodal = False
    cost = 8

    def __post_init__(self) -> None:
        require_between("order", self.order, 1, 2)

    def check(self, equation: ModelSpec) -> None:
        refuse_moving_kinks(self, equation)

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        terms = _terms(sde, _averaged(sde))
        return terms.leading + terms.first + (terms.second if self.order == 2 else 0)

    def remainder(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> tuple[Expr, Expr]:
        lamperti = _averaged(sde)
        terms = _terms(sde, lamperti)
        second, third = terms.second, terms.third
        # The series runs in dt over the squared distance to a boundary, and cannot see reflection.
        near = sym.step("near", lamperti.nearness(x) * lamperti.nearness(y) * dt / 4)
        ratio = sym.step("ratio", near + sym.sqrt(abs(second) + 1e-300))
        reflected = sym.exp(-2 / near) if near != 0 else 0
        error = third + abs(second) * (ratio if self.order == 2 else 1) + reflected
        if sde.dynamics.depends_on_time:
            # Averaging ignores the order of events in a step. The mean shows what that costs.
            a, c, t = sde.drift, sde.variance, sde.t
            swapped = a.diff(t) * a.diff(x) - a * a.diff(t, x) + c.diff(t) * a.diff(x, 2) / 2
            shift = sym.step("shift", swapped * dt**3 / 12)
            error += (y - x - lamperti.a * dt) * shift / (lamperti.c * dt)
            widening = abs((c.diff(t) * a.diff(x) + a.diff(t) * c.diff(x) / 2) / c) * dt**2 / 6
            error += widening * ((y - x) ** 2 / (lamperti.c * dt) - 1) / 2
        if any(switch.has(sde.t) for switch in sde.switches):
            error += _break_error(sde, lamperti)
        for switch in sde.switches:
            if switch.has(x):
                ratio = sym.step("ratio", sym.where(_is_clear(sde, switch), ratio, 1))
        return ratio, error


def _is_clear(sde: SDE, switch: Expr) -> Expr:
    """Build the condition that a transition is unlikely to have met a zero of the switch."""
    ends = [{}, {sde.x: sde.y, sde.t: sde.t + sde.dt}]
    noise = switch.diff(sde.x) ** 2 * sde.variance * sde.dt
    first, last = (sym.step("switch", switch.xreplace(end)) for end in ends)
    widest = sym.Max(*(sym.step("noise", noise.xreplace(end)) for end in ends))
    return sym.step("product", first * last) > CLEAR**2 * sym.step("widest", widest)


def _break_error(sde: SDE, averaged: Lamperti) -> Expr:
    """Build the change from averaging by Simpson's rule, which sees a break anywhere in a step."""
    shares = {1e-6: 1 / 6, 0.5: 2 / 3, 1 - 1e-6: 1 / 6}
    times = {sym.step("when", sde.t + sde.dt * share): weight for share, weight in shares.items()}
    a, c = (
        sum(weight * f.xreplace({sde.t: t}) for t, weight in times.items())
        for f in (sde.drift, sde.variance)
    )
    surprise = sym.step("surprise", sde.y - sde.x - averaged.a * sde.dt)
    widening = (c / averaged.c - 1) * (surprise**2 / (averaged.c * sde.dt) - 1) / 2
    return surprise * (a - averaged.a) / averaged.c + widening


class _Terms(NamedTuple):
    """The terms of the series. ``third`` is only the part that the potential's slope gives."""

    leading: Expr
    first: Expr
    second: Expr
    third: Expr


def _averaged(sde: SDE) -> Lamperti:
    """Average the coefficients over the step, by two-point Gauss-Legendre quadrature in t."""
    if not sde.dynamics.depends_on_time:
        return Lamperti(sde)
    times = [sym.step("when", sde.t + sde.dt * (1 + s / math.sqrt(3)) / 2) for s in (-1, 1)]
    a, c = (sum(f.xreplace({sde.t: t}) for t in times) / 2 for f in (sde.drift, sde.variance))
    return Lamperti(sde, a, sym.factor_terms(c))


def _terms(sde: SDE, lamperti: Lamperti) -> _Terms:
    dt, start, end = sde.dt, lamperti.support.to_xi(sde.x), lamperti.support.to_xi(sde.y)
    middle, span = sym.step("middle", (start + end) / 2), sym.step("span", end - start)
    least = sym.step("least", sym.frozen(NARROWEST * sym.sqrt(dt) / lamperti.at(start).stretch))
    width = sym.step("width", sym.where(abs(span) < least, least, span))

    # Gauss-Lobatto nodes include both ends, which C2 needs.
    legendre = np.polynomial.Legendre.basis(NODES - 1)
    points = np.array([-1, *legendre.deriv().roots().real, 1])
    weights = 1 / (NODES * (NODES - 1) * legendre(points) ** 2)

    def add(j: Expr, length: Expr, push: Expr, mean: Expr, ends: Expr, rise: Expr) -> list[Expr]:
        here = lamperti.at(sym.step("node", middle + width * sym.lookup(j, *points / 2)))
        dh = sym.step("dh", sym.lookup(j, *weights) * here.stretch)
        side = sym.step("side", sym.lookup(j, *np.trunc(points)))
        sums = [length + dh, push + dh * here.drift, mean + dh * here.potential]
        return [*sums, ends + side**2 * here.potential, rise + side * here.potential]

    length, push, mean, ends, rise = sym.iterate(
        NODES, add, length=0, push=0, mean=0, ends=0, rise=0
    )
    c1, inverse = sym.step("c1", mean / length), sym.step("inverse", 1 / (length * width) ** 2)
    variance = lamperti.c.xreplace({sde.x: sde.y}) * dt
    gaussian = -(math.log(2 * math.pi) + sym.log(variance) + (length * span) ** 2 / dt) / 2
    second = sym.step("second", (ends - 2 * c1) * inverse * dt**2 / 2)
    return _Terms(gaussian + push * span, c1 * dt, second, rise**2 * inverse * dt**3 / 24)
