"""The default: the true likelihood by the cheapest route that reaches it."""

from dataclasses import dataclass
from functools import lru_cache

from sdemodels.approx.ait_sahalia import AitSahalia
from sdemodels.approx.base import TransitionApprox
from sdemodels.approx.qml import QML
from sdemodels.approx.quadrature_filter import QuadratureFilter, nonlinear_states
from sdemodels.approx.spectral import Spectral
from sdemodels.equation import Equation, form_of


@dataclass(frozen=True)
class Auto(TransitionApprox):
    """Stands for a choice among ``routes`` that only the data can make. Results name the choice.

    Refits keep the route of their original fit, the ``first``. They leave it only where it fails.
    """

    first: int | None = None
    name = "auto"
    cost = 8


@lru_cache(maxsize=256)
def routes(equation: Equation) -> tuple[TransitionApprox, ...]:
    """For an equation without an exact law, the strategies to try in turn. QML always applies."""
    form = form_of(equation)
    if any(i in form.volatile for i in equation.uncertain):
        # A belief that is narrow beside its update needs few nodes. Noise can make it wide.
        count = len(nonlinear_states(equation))
        return (QuadratureFilter(3 if count > 3 else 15 if equation.noisy and count < 2 else 7),)
    if form.gaussian or len(equation.states) > 1 or equation.uncertain:
        return (QML(),)
    return (AitSahalia(), QML()) if equation.timed else (AitSahalia(), Spectral(), QML())
