"""What formulas use beyond plain SymPy: named steps, loops and a few special functions.

A named step is a symbol that carries its definition. SymPy treats it as an atom, so a long formula
never swells, and the generated source shows the name.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import sympy as sp

__all__ = [
    "RESOLUTION",
    "alias",
    "cbrt",
    "derivative",
    "expm1",
    "exprel",
    "frozen",
    "iterate",
    "log1p",
    "log_ndtr",
    "lookup",
    "magnitude",
    "polynomial",
    "signum",
    "step",
    "where",
]

#: How finely a numerical scheme works. It is set at run time, so refining never recompiles.
RESOLUTION = sp.Dummy("resolution")

# Lowering knows these by name. The cube root is the real one, unlike SymPy's.
cbrt, expm1, log1p, log_ndtr = sp.symbols("cbrt expm1 log1p log_ndtr", cls=sp.Function, real=True)
# lookup(k, *values) is the k-th number, from 1. frozen(u) is u, with a derivative of zero.
lookup, frozen, loop_result = sp.symbols("lookup frozen loop_result", cls=sp.Function, real=True)


class magnitude(sp.Function):
    """The absolute value of a real number. SymPy's own takes x / mu for a complex one."""

    is_extended_real = is_extended_nonnegative = True

    @classmethod
    def eval(cls, u: sp.Expr) -> sp.Expr | None:
        if u.is_number or u.is_nonnegative or u.is_nonpositive:
            return sp.Abs(u)
        positive = sp.Mul(*(factor for factor in sp.Mul.make_args(u) if factor.is_positive))
        return None if positive == 1 else positive * cls(u / positive)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return signum(self.args[0])

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return self.args[0] ** exponent if exponent.is_even else None


class signum(sp.Function):
    """The sign of a real number. Its slope is a spike, so that it never passes for a constant."""

    is_real = True

    @classmethod
    def eval(cls, u: sp.Expr) -> sp.Expr | None:
        return sp.sign(u) if u.is_number or u.is_positive or u.is_negative else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 2 * sp.DiracDelta(self.args[0])


class Step(sp.Dummy):
    """A symbol that stands for ``definition``."""

    __slots__ = ("definition",)


def step(name: str, definition: sp.Expr) -> sp.Expr:
    """Name an expression. Numbers and symbols stay themselves, so that zeros still simplify."""
    definition = sp.sympify(definition, strict=True)
    return definition if definition.is_Atom else alias(definition, name)


def alias(definition: sp.Expr, name: str = "") -> Step:
    """A name that hides what SymPy knows, such as the sign of a state that may yet overshoot."""
    symbol = Step(name, real=True)
    symbol.definition = definition
    return symbol


def derivative(expression: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """Differentiate through named steps."""
    inner = sorted(expression.atoms(Step), key=lambda s: s.dummy_index)
    slopes = [(s, _step_derivative(s, variable)) for s in inner]
    return expression.diff(variable) + sum(expression.diff(s) * d for s, d in slopes if d != 0)


@lru_cache(maxsize=1024)
def _step_derivative(symbol: Step, variable: sp.Symbol) -> sp.Expr:
    return step(f"{symbol.name}_{variable.name}", derivative(symbol.definition, variable))


def iterate(count: sp.Expr, body: Callable[..., Sequence[sp.Expr]], **start: sp.Expr) -> list:
    """Apply ``values = body(k, *values)`` for k = count, ..., 1, and return the last values.

    Where ``count`` differs between rows, each row may run as often as the most demanding row near
    it, so extra rounds must be harmless.
    """
    k = sp.Dummy("k")
    carried = [sp.Dummy(name, real=True) for name in start]
    loop = sp.Tuple(count, k, tuple(carried), tuple(start.values()), tuple(body(k, *carried)))
    return [step(name, loop_result(loop, slot)) for slot, name in enumerate(start)]


def where(condition: sp.Basic, chosen: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
    """Select by a condition. A NaN on the side not taken reaches neither value nor derivative."""
    return sp.Piecewise((chosen, condition), (otherwise, True))


def polynomial(x: sp.Expr, coefficients: Sequence[sp.Expr]) -> sp.Expr:
    """Horner's form, from coefficients in rising order."""
    total = sp.S.Zero
    for coefficient in reversed(coefficients):
        total = coefficient + x * total
    return total


def exprel(x: sp.Expr) -> sp.Expr:
    """(exp(x) - 1) / x, with an accurate value and slope through zero."""
    x = step("rate", x)
    if x == 0:
        return sp.S.One
    series = polynomial(x, [1 / sp.factorial(k + 1) for k in range(6)])
    return step("exprel", where(x**2 < 2.5e-5, series, expm1(x) / x))
