"""The true density of any time-homogeneous scalar equation, from the spectrum of its generator.

The density is the sum over eigenvalues z of exp(z dt) m(y) phi(x) phi(y), which are the residues of
exp(z dt) G(z; x, y), with G the resolvent. So one contour integral around the spectrum gives the
whole sum, without finding any eigenvalue. Each transition takes the parabola through its own saddle
point, which keeps the *relative* error small however far into the tail it lies.

Lengths here are in units of sqrt(dt), and z in units of 1 / dt.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.kernels import sym
from sdemodels.kernels.complexes import Complex
from sdemodels.specification.features import ONE_DIFFUSION, TIME
from sdemodels.transitions.base import TransitionApprox
from sdemodels.transitions.lamperti import Lamperti, Local
from sdemodels.transitions.resolvent import Kinks, Marks, resolvent

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification import ModelSpec
    from sdemodels.specification.symbolic import SDE

#: The least distance of the contour from the spectrum, in s = sqrt(2 z). The tests of this
#: strategy against exact densities hold it, and the next two.
CLEARANCE = 2.2
#: How near a boundary the coarsest solutions start, and the error that moves them nearer.
EDGE, NEGLECTED = 0.15, 1e-5
#: The fastest that the terms may turn along the contour. Beyond it, even the finest sum is noise.
MOST_TURNING = 7.0


@dataclass(frozen=True)
class Spectral(TransitionApprox):
    """The true density up to a numerical tolerance, for one state and coefficients free of ``t``.

    It holds for coarse or irregular steps, near a boundary, and far into the tails. A fit refines
    the scheme until the log-likelihood and the estimates, in standard errors, move less than 0.02
    and 0.005. The density is NaN where a varying drift so swamps the noise that the scheme fails.
    """

    name = "spectral"
    handles = ONE_DIFFUSION - {TIME}
    is_exact = True
    may_be_multimodal = False
    needs_close_start = True
    tolerance = 0.02
    cost = 64

    def check(self, equation: ModelSpec) -> None:
        if equation.structure.has_unlocated_kinks:
            raise ValueError(
                f"approx='spectral' needs a formula for the place of each kink, and {equation} has "
                "none. Compare the state itself with each threshold, or use approx='auto'."
            )

    def resolutions(self, equation: ModelSpec) -> tuple[int, ...]:
        return 2, 3, 4, 6, 9, 14, 20

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        lamperti = Lamperti(sde, sde.drift * dt, sde.variance * dt)
        start, end = lamperti.support.to_xi(x), lamperti.support.to_xi(y)
        low, high = sym.step("low", sym.Min(start, end)), sym.step("high", sym.Max(start, end))
        bottom, floored = _start(lamperti, low, -1, sde.walls[0])
        top, capped = _start(lamperti, high, 1, sde.walls[0])
        marks, kinks = Marks(bottom, low, high, top), Kinks.of(sde)
        saddle, shift = _contour(lamperti, marks, floored, capped)
        nodes = 4 + sym.RESOLUTION
        spacing = sym.step("spacing", (4 * math.pi * CLEARANCE / nodes**2) ** sym.Rational(1, 3))

        def add_node(k: Expr, total: Expr, scale: Expr, turning: Expr, *_: Expr) -> list[Expr]:
            s = Complex(saddle, (nodes - k + sym.S.Half) * spacing)
            twice_z = s * s - 2 * shift
            growth, factor, push = resolvent(lamperti, twice_z, marks, kinks)
            exponent = twice_z * sym.S.Half - growth
            # The first node is the largest, and sets the scale, so that nothing underflows.
            scale = sym.step("scale", sym.where(k < nodes, scale, exponent.re))
            term = (exponent - scale).exp() * s / factor
            # At the true saddle point the terms do not turn, and so they do not cancel.
            turning = sym.where(k < nodes, turning, abs(exponent.im / s.im))
            return [total + term.re, scale, turning, push, abs(term.re) + abs(term.im)]

        sums = dict.fromkeys(("total", "scale", "turning", "push", "last"), 0)
        total, scale, turning, push, last = sym.iterate(nodes, add_node, **sums)
        jacobian = -sym.log(lamperti.c.xreplace({x: y})) / 2
        height = sym.step("height", scale + sym.where(y < x, push, -push))
        # Where a drift that varies swamps the noise, the terms are huge, cancel or do not fall.
        sound = (height < 15) & (turning < MOST_TURNING) & (10 * last < total)
        return sym.log(2 / math.pi * spacing * sym.where(sound, total, sym.nan)) + height + jacobian


def _start(lamperti: Lamperti, xi: Expr, direction: int, walls: list[float]) -> tuple[Expr, Expr]:
    """Look beyond ``xi``. From one half of an interval, the wall of the other takes two looks."""
    support = lamperti.support
    if support.is_finite and (support.high if direction > 0 else support.low) in walls:
        first, _ = _beyond(lamperti, xi, direction)
        onward = sym.Max(direction * xi, sym.step("onward", sym.Min(direction * first, 2)))
        xi = sym.step("xi", direction * onward)
        # Where one step crosses the whole interval, the gap to the wall must still shrink.
        return _beyond(lamperti, xi, direction, 1 / sym.RESOLUTION)
    return _beyond(lamperti, xi, direction)


def _beyond(
    lamperti: Lamperti, xi: Expr, direction: int, most: Expr | float = 0.5
) -> tuple[Expr, Expr]:
    """Find where a solution starts on one side of ``xi``, and whether that is beside a boundary.

    It treats dh / dxi as exponential, which is exact for a power of x. If that puts a boundary
    within reach, it stops short of it, at a share of the distance that is at ``most`` so large.
    """
    here, reach = lamperti.at(xi), sym.step("reach", 2 + sym.log(sym.RESOLUTION / 2))
    rate = sym.step("rate", direction * here.growth / here.stretch / 2)
    change, unit = sym.step("change", rate * reach), direction / (rate * here.stretch)
    share = sym.step("share", sym.Min(most, 2 * EDGE / sym.RESOLUTION * abs(rate)))
    if math.isfinite(edge := lamperti.support.high if direction > 0 else lamperti.support.low):
        probe = sym.step("probe", sym.log(abs(rate) / 100))
        closer = _depth(*(lamperti.at(sym.step("node", xi + unit * (probe - k))) for k in (0, 1)))
        if edge:  # Rounding keeps x from coming much nearer to an edge other than zero.
            nearest = lamperti.support.to_xi(sym.Float(edge - direction * abs(edge) * 1e-10, 30))
            closer = sym.Max(closer, sym.exp((nearest - xi) / unit) / abs(rate))
        closer = sym.step("closer", closer * abs(rate))
        # A diffusion such as sqrt(1 - cos(x)) rounds to nothing long before x does.
        beyond = lamperti.at(sym.step("node", xi + unit * (sym.log(closer) - 3)))
        needed = (change < -0.5) & (closer < share) & (beyond.stretch < 1e300)
        share = sym.step("share", sym.where(needed, closer, share))
    curved = unit * sym.log(sym.step("ratio", sym.Max(1 + change, share)))
    straight = direction * reach / here.stretch * (1 - change / 2)
    start = sym.step("beyond", xi + sym.where(change**2 < 1e-10, straight, curved))
    return start, 1 + change < share


def _depth(near: Local, nearer: Local) -> Expr:
    """Find how close to a boundary to start, from two places at distances in the ratio e.

    The start is exact for a Bessel process. Where the dimension still drifts, as for a diffusion of
    x^0.45, its error is that drift times the distance to the power of the dimension.
    """
    first, second = (
        sym.step("dimension", 1 + 4 * at.drift * at.stretch / at.growth) for at in (near, nearer)
    )
    excess = (abs(first - second) + 1e-12) / NEGLECTED * (sym.RESOLUTION / 2) ** 3
    return sym.step("depth", sym.exp(-sym.log(excess) / sym.Max(abs(second), 0.5)))


def _contour(lamperti: Lamperti, marks: Marks, floored: Expr, capped: Expr) -> tuple[Expr, Expr]:
    """Choose the parabola z = (saddle + i w)^2 / 2 - shift.

    A drift that keeps one sign moves the spectrum left by n^2 / 2, and the contour follows it.
    That does not hold if it pushes against a boundary, where the process can stay.
    """
    bottom, low, high, top = marks

    def add(j: Expr, least: Expr, most: Expr) -> list[Expr]:
        outer = lamperti.at(sym.step("node", bottom + (top - bottom) * (j - 1) / 5)).drift
        return [sym.Min(least, outer), sym.Max(most, outer)]

    least, most = sym.iterate(6, add, least=1e300, most=-1e300)
    weakest = sym.step(
        "weakest", sym.Max(sym.where(capped, 0, least), sym.where(floored, 0, -most), 2)
    )
    saddle = sym.sqrt(lamperti.distance(low, high) ** 2 + CLEARANCE**2)
    return sym.step("saddle", saddle), sym.step("shift", weakest**2 / 2 - 2)
