"""Derives an equation's ``Form`` with SymPy."""

import math
from collections.abc import Iterator
from typing import Any

import sympy as sp

from sdemodels.equation.laws import affine, distribute
from sdemodels.equation.symbolic import SDE


def analyse(sde: SDE) -> dict[str, Any]:
    """The fields of ``Form``, as plain data."""
    law = sde.law
    drifts = sde.drifts.xreplace(sde.substitutions)
    loadings = sde.loadings.xreplace(sde.substitutions)
    linear: list[int] = []
    for j, symbol in enumerate(sde.working):
        others = [sde.working[k] for k in linear]
        if not loadings.has(symbol) and not drifts.diff(symbol).has(symbol, *others):
            linear.append(j)
    symbols = list(sde.parameters.values())
    scales = []
    for row in range(len(sde.starts)):
        degrees = [(j, sde.degree(symbol, row)) for j, symbol in enumerate(symbols)]
        logs = [(j, d) for j, d in degrees if d and sde.coordinates[j][0] == "log"]
        scales.append(
            logs
            + [
                (j, d)
                for j, d in degrees
                if d and not drifts.has(symbols[j]) and (j, d) not in logs
            ]
        )
    volatile = [i for i, x in enumerate(sde.starts) if sde.covariance.has(x)]
    slopes = sde.drifts.jacobian(sde.starts).applyfunc(distribute)
    nonlinear = [i for i, x in enumerate(sde.starts) if i in volatile or slopes.has(x)]
    exponents = [power.exp for power in (sde.drifts.atoms(sp.Pow) | sde.loadings.atoms(sp.Pow))]
    return {
        "coordinates": sde.coordinates,
        "factors": [_text(sde.factors.get(j, sp.S.One)) for j in range(len(symbols))],
        "constraints": [*_declared(sde), *_inward(sde)],
        "linear": linear,
        "in_drift": [j for j, symbol in enumerate(sde.working) if drifts.has(symbol)],
        "scales": scales,
        "exponents": [j for j, s in enumerate(symbols) if any(e.has(s) for e in exponents)],
        "affine": not sde.equation.timed
        and all(affine(entry, sde.starts) for entry in (*sde.drifts, *sde.covariance)),
        "gaussian": not nonlinear,
        "volatile": volatile,
        "nonlinear": nonlinear,
        "positive": len(sde.starts) > 1 or _never_vanishes(sde),
        "law": law.kind if law else None if nonlinear or sde.equation.timed else "gaussian",
        "law_terms": {} if law is None else {n: _text(getattr(law, n)) for n in _LAW_TERMS},
        "figures": {name: _text(value) for name, value in _figures(sde)},
    }


_LAW_TERMS = ("level", "slope", "spread", "origin", "power")


def _never_vanishes(sde: SDE) -> bool:
    """Whether the form alone shows that the diffusion is not zero inside the support."""
    x, (low, high) = sde.starts[0], sde.equation.support[0]
    u = sp.Dummy("u", positive=True)
    inside = x
    if math.isfinite(low + high):
        inside = (sp.Rational(repr(low)) + sp.Rational(repr(high)) * u) / (1 + u)
    elif math.isfinite(low) or math.isfinite(high):
        inside = sp.Rational(repr(low)) + u if math.isfinite(low) else sp.Rational(repr(high)) - u
    shape = sp.factor_terms(sde.covariance[0, 0]).as_independent(x, as_Add=False)[1]
    factors = [factor.subs(x, inside) for factor in sp.Mul.make_args(shape)]
    return all(factor.is_nonzero or sp.together(factor).is_nonzero for factor in factors)


def _text(expression: sp.Expr) -> str:
    """An expression as equation text again."""
    renamed = {sp.Abs: "abs", sp.Min: "min", sp.Max: "max"}
    for function, name in renamed.items():
        expression = expression.replace(function, sp.Function(name))
    return str(expression.xreplace({sp.E: sp.Float(math.e, 17)}))


def _constraint(sde: SDE, slack: sp.Expr, text: str) -> Iterator[tuple[list[float], float, str]]:
    """``slack >= 0`` as a row, its floor and ``text``, if it is linear in working coordinates."""
    slack = distribute(slack.xreplace(sde.substitutions))
    row = [slack.diff(symbol) for symbol in sde.working]
    if all(entry.is_number for entry in row) and any(row):
        floor = -slack.xreplace(dict.fromkeys(sde.working, sp.S.Zero))
        yield [float(entry) for entry in row], float(floor), text


def _declared(sde: SDE) -> Iterator[tuple[list[float], float, str]]:
    symbols = list(sde.parameters.values())
    for j, (kind, partner) in enumerate(sde.coordinates):
        rate, working = symbols[partner], sde.working[j]
        for sign, relation, end in zip((1, -1), "><", sde.equation.bounds[j], strict=True):
            name = sde.equation.names[j]
            text = f"{f'exp({name})' if j in sde.equation.logs else name} {relation} {end:g}"
            if kind == "ratio" and end:
                yield from _constraint(sde, sign * (rate / end - working), text)
            elif kind == "log" and 0 < end < math.inf:
                yield from _constraint(sde, sign * (working - math.log(end)), text)
            elif kind in ("plain", "product", "square") and math.isfinite(end):
                unit = rate if kind == "product" else 1
                yield from _constraint(sde, sign * (working - end * unit), text)


def _inward(sde: SDE) -> Iterator[tuple[list[float], float, str]]:
    """At an edge of the support the drift must point inward, wherever the other states are."""
    seen = {(tuple(row), floor) for row, floor, _ in _declared(sde)}
    for x, drift, ends in zip(sde.starts, sde.drifts, sde.equation.support, strict=True):
        others = [other for other in sde.starts if other != x]
        for sign, end in zip((1, -1), ends, strict=True):
            edge = sign * drift.subs(x, sp.Rational(repr(end))) if math.isfinite(end) else sp.nan
            if edge.has(sp.nan, sp.zoo, sp.oo, *sde.inputs) or not affine(edge, others):
                continue
            if any(edge.has(other) and not other.is_positive for other in others):
                continue
            parts = [edge.subs(dict.fromkeys(others, 0)), *(edge.diff(other) for other in others)]
            for part in parts:
                text = f"{sp.factor_terms(part)} >= 0".replace("*", " * ")
                working = sp.Mul.make_args(sp.factor_terms(part.xreplace(sde.substitutions)))
                signed = sp.Mul(*(factor for factor in working if not factor.is_positive))
                for row, floor, _ in _constraint(sde, signed, text):
                    if (tuple(row), floor) not in seen:
                        yield row, floor, text


def _figures(sde: SDE) -> Iterator[tuple[str, sp.Expr]]:
    """Mean reversion and the Feller ratio, for each state where they mean something."""
    for i, x in enumerate(sde.starts):
        suffix = f" ({x})" if len(sde.starts) > 1 else ""
        drift, variance = sde.drifts[i], sde.covariance[i, i]
        level, rate = drift.subs(x, 0), -distribute(drift.diff(x))
        variables = [*sde.starts, *sde.inputs]
        # mu * x is growth. It is mean reversion if there is a mean, or a sign that says so.
        reverts = level != 0 or not rate.could_extract_minus_sign()
        if (
            rate != 0
            and reverts
            and not rate.has(*variables)
            and not any(sde.drifts[k].has(x) for k in sde.drivers[i] - {i})
        ):
            yield f"mean reversion{suffix}", rate
        spread = distribute(variance / x)
        if x.is_positive and spread != 0 and not (spread * level).has(*variables, sp.zoo, sp.nan):
            yield f"Feller ratio{suffix}", 2 * level / spread
    law = sde.law
    if law and law.kind == "lognormal" and law.slope != 0 and not law.slope.has(*sde.inputs):
        yield "mean reversion", -law.slope
