"""The search for the maximum of a panel.

It climbs from the start that the principal components give, and from other shapes of the loadings
if that leaves any doubt. A column whose noise is near zero is an *anchor*: the states are read off
it, and each choice of anchors has a maximum of its own. So other choices are tried too, and so is
a curve that gives up one of its ends to fit the rest more closely.
"""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from sdemodels.estimation.curvature import Surface
from sdemodels.estimation.factor_order import in_order
from sdemodels.estimation.intercepts import intercept_form
from sdemodels.estimation.polish import polish
from sdemodels.estimation.region import region_of
from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.minimum_distance import MinimumDistance
from sdemodels.estimation.starts.profile import Starts, profile_for
from sdemodels.optimiser.records import Optima, Settings, Status
from sdemodels.panels.tables import KNEE_OFFSET
from sdemodels.sample import Timing
from sdemodels.specification.parameters import Role

#: Below this share of the usual variance, a noise moves in plain steps, and above it by factors.
KNEE = 1e-3
#: The iterations after which a climb renews its coordinates.
BOUT = 75
#: The further shapes that a doubtful fit tries.
OTHER_SHAPES = 6
#: A column is fitted well, and is given up, at these multiples of the median variance.
WELL_FITTED, GIVEN_UP = 3.0, 400.0
#: A noise is an anchor if its variance is below this share of the median one.
ANCHOR = 0.1
#: An anchor may move to any of so many columns, those with the least noise.
CANDIDATES = 8
#: The steps of the EM algorithm that fit the other noises to a new choice of anchors.
EM_STEPS = 4
#: A choice of anchors is climbed if those steps leave it within so much an entry of the best fit.
WITHIN_REACH = 0.1
#: The most choices that are climbed from one maximum.
MOST_CHOICES = 3
#: Newton's squared step, in standard errors, at which a rough climb ends.
ROUGH = 0.1
#: Two maxima whose heights differ by less than this are the same.
TIE = 1e-3


def search_panels(
    climber: Climber, paths: np.ndarray, timing: Timing, start: np.ndarray | None
) -> Optima:
    """Fit each path from its own automatic starts, and from the parameters ``start`` too."""
    optima = Optima.empty(len(paths), *climber.profile.region.sizes)
    for row, path in enumerate(paths):
        optima.put(np.array([row]), PanelSearch(climber, path, timing).best(start))
    polish(climber, optima, paths, timing)
    return optima


class PanelSearch:
    """The search for one path. Its methods take and give points in working coordinates."""

    def __init__(self, climber: Climber, path: np.ndarray, timing: Timing) -> None:
        self.climber, self.surface = climber, Surface(climber.likelihood, path, timing)
        self.spec, self.region = climber.likelihood.spec, climber.profile.region
        self.noises = self.spec.parameters.with_role(Role.NOISE)
        self.entries = (~np.isnan(path[:, timing.lag :])).sum(axis=1)

    def best(self, start: np.ndarray | None) -> Optima:
        """Find the highest maximum."""
        spec, region, (_, path, timing) = self.spec, self.region, self.surface
        best = Optima.empty(1, *region.sizes)
        if start is not None:
            best = self.climb(region.hold(spec.structure.coordinates.working(start)))
        if start is not None and not self.climber.settings.maxiter:
            return best
        distance = MinimumDistance(spec, region, path, timing)
        first, *others = distance.shapes()
        best = _higher(best, self.climb(distance.solve(first)))
        if not self.climber.settings.maxiter:
            return best
        for shape in others[:OTHER_SHAPES] if self.is_doubtful(best) else ():
            best = self.challenge(best, distance.solve(shape))
        if best.ended_as(Status.NO_START)[0]:
            return best
        for point in self.without_an_end(best.points[0]):
            best = self.challenge(best, point)
        best = self.with_best_anchors(best)
        ordered = in_order(self.surface, region, best.points[0])
        if best.ended_as(Status.ITERATION_LIMIT)[0] or not np.array_equal(ordered, best.points[0]):
            return self.climb(ordered)
        return best

    def is_doubtful(self, found: Optima) -> bool:
        """Say whether loadings of another shape may fit better."""
        has_bounded_factors = bool(self.spec.structure.volatile) and len(self.spec.states) > 1
        has_few_columns = len(self.entries) <= 2 * len(self.spec.states)
        return has_bounded_factors or has_few_columns or not found.are_all_clear

    def challenge(self, best: Optima, point: np.ndarray) -> Optima:
        """Climb roughly from another point, and finish only a climb that may beat the best."""
        found = self.climb(point, ROUGH)
        is_again = best.converged[0] and found.llf[0] < best.llf[0] + TIE
        if is_again or not found.llf[0] > np.nan_to_num(best.llf[0], nan=-np.inf) - 1:
            return best
        return _higher(best, self.climb(found.points[0]))

    def climb(self, point: np.ndarray, tolerance: float = 0.0) -> Optima:
        """Climb from one point. The factors' order and the noises' scale are renewed on the way."""
        left = maxiter = self.climber.settings.maxiter
        tolerance = max(tolerance, self.climber.settings.tolerance)
        may_be_barred = bool(maxiter)
        while True:
            if maxiter:
                point = in_order(self.surface, self.region, point)
            found = self._stretched_climb(point, Settings(min(left, BOUT), tolerance))
            point, left = found.points[0], left - found.outcome(0).iterations
            is_lost = found.ended_as(Status.NO_START)[0]
            if may_be_barred and not (found.are_all_clear or is_lost):
                may_be_barred, point = False, self._by_intercepts(found)
                if not np.array_equal(point, found.points[0]):
                    continue
            if not (left and found.ended_as(Status.ITERATION_LIMIT)[0]):
                found.outcomes["iterations"] = maxiter - left
                return found

    def _by_intercepts(self, found: Optima) -> np.ndarray:
        """Climb on with intercepts in place of means. Give the point reached, if it is higher."""
        point, (likelihood, path, timing) = found.points[0], self.surface
        if (form := intercept_form(self.spec, self.region)) is None:
            return point
        region = region_of(form.stand_in, tuple(self.region.fixed.items()))
        climber = self.climber._replace(
            likelihood=likelihood._replace(spec=form.stand_in),
            profile=profile_for(form.stand_in, region),
        )
        reached = PanelSearch(climber, path, timing).climb(form.to_stand_in(point)).points[0]
        if not np.isfinite(reached).all():
            return point
        reached = self.region.hold(form.from_stand_in(reached))
        return reached if self.surface.totals(reached[None])[0, 0] > found.llf[0] + TIE else point

    def _stretched_climb(self, point: np.ndarray, settings: Settings) -> Optima:
        """Climb in coordinates in which each noise can move by factors, and yet reach zero."""
        (likelihood, path, timing), noises, point = self.surface, self.noises, point.copy()
        climber = self.climber._replace(settings=settings)
        usual = np.median(point[noises]) if noises else 0.0
        if not 0 < usual < np.inf:
            return climber.climb(Starts.at(point[None, None]), NO_RESTARTS, path[None], timing)
        log_knee = round(np.log(KNEE * usual))
        knee = np.exp(log_knee)
        point[noises] = np.log1p(point[noises] / knee)
        stretched = likelihood._replace(resolution=log_knee + KNEE_OFFSET)
        climber = climber._replace(likelihood=stretched)
        found = climber.climb(Starts.at(point[None, None]), NO_RESTARTS, path[None], timing)

        slopes = np.ones(len(point))
        slopes[noises] = knee * np.exp(found.points[0, noises])
        found.points[0, noises] = knee * np.expm1(found.points[0, noises])
        found.points[0] = self.region.hold(found.points[0])
        found.totals[0, 1:] /= slopes
        found.opg[0] /= np.outer(slopes, slopes)
        found.basis[0] *= slopes
        found.outcomes["resolution"] = likelihood.resolution
        return found

    def without_an_end(self, point: np.ndarray) -> Iterator[np.ndarray]:
        """Give points that give up the shortest or the longest maturities, if they fit well."""
        columns = self.spec.observation.columns
        own = [column for column in columns if isinstance(column.maturity, float)]
        noises = [c.noise for c in sorted(own, key=attrgetter("maturity")) if c.noise is not None]
        if len(set(noises)) < max(len(columns), len(self.spec.states) + 2):
            return
        usual = np.median(point[self.noises])
        ends = [noises[:1], noises[-1:]]
        if len(noises) > 2 * len(self.spec.states) + 2:
            ends.append(noises[:2])
        for end in ends:
            if self.region.fixed.keys().isdisjoint(end) and point[end[0]] < WELL_FITTED * usual:
                yield np.where(np.isin(np.arange(len(point)), end), GIVEN_UP * usual, point)

    def with_best_anchors(self, best: Optima) -> Optima:
        """Move one anchor at a time to another column, for as long as that leads higher."""
        while len(choices := self.other_anchors(best.points[0])):
            heights = self.surface.totals(choices)[:, 0]
            is_promising = heights > best.llf[0] - WITHIN_REACH * self.entries.sum()
            ranked = choices[is_promising][np.argsort(-heights[is_promising])]
            for choice in ranked[:MOST_CHOICES]:
                if (found := self.challenge(best, choice)) is not best:
                    best = found
                    break
            else:
                break
        return best

    @np.errstate(all="ignore")
    def other_anchors(self, point: np.ndarray) -> np.ndarray:
        """Give points at which an anchor has changed places with another noise."""
        free = np.array([j for j in self.noises if j not in self.region.fixed], dtype=int)
        if len(free) < 2:
            return np.empty((0, len(point)))
        ranked = free[np.argsort(point[free])]
        count = np.count_nonzero(point[free] < ANCHOR * np.median(point[free]))
        # Each row has an anchor for each state, and contracts take turns at it.
        most = len(self.spec.states) * round(self.surface.timing.n / self.entries.mean())
        anchors, others = np.split(ranked, [min(count, most) if most > 1 else 1])
        others = others[point[others] > 2 * point[ranked[0]]][:CANDIDATES]
        pairs = np.array([(j, k) for j in anchors for k in others]).reshape(-1, 2)
        if not len(pairs):
            return np.empty((0, len(point)))
        choices, each = np.tile(point, (len(pairs), 1)), np.arange(len(pairs))[:, None]
        choices[each, pairs] = point[pairs[:, ::-1]]

        owners = np.array([column.noise for column in self.spec.observation.columns])
        counts = np.maximum([self.entries[owners == j].sum() for j in free], 1)
        for _ in range(EM_STEPS):
            variances, scores = choices[:, free], self.surface.totals(choices)[:, 1 + free]
            choices[:, free] = variances * np.maximum(1 + 2 * variances * scores / counts, 0.01)
        has_gone_back = choices[each, pairs][:, 1] > point[pairs[:, 1]] / 2
        return choices[~has_gone_back]


def _higher(best: Optima, found: Optima) -> Optima:
    """Keep the ``best`` unless the other is higher, or as high and alone in having converged."""
    margin = -TIE if found.converged[0] and not best.converged[0] else TIE
    return found if found.llf[0] > np.nan_to_num(best.llf[0], nan=-np.inf) + margin else best
