"""Small symbolic manipulations that keep the size of an expression bounded."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

MOST_TERMS = 64


def distribute(expression: Expr) -> Expr:
    """Multiply out sums at the top level, unless that gives very many terms."""
    if expression.is_Add:
        return sym.Add(*map(distribute, expression.args))
    if not expression.is_Mul:
        return expression
    terms = [sym.S.One]
    for factor in expression.args:
        parts = sym.Add.make_args(distribute(factor))
        terms = [term * part for term in terms for part in parts]
        if len(terms) > MOST_TERMS:
            return expression
    return sym.Add(*terms)


def count_terms(expression: Expr) -> int:
    """Bound the number of terms that multiplying it all out would give, without doing so."""
    if expression.is_Add:
        return sum(map(count_terms, expression.args))
    if expression.is_Pow:
        whole = int(abs(expression.exp.as_coeff_Add()[0]))
        return count_terms(expression.base) ** max(whole, 1)
    return math.prod(map(count_terms, expression.args))


def degree(polynomial: Expr, states: Sequence[Expr]) -> int:
    """Bound a polynomial's total degree in the states, without multiplying it out."""
    if not polynomial.has(*states):
        return 0
    if polynomial.is_Pow:
        return degree(polynomial.base, states) * int(polynomial.exp)
    degrees = [degree(part, states) for part in polynomial.args]
    return sum(degrees) if polynomial.is_Mul else max(degrees, default=1)


def is_affine(expression: Expr, states: Sequence[Expr]) -> bool:
    """Say whether the expression is a constant plus a linear function of the states."""
    return not any(distribute(expression.diff(x)).has(*states) for x in states)
