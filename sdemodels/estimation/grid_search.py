"""The one start from which the grid climbs, since each of its passes is dear."""

import numpy as np

from sdemodels.estimation.restarts import Climber, RestartPolicy
from sdemodels.estimation.starts.measured import scattered
from sdemodels.estimation.starts.profile import Starts
from sdemodels.grids.form import form_of
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.optimiser.records import Settings
from sdemodels.sample import Timing
from sdemodels.transitions.quadrature_filter import QuadratureFilter

#: The points that are tried where the approximate filters give no start.
SCATTERED = 32
#: The quadrature filter's estimate is itself a fraction of a standard error away.
ROUGH = Settings(maxiter=50, tolerance=0.02)


def start_for_grid(climber: Climber, starts: Starts, paths: np.ndarray, timing: Timing) -> Starts:
    """Begin at the likeliest start, or where the quadrature filter is quick, at its estimate.

    Scattered points are tried too if the grid resolves none of those, or if the columns show the
    state only by their spread, which the Gaussian filter behind the starts does not see.
    """
    spec, profile, points = climber.likelihood.spec, climber.profile, starts.points
    form = form_of(spec)
    if form.link and spec.structure.is_affine:
        rough = QuadratureFilter(7)
        explorer = Climber(Likelihood.coarsest(spec, rough), profile, ROUGH)
        found = explorer.search(RestartPolicy.of(profile, rough), starts, paths, timing)
        return starts._replace(points=found.points[:, None].copy())

    is_unseen, best = not form.link and all(sight.slope == "0" for sight in form.sights), []
    for tried, path in zip(points, paths, strict=True):
        tried = tried[np.isfinite(tried).all(axis=1)]
        heights = _heights(climber, tried, path, timing)
        if is_unseen or not np.isfinite(heights).any():
            more = scattered(profile, path, timing, SCATTERED)
            tried = np.vstack([tried, more])
            heights = np.append(heights, _heights(climber, more, path, timing))
        best.append(tried[heights.argmax()])
    return starts._replace(points=np.array(best)[:, None])


def _heights(climber: Climber, points: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
    totals = climber.likelihood.totals(points[None], path[None], timing, gradient=False)
    return np.nan_to_num(totals[0, :, 0], nan=-np.inf, neginf=-np.inf)

def search_grid(climber, starts, paths, timing, start):
    from sdemodels.estimation.verification import refine
    from sdemodels.estimation.restarts import NO_RESTARTS
    climber = climber._replace(settings=climber.settings._replace(tolerance=1e-6))
    starts = start_for_grid(climber, starts, paths, timing)
    optima = climber.climb(starts, NO_RESTARTS, paths, timing)
    refine(climber, optima, paths, timing)
    return optima
