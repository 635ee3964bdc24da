"""Gauss-Hermite nodes of laws with given moments, inside a state's support."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sdemodels.kernels import sym
from sdemodels.kernels.matrices import TINY, cholesky, named, symmetric, upper
from sdemodels.laws.base import hermite
from sdemodels.laws.lognormal import LogNormal
from sdemodels.laws.normal import Normal
from sdemodels.laws.support import Interval

if TYPE_CHECKING:
    from sympy import Expr, Matrix


def over_nodes(
    body: Callable[..., list[Expr]],
    mean: Matrix,
    cov: Matrix,
    chosen: list[int],
    place: Callable[[int, Expr, Expr, Expr], Expr],
    nodes: int,
    starts: list[Expr],
) -> list[Expr]:
    """Fold ``body(point, weight, rest, *sums)`` over Gauss-Hermite nodes of the ``chosen`` states.

    ``place(state, z, mean, variance)`` gives a node. The other states sit at their
    conditional mean, about which their covariance is ``rest``.
    """
    points, weights = hermite(nodes)
    root, size = cholesky(cov, chosen), len(mean)
    rest = symmetric(upper(cov - root * root.T), size)
    for i in chosen:
        rest[i, :], rest[:, i] = sym.zeros(1, size), sym.zeros(size, 1)

    def fold(normals: list[Expr], weight: Expr, sums: Sequence[Expr]) -> list[Expr]:
        if len(normals) < len(chosen):

            def add(j: Expr, *inner: Expr) -> list[Expr]:
                share = weight * sym.lookup(j, *weights)
                return fold([*normals, sym.lookup(j, *points)], share, inner)

            return sym.iterate(nodes, add, **{f"sum{i}": s for i, s in enumerate(sums)})
        offset = root * sym.Matrix(normals)
        point = mean + offset
        for i in chosen:
            # A state that was just observed has a variance of mere rounding, of either sign.
            variance = sym.step("variance", sym.where(cov[i, i] > 0, cov[i, i], 0))
            z = normals[0] if i == chosen[0] else offset[i] / sym.sqrt(variance + TINY)
            point[i] = place(i, z, mean[i], variance)
        return body(named("point", point), sym.step("weight", weight), rest, *sums)

    return fold([], 1, starts)


def clip_to_supports(
    mean: Matrix, cov: Matrix, supports: Sequence[Interval], chosen: Sequence[int]
) -> Matrix:
    """Keep the ``chosen`` means within their supports, of which a linear update knows nothing."""
    mean = mean.copy()
    for i in chosen:
        (low, high), margin = supports[i], sym.sqrt(abs(cov[i, i]) + TINY) / 20
        if math.isfinite(low):
            mean[i] = sym.Max(mean[i], low + margin)
        if math.isfinite(high):
            mean[i] = sym.Min(mean[i], high - margin)
    return named("inside", mean)


def place_node(z: Expr, mean: Expr, variance: Expr, support: Interval) -> Expr:
    """Build the Gauss-Hermite node ``z`` of a law with these moments, inside the support.

    The law is normal on the line, lognormal on a half-line, and logit-normal on an interval.
    """
    if support.is_line:
        return sym.step("node", Normal(mean, variance).from_normal(z))
    if not support.is_finite:
        law = LogNormal.matching(mean, variance, *support.boundaries)
        return sym.step("node", law.from_normal(z))
    low, high = support
    below, above = sym.step("below", mean - low), sym.step("above", high - mean)
    spread = sym.step("spread", sym.log1p(variance * ((high - low) / (below * above)) ** 2))
    shift = sym.step("shift", spread * (below - above) / (2 * (high - low)))
    odds = below / above * sym.exp(Normal(shift, spread).from_normal(z))
    return sym.step("node", high - (high - low) / (1 + odds))


def gamma_node(z: Expr, mean: Expr, variance: Expr) -> Expr:
    """Build a node of Wilson and Hilferty's gamma law, which is the cube of a normal."""
    relative = sym.step("relative", variance / mean**2)
    u = relative / 9
    for _ in range(2):  # This solves the variance of the cube for that of the normal.
        u = sym.step("u", relative * (1 + 3 * u) ** 2 / (9 + 36 * u + 15 * u**2))
    base = sym.step("base", 1 + sym.step("sd", sym.sqrt(u + TINY)) * z)
    base = sym.step("base", kept_positive(base))
    return sym.step("node", sym.step("unit", mean / (1 + 3 * u)) * base**3)


def kept_positive(base: Expr) -> Expr:
    """Fold the farthest nodes of a wide law, whose middle is 1, back smoothly from zero."""
    return sym.where(base > 0.1, base, 0.01 / (0.2 - base))


def square_tilt(relative: Expr) -> Expr:
    """Build the r that gives (1 + r z)^2 / (1 + r^2) a variance of up to 1.5 (Andersen, 2008)."""
    relative = sym.step("relative", sym.Min(relative, 1.5))
    return sym.step("tilt", sym.sqrt(relative / (2 - relative + sym.sqrt(4 - 2 * relative)) + TINY))
