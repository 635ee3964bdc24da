"""From the ``approx`` that a user gives to the strategy that runs."""

from sdemodels.approx.ait_sahalia import AitSahalia
from sdemodels.approx.auto import Auto, routes
from sdemodels.approx.base import TransitionApprox
from sdemodels.approx.custom import CustomApprox
from sdemodels.approx.euler import Euler
from sdemodels.approx.exact_cir import ExactCIR
from sdemodels.approx.exact_gaussian import ExactGaussian, ExactLognormal
from sdemodels.approx.gamma import Gamma
from sdemodels.approx.kessler import Kessler
from sdemodels.approx.qml import QML
from sdemodels.approx.quadrature_filter import QuadratureFilter
from sdemodels.approx.shoji_ozaki import ShojiOzaki
from sdemodels.approx.skew_normal import SkewNormal
from sdemodels.approx.spectral import Spectral
from sdemodels.equation import Equation, form_of

EXACT = {"gaussian": ExactGaussian(), "lognormal": ExactLognormal(), "cir": ExactCIR()}
NAMED = {
    approx.name: approx
    for approx in (
        Euler(),
        Kessler(),
        SkewNormal(),
        Gamma(),
        QML(),
        ShojiOzaki(),
        AitSahalia(),
        Spectral(),
        QuadratureFilter(),
    )
}

#: The strategies that are plain data already, by class name.
BUILT_IN = {type(a).__name__: type(a) for a in (*NAMED.values(), *EXACT.values())}
BUILT_IN |= {"Auto": Auto, "CustomApprox": CustomApprox}


def resolve(approx: str | TransitionApprox, equation: Equation) -> TransitionApprox:
    """The strategy for a name or an instance, checked against the equation."""
    if isinstance(approx, str):
        approx = _named(approx, equation)
    elif not isinstance(approx, TransitionApprox):
        hint = f" Write {approx.__name__}(), with brackets." if isinstance(approx, type) else ""
        raise TypeError(
            f"approx must be a name such as 'sn' or a TransitionApprox instance, not {approx!r}."
            + hint
        )
    if equation.uncertain and not (approx.filters and type(approx) in BUILT_IN.values()):
        raise ValueError(
            f"approx='{approx.name}' needs every state observed exactly in every row, and here "
            f"{equation.states[equation.uncertain[0]]} is hidden, noisy or sometimes missing. Use "
            "'auto', 'filter' or 'qml'."
        )
    approx.check(equation)
    return approx


def freeze(approx: TransitionApprox, equation: Equation) -> TransitionApprox:
    """An immutable equivalent whose ``repr`` says all that it does."""
    if BUILT_IN.get(type(approx).__name__) is type(approx):
        return approx
    return CustomApprox.trace(approx, equation)


def _named(name: str, equation: Equation) -> TransitionApprox:
    name = name.lower()
    if name in NAMED:
        return NAMED[name]
    if name not in ("auto", "exact"):
        known = ", ".join(map(repr, ["auto", "exact", *NAMED]))
        raise ValueError(f"Unknown approximation {name!r}. Choose from {known}.")
    law = form_of(equation).law
    if law == "gaussian" or (law and (name == "exact" or not equation.uncertain)):
        return EXACT[law]
    if name == "exact":
        raise ValueError(
            f"No exact law is known for {equation}. It takes a linear drift "
            "with a constant or square-root diffusion, in the state or in a power or logarithm of "
            "a state declared positive. Use approx='auto'."
        )
    return Auto() if len(routes(equation)) > 1 else routes(equation)[0]
