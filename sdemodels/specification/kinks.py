"""Finds where the coefficients that use abs, min or max change from one piece to the next."""

from collections.abc import Iterator
from itertools import combinations, product

import sympy as sp

from sdemodels.kernels.steps import magnitude, signum

#: The most kinks that are located. Each adds a piece to every integral over the state.
MOST_KINKS = 8

_PIECEWISE = magnitude, signum, sp.Min, sp.Max
_INVERSES = {sp.log: sp.exp, sp.exp: sp.log, sp.tanh: sp.atanh, sp.sinh: sp.asinh, sp.atan: sp.tan}


def cancel_magnitudes(expression: sp.Expr) -> sp.Expr:
    """Write u / abs(u) and abs(u) / u as signs, which have a value where u is zero."""

    def cancel(term: sp.Expr) -> sp.Expr:
        for size, other in product(term.args, repeat=2):
            (function, power), (base, exponent) = size.as_base_exp(), other.as_base_exp()
            if isinstance(function, magnitude) and power in (1, -1) and exponent == -power:
                (u,) = function.args
                if base.free_symbols and (ratio := sp.factor_terms(base) / sp.factor_terms(u)):
                    ratio = -1 if base == -u else ratio
                    if not base.free_symbols & sp.sympify(ratio).free_symbols:
                        return term / size / other * sp.Pow(ratio, exponent) * signum(u)
        return term

    return expression.replace(lambda e: e.is_Mul and e.has(magnitude), cancel)


def find_switches(coefficients: list[sp.Expr]) -> list[sp.Expr]:
    """Give the expressions that pass through zero where a coefficient changes its piece."""
    found = set()
    for atom in set().union(*(entry.atoms(*_PIECEWISE) for entry in coefficients)):
        for switch in [a - b for a, b in combinations(atom.args, 2)] or atom.args:
            found.add(-switch if switch.could_extract_minus_sign() else switch)
    return sorted(found, key=sp.default_sort_key)


def locate(switches: list[sp.Expr], x: sp.Symbol) -> list[sp.Expr] | None:
    """Give values of x that include all zeros of the switches, or None if there is no formula.

    Some of them may be no kink, or not real, at given parameters.
    """
    places = set()
    for switch in switches:
        for count, piece in enumerate(_pieces(switch, x)):
            if count > 4 * MOST_KINKS or (zeros := _solve(piece, sp.S.Zero, x)) is None:
                return None
            places |= {zero for zero in zeros if not zero.has(sp.I, sp.zoo, sp.nan, sp.oo, -sp.oo)}
    return sorted(places, key=sp.default_sort_key) if len(places) <= MOST_KINKS else None


def _pieces(expression: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    """Give each smooth function of x that the expression may equal."""
    atoms = [atom for atom in expression.atoms(*_PIECEWISE) if atom.has(x)]
    if not atoms:
        yield expression
        return
    atom = min(atoms, key=sp.default_sort_key)
    u = atom.args[0]
    for choice in {magnitude: (u, -u), signum: (sp.S.One, -sp.S.One)}.get(atom.func, atom.args):
        yield from _pieces(expression.xreplace({atom: choice}), x)


def _solve(left: sp.Expr, right: sp.Expr, x: sp.Symbol) -> list[sp.Expr] | None:
    """Solve left = right by undoing one operation at a time, down to a line or a parabola."""
    if not left.has(x):
        return []
    slope = left.diff(x)
    bend = slope.diff(x)
    if left.is_polynomial(x) and not bend.has(x):
        level, slope = left.subs(x, 0) - right, slope.subs(x, 0)
        if bend == 0:
            return [-level / slope] if slope != 0 else []
        return [(sign * sp.sqrt(slope**2 - 2 * bend * level) - slope) / bend for sign in (1, -1)]
    if left.is_Add or left.is_Mul:
        constant, rest = left.as_independent(x, as_Add=left.is_Add)
        if rest == left:
            return None
        return _solve(rest, right - constant if left.is_Add else right / constant, x)
    if left.is_Pow and not left.exp.has(x) and not left.exp.is_integer:
        return _solve(left.base, right ** (1 / left.exp), x)
    if left.is_Pow and left.exp.is_Integer:
        size = magnitude(right) ** (1 / left.exp)
        above, below = (_solve(left.base, sign * size, x) for sign in (1, -1))
        return None if above is None or below is None else above + below
    if left.func in _INVERSES:
        return _solve(left.args[0], _INVERSES[left.func](right), x)
    return None
