"""The equation in SymPy, as strategies see it."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import sympy as sp

from sdemodels.equation.coordinates import choose_coordinates
from sdemodels.equation.equation import Equation, Interval
from sdemodels.equation.laws import distribute, recognise
from sdemodels.equation.text import FUNCTIONS, MAX_EXPONENT, parse
from sdemodels.kernels import steps
from sdemodels.kernels.generate import generate


class SDE:
    """dX = drift dt + diffusion dW, in SymPy expressions.

    Attributes
    ----------
    drift, diffusion, variance
        Expressions for one state, where ``variance`` is the squared diffusion. With several states
        they are matrices, and ``variance`` is ``diffusion * diffusion.T``.
    x, y
        The state at the beginning and at the end of a transition.
    t, dt
        The time at its beginning, and its length.
    parameters
        Each parameter's symbol, by name.
    """

    def __init__(self, equation: Equation) -> None:
        self.equation = equation
        pairs = list(zip(equation.states, equation.support, strict=True))
        self.starts = [sp.Symbol(name, **_sign(ends)) for name, ends in pairs]
        self.ends = [sp.Dummy(f"next_{name}", **_sign(ends)) for name, ends in pairs]
        self.t, self.dt = sp.Symbol("t", real=True), sp.Dummy("dt", positive=True)
        self.parameters = {
            name: sp.Symbol(name, **_sign(ends))
            for name, ends in zip(equation.symbols, equation.bounds, strict=True)
        }
        self.inputs = [self.t] * equation.timed + [
            sp.Symbol(z, real=True) for z in equation.covariates
        ]
        self.drifts = sp.Matrix([distribute(self.read(text)) for text in equation.drift])
        self.loadings = sp.Matrix([list(map(self.read, row)) for row in equation.diffusion])
        self.shocks = [sp.Dummy("shock", real=True) for _ in range(self.loadings.cols + len(pairs))]
        self.covariance = self.loadings * self.loadings.T
        if self.loadings.cols > 1:
            self.covariance = self.covariance.applyfunc(distribute)
        errors = equation.noise(list(self.parameters.values()))
        self.noise = [errors.get(i, sp.S.Zero) ** 2 for i in range(len(pairs))]
        if self.covariance.is_zero_matrix:
            raise ValueError(
                "The diffusion is zero, so there is no likelihood. Give it some noise."
            )
        self.factors: dict[int, sp.Expr] = {}
        self.coordinates = choose_coordinates(self)

        matrices = [self.drifts, self.loadings, self.covariance]
        matrices += [sp.Matrix(self.starts), sp.Matrix(self.ends)]
        scalar = len(pairs) == 1
        self.drift, self.diffusion, self.variance, self.x, self.y = (
            matrix[0] if scalar else matrix for matrix in matrices
        )
        if scalar and self.loadings.cols > 1:
            self.diffusion = sp.sqrt(self.variance)

        # Kernels take the optimiser's coordinates, and strategies never need to know.
        self.working: list[sp.Symbol] = []
        self.substitutions: dict[sp.Symbol, sp.Expr] = {}
        symbols = list(self.parameters.values())
        for j, (kind, partner) in enumerate(self.coordinates):
            symbol, rate = symbols[j], symbols[partner]
            stand_in = sp.Dummy(f"{kind if rate == symbol else rate}_{symbol}", real=True)
            meaning = {
                "log": sp.exp(stand_in),
                "square": sp.sqrt(stand_in),
                "product": stand_in / rate,
                "scaled": stand_in / self.factors.get(j, 1),
                "ratio": rate / stand_in,
            }
            self.working.append(stand_in if kind in meaning else symbol)
            if kind in meaning:
                self.substitutions[symbol] = meaning[kind]

    @cached_property
    def law(self) -> Any:
        """The equation's exact ``Law``, or None."""
        if len(self.starts) > 1 or self.equation.timed:
            return None
        return recognise(self.x, self.drift, self.variance, *self.equation.support[0])

    @cached_property
    def drivers(self) -> list[set[int]]:
        """For each state: itself, and all that act on it through the drifts."""
        drivers = [{i} for i in range(len(self.starts))]
        for _ in drivers:
            for found in drivers:
                found |= {
                    j for j, x in enumerate(self.starts) for i in found if self.drifts[i].has(x)
                }
        return drivers

    def read(self, text: str) -> sp.Expr:
        """Equation text as an expression in this equation's symbols."""
        values = {"pi": sp.pi, "t": self.t} | {s.name: s for s in [*self.starts, *self.inputs]}
        values |= self.parameters
        expression = parse(text).evaluate(values, _FUNCTIONS)
        if expression.has(sp.zoo, sp.nan, sp.I):
            raise ValueError(f"{text!r} has no real value. Look for 1/0, or a negative root.")
        return expression

    def generator(self, f: sp.Expr) -> sp.Expr:
        """The rate at which E[f(X, t)] changes: f_t + drift f_x + variance f_xx / 2."""
        total = steps.derivative(f, self.t)
        for i, x in enumerate(self.starts):
            slope = steps.derivative(f, x)
            total += self.drifts[i] * slope
            for j, other in enumerate(self.starts):
                total += self.covariance[i, j] * steps.derivative(slope, other) / 2
        return total

    def kernel(
        self, outputs: Sequence[sp.Expr], regular: bool, slopes: Sequence[sp.Symbol] = ()
    ) -> tuple[str, int, int]:
        """Generate a kernel over transitions. ``regular`` says that all share one ``dt``."""
        return generate(
            outputs,
            params=[*self.working, self.dt if regular else sp.Dummy(), steps.RESOLUTION],
            starts=self.starts,
            ends=self.ends,
            inputs=[self.dt] * (not regular) + self.inputs + self.shocks,
            slopes=slopes,
            substitutions=self.substitutions,
        )

    def degree(self, symbol: sp.Symbol, row: int = 0) -> float:
        """The power of ``symbol`` that multiplies a state's diffusion; 0 unless it is a factor."""
        factor, rest = sp.factor_terms(self.covariance[row, row]).as_independent(
            symbol, as_Add=False
        )
        base, exponent = rest.as_base_exp()
        return float(exponent) / 2 if base == symbol and exponent.is_number and factor else 0.0


@lru_cache(maxsize=64)
def symbolic(equation: Equation) -> SDE:
    return SDE(equation)


def _sign(ends: Interval) -> dict[str, bool]:
    return {"positive": True} if ends[0] >= 0 else {"real": True}


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """SymPy computes powers of numbers exactly, so a huge one must be stopped before it starts."""
    terms = sp.Add.make_args(exponent)
    if base == sp.E:
        risky = terms if exponent.is_number else [term for term in terms if term.has(sp.log)]
        most = 700
    else:
        risky, most = terms if base.is_number else [t for t in terms if t.is_number], MAX_EXPONENT
    if all(abs(t if t.is_number else t.as_coeff_Mul()[0]) <= most for t in risky):
        result = base**exponent
        powers = [abs(p.exp) for p in result.atoms(sp.Pow) if p.exp.is_number]
        digits = [max(abs(r.p), r.q).bit_length() for r in result.atoms(sp.Rational)]
        if max(powers, default=0) <= MAX_EXPONENT and max(digits, default=0) <= 1100:
            return result
    raise ValueError(
        f"The equation has a power beyond the limit of {MAX_EXPONENT}, or exp of a number beyond "
        "700. Rescale it."
    )


_FUNCTIONS: dict[str, Any] = {name: getattr(sp, name, None) for name in FUNCTIONS} | {
    "number": lambda value: sp.Rational(repr(value)),
    "power": _power,
    "abs": sp.Abs,
    "min": sp.Min,
    "max": sp.Max,
    "log1p": lambda u: sp.log(1 + u),
    "exp": lambda u: _power(sp.E, u),
    "expm1": lambda u: _power(sp.E, u) - 1,
    "sinh": lambda u: (_power(sp.E, u) - _power(sp.E, -u)) / 2 if u.is_number else sp.sinh(u),
    "cosh": lambda u: (_power(sp.E, u) + _power(sp.E, -u)) / 2 if u.is_number else sp.cosh(u),
}
