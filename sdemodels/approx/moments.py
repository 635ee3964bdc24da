"""The true conditional mean and variance of one state, from the moment equations

dm/dt = E[a(X)],    dP/dt = 2 E[a(X) (X - m)] + E[c(X)].
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from sdemodels.equation import Equation, form_of
from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE


def ode_steps(equation: Equation) -> tuple[int, ...]:
    """The numbers of Runge-Kutta steps to try. An affine equation needs none."""
    return (0,) if form_of(equation).affine else tuple(2**k for k in range(9))


def conditional_moments(sde: SDE, nodes: int) -> tuple[Expr, Expr]:
    if form_of(sde.equation).affine:
        x, a, c = sde.x, sde.drift, sde.variance
        return affine_moments(x, sde.dt, a.subs(x, 0), a.diff(x), c.subs(x, 0), c.diff(x))
    return _integrate(sde, nodes)


def affine_moments(
    x: Expr, dt: Expr, a0: Expr, a1: Expr, c0: Expr, c1: Expr = 0
) -> tuple[Expr, Expr]:
    """The closed form for drift a0 + a1 x and variance c0 + c1 x. It holds through a1 = 0."""
    span = sym.step("span", dt * sym.exprel(a1 * dt))
    decay = sym.step("decay", sym.exp(a1 * dt))
    variance = c0 * span * (1 + decay) / 2 + c1 * span * decay * x + c1 * a0 * span**2 / 2
    return sym.step("mean", decay * x + a0 * span), sym.step("variance", variance)


def _integrate(sde: SDE, nodes: int) -> tuple[Expr, Expr]:
    """The classical Runge-Kutta method. Its four stages are a loop too, to keep the code short."""
    h = sym.step("h", sde.dt / sym.RESOLUTION)

    def advance(k: Expr, mean: Expr, variance: Expr) -> list[Expr]:
        def stage(j: Expr, dm: Expr, dp: Expr, m_sum: Expr, p_sum: Expr) -> list[Expr]:
            lead = sym.step("lead", h * sym.lookup(j, 1, 0.5, 0.5, 0))
            weight = sym.step("weight", h * sym.lookup(j, 1, 2, 2, 1) / 6)
            time = sde.t + (sym.RESOLUTION - k) * h + lead
            m, p = sym.step("m", mean + lead * dm), sym.step("p", variance + lead * dp)
            dm, dp = _rates(sde, m, p, time, nodes)
            return [dm, dp, m_sum + weight * dm, p_sum + weight * dp]

        return sym.iterate(4, stage, dm=0, dp=0, m_sum=mean, p_sum=variance)[2:]

    mean, variance = sym.iterate(sym.RESOLUTION, advance, mean=sde.x, variance=0)
    return mean, variance


def _rates(sde: SDE, m: Expr, p: Expr, time: Expr, nodes: int) -> tuple[Expr, Expr]:
    """dm/dt and dP/dt. Terms that the first two moments determine need no quadrature."""
    x = sde.x
    (a_closed, a_rest), (c_closed, c_rest) = _split(sde.drift, x, 1), _split(sde.variance, x, 2)
    at_mean = {x: m, sde.t: time}
    dm = a_closed.xreplace(at_mean)
    dp = (2 * a_closed.diff(x) * p + c_closed + c_closed.diff(x, 2) * p / 2).xreplace(at_mean)
    if a_rest != 0 or c_rest != 0:
        points, weights = np.polynomial.hermite_e.hermegauss(nodes)
        everywhere = a_rest.is_polynomial(x) and c_rest.is_polynomial(x)
        support = (-math.inf, math.inf) if everywhere else sde.equation.support[0]

        def add_node(j: Expr, dm: Expr, dp: Expr) -> list[Expr]:
            node = place_node(sym.lookup(j, *points), m, p, *support)
            weight = sym.lookup(j, *(weights / weights.sum()))
            a, c = (part.xreplace({x: node, sde.t: time}) for part in (a_rest, c_rest))
            return [dm + weight * a, dp + weight * (2 * a * (node - m) + c)]

        extra = sym.iterate(nodes, add_node, a_sum=0, c_sum=0)
        dm, dp = dm + (extra[0] if a_rest != 0 else 0), dp + extra[1]
    return sym.step("dm", dm), sym.step("dp", dp)


def _split(expression: Expr, x: Expr, degree: int) -> tuple[Expr, Expr]:
    """The terms that are polynomials of at most ``degree``, and the rest."""
    terms = sym.Add.make_args(expression)
    low = [term for term in terms if term.is_polynomial(x) and term.diff(x, degree + 1) == 0]
    return sym.Add(*low), expression - sym.Add(*low)


def place_node(z: Expr, mean: Expr, variance: Expr, low: float, high: float) -> Expr:
    """The Gauss-Hermite node ``z`` of a law with these moments, inside the support.

    The law is normal on the line, lognormal on a half-line, and logit-normal on an interval.
    """
    # The equations start at zero variance, where a bare square root has no derivative.
    tiny = 1e-300
    if math.isinf(low) and math.isinf(high):
        return sym.step("node", mean + z * sym.step("sd", sym.sqrt(variance + tiny)))
    if math.isfinite(low) and math.isfinite(high):
        below, above = sym.step("below", mean - low), sym.step("above", high - mean)
        spread = sym.step("spread", sym.log1p(variance * ((high - low) / (below * above)) ** 2))
        shift = sym.step("shift", spread * (below - above) / (2 * (high - low)))
        odds = below / above * sym.exp(z * sym.sqrt(spread + tiny) + shift)
        return sym.step("node", high - (high - low) / (1 + odds))
    edge = low if math.isfinite(low) else high
    gap = sym.step("gap", mean - edge)
    spread = sym.step("spread", sym.log1p(variance / gap**2))
    factor = sym.exp(z * sym.step("sd", sym.sqrt(spread + tiny)) - spread / 2)
    return sym.step("node", edge + gap * factor)
