"""The exact laws of equations that are linear in the state or in its logarithm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.filters.gaussian import GaussianFilter
from sdemodels.moments.affine import gaussian_transition
from sdemodels.moments.equations import ode_steps
from sdemodels.specification import ModelSpec
from sdemodels.specification.exact_laws import Family
from sdemodels.specification.features import JUMPS, PRICES
from sdemodels.transitions.base import TransitionApprox, require_family
from sdemodels.transitions.normal import NormalApprox

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


@dataclass(frozen=True)
class ExactGaussian(NormalApprox):
    """The exact law for a linear drift and a diffusion free of the states, and Kalman's filter.

    If the coefficients change with ``t``, the moments come from their differential equations, with
    as many steps as the estimate proves to need.
    """

    name = "exact"
    handles = GaussianFilter.handles - {JUMPS} | {PRICES}
    is_exact = True
    may_be_multimodal = False

    def check(self, equation: ModelSpec) -> None:
        if not equation.structure.is_gaussian:
            form = "a linear drift, a constant diffusion and no boundary"
            require_family(self, equation, Family.GAUSSIAN, form)
        elif not (equation.is_gaussian or equation.is_one_exact_state):
            raise ValueError(
                "Kalman's filter is exact only if the start is normal, and the columns are linear "
                "in the states, with normal errors whose size is free of them. Use approx='auto'."
            )

    def resolutions(self, equation: ModelSpec) -> tuple[int, ...]:
        return ode_steps(equation)

    def moments(self, sde: SDE, x: Expr, dt: Expr) -> tuple[Expr, Expr]:
        if sde.dynamics.depends_on_time:
            return super().moments(sde, x, dt)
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
