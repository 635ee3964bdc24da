"""The exact laws of equations that are linear in the state or in its logarithm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.filters.gaussian import GaussianFilter
from sdemodels.moments.affine import gaussian_transition
from sdemodels.specification import ModelSpec
from sdemodels.specification.exact_laws import Family
from sdemodels.specification.features import FILTERED_DIFFUSIONS
from sdemodels.transitions.base import TransitionApprox, require_family
from sdemodels.transitions.normal import NormalApprox

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


@dataclass(frozen=True)
class ExactGaussian(NormalApprox):
    """The exact law for a linear drift and a constant diffusion, and with it Kalman's filter."""

    name = "exact"
    handles = FILTERED_DIFFUSIONS
    is_exact = True
    may_be_multimodal = False

    def check(self, equation: ModelSpec) -> None:
        require_family(self, equation, Family.GAUSSIAN, "a linear drift and a constant diffusion")

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        return gaussian_transition(sde, dt).moments()

    @property
    def filter(self) -> GaussianFilter:
        return GaussianFilter()


@dataclass(frozen=True)
class ExactLognormal(TransitionApprox):
    """The exact law where log x has a linear drift and a constant diffusion."""

    name = "exact"
    is_exact = True
    may_be_multimodal = False

    def check(self, equation: ModelSpec) -> None:
        form = "a positive state whose logarithm is Gaussian"
        require_family(self, equation, Family.LOGNORMAL, form)

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        return gaussian_transition(sde, dt).moments()

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        return gaussian_transition(sde, dt).logpdf(y)
