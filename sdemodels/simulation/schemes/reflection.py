"""A substep beside a boundary that pushes, where the coefficients vanish or blow up.

At the distance u from it, the variance is locally a multiple of u^(2 - power). Then u^power is a
square-root process, whose exact law includes the push. Only its coefficients must be held.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from sdemodels.kernels import sym
from sdemodels.laws.support import Interval
from sdemodels.simulation.stepping import ReflectedStep

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE

#: The least shape of a draw. A drift that points outward more than that acts as a decay.
LEAST_SHAPE = 1e-4


class _Local(NamedTuple):
    """The square-root process that matches the equation at one distance from the boundary."""

    power: Expr
    shape: Expr
    #: The slope of its drift, times the substep.
    growth: Expr
    #: The logarithms of the distance, and of the Poisson mean of a substep that begins there.
    log_gap: Expr
    log_count: Expr

    def log_count_at(self, log_gap: Expr) -> Expr:
        return self.log_count + self.power * (log_gap - self.log_gap)

    def log_gap_at(self, log_count: Expr) -> Expr:
        return self.log_gap + (log_count - self.log_count) / self.power


def nearest_end(x: Expr, interval: Interval) -> tuple[Expr, Expr]:
    """Build the boundary that is nearest to x, and the sign of the way inward from it."""
    if not interval.is_finite:
        return sym.Rational(repr(interval.boundaries[0])), sym.Integer(interval.side)
    is_low = sym.alias(x) < interval.interior
    return sym.step("edge", sym.where(is_low, *interval)), sym.step(
        "side", sym.where(is_low, 1, -1)
    )


def reflected_step(sde: SDE, mirror: Interval) -> ReflectedStep:
    """Build the law of a substep of length ``dt``, with the shape of the places that it visits."""
    x, a, c = sde.x, sde.drift, sde.variance
    edge, side = nearest_end(x, mirror)
    least = sym.step("least", 1e-13 * abs(edge) + 1e-100)
    start = sym.step("start", sym.log(sym.Max(sym.step("gap", side * (x - edge)), least)))
    halfway = sym.step("halfway", sde.t + sde.dt / 2) if sde.dynamics.depends_on_time else sde.t

    def local(log_gap: Expr) -> _Local:
        log_gap = sym.step("log_gap", sym.Max(sym.step("wanted", log_gap), sym.log(least)))
        gap = sym.step("gap", sym.exp(log_gap))
        there = {x: sym.step("x", edge + side * gap), sde.t: halfway}
        variance = sym.step("c", c.xreplace(there))
        exponent = sym.step("exponent", side * gap * sym.powsimp(c.diff(x) / c).xreplace(there))
        power = sym.step("power", sym.Max(2 - exponent, 1))
        weight, push = sym.step("weight", 2 * gap / (variance * power)), 1 - 1 / power
        whole = sym.step("whole", push + weight * side * a.xreplace(there))
        # A drift's intercept adds to the shape, and its slope to the growth.
        slope = sym.Min(sym.step("slope", a.diff(x).xreplace(there)), 0)
        shape = sym.step("shape", sym.Min(whole - weight * gap * slope, sym.Max(whole, 1)))
        shape = sym.step("shape", sym.Max(shape, push / 2, LEAST_SHAPE))
        scale = sym.step("scale", power**2 * variance * sde.dt / 2)
        growth = sym.step("growth", (whole - shape) * scale / gap**2)
        return _Local(power, shape, growth, log_gap, 2 * log_gap - sym.log(scale))

    here = local(start)._replace(shape=sym.S.One)
    for _ in range(2):
        count = sym.step("count", sym.exp(here.log_count_at(start)))
        here = local(here.log_gap_at(_typical_log(count, here.shape)))
    growth = sym.step("growth", sym.Max(here.growth, -1))
    widening = growth / 2 + growth**2 / 24  # This is log((exp(growth) - 1) / growth).
    count = sym.exp(here.log_count_at(start) + growth - widening)
    return ReflectedStep(count, here.shape, here.log_gap_at(widening), 1 / here.power)


def _typical_log(count: Expr, shape: Expr) -> Expr:
    """Build roughly the mean logarithm of the process halfway through the substep.

    That is log(1/2) plus the mean of digamma(shape + N), where N is Poisson with twice the count.
    A small shape puts it very near the boundary.
    """
    mean = 2 * count
    none = sym.step("none", sym.exp(-mean))
    reciprocal = none / shape + (1 - none) / (shape + 1 + mean**2 / (mean + 2))
    return sym.log((shape + mean + none / 2) / 2) - reciprocal
