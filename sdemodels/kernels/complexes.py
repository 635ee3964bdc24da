"""Complex arithmetic for formulas, as pairs of named real steps."""

from __future__ import annotations

from typing import Any

from sdemodels.kernels import sym


class Complex:
    def __init__(self, re: Any, im: Any = 0) -> None:
        self.re, self.im = sym.step("re", re), sym.step("im", im)

    def __iter__(self) -> Any:
        return iter((self.re, self.im))

    def __add__(self, other: Any) -> Complex:
        other = _lift(other)
        return Complex(self.re + other.re, self.im + other.im)

    def __sub__(self, other: Any) -> Complex:
        other = _lift(other)
        return Complex(self.re - other.re, self.im - other.im)

    def __mul__(self, other: Any) -> Complex:
        a, b = _lift(other)
        return Complex(self.re * a - self.im * b, self.re * b + self.im * a)

    def __truediv__(self, other: Any) -> Complex:
        a, b = _lift(other)
        scale = sym.step("scale", 1 / (a**2 + b**2))
        return self * Complex(a * scale, -b * scale)

    def exp(self) -> Complex:
        size = sym.step("size", sym.exp(self.re))
        return Complex(size * sym.cos(self.im), size * sym.sin(self.im))

    def sqrt(self) -> Complex:
        """The principal root of a number in the upper half-plane."""
        modulus = sym.sqrt(self.re**2 + self.im**2)
        large = sym.step("large", sym.sqrt((modulus + abs(self.re)) / 2))
        small = sym.step("small", self.im / large / 2)
        return select(self.re < 0, Complex(small, large), Complex(large, small))


def select(condition: Any, a: Complex, b: Complex) -> Complex:
    return Complex(sym.where(condition, a.re, b.re), sym.where(condition, a.im, b.im))


def _lift(value: Any) -> Complex:
    return value if isinstance(value, Complex) else Complex(value)
