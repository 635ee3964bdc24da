"""The search for the maximum of a likelihood with jumps, where one state is observed exactly.

The estimate is the highest maximum above the floor on the diffusion. Euler's likelihood, which is
quick, finds the maxima, and the true one climbs on from those that may be the highest.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import special

from sdemodels.estimation.jump_floor import Floor
from sdemodels.estimation.plan import AMPLE, FitPlan, plan_for
from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.jumps import fixed_without_jumps, jump_starts
from sdemodels.estimation.starts.profile import Starts
from sdemodels.estimation.verification import in_errors, record_error
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.likelihood.routes import Candidates
from sdemodels.optimiser.records import Optima, Settings, Status
from sdemodels.sample import Timing
from sdemodels.transitions.euler import Euler
from sdemodels.transitions.registry import suits

#: The function that fits a model without jumps.
Maximise = Callable[[FitPlan, np.ndarray, Timing], Optima]

#: When a climb ends that only explores, and Newton's squared step that ends one on a lattice.
EXPLORING, ON_A_LATTICE = Settings(maxiter=80, tolerance=1e-3), 1e-4
#: Maxima of Euler's likelihood may change places if their heights are this near.
RIVALS = 2.0
#: Jumps are evident if a chi-square test would find them at this level. Its true size is larger.
LEVEL = 0.002


def search_jumps(
    plan: FitPlan, paths: np.ndarray, timing: Timing, start: np.ndarray | None, maximise: Maximise
) -> Optima:
    """Fit each path. One with no maximum above the floor is left on it, as stalled."""
    optima, plain = Optima.empty(len(paths), *plan.region.sizes), plan_without_jumps(plan)
    for rows in np.arange(len(paths))[:, None]:
        search = _Search(plan, paths[rows], timing)
        best = search.run(start)
        if plain and plan.settings.maxiter:
            best = search.against(plain, maximise(plain, paths[rows], timing), best)
        optima.put(rows, best)
    return optima


def plan_without_jumps(plan: FitPlan) -> FitPlan | None:
    """Give the plan for the model without jumps, if free parameters can turn them off."""
    spec, approx = plan.spec, plan.routes[-1].likelihood.approx
    form, held = spec.structure.jumps, plan.region.fixed
    if not (form and form.switches and plan.routes[-1].likelihood.sees_jumps):
        return None
    if held.keys() & {*form.switches}:
        return None
    routes = Candidates.of("auto" if approx.is_exact else approx, spec.without_jumps)
    return plan_for(spec.without_jumps, routes, fixed_without_jumps(spec, held), tolerance=AMPLE)


def evident_gain(plan: FitPlan) -> float:
    """Give the rise in the log-likelihood from which a fit has evidence of jumps."""
    form = plan.spec.structure.jumps
    assert form is not None
    return special.chdtri(len({*form.own} - {*plan.region.fixed}), LEVEL) / 2


def is_on_floor(one: Optima) -> bool:
    return bool(one.multipliers[0, -1] > 0)


class _Search:
    """The climbs for one path, which ``paths`` holds as a batch of one."""

    def __init__(self, plan: FitPlan, paths: np.ndarray, timing: Timing) -> None:
        self.plan, self.paths, self.timing = plan, paths, timing
        self.floor, climber = Floor.of(plan.spec, paths[0], timing), plan.routes[0].climber
        self.points = jump_starts(plan.spec, plan.region, paths[0], timing)
        tolerance = ON_A_LATTICE if climber.likelihood.approx.name == "forward" else AMPLE
        params = plan.spec.structure.coordinates.natural(np.nan_to_num(self.points[0]))
        self.climber = Climber(
            climber.likelihood.seeing_pulses(params, timing),
            climber.profile,
            climber.settings._replace(tolerance=tolerance),
        )

    def run(self, start: np.ndarray | None) -> Optima:
        """Give the best of the climbs from the automatic starts and from the user's."""
        plan, found = self.plan, []
        if start is not None:
            point = plan.region.hold(plan.spec.structure.coordinates.working(start))
            found.append(self._finish(point))
        if not found or plan.settings.maxiter:
            found += self._from_automatic_starts()
        best = max(found, key=_rank)
        if is_on_floor(best):
            best.outcomes["status"] = Status.STALLED
        return best

    def against(self, plain: FitPlan, without: Optima, best: Optima) -> Optima:
        """Give the fit without jumps instead, if it is higher or nothing better is a maximum."""
        gain, spec, form = (
            best.llf[0] - without.llf[0],
            self.plan.spec,
            self.plan.spec.structure.jumps,
        )
        assert form is not None
        is_limited = (
            best.ended_as(Status.ITERATION_LIMIT)[0]
            and self.plan.settings.maxiter < EXPLORING.maxiter
        )
        needed = 1e-4 if best.converged[0] or is_limited else evident_gain(self.plan)
        if not (gain < needed and without.converged[0]):
            return best
        params = spec.structure.coordinates.natural(self.points[0])
        params[[spec.names.index(name) for name in plain.spec.names]] = plain.params(without)[0]
        point = spec.structure.coordinates.working(params)
        point[form.switches] = 1e-12 * point[form.switches]
        is_held = np.isin(np.arange(len(point)), form.own)
        off = self._climb(
            self.climber._replace(likelihood=self._likelihood_of(best)), point, is_held
        )
        for j in form.switches:
            normals = spec.structure.normals
            off.multipliers[0, :-1][
                (normals[:, j] > 0) & (np.count_nonzero(normals, axis=1) == 1)
            ] = 1.0
        off.outcomes["is_clear"] = 0
        return off if off.converged[0] else best

    def _from_automatic_starts(self) -> list[Optima]:
        spec, climber = self.plan.spec, self.climber
        if not climber.likelihood.sees_jumps:
            return [self._finish(self.points[0])]
        likelihood = climber.likelihood
        if likelihood.resolution and suits(Euler(), spec):
            likelihood = Likelihood.coarsest(spec, Euler())
        settings = EXPLORING._replace(maxiter=min(EXPLORING.maxiter, climber.settings.maxiter))
        explorer = Climber(likelihood, climber.profile, settings)
        explored = sorted((self._climb(explorer, p) for p in self.points), key=_rank, reverse=True)

        chosen, found = explored[:1], []
        for one in explored[1:] if likelihood is not climber.likelihood else ():
            is_rival = (
                one.converged[0] and not is_on_floor(one) and one.llf > chosen[0].llf - RIVALS
            )
            if is_rival and all(abs(one.llf - other.llf) > 0.02 for other in chosen):
                chosen.append(one)
        found = [self._finish(one.points[0], one) for one in chosen]
        if likelihood is not climber.likelihood and not any(_rank(one)[0] == 2 for one in found):
            # Euler's likelihood has misled, or the true one has no maximum either.
            found.append(self._finish(self.points[0]))
        return found

    def _finish(self, point: np.ndarray, near: Optima | None = None) -> Optima:
        """Climb at a resolution that a finer one confirms. A maximum ``near`` by may show which."""
        climber = self.climber
        if near is not None and near.converged[0] and climber.likelihood.finer():
            near = near.take(np.array([0]))
            near.totals[:] = climber.totals(near.points[:, None], self.paths, self.timing)[:, 0]
            climber = self._fine_enough(climber, near)
        while True:
            one = self._climb(climber, point)
            if one.ended_as(Status.NO_START)[0] or is_on_floor(one):
                return one
            finer = self._fine_enough(climber, one)
            if finer.likelihood.resolution == climber.likelihood.resolution:
                return one
            climber, point = finer, one.points[0]

    def _fine_enough(self, climber: Climber, one: Optima) -> Climber:
        """Refine at a point until that changes little, and record the last change as the error."""
        totals, tolerance = one.totals, climber.likelihood.approx.tolerance
        while likelihood := climber.likelihood.finer():
            finer = climber._replace(likelihood=likelihood)
            better = finer.totals(one.points[:, None], self.paths, self.timing)[:, 0]
            if not np.isfinite(better).all():
                break
            record_error(one, better - totals)
            # Without a maximum, there are no standard errors to measure a shift by.
            shift = in_errors(one, better - totals)[0] if one.converged[0] else 0.0
            if abs(better - totals)[0, 0] < tolerance and not 4 * shift > tolerance:
                break
            climber, totals = finer, better
        return climber

    def _likelihood_of(self, one: Optima) -> Likelihood:
        return self.climber.likelihood._replace(resolution=one.outcome(0).resolution)

    def _climb(
        self, climber: Climber, point: np.ndarray, is_held: np.ndarray | None = None
    ) -> Optima:
        limit = self.floor.limit(point)
        starts = Starts(point[None, None].copy(), np.zeros((1, 1)), np.zeros(1, dtype=bool), limit)
        one = climber.climb(starts, NO_RESTARTS, self.paths, self.timing, is_held=is_held)
        one.outcomes["stiffness"] = 0.0
        can_move = (self.plan.region.free @ limit.normals[0]).any()
        one.multipliers[0, -1] = can_move and self.floor.height(one.points)[0] < 0.02
        return one


def _rank(one: Optima) -> tuple[int, float]:
    """Order fits: those above the floor beat those on it, and then the higher wins."""
    if one.ended_as(Status.NO_START)[0]:
        return 0, 0.0
    return 1 if is_on_floor(one) else 2, one.llf[0] + 0.01 * one.converged[0]
