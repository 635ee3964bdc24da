"""The exact law of square-root equations: a scaled noncentral chi-square."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.approx.base import TransitionApprox, require_law
from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation import Equation
    from sdemodels.equation.symbolic import SDE


#: From here on, six terms of Debye's series give the Bessel function to 1e-12.
DEBYE_FROM, DEBYE_TERMS = 50, 6


@dataclass(frozen=True)
class ExactCIR(TransitionApprox):
    """The exact law for dz = kappa (mu - z) dt + sigma sqrt(z) dW, where z is x or a power of it.

    With e = exp(-kappa dt), g = 2 kappa / (sigma^2 (1 - e)), u = g z e, v = g z' and
    q = 2 kappa mu / sigma^2 - 1, the density is g exp(-u - v) (v / u)^(q / 2) I_q(2 sqrt(u v)).
    The Feller condition need not hold.
    """

    name = "exact"

    def check(self, equation: Equation) -> None:
        require_law(self, equation, "cir", "a square-root diffusion with a linear drift")

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        law = sde.law
        start, end = ((state - law.origin) ** law.power for state in (x, y))
        jacobian = sym.log(abs(law.power)) + (law.power - 1) * sym.log(y - law.origin)
        g = sym.step("g", 2 / (law.spread * dt * sym.exprel(law.slope * dt)))
        u, v = sym.step("u", g * sym.exp(law.slope * dt) * start), sym.step("v", g * end)
        q = sym.step("q", 2 * law.level / law.spread - 1)
        uv = sym.step("uv", u * v)
        p = sym.step("p", sym.sqrt(q**2 + 4 * uv))
        w = sym.step("w", 2 * v / (q + p))
        small = p < DEBYE_FROM

        # Both forms are plain + q log(base) + log(series), so selecting first halves the logs.
        plain = sym.where(small, -u - v - sym.loggamma(q + 2), -u * (w - 1) ** 2 - q * (w - 1))
        near = _power_series(q, uv, terms=sym.where(small, 9 + p, 0))
        far = _debye_series(q, p) / sym.sqrt(p) / math.sqrt(2 * math.pi)
        base, series = sym.where(small, v, w), sym.step("series", sym.where(small, near, far))
        return sym.step("plain", plain) + q * sym.log(base) + sym.log(g * series) + jacobian


def _power_series(q: Expr, z: Expr, terms: Expr) -> Expr:
    """(q + 1) 0F1(; q + 1; z), which stays finite down to q = -1."""
    (tail,) = sym.iterate(terms, lambda k, tail: [1 + z * tail / ((k + 1) * (q + k + 1))], tail=1)
    return sym.step("near", q + 1 + z * tail)


def _debye_series(q: Expr, p: Expr) -> Expr:
    """The sum of U_k(q / p) / q^k (DLMF 10.41), in powers of 1 / p and (q / p)^2."""
    t, ratio = sym.Dummy("t"), sym.step("ratio", (q / p) ** 2)
    terms, u = [], sym.Poly(1, t)
    for k in range(DEBYE_TERMS + 1):
        terms.append(sym.polynomial(ratio, u.all_coeffs()[::-1][k::2]))
        u = u.diff() * (t**2 - t**4) * sym.S.Half + (u * (1 - 5 * t**2)).integrate() * (
            sym.S.One / 8
        )
    return sym.step("debye", sym.polynomial(1 / p, terms))
