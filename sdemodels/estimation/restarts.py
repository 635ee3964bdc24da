"""When a fit climbs again from other starts, from where, and which answer it keeps.

A first round climbs from the given starts. Where that may have missed the highest maximum, it goes
on from leaps around the best so far. A second round then tries a weaker drift and other exponents.
A linear model with uncertain states has a search of its own instead, in ``linear_search.py``.
``studies/optimum.py`` measures how often the numbers here suffice.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sdemodels.estimation.doubts import is_doubtful
from sdemodels.estimation.multistart import Restart, Restarts, multistart
from sdemodels.estimation.region import Region
from sdemodels.estimation.starts.grid_search import EXPONENTS
from sdemodels.estimation.starts.profile import EulerProfile, Starts
from sdemodels.estimation.starts.roles import may_cycle
from sdemodels.kernels.threads import Result, interruptibly, per_thread
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.likelihood.routes import remainder_kernel
from sdemodels.optimiser.objective import objective_of
from sdemodels.optimiser.records import (
    Constraints,
    Optima,
    Settings,
    Status,
    Workspace,
)
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.transitions.base import TransitionApprox

#: With fewer transitions than this, even a smooth likelihood may have several maxima.
FEW_ROWS = 100
#: With more than this, a nonlinear filter is too slow to climb from every leap.
MANY_ROWS = 1000
#: The exponents of the second round. They crowd below 1/2, where a boundary changes its nature.
OTHER_EXPONENTS = np.array([*EXPONENTS + 0.05, -0.1, 0.35, 0.4, 0.45, 0.5, 0.9])
#: A slow density is tried on so many of a path's steps before it is computed for all.
LARGEST_STEPS = 8
#: Beyond so many rows of a plain formula, a climb may be long enough to need a thread of its own.
LONG_WORK = 20_000
#: A brief climb takes so many iterations, and so many more for each free parameter.
BRIEF_ITERATIONS, BRIEF_ITERATIONS_EACH = 20, 4


NO_RESTARTS = Restarts(Restart.NEVER.value, Restart.NEVER.value)
IF_STALLED = Restarts(Restart.IF_STALLED.value, Restart.IF_STALLED.value)
IF_ROUGH_OR_STALLED = Restarts(Restart.IF_STALLED.value, Restart.ALWAYS.value)
ALWAYS = Restarts(Restart.ALWAYS.value, Restart.ALWAYS.value)


def is_linear_filter(spec: ModelSpec) -> bool:
    """Say whether the model is linear and Gaussian, with a state that is hidden or noisy."""
    return spec.structure.is_gaussian and bool(spec.hidden or spec.observation.is_noisy)


class RestartPolicy(NamedTuple):
    """Which paths get further starts, for one model and strategy.

    Attributes
    ----------
    always_if_short
        Whether every short sample does, as its start was searched for or rests on stand-ins.
    if_rough
        Whether a long sample does when its transitions are far from Euler's, as a short one does.
    has_far_maxima
        Whether a diffusion of extreme shape, which no series sees, may fit a short sample best.
    cusps
        The exponents at whose zero the skewness changes sign, and the density may have a cusp.
    only_for_far_maxima
        Whether the strategy is too slow for these rounds, and leaves them to ``far_maxima.py``.
    has_own_search
        Whether the search over speeds follows, and takes the place of all restarts.
    has_paces
        Whether the search over a hidden state's paces follows. On a long path it replaces leaps.
    """

    always_if_short: bool
    if_rough: bool
    has_far_maxima: bool
    cusps: tuple[int, ...]
    only_for_far_maxima: bool
    has_own_search: bool
    has_paces: bool = False

    @classmethod
    def of(cls, profile: EulerProfile, approx: TransitionApprox) -> RestartPolicy:
        return cls(
            always_if_short=bool(profile.searched or profile.spec.uncertain),
            if_rough=approx.may_be_multimodal or profile.may_be_multimodal,
            has_far_maxima=bool(profile.exponents) or shapes_diffusion(profile),
            cusps=tuple(profile.exponents) if approx.may_be_multimodal else (),
            only_for_far_maxima=approx.needs_close_start,
            has_own_search=is_linear_filter(profile.spec),
            has_paces=bool(profile.spec.hidden),
        )

    @classmethod
    def never(cls) -> RestartPolicy:
        """Give the policy for a start that another search has already chosen."""
        return cls(
            always_if_short=False,
            if_rough=False,
            has_far_maxima=False,
            cusps=(),
            only_for_far_maxima=True,
            has_own_search=False,
        )

    def expects_far_maxima(self, n: int) -> bool:
        return self.has_far_maxima and n < FEW_ROWS / 2

    def first_round(self, n: int) -> Restarts:
        """Say which samples of ``n`` transitions get further starts."""
        if self.has_own_search or self.only_for_far_maxima or (self.has_paces and n > MANY_ROWS):
            return NO_RESTARTS
        if n < FEW_ROWS and self.always_if_short:
            return ALWAYS
        return IF_ROUGH_OR_STALLED if n < FEW_ROWS or self.if_rough else IF_STALLED

    def second_round(self, optima: Optima) -> np.ndarray:
        """Find the paths that the first round has left in doubt, or near a cusp."""
        in_doubt = optima.outcomes["is_doubtful"]
        for j in self.cusps:
            variance = (optima.basis[:, :, j] ** 2).sum(axis=1)
            is_near = optima.points[:, j] ** 2 < variance
            in_doubt = in_doubt | (is_near & ~optima.ended_as(Status.DIVERGED))
        return in_doubt.nonzero()[0]


class Climber(NamedTuple):
    """A likelihood to maximise over the region of an Euler profile, and when a climb ends.

    The parameters that are ``held`` keep their starts in every climb.
    """

    likelihood: Likelihood
    profile: EulerProfile
    settings: Settings
    held: tuple[int, ...] = ()

    def search(
        self, policy: RestartPolicy, starts: Starts, paths: np.ndarray, timing: Timing
    ) -> Optima:
        """Climb from the starts, and from more wherever the policy expects a higher maximum."""
        restarts = policy.first_round(timing.n)
        if policy.has_own_search:
            return self._before_own_search(starts, paths, timing)
        optima = self.climb(starts, restarts, paths, timing)
        if self.settings.maxiter and len(again := policy.second_round(optima)):
            best, some = optima.take(again), paths[again]
            others = starts.take(again)._replace(
                points=self.other_starts(best.points, some, timing)
            )
            optima.put(again, self.climb(others, restarts, some, timing, best))
        return optima

    def standing(self) -> Climber:
        """Give the climber that only measures its starts."""
        return self._replace(settings=self.settings._replace(maxiter=0))

    def brief(self) -> Climber:
        """Give the climber that gives up once it has taken longer than a clear maximum needs."""
        limit = BRIEF_ITERATIONS + BRIEF_ITERATIONS_EACH * len(self.profile.region.free)
        maxiter = min(self.settings.maxiter, limit)
        return self._replace(settings=self.settings._replace(maxiter=maxiter))

    def climb(
        self,
        starts: Starts,
        restarts: Restarts,
        paths: np.ndarray,
        timing: Timing,
        optima: Optima | None = None,
        is_held: np.ndarray | None = None,
    ) -> Optima:
        """Run one round from the starts, to beat any earlier ``optima``.

        A parameter that ``is_held`` keeps its start, and has no direction in the answer's basis.
        """
        likelihood, region = self.likelihood, self.profile.region
        if self.held:
            is_held = np.isin(np.arange(starts.points.shape[-1]), self.held)
        free = region.free if is_held is None else region.free * ~is_held[region.estimated, None]
        if optima is None:
            optima = Optima.empty(len(paths), *region.sizes)
        if self._is_hopeless(starts.points, paths, timing):
            optima.outcomes["resolution"] = likelihood.resolution
            return optima
        settings = starts.points.shape[-1], timing.steps, likelihood.resolution
        kernel = likelihood.kernel(timing, gradient=True)
        remainder = remainder_kernel(likelihood, timing) if likelihood.approx.is_series else None

        def run() -> None:
            objective = objective_of(kernel, *settings)
            multistart(
                objective,
                objective_of(remainder, *settings) if remainder else objective,
                paths,
                timing.inputs,
                timing.lag,
                starts.points,
                starts.is_rough,
                restarts,
                starts.limits,
                likelihood.approx.short_steps or likelihood.sees_jumps,
                free,
                *_working_space(region),
                self.settings,
                optima,
            )

        self._attend(run, paths, timing)
        return optima

    def totals(self, points: np.ndarray, paths: np.ndarray, timing: Timing) -> np.ndarray:
        """Give the likelihood's totals, in a way that Ctrl-C can stop if they are slow."""
        if self._is_hopeless(points, paths, timing):
            return np.full((*points.shape[:2], 1 + points.shape[2]), np.nan)
        return self._attend(partial(self.likelihood.totals, points, paths, timing), paths, timing)

    def _before_own_search(self, starts: Starts, paths: np.ndarray, timing: Timing) -> Optima:
        """Climb no further than is needed to see whether the search over speeds must follow."""
        if may_cycle(self.profile.spec):  # It always must, so the starts are only ranked.
            return self.standing().climb(starts, NO_RESTARTS, paths, timing)
        brief, first = self.brief(), starts._replace(points=starts.points[:, :1].copy())
        optima = brief.climb(first, NO_RESTARTS, paths, timing)
        is_searched = is_doubtful(self.profile, optima) & ~optima.ended_as(Status.NO_START)
        if starts.points.shape[1] > 1 and len(rows := np.flatnonzero(~is_searched)):
            others = starts.take(rows)._replace(points=starts.points[rows, 1:].copy())
            best = brief.climb(others, NO_RESTARTS, paths[rows], timing, optima.take(rows))
            optima.put(rows, best)
        return optima

    def _is_hopeless(self, points: np.ndarray, paths: np.ndarray, timing: Timing) -> bool:
        """Say whether a slow density fails at every point on the paths' largest steps alone.

        One outlier can defeat every resolution, and all the other rows need not be computed to
        learn that.
        """
        likelihood = self.likelihood
        if (
            not likelihood.approx.needs_close_start
            or likelihood.spec.uncertain
            or timing.n < FEW_ROWS
        ):
            return False
        for some, path in zip(points, paths, strict=True):
            sizes = abs(path[0, timing.lag :] - path[0, : timing.n])
            few, pairs = timing.select(path[None], np.argsort(sizes)[-LARGEST_STEPS:])
            if np.isfinite(likelihood.totals(some[None], pairs, few)[..., 0]).any():
                return False
        return True

    def _attend(self, work: Callable[[], Result], paths: np.ndarray, timing: Timing) -> Result:
        likelihood = self.likelihood
        size = likelihood.cost * max(likelihood.resolution, 1) * timing.n * len(paths)
        # A strategy that needs a close start is slow even on a few rows.
        is_long = size > LONG_WORK or likelihood.approx.needs_close_start
        return interruptibly(work) if is_long else work()

    def other_starts(self, best: np.ndarray, paths: np.ndarray, timing: Timing) -> np.ndarray:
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


def shapes_diffusion(profile: EulerProfile) -> bool:
    """Say whether several parameters give one state's diffusion its shape."""
    structure = profile.spec.structure
    shapers = {*profile.searched} - {*structure.in_drift}
    return profile.spec.is_one_exact_state and bool(structure.volatile) and len(shapers) > 1


@per_thread
def _working_space(region: Region) -> tuple[Constraints, Workspace]:
    normals, floors = region.constraints
    return Constraints(normals.copy(), floors.copy()), Workspace.empty(*region.sizes)
