"""The two steps of Kalman's filter, as formulas for any diffusion.

The same update serves hidden states, missing entries and measurement noise.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from sdemodels.filters.beliefs import Belief, Forecast
from sdemodels.filters.symbols import FilterSymbols
from sdemodels.kernels import sym
from sdemodels.kernels.matrices import TINY, named, symmetric, upper
from sdemodels.laws.matched import matching
from sdemodels.moments.affine import affine_flow
from sdemodels.moments.equations import Propagated, integrate

if TYPE_CHECKING:
    from sympy import Expr, Matrix


class Conditioned(NamedTuple):
    """A belief after a row, to which the belief before gave the density factor exp(exponent)."""

    factor: Expr
    exponent: Expr
    belief: Belief
    forecasts: list[Forecast]


def current_belief(symbols: FilterSymbols) -> Belief:
    """Give the belief about all the states, in which the exactly observed have no variance."""
    uncertain, size = symbols.spec.uncertain, len(symbols.spec.states)
    mean, cov = sym.Matrix(symbols.sde.starts), sym.zeros(size)
    inner = symmetric(symbols.belief[len(uncertain) :], len(uncertain))
    for a, i in enumerate(uncertain):
        mean[i] = symbols.belief[a]
        for b, j in enumerate(uncertain):
            cov[i, j] = inner[a, b]
    return Belief(mean, cov)


def clip_to_interior(symbols: FilterSymbols, belief: Belief) -> Matrix:
    """Keep the mean within the support, of which a linear update knows nothing."""
    mean = belief.mean.copy()
    for i in symbols.spec.uncertain if not belief.cov.is_zero_matrix else ():
        low, high = symbols.spec.dynamics.supports[i]
        margin = sym.sqrt(abs(belief.cov[i, i]) + TINY) / 20
        if math.isfinite(low):
            mean[i] = sym.Max(mean[i], low + margin)
        if math.isfinite(high):
            mean[i] = sym.Min(mean[i], high - margin)
    return named("inside", mean)


def affine_coefficients(symbols: FilterSymbols) -> list[Expr]:
    """Build an affine equation's moments after a step: their constant, then their slope by state.

    Each is one round of ``prepare``.
    """
    constant, *states = symbols.rounds
    mean, cov = affine_flow(symbols.sde, sym.Matrix(states), constant)
    return [*mean, *upper(cov)]


def propagate(symbols: FilterSymbols, belief: Belief, nodes: int) -> Belief:
    """Carry a belief to the end of the step."""
    inside = clip_to_interior(symbols, belief)
    if symbols.prepared:
        mean, cov, flow = _propagate_affine(symbols, belief, inside)
    else:
        mean, cov, flow = integrate(symbols.sde, inside, belief.cov, nodes)
    return with_row_before(symbols, belief, Belief(mean, cov), flow)


def with_row_before(symbols: FilterSymbols, before: Belief, ahead: Belief, flow: Matrix) -> Belief:
    """While reporting, append the uncertain states of the row before, which smoothing needs.

    ``flow`` is the derivative of the mean ``ahead`` by the mean ``before``.
    """
    uncertain = symbols.spec.uncertain
    if not (symbols.is_reporting and uncertain):
        return ahead
    cross = named("cross", flow * before.cov[:, uncertain])
    lower = cross.T.row_join(before.cov[uncertain, uncertain])
    mean = ahead.mean.col_join(before.mean[uncertain, :])
    return Belief(mean, ahead.cov.row_join(cross).col_join(lower))


def _propagate_affine(symbols: FilterSymbols, belief: Belief, inside: Matrix) -> Propagated:
    sde, size = symbols.sde, len(symbols.spec.states)
    constant, *slopes = symbols.prepared
    flow, noise = sym.zeros(size), symmetric(constant[size:], size)
    for j, slope in enumerate(slopes):
        # Entries that are zero by the equation's form are left out.
        moved = [i for i in range(size) if j in sde.drivers[i]]
        for i in moved:
            flow[i, j] = slope[i]
        if sde.covariance.has(*(sde.starts[i] for i in moved)):
            noise += symmetric(slope[size:], size) * inside[j]
    mean = named("ahead", sym.Matrix(constant[:size]) + flow * belief.mean)
    cov = named("carried", flow * belief.cov) * flow.T + noise
    return Propagated(mean, symmetric(upper(cov), size), flow)


def condition(symbols: FilterSymbols, prior: Belief) -> Conditioned:
    """Condition a normal belief on the entries of the row, one at a time."""
    (mean, cov), row = prior, symbols.row
    forecasts = []
    for i in range(len(symbols.spec.states)):
        variance, below = cov[i, i] + symbols.errors.get(i, 0), sym.S.Zero
        if i in symbols.probes:
            law = matching(mean[i], variance, symbols.spec.measured_support(i))
            below = law.cdf(symbols.probes[i])
        forecasts.append(Forecast(mean[i], variance, below))

    factor, exponent = 1, 0
    for position, (i, column) in enumerate(row.observation.by_state.items()):
        error = sym.step("error", row.values[i] - mean[i])
        total = sym.step("total", cov[i, i] + symbols.errors[i])
        if position:  # A singular covariance has no density.
            is_regular = total > 1e-12 * forecasts[i].variance
            total = sym.step("total", sym.where(is_regular, total, sym.nan))
        root = sym.step("root", 1 / sym.sqrt(total))
        is_present = row.present[i] > 0 if column.has_gaps else True
        precision = sym.step("precision", sym.where(is_present, root**2, 0))
        factor *= sym.where(is_present, root / math.sqrt(2 * math.pi), 1)
        exponent -= error**2 * precision / 2

        gain = named("gain", cov[:, i] * precision)
        mean = named("mean", mean + gain * error)
        # A diffuse variance would swamp a subtraction, so its own row is scaled instead.
        share_left = sym.step("left", sym.where(is_present, symbols.errors[i] * precision, 1))
        own, cov = cov[:, i] * share_left, cov - gain * cov[i, :]
        cov[:, i], cov[i, :] = own, own.T
        cov = symmetric(upper(cov), len(mean))
    factor, exponent = sym.step("factor", factor), sym.step("exponent", exponent)
    return Conditioned(factor, exponent, Belief(mean, cov), forecasts)
