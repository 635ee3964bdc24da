"""Elementary functions that leave a compiled loop free to vectorise.

One call to the C library keeps a whole loop scalar. These functions have no calls and no branches,
use only what AVX2 and NEON can do to a vector, and are right to a few units in the last place.

Each is written on `Value`, whose arithmetic appends LLVM instructions straight to the caller. That
skips Numba's type inference and a round of optimisation for every function, so they cost next to
nothing to compile. They can be called from compiled code only.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from math import inf, nan
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_FLOAT, _WORD = ir.DoubleType(), ir.IntType(64)
# Numba gives the caller's fast-math flags only to instructions that have none of their own. So
# this one also keeps a caller's "reassoc" from cancelling the roundings that we rely on.
_FLAGS = ("contract",)


def _operator(on_floats: str, on_words: str, *, reflected: bool = False) -> Callable[..., Value]:
    def apply(self: Value, other: Value | float) -> Value:
        operands = (self.lift(other), self.ir) if reflected else (self.ir, self.lift(other))
        if self.ir.type == _FLOAT:
            return self.emit(on_floats, *operands, flags=_FLAGS)
        return self.emit(on_words, *operands)

    return apply


class Value:
    """A float, its bits (unsigned) or a condition, in the function that is being compiled."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.ir = builder, value

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", reflected=True)
    __and__, __or__, __xor__ = _operator("", "and_"), _operator("", "or_"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "lshr")

    def __neg__(self) -> Value:
        return self.emit("fneg", self.ir)

    def __abs__(self) -> Value:
        return self.call("llvm.fabs")

    def __lt__(self, other: float) -> Value:
        return self.emit("fcmp_ordered", "<", self.ir, self.lift(other), flags=_FLAGS)

    def __gt__(self, other: float) -> Value:
        return self.emit("fcmp_ordered", ">", self.ir, self.lift(other), flags=_FLAGS)

    def equals(self, other: float) -> Value:
        if self.ir.type == _FLOAT:
            return self.emit("fcmp_ordered", "==", self.ir, self.lift(other), flags=_FLAGS)
        return self.emit("icmp_unsigned", "==", self.ir, self.lift(other))

    def to_bits(self) -> Value:
        return self.emit("bitcast", self.ir, _WORD)

    def to_float(self) -> Value:
        return self.emit("bitcast", self.ir, _FLOAT)

    def call(self, name: str, *others: Value | float) -> Value:
        """Apply one of LLVM's own floating-point functions."""
        operands = [self.ir, *map(self.lift, others)]
        signature = ir.FunctionType(_FLOAT, [_FLOAT] * len(operands))
        function = self.builder.module.declare_intrinsic(name, [_FLOAT], signature)
        return self.emit("call", function, operands)

    def emit(self, instruction: str, *operands: Any, **options: Any) -> Value:
        return Value(self.builder, getattr(self.builder, instruction)(*operands, **options))

    def lift(self, other: Value | float) -> ir.Value:
        return other.ir if isinstance(other, Value) else self.ir.type(other)


def emitted(formula: Callable[[Value], Value]) -> Any:
    """Turn a formula on `Value` into a float64 function that kernels and drivers can call."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return formula(Value(builder, *arguments)).ir

    def declare(typing_context: Any, x: Any) -> Any:
        return types.float64(types.float64), generate

    declare.__name__, declare.__doc__ = formula.__name__, formula.__doc__
    function: Any = intrinsic(declare)
    function.formula = formula  # `translation` applies it without Numba.
    return function


def where(condition: Value, if_true: Value | float, if_false: Value | float) -> Value:
    """Choose between two floats, both already computed. Every comparison with NaN is false."""
    choices = (c.ir if isinstance(c, Value) else _FLOAT(c) for c in (if_true, if_false))
    return condition.emit("select", condition.ir, *choices)


def fma(a: Value, b: Value | float, c: Value | float) -> Value:
    """a b + c with a single rounding, for where the result depends on that.

    On a processor without the instruction, a caller's "reassoc" lets LLVM round twice.
    """
    return a.call("llvm.fma", b, c)


def clip(x: Value, low: float = -inf, high: float = inf) -> Value:
    """Limit x to a range, and keep NaN. LLVM drops an infinite limit."""
    x = where(x < low, low, x)
    return where(x > high, high, x)


def polynomial(x: Value, coefficients: Sequence[Any]) -> Value:
    """Estrin's scheme, whose dependency chain is logarithmic in the degree. Lowest power first."""
    terms = list(coefficients)
    while len(terms) > 1:
        pairs = [x * high + low for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


# Each table is mpmath.chebyfit(f, interval, len(table)) at 60 digits, reversed.
# fmt: off
# (2 atanh(t / 2) / t - 1) / t^2, in t^2 on [0, 0.118]
_LOG = (0.08333333333333337, 0.012499999999968184, 0.0022321428614507973, 0.00043402755933235525,
        8.87836727709135e-05, 1.8715194379718914e-05, 4.461469559787785e-06)
# (exp(r) - 1 - r) / r^2 on [-0.347, 0.347]
_EXP = (0.5000000000000001, 0.16666666666666669, 0.04166666666662374, 0.008333333333330032,
        0.0013888888917406447, 0.00019841269863201828, 2.4801520996825697e-05,
        2.7557268229963227e-06, 2.76202305675069e-07, 2.5100494788905042e-08)
# (sin(r) / r - 1) / r^2 and (cos(r) - 1) / r^2, in r^2 on [0, 0.617]
_SIN = (-0.16666666666666666, 0.008333333333330946, -0.000198412698367542, 2.7557316100283695e-06,
        -2.5051131372218632e-08, 1.5918095236696272e-10)
_COS = (-0.5, 0.04166666666666664, -0.0013888888888880764, 2.4801587293685802e-05,
        -2.755731556368349e-07, 2.0875886316733245e-09, -1.1367973821512816e-11)
# (1 - e)^(-1/3) on [-0.11, 0.11]
_CBRT = (1.0, 0.33332755184492335, 0.22221708115951752, 0.17474608920202028, 0.1457281805966304)
# fmt: on

# Constants as unevaluated sums, which keep their digits when a multiple is subtracted.
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)  # the first has 32 bits
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)

# Adding this rounds to an integer and leaves it in the low bits. AVX2 has no such conversion.
_ROUNDER = 1.5 * 2.0**52
_SMALLEST_NORMAL = 2.0**-1022
_BITS_OF_ONE = 0x3FF0000000000000
_BITS_OF_SQRT_HALF = 0x3FE6A09E667F3BCD
_BITS_OF_2_TO_52 = 0x4330000000000000


def log_of_normal(x: Value, *, bias: Value | float = 0, minus_one: Value | None = None) -> Value:
    """log(x / 2^bias) for a positive, normal x. `minus_one` is x - 1 where that is known better."""
    bits = x.to_bits() + (_BITS_OF_ONE - _BITS_OF_SQRT_HALF)
    exponent = ((bits >> 52) | _BITS_OF_2_TO_52).to_float() - (bias + 2.0**52 + 1023)
    f = ((bits & (2**52 - 1)) + _BITS_OF_SQRT_HALF).to_float() - 1  # 1 + f in [sqrt(1/2), sqrt(2))
    if minus_one is not None:
        f = where((bits >> 52).equals(1023), minus_one, f)
    t = f / (1 + 0.5 * f)  # log(1 + f) = 2 atanh(t / 2)
    return (exponent * math.log(2) + t) + t * (t * t) * polynomial(t * t, _LOG)


def _with_edges_of_log(x: Value, result: Value) -> Value:
    edge = where(x < 0, nan, (x - 1) * inf)  # -inf at 0, inf at inf, NaN at NaN
    return where((x > 0) & (x < inf), result, edge)


def log_of(x: Value) -> Value:
    """The natural logarithm."""
    subnormal = x < _SMALLEST_NORMAL
    normal = where(subnormal, x * 2.0**52, x)
    return _with_edges_of_log(x, log_of_normal(normal, bias=where(subnormal, 52, 0)))


log = emitted(log_of)


@emitted
def log1p(x: Value) -> Value:
    """log(1 + x), accurate near 0."""
    return _with_edges_of_log(1 + x, log_of_normal(1 + x, minus_one=x))


def _split_exp(x: Value, factor: Value | float = 1.0) -> tuple[Value, Value]:
    """q, and a word with k + 2046 in its low bits, such that exp(factor x) = (1 + q) 2^k."""
    rounded = x * (factor * math.log2(math.e)) + (_ROUNDER + 2046)
    k = rounded - (_ROUNDER + 2046)
    r = fma(x, factor, k * -_LN2[0]) if isinstance(factor, Value) else factor * x - k * _LN2[0]
    r = r - k * _LN2[1]
    return r + r * r * polynomial(r, _EXP), rounded.to_bits()


def exp_of_product(a: Value, b: Value | float) -> Value:
    """exp(a b), without the rounding error of the product, for |a b| < 1400."""
    q, power = _split_exp(a, b)
    # 2^k comes in two factors, so that the last product alone overflows or underflows.
    half = power >> 1
    first, second = (half << 52).to_float(), ((power - half) << 52).to_float()
    return (first * q + first) * second


@emitted
def exp(x: Value) -> Value:
    """The exponential."""
    return exp_of_product(clip(x, -746, 710), 1.0)


@emitted
def expm1(x: Value) -> Value:
    """exp(x) - 1, accurate near 0."""
    q, power = _split_exp(clip(x, -40, 710))
    half = ((power - 1024) << 52).to_float()  # 2^(k - 1), since 2^k alone can overflow
    return where(abs(x) < 1e-17, x, 2 * (half * q + (half - 0.5)))


@emitted
def tanh(x: Value) -> Value:
    """The hyperbolic tangent."""
    q, power = _split_exp(clip(2 * abs(x), high=40))
    scale = ((power - 1023) << 52).to_float()
    return ((scale * q + (scale - 1)) / (scale * q + (scale + 1))).call("llvm.copysign", x)


def _shifted_sine(x: Value, quarter_turns: int) -> Value:
    """sin(x + quarter_turns pi / 2). The sine and the cosine of one x share all but the end."""
    rounded = x * (2 / math.pi) + _ROUNDER
    r = where(abs(x) > 1e12, nan, x)  # beyond this, the nearest multiple of pi / 2 is in doubt
    for part in _HALF_PI:
        r = fma(rounded - _ROUNDER, -part, r)
    sine = r + r * (r * r) * polynomial(r * r, _SIN)
    cosine = 1 + r * r * polynomial(r * r, _COS)
    quadrant = rounded.to_bits() + quarter_turns
    unsigned = where((quadrant & 1).equals(0), sine, cosine)
    return (unsigned.to_bits() ^ (quadrant >> 1 << 63)).to_float()


@emitted
def sin(x: Value) -> Value:
    """The sine; NaN for |x| > 1e12."""
    return _shifted_sine(x, 0)


@emitted
def cos(x: Value) -> Value:
    """The cosine; NaN for |x| > 1e12."""
    return _shifted_sine(x, 1)


@emitted
def cbrt(x: Value) -> Value:
    """The real cube root, by way of y = |x|^(-1/3), which needs no division."""
    subnormal = abs(x) < _SMALLEST_NORMAL
    normal = where(subnormal, x * 2.0**54, x)
    size = abs(normal)
    # A float's bits are roughly its logarithm, so minus a third of them is within 4% of y.
    third = ((size.to_bits() >> 32) * (2**32 // 3)) >> 32
    y = ((0x553EF0FF - third) << 32).to_float()
    y = y * polynomial(1 - (size * y) * (y * y), _CBRT)
    error = 1 - (size * y) * (y * y)  # under 5e-7
    root = where(subnormal, x * 2.0**36, x) * (y * y)
    root = root + root * error * (2 / 3 + 5 / 9 * error)  # times (1 - error)^(-2/3)
    return where(abs(x) < inf, root, x)
