"""The exact law of a linear equation with jumps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.jumps.fourier import EXPONENTIAL_LAWS, NORMAL_LAWS, Inversion
from sdemodels.jumps.step import RESOLUTIONS, JumpStep, StepLaw
from sdemodels.specification import ModelSpec
from sdemodels.specification.features import JUMPS, ONE_DIFFUSION
from sdemodels.transitions.base import TransitionApprox

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


@dataclass(frozen=True)
class FourierInversion(TransitionApprox):
    """The exact law for a linear drift, with a diffusion and jumps that are free of the state.

    It inverts the characteristic function, for any number of sources of normal, fixed or
    exponential jumps. A jump fades from the moment at which it happens. A fit refines the rule over
    those moments until it changes nothing.
    """

    name = "fourier"
    handles = ONE_DIFFUSION | {JUMPS}
    is_exact = True
    tolerance = 0.002
    cost = 256

    def check(self, equation: ModelSpec) -> None:
        form, laws = equation.structure.jumps, equation.dynamics.jump_laws
        if not (form and form.is_linear and {*laws} <= {*NORMAL_LAWS, *EXPONENTIAL_LAWS}):
            raise ValueError(
                "approx='fourier' needs a linear drift, and normal, fixed or exponential jumps, "
                f"with all else free of the state, but the equation is {equation}. Use "
                "approx='auto'."
            )

    def resolutions(self, equation: ModelSpec) -> tuple[int, ...]:
        form = equation.structure.jumps
        return (0,) if form and form.is_levy else RESOLUTIONS

    def law_with_jumps(self, sde: SDE) -> StepLaw:
        return Inversion(JumpStep(sde, is_frozen=False))

    def logpdf(self, sde: SDE, x: Expr, y: Expr, dt: Expr) -> Expr:
        return self.law_with_jumps(sde).logpdf()
