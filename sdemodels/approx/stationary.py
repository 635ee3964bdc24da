"""Where a filter starts: the stationary law, and a diffuse one for states that have none."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from sdemodels.approx.lamperti import state_at
from sdemodels.equation.equation import interior
from sdemodels.kernels import sym
from sdemodels.kernels.matrices import named, solve, symmetric, upper

if TYPE_CHECKING:
    from sympy import Expr, Matrix

    from sdemodels.equation.symbolic import SDE


def stationary_law(
    sde: SDE, first: list[Expr], present: list[Expr], vague: Expr
) -> tuple[Matrix, Matrix]:
    """The mean and covariance before the ``first`` row is seen.

    They are exact for an affine equation. Any other is linearised: at the first row if the state
    is observed, and else where its own drift vanishes.
    """
    states, size, equation = sde.starts, len(sde.starts), sde.equation
    plain = [sym.Float(interior(*ends)) for ends in equation.support]
    point = {
        state: first[i] if i in equation.columns else plain[i] for i, state in enumerate(states)
    }
    for i in equation.gaps:
        point[states[i]] = sym.step("guess", sym.where(present[i] > 0, first[i], plain[i]))
    slope = sde.drifts.jacobian(states)
    for i in set(range(size)) - set(equation.columns):
        if slope[i, i].has(states[i]):
            point[states[i]] = _resting(sde, i, point)

    mean, cov = sym.Matrix(list(point.values())), sym.eye(size) * vague
    for i, (low, high) in enumerate(equation.support):
        if i in equation.columns:  # the first row will replace it, so it can be vaguer still
            cov[i, i] *= sym.where(present[i] > 0, 1e12, 1)
        # Quadrature cannot use a vast variance within bounds.
        if i not in equation.columns and (math.isfinite(low) or math.isfinite(high)):
            cov[i, i] = min(high - low, 4) ** 2 / 16
    # A state reverts only if its drift feeds back on it, and all that drives it reverts too.
    looped = [any(slope[k, i] != 0 for k in sde.drivers[i]) for i in range(size)]
    stable = [i for i in range(size) if all(looped[k] for k in sde.drivers[i])]
    if not stable:
        return mean, cov

    turn = named("slope", slope.extract(stable, stable).xreplace(point))
    level = (sde.drifts - slope * sym.Matrix(states)).applyfunc(sym.expand_mul)
    centre = solve(turn, -level[stable, :].xreplace(point))
    point |= {states[i]: value for i, value in zip(stable, centre, strict=True)}
    unknowns = [sym.Dummy() for _ in upper(turn)]
    pull = turn * symmetric(unknowns, len(stable))
    lyapunov = sym.Matrix(upper(pull + pull.T)).jacobian(unknowns)
    source = sym.Matrix(upper(sde.covariance.extract(stable, stable).xreplace(point)))
    spread = symmetric(list(solve(lyapunov, -source)), len(stable))

    # By Lyapunov's theorem, the equation is stable just where that solution is positive definite.
    checks, rest = [], spread
    for k in range(len(stable)):
        checks.append(rest[k, k] > 0)
        rest = symmetric(upper(rest - rest[:, k] * rest[k, :] / rest[k, k]), len(stable))
    reverts = sym.And(*checks)
    for a, i in enumerate(stable):
        mean[i] = sym.where(reverts, centre[a], mean[i])
        for b, j in enumerate(stable):
            cov[i, j] = sym.where(reverts, spread[a, b], cov[i, j])
    return named("mean", mean), symmetric(upper(cov), size)


def _resting(sde: SDE, i: int, point: dict) -> Expr:
    """A zero of one state's drift, by short steps along it that end as Newton's."""
    state, drift, support = sde.starts[i], sde.drifts[i], sde.equation.support[i]

    def move(_: Expr, xi: Expr) -> list[Expr]:
        x, stretch, _ = state_at(xi, *support)
        here = point | {state: x}
        pull, slope = (sym.step("pull", f.xreplace(here)) for f in (drift, drift.diff(state)))
        return [xi + pull / (abs(slope * stretch) + abs(pull) + 1e-300)]

    return state_at(sym.iterate(60, move, xi=0.5)[0], *support)[0]
