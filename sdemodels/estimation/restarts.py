"""When a fit climbs again from other starts, from where, and which answer it keeps.

A first round climbs from the given starts. Where that may have missed the highest maximum, it goes
on from leaps around the best so far. A second round then tries a weaker drift and other exponents.
The study of reaching the maximum holds the constants here.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numba import types

from sdemodels.estimation.starts.grid_search import EXPONENTS
from sdemodels.estimation.starts.profile import EulerProfile, Starts
from sdemodels.kernels.cache import entry
from sdemodels.kernels.driver import INT, MATRIX, STACK, compact
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.likelihood.routes import remainder_kernel
from sdemodels.optimiser.climb import climb
from sdemodels.optimiser.objective import OBJECTIVE, PATHS, Objective, Path, evaluate
from sdemodels.optimiser.records import (
    CONSTRAINTS,
    OPTIMA,
    SETTINGS,
    WORKSPACE,
    Constraints,
    Optima,
    Settings,
    Status,
    Workspace,
)
from sdemodels.optimiser.vectors import combine, copy, copy_rows, dot
from sdemodels.sample import Timing
from sdemodels.transitions.base import TransitionApprox

#: With fewer transitions than this, even a smooth likelihood may have several maxima.
FEW_ROWS = 100
#: Where to look for a higher maximum, in standard errors from the best so far.
LEAPS = (-3.0, 3.0, -10.0, 10.0)
#: The exponents of the second round. They crowd below 1/2, where a boundary changes its nature.
OTHER_EXPONENTS = np.array([*EXPONENTS + 0.05, -0.1, 0.35, 0.4, 0.45, 0.5, 0.9])


class Restart(IntEnum):
    """When one path gets further starts."""

    NEVER = 0
    IF_STALLED = 1
    ALWAYS = 2


class RestartPolicy(NamedTuple):
    """Which paths get further starts, for one model and strategy.

    Attributes
    ----------
    always_if_short
        Whether every short sample does, as its start was searched for or rests on stand-ins.
    if_rough
        Whether a long sample does when its transitions are far from Euler's, as a short one does.
    has_far_maxima
        Whether an extreme exponent may fit a very short sample best, by bringing a boundary near.
    cusps
        The exponents at whose zero the skewness changes sign, and the density may have a cusp.
    only_for_far_maxima
        Whether the strategy is too slow to restart for any other reason.
    """

    always_if_short: bool
    if_rough: bool
    has_far_maxima: bool
    cusps: tuple[int, ...]
    only_for_far_maxima: bool

    @classmethod
    def of(cls, profile: EulerProfile, approx: TransitionApprox) -> RestartPolicy:
        return cls(
            always_if_short=bool(profile.searched or profile.spec.uncertain),
            if_rough=approx.may_be_multimodal or profile.may_be_multimodal,
            has_far_maxima=bool(profile.exponents),
            cusps=tuple(profile.exponents) if approx.may_be_multimodal else (),
            only_for_far_maxima=approx.needs_close_start,
        )

    def expects_far_maxima(self, n: int) -> bool:
        return self.has_far_maxima and n < FEW_ROWS / 2

    def first_round(self, is_rough: np.ndarray, n: int) -> np.ndarray:
        """Give each path's ``Restart``, for samples of ``n`` transitions."""
        if self.only_for_far_maxima:
            restart = Restart.ALWAYS if self.expects_far_maxima(n) else Restart.NEVER
        elif n < FEW_ROWS and self.always_if_short:
            restart = Restart.ALWAYS
        elif n < FEW_ROWS or self.if_rough:
            return np.where(is_rough, Restart.ALWAYS.value, Restart.IF_STALLED.value)
        else:
            restart = Restart.IF_STALLED
        return np.full(len(is_rough), restart.value)

    def second_round(self, restarts: np.ndarray, optima: Optima) -> np.ndarray:
        """Mark the paths that need a second round, after a first with these ``restarts``."""
        is_stalled = optima.ended_as(Status.STALLED) & (restarts != Restart.NEVER.value)
        is_needed = is_stalled | (restarts == Restart.ALWAYS.value)
        for j in self.cusps:
            is_needed |= optima.points[:, j] ** 2 < (optima.basis[:, :, j] ** 2).sum(axis=1)
        return is_needed & ~optima.ended_as(Status.DIVERGED)


class Climber(NamedTuple):
    """A likelihood to maximise over the region of an Euler profile, and when a climb ends."""

    likelihood: Likelihood
    profile: EulerProfile
    settings: Settings

    def search(
        self, policy: RestartPolicy, starts: Starts, paths: np.ndarray, timing: Timing
    ) -> Optima:
        """Climb from the starts, and from more wherever the policy expects a higher maximum."""
        restarts = policy.first_round(starts.is_rough, timing.n)
        optima = self.climb(starts.points, starts.limits, restarts, paths, timing)
        again = policy.second_round(restarts, optima)
        if self.settings.maxiter and np.count_nonzero(again):
            best, some = optima.take(again), paths[again]
            points = self._other_starts(best.points, some, timing)
            self.climb(points, starts.limits.take(again), restarts[again], some, timing, best)
            optima.put(again, best)
        return optima

    def climb(
        self,
        points: np.ndarray,
        limits: Constraints,
        restarts: np.ndarray,
        paths: np.ndarray,
        timing: Timing,
        optima: Optima | None = None,
    ) -> Optima:
        """Run one round from ``points`` of shape (paths, starts, size), to beat any ``optima``."""
        likelihood, region = self.likelihood, self.profile.region
        sizes = points.shape[-1], len(region.free), len(region.constraints.floors)
        if optima is None:
            optima = Optima.empty(len(paths), *sizes)
            optima.outcomes["resolution"] = likelihood.resolution
        kernel = likelihood.kernel(timing, gradient=True)
        arguments = timing.arguments(self.profile.plain_point, likelihood.resolution)
        objective = divergence_check = Objective(kernel.address, arguments, kernel.buffer())
        if likelihood.approx.is_series:
            kernel = remainder_kernel(likelihood, timing)
            divergence_check = Objective(kernel.address, arguments, kernel.buffer())
        _multistart(
            objective,
            divergence_check,
            paths,
            timing.inputs,
            timing.lag,
            points,
            restarts,
            region.free,
            Constraints(region.constraints.normals.copy(), region.constraints.floors.copy()),
            limits,
            likelihood.approx.short_steps,
            self.settings,
            Workspace.empty(*sizes),
            optima,
        )
        return optima

    def _other_starts(self, best: np.ndarray, paths: np.ndarray, timing: Timing) -> np.ndarray:
        """Give the starts of the second round.

        One has a weaker drift. The rest differ in an exponent, since a few rows near zero can
        decide Euler's choice of it, and put cliffs between the maxima.
        """
        profile = self.profile
        best = np.where(np.isnan(best), profile.plain_point, best)[:, None]
        points = [best]
        for j in profile.exponents:
            grid = np.tile(OTHER_EXPONENTS, (len(best), 1))
            values = np.hstack([grid, -best[..., j], best[..., j] + [-0.1, 0.1]])
            points.append(best.repeat(values.shape[1], axis=1))
            points[-1][..., j] = values
        starts = profile.solve(np.hstack(points), profile.by_state(paths), timing).points
        starts[:, 0, profile.spec.structure.linear] /= 4
        starts[:, 0] = profile.region.hold(starts[:, 0])
        return starts


@entry(
    OBJECTIVE,
    OBJECTIVE,
    *PATHS,
    STACK,
    INT[::1],
    MATRIX,
    CONSTRAINTS,
    CONSTRAINTS,
    types.boolean,
    SETTINGS,
    WORKSPACE,
    OPTIMA,
)
def _multistart(
    objective: Objective,
    divergence_check: Objective,
    paths: np.ndarray,
    inputs: np.ndarray,
    lag: int,
    starts: np.ndarray,
    restarts: np.ndarray,
    free: np.ndarray,
    constraints: Constraints,
    limits: Constraints,
    is_limited: bool,
    settings: Settings,
    work: Workspace,
    optima: Optima,
) -> None:
    """Climb from each start of each path and from any leaps, and keep each path's best.

    If ``is_limited``, a path's row of ``limits`` becomes the last of the ``constraints``.

    A series has false heights where ``divergence_check``, unless it is just the objective again, is
    positive for any row. Those beat no earlier climb, and get no leaps.
    """
    compact()
    given, last = starts.shape[1], len(constraints.floors) - 1
    for r in range(len(paths)):
        path, best, limit = Path(paths[r], inputs, lag), optima.outcomes[r], limits.normals[r]
        if is_limited:
            copy(constraints.normals[last], limit)
            constraints.floors[last] = limits.floors[r]
        needs_leaps, has_improved = restarts[r] == Restart.ALWAYS.value, False
        for s in range(given + len(LEAPS) * len(free)):
            if s == given and best.status == Status.STALLED.value:
                needs_leaps = restarts[r] != Restart.NEVER.value
            may_leap = has_improved and best.status != Status.DIVERGED.value
            if s < given:
                copy(work.point, starts[r, s])
            elif needs_leaps and may_leap and settings.maxiter > 0:
                direction = optima.basis[r, (s - given) % len(free)]
                leap = LEAPS[(s - given) // len(free)]
                combine(work.point, 1.0, optima.points[r], leap, direction)
            else:
                break
            status, iterations = climb(objective, path, free, constraints, settings, work)

            # Among answers of equal height, a converged one wins.
            is_first, gain = best.status == Status.NO_START.value, work.totals[0]
            gain += 1e-6 if status == Status.CONVERGED.value else 0.0
            gain -= optima.totals[r, 0] + (1e-6 if best.status == Status.CONVERGED.value else 0.0)
            if status == Status.NO_START.value or not (is_first or gain > 1e-8):
                continue
            # A lone, clean climb is left to the check that follows every fit.
            is_contested = needs_leaps or status == Status.STALLED.value or not is_first
            if is_contested and divergence_check.address != objective.address:
                count = work.trial_totals[:1]
                evaluate(divergence_check, path, work.point, count, work.trial_opg[:0])
                status = Status.DIVERGED.value if count[0] else status
            if status == Status.DIVERGED.value and not is_first:
                continue

            has_improved, best.status, best.iterations = True, status, iterations
            best.stiffness = 1 + limits.floors[r] - dot(work.point, limit)
            copy(optima.points[r], work.point)
            copy(optima.totals[r], work.totals)
            copy(optima.multipliers[r], work.multipliers)
            copy_rows(optima.opg[r], work.opg)
            copy_rows(optima.basis[r], work.basis)
