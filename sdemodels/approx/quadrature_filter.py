"""A filter that learns of hidden volatility from the size of each surprise."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sdemodels.approx.base import TransitionApprox, require_between
from sdemodels.approx.filtering import Frame, Posterior
from sdemodels.approx.moments import ode_steps
from sdemodels.approx.nodes import gamma_node, hermite, over_nodes, place_node, square_tilt
from sdemodels.equation import Equation, form_of
from sdemodels.kernels import sym
from sdemodels.kernels.matrices import named, symmetric, upper

if TYPE_CHECKING:
    from sympy import Expr, Matrix

    from sdemodels.equation.symbolic import SDE

#: Nodes for the moments of a step from one node, and for the hidden state at the step's end.
MOMENT_NODES, END_NODES = 3, 5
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
    nodes
        Nodes for each uncertain state that the diffusion, or a nonlinear drift, depends on.
    """

    nodes: int = 15
    name = "filter"
    rugged = False
    filters = True
    tolerance = 0.02
    cost = 64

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
        sde, chosen = frame.sde, nonlinear_states(frame.sde.equation)
        if not chosen:
            return frame.advance(frame.mean, frame.cov, MOMENT_NODES)
        # Sums are taken about the last mean, which keeps the digits of a small variance.
        centre = frame.mean.col_join(frame.mean[list(frame.unsure) * frame.smoothing, :])
        count = len(_terms(Posterior(1, 0, centre, sym.zeros(len(centre)), []), centre))
        alone = list(frame.unsure) == chosen[:1] and chosen[0] not in sde.equation.columns

        def place(i: int, z: Expr, mean: Expr, variance: Expr) -> Expr:
            if _square_root(sde, i):
                return gamma_node(z, mean, variance)
            return place_node(z, mean, variance, *sde.equation.support[i])

        def add(point: Matrix, weight: Expr, rest: Matrix, top: Expr, *sums: Expr) -> list[Expr]:
            ahead, spread = frame.predict(point, rest, MOMENT_NODES)
            parts = [frame.condition(ahead, spread)]
            forecast = parts[0].forecast
            if alone:
                parts, forecast = _by_end(frame, chosen[0], point, ahead, spread, parts[0])
            # Weights are kept relative to the largest so far, so that none underflows.
            peak = sym.step(
                "peak", sym.frozen(sym.Max(*(part.exponent for part in parts), evaluate=False))
            )
            own = [0] * count
            for part in parts:
                share = sym.step("share", part.factor * sym.exp(part.exponent - peak))
                own = [a + share * b for a, b in zip(own, _terms(part, centre), strict=True)]
            higher, ratio = peak > top, sym.step("ratio", sym.exp(-abs(peak - top)))
            fade = sym.where(higher, ratio, 1)
            share = sym.step("share", weight * sym.where(higher, 1, ratio))
            after = [fade * a + share * sym.step("own", b) for a, b in zip(sums, own, strict=False)]
            before = []
            for i in range(frame.size):
                mean, variance, below = forecast[3 * i : 3 * i + 3]
                before += [mean - centre[i], variance + (mean - centre[i]) ** 2, below]
            before = [a + weight * b for a, b in zip(sums[count:], before, strict=True)]
            return [sym.where(higher, peak, top), *after, *before]

        starts, size = [-1e300] + [0] * (count + 3 * frame.size), len(centre)
        inside = frame.inside(frame.mean, frame.cov)
        top, total, *sums = over_nodes(add, inside, frame.cov, chosen, place, self.nodes, starts)
        gap = named("gap", sym.Matrix(sums[:size]) / total)
        cov = symmetric(upper(symmetric(sums[size : count - 1], size) / total - gap * gap.T), size)
        forecast = []
        for i in range(frame.size):
            shift, square, below = sums[count - 1 + 3 * i :][:3]
            forecast += [centre[i] + shift, square - shift**2, below]
        mixture = Posterior(total, top, centre + gap, cov, forecast)
        pinned = [frame.present[i] > 0 for i in chosen if i in sde.equation.gaps]
        if not pinned or sde.equation.noisy:
            return mixture
        # An exact sight of the state after a gap is sharper than the spacing of the nodes.
        single = frame.advance(frame.mean, frame.cov, MOMENT_NODES)
        return Posterior(
            *(_select(sym.Or(*pinned), *pair) for pair in zip(single, mixture, strict=True))
        )


def _select(condition: Expr, a: Any, b: Any) -> Any:
    """``sym.where``, entry by entry for lists and matrices."""
    if not hasattr(a, "__len__"):
        return sym.step("chosen", sym.where(condition, a, b))
    entries = [_select(condition, *pair) for pair in zip(a, b, strict=True)]
    return entries if isinstance(a, list) else sym.Matrix(*a.shape, entries)


def nonlinear_states(equation: Equation) -> list[int]:
    return [i for i in equation.uncertain if i in form_of(equation).nonlinear]


def _square_root(sde: SDE, i: int) -> bool:
    x, variance = sde.starts[i], sde.covariance[i, i]
    return sde.equation.support[i] == (0, math.inf) and not sym.powsimp(variance / x).has(x)


def _terms(part: Posterior, centre: Matrix) -> list[Expr]:
    gap = named("gap", part.mean - centre)
    return [1, *gap, *upper(part.cov + gap * gap.T)]


def _by_end(
    frame: Frame, hidden: int, start: Matrix, ahead: Matrix, spread: Matrix, guide: Posterior
) -> tuple[list[Posterior], list[Expr]]:
    """One component for each node of the hidden state at the step's end, and their forecast.

    Given both its ends, the other states are nearly Gaussian, with the volatility of its midpoint.
    The nodes sit where the ``guide``, a plain Gaussian update, expects it to end.
    """
    sde = frame.sde
    x = frame.sde.starts[hidden]
    mean = ahead[hidden]
    variance = spread[hidden, hidden]
    slopes = named("slope", spread[:, hidden] / variance)
    residual = symmetric(upper(spread - slopes * spread[hidden, :]), len(ahead))
    sd, others = sym.step("sd", sym.sqrt(variance)), [i for i in range(frame.size) if i != hidden]
    centre = sym.step("centre", (guide.mean[hidden] - mean) / sd)
    width = sym.step("width", sym.sqrt(guide.cov[hidden, hidden]) / sd)
    if square_root := _square_root(sde, hidden):
        r = square_tilt(variance / mean**2)
        centre = sym.step(
            "centre", (2 * centre + r) / (1 + sym.sqrt(sym.Max(1 + 2 * r * centre + r**2, 0.2)))
        )

    def midway(expression: Expr, end: Expr) -> Expr:
        there = dict(zip(sde.starts, start, strict=True)) | {
            x: sym.step("mid", (start[hidden] + end) / 2)
        }
        return sym.step("midway", expression.xreplace(there))

    def growth(expression: Expr, end: Expr) -> Expr:
        shape = sym.factor_terms(expression).as_independent(x, as_Add=False)[1]
        return sym.step("growth", midway(shape, end) / midway(shape, mean))

    def ending(z: Expr) -> Posterior:
        if square_root:
            end = sym.step("end", sym.step("unit", mean / (1 + r**2)) * (1 + r * z) ** 2)
        else:
            end = place_node(z, mean, variance, *sde.equation.support[hidden])
        centres, cov = ahead.copy(), sym.zeros(len(ahead))
        centres[hidden] = end
        for i in others:
            own = sde.covariance[i, i]
            ratio = sym.powsimp(sym.factor_terms(own) / sde.covariance[hidden, hidden])
            ito = midway(sym.powsimp(ratio.diff(x) / ratio), mean) * variance / 4 if own != 0 else 0
            centres[i] += slopes[i] * (
                sym.sqrt(growth(ratio, end) if own != 0 else 1) * (end - mean) - ito
            )
            for j in others:
                pair = [
                    growth(sde.covariance[k, k], end) if sde.covariance[k, k] != 0 else 1
                    for k in {i, j}
                ]
                cov[i, j] = residual[i, j] * (pair[0] if i == j else sym.sqrt(pair[0] * pair[1]))
        return frame.condition(named("centre", centres), named("cov", cov))

    parts = []
    for point, weight in zip(*hermite(END_NODES), strict=True):
        z = sym.step("z", centre + width * point)
        part, factor = ending(z), weight * math.exp(point**2 / 2) * width
        parts.append(
            part._replace(
                factor=factor * part.factor, exponent=sym.step("exponent", part.exponent - z**2 / 2)
            )
        )

    forecast = list(guide.forecast)
    if frame.smoothing:
        points, weights = hermite(15)

        def add(j: Expr, *sums: Expr) -> list[Expr]:
            below = ending(sym.lookup(j, *points)).forecast[2::3]
            return [
                s + sym.lookup(j, *weights) * below[i] for s, i in zip(sums, others, strict=True)
            ]

        for i, below in zip(
            others, sym.iterate(15, add, **{f"below{i}": 0 for i in others}), strict=True
        ):
            forecast[3 * i + 2] = below
    return parts, forecast
