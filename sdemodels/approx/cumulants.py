"""The cumulants of a transition as series in its length, and the strategies built on them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.approx.base import TransitionApprox, require_between, require_one_state
from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation import Equation
    from sdemodels.equation.symbolic import SDE


MAX_ORDER = 4


def cumulants(sde: SDE, dt: Expr, order: int) -> list[Expr]:
    """The first three cumulants, each truncated at dt^order.

    With the generator L, the n-th cumulant solves, term by term in dt,

        dk_n/dt = L k_n + c / 2 * sum over 0 < j < n of binomial(n, j) k_j' k_(n-j)'.
    """
    # Named, the coefficients and their derivatives are computed once, and nothing swells.
    x, a, c = sde.x, sym.step("a", sde.drift), sym.step("c", sde.variance)
    terms = {1: [x], 2: [sym.S.Zero], 3: [sym.S.Zero]}
    slopes: dict[int, list[Expr]] = {n: [] for n in terms}
    for m in range(order):
        for n in terms:
            slopes[n].append(sym.derivative(terms[n][m], x))
        for n in terms:
            curvature = sym.derivative(slopes[n][m], x) + sum(
                math.comb(n, j) * slopes[j][i] * slopes[n - j][m - i]
                for j in range(1, n)
                for i in range(m + 1)
            )
            rate = sym.derivative(terms[n][m], sde.t) + a * slopes[n][m] + c * curvature / 2
            terms[n].append(sym.expand_mul(rate / (m + 1)))
    return [
        sym.step(f"k{n}", sum(sym.expand_mul(dt**m * term) for m, term in enumerate(series)))
        for n, series in terms.items()
    ]


@dataclass(frozen=True)
class CumulantExpansion(TransitionApprox):
    """A density with the expansion's mean, variance and perhaps skewness.

    The expansion's mean is the same at kappa and at 2 / dt - kappa, so the likelihood has a false
    mirror maximum. ``short_steps`` keeps the fit on the true side.
    """

    order: int = 2
    short_steps = True

    def __post_init__(self) -> None:
        require_between("order", self.order, 1, MAX_ORDER)

    def check(self, equation: Equation) -> None:
        require_one_state(self, equation)

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        return self.shape(sde, dt)[:2]

    def shape(self, sde: SDE, dt: Expr) -> tuple[Expr, Expr, Expr]:
        """The mean, the variance and the skewness."""
        k1, k2, k3 = cumulants(sde, dt, self.order)
        # The series can turn negative. Below half of Euler's variance it continues smoothly as a
        # hyperbola instead.
        euler = sym.step("euler", sde.variance * dt)
        k2 = sym.step("variance", sym.where(2 * k2 < euler, euler**2 / (euler - k2) / 4, k2))
        return k1, k2, sym.step("skewness", k3 / k2 ** sym.Rational(3, 2))


def limit_skewness(skewness: Expr, knee: float) -> Expr:
    """Bend the skewness smoothly toward knee + 0.2. A hard clip would put a wall in the density."""
    edge = sym.step("edge", sym.where(skewness < 0, -knee, knee))
    bent = edge + sym.tanh(5 * (skewness - edge)) / 5
    return sym.step("s", sym.where(skewness**2 > knee**2, bent, skewness))
