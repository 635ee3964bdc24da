"""The strategy that learns of hidden volatility from the size of each surprise."""

from dataclasses import dataclass

from sdemodels.filters.mixture import MixtureFilter, nonlinear_states
from sdemodels.moments.equations import ode_steps
from sdemodels.options import require_between
from sdemodels.specification import ModelSpec
from sdemodels.transitions.base import TransitionApprox

MOST_NODES = 5000


@dataclass(frozen=True)
class QuadratureFilter(TransitionApprox):
    """A mixture of transitions, from Gauss-Hermite nodes on the uncertain states.

    Each component is conditioned on the row, and reweighted by how well it predicted it. The next
    belief has the mixture's mean and covariance. Beliefs about a square-root state are gamma laws,
    and about other positive states lognormal.

    If just one state is uncertain, and it is hidden, it gets nodes at the end of the step too. The
    volatility then moves within a step, which gives returns their skewness.

    Parameters
    ----------
    nodes : int, default 15
        Nodes for each uncertain state that the diffusion, or a nonlinear drift, depends on.
    """

    nodes: int = 15
    name = "filter"
    handles = MixtureFilter.handles
    may_be_multimodal = False
    tolerance = 0.02
    cost = 64

    def __post_init__(self) -> None:
        require_between("nodes", self.nodes, 3, 63)

    def check(self, equation: ModelSpec) -> None:
        if not equation.uncertain:
            raise ValueError(
                "approx='filter' is for hidden states, missing entries or noise, and here every "
                "state is observed. Use approx='auto'."
            )
        if self.nodes ** len(nonlinear_states(equation)) > MOST_NODES:
            raise ValueError(
                f"{self.nodes} nodes for each of {len(nonlinear_states(equation))} hidden states "
                f"make more than {MOST_NODES:,}. Use QuadratureFilter(nodes=5), or approx='qml'."
            )

    def resolutions(self, equation: ModelSpec) -> tuple[int, ...]:
        return ode_steps(equation)

    @property
    def filter(self) -> MixtureFilter:
        return MixtureFilter(self.nodes)
