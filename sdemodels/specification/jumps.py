"""Jumps: their declaration, and the term that each source of them adds to an equation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from sdemodels.kernels import sym
from sdemodels.specification.features import JUMPS
from sdemodels.specification.law_text import EXACT, LawText
from sdemodels.specification.terms import SymbolicTerm, Term
from sdemodels.specification.text import substitute
from sdemodels.specification.vocabulary import Vocabulary

if TYPE_CHECKING:
    from sympy import Expr, Matrix

MAX_SOURCES = 8


@dataclass(frozen=True)
class Jumps:
    """One source of jumps, to declare as a model's ``jumps``, alone or in a tuple.

    Rate and size may depend on the states just before the jump, on ``t`` and on covariates. The
    drift is as typed: nothing compensates it.

    Parameters
    ----------
    rate : str or float
        The expected number of jumps in one unit of time. Where it is negative, there are none.
    size : str, float or dict
        What a jump adds to the state, or to its logarithm if it is transformed: an expression, or
        a law such as "Normal(m, s)". With several states it is a dict by state. Those jump at the
        same moments, by independent amounts.

    Examples
    --------
    >>> from math import inf
    >>> from sdemodels import BrownianMotion, Jumps
    >>> class Jumping(BrownianMotion):
    ...     jumps = Jumps(rate="intensity", size="Normal(0, s)")
    ...     parameters = BrownianMotion.parameters | {"intensity": (0, inf), "s": (0, inf)}
    >>> print(Jumping.spec)
    dx = mu dt + sigma dW + Normal(0, s) dN(intensity)
    """

    rate: str | float
    size: str | float | Mapping[str, str | float]


class Size(NamedTuple):
    """The law of one state's jumps, in SymPy expressions."""

    name: str
    arguments: tuple[Expr, ...]
    mean: Expr
    variance: Expr


class SymbolicJumps(SymbolicTerm):
    """One source, with the size of each state that it moves, by that state's position.

    It has no increment, and a generator only for quadratics, so whatever needs more refuses it.
    """

    def __init__(self, typed_rate: Expr, sizes: dict[int, Size], states: int) -> None:
        self.typed_rate, self.sizes, self.states = typed_rate, sizes, states
        self.rate = typed_rate if typed_rate.is_nonnegative else sym.Max(typed_rate, 0)

    @property
    def parts(self) -> Expr:
        """All its expressions together, to ask what they depend on."""
        return sym.Tuple(self.rate, *(a for size in self.sizes.values() for a in size.arguments))

    def generator(self, f: Expr, states: Sequence[Expr]) -> Expr:
        """Build rate E[f(x + J) - f(x)], which two moments of J give if f is quadratic."""
        bends = sym.hessian(f, states)
        if bends.has(*states):
            raise NotImplementedError("The generator of jumps is known only for quadratics.")
        mean, square = self.moment_rates()
        return mean.dot(sym.Matrix([f]).jacobian(states)) + (bends * square).trace() / 2

    def moment_rates(self) -> tuple[Matrix, Matrix]:
        """Build what it adds to the states' mean and covariance in one unit of time."""
        mean, spread = sym.zeros(self.states, 1), sym.zeros(self.states)
        for i, size in self.sizes.items():
            mean[i], spread[i, i] = size.mean, size.variance
        return self.rate * mean, self.rate * (spread + mean * mean.T)


@dataclass(frozen=True)
class JumpTerm(Term):
    """The term J dN, with the law of J for each state, or None for one that does not jump."""

    rate: str
    sizes: tuple[LawText | None, ...]
    feature = JUMPS

    @property
    def formulas(self) -> tuple[str, ...]:
        return self.rate, *(text for size in self.sizes if size for text in size.arguments)

    def rewritten(self, replacements: Mapping[str, str]) -> JumpTerm:
        sizes = tuple(size and size.rewritten(replacements) for size in self.sizes)
        return JumpTerm(substitute(self.rate, replacements), sizes)

    def show(self, state: int) -> list[str]:
        size = self.sizes[state]
        if size is None:
            return []
        is_sum = size.name == EXACT and not str(size).isidentifier()
        return [f"({size}) dN({self.rate})" if is_sum else f"{size} dN({self.rate})"]

    def symbolic(self, read: Callable[[str], Expr]) -> SymbolicJumps:
        sizes = {
            i: Size(law.name, tuple(map(read, law.arguments)), read(law.mean), read(law.variance))
            for i, law in enumerate(self.sizes)
            if law
        }
        return SymbolicJumps(read(self.rate), sizes, len(self.sizes))


def read_jumps(words: Vocabulary, declared: object) -> tuple[JumpTerm, ...]:
    """Check a model's ``jumps``, and give a term for each source."""
    if declared is None:
        return ()
    sources: Sequence = declared if isinstance(declared, tuple | list) else [declared]
    if len(sources) > MAX_SOURCES or not all(isinstance(source, Jumps) for source in sources):
        raise TypeError(
            f"{words.owner}.jumps must be as in Jumps(rate='intensity', size='Normal(m, s)'), or a "
            f"tuple of at most {MAX_SOURCES} of those."
        )
    return tuple(_read_source(words, source) for source in sources)


def _read_source(words: Vocabulary, source: Jumps) -> JumpTerm:
    states, sizes = words.states, source.size
    if not isinstance(sizes, Mapping):
        if len(states) > 1:
            raise ValueError(
                f"{words.owner} has several states, so the size of its jumps must say which move, "
                f"as in size={{{states[0]!r}: {sizes!r}}}."
            )
        sizes = {states[0]: sizes}
    if not sizes or not sizes.keys() <= {*states}:
        raise ValueError(
            f"The size of {words.owner}'s jumps names {[*sizes]}, but the states are "
            f"{', '.join(states)}."
        )
    rate = words.law(source.rate, "rate of the jumps")
    if rate.name != EXACT:
        raise ValueError(
            f"The rate of {words.owner}'s jumps is the law {rate}. It must be an expression."
        )
    laws = {name: words.law(size, "size of the jumps") for name, size in sizes.items()}
    return JumpTerm(str(rate), tuple(map(laws.get, states)))
