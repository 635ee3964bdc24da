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
    from sdemodels.equation.laws import Law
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
    true = True
    rugged = False

    def check(self, equation: Equation) -> None:
        require_law(self, equation, "cir", "a square-root diffusion with a linear drift")

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        law = sde.law
        level, slope, spread, power = _away_from_zero(law)
        x, y = x - law.origin, y - law.origin
        g = sym.step("g", 2 / (spread * dt * sym.exprel(slope * dt)))
        u, v = sym.step("u", g * sym.exp(slope * dt) * x**power), sym.step("v", g * y**power)
        q, uv = sym.step("q", 2 * level / spread - 1), sym.step("uv", u * v)
        p = sym.step("p", sym.sqrt(q**2 + 4 * uv))
        small = p < DEBYE_FROM

        # Below q = -1 zero absorbs, and the Bessel function has the order -q.
        absorbed = q < -1 if power != 1 or sde.equation.covariates else sym.false
        order = sym.step("order", sym.where(absorbed, -q, q))
        near = -u - v - sym.loggamma(order + 2)
        if power.is_number:
            w = sym.step("w", 2 * v / (q + p))
            far = -u * (w - 1) ** 2 - q * (w - 1)
        else:  # As the power nears zero, w nears 1, and only w - 1 itself keeps its digits.
            rise = u * sym.expm1(power * (sym.log(y) - sym.log(x)) - slope * dt)
            excess = sym.step("excess", 4 * v * (rise - q) / ((2 * v - q + p) * (q + p)))
            w, far = 1, -u * excess**2 + q * (sym.log1p(excess) - excess)

        # Both forms are plain + order log(base) + log(series), so selecting first halves the logs.
        plain = sym.step("plain", sym.where(small, near, far))
        base = sym.where(small, sym.step("base", sym.where(absorbed, u, v)), w)
        series = sym.where(
            small,
            _power_series(order, uv, terms=sym.where(small, 9 + p, 0)),
            _debye_series(q, p) / sym.sqrt(p) / math.sqrt(2 * math.pi),
        )
        jacobian = sym.log(abs(power)) + (power - 1) * sym.log(y)
        logs = sym.where(small, order, q) * sym.log(base) + sym.log(g * sym.step("series", series))
        return plain + logs + jacobian


def _away_from_zero(law: Law) -> list[Expr]:
    """The law's terms. At a power of zero they are 0 / 0, so its parameter is moved by 1e-8."""
    terms = [law.level, law.slope, law.spread, law.power]
    for symbol in sorted(law.power.free_symbols, key=str)[:1]:
        moved = sym.step("moved", symbol + sym.where(law.power**2 < 1e-16, 1e-8, 0))
        terms = [sym.factor(term).xreplace({symbol: moved}) for term in terms]
    return [*terms[:3], sym.step("power", terms[3])]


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
