"""The default scheme for one state without an exact law."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sdemodels.kernels import sym
from sdemodels.laws.support import Interval
from sdemodels.moments.cumulants import cumulants
from sdemodels.simulation.schemes.base import STRAIN, TIMED_SUBSTEPS, Draw, Scheme
from sdemodels.simulation.schemes.reflection import nearest_end, reflected_step
from sdemodels.simulation.stepping import NEAR, AdaptiveStep, ReflectedStep, adaptive_steps
from sdemodels.specification import ModelSpec, transition_kernel
from sdemodels.specification.boundaries import is_regular_at, returning_ends
from sdemodels.specification.features import ONE_DIFFUSION

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE

#: A reflected substep's length, as a multiple of the shortest.
REFLECTED = 3
#: A diffusion like x^gamma counts as proportional to x where 2 - 1 / gamma is above this.
GEOMETRIC = 0.9


class AdaptiveScheme(Scheme):
    """Substeps that match three moments, and are short where the coefficients change fast."""

    handles = ONE_DIFFUSION
    takes_shocks = False

    def least_substeps(self, spec: ModelSpec) -> int:
        return TIMED_SUBSTEPS if spec.dynamics.depends_on_time else 1

    def fill(self, draw: Draw) -> None:
        spec, mirror = draw.spec, returning_ends(draw.spec, draw.params)
        is_regular = all(is_regular_at(spec, draw.params, 0, end) for end in mirror.boundaries)
        kernel = transition_kernel(adaptive_step, spec, False, mirror, is_regular)
        reflecting = 0, np.empty((len(ReflectedStep._fields), 0))
        if not is_regular:
            beside = transition_kernel(reflected_step, spec, False, mirror)
            reflecting = beside.address, beside.buffer()
        boundaries = *spec.dynamics.supports[0], *mirror, *reflecting
        substeps = draw.substeps or self.chosen_substeps(draw)
        self._run(adaptive_steps, kernel, draw, substeps, *boundaries)


def adaptive_step(sde: SDE, mirror: Interval, is_regular: bool) -> AdaptiveStep:
    x, a, c, h = sde.x, sde.drift, sde.variance, _length(sde)
    if not mirror.is_line:
        h = _length_beside(sde, mirror, is_regular, h)
    for switch in sde.switches:
        h = sym.step("h", sym.Min(h, _length_across(sde, switch)))
    mean, variance, third = cumulants(sde, h, order=2)
    # Very near a boundary the series fail, while first-order moments stay sound.
    euler = sym.step("euler", x + a * h)
    halfway = sym.step("halfway", h * c.xreplace({x: (x + euler) / 2}))
    is_sound = sym.And(2 * variance > halfway, variance < 2 * halfway)
    skew = sym.step("skew", sym.where(is_sound, third / variance ** sym.Rational(3, 2) / 6, 0))
    variance = sym.step("variance", sym.where(is_sound, variance, halfway))
    scale = sym.sqrt(variance / (1 + 2 * skew**2))
    return AdaptiveStep(h, sym.where(is_sound, mean, euler), variance, skew, scale)


def _length(sde: SDE) -> Expr:
    """Build the next substep's length, which is at most ``dt``.

    The input of the first shock holds the shortest, which applies near a boundary, where the
    coefficients change without limit.
    """
    x, a, c, shortest = sde.x, sde.drift, sde.variance, sde.shocks[0]
    stiffness = sym.step("stiffness", abs(sym.step("a_x", a.diff(x))))
    slope = sym.step("slope", c.diff(x) / c)
    bend = sym.cbrt(sym.step("bend", a.diff(x, 2) ** 2 * c)) if a.diff(x, 2) != 0 else 0
    swell, spread = sym.step("c_xx", c.diff(x, 2)) / 2, sym.step("spread", c * slope**2 / 4)
    rate = stiffness + bend + abs(swell) + spread + abs(sym.step("drag", a * slope)) / 2
    if rate == 0:
        return sde.dt
    rate, stable = sym.step("rate", rate), shortest
    if stiffness:
        stable = sym.step(
            "stable", sym.where(stiffness * shortest > 0.1, 0.1 / stiffness, shortest)
        )
    if swell != 0:
        # Noise in proportion to the gap from a boundary changes at a finite rate, however near.
        is_geometric = sym.And(swell > GEOMETRIC * spread, swell * stable > STRAIN)
        stable = sym.step("stable", sym.where(is_geometric, STRAIN / swell, stable))
    if swell != 0 and (support := sde.dynamics.supports[0]).is_finite:
        # Nor may a substep from the middle come near either end.
        middle, reach = (support.low + support.high) / 2, (support.high - support.low) / 4
        pace = sym.alias(c.subs(x, middle) / reach**2, "pace")
        stable = sym.step("stable", sym.where(pace * stable > STRAIN, STRAIN / pace, stable))
    wanted = sym.step("wanted", sym.where(rate * stable < STRAIN, STRAIN / rate, stable))
    wanted = sym.step("wanted", sym.where(wanted > shortest / 1000, wanted, shortest / 1000))
    return sym.step("h", sym.where(wanted < sde.dt, wanted, sde.dt))


def _length_beside(sde: SDE, mirror: Interval, is_regular: bool, length: Expr) -> Expr:
    """Shorten a substep so that it cannot reach a mirror, or else make it a reflected one."""
    x, shortest = sde.x, sde.shocks[0]
    edge, _ = nearest_end(x, mirror)
    clear, reflected = _time_to_reach(sde, x - edge, NEAR + 1), REFLECTED * shortest
    if (stiffness := abs(sym.step("a_x", sde.drift.diff(x)))) and not is_regular:
        reflected = sym.Min(reflected, sym.step("stable", 2 * STRAIN / stiffness))
    if mirror.is_finite:  # One substep must not meet both.
        reflected = sym.Min(
            reflected, sym.step("narrow", (mirror.high - mirror.low) ** 2 / NEAR**2 / sde.variance)
        )
    reflected = sym.step("reflected", sym.Max(sym.step("reflected", reflected), shortest / 8))
    if is_regular:
        return sym.step("h", sym.Min(length, sym.step("wanted", sym.Max(clear, reflected))))
    wanted = sym.step("wanted", sym.where(clear > reflected, sym.Min(clear, length), reflected))
    return sym.step("h", sym.Min(wanted, sde.dt))


def _length_across(sde: SDE, switch: Expr) -> Expr:
    """Build a substep that keeps clear of a kink, or is so short that crossing it does no harm."""
    x, c, shortest = sde.x, sym.step("c", sde.variance), sde.shocks[0]
    clear, crossing = _time_to_reach(sde, switch, 3), shortest / 8
    if switch.has(x) and not sde.variance.has(sym.signum):  # A jump in the noise is worst.
        longest = 8 * shortest
        sides = [{x: sym.step("side", x + sign * 3 * sym.sqrt(c * longest))} for sign in (1, -1)]
        a_jump, c_jump = (
            sym.step("jump", f.xreplace(sides[0]) - f.xreplace(sides[1]))
            for f in (sde.drift, sde.variance)
        )
        rate = sym.step("rate", a_jump**2 / c + STRAIN * (2 * c_jump / c) ** 2 / longest)
        # A side that is outside the support makes the rate NaN, and then the substep is short.
        stable = sym.step(
            "stable", sym.where(a_jump**2 * shortest > c / 2, c / a_jump**2 / 4, shortest / 2)
        )
        stable = sym.step("stable", sym.Max(stable, shortest / 100))
        crossing = sym.step("crossing", sym.where(rate * stable < STRAIN, STRAIN / rate, stable))
        crossing = sym.step("crossing", sym.Min(crossing, longest))
    return sym.step("across", sym.where(clear > crossing, clear, crossing))


def _time_to_reach(sde: SDE, switch: Expr, deviations: float) -> Expr:
    """Build a time in which a function of x and t keeps so many standard deviations from zero."""
    gap, slope = abs(sym.alias(switch, "gap")), switch.diff(sde.x)
    speed = abs(sym.alias(switch.diff(sde.t) + slope * sde.drift, "speed"))
    noise = sym.step("noise", slope**2 * sde.variance)
    return sym.step("clear", gap**2 / (deviations**2 * noise + 2 * gap * speed))
