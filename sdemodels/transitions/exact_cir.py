"""The exact law of square-root equations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.kernels import sym
from sdemodels.laws.square_root import SquareRoot
from sdemodels.specification import ModelSpec
from sdemodels.specification.exact_laws import Family, LawTerms
from sdemodels.transitions.base import TransitionApprox, require_family

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


@dataclass(frozen=True)
class ExactCIR(TransitionApprox):
    """The exact law for dz = kappa (mu - z) dt + sigma sqrt(z) dW, where z is x or a power of it.

    With e = exp(-kappa dt), g = 2 kappa / (sigma^2 (1 - e)), u = g z e, v = g z' and
    q = 2 kappa mu / sigma^2 - 1, the density is g exp(-u - v) (v / u)^(q / 2) I_q(2 sqrt(u v)).
    The Feller condition need not hold.

    References
    ----------
    .. [1] Cox, J. C., Ingersoll, J. E. and Ross, S. A. (1985). A theory of the term structure of
       interest rates. Econometrica 53, 385-407.
    """

    name = "exact"
    is_exact = True
    may_be_multimodal = False

    def check(self, equation: ModelSpec) -> None:
        form = "a square-root diffusion with a linear drift"
        require_family(self, equation, Family.SQUARE_ROOT, form)

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        assert sde.law is not None
        terms = _away_from_zero(sde.law.terms)
        # In CIR itself, the constraint on the drift at zero rules absorption out.
        may_absorb = terms.power != 1 or bool(sde.dynamics.covariates)
        return SquareRoot(*terms, x, dt, may_absorb).logpdf(y)


def _away_from_zero(terms: LawTerms) -> LawTerms:
    """Move the power's parameter by 1e-8 where the power is zero, as the terms are 0 / 0 there."""
    if terms.power.free_symbols:
        symbol = min(terms.power.free_symbols, key=str)
        moved = sym.step("moved", symbol + sym.where(terms.power**2 < 1e-16, 1e-8, 0))
        terms = LawTerms(*(sym.factor(term).xreplace({symbol: moved}) for term in terms))
    return terms._replace(power=sym.step("power", terms.power))
