"""The exact mean and covariance of a transition, where drift and variance are affine."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from sdemodels.kernels import sym
from sdemodels.kernels.matrices import TINY, named, symmetric, upper
from sdemodels.laws.lognormal import LogNormal
from sdemodels.laws.normal import Normal
from sdemodels.specification.exact_laws import Family

if TYPE_CHECKING:
    from sympy import Expr, Matrix

    from sdemodels.specification.symbolic import SDE

#: Terms of the exponential series, and the most times that a step is halved for it.
TERMS, MOST_HALVINGS = 18, 40


def affine_moments(
    x: Expr, dt: Expr, a0: Expr, a1: Expr, c0: Expr, c1: Expr = 0
) -> tuple[Expr, Expr]:
    """Build the closed form for drift a0 + a1 x and variance c0 + c1 x. It holds at a1 = 0."""
    span = sym.step("span", dt * sym.exprel(a1 * dt))
    decay = sym.step("decay", sym.exp(a1 * dt))
    variance = c0 * span * (1 + decay) / 2 + c1 * span * decay * x + c1 * a0 * span**2 / 2
    return sym.step("mean", decay * x + a0 * span), sym.step("variance", variance)


def gaussian_transition(sde: SDE, dt: Expr) -> Normal | LogNormal:
    """Build the exact law of one state that is Gaussian, or whose logarithm is."""
    assert sde.law is not None
    level, slope, spread, origin, _ = sde.law.terms
    if sde.law.family is Family.GAUSSIAN:
        return Normal(*affine_moments(sde.x, dt, level, slope, spread))
    logarithm = Normal(*affine_moments(sym.log(sde.x - origin), dt, level, slope, spread))
    return LogNormal(logarithm, origin)


class AffineStep(NamedTuple):
    """A step from x, with mean ``shift + flow x`` and covariance ``floor + sum(loads[j] x[j])``."""

    shift: Matrix
    flow: Matrix
    floor: Matrix
    loads: list[Matrix]

    @staticmethod
    def size(states: int) -> int:
        """Count the entries of ``flat``."""
        return (states + 1) * states * (states + 3) // 2

    def flat(self) -> list[Expr]:
        covariances = [entry for matrix in (self.floor, *self.loads) for entry in upper(matrix)]
        return [*self.shift, *self.flow, *covariances]

    @classmethod
    def from_flat(cls, sde: SDE, values: Sequence[Expr]) -> AffineStep:
        """Undo ``flat``, leaving out the entries that are zero by the equation's form."""
        size, entries = len(sde.starts), iter(values)
        shift, flow = (
            sym.Matrix(_take(entries, size)),
            sym.Matrix(size, size, _take(entries, size**2)),
        )
        floor, *loads = (
            symmetric(_take(entries, size * (size + 1) // 2), size) for _ in range(size + 1)
        )
        for j in range(size):
            moved = [i for i in range(size) if j in sde.drivers[i]]
            for i in set(range(size)) - set(moved):
                flow[i, j] = 0
            if not sde.covariance.has(*(sde.starts[i] for i in moved)):
                loads[j] = sym.zeros(size)
        return cls(shift, flow, floor, loads)

    def covariance(self, x: Matrix) -> Matrix:
        return self.floor + self.loaded(x)

    def loaded(self, x: Matrix) -> Matrix:
        """Build the part of the covariance that is proportional to x."""
        return sum(
            (load * value for load, value in zip(self.loads, x, strict=True)), 0 * self.floor
        )


def affine_step(sde: SDE) -> AffineStep:
    """Build the step for any number of states, exact to rounding.

    It sums the matrix exponential's series over a short part of the step, and then doubles that.
    """
    size, origin = len(sde.starts), dict.fromkeys(sde.starts, 0)
    rates = AffineStep(
        named("level", sde.drifts.xreplace(origin)),
        named("slope", sde.drifts.jacobian(sde.starts)),
        named("floor", sde.covariance.xreplace(origin)),
        [named("load", sde.covariance.diff(state)) for state in sde.starts],
    )
    # Products around a cycle do not depend on the states' units, as single entries do.
    square = named("square", rates.flow.applyfunc(abs) ** 2)
    cube = square * rates.flow.applyfunc(abs)
    speed = sym.sqrt(square.trace() + TINY) + sym.cbrt(cube.trace() + TINY)
    halvings = sym.floor(sym.log(sym.Max(4 * speed * sde.dt, 1.5)) / math.log(2))
    halvings = sym.step("halvings", sym.frozen(halvings))
    is_within_reach = halvings <= MOST_HALVINGS
    h = sym.step("h", sym.where(is_within_reach, sde.dt / 2**halvings, sym.nan))

    none = AffineStep(sym.zeros(size, 1), sym.eye(size), sym.zeros(size), [sym.zeros(size)] * size)
    names = [f"step{i}" for i in range(AffineStep.size(size))]

    def horner(k: Expr, *values: Expr) -> list[Expr]:
        step, share = AffineStep.from_flat(sde, values), sym.step("share", h / k)

        def spread(cov: Matrix) -> Matrix:
            return rates.flow * cov + cov * rates.flow.T

        change = AffineStep(
            rates.shift + rates.flow * step.shift,
            rates.flow * step.flow,
            spread(step.floor) + rates.covariance(step.shift),
            [spread(load) + rates.loaded(step.flow[:, j]) for j, load in enumerate(step.loads)],
        )
        return [a + share * b for a, b in zip(none.flat(), change.flat(), strict=True)]

    def double(k: Expr, *values: Expr) -> list[Expr]:
        step = AffineStep.from_flat(sde, values)

        def carry(cov: Matrix) -> Matrix:
            return named("carried", step.flow * cov) * step.flow.T

        twice = AffineStep(
            step.shift + step.flow * step.shift,
            step.flow * step.flow,
            carry(step.floor) + step.covariance(step.shift),
            [carry(load) + step.loaded(step.flow[:, j]) for j, load in enumerate(step.loads)],
        )
        pairs = zip(twice.flat(), step.flat(), strict=True)
        return [sym.where(k <= halvings, new, old) for new, old in pairs]

    short = sym.iterate(TERMS, horner, **dict(zip(names, none.flat(), strict=True)))
    count = sym.where(is_within_reach, halvings, 0)
    whole = sym.iterate(count, double, **dict(zip(names, short, strict=True)))
    return AffineStep.from_flat(sde, whole)


def affine_flow(sde: SDE, x: Matrix) -> tuple[Matrix, Matrix]:
    """Build the mean and covariance after a step from x."""
    step = affine_step(sde)
    return named("mean", step.shift + step.flow * x), symmetric(upper(step.covariance(x)), len(x))


def _take(entries: Iterator[Expr], count: int) -> list[Expr]:
    return list(islice(entries, count))
