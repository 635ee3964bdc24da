"""The search for a maximum on the grid, whose passes are too dear for the usual restarts.

A fit climbs from its likeliest start, and tries others only if that leaves a doubt. For an affine
volatility, the quadrature filter does that exploring instead. The grid is
then refined at the estimate until a finer one changes nothing.
"""

import math

import numpy as np

from sdemodels.estimation.doubts import is_doubtful
from sdemodels.estimation.nonlinear_search import at_paces, search_paces
from sdemodels.estimation.polish import polish
from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.measured import scattered
from sdemodels.estimation.starts.profile import Starts
from sdemodels.grids.form import form_of
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.optimiser.records import Optima, Settings, Status
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.parameters import Role
from sdemodels.transitions.quadrature_filter import QuadratureFilter
from sdemodels.transitions.registry import suits

#: Newton's squared step, in standard errors, at which a climb ends. That step is still taken.
NEAR_ENOUGH = 1e-4
#: The jumps in the log-likelihood where the grid gains a node or leaves out a move.
ROUGHNESS = 1e-6
#: The points that are scattered where the usual starts may mislead, and the further climbs.
SCATTERED, FURTHER_CLIMBS = 24, 2
#: After refining, the curvature that is known serves for a step of so many standard errors.
NEARBY = 0.3
GUIDE, GUIDING = QuadratureFilter(7), Settings(maxiter=60, tolerance=1e-3)


def search_grid(
    climber: Climber, starts: Starts, paths: np.ndarray, timing: Timing, start: np.ndarray | None
) -> Optima:
    """Fit each path from its automatic starts, or from the parameters ``start`` if likelier."""
    tolerance = max(climber.settings.tolerance, NEAR_ENOUGH)
    settings = climber.settings._replace(tolerance=tolerance, roughness=ROUGHNESS)
    climber = climber._replace(settings=settings)
    optima = Optima.empty(len(paths), *climber.profile.region.sizes)
    for rows in np.arange(len(paths))[:, None]:
        search = _Search(climber, starts.take(rows), paths[rows], timing)
        optima.put(rows, search.refined(search.highest(start)))
    return optima


def _has_guide(spec: ModelSpec) -> bool:
    """Say whether the quadrature filter is both quick and near the truth."""
    return bool(form_of(spec).link) and spec.structure.is_affine and suits(GUIDE, spec)


class _Search:
    """The search on one path."""

    def __init__(self, climber: Climber, starts: Starts, path: np.ndarray, timing: Timing) -> None:
        self.climber, self.starts, self.path, self.timing = climber, starts, path, timing
        self.profile, self.spec = climber.profile, climber.profile.spec

    def highest(self, start: np.ndarray | None) -> Optima:
        """Find the highest maximum on the coarsest grid.

        A given start is that of a refit, which is near its maximum unless the climb fails.
        """
        points, may_move = self.starts.points[0], self.climber.settings.maxiter > 0
        if start is not None:
            given = self.profile.region.hold(self.spec.structure.coordinates.working(start))
            points = np.vstack([given, points]) if may_move else given[None]
        if has_guide := may_move and _has_guide(self.spec):
            guided = self._guided(points, is_thorough=start is None)
            points = guided if start is None else np.vstack([points[:1], guided])
        elif start is None and self._shows_only_a_spread():
            points = np.vstack([points, self._scattered()])
        points = points[np.isfinite(points).all(axis=1)]
        if len(points) > 1:
            points = self._ranked(points)
        best = self._climb(points[:1])
        if has_guide:
            is_settled = np.isfinite(best.llf[0])
        else:
            is_settled = best.converged[0] if start is not None else not self._is_doubtful(best)
        if may_move and self.profile.region.estimated and not is_settled:
            others = [points[1:], self._scattered()]
            if self.spec.hidden:
                others.append(at_paces(self.profile, self.starts.points[0, 0])[1:])
            others = [self._ranked(np.vstack(others))[:FURTHER_CLIMBS], self._without_noise(best)]
            best = self._climb(np.vstack(others), best)
        polish(self.climber, best, self.path, self.timing)
        return best

    def refined(self, best: Optima) -> Optima:
        """Move to finer grids until the next changes nothing, and record that last difference."""
        llf_error = estimate_error = np.nan
        while np.isfinite(best.llf[0]) and (finer := self.climber.likelihood.finer()):
            better = self.climber._replace(likelihood=finer)
            totals = better.totals(best.points[:, None], self.path, self.timing)[0, 0]
            if not np.isfinite(totals).all():
                break
            change, tolerance = totals - best.totals[0], finer.approx.tolerance
            llf_error, estimate_error = change[0], math.hypot(*self._newton(best, change))
            # Where the likelihood is nearly flat, its curvature is no measure of a shift.
            is_shifted = 2 * estimate_error > tolerance and not self._is_flat(best)
            if abs(llf_error) < tolerance and not is_shifted:
                break
            self.climber, best.totals[0] = better, totals
            best.outcomes["resolution"] = finer.resolution
            if self.climber.settings.maxiter and not self._step(best):
                best = self._climb(best.points)
        best.outcomes["llf_error"], best.outcomes["estimate_error"] = llf_error, estimate_error
        if np.isnan(llf_error) and self.climber.likelihood.finer() and best.converged[0]:
            best.outcomes["status"] = Status.STALLED  # Nothing confirms the coarsest grid.
        return best

    def _newton(self, best: Optima, totals: np.ndarray) -> np.ndarray:
        """Give Newton's step for a score, in standard errors, along any bounds that hold."""
        step, normals = best.basis[0] @ totals[1:], self.profile.region.constraints.normals
        across = best.basis[0] @ normals[best.multipliers[0] > 0].T
        if not (across.size and np.isfinite(across).all()):
            return step
        return step - across @ np.linalg.lstsq(across, step)[0]

    def _is_flat(self, best: Optima) -> bool:
        return not best.converged[0] or self._is_doubtful(best)

    def _guided(self, points: np.ndarray, *, is_thorough: bool) -> np.ndarray:
        """Give the quadrature filter's maximum, which is a fraction of a standard error away."""
        guide = Climber(Likelihood.coarsest(self.spec, GUIDE), self.profile, GUIDING)
        starts = self.starts._replace(points=np.ascontiguousarray(points[None]))
        found = guide.climb(starts, NO_RESTARTS, self.path, self.timing)
        if is_thorough:
            search_paces(guide, found, self.path, self.timing)
        return found.points

    def _step(self, best: Optima) -> bool:
        """Take Newton's step by a coarser grid's curvature, in place. Say whether that will do."""
        step, (normals, floors) = (
            self._newton(best, best.totals[0]),
            self.profile.region.constraints,
        )
        if step @ step < NEAR_ENOUGH:
            return True
        point = best.points[0] + step @ best.basis[0]
        if not (best.converged[0] and step @ step < NEARBY**2 and (normals @ point > floors).all()):
            return False
        totals = self.climber.totals(point[None, None], self.path, self.timing)[0, 0]
        if not totals[0] > best.llf[0]:
            return False
        best.points[0], best.totals[0] = point, totals
        step = self._newton(best, totals)
        return bool(step @ step < NEAR_ENOUGH)

    def _climb(self, points: np.ndarray, to_beat: Optima | None = None) -> Optima:
        starts = self.starts._replace(points=np.ascontiguousarray(points[None]))
        climber = self.climber if to_beat is None else self.climber.brief()
        best = climber.climb(starts, NO_RESTARTS, self.path, self.timing, to_beat)
        is_cut_short = to_beat is not None and best.ended_as(Status.ITERATION_LIMIT)[0]
        if is_cut_short and climber.settings.maxiter < self.climber.settings.maxiter:
            return self._climb(best.points)
        return best

    def _ranked(self, points: np.ndarray) -> np.ndarray:
        """Give the points that have a likelihood, the highest first."""
        likelihood = self.climber.likelihood
        heights = likelihood.totals(points[None], self.path, self.timing, gradient=False)[0, :, 0]
        return points[np.argsort(-heights)[: np.count_nonzero(np.isfinite(heights))]]

    def _scattered(self) -> np.ndarray:
        return scattered(self.profile, self.path[0], self.timing, SCATTERED)

    def _without_noise(self, best: Optima) -> np.ndarray:
        """Give a start for each measurement error at zero, which often marks its own maximum."""
        noises = self.spec.parameters.with_role(Role.NOISE)
        noises = [j for j in noises if j in self.profile.region.estimated]
        points = np.repeat(self.starts.points[0, :1], len(noises), axis=0)
        points[np.arange(len(noises)), noises] = 0.0
        return points[: 0 if best.multipliers.any() else None]

    def _is_doubtful(self, best: Optima) -> bool:
        return bool(is_doubtful(self.profile, best)[0])

    def _shows_only_a_spread(self) -> bool:
        """Say whether no column's mean shows the state, as the usual starts need one to."""
        form = form_of(self.spec)
        return not form.link and all(sight.slope == "0" for sight in form.sights)
