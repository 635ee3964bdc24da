"""Carries out a plan on a batch of paths. One fit is a batch of one."""

import numpy as np

from sdemodels.estimation.panel_search import search_panels
from sdemodels.estimation.plan import FitPlan, Route
from sdemodels.estimation.polish import polish
from sdemodels.estimation.starts.automatic import euler_starts
from sdemodels.estimation.starts.profile import Starts
from sdemodels.likelihood.routes import diffusion_vanishes, is_negligible, is_practical
from sdemodels.optimiser.records import Optima, Status
from sdemodels.panels.kernel import is_panel
from sdemodels.sample import Timing


def maximise(
    plan: FitPlan, paths: np.ndarray, timing: Timing, start: np.ndarray | None = None
) -> Optima:
    """Fit each path from the automatic starts, and from the parameters ``start`` too.

    Each path gets the first route that proves to reach its true likelihood, or else the last.
    """
    if is_panel(plan.spec):
        return search_panels(plan.routes[0].climber, paths, timing, start)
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
        if not (is_last or is_practical(route.likelihood, timing)):
            continue
        if len(rows) == len(paths):
            optima = found = _follow(route, starts, some := paths, timing, start)
        else:
            found = _follow(route, starts.take(rows), some := paths[rows], timing, start)
            optima.put(rows, found)
        optima.outcomes["route"][rows] = position
        is_waiting[rows] = ~_is_trusted(plan, route, found, some, timing)
    return optima


def _follow(
    route: Route, starts: Starts, paths: np.ndarray, timing: Timing, start: np.ndarray | None
) -> Optima:
    """Improve the starts, climb from them, and check the answers."""
    climber, given = route.climber, starts
    for generator in route.start_generators:
        starts = generator(climber, starts, paths, timing)
    if start is not None:
        point = climber.profile.region.hold(
            route.likelihood.spec.structure.coordinates.working(start)
        )
        points = np.tile(point, (len(paths), 1, 1))
        if climber.settings.maxiter:
            points = np.concatenate([points, starts.points], axis=1)
        starts = starts._replace(points=points)
    optima = climber.search(route.restarts, starts, paths, timing)
    polish(climber, optima, paths, timing)
    if not route.checks:
        return optima
    for check in route.checks:
        check(climber, optima, paths, timing)

    # A fit that a finer scheme has lost begins again there.
    resolutions = np.where(optima.ended_as(Status.NO_START), optima.outcomes["resolution"], 0)
    for resolution in {*resolutions[resolutions > route.likelihood.resolution].tolist()}:
        rows = resolutions == resolution
        finer = route.at(resolution)
        optima.put(rows, _follow(finer, given.take(rows), paths[rows], timing, None))
    return optima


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
    # Nor is a ridge without a maximum, where the route is accurate on it.
    has_ended |= found.ended_as(Status.STALLED) & is_negligible(llf_error, 0.0, timing.n)
    return has_ended & ~diffusion_vanishes(plan.spec, found.points, paths)
