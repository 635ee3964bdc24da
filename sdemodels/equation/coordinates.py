"""Chooses the working coordinates, which the optimiser moves in place of the parameters."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import sympy as sp

if TYPE_CHECKING:
    from sdemodels.equation.symbolic import SDE


def choose_coordinates(sde: SDE) -> list[tuple[str, int]]:
    """For each parameter, what the optimiser moves in its place, and the partner involved.

    In kappa (mu - x) it moves kappa * mu ("product"), so that kappa can cross zero and the
    drift is linear; in r (1 - x / K) it moves r / K ("ratio"), and in lam (1 - rho^2) the whole
    term ("scaled"). It moves the "log" of a volatility, which makes a change of the data's units
    linear, and the "square" of a noise, whose likelihood is flat at zero.
    """
    symbols, bounds = list(sde.parameters.values()), sde.equation.bounds
    kinds = [("square" if s**2 in sde.noise else "plain", j) for j, s in enumerate(symbols)]
    terms = [term for drift in sde.drifts for term in sp.Add.make_args(drift)]
    rates: set[int] = set()
    for j, symbol in reversed(list(enumerate(symbols))):
        own = [sp.Mul.make_args(term) for term in terms if term.has(symbol)]
        parts = {sp.Mul(*(f for f in factors if f.has(symbol))) for factors in own}
        kind = "product" if parts == {symbol} else "ratio" if parts == {1 / symbol} else None
        if not kind or j in rates or sde.loadings.has(symbol):
            continue
        for k, rate in enumerate(symbols):
            # Bounds stay linear only if the rate keeps its sign, or there are none.
            free = kind == "product" and bounds[j] == (-math.inf, math.inf)
            linear = free or (rate.is_positive and (kind == "product" or symbol.is_positive))
            if linear and k != j and kinds[k][0] == "plain" and all(rate in f for f in own):
                kinds[j] = kind, k
                rates.add(k)
                break
        else:
            if (
                kind == "product"
                and (rate := _collect(sde, j))
                and kinds[symbols.index(rate)][0] == "plain"
            ):
                kinds[j] = "scaled", symbols.index(rate)
                rates.add(symbols.index(rate))
    for row in range(len(sde.starts)):
        scales = [j for j, s in enumerate(symbols) if s.is_positive and sde.degree(s, row)]
        scales.sort(key=lambda j: sde.drifts.has(symbols[j]))
        for j in [j for j in scales if j not in rates][:1]:
            kinds[j] = "log", j
    return kinds


def _collect(sde: SDE, j: int) -> sp.Symbol | None:
    """If an unbounded parameter comes times a function of one other, factor that out."""
    symbol = list(sde.parameters.values())[j]
    rows = [i for i, drift in enumerate(sde.drifts) if drift.has(symbol)]
    if not sde.equation.scaled or len(rows) > 1 or sde.equation.bounds[j] != (-math.inf, math.inf):
        return None
    coefficient = sp.factor_terms(sde.drifts[rows[0]].diff(symbol))
    factor = coefficient.as_independent(*sde.starts, *sde.inputs, as_Add=False)[0]
    if len(factor.free_symbols) != 1 or not factor.is_polynomial():
        return None
    sde.drifts[rows[0]] = sde.drifts[rows[0]].subs(symbol, 0) + symbol * coefficient
    sde.factors[j] = factor
    return factor.free_symbols.pop()
