"""A filter that learns of hidden volatility from the size of each surprise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sdemodels.approx.base import TransitionApprox, require_between
from sdemodels.approx.filtering import Frame, Posterior
from sdemodels.approx.moments import ode_steps, over_nodes
from sdemodels.equation import Equation, form_of
from sdemodels.kernels import sym
from sdemodels.kernels.matrices import named, symmetric, upper

if TYPE_CHECKING:
    from sympy import Expr, Matrix

#: A step from one node is short and narrow, so its own moments need few nodes.
INNER_NODES = 3
MOST_NODES = 5000


@dataclass(frozen=True)
class QuadratureFilter(TransitionApprox):
    """A mixture of Gaussian transitions, from Gauss-Hermite nodes on the uncertain states.

    The nodes are lognormal for a positive state. Each component is conditioned on the row and
    reweighted by how well it predicted it. The next belief has the mixture's mean and covariance.

    Parameters
    ----------
    nodes
        Nodes for each uncertain state that the diffusion, or a nonlinear drift, depends on.
    """

    nodes: int = 15
    name = "filter"
    rugged = False
    filters = True
    tolerance = 0.02

    def __post_init__(self) -> None:
        require_between("nodes", self.nodes, 3, 63)

    def check(self, equation: Equation) -> None:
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

    def resolutions(self, equation: Equation) -> tuple[int, ...]:
        return ode_steps(equation)

    def filter(self, frame: Frame) -> Posterior:
        equation, chosen = frame.sde.equation, nonlinear_states(frame.sde.equation)
        if not chosen:
            return frame.advance(frame.mean, frame.cov, INNER_NODES)
        # Sums are taken about the last mean, which keeps the digits of a small variance.
        centre = frame.mean.col_join(frame.mean[list(frame.unsure) * frame.smoothing, :])
        size, pairs = len(centre), len(upper(sym.zeros(len(centre))))

        def add(point: Matrix, weight: Expr, rest: Matrix, top: Expr, *sums: Expr) -> list[Expr]:
            part = frame.advance(point, rest, INNER_NODES)
            # Weights are kept relative to the largest so far, so that none underflows.
            higher, ratio = (
                part.exponent > top,
                sym.step("ratio", sym.exp(-abs(part.exponent - top))),
            )
            share = sym.step("share", weight * part.factor * sym.where(higher, 1, ratio))
            fade, gap = (
                sym.step("fade", sym.where(higher, ratio, 1)),
                named("gap", part.mean - centre),
            )
            terms = [1, *gap, *upper(part.cov + gap * gap.T)]
            after = [fade * total + share * term for total, term in zip(sums, terms, strict=False)]
            before = []
            for i in range(frame.size):
                mean, variance, below = part.forecast[3 * i : 3 * i + 3]
                before += [mean - centre[i], variance + (mean - centre[i]) ** 2, below]
            forecast = [
                s + weight * term for s, term in zip(sums[len(terms) :], before, strict=True)
            ]
            return [sym.where(higher, part.exponent, top), *after, *forecast]

        starts = [-1e300] + [0] * (1 + size + pairs + 3 * frame.size)
        inside = frame.inside(frame.mean, frame.cov)
        top, total, *sums = over_nodes(
            add, inside, frame.cov, chosen, equation.support, self.nodes, starts
        )
        gap = named("gap", sym.Matrix(sums[:size]) / total)
        second = symmetric(sums[size : size + pairs], size) / total
        forecast = []
        for i in range(frame.size):
            shift, square, below = sums[size + pairs + 3 * i :][:3]
            forecast += [centre[i] + shift, square - shift**2, below]
        return Posterior(
            total, top, centre + gap, symmetric(upper(second - gap * gap.T), size), forecast
        )


def nonlinear_states(equation: Equation) -> list[int]:
    return [i for i in equation.uncertain if i in form_of(equation).nonlinear]
