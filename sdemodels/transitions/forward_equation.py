"""The true density of any equation with one state and jumps."""

from dataclasses import dataclass

from sdemodels.jumps.forward import RESOLUTIONS, Forward
from sdemodels.options import require_between
from sdemodels.specification import ModelSpec
from sdemodels.specification.exact_laws import Family
from sdemodels.specification.features import JUMPS, ONE_DIFFUSION
from sdemodels.transitions.ait_sahalia import AitSahalia
from sdemodels.transitions.base import TransitionApprox
from sdemodels.transitions.exact_cir import ExactCIR
from sdemodels.transitions.exact_gaussian import ExactGaussian, ExactLognormal


@dataclass(frozen=True)
class ForwardEquation(TransitionApprox):
    """The true density of one state with any jumps, up to a numerical tolerance.

    It solves the forward equation on a lattice, in substeps that take turns at diffusing and at
    jumping. A fit halves the substeps and refines the lattice until the errors of the
    log-likelihood and of the estimates, in standard errors, are below 0.04 and 0.01.

    Parameters
    ----------
    most_nodes : int, default 1000
        The density is NaN where it would need a larger lattice, as it does where jumps are over
        a hundred times as large as the diffusion's steps.
    """

    most_nodes: int = 1000
    name = "forward"
    handles = ONE_DIFFUSION | {JUMPS}
    is_exact = True
    tolerance = 0.04
    cost = 2048

    def __post_init__(self) -> None:
        require_between("most_nodes", self.most_nodes, 50, 5000)

    def check(self, equation: ModelSpec) -> None:
        structure = equation.structure
        if not structure.jumps:
            raise ValueError(
                f"approx='forward' is for equations with jumps, and {equation} has none. Use "
                "approx='auto'."
            )
        if structure.has_kinks or any(structure.walls):
            raise ValueError(
                "approx='forward' needs a smooth drift and diffusion, and no boundary that "
                f"reflects, but the equation is {equation}. Use approx='euler'."
            )

    def resolutions(self, equation: ModelSpec) -> tuple[int, ...]:
        return RESOLUTIONS


def solver_for(equation: ModelSpec, approx: ForwardEquation) -> Forward:
    """Give the solver, which diffuses by the exact law if one is known, or else by a series."""
    form = equation.structure.jumps
    assert form is not None
    exact: dict[str | None, TransitionApprox] = {
        Family.GAUSSIAN.value: ExactGaussian(),
        Family.LOGNORMAL.value: ExactLognormal(),
        Family.SQUARE_ROOT.value: ExactCIR(),
    }
    return Forward(equation, exact.get(form.family, AitSahalia()), approx.most_nodes)
