"""When a fit climbs again from other starts, from where, and which answer it keeps.

A first round climbs from the given starts. Where that may have missed the highest maximum, it goes
on from leaps around the best so far. A second round then tries a weaker drift and other exponents.
If a hidden state may cycle, or has all but dropped out of the fit, a third tries other speeds.
``studies/optimum.py`` measures how often the numbers here suffice.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sdemodels.estimation.multistart import Restart, Restarts, multistart
from sdemodels.estimation.region import Region
from sdemodels.estimation.starts.grid_search import EXPONENTS
from sdemodels.estimation.starts.profile import EulerProfile, Starts
from sdemodels.estimation.starts.speeds import SpeedSearch, may_cycle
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
from sdemodels.transitions.base import TransitionApprox

#: With fewer transitions than this, even a smooth likelihood may have several maxima.
FEW_ROWS = 100
#: The exponents of the second round. They crowd below 1/2, where a boundary changes its nature.
OTHER_EXPONENTS = np.array([*EXPONENTS + 0.05, -0.1, 0.35, 0.4, 0.45, 0.5, 0.9])
#: A ridge without a maximum must rise this far above a true maximum to replace it.
RIDGE = 0.02
#: Two maxima whose heights differ by less than this may be aliases of each other.
ALIAS = 1e-5
#: A slow density is tried on so many of a path's steps before it is computed for all.
LARGEST_STEPS = 8
#: Beyond so many rows of a plain formula, a climb may be long enough to need a thread of its own.
LONG_WORK = 20_000


NO_RESTARTS = Restarts(Restart.NEVER.value, Restart.NEVER.value)
IF_STALLED = Restarts(Restart.IF_STALLED.value, Restart.IF_STALLED.value)
IF_ROUGH_OR_STALLED = Restarts(Restart.IF_STALLED.value, Restart.ALWAYS.value)
ALWAYS = Restarts(Restart.ALWAYS.value, Restart.ALWAYS.value)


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
    has_hidden_linear_state
        Whether a third round may be needed. Other filters are too slow for its far starts.
    may_cycle
        Whether it is always needed, because each frequency of a cycle may have its own maximum.
    volatilities, rates
        The free coordinates that are logarithms of volatilities, and the drift's positive ones.
    """

    always_if_short: bool
    if_rough: bool
    has_far_maxima: bool
    cusps: tuple[int, ...]
    only_for_far_maxima: bool
    has_hidden_linear_state: bool
    may_cycle: bool
    volatilities: tuple[int, ...]
    rates: tuple[int, ...]

    @classmethod
    def of(cls, profile: EulerProfile, approx: TransitionApprox) -> RestartPolicy:
        return cls(
            always_if_short=bool(profile.searched or profile.spec.uncertain),
            if_rough=approx.may_be_multimodal or profile.may_be_multimodal,
            has_far_maxima=bool(profile.exponents) or shapes_diffusion(profile),
            cusps=tuple(profile.exponents) if approx.may_be_multimodal else (),
            only_for_far_maxima=approx.needs_close_start,
            has_hidden_linear_state=bool(profile.spec.hidden)
            and profile.spec.structure.is_gaussian,
            may_cycle=may_cycle(profile.spec),
            volatilities=tuple(j for j in profile.region.estimated if profile.is_logged(j)),
            rates=tuple(
                j
                for j in profile.region.estimated
                if j in profile.spec.structure.in_drift and profile.bounds(j).low == 0
            ),
        )

    def expects_far_maxima(self, n: int) -> bool:
        return self.has_far_maxima and n < FEW_ROWS / 2

    def first_round(self, n: int) -> Restarts:
        """Say which samples of ``n`` transitions get further starts."""
        if self.only_for_far_maxima:
            return NO_RESTARTS
        if n < FEW_ROWS and self.always_if_short:
            return ALWAYS
        return IF_ROUGH_OR_STALLED if n < FEW_ROWS or self.if_rough else IF_STALLED

    def second_round(self, optima: Optima) -> np.ndarray:
        """Find the paths that the first round has left in doubt, or near a cusp."""
        is_doubtful = optima.outcomes["is_doubtful"]
        for j in self.cusps:
            variance = (optima.basis[:, :, j] ** 2).sum(axis=1)
            is_near = optima.points[:, j] ** 2 < variance
            is_doubtful = is_doubtful | (is_near & ~optima.ended_as(Status.DIVERGED))
        return is_doubtful.nonzero()[0]

    def third_round(self, optima: Optima) -> np.ndarray:
        """Find the paths whose fit has a state too fast or too quiet for its volatility to show.

        The likelihood is flat there, so no climb and no leap comes back. A rate within one
        standard error of zero is a sign of other maxima too.
        """
        variances = (optima.basis[:, :, self.volatilities] ** 2).sum(axis=1)
        is_clear = ((variances > 0) & (variances < 1)).all(axis=1)
        variances = (optima.basis[:, :, self.rates] ** 2).sum(axis=1)
        is_clear &= (variances < optima.points[:, self.rates] ** 2).all(axis=1)
        return np.flatnonzero(self.may_cycle | ~is_clear | (optima.outcomes["is_clear"] == 0))


class Climber(NamedTuple):
    """A likelihood to maximise over the region of an Euler profile, and when a climb ends."""

    likelihood: Likelihood
    profile: EulerProfile
    settings: Settings

    def search(
        self, policy: RestartPolicy, starts: Starts, paths: np.ndarray, timing: Timing
    ) -> Optima:
        """Climb from the starts, and from more wherever the policy expects a higher maximum."""
        restarts = policy.first_round(timing.n)
        optima = self.climb(starts, restarts, paths, timing)
        if self.settings.maxiter and len(again := policy.second_round(optima)):
            best, some = optima.take(again), paths[again]
            others = starts.take(again)._replace(
                points=self.other_starts(best.points, some, timing)
            )
            optima.put(again, self.climb(others, restarts, some, timing, best))
        has_third_round = self.settings.maxiter and policy.has_hidden_linear_state
        if has_third_round and len(again := policy.third_round(optima)):
            best, some = optima.take(again), paths[again]
            others = self._at_other_speeds(starts.take(again), best.points, some, timing)
            to_beat = optima.take(again)
            if policy.may_cycle:  # A fast cycle may be an alias of one of these slower ones.
                to_beat.totals[:, 0] -= ALIAS
            found = self.climb(others, NO_RESTARTS, some, timing, to_beat)
            is_better = found.converged | ~best.converged | (found.llf > best.llf + RIDGE)
            is_better &= (found.points != best.points).any(axis=1)
            optima.put(again[is_better], found.take(is_better))
        return optima

    def climb(
        self,
        starts: Starts,
        restarts: Restarts,
        paths: np.ndarray,
        timing: Timing,
        optima: Optima | None = None,
    ) -> Optima:
        """Run one round from the starts, to beat any earlier ``optima``."""
        likelihood, region = self.likelihood, self.profile.region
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
                likelihood.approx.short_steps,
                region.free,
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

    def _at_other_speeds(
        self, starts: Starts, best: np.ndarray, paths: np.ndarray, timing: Timing
    ) -> Starts:
        """Give the starts of the third round."""
        firsts = np.where(
            np.isnan(starts.points[:, 0]), self.profile.plain_point, starts.points[:, 0]
        )
        searches = (SpeedSearch(self.profile, self.totals, path, timing) for path in paths)
        points = map(SpeedSearch.candidates, searches, firsts, best)
        return starts._replace(points=np.array(list(points)))


def shapes_diffusion(profile: EulerProfile) -> bool:
    """Say whether several parameters give one state's diffusion its shape."""
    structure = profile.spec.structure
    shapers = {*profile.searched} - {*structure.in_drift}
    return profile.spec.is_one_exact_state and bool(structure.volatile) and len(shapers) > 1


@per_thread
def _working_space(region: Region) -> tuple[Constraints, Workspace]:
    normals, floors = region.constraints
    return Constraints(normals.copy(), floors.copy()), Workspace.empty(*region.sizes)
