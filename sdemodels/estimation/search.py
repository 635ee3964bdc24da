"""Carries out a plan on a batch of paths. One fit is a batch of one."""

import numpy as np

from sdemodels.estimation.better_starts import keep_likeliest
from sdemodels.estimation.break_search import settle_breaks, with_breaks_fixed
from sdemodels.estimation.doubts import is_doubtful
from sdemodels.estimation.grid_search import search_grid
from sdemodels.estimation.jump_search import search_jumps
from sdemodels.estimation.linear_search import search_speeds
from sdemodels.estimation.panel_search import search_panels
from sdemodels.estimation.plan import MAXITER, FitPlan, Route
from sdemodels.estimation.polish import polish
from sdemodels.estimation.restarts import Climber, is_linear_filter
from sdemodels.estimation.starts.automatic import euler_starts
from sdemodels.estimation.starts.breaks import placers
from sdemodels.estimation.starts.profile import Starts
from sdemodels.estimation.unseen_pieces import hold_unseen_pieces
from sdemodels.likelihood.outliers import by_effort, gross_steps
from sdemodels.likelihood.routes import diffusion_vanishes, is_negligible, is_practical
from sdemodels.optimiser.records import Optima, Status
from sdemodels.panels.kernel import is_panel
from sdemodels.sample import Timing
from sdemodels.transitions.grid_filter import is_affordable, is_costly

#: Two climbs that end where the likelihood cannot be computed have stopped at the same place if
#: their heights are this near.
SAME_EDGE = 2.0


def maximise(
    plan: FitPlan, paths: np.ndarray, timing: Timing, start: np.ndarray | None = None
) -> Optima:
    """Fit each path from the automatic starts, and from the parameters ``start`` too.

    Each path gets the first route that proves to reach its true likelihood, or else the last. If a
    gross outlier is what defeats them, the path gets no fit, since that one value would decide the
    last route's answer.
    """
    plan.require_smooth()
    if plan.spec.dynamics.jumps:
        return search_jumps(plan, paths, timing, start, maximise)
    if is_panel(plan.spec):
        return _search_panels(plan.routes[0].climber, paths, timing, start)
    starts = euler_starts(plan.profile, paths, timing)
    if len(plan.routes) == 1:
        return _follow(plan.routes[0], starts, paths, timing, start)

    optima, is_waiting = (
        Optima.empty(len(paths), *plan.region.sizes),
        np.ones(len(paths), dtype=bool),
    )
    is_barred = diffusion_vanishes(plan.spec, starts.points[:, 0], paths)
    for position, route in enumerate(plan.routes):
        is_last = route is plan.routes[-1]
        (rows,) = np.nonzero(is_waiting if is_last else is_waiting & ~is_barred)
        if not len(rows) or _misses_boundaries(route, timing):
            continue
        if route.likelihood.approx.is_on_grid and not (is_last or plan.candidates.keeps_first):
            rows = rows[_is_worth_the_grid(plan, starts.take(rows), paths[rows], timing, start)]
            if not len(rows):
                continue
        if len(rows) == len(paths):
            optima = found = _follow(route, starts, some := paths, timing, start)
        else:
            found = _follow(route, starts.take(rows), some := paths[rows], timing, start)
            optima.put(rows, found)
        optima.outcomes["route"][rows] = position
        is_waiting[rows] = ~_is_trusted(plan, route, found, some, timing)
        is_waiting[rows] &= ~_is_spoilt(route, found, some, timing)
    return optima


def _search_panels(
    climber: Climber, paths: np.ndarray, timing: Timing, start: np.ndarray | None
) -> Optima:
    """Fit panels. A narrow one of declared columns whose fit fails is searched over its speeds."""
    spec, optima = climber.profile.spec, search_panels(climber, paths, timing, start)
    is_narrow = len(spec.observation.columns) <= 2 * len(spec.states)
    is_plain = is_linear_filter(spec) and not spec.observation.has_prices
    is_unlimited = climber.settings.maxiter >= MAXITER
    if is_narrow and is_plain and is_unlimited and (rows := ~optima.converged).any():
        search_speeds(climber, failed := optima.take(rows), paths[rows], timing)
        optima.put(rows, failed)
    return optima


def _follow(
    route: Route, starts: Starts, paths: np.ndarray, timing: Timing, start: np.ndarray | None
) -> Optima:
    """Improve the starts, climb from them, and check the answers."""
    if route.likelihood.approx.is_on_grid:
        return search_grid(route.climber, starts, paths, timing, start)
    for generator in route.start_generators:
        starts = generator(route.climber, starts, paths, timing)
    if _has_breaks_to_settle(route, timing):
        return _through_breaks(route, starts, paths, timing, start)
    # A slow density takes the rows in its own order, unless that loses the marks on first ones.
    if not route.likelihood.approx.needs_close_start or timing.counts_first:
        return _ascend(_seeing_pulses(route, starts, timing), starts, paths, timing, start)

    optima = Optima.empty(len(paths), *route.climber.profile.region.sizes)
    support = route.likelihood.spec.dynamics.supports[0]
    for rows in np.arange(len(paths))[:, None]:
        ordered, pairs = timing.select(paths[rows], by_effort(paths[rows[0]], timing, support))
        optima.put(rows, _ascend(route, starts.take(rows), pairs, ordered, start))
    return optima


def _has_breaks_to_settle(route: Route, timing: Timing) -> bool:
    profile, is_slow = route.climber.profile, route.likelihood.approx.needs_close_start
    if not profile.spec.structure.breaks or is_slow or not route.climber.settings.maxiter:
        return False
    return bool(placers(profile, timing))


def _through_breaks(
    route: Route, starts: Starts, paths: np.ndarray, timing: Timing, start: np.ndarray | None
) -> Optima:
    """Fit each path at the resolution that its own breaks need."""
    optima = Optima.empty(len(paths), *route.climber.profile.region.sizes)
    starts = _with_start(route.climber, starts, start)
    for rows in np.arange(len(paths))[:, None]:
        path, some = paths[rows], starts.take(rows)
        climber, best = settle_breaks(route.climber, some, path, timing)
        if route.likelihood.spec.uncertain:
            other = _around_breaks(route, best, path, timing)
            some = some._replace(points=np.hstack([best.points, other[:, None]]))
            climber, best = settle_breaks(route.climber, some, path, timing)
        optima.put(rows, _ascend(route.finishing(climber), best, path, timing, None))
    return optima


def _around_breaks(route: Route, best: Starts, path: np.ndarray, timing: Timing) -> np.ndarray:
    """Search as usual for the hidden states and the noise, with the breaks smoothed and fixed."""
    climber, point = with_breaks_fixed(route.climber, best.points[0, 0], timing)
    plain = Route.of(climber.likelihood, climber.profile, climber.settings)
    return _ascend(plain, best._replace(points=np.array([[point]])), path, timing, None).points


def _with_start(climber: Climber, starts: Starts, start: np.ndarray | None) -> Starts:
    """Put any parameters ``start`` before the others, or in their place if nothing may climb."""
    if start is None:
        return starts
    point = climber.profile.region.hold(climber.profile.spec.structure.coordinates.working(start))
    points = np.tile(point, (len(starts.points), 1, 1))
    if climber.settings.maxiter:
        points = np.concatenate([points, starts.points], axis=1)
    return starts._replace(points=points)


def _ascend(
    route: Route,
    starts: Starts,
    paths: np.ndarray,
    timing: Timing,
    start: np.ndarray | None,
    coarser_llf: np.ndarray | float = np.nan,
) -> Optima:
    """Climb and check. On a retry, ``coarser_llf`` is where the coarser scheme's climbs ended."""
    climber, given = route.climber, starts
    if route.likelihood.approx.needs_close_start:
        starts = keep_likeliest(climber, starts, paths, timing)
    climber, starts = hold_unseen_pieces(climber, starts, paths, timing)
    starts = _with_start(climber, starts, start)
    optima = climber.search(route.restarts, starts, paths, timing)
    if all(_is_spoilt(route, optima, paths, timing).tolist()):
        return optima
    polish(climber, optima, paths, timing)
    if not route.checks:
        return optima
    for check in route.checks:
        check(climber, optima, paths, timing)

    if route.likelihood.spec.hidden:
        _stop_at_edges(optima, route.likelihood.resolution, coarser_llf)
    # If refining left a fit with no finite likelihood, it starts afresh at that finer resolution.
    resolutions = np.where(optima.ended_as(Status.NO_START), optima.outcomes["resolution"], 0)
    for resolution in {*resolutions[resolutions > route.likelihood.resolution].tolist()}:
        rows = resolutions == resolution
        finer = route.at(resolution)
        again = _ascend(finer, given.take(rows), paths[rows], timing, start, optima.llf[rows])
        optima.put(rows, again)
    return optima


def _stop_at_edges(optima: Optima, resolution: int, coarser_llf: np.ndarray | float) -> None:
    """End the fits that have twice climbed to the same edge, beyond which the filter fails.

    The edge is then the filter's own, and no finer scheme will move it.
    """
    is_at_edge = optima.ended_as(Status.NO_START) & ~np.isfinite(optima.basis).all(axis=(1, 2))
    is_at_edge &= abs(optima.llf - coarser_llf) < SAME_EDGE
    optima.outcomes["status"][is_at_edge] = Status.STALLED
    optima.outcomes["resolution"][is_at_edge] = resolution


def _seeing_pulses(route: Route, starts: Starts, timing: Timing) -> Route:
    """Give the route from the resolution that misses no pulse in time at the first start."""
    structure, point = route.likelihood.spec.structure, starts.points[0, 0]
    if not structure.time_shapes:
        return route
    params = structure.coordinates.natural(np.nan_to_num(point))
    return route.at(route.likelihood.seeing_pulses(params, timing).resolution)


def _is_spoilt(route: Route, found: Optima, paths: np.ndarray, timing: Timing) -> np.ndarray:
    """Say for each path whether a slow density has found no start, and it has a gross outlier."""
    if not route.likelihood.approx.needs_close_start:
        return np.zeros(len(paths), dtype=bool)
    return found.ended_as(Status.NO_START) & gross_steps(paths, timing).any(axis=1)


def _is_worth_the_grid(
    plan: FitPlan, starts: Starts, paths: np.ndarray, timing: Timing, start: np.ndarray | None
) -> np.ndarray:
    """Say for each path whether "auto" should try the grid.

    A costly grid would follow a flat ridge for minutes, so the filter must first find a clear fit.
    """
    spec, is_worth = plan.spec, is_practical(plan.routes[0].likelihood, timing)
    if not (is_worth and is_costly(spec, timing)):
        return np.full(len(paths), is_worth)
    rough = _follow(plan.routes[-1], starts, paths, timing, start)
    is_clear = ~is_doubtful(plan.profile, rough) & ~rough.multipliers.any(axis=1)
    for row in np.flatnonzero(is_clear):
        is_clear[row] = is_affordable(spec, rough.points[row], paths[row], timing)
    return is_clear


def _misses_boundaries(route: Route, timing: Timing) -> bool:
    """Say whether to skip a series, which cannot see the maxima that a boundary makes."""
    spec, approx, _ = route.likelihood
    has_true_successor = approx.is_series and not spec.dynamics.depends_on_time
    return has_true_successor and route.restarts.expects_far_maxima(timing.n)


def _is_trusted(
    plan: FitPlan, route: Route, found: Optima, paths: np.ndarray, timing: Timing
) -> np.ndarray:
    """Say for each path whether this route has reached its true likelihood."""
    llf_error, estimate_error = found.outcomes["llf_error"], found.outcomes["estimate_error"]
    # Running out of iterations is the user's limit, and no fault of the route.
    has_ended = found.converged | found.ended_as(Status.ITERATION_LIMIT)
    if route.likelihood.approx.is_series and not plan.candidates.keeps_first:
        has_ended &= is_negligible(llf_error, estimate_error, timing.n)
    if route.likelihood.approx.is_on_grid:  # A stall is a ridge, unless it is on a steep slope.
        is_level = np.linalg.norm(found.basis @ found.totals[:, 1:, None], axis=(1, 2)) < 1
        return has_ended | (is_level & (abs(llf_error) < route.likelihood.approx.tolerance))
    # A stall on a flat ridge is no fault of the route either, if the route is accurate there.
    has_ended |= found.ended_as(Status.STALLED) & is_negligible(llf_error, 0.0, timing.n)
    return has_ended & ~diffusion_vanishes(plan.spec, found.points, paths)
