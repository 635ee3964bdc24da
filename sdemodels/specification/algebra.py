"""Small symbolic manipulations that keep the size of an expression bounded."""

from __future__ import annotations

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


def is_affine(expression: Expr, states: Sequence[Expr]) -> bool:
    """Say whether the expression is a constant plus a linear function of the states."""
    return not any(distribute(expression.diff(x)).has(*states) for x in states)
