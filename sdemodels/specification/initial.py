"""Where the states start, before the first row is seen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from sdemodels.kernels import sym
from sdemodels.kernels.matrices import named, solve, symmetric, upper
from sdemodels.specification.features import LONG_RUN_START, Feature
from sdemodels.specification.observation import Observation

if TYPE_CHECKING:
    from sympy import Expr, Matrix

    from sdemodels.specification.symbolic import SDE


class Row(NamedTuple):
    """The symbols of one row of the data, by the state that each column measures.

    ``present`` is positive where the row has the column. ``vague`` is a variance far beyond the
    size of the data.
    """

    observation: Observation
    values: Mapping[int, Expr]
    present: Mapping[int, Expr]
    vague: Expr


class InitialLaw:
    """The law of the states at a group's first row. Filters, and through them paths, start here."""

    #: What a filter must handle to start from this law.
    feature: ClassVar[Feature]

    def moments(self, sde: SDE, first: Row) -> tuple[Matrix, Matrix]:
        """Build the mean and covariance that the ``first`` row then updates."""
        raise NotImplementedError


@dataclass(frozen=True)
class LongRunLaw(InitialLaw):
    """The stationary law, and a diffuse one for states that have none.

    Its moments are exact for an affine equation. Any other is linearised: at the first row if the
    state is observed, and else where its own drift vanishes.
    """

    feature = LONG_RUN_START

    def moments(self, sde: SDE, first: Row) -> tuple[Matrix, Matrix]:
        states, slope = sde.starts, sde.drifts.jacobian(sde.starts)
        point = _linearisation_point(sde, first, slope)
        mean, cov = sym.Matrix(list(point.values())), _diffuse_covariance(sde, first)

        # A state reverts only if its drift feeds back on it, and all that drives it reverts too.
        looped = [any(slope[k, i] != 0 for k in drivers) for i, drivers in enumerate(sde.drivers)]
        stable = [i for i, drivers in enumerate(sde.drivers) if all(looped[k] for k in drivers)]
        if not stable:
            return mean, cov

        stable_slope = named("slope", slope.extract(stable, stable).xreplace(point))
        level = (sde.drifts - slope * sym.Matrix(states)).applyfunc(sym.expand_mul)
        centre = solve(stable_slope, -level[stable, :].xreplace(point))
        point |= {states[i]: value for i, value in zip(stable, centre, strict=True)}
        spread = _lyapunov(stable_slope, sde.covariance.extract(stable, stable).xreplace(point))

        # By Lyapunov's theorem, the equation is stable just where that is positive definite.
        reverts = _is_positive_definite(spread)
        for a, i in enumerate(stable):
            mean[i] = sym.where(reverts, centre[a], mean[i])
            for b, j in enumerate(stable):
                cov[i, j] = sym.where(reverts, spread[a, b], cov[i, j])
        return named("mean", mean), symmetric(upper(cov), len(states))


def _linearisation_point(sde: SDE, first: Row, slope: Matrix) -> dict[Expr, Expr]:
    point, columns = {}, first.observation.by_state
    for i, (state, support) in enumerate(zip(sde.starts, sde.dynamics.supports, strict=True)):
        plain = sym.Float(support.interior)
        point[state] = first.values.get(i, plain)
        if i in columns and columns[i].has_gaps:
            point[state] = sym.step("guess", sym.where(first.present[i] > 0, point[state], plain))
    for i, state in enumerate(sde.starts):
        if i not in columns and slope[i, i].has(state):
            point[state] = _resting_value(sde, i, point)
    return point


def _resting_value(sde: SDE, i: int, point: dict[Expr, Expr]) -> Expr:
    """Find a zero of one state's drift, by short steps along it that end as Newton's."""
    state, drift, support = sde.starts[i], sde.drifts[i], sde.dynamics.supports[i]

    def move(_: Expr, xi: Expr) -> list[Expr]:
        stretched = support.from_xi(xi)
        here = point | {state: stretched.x}
        pull, slope = (sym.step("pull", f.xreplace(here)) for f in (drift, drift.diff(state)))
        return [xi + pull / (abs(slope * stretched.slope) + abs(pull) + 1e-300)]

    (xi,) = sym.iterate(60, move, xi=0.5)
    return support.from_xi(xi).x


def _diffuse_covariance(sde: SDE, first: Row) -> Matrix:
    cov = sym.eye(len(sde.starts)) * first.vague
    for i, support in enumerate(sde.dynamics.supports):
        if i in first.present:  # The first row will replace it, so it can be vaguer still.
            cov[i, i] *= sym.where(first.present[i] > 0, 1e12, 1)
        elif not support.is_line:  # Quadrature cannot use a vast variance within boundaries.
            cov[i, i] = min(support.high - support.low, 4) ** 2 / 16
    return cov


def _lyapunov(slope: Matrix, source: Matrix) -> Matrix:
    """Solve slope P + P slope' + source = 0 for the symmetric P."""
    unknowns = [sym.Dummy() for _ in upper(slope)]
    pull = slope * symmetric(unknowns, slope.rows)
    system = sym.Matrix(upper(pull + pull.T)).jacobian(unknowns)
    return symmetric(list(solve(system, -sym.Matrix(upper(source)))), slope.rows)


def _is_positive_definite(matrix: Matrix) -> Expr:
    pivots, rest = [], matrix
    for k in range(matrix.rows):
        pivots.append(rest[k, k] > 0)
        rest = symmetric(upper(rest - rest[:, k] * rest[k, :] / rest[k, k]), matrix.rows)
    return sym.And(*pivots)
