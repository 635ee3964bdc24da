"""The true density of any time-homogeneous scalar equation, from the spectrum of its generator.

The density is the sum over eigenvalues z of exp(z dt) m(y) phi(x) phi(y), which are the residues of
exp(z dt) G(z; x, y), with G the resolvent. So one contour integral around the spectrum gives the
whole sum, without finding any eigenvalue. Each transition takes the parabola through its own saddle
point, which keeps the *relative* error small however far into the tail it lies.

In the coordinate h of unit diffusion, G is made of two solutions of u"/2 + n u' = z u. One grows
from below and the other from above, each from a few standard deviations away or from a boundary.
Lengths here are in units of sqrt(dt), and z in units of 1 / dt.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sdemodels.approx.base import TransitionApprox, require_one_state
from sdemodels.approx.lamperti import Lamperti, Local
from sdemodels.kernels import sym
from sdemodels.kernels.complexes import Complex, select

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation import Equation
    from sdemodels.equation.symbolic import SDE


#: The least distance of the contour from the spectrum, in s = sqrt(2 z).
CLEARANCE = 2.2
#: At the coarsest: how near a boundary the solutions start, the error that moves them nearer still,
#: and the most cells in a stretch.
EDGE, NEGLECTED, MOST_CELLS = 0.15, 1e-5, 100


@dataclass(frozen=True)
class Spectral(TransitionApprox):
    """The true density up to a numerical tolerance, for one state and coefficients free of ``t``.

    It holds for coarse or irregular steps, near a boundary, and far into the tails. A boundary that
    can be reached reflects, unless the drift points out of the support there. A fit refines the
    scheme until the log-likelihood and the estimates, in standard errors, move less than 0.02 and
    0.005.
    """

    name = "spectral"
    true = True
    rugged = False
    tolerance = 0.02
    cost = 64

    def check(self, equation: Equation) -> None:
        require_one_state(self, equation)
        if equation.timed:
            raise ValueError(
                "approx='spectral' needs coefficients that do not depend on t, but the equation is "
                f"{equation}. Use approx='auto'."
            )

    def resolutions(self, equation: Equation) -> tuple[int, ...]:
        return 2, 3, 4, 6, 9, 14, 20

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        line = Lamperti(sde, sde.drift * dt, sde.variance * dt)
        start, end = line.xi(x), line.xi(y)
        low, high = sym.step("low", sym.Min(start, end)), sym.step("high", sym.Max(start, end))
        (bottom, floored), (top, capped) = _beyond(line, low, -1), _beyond(line, high, 1)
        saddle, shift = _contour(line, (bottom, low, top, high), floored, capped)
        nodes = 4 + sym.RESOLUTION
        spacing = sym.step("spacing", (4 * math.pi * CLEARANCE / nodes**2) ** sym.Rational(1, 3))

        def add_node(k: Expr, total: Expr, scale: Expr, push: Expr) -> list[Expr]:
            s = Complex(saddle, (nodes - k + sym.S.Half) * spacing)
            twice_z = s * s - 2 * shift
            growth, factor, push = _resolvent(line, twice_z, (bottom, low, top, high))
            exponent = twice_z * sym.S.Half - growth
            # The first node is the largest, and sets the scale, so that nothing underflows.
            scale = sym.step("scale", sym.where(k < nodes, scale, exponent.re))
            return [total + ((exponent - scale).exp() * s / factor).re, scale, push]

        total, scale, push = sym.iterate(nodes, add_node, total=0, scale=0, push=0)
        jacobian = -sym.log(line.c.xreplace({x: y})) / 2
        push = sym.where(y < x, push, -push)
        return sym.log(2 / math.pi * spacing * total) + scale + push + jacobian


def _beyond(line: Lamperti, xi: Expr, direction: int) -> tuple[Expr, Expr]:
    """Where a solution starts on one side of ``xi``, and whether that is beside a boundary.

    It treats dh / dxi as exponential, which is exact for a power of x. If that puts a boundary
    within reach, it stops short of it, at a share of the distance.
    """
    here, reach = line.at(xi), sym.step("reach", 2 + sym.log(sym.RESOLUTION / 2))
    rate = sym.step("rate", direction * here.growth / here.stretch / 2)
    change, unit = sym.step("change", rate * reach), direction / (rate * here.stretch)
    share = sym.step("share", sym.Min(sym.S.Half, 2 * EDGE / sym.RESOLUTION * abs(rate)))
    if math.isfinite(edge := line.high if direction > 0 else line.low):
        probe = sym.step("probe", sym.log(sym.Min(sym.S.Half, abs(rate) / 100)))
        closer = _depth(*(line.at(sym.step("node", xi + unit * (probe - k))) for k in (0, 1)))
        if edge:  # x itself cannot come much nearer to an edge other than zero
            nearest = line.xi(sym.Float(edge - direction * abs(edge) * 1e-10, 30))
            closer = sym.Max(closer, sym.exp((nearest - xi) / unit) / abs(rate))
        closer = sym.step("closer", closer * abs(rate))
        share = sym.step("share", sym.where((change < -0.5) & (closer < share), closer, share))
    curved = unit * sym.log(sym.step("ratio", sym.Max(1 + change, share)))
    straight = direction * reach / here.stretch * (1 - change / 2)
    return sym.step(
        "beyond", xi + sym.where(change**2 < 1e-10, straight, curved)
    ), 1 + change < share


def _depth(near: Local, nearer: Local) -> Expr:
    """How close to a boundary to start, from two places whose distances differ by a factor of e.

    The start is exact for a Bessel process. Where the dimension still drifts, as for a diffusion of
    x^0.45, its error is that drift times the distance to the power of the dimension.
    """
    first, second = (
        sym.step("dimension", 1 + 4 * at.drift * at.stretch / at.growth) for at in (near, nearer)
    )
    excess = (abs(first - second) + 1e-12) / NEGLECTED * (sym.RESOLUTION / 2) ** 3
    return sym.step("depth", sym.exp(-sym.log(excess) / sym.Max(abs(second), 0.5)))


def _contour(
    line: Lamperti, marks: tuple[Expr, ...], floored: Expr, capped: Expr
) -> tuple[Expr, Expr]:
    """The parabola z = (saddle + i w)^2 / 2 - shift.

    A drift that keeps one sign moves the spectrum left by n^2 / 2, and the contour follows it.
    That does not hold if it pushes against a boundary, where the process can stay.
    """
    bottom, low, top, high = marks
    points, weights = np.polynomial.legendre.leggauss(6)

    def add(j: Expr, length: Expr, least: Expr, most: Expr) -> list[Expr]:
        inner = line.at(sym.step("node", low + (high - low) * sym.lookup(j, *(points + 1) / 2)))
        outer = line.at(sym.step("node", bottom + (top - bottom) * (j - 1) / 5)).drift
        length += sym.lookup(j, *weights / 2) * inner.stretch
        return [length, sym.Min(least, outer), sym.Max(most, outer)]

    length, least, most = sym.iterate(6, add, length=0, least=1e300, most=-1e300)
    weakest = sym.step(
        "weakest", sym.Max(sym.where(capped, 0, least), sym.where(floored, 0, -most), 2)
    )
    saddle = sym.sqrt((length * (high - low)) ** 2 + CLEARANCE**2)
    return sym.step("saddle", saddle), sym.step("shift", weakest**2 / 2 - 2)


def _resolvent(
    line: Lamperti, twice_z: Complex, marks: tuple[Expr, ...]
) -> tuple[Complex, Complex, Expr]:
    """G = 2 exp(-growth) / factor, apart from the integral of n dh, which is returned downward.

    There are three stretches: up to the lower end, down to the upper end, and on down to the lower.
    """
    bottom, low, top, high = marks

    def stretch(part: Expr, *carried: Expr) -> list[Expr]:
        from_below, previous = Complex(*carried[:2]), Complex(*carried[2:4])
        origin = sym.step("origin", sym.where(part > 2, bottom, sym.where(part > 1, top, high)))
        target = sym.step("target", sym.where(sym.Eq(part, 2), high, low))
        sign = sym.lookup(part, -1, -1, 1)
        first, last = line.at(origin), line.at(target)
        slope = select(part > 1, _entering(first, sign, twice_z), previous)
        length = sym.step("length", abs(target - origin) + 1e-40 / first.stretch)
        cells = _cells(first, last, length)
        u, v, growth, push = _march(line, twice_z, origin, sign, length, cells, slope)
        slope = v / u
        return [*select(part > 2, slope, from_below), *slope, *u, *growth, push]

    names = ("below_re", "below_im", "slope_re", "slope_im", "u_re", "u_im", "g_re", "g_im", "push")
    ends = sym.iterate(3, stretch, **dict.fromkeys(names, 0))
    below, above, u, growth = (Complex(*ends[k : k + 2]) for k in range(0, 8, 2))
    return growth, u * (below + above), ends[8]


def _entering(here: Local, sign: Expr, twice_z: Complex) -> Complex:
    """u' / u where a solution starts, from a continued fraction for Bessel functions.

    It is right both far from a boundary and beside one. There it gives the reflected solution if
    the boundary holds no mass, and the absorbed one otherwise.
    """
    growth = sym.step("alpha", sign * here.growth / here.stretch)
    order = sym.step("order", 2 * sign * here.drift - growth / 2)
    growth = sym.step("alpha", sym.Max(growth, 0))
    chosen = sym.step("chosen", sym.where(order > -growth, order, -order))
    half = sym.step("half", chosen / 2 + 5 * growth / 4)
    tail = twice_z / ((twice_z + half**2).sqrt() + (chosen + 2 * growth - half))
    # Named, this is exactly zero where it should be, however huge the order.
    return twice_z / (tail + (chosen + growth)) + sym.step("absorption", (chosen - order) / 2)


def _cells(first: Local, last: Local, length: Expr) -> Expr:
    """How many cells a stretch needs. A cell is exact for a constant drift of h."""
    widening = sym.step("widening", sym.log(last.stretch / first.stretch))
    pulls = [sym.step("pull", end.stretch * end.drift) for end in (first, last)]
    bending = (abs(pulls[1] - pulls[0]) + abs(widening * (pulls[0] + pulls[1])) / 2) * length
    cells = sym.step("cells", sym.sqrt(1 + 4 * widening**2 + 8 * bending))
    return sym.step("cells", sym.RESOLUTION / 2 * sym.where(cells > MOST_CELLS, MOST_CELLS, cells))


def _march(
    line: Lamperti, twice_z: Complex, origin: Expr, sign: Expr, length: Expr, cells: Expr,
    slope: Complex,
) -> tuple[Complex, Complex, Complex, Expr]:  # fmt: skip
    """Carry (u, u') = (1, slope) along a stretch, in cells of nearly constant drift.

    Exponential growth is taken out and summed apart. The first cell is a fraction of the others,
    so the result is continuous in the parameters.
    """
    full = sym.step("full", length / cells)

    def cell(k: Expr, *carried: Expr) -> list[Expr]:
        u, v, growth = (Complex(*carried[j : j + 2]) for j in (0, 2, 4))
        share = sym.step("share", sym.Min(cells - k + 1, 1))
        width = sym.step("width", full * sym.Max(share, 1e-30))
        finish = sym.step("finish", sym.Max(length - (k - 1) * full, width))
        a, b = (
            line.at(sym.step("node", origin + sign * (finish - width * (1 + s / math.sqrt(3)) / 2)))
            for s in (1, -1)
        )
        dh = sym.step("dh", width * (a.stretch + b.stretch) / 2)
        push = sym.step("push", sign * width * (a.stretch * a.drift + b.stretch * b.drift) / 2)
        twist = sign * width**2 * a.stretch * b.stretch * (b.drift - a.drift) / math.sqrt(12)
        # The step is exp([[push, dh], [2 z dh, -push]]), whose eigenvalues are +-rate, and a
        # first-order correction for the slope of the drift that holds for any z.
        square = twice_z * dh**2 + push**2
        rate = square.sqrt()
        even, odd, bent = _waves(rate, square)
        upper, lower = odd * dh + bent * twist, twice_z * (odd * dh - bent * twist)
        u, v = (even + odd * push) * u + upper * v, (even - odd * push) * v + lower * u
        return [*u, *v, *(growth + rate), carried[6] + push]

    start = {"u_re": 1, "u_im": 0, "v_re": slope.re, "v_im": slope.im, "g_re": 0, "g_im": 0}
    ends = sym.iterate(cells + 1, cell, **start, push=0)
    u, v, growth = (Complex(*ends[j : j + 2]) for j in (0, 2, 4))
    return u, v, growth, ends[6]


def _waves(rate: Complex, square: Complex) -> tuple[Complex, Complex, Complex]:
    """exp(-rate) times each of cosh, sinh / rate, and 3 (cosh - sinh / rate) / rate^2."""
    inverse, small = Complex(1) / rate, rate.re**2 + rate.im**2 < 1e-8
    half = (rate * -2).exp() * -0.5 + 0.5
    series = Complex(1) - rate + square * (2 / 3)
    even, odd = Complex(1) - half, select(small, series, half * inverse)
    return even, odd, select(small, series, (even - odd) * inverse * inverse * 3)
