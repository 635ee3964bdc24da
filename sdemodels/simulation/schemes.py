"""One step of each simulation scheme, as formulas for the kernel pipeline."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from sdemodels.approx.cumulants import cumulants
from sdemodels.approx.exact_gaussian import gaussian_moments
from sdemodels.approx.moments import affine_flow
from sdemodels.approx.nodes import place_node, square_tilt
from sdemodels.kernels import sym
from sdemodels.kernels.matrices import TINY, cholesky, named, symmetric, upper

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE

#: The adaptive step times the rate at which the coefficients change. Errors go as its square.
STRAIN = 0.02


def gaussian(sde: SDE) -> list[Expr]:
    """The exact step where the state or its logarithm is Gaussian: the next state, twice."""
    if (size := len(sde.starts)) > 1:
        mean, cov = affine_flow(sde, sde.x)
        return (
            list(named("next", mean + cholesky(cov, range(size)) * sym.Matrix(sde.shocks[:size])))
            * 2
        )
    mean, variance = gaussian_moments(sde, sde.dt)
    z = mean + sym.sqrt(variance) * sde.shocks[0]
    return [sym.step("next", sde.law.origin + sym.exp(z) if sde.law.kind == "lognormal" else z)] * 2


def taylor(sde: SDE, milstein: bool) -> list[Expr]:
    """Euler's or Milstein's step: the running states, then the states that are reported.

    A running state may overshoot its support. It is then reported at the edge, and only the drift
    moves it until the overshoot is paid back, which leaves the long-run mean unbiased (full
    truncation). Where the drift at the edge is not finite, a step that would leave goes halfway.
    """
    h, supports = sde.dt, sde.equation.support
    seen = {x: _clip(x, *ends) for x, ends in zip(sde.starts, supports, strict=True)}
    noise = sym.Matrix([sym.step("dW", sym.sqrt(h) * z) for z in sde.shocks[: sde.loadings.cols]])
    shaken = sde.loadings * noise
    if milstein:
        shaken += _milstein_terms(sde, noise)

    running = []
    for i, (x, (low, high)) in enumerate(zip(sde.starts, supports, strict=True)):
        edges = [end for end in (low, high) if math.isfinite(end)]
        singular = any(
            sde.drifts[i].subs(x, e).has(sym.nan, sym.zoo, sym.oo, -sym.oo) for e in edges
        )
        # Its own value needs no clipping here: outside the support, this term is not used.
        shake = shaken[i].xreplace({other: seen[other] for other in seen if other != x})
        moved = x + sde.drifts[i].xreplace(seen) * h + _inside(x, low, high, shake)
        moved = sym.step("moved", moved)
        if singular:
            moved = _inside(moved, low, high, moved, (x + _clip(moved, low, high)) / 2)
        running.append(sym.step("next", moved))
    return running + [_clip(x, *ends) for x, ends in zip(running, supports, strict=True)]


def _milstein_terms(sde: SDE, noise: Expr) -> Expr:
    b, columns = sde.loadings, range(sde.loadings.cols)
    along = {(j, k): b[:, k].jacobian(sde.starts) * b[:, j] for j in columns for k in columns}
    for j, k in along:
        if j < k and not sym.simplify(along[j, k] - along[k, j]).is_zero_matrix:
            raise ValueError(
                f"Milstein's scheme needs commutative noise, and sources {j + 1} and {k + 1} of "
                "this equation do not commute. Use scheme='auto' or 'euler'."
            )
    terms = [along[j, k] * (noise[j] * noise[k] - (sde.dt if j == k else 0)) / 2 for j, k in along]
    return sum(terms[1:], terms[0])


def matched(sde: SDE) -> list[Expr]:
    """A step of several states with the right mean and covariance to second order.

    Bounded states are drawn first, from laws that stay inside their support and keep those moments.
    The others follow, given the shocks that these turned out to have.
    """
    h, x, size, supports = sde.dt, sde.x, len(sde.starts), sde.equation.support
    pull = sde.drifts.jacobian(sde.starts) * sde.covariance
    mean = named("mean", x + h * sde.drifts + h**2 / 2 * sde.drifts.applyfunc(sde.generator))
    bend = pull + pull.T + sde.covariance.applyfunc(sde.generator)
    first, second = named("euler", h * sde.covariance), named("bend", h**2 / 2 * bend)
    sound = sym.And(*(2 * second[i, i] >= -first[i, i] for i in range(size)))
    cov = symmetric(upper(first + second * sym.step("sound", sym.where(sound, 1, 0))), size)

    order = sorted(range(size), key=lambda i: not any(map(math.isfinite, supports[i])))
    root, felt, ends = cholesky(cov, order), list[Any](), {}
    for k, i in enumerate(order):
        centre = sym.step("centre", mean[i] + sum(root[i, j] * felt[j] for j in range(k)))
        ends[i] = sym.step("next", _bounded(sde.shocks[k], centre, root[i, k], x[i], *supports[i]))
        plain = not any(map(math.isfinite, supports[i])) or root[i, k] == 0
        felt.append(sde.shocks[k] if plain else sym.step("felt", (ends[i] - centre) / root[i, k]))
    return [ends[i] for i in range(size)] * 2


def _bounded(z: Expr, mean: Expr, sd: Expr, x: Expr, low: float, high: float) -> Expr:
    """On a half-line: Andersen's (2008) squared normal, or a lognormal very near the edge."""
    if math.isinf(low) and math.isinf(high):
        return mean + sd * z
    mean = sym.step("mean", _inside(mean, low, high, mean, (x + _clip(mean, low, high)) / 2))
    skewed = place_node(z if math.isfinite(low) else -z, mean, sd**2, low, high)
    if math.isfinite(low) and math.isfinite(high):
        return skewed
    edge = low if math.isfinite(low) else high
    ratio = sym.step("ratio", (sd / (mean - edge)) ** 2)
    r = square_tilt(ratio) * (1 if math.isfinite(low) else -1)
    return sym.where(
        ratio < 1.5, edge + (mean - edge) * ((1 + r * z) ** 2 + TINY) / (1 + r**2), skewed
    )


def adaptive(sde: SDE) -> list[Expr]:
    """The next substep's length, mean and variance, and the b and s that give it its skewness.

    To second order, the step is mean + s (z + b (z^2 - 1)) for a standard normal z.
    ``dt`` is the longest that it may be. The slot of the first shock holds the shortest, which
    applies near a boundary, where the coefficients change without limit.
    """
    x, a, c, shortest = sde.x, sde.drift, sde.variance, sde.shocks[0]
    stiffness = sym.step("stiffness", abs(sym.step("a_x", a.diff(x))))
    slope = sym.step("slope", c.diff(x) / c)
    bend = sym.cbrt(sym.step("bend", a.diff(x, 2) ** 2 * c)) if a.diff(x, 2) != 0 else 0
    rate = stiffness + bend + abs(sym.step("c_xx", c.diff(x, 2))) / 2
    rate += c * slope**2 / 4 + abs(sym.step("drag", a * slope)) / 2
    if rate == 0:
        h = sde.dt
    else:
        rate = sym.step("rate", rate)
        stable = (
            sym.where(stiffness * shortest > 0.1, 0.1 / stiffness, shortest)
            if stiffness
            else shortest
        )
        wanted = sym.step("wanted", sym.where(rate * stable < STRAIN, STRAIN / rate, stable))
        wanted = sym.step("wanted", sym.where(wanted > shortest / 1000, wanted, shortest / 1000))
        h = sym.step("h", sym.where(wanted < sde.dt, wanted, sde.dt))

    mean, variance, third = cumulants(sde, h, order=2)
    # Very near a boundary the series fail, while first-order moments stay sound.
    euler = sym.step("euler", x + a * h)
    halfway = sym.step("halfway", h * c.xreplace({x: (x + euler) / 2}))
    sound = sym.And(2 * variance > halfway, variance < 2 * halfway)
    b = sym.step("b", sym.where(sound, third / variance ** sym.Rational(3, 2) / 6, 0))
    variance = sym.step("variance", sym.where(sound, variance, halfway))
    return [h, sym.where(sound, mean, euler), variance, b, sym.sqrt(variance / (1 + 2 * b**2))]


def _clip(value: Expr, low: float, high: float) -> Expr:
    value = sym.alias(value)
    clipped = sym.where(value < low, low, value) if math.isfinite(low) else value
    return sym.step(
        "seen", sym.where(value > high, high, clipped) if math.isfinite(high) else clipped
    )


def _inside(x: Expr, low: float, high: float, value: Expr, otherwise: Expr = 0) -> Expr:
    x = sym.alias(x)
    outside = [x <= low] * math.isfinite(low) + [x >= high] * math.isfinite(high)
    return sym.where(sym.Or(*outside), otherwise, value)
