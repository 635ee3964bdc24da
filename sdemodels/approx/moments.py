"""The true conditional mean and covariance, from the moment equations

dm/dt = E[a(X)],    dP/dt = E[a(X) (X - m)' + (X - m) a(X)'] + E[c(X)].
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sdemodels.approx.nodes import over_nodes, place_node
from sdemodels.equation import Equation, form_of
from sdemodels.kernels import sym
from sdemodels.kernels.matrices import TINY, named, symmetric, upper

if TYPE_CHECKING:
    from sympy import Expr, Matrix

    from sdemodels.equation.symbolic import SDE

#: Terms of the exponential series, and the most pieces that a step is cut into for it.
TERMS, MOST_PIECES = 18, 400


def ode_steps(equation: Equation) -> tuple[int, ...]:
    """The numbers of Runge-Kutta steps to try. An affine equation needs none."""
    return (0,) if form_of(equation).affine else tuple(2**k for k in range(9))


def conditional_moments(sde: SDE, nodes: int) -> tuple[Expr, Expr]:
    """The mean and variance of one state."""
    x, a, c = sde.x, sde.drift, sde.variance
    if form_of(sde.equation).affine:
        return affine_moments(x, sde.dt, a.subs(x, 0), a.diff(x), c.subs(x, 0), c.diff(x))
    mean, variance, _ = integrate(sde, sym.Matrix([x]), sym.zeros(1), nodes)
    return mean[0], variance[0]


def affine_moments(
    x: Expr, dt: Expr, a0: Expr, a1: Expr, c0: Expr, c1: Expr = 0
) -> tuple[Expr, Expr]:
    """The closed form for drift a0 + a1 x and variance c0 + c1 x. It holds through a1 = 0."""
    span = sym.step("span", dt * sym.exprel(a1 * dt))
    decay = sym.step("decay", sym.exp(a1 * dt))
    variance = c0 * span * (1 + decay) / 2 + c1 * span * decay * x + c1 * a0 * span**2 / 2
    return sym.step("mean", decay * x + a0 * span), sym.step("variance", variance)


def affine_flow(sde: SDE, x: Matrix, one: Expr = 1) -> tuple[Matrix, Matrix]:
    """The moments of an affine equation with any number of states, exact to rounding.

    They are linear in (one, x), where ``one`` multiplies the equation's constants. This sums the
    matrix exponential's series, over pieces of the step that are short enough for it.
    """
    size, origin = len(x), dict.fromkeys(sde.starts, 0)
    slope = named("slope", sde.drifts.jacobian(sde.starts))
    level = named("level", sde.drifts.xreplace(origin) * one)
    floor = named("floor", sde.covariance.xreplace(origin) * one)
    loads = [named("load", sde.covariance.diff(state)) for state in sde.starts]
    # Products around a cycle do not depend on the states' units, as single entries do.
    square = named("square", slope.applyfunc(abs) ** 2)
    cycles = sym.sqrt(square.trace() + TINY) + sym.cbrt(
        (square * slope.applyfunc(abs)).trace() + TINY
    )
    pieces = sym.step("pieces", sym.floor(2 * cycles * sde.dt) + 1)
    h = sym.step("h", sym.where(pieces <= MOST_PIECES, sde.dt / pieces, sym.nan))
    names = [f"m{i}" for i in range(size)] + [f"p{i}" for i in range(len(upper(floor)))]

    def piece(_: Expr, *first: Expr) -> Sequence[Expr]:
        def horner(k: Expr, *inner: Expr) -> list[Expr]:
            m, pull = sym.Matrix(inner[:size]), slope * symmetric(inner[size:], size)
            spread = sum((load * value for load, value in zip(loads, m, strict=True)), floor)
            rates = [*(level + slope * m), *upper(pull + pull.T + spread)]
            share = sym.step("share", h / k)
            return [start + share * rate for start, rate in zip(first, rates, strict=True)]

        return sym.iterate(TERMS, horner, **dict(zip(names, first, strict=True)))

    count = sym.where(pieces <= MOST_PIECES, pieces, 1)
    ends = sym.iterate(count, piece, **dict(zip(names, [*x, *upper(sym.zeros(size))], strict=True)))
    return sym.Matrix(ends[:size]), symmetric(ends[size:], size)


def integrate(sde: SDE, mean: Matrix, cov: Matrix, nodes: int) -> tuple[Matrix, Matrix, Matrix]:
    """The mean and covariance after a step, and the mean's slope in the start along its own path.

    This is the classical Runge-Kutta method. Its stages are a loop too, to keep the code short.
    """
    size, h = len(mean), sym.step("h", sde.dt / sym.RESOLUTION)
    first = [*mean, *upper(cov), *sym.eye(size)]
    count, split = len(first), len(first) - size**2

    def unpack(values: Sequence[Expr]) -> tuple[Matrix, Matrix, Matrix]:
        parts = named("mean", sym.Matrix(values[:size])), symmetric(values[size:split], size)
        return *parts, named("flow", sym.Matrix(size, size, values[split:]))

    def advance(k: Expr, *values: Expr) -> list[Expr]:
        def stage(j: Expr, *carried: Expr) -> list[Expr]:
            lead = sym.step("lead", h * sym.lookup(j, 1, 0.5, 0.5, 0))
            weight = sym.step("weight", h * sym.lookup(j, 1, 2, 2, 1) / 6)
            time = sde.t + (sym.RESOLUTION - k) * h + lead
            m, p, flow = unpack([v + lead * r for v, r in zip(values, carried, strict=False)])
            here = dict(zip(sde.starts, m, strict=True)) | {sde.t: time}
            turn = sde.drifts.jacobian(sde.starts).xreplace(here) * flow
            rates = [sym.step("rate", r) for r in [*_rates(sde, m, p, here, nodes), *turn]]
            return rates + [s + weight * r for s, r in zip(carried[count:], rates, strict=True)]

        starts = {f"rate{i}": 0 for i in range(count)} | {
            f"sum{i}": v for i, v in enumerate(values)
        }
        return sym.iterate(4, stage, **starts)[count:]

    return unpack(
        sym.iterate(sym.RESOLUTION, advance, **{f"moment{i}": v for i, v in enumerate(first)})
    )


def _rates(sde: SDE, m: Matrix, p: Matrix, here: dict, nodes: int) -> list[Expr]:
    """dm/dt, then dP/dt. Terms that the first two moments determine need no quadrature."""
    states, size = sde.starts, len(m)
    a_closed = sde.drifts.applyfunc(lambda entry: _polynomial_part(entry, states, 1))
    c_closed = sde.covariance.applyfunc(lambda entry: _polynomial_part(entry, states, 2))
    pull = a_closed.jacobian(states) * p
    bend = c_closed.applyfunc(lambda entry: (sym.hessian(entry, states) * p).trace() / 2)
    rates = [rate.xreplace(here) for rate in [*a_closed, *upper(pull + pull.T + c_closed + bend)]]

    a_rest, c_rest = sde.drifts - a_closed, sde.covariance - c_closed
    curved = [i for i, state in enumerate(states) if a_rest.has(state) or c_rest.has(state)]
    if not curved:
        return rates
    everywhere = all(entry.is_polynomial(*states) for entry in [*a_rest, *c_rest])
    supports = [(-math.inf, math.inf)] * size if everywhere else sde.equation.support

    def integrand(point: Matrix, weight: Expr, _: Matrix, *sums: Expr) -> list[Expr]:
        there = here | dict(zip(states, point, strict=True))
        a = named("a", a_rest.xreplace(there))
        cross = a * named("gap", point - m).T
        terms = [*a, *upper(cross + cross.T + c_rest.xreplace(there))]
        return [total + weight * term for total, term in zip(sums, terms, strict=True)]

    def place(i: int, z: Expr, mean: Expr, variance: Expr) -> Expr:
        return place_node(z, mean, variance, *supports[i])

    sums = over_nodes(integrand, m, p, curved, place, nodes, [0] * len(rates))
    idle = [entry == 0 for entry in a_rest] + [False] * (len(rates) - size)
    return [r if skip else r + s for r, s, skip in zip(rates, sums, idle, strict=True)]


def _polynomial_part(expression: Expr, states: list[Expr], degree: int) -> Expr:
    terms = [term for term in sym.Add.make_args(expression) if term.is_polynomial(*states)]
    return sym.Add(*(term for term in terms if sym.total_degree(term, *states) <= degree))
