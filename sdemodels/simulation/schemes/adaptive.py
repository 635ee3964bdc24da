"""The default scheme for one state without an exact law."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdemodels.kernels import sym
from sdemodels.moments.cumulants import cumulants
from sdemodels.simulation.schemes.base import STRAIN, TIMED_SUBSTEPS, Draw, Scheme
from sdemodels.simulation.stepping import AdaptiveStep, adaptive_steps
from sdemodels.specification import ModelSpec, transition_kernel
from sdemodels.specification.features import ONE_DIFFUSION

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


class AdaptiveScheme(Scheme):
    """Substeps that match three moments, and are short where the coefficients change fast."""

    handles = ONE_DIFFUSION
    takes_shocks = False

    def least_substeps(self, spec: ModelSpec) -> int:
        return TIMED_SUBSTEPS if spec.dynamics.depends_on_time else 1

    def fill(self, draw: Draw) -> None:
        kernel = transition_kernel(_adaptive_step, draw.spec, False)
        substeps = draw.substeps or self.least_substeps(draw.spec)
        self._run(adaptive_steps, kernel, draw, substeps, *draw.spec.dynamics.supports[0])


def _adaptive_step(sde: SDE) -> AdaptiveStep:
    x, a, c, h = sde.x, sde.drift, sde.variance, _length(sde)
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
    rate = stiffness + bend + abs(sym.step("c_xx", c.diff(x, 2))) / 2
    rate += c * slope**2 / 4 + abs(sym.step("drag", a * slope)) / 2
    if rate == 0:
        return sde.dt
    rate, stable = sym.step("rate", rate), shortest
    if stiffness:
        stable = sym.where(stiffness * shortest > 0.1, 0.1 / stiffness, shortest)
    wanted = sym.step("wanted", sym.where(rate * stable < STRAIN, STRAIN / rate, stable))
    wanted = sym.step("wanted", sym.where(wanted > shortest / 1000, wanted, shortest / 1000))
    return sym.step("h", sym.where(wanted < sde.dt, wanted, sde.dt))
