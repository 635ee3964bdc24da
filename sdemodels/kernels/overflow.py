"""Keeps logistic curves and their slopes finite where the exponential in them overflows."""

import sympy as sp

from sdemodels.kernels.steps import frozen, step

#: An exponent beyond this is shifted down to it. Its exponential dwarfs 1, and has finite powers.
LARGE = 40


def without_overflow(expression: sp.Basic) -> sp.Basic:
    """Rewrite quotients such as exp(u) / (1 + exp(u)), with the same values and derivatives."""
    divisors = [p.base for p in expression.atoms(sp.Pow) if p.exp.is_negative]
    sums = [d for d in divisors if d.is_Add and not any(map(_is_subtracted, d.args))]
    factors = {f for total in sums for term in total.args for f in sp.Mul.make_args(term)}
    for growth in sorted((f for f in factors if f.func is sp.exp), key=sp.default_sort_key):
        expression = _Shift(growth.args[0]).rewritten(expression)
    return expression


def _is_subtracted(term: sp.Expr) -> bool:
    return term.could_extract_minus_sign()


class _Shift:
    """Takes the large part of exp(u) out of sums, so that it cancels in their quotients."""

    def __init__(self, u: sp.Expr) -> None:
        self._u, self._excess = u, step("excess", frozen(sp.Max(u - LARGE, 0, evaluate=False)))
        self._shrink = step("shrink", sp.exp(-self._excess))

    def rewritten(self, e: sp.Basic) -> sp.Basic:
        rest, degree = self._split(e)
        return rest / self._shrink**degree if degree else rest

    def _split(self, e: sp.Basic) -> tuple[sp.Basic, sp.Expr | int]:
        """Give what is left of an expression without exp(degree * excess), and that degree."""
        if not e.has(sp.exp):
            return e, 0
        if e.func is sp.exp:
            ratio = sp.factor_terms(e.args[0]) / sp.factor_terms(self._u)
            if ratio.is_Integer and ratio > 0:
                return step("growth", sp.exp(self._u - self._excess)) ** ratio, ratio
        if e.func is sp.log:  # Its own rule keeps log(1 + exp(u)) finite and precise.
            return e, 0
        if e.is_Pow and e.exp.is_Integer:
            rest, degree = self._split(e.base)
            return rest**e.exp, degree * e.exp
        if not (e.is_Add or e.is_Mul):
            return e.func(*map(self.rewritten, e.args)), 0
        rests, degrees = zip(*map(self._split, e.args), strict=True)
        if e.is_Mul:
            return sp.Mul(*rests), sum(degrees)
        top, pairs = max(degrees), zip(rests, degrees, strict=True)
        return sp.Add(*(rest * self._shrink ** (top - degree) for rest, degree in pairs)), top
