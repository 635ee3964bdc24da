"""The way back from SymPy to equation text."""

import math

import sympy as sp

from sdemodels.kernels.steps import magnitude, signum


def as_text(expression: sp.Expr | int) -> str:
    """Write an expression as equation text again."""
    expression = sp.sympify(expression, strict=True)
    expression = expression.replace(signum, lambda u: u / magnitude(u))
    for function, name in {sp.Abs: "abs", magnitude: "abs", sp.Min: "min", sp.Max: "max"}.items():
        expression = expression.replace(function, sp.Function(name))
    return str(expression.xreplace({sp.E: sp.Float(math.e, 17)}))
