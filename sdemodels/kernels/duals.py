"""Arithmetic on numbers that carry derivatives, as LLVM's instructions.

A dual is a float followed by a vector of its derivatives in ``LANES`` directions.
"""

import ast

from llvmlite import ir

from sdemodels.kernels.records import LANES
from sdemodels.kernels.translation import FAST_MATH

FLOAT = ir.DoubleType()
SLOPES = ir.VectorType(FLOAT, LANES)
DUAL = ir.LiteralStructType([FLOAT, SLOPES], packed=True)


class Duals:
    """Writes the instructions. An operand that is a plain float has no derivatives."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def value(self, number: ir.Value) -> ir.Value:
        return self.builder.extract_value(number, 0) if number.type == DUAL else number

    def slopes(self, number: ir.Value) -> ir.Value | None:
        return self.builder.extract_value(number, 1) if number.type == DUAL else None

    def join(self, value: ir.Value, slopes: ir.Value | None) -> ir.Value:
        """Make a dual from its parts."""
        slopes = ir.Constant(SLOPES, None) if slopes is None else slopes
        dual = self.builder.insert_value(ir.Constant(DUAL, ir.Undefined), value, 0)
        return self.builder.insert_value(dual, slopes, 1)

    def lift(self, number: ir.Value) -> ir.Value:
        return number if number.type == DUAL else self.join(number, None)

    def chain(self, value: ir.Value, derivative: ir.Value, inner: ir.Value) -> ir.Value:
        """Give a function's result, from its value and its derivative at ``inner``."""
        return self.join(value, self._scaled(self.slopes(inner), derivative))

    def arithmetic(self, operator: ast.operator, a: ir.Value, b: ir.Value) -> ir.Value:
        builder, x, y = self.builder, self.value(a), self.value(b)
        dx, dy = self.slopes(a), self.slopes(b)
        match operator:
            case ast.Add():
                return self.join(builder.fadd(x, y, flags=FAST_MATH), self._sum(dx, dy))
            case ast.Sub():
                return self.join(builder.fsub(x, y, flags=FAST_MATH), self._difference(dx, dy))
            case ast.Mult():
                slopes = self._sum(self._scaled(dx, y), self._scaled(dy, x))
                return self.join(builder.fmul(x, y, flags=FAST_MATH), slopes)
            case ast.Div():
                ratio = builder.fdiv(x, y)
                change = self._difference(dx, self._scaled(dy, ratio))
                return self.join(ratio, self._scaled(change, builder.fdiv(FLOAT(1), y)))
        raise NotImplementedError(f"A routine cannot use the operator {type(operator).__name__}.")

    def _scaled(self, slopes: ir.Value | None, factor: ir.Value) -> ir.Value | None:
        if slopes is None:
            return None
        builder, blank, lane = self.builder, ir.Constant(SLOPES, ir.Undefined), ir.IntType(32)
        first = builder.insert_element(blank, factor, lane(0))
        every = builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(lane, LANES), None))
        return builder.fmul(slopes, every, flags=FAST_MATH)

    def _sum(self, a: ir.Value | None, b: ir.Value | None) -> ir.Value | None:
        if a is None or b is None:
            return b if a is None else a
        return self.builder.fadd(a, b, flags=FAST_MATH)

    def _difference(self, a: ir.Value | None, b: ir.Value | None) -> ir.Value | None:
        return self._sum(a, None if b is None else self.builder.fneg(b))
