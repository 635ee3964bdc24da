"""The search for a maximum on the grid, whose passes are too slow for the usual restarts.

A fit climbs from its likeliest start, and tries others only if that leaves a doubt. For an affine
volatility, the quadrature filter does that exploring instead. The grid is then refined at the
estimate until a finer one changes nothing.
"""

import numpy as np

from sdemodels.estimation.grid_climb import NEAR_ENOUGH, ROUGHNESS, GridClimb
from sdemodels.estimation.grid_locations import located_among_data, located_beside_data
from sdemodels.estimation.grid_refining import Refinement
from sdemodels.estimation.limit_laws import INFINITE, SHORT_OF_LIMIT, at_limits
from sdemodels.estimation.nonlinear_search import search_paces
from sdemodels.estimation.polish import polish
from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.automatic import euler_starts
from sdemodels.estimation.starts.dispersions import shared_starts
from sdemodels.estimation.starts.inversion import inverted_starts
from sdemodels.estimation.starts.measured import scattered
from sdemodels.estimation.starts.paces import at_paces
from sdemodels.estimation.starts.profile import Starts
from sdemodels.estimation.starts.roles import varied
from sdemodels.grids.form import form_of
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.optimiser.climb import HEIGHT_ONLY
from sdemodels.optimiser.records import Optima, Settings
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.parameters import Role
from sdemodels.transitions.quadrature_filter import QuadratureFilter
from sdemodels.transitions.registry import suits

#: The points that are scattered where the usual starts may mislead, and the further climbs.
SCATTERED, FURTHER_CLIMBS = 24, 2
#: A grid whose log-likelihood is off by this much may also have its maximum in the wrong place.
MISLEADING = 0.1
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
        best = search.highest(start)
        refinement = Refinement(climber, search.starts, search.path, timing)
        refinement.is_held = search.is_held
        optima.put(rows, refinement.refined(best))
    return optima


def neighbouring_top(
    climber: Climber,
    resolution: int,
    path: np.ndarray,
    timing: Timing,
    starts: np.ndarray,
    enough: float,
) -> Optima:
    """Find only the height of a maximum, from the ``starts`` that a profile's other points suggest.

    It climbs from the first. Unless that reaches a height of ``enough``, it climbs again from the
    likeliest of the others and the automatic ones, if that is likelier than the first. The coarsest
    grid climbs, as the height hardly depends on where it ends. The fit's own ``resolution`` then
    measures that height, and climbs on if it differs much.
    """
    settings = climber.settings._replace(tolerance=HEIGHT_ONLY, roughness=ROUGHNESS)
    automatic = euler_starts(climber.profile, path, timing)
    search = _Search(climber._replace(settings=settings).brief(), automatic, path, timing)
    finer = _Search(
        search.climber._replace(likelihood=climber.likelihood._replace(resolution=resolution)),
        automatic,
        path,
        timing,
    )

    def top_from(point: np.ndarray) -> Optima:
        top = search.climb(point[None])
        if resolution == climber.likelihood.resolution or not np.isfinite(top.llf[0]):
            return top
        height = finer.heights(top.points)[0]
        if height < enough and abs(height - top.llf[0]) > MISLEADING:
            # A coarse grid that is too high may have a false peak, whose curvature is no guide.
            gain = finer.promised_gain(top) if height > top.llf[0] else np.inf
            if not gain < MISLEADING:
                return finer.climb(top.points)
            height += gain
        top.llf[0] = height
        return top

    first, *others = (search.held(start) for start in starts)
    best = top_from(first)
    if not best.llf[0] > enough:
        for point in search.ranked(np.vstack([first, *others, automatic.points[0]]))[:1]:
            if (point != first).any() and not (rival := top_from(point)).llf[0] <= best.llf[0]:
                best = rival if np.isfinite(rival.llf[0]) else best
    return best


def _has_guide(spec: ModelSpec) -> bool:
    """Say whether the quadrature filter is both quick and near the truth."""
    return bool(form_of(spec).link) and spec.structure.is_affine and suits(GUIDE, spec)


class _Search(GridClimb):
    """The search on one path."""

    def highest(self, start: np.ndarray | None) -> Optima:
        """Find the highest maximum on the coarsest grid.

        A given start is that of a refit, which is near its maximum unless the climb fails.
        """
        points, may_move = self.starts.points[0], self.climber.settings.maxiter > 0
        if start is not None:
            given = self.held(start)
            points = np.vstack([given, points]) if may_move else given[None]
        shared = points[:0]
        if may_move and start is None and not self.spec.observation.direct:
            shared = self.ranked(shared_starts(self.profile, points, self.path[0], self.timing))
            points = np.vstack([points, shared[:1]])
        if has_guide := may_move and _has_guide(self.spec):
            guided = self._guided(points, is_thorough=start is None)
            points = guided if start is None else np.vstack([points[:1], guided])
        elif start is None and self._shows_only_a_spread():
            points = np.vstack([points, self._scattered()])
        points = points[np.isfinite(points).all(axis=1)]
        if len(points) > 1:
            points = self.ranked(points)
        best = self.climb(points[:1])
        if has_guide:
            is_settled = np.isfinite(best.llf[0])
        else:
            is_settled = best.converged[0] if start is not None else not self.is_doubtful(best)
        if may_move and self.profile.region.estimated and not is_settled:
            others = [points[1:], self._scattered()]
            if self.spec.hidden:
                others.append(at_paces(self.profile, self.starts.points[0, 0])[1:])
            others = [self.ranked(np.vstack(others))[:FURTHER_CLIMBS], self._without_noise(best)]
            others.append(located_among_data(self))
            others.append(shared[(shared != points[:1, None]).any(axis=-1).all(axis=0)][:1])
            best = self.climb(np.vstack(others), best)
            if len(beside := located_beside_data(self, best)):
                best = self.climb(beside, best)
        if may_move and start is None and self.profile.region.estimated and self._has_branches():
            branches = inverted_starts(self.profile, best.points, self.path[0], self.timing)
            best = self.climb(branches, best) if len(branches) else best
        if may_move and self._runaways(best):
            best = self._back_from_limit(best)
        if may_move and (runaways := self._runaways(best)):
            params = self.spec.structure.coordinates.natural(best.points[0])
            self.is_held[runaways], params[runaways] = True, INFINITE
            return self.climb(self.held(params)[None])
        polish(self.climber, best, self.path, self.timing)
        return best

    def promised_gain(self, top: Optima) -> float:
        """Give the rise that Newton's step promises on this grid, from another's maximum."""
        score = self.climber.totals(top.points[:, None], self.path, self.timing)[0, 0, 1:]
        return float(np.sum((self.basis(top) @ score) ** 2) / 2)

    def _runaways(self, best: Optima) -> list[int]:
        """List the free parameters that are on their way to infinity."""
        params = self.spec.structure.coordinates.natural(best.points[0])
        return [j for j in at_limits(self.spec, params) if j in self.profile.region.estimated]

    def _back_from_limit(self, best: Optima) -> Optima:
        """Climb from any higher point nearby, as the way to a limit is too flat to show a slope."""
        coordinates = self.spec.structure.coordinates
        params = coordinates.natural(best.points[0])
        trials = np.vstack([varied(params, j, SHORT_OF_LIMIT) for j in self._runaways(best)])
        points = coordinates.working(trials)
        heights = np.nan_to_num(self.heights(points), nan=-np.inf)
        if heights.max() < best.llf[0] + ROUGHNESS:
            return best
        return self.climb(points[[heights.argmax()]], best)

    def _guided(self, points: np.ndarray, *, is_thorough: bool) -> np.ndarray:
        """Give the quadrature filter's maximum, which is a fraction of a standard error away."""
        guide = Climber(Likelihood.coarsest(self.spec, GUIDE), self.profile, GUIDING)
        starts = self.starts._replace(points=np.ascontiguousarray(points[None]))
        found = guide.climb(starts, NO_RESTARTS, self.path, self.timing)
        if is_thorough:
            search_paces(guide, found, self.path, self.timing)
        return found.points

    def _scattered(self) -> np.ndarray:
        return scattered(self.profile, self.path[0], self.timing, SCATTERED)

    def _without_noise(self, best: Optima) -> np.ndarray:
        """Give a start for each measurement error at zero, which often marks its own maximum."""
        noises = self.spec.parameters.with_role(Role.NOISE)
        noises = [j for j in noises if j in self.profile.region.estimated]
        points = np.repeat(self.starts.points[0, :1], len(noises), axis=0)
        points[np.arange(len(noises)), noises] = 0.0
        return points[: 0 if best.multipliers.any() else None]

    def _has_branches(self) -> bool:
        """Say whether the columns' means may turn, so that each side has its own maximum."""
        slopes = [sight for sight in form_of(self.spec).sights if sight.slope != "0"]
        return bool(slopes) and not any(sight.is_monotone for sight in slopes)

    def _shows_only_a_spread(self) -> bool:
        """Say whether no column's mean shows the state, as the usual starts need one to."""
        form = form_of(self.spec)
        return not form.link and all(sight.slope == "0" for sight in form.sights)
