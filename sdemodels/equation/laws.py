"""Recognises equations that a change of variable makes Gaussian or square-root."""

import math
from dataclasses import dataclass

import sympy as sp

MOST_TERMS = 64


@dataclass(frozen=True)
class Law:
    """dz = (level + slope z) dt + noise, for z a function of the state.

    ========= ===================== ======================
    kind      z                     variance of the noise
    ========= ===================== ======================
    gaussian  x                     ``spread`` dt
    lognormal log(x - origin)       ``spread`` dt
    cir       (x - origin)^power    ``spread`` z dt
    ========= ===================== ======================
    """

    kind: str
    level: sp.Expr
    slope: sp.Expr
    spread: sp.Expr
    origin: sp.Expr = sp.S.Zero
    power: sp.Expr = sp.S.One


def distribute(expression: sp.Expr) -> sp.Expr:
    """Multiply out sums at the top level, unless that gives very many terms."""
    if expression.is_Add:
        return sp.Add(*map(distribute, expression.args))
    if not expression.is_Mul:
        return expression
    terms = [sp.S.One]
    for factor in expression.args:
        terms = [term * part for term in terms for part in sp.Add.make_args(distribute(factor))]
        if len(terms) > MOST_TERMS:
            return expression
    return sp.Add(*terms)


def affine(expression: sp.Expr, states: list[sp.Symbol]) -> bool:
    return not any(distribute(expression.diff(x)).has(*states) for x in states)


def recognise(x: sp.Symbol, a: sp.Expr, c: sp.Expr, low: float, high: float) -> Law | None:
    """The exact law for the drift ``a`` and the variance ``c`` on (low, high), if there is one."""
    if not c.has(x) and affine(a, [x]):
        return Law("gaussian", a.subs(x, 0), distribute(a.diff(x)), c)
    if math.isinf(low) or not math.isinf(high):
        return None

    origin, u = sp.Rational(repr(low)), sp.Dummy("u", positive=True)
    a, c = a.subs(x, origin + u), sp.factor_terms(c.subs(x, origin + u))
    scale, shape = sp.powsimp(c).as_independent(u, as_Add=False)
    base, exponent = (u, 0) if shape == 1 else shape.as_base_exp()
    if base != u or sp.sympify(exponent).has(u):
        return None
    power = 2 - sp.sympify(exponent)
    if power == 0:
        z, drift = sp.log(u), _tidy(a / u - scale / 2)
    else:
        z, drift = u**power, _tidy(power * a * u**power / u + power * (power - 1) * scale / 2)
    slope = _tidy(drift.diff(u) / z.diff(u))
    level = _tidy(drift - slope * z)
    if slope.has(u) or level.has(u):
        return None
    if power == 0:
        return Law("lognormal", level, slope, scale, origin)
    return Law("cir", level, slope, power**2 * scale, origin, power)


def _tidy(expression: sp.Expr) -> sp.Expr:
    """Multiply out, and merge the powers of each term, so that equal terms cancel."""
    terms = sp.Add.make_args(distribute(expression))
    tidy = sp.Add(*(sp.powsimp(sp.expand_power_exp(term)) for term in terms))
    # An exponent that is a parameter leaves fractions in it.
    return sp.factor(tidy) if any(not p.exp.is_number for p in expression.atoms(sp.Pow)) else tidy
