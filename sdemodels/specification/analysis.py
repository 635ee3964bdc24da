"""Derives an equation's ``Structure`` with SymPy."""

import math
from collections.abc import Iterator
from typing import Any

import sympy as sp

from sdemodels.kernels.steps import signum
from sdemodels.specification.algebra import distribute, is_affine
from sdemodels.specification.breaks import find_breaks
from sdemodels.specification.coordinates import Kind
from sdemodels.specification.exact_laws import Family
from sdemodels.specification.features import DIFFUSIONS, JUMPS
from sdemodels.specification.jump_form import jump_form
from sdemodels.specification.kinks import find_switches
from sdemodels.specification.printing import as_text
from sdemodels.specification.symbolic import SDE

#: A constraint on the working coordinates: its normal, its floor, and the same in words.
Constraint = tuple[list[float], float, str]


def analyse(sde: SDE) -> dict[str, Any]:
    """Give the facts from which a ``Structure`` is made, as JSON data."""
    drifts = sde.drifts.xreplace(sde.substitutions)
    volatile = [i for i, x in enumerate(sde.starts) if sde.covariance.has(x)]
    slopes = sde.drifts.jacobian(sde.starts).applyfunc(distribute)
    nonlinear = [i for i, x in enumerate(sde.starts) if i in volatile or slopes.has(x)]
    kinks = [switch for switch in sde.switches if switch.has(*sde.starts)]
    powers = sde.drifts.atoms(sp.Pow) | sde.loadings.atoms(sp.Pow)

    # The tests below read only the drift and the diffusion, so they fail if there are other terms.
    is_diffusion = sde.dynamics.features.keys() <= DIFFUSIONS
    is_known = sde.dynamics.features.keys() <= DIFFUSIONS | {JUMPS}
    is_linear = not nonlinear and not any(sde.walls)
    family = sde.continuous.law.family.value if sde.continuous.law else None
    if not family and is_linear and not sde.dynamics.depends_on_time:
        family = Family.GAUSSIAN.value
    return {
        "coordinates": [(c.kind.value, c.partner, as_text(c.factor)) for c in sde.coordinates],
        "rules": [*_declared_bounds(sde), *_inward_drifts(sde), *_positive_rates(sde)],
        "linear": _linear(sde, drifts),
        "in_drift": [j for j, symbol in enumerate(sde.working) if drifts.has(symbol)],
        "exponents": [
            j
            for j, symbol in enumerate(sde.parameters.values())
            if any(power.exp.has(symbol) for power in powers)
        ],
        "volatilities": [_volatilities(sde, drifts, i) for i in range(len(sde.starts))],
        "is_affine": sde.is_affine,
        "is_gaussian": is_diffusion and is_linear,
        "never_vanishes": len(sde.starts) > 1 or _never_vanishes(sde),
        "walls": sde.walls,
        "has_kinks": bool(kinks),
        "has_moving_kinks": any(kink.has(*sde.parameters.values()) for kink in kinks),
        "has_unlocated_kinks": bool(kinks) and sde.kinks is None,
        "has_cusps": _has_cusps(sde),
        "thresholds": _thresholds(sde),
        "locations": list(_locations(sde).items()),
        "breaks": list(find_breaks(sde)),
        "jump_places": _jump_places(sde),
        "time_shapes": sorted(
            {
                as_text(shape)
                for entry in (*sde.drifts, *sde.loadings, *(p for j in sde.jumps for p in j.parts))
                for shape in _shapes(sde, entry)
            }
        ),
        "volatile": volatile,
        "nonlinear": nonlinear,
        "family": family if is_diffusion else None,
        "jumps": jump_form(sde, family, as_text) if sde.jumps else None,
        "law_texts": list(map(as_text, sde.law.terms)) if sde.law else [],
        "reversion_rates": list(_reversion_rates(sde.matched)) if is_known else [],
        "feller_ratios": list(_feller_ratios(sde)) if is_diffusion else [],
    }


def _linear(sde: SDE, drifts: sp.Matrix) -> list[int]:
    """Find working coordinates that are absent from the diffusion, and jointly linear."""
    loadings = sde.loadings.xreplace(sde.substitutions)
    linear: list[int] = []
    for j, symbol in enumerate(sde.working):
        others = [sde.working[k] for k in linear]
        if not loadings.has(symbol) and not drifts.diff(symbol).has(symbol, *others):
            linear.append(j)
    return linear


def _volatilities(sde: SDE, drifts: sp.Matrix, state: int) -> list[tuple[int, float]]:
    """Find the factors of a state's diffusion, with those that move as logarithms first."""
    as_logarithms, others = [], []
    for j, symbol in enumerate(sde.parameters.values()):
        degree = sde.coefficients.degree(symbol, state)
        if degree and sde.coordinates[j].kind is Kind.LOG:
            as_logarithms.append((j, degree))
        elif degree and not drifts.has(symbol):
            others.append((j, degree))
    return as_logarithms + others


def _has_cusps(sde: SDE) -> bool:
    """Say whether a kink in the diffusion, or a jump in the drift, moves with the parameters."""
    switches = find_switches([*sde.covariance, *sde.drifts.atoms(signum)])
    return any(s.has(*sde.starts) and s.has(*sde.parameters.values()) for s in switches)


def _thresholds(sde: SDE) -> list[str]:
    """Give the expressions in one state and the parameters whose signs choose between pieces."""
    if len(sde.starts) > 1:
        return []
    switches = find_switches([*sde.drifts, *sde.covariance])
    moving = [s for s in switches if s.has(*sde.starts) and s.has(*sde.parameters.values())]
    return [as_text(s) for s in moving if not s.has(*sde.exogenous)]


def _locations(sde: SDE) -> dict[int, str]:
    """Find the parameters that say where a curve in one state lies, as m does in tanh(m - x).

    Give for each the value that centres its curve on the state.
    """
    if len(sde.starts) > 1:
        return {}
    coefficients = sp.Tuple(*sde.drifts, *sde.loadings)
    insides = {*find_switches([*coefficients]), *(p.base for p in coefficients.atoms(sp.Pow))}
    insides.update(f.args[0] for f in coefficients.atoms(sp.Function) if len(f.args) == 1)
    found: dict[int, str] = {}
    for inside in sorted(insides, key=sp.default_sort_key):
        for j, symbol in enumerate(sde.parameters.values()):
            if inside.has(symbol) and is_affine(inside, [symbol]):
                value = sp.cancel(-inside.subs(symbol, 0) / inside.diff(symbol))
                moves_with_state = value.has(*sde.starts) and not sp.denom(value).has(*sde.starts)
                if moves_with_state and not value.has(*sde.exogenous):
                    found.setdefault(j, as_text(value))
    return found


def _jump_places(sde: SDE) -> list[int]:
    """Find the parameters that move a value of the states at which the diffusion jumps."""
    movers: set[sp.Symbol] = set()
    for sign in sde.covariance.atoms(signum):
        (switch,) = sign.args
        above, below = (sde.covariance.xreplace({sign: side}) for side in (1, -1))
        if switch.has(*sde.starts) and not (above - below).subs(switch, 0).is_zero_matrix:
            factors = sp.Mul.make_args(sp.factor_terms(switch))
            movers.update(*(part.free_symbols for part in factors if part.has(*sde.starts)))
    return [j for j, symbol in enumerate(sde.parameters.values()) if symbol in movers]


def _shapes(sde: SDE, expression: sp.Expr) -> Iterator[sp.Expr]:
    """Give the largest parts that depend on time and on no state, if they might be pulses."""
    if _is_gentle(expression, sde.t):
        return
    if not expression.has(*sde.starts):
        yield expression.as_independent(sde.t, as_Add=False)[1]
    elif expression.is_Add or expression.is_Mul:
        # Parts that are gentle apart, or mere steps, can make a pulse together.
        timed = [part for part in expression.args if part.has(sde.t) and not part.has(*sde.starts)]
        for part in (expression.func(*timed), *(p for p in expression.args if p not in timed)):
            yield from _shapes(sde, part)
    else:
        for part in expression.args:
            yield from _shapes(sde, part)


def _is_gentle(expression: sp.Expr, t: sp.Symbol) -> bool:
    """Say whether it has only trends and waves in t, and so no narrow pulse."""
    if not expression.has(t) or expression == t:
        return True
    if expression.is_Add or expression.is_Mul or (expression.is_Pow and expression.exp == 2):
        return all(_is_gentle(part, t) for part in expression.args)
    is_plain = expression.is_Pow or expression.func in (sp.sin, sp.cos, sp.exp, sp.log)
    return is_plain and all(is_affine(part, [t]) for part in expression.args)


def _never_vanishes(sde: SDE) -> bool:
    """Say whether the form alone shows that the diffusion is not zero inside the support."""
    x, support = sde.starts[0], sde.dynamics.supports[0]
    boundaries = [sp.Rational(repr(end)) for end in support.boundaries]
    u = sp.Dummy("u", positive=True)
    if support.is_line:
        inside = x
    elif support.is_finite:
        inside = (boundaries[0] + boundaries[1] * u) / (1 + u)
    else:
        inside = boundaries[0] + support.side * u
    shape = sp.factor_terms(sde.covariance[0, 0]).as_independent(x, as_Add=False)[1]
    factors = [factor.subs(x, inside) for factor in sp.Mul.make_args(shape)]
    return all(factor.is_nonzero or sp.together(factor).is_nonzero for factor in factors)


def _constraint(sde: SDE, slack: sp.Expr, words: str) -> Iterator[Constraint]:
    """Give ``slack >= 0`` as a constraint, if it is linear in the working coordinates."""
    slack = distribute(slack.xreplace(sde.substitutions))
    normal = [slack.diff(symbol) for symbol in sde.working]
    if all(entry.is_number for entry in normal) and any(normal):
        floor = -slack.xreplace(dict.fromkeys(sde.working, sp.S.Zero))
        yield [float(entry) for entry in normal], float(floor), words


def _declared_bounds(sde: SDE) -> Iterator[Constraint]:
    symbols = list(sde.parameters.values())
    for parameter, working, (kind, partner, _) in zip(
        sde.declared.entries, sde.working, sde.coordinates, strict=True
    ):
        rate, name = symbols[partner], parameter.name
        for sign, relation, end in zip((1, -1), "><", parameter.bounds, strict=True):
            words = f"{f'exp({name})' if parameter.logged else name} {relation} {end:g}"
            if kind is Kind.RATIO and end:
                yield from _constraint(sde, sign * (rate / end - working), words)
            elif kind is Kind.LOG and 0 < end < math.inf:
                yield from _constraint(sde, sign * (working - math.log(end)), words)
            elif kind in (Kind.PLAIN, Kind.PRODUCT, Kind.SQUARE) and math.isfinite(end):
                unit = rate if kind is Kind.PRODUCT else 1
                yield from _constraint(sde, sign * (working - end * unit), words)


def _inward_drifts(sde: SDE) -> Iterator[Constraint]:
    """Give the constraints that make the drift point inward where the diffusion vanishes.

    They must hold at all values of the other states.
    """
    declared = {(tuple(normal), floor) for normal, floor, _ in _declared_bounds(sde)}
    for i, (x, drift) in enumerate(zip(sde.starts, sde.drifts, strict=True)):
        others = [other for other in sde.starts if other != x]
        for sign, end in zip((1, -1), sde.dynamics.supports[i], strict=True):
            if math.isinf(end) or end in sde.walls[i]:
                continue
            push = sign * drift.subs(x, sp.Rational(repr(end)))
            if push.has(sp.nan, sp.zoo, sp.oo, *sde.exogenous) or not is_affine(push, others):
                continue
            if any(push.has(other) and not other.is_positive for other in others):
                continue
            for part in [push.subs(dict.fromkeys(others, 0)), *map(push.diff, others)]:
                words = f"{sp.factor_terms(part)} >= 0".replace("*", " * ")
                factors = sp.Mul.make_args(sp.factor_terms(part.xreplace(sde.substitutions)))
                signed = sp.Mul(*(factor for factor in factors if not factor.is_positive))
                for normal, floor, _ in _constraint(sde, signed, words):
                    if (tuple(normal), floor) not in declared:
                        yield normal, floor, words


def _positive_rates(sde: SDE) -> Iterator[Constraint]:
    """Keep a constant rate of jumps from falling below zero, where it would have no effect."""
    for source in sde.jumps:
        if source.rate != source.typed_rate:
            yield from _constraint(sde, source.typed_rate, f"{source.typed_rate} >= 0")


def _reversion_rates(sde: SDE) -> Iterator[tuple[int, str]]:
    """Give the rate of mean reversion of each state that has one."""
    if sde.law and sde.law.family is Family.LOGNORMAL:
        slope = sde.law.terms.slope
        if slope != 0 and not slope.has(*sde.exogenous):
            yield 0, as_text(-slope)
            return
    for i, x in enumerate(sde.starts):
        level, rate = sde.drifts[i].subs(x, 0), -distribute(sde.drifts[i].diff(x))
        # mu * x is growth. It is mean reversion if there is a mean, or a sign that says so.
        reverts = rate != 0 and (level != 0 or not rate.could_extract_minus_sign())
        feeds_back = any(sde.drifts[k].has(x) for k in sde.drivers[i] - {i})
        if reverts and not feeds_back and not rate.has(*sde.starts, *sde.exogenous):
            yield i, as_text(rate)


def _feller_ratios(sde: SDE) -> Iterator[tuple[int, str]]:
    """Give twice the drift at zero over the variance's slope, for each square-root state."""
    for i, x in enumerate(sde.starts):
        level, spread = sde.drifts[i].subs(x, 0), distribute(sde.covariance[i, i] / x)
        varies = sp.Tuple(spread, level).has(*sde.starts, *sde.exogenous, sp.zoo, sp.nan)
        if x.is_positive and spread != 0 and not varies:
            yield i, as_text(2 * level / spread)
