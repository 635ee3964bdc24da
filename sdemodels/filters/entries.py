"""One entry of a row of the data, as a function of the states with an error."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from sdemodels.kernels import sym
from sdemodels.laws.support import Interval
from sdemodels.specification import ModelSpec
from sdemodels.specification.algebra import is_affine

if TYPE_CHECKING:
    from sympy import Expr, Matrix


class Entry(NamedTuple):
    """The symbols of one column in one row.

    Attributes
    ----------
    mean, variance
        Its mean and the variance of its error, in the symbols ``states``.
    supports
        The range of each of the ``states``.
    state
        The position of the state that it measures directly, if it does.
    place
        The position of its forecast. The states' come first, and then the other columns'.
    has, had
        The conditions that this row has it, and that the row before did.
    is_fresh
        The condition that the market has closed since the column's last entry.
    scale
        The distance between the column's extremes.
    probe
        Where its predictive distribution function is to be reported, if it is.
    """

    value: Expr
    mean: Expr
    variance: Expr
    states: Sequence[Expr]
    supports: Sequence[Interval]
    state: int | None
    place: int
    has: Expr
    had: Expr
    is_fresh: Expr
    scale: Expr
    probe: Expr | None

    @property
    def seen(self) -> list[int]:
        """The states that its mean depends on."""
        return [i for i, x in enumerate(self.states) if self.mean.has(x)]

    @property
    def is_curved(self) -> bool:
        return not is_affine(self.mean, self.states)

    def at(self, expression: Expr, point: Matrix) -> Expr:
        """Build the value of an expression where the states are at a point."""
        value = expression.xreplace(dict(zip(self.states, point, strict=False)))
        # A state may start at a number, such as 0 under a logarithm, in a row that is empty.
        is_undefined = value.has(sym.zoo, sym.nan, sym.I)
        return sym.alias(sym.nan) if is_undefined else sym.step("measured", value)

    def slopes(self, point: Matrix) -> Matrix:
        """Build the mean's derivatives, as a row that is as long as the point."""
        slopes = sym.zeros(1, len(point))
        for i in self.seen:
            slopes[i] = self.at(self.mean.diff(self.states[i]), point)
        return slopes


def as_divisor(variance: Expr) -> Expr:
    """Make a variance that is zero by its form undefined, which SymPy can divide by."""
    return sym.alias(sym.nan) if variance == 0 else variance


def forecast_places(spec: ModelSpec) -> list[int]:
    """Give the ``place`` of each column."""
    others = iter(range(len(spec.states), forecast_count(spec)))
    return [next(others) if c.state is None else c.state for c in spec.observation.columns]


def forecast_count(spec: ModelSpec) -> int:
    """Count the states, and the columns that are not states."""
    return len(spec.states) + len(spec.observation.columns) - len(spec.observation.direct)
