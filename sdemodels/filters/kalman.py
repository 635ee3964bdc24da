"""The two steps of Kalman's filter, as formulas for any diffusion.

The same update serves hidden states, missing entries and measurement noise.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from sdemodels.filters.beliefs import Belief, Forecast
from sdemodels.filters.symbols import FilterSymbols
from sdemodels.filters.unknown import depends_on, replace_entry, sight
from sdemodels.kernels import sym
from sdemodels.kernels.matrices import TINY, named, symmetric, upper
from sdemodels.laws.matched import matching
from sdemodels.moments.affine import AffineStep
from sdemodels.moments.equations import Propagated, integrate

if TYPE_CHECKING:
    from sympy import Expr, Matrix


class Conditioned(NamedTuple):
    """A belief after a row, to which the belief before gave the density factor exp(exponent)."""

    factor: Expr
    exponent: Expr
    belief: Belief
    forecasts: list[Forecast]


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


def propagate(symbols: FilterSymbols, belief: Belief, nodes: int) -> Belief:
    """Carry a belief to the end of the step."""
    inside = clip_to_interior(symbols, belief)
    if symbols.prepared:
        return belief_ahead(symbols, belief, _propagate_affine(symbols, belief, inside))
    return belief_ahead(symbols, belief, integrate(symbols.sde, inside, belief.cov, nodes))


def belief_ahead(symbols: FilterSymbols, before: Belief, step: Propagated) -> Belief:
    """Join the moments after a step with the unknown directions, which follow its flow.

    While reporting, the uncertain states of the row before are appended, which smoothing needs.
    """
    uncertain = symbols.spec.uncertain
    unknown = before.unknown.carried(step.flow) if before.unknown else None
    if not (symbols.is_reporting and uncertain):
        return Belief(step.mean, step.cov, unknown)
    if unknown and before.unknown:
        directions = unknown.directions.col_join(before.unknown.directions[uncertain, :])
        unknown = unknown._replace(directions=directions)
    cross = named("cross", step.flow * before.cov[:, uncertain])
    lower = cross.T.row_join(before.cov[uncertain, uncertain])
    mean = step.mean.col_join(before.mean[uncertain, :])
    return Belief(mean, step.cov.row_join(cross).col_join(lower), unknown)


def _propagate_affine(symbols: FilterSymbols, belief: Belief, inside: Matrix) -> Propagated:
    step = AffineStep.from_flat(symbols.sde, symbols.prepared)
    mean = step.mean(belief.mean)
    cov = named("carried", step.flow * belief.cov) * step.flow.T + step.covariance(inside)
    return Propagated(mean, symmetric(upper(cov), len(mean)), step.flow)


def condition(symbols: FilterSymbols, prior: Belief) -> Conditioned:
    """Condition a normal belief on the entries of the row, one at a time."""
    (mean, cov, unknown), row = prior, symbols.row
    forecasts = []
    for i in range(len(symbols.spec.states)):
        variance, below = cov[i, i] + symbols.errors.get(i, 0), sym.S.Zero
        if i in symbols.probes:
            law = matching(mean[i], variance, symbols.spec.measured_support(i))
            below = law.cdf(symbols.probes[i])
        forecasts.append(Forecast(mean[i], variance, below))

    factor, exponent = 1, 0
    for position, i in enumerate(row.observation.by_state):
        error, counts = sym.step("error", row.values[i] - mean[i]), row.has(i)
        if unknown:
            seen = sight(unknown.directions, i, row.has(i))
            mean = mean + seen.gain * error
            cov = replace_entry(cov, i, seen.gain, symbols.errors[i])
            unknown, growth = unknown.after(seen, i, row.has(i), row.ranges[i])
            factor, counts = factor * growth, sym.And(counts, sym.Not(seen.is_seen))

        total = sym.step("total", cov[i, i] + symbols.errors[i])
        if position:  # A singular covariance has no density.
            is_regular = total > 1e-12 * forecasts[i].variance
            total = sym.step("total", sym.where(is_regular, total, sym.nan))
        root = sym.step("root", 1 / sym.sqrt(total))
        precision = sym.step("precision", sym.where(counts, root**2, 0))
        factor *= sym.where(counts, root / math.sqrt(2 * math.pi), 1)
        exponent -= error**2 * precision / 2

        gain = named("gain", cov[:, i] * precision)
        mean = named("mean", mean + gain * error)
        # A large variance would swamp a subtraction, so its own row is scaled instead.
        share_left = sym.step("left", sym.where(counts, symbols.errors[i] * precision, 1))
        own, cov = cov[:, i] * share_left, cov - gain * cov[i, :]
        cov[:, i], cov[i, :] = own, own.T
        cov = symmetric(upper(cov), len(mean))
    factor, exponent = sym.step("factor", factor), sym.step("exponent", exponent)
    return Conditioned(factor, exponent, Belief(mean, cov, unknown), forecasts)


def hide_unknown(after: Conditioned, prior: Belief) -> Conditioned:
    """Withhold the forecasts of the states that were unknown before the row."""
    if not prior.unknown:
        return after
    forecasts = []
    for i, (mean, variance, below) in enumerate(after.forecasts):
        is_unknown = depends_on(prior.unknown.directions, i)
        mean, below = (sym.where(is_unknown, sym.nan, value) for value in (mean, below))
        forecasts.append(Forecast(mean, variance, below))
    return after._replace(forecasts=forecasts)
