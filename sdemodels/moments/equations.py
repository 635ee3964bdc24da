"""The conditional mean m and covariance P of any diffusion, from the moment equations

dm/dt = E[a(X)],    dP/dt = E[a(X) (X - m)' + (X - m) a(X)'] + E[c(X)].
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from sdemodels.kernels import sym
from sdemodels.kernels.matrices import named, symmetric, upper
from sdemodels.laws.support import LINE
from sdemodels.moments.affine import affine_moments
from sdemodels.moments.nodes import over_nodes, place_node
from sdemodels.specification import ModelSpec
from sdemodels.specification.algebra import degree, is_affine

if TYPE_CHECKING:
    from sympy import Expr, Matrix

    from sdemodels.specification.symbolic import SDE


class Propagated(NamedTuple):
    """The moments after a step, and ``flow``, the mean's derivative by its starting value."""

    mean: Matrix
    cov: Matrix
    flow: Matrix

    def flat(self) -> list[Expr]:
        return [*self.mean, *upper(self.cov), *self.flow]

    @classmethod
    def from_flat(cls, values: Sequence[Expr], size: int) -> Propagated:
        split = len(values) - size**2
        mean, cov = named("mean", sym.Matrix(values[:size])), symmetric(values[size:split], size)
        return cls(mean, cov, named("flow", sym.Matrix(size, size, values[split:])))


def ode_steps(spec: ModelSpec, least: int = 1) -> tuple[int, ...]:
    """Give the numbers of Runge-Kutta steps to try. An affine equation needs none.

    A hidden state with a given start, such as a dose, may fade far within a later step. Very few
    steps would then be unstable, and lead a climb astray.
    """
    if spec.structure.is_affine:
        return (0,)
    if spec.has_given_hidden_start:
        least = max(least, 8)
    counts = [2**k for k in range(11 if spec.structure.time_shapes else 9)]
    return tuple(count for count in counts if count >= least)


def conditional_moments(sde: SDE, nodes: int) -> tuple[Expr, Expr]:
    """Build the mean and variance of one state after a step."""
    x, a, c = sde.x, sde.drift, sde.variance
    if all(is_affine(f, [x]) for f in (a, c)) and not sde.dynamics.depends_on_time:
        return affine_moments(x, sde.dt, a.subs(x, 0), a.diff(x), c.subs(x, 0), c.diff(x))
    after = integrate(sde, sym.Matrix([x]), sym.zeros(1), nodes)
    return after.mean[0], after.cov[0]


def integrate(sde: SDE, mean: Matrix, cov: Matrix, nodes: int) -> Propagated:
    """Carry moments over a step, by the classical Runge-Kutta method.

    Its four stages are a loop too, to keep the generated code short.
    """
    size, h = len(mean), sym.step("h", sde.dt / sym.RESOLUTION)
    first = Propagated(mean, cov, sym.eye(size)).flat()
    count = len(first)

    def advance(steps_left: Expr, *values: Expr) -> list[Expr]:
        def stage(j: Expr, *carried: Expr) -> list[Expr]:
            last_rates, sums = carried[:count], carried[count:]
            lead = sym.step("lead", h * sym.lookup(j, 1, 0.5, 0.5, 0))
            weight = sym.step("weight", h * sym.lookup(j, 1, 2, 2, 1) / 6)
            time = sde.t + (sym.RESOLUTION - steps_left) * h + lead
            trial = [value + lead * rate for value, rate in zip(values, last_rates, strict=True)]
            m, p, flow = Propagated.from_flat(trial, size)
            here = dict(zip(sde.starts, m, strict=True)) | {sde.t: time}
            flow_rate = sde.drifts.jacobian(sde.starts).xreplace(here) * flow
            rates = [sym.step("rate", r) for r in [*_rates(sde, m, p, here, nodes), *flow_rate]]
            return rates + [total + weight * rate for total, rate in zip(sums, rates, strict=True)]

        rates = {f"rate{i}": 0 for i in range(count)}
        sums = {f"sum{i}": value for i, value in enumerate(values)}
        return sym.iterate(4, stage, **rates, **sums)[count:]

    starts = {f"moment{i}": value for i, value in enumerate(first)}
    return Propagated.from_flat(sym.iterate(sym.RESOLUTION, advance, **starts), size)


def _rates(sde: SDE, m: Matrix, p: Matrix, here: dict, nodes: int) -> list[Expr]:
    """Build dm/dt, then dP/dt. Terms that the first two moments determine need no quadrature."""
    states, size = sde.starts, len(m)
    a_closed = sde.drifts.applyfunc(lambda entry: _polynomial_part(entry, states, 1))
    c_closed = sde.covariance.applyfunc(lambda entry: _polynomial_part(entry, states, 2))
    pull = a_closed.jacobian(states) * p
    bend = c_closed.applyfunc(lambda entry: (sym.hessian(entry, states) * p).trace() / 2)
    rates = [rate.xreplace(here) for rate in [*a_closed, *upper(pull + pull.T + c_closed + bend)]]

    a_rest, c_rest = sde.drifts - a_closed, sde.covariance - c_closed
    curved = [i for i, state in enumerate(states) if a_rest.has(state) or c_rest.has(state)]
    if not curved:
        return rates
    # A polynomial is defined everywhere, so its nodes need not stay inside the support.
    is_polynomial = all(entry.is_polynomial(*states) for entry in [*a_rest, *c_rest])
    supports = (LINE,) * size if is_polynomial else sde.dynamics.supports

    def integrand(point: Matrix, weight: Expr, _: Matrix, *sums: Expr) -> list[Expr]:
        there = here | dict(zip(states, point, strict=True))
        a = named("a", a_rest.xreplace(there))
        cross = a * named("gap", point - m).T
        terms = [*a, *upper(cross + cross.T + c_rest.xreplace(there))]
        return [total + weight * term for total, term in zip(sums, terms, strict=True)]

    def place(i: int, z: Expr, mean: Expr, variance: Expr) -> Expr:
        return place_node(z, mean, variance, supports[i])

    sums = over_nodes(integrand, m, p, curved, place, nodes, [0] * len(rates))
    for i, total in enumerate(sums):
        if i >= size or a_rest[i] != 0:
            rates[i] += total
    return rates


def _polynomial_part(expression: Expr, states: list[Expr], highest: int) -> Expr:
    terms = [term for term in sym.Add.make_args(expression) if term.is_polynomial(*states)]
    return sym.Add(*(term for term in terms if degree(term, states) <= highest))
