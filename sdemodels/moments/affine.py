"""The exact mean and covariance of a transition, where drift and variance are affine."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sdemodels.kernels import sym
from sdemodels.kernels.matrices import TINY, named, symmetric, upper
from sdemodels.laws.lognormal import LogNormal
from sdemodels.laws.normal import Normal
from sdemodels.specification.exact_laws import Family

if TYPE_CHECKING:
    from sympy import Expr, Matrix

    from sdemodels.specification.symbolic import SDE

#: Terms of the exponential series, and the most pieces that a step is cut into for it. The tests
#: of the Kalman filter compare the sum with SciPy's matrix exponential.
TERMS, MOST_PIECES = 18, 400


def affine_moments(
    x: Expr, dt: Expr, a0: Expr, a1: Expr, c0: Expr, c1: Expr = 0
) -> tuple[Expr, Expr]:
    """Build the closed form for drift a0 + a1 x and variance c0 + c1 x. It holds at a1 = 0."""
    span = sym.step("span", dt * sym.exprel(a1 * dt))
    decay = sym.step("decay", sym.exp(a1 * dt))
    variance = c0 * span * (1 + decay) / 2 + c1 * span * decay * x + c1 * a0 * span**2 / 2
    return sym.step("mean", decay * x + a0 * span), sym.step("variance", variance)


def gaussian_transition(sde: SDE, dt: Expr) -> Normal | LogNormal:
    """Build the exact law of one state that is Gaussian, or whose logarithm is."""
    assert sde.law is not None
    level, slope, spread, origin, _ = sde.law.terms
    if sde.law.family is Family.GAUSSIAN:
        return Normal(*affine_moments(sde.x, dt, level, slope, spread))
    logarithm = Normal(*affine_moments(sym.log(sde.x - origin), dt, level, slope, spread))
    return LogNormal(logarithm, origin)


def affine_flow(sde: SDE, x: Matrix, one: Expr = 1) -> tuple[Matrix, Matrix]:
    """Build the moments for any number of states, exact to rounding.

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
    cube = square * slope.applyfunc(abs)
    speed = sym.sqrt(square.trace() + TINY) + sym.cbrt(cube.trace() + TINY)
    pieces = sym.step("pieces", sym.floor(2 * speed * sde.dt) + 1)
    h = sym.step("h", sym.where(pieces <= MOST_PIECES, sde.dt / pieces, sym.nan))
    names = [f"m{i}" for i in range(size)] + [f"p{i}" for i in range(len(upper(floor)))]

    def piece(_: Expr, *first: Expr) -> Sequence[Expr]:
        def horner(k: Expr, *inner: Expr) -> list[Expr]:
            mean, pull = sym.Matrix(inner[:size]), slope * symmetric(inner[size:], size)
            spread = sum((load * value for load, value in zip(loads, mean, strict=True)), floor)
            rates = [*(level + slope * mean), *upper(pull + pull.T + spread)]
            share = sym.step("share", h / k)
            return [start + share * rate for start, rate in zip(first, rates, strict=True)]

        return sym.iterate(TERMS, horner, **dict(zip(names, first, strict=True)))

    count = sym.where(pieces <= MOST_PIECES, pieces, 1)
    ends = sym.iterate(count, piece, **dict(zip(names, [*x, *upper(sym.zeros(size))], strict=True)))
    return sym.Matrix(ends[:size]), symmetric(ends[size:], size)
