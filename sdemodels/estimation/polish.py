"""Newton's method on each row's score, for the maxima that the compiled climb cannot verify.

One kind lies where a volatility has vanished, and the likelihood is flat in its logarithm. The
other is lost in rounding: with data far from zero beside their spread, the scores of a level and
of a slope are so nearly in proportion that their summed products cannot tell them apart.
"""

import numpy as np

from sdemodels.estimation.bounds import Bound, along, bounds_touched, vanished_volatilities
from sdemodels.estimation.curvature import (
    EXACT_FIT,
    FINE,
    ORDINARY,
    Precision,
    Surface,
    may_have_lone_rows,
)
from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.automatic import euler_starts
from sdemodels.optimiser.climb import ACCEPTABLE
from sdemodels.optimiser.records import Optima, Status
from sdemodels.panels.kernel import is_panel
from sdemodels.sample import Timing

#: Rounding matters once a series is this many times farther from zero than it is wide, or a
#: coordinate this many times farther from zero than its error would be if the others were known.
FAR_SERIES, FAR_COORDINATE = 300.0, 1e6
#: Newton's method either ends within this many steps, or is of no help.
NEWTON_STEPS = 30
#: A change in the log-likelihood that rounding may explain.
ROUNDING = 1e-3
ENDED = (Status.CONVERGED, Status.STALLED)


def polish(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> None:
    """Finish, in place, the climbs that rounding or a vanished volatility has left in doubt."""
    if climber.settings.maxiter and may_have_lone_rows(climber.likelihood.spec, timing):
        _allow_for_lone_rows(climber, optima, paths, timing)
    if optima.are_all_clear or not climber.settings.maxiter:
        return
    spec, region = climber.likelihood.spec, climber.profile.region
    for row in np.flatnonzero(optima.outcomes["is_clear"] == 0):
        rows, path = np.array([row]), paths[row, None]
        one = optima.take(rows)
        is_rounded = _suffers_rounding(one, path[0], timing)
        if is_rounded:
            one = _climb_afresh(climber, one, path, timing)
        # A panel's loadings may be so nearly alike that rounding matters there too.
        is_rounded = is_rounded or is_panel(spec)
        is_flat = not one.converged[0] and vanished_volatilities(spec, region, one).any()
        if (is_rounded or is_flat) and one.outcome(0).status in ENDED:
            surface = Surface(climber.likelihood, path[0], timing)
            _newton(climber, surface, one, FINE if is_rounded else ORDINARY)
        one.outcomes["is_rounded"] = is_rounded
        optima.put(rows, one)


def _climb_afresh(climber: Climber, one: Optima, path: np.ndarray, timing: Timing) -> Optima:
    """Try to beat a fit from Euler's estimates, as they are when solved with care for rounding.

    Where the drift dwarfs the noise, they lie millions of standard errors from the maximum, and
    rounding hides the curvature there. So a second start has a volatility that explains that gap.
    """
    profile = climber.profile
    starts = euler_starts(profile.precise(), path, timing)
    if climber.likelihood.approx.needs_close_start:
        starts = starts._replace(points=starts.points[:, :1].copy())
    one = climber.climb(starts, NO_RESTARTS, path, timing, one)
    if one.converged[0]:
        return one
    misfits = -2 * climber.totals(starts.points, path, timing)[..., 0] / timing.n
    for j, degree in {pair for row in profile.spec.structure.volatilities for pair in row}:
        if profile.is_logged(j) and j in profile.region.estimated:
            starts.points[..., j] += np.log(np.fmax(misfits, 1.0)) / (2 * degree)
    return climber.climb(starts, NO_RESTARTS, path, timing, one)


def _allow_for_lone_rows(
    climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing
) -> None:
    """Measure afresh where a parameter fits one row exactly, as its score is then no scale."""
    shares = optima.opg.diagonal(0, 1, 2) * (optima.basis**2).sum(axis=1)
    is_suspect = ~(shares[:, climber.profile.region.estimated] > EXACT_FIT).all(axis=1)
    # The place, width and height of a narrow break can fit a few rows together.
    has_smooth_break = any(not found.is_kink for found in climber.likelihood.spec.structure.breaks)
    is_suspect |= has_smooth_break
    for row in np.flatnonzero(is_suspect & (optima.converged | optima.ended_as(Status.STALLED))):
        surface, one = Surface(climber.likelihood, paths[row], timing), optima.take(np.array([row]))
        scores = climber.likelihood.working_rows(one.points[0], paths[row], timing)[1:]
        if has_smooth_break or surface.lone_scores(one.points[0], scores):
            _newton(climber, surface, one, ORDINARY)
            optima.put(np.array([row]), one)


@np.errstate(all="ignore")
def _suffers_rounding(one: Optima, path: np.ndarray, timing: Timing) -> bool:
    for series in (*path, *timing.exogenous):
        if 0 < FAR_SERIES * np.nanstd(series) < abs(np.nanmean(series)):
            return True
    return bool((one.points[0] ** 2 * one.opg[0].diagonal() > FAR_COORDINATE**2).any())


@np.errstate(all="ignore")
def _newton(climber: Climber, surface: Surface, one: Optima, precision: Precision) -> None:
    """Climb along the bounds that hold, and put the answer in ``one`` unless it is no better."""
    spec, region = climber.likelihood.spec, climber.profile.region
    rules, normals, floors = spec.structure.rules, spec.structure.normals, spec.structure.floors
    if one.multipliers[0, -1] > 0:  # A strategy's own limit is known only to the climb.
        return
    bounds = bounds_touched(spec, region, one).get(0, [])
    bounds += [Bound(np.eye(len(spec.parameters))[j], "") for j in climber.held]
    point, totals, multipliers = one.points[0], one.totals[0], one.multipliers[0].copy()
    is_converged = False
    for _ in range(NEWTON_STEPS):
        basis, is_concave = surface.basis(point, along(bounds, region.free), precision)
        step = basis @ totals[1:]
        if step @ step < ACCEPTABLE:
            is_converged = is_concave
            break
        move = step @ basis
        # The share of the move that each rule allows.
        falls, slack = -(normals @ move), normals @ point - floors
        shares = np.where(falls > 1e-12 * (abs(normals) @ abs(move)), slack / falls, np.inf)
        longest = min(1.0, shares.min(initial=np.inf) * (1 - 1e-9))
        for length in longest / 4.0 ** np.arange(8):
            (trial,) = surface.totals((point + length * move)[None])
            if np.isfinite(trial).all() and trial[0] > totals[0] - ROUNDING:
                break
        else:
            break
        point, totals = point + length * move, trial
        if length == longest < 1:
            c = int(shares.argmin())
            bounds, multipliers[c] = [*bounds, Bound(normals[c], rules[c].words)], 1.0

    if totals[0] > one.llf[0] + (-ROUNDING if is_converged else ROUNDING):
        scores = surface.scores(point)
        one.outcomes["status"] = Status.CONVERGED if is_converged else Status.STALLED
        one.points[0], one.totals[0], one.multipliers[0] = point, totals, multipliers
        one.opg[0], one.basis[0] = scores @ scores.T, 0.0
        one.basis[0, : len(basis)] = basis
