"""The terms that an equation adds up.

A ``Term`` is text, so it can key a cache without SymPy. Reading it gives a ``SymbolicTerm``, which
supplies its part of the generator and of a simulated step.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from sdemodels.kernels import sym
from sdemodels.specification.algebra import distribute
from sdemodels.specification.features import DIFFUSION, DRIFT, Feature
from sdemodels.specification.text import substitute

if TYPE_CHECKING:
    from sympy import Expr, Matrix


class SymbolicTerm:
    """A term in SymPy expressions."""

    #: Whether it still moves a simulated state that has overshot a boundary.
    acts_outside: ClassVar[bool] = False

    def generator(self, f: Expr, states: Sequence[Expr]) -> Expr:
        """Build this term's part of the rate at which E[f(X)] changes."""
        raise NotImplementedError

    def increment(self, dt: Expr, brownian: Matrix) -> Matrix:
        """Build this term's part of an Euler step, given the Brownian motions' increments."""
        raise NotImplementedError


class Term:
    """One term of an equation, as immutable text."""

    #: What a method must handle to take an equation with this term.
    feature: ClassVar[Feature]

    @property
    def formulas(self) -> tuple[str, ...]:
        """Every text in it."""
        raise NotImplementedError

    def rewritten(self, replacements: Mapping[str, str]) -> Term:
        """Give the term with other text in place of some of its variables."""
        raise NotImplementedError

    def show(self, state: int) -> list[str]:
        """Write out the summands that this term adds to one state's equation."""
        raise NotImplementedError

    def symbolic(self, read: Callable[[str], Expr]) -> SymbolicTerm:
        """Read the term, with a function that turns text into an expression."""
        raise NotImplementedError


class SymbolicDrift(SymbolicTerm):
    acts_outside = True

    def __init__(self, drifts: Matrix) -> None:
        self.drifts = drifts

    def generator(self, f: Expr, states: Sequence[Expr]) -> Expr:
        return sum(a * sym.derivative(f, x) for a, x in zip(self.drifts, states, strict=True))

    def increment(self, dt: Expr, brownian: Matrix) -> Matrix:
        return self.drifts * dt


@dataclass(frozen=True)
class Drift(Term):
    """The term a(X) dt, with one text for each state."""

    texts: tuple[str, ...]
    feature = DRIFT

    @property
    def formulas(self) -> tuple[str, ...]:
        return self.texts

    def rewritten(self, replacements: Mapping[str, str]) -> Drift:
        return Drift(tuple(substitute(text, replacements) for text in self.texts))

    def show(self, state: int) -> list[str]:
        return [] if self.texts[state] == "0" else [f"{_as_factor(self.texts[state])} dt"]

    def symbolic(self, read: Callable[[str], Expr]) -> SymbolicDrift:
        return SymbolicDrift(sym.Matrix([distribute(read(text)) for text in self.texts]))


class SymbolicDiffusion(SymbolicTerm):
    def __init__(self, loadings: Matrix) -> None:
        self.loadings, self.covariance = loadings, loadings * loadings.T
        if loadings.cols > 1:
            self.covariance = self.covariance.applyfunc(distribute)

    def generator(self, f: Expr, states: Sequence[Expr]) -> Expr:
        slopes = [sym.derivative(f, x) for x in states]
        return sum(
            self.covariance[i, j] * sym.derivative(slope, x) / 2
            for i, slope in enumerate(slopes)
            for j, x in enumerate(states)
        )

    def increment(self, dt: Expr, brownian: Matrix) -> Matrix:
        return self.loadings * brownian


@dataclass(frozen=True)
class Diffusion(Term):
    """The term b(X) dW, with a row of texts for each state and a column for each noise source."""

    rows: tuple[tuple[str, ...], ...]
    feature = DIFFUSION

    @property
    def formulas(self) -> tuple[str, ...]:
        return tuple(text for row in self.rows for text in row)

    @property
    def sources(self) -> int:
        return len(self.rows[0])

    def rewritten(self, replacements: Mapping[str, str]) -> Diffusion:
        rows = (tuple(substitute(text, replacements) for text in row) for row in self.rows)
        return Diffusion(tuple(rows))

    def show(self, state: int) -> list[str]:
        return [
            f"{_as_factor(text)} dW{source if self.sources > 1 else ''}"
            for source, text in enumerate(self.rows[state], start=1)
            if text != "0"
        ]

    def symbolic(self, read: Callable[[str], Expr]) -> SymbolicDiffusion:
        return SymbolicDiffusion(sym.Matrix([list(map(read, row)) for row in self.rows]))


def _as_factor(text: str) -> str:
    """Bracket a sum, so that it can be followed by dt."""
    depth = 0
    for position, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if character in "+-" and position and not depth:
            return f"({text})"
    return text
