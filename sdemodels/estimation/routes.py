"""When a route to the likelihood can be trusted, and which one "auto" takes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sdemodels.approx.auto import Auto, routes
from sdemodels.approx.base import TransitionApprox
from sdemodels.equation import Equation, Timing, form_of, transition_kernel
from sdemodels.estimation import optimiser
from sdemodels.estimation.fits import Fits
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.kernels import sym
from sdemodels.kernels.driver import Kernel

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE
    from sdemodels.estimation.fit import Estimator

#: An error is negligible below these: in the log-likelihood, and in standard errors. A very long
#: sample is allowed the last figure for each transition.
LLF_ERROR, ESTIMATE_ERROR, ROW_ERROR = 0.02, 0.005, 1e-7


def _remainder(sde: SDE, approx: TransitionApprox) -> list[Expr]:
    ratio, error = approx.remainder(sde, sde.x, sde.y, sde.dt)
    return [sym.where(ratio < 1, 0, 1), error]


def remainder_kernel(likelihood: Likelihood, timing: Timing) -> Kernel:
    """For each row: 1 if the series diverges, then its error, and that error's score."""
    equation, approx, _ = likelihood
    return transition_kernel(_remainder, equation, timing.regular, approx, slopes=True)


def series_error(
    likelihood: Likelihood, points: np.ndarray, paths: np.ndarray, timing: Timing
) -> tuple[np.ndarray, np.ndarray]:
    """For each path: whether the series diverges on any row, and the error's sum and score."""
    kernel = remainder_kernel(likelihood, timing)
    sums = kernel.totals(timing.arguments(points[:, None]), paths, timing.inputs, timing.lag)[:, 0]
    return sums[:, 0] > 0, sums[:, 1:]


def negligible(llf_error: np.ndarray, estimate_error: np.ndarray | float, n: int) -> np.ndarray:
    return (abs(llf_error) < max(LLF_ERROR, ROW_ERROR * n)) & (estimate_error < ESTIMATE_ERROR)


def vanishes(equation: Equation, points: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Whether the diffusion comes to zero between each path's extremes, which bars the way."""
    form = form_of(equation)
    if form.positive:
        return np.zeros(len(paths), dtype=bool)
    grid = np.linspace(paths.min(axis=(1, 2)), paths.max(axis=(1, 2)), 1000)
    variables = dict.fromkeys(("t", *equation.covariates), 0.0) | {equation.states[0]: grid}
    parts = [
        form.evaluate(text, form.natural(points).T, variables) for text in equation.diffusion[0]
    ]
    signed = np.broadcast_to(parts[0], grid.shape)
    size = np.broadcast_to(np.sqrt(sum(np.square(part) for part in parts)), grid.shape)
    crosses = (len(parts) == 1) & (signed.min(axis=0) * signed.max(axis=0) <= 0)
    # A zero that is only touched shows as a dip that is sharp on so fine a grid.
    inner, around = size[1:-1], (size[:-2] + size[2:]) / 2
    return crosses | ~(inner > 0.9 * around).all(axis=0)


def concrete(given: Likelihood, params: np.ndarray, path: np.ndarray, timing: Timing) -> Likelihood:
    """What "auto" means at given parameters. Any other strategy stays as it is.

    A route that a fit chose is held to a fit's standard. Any other must suit each row too.
    """
    equation = given.equation
    if not isinstance(given.approx, Auto):
        return given
    points, paths = form_of(equation).working(params)[None], path[None]
    first = given.approx.first
    *true, fallback = (Likelihood.coarsest(equation, a) for a in routes(equation)[first:])
    for likelihood in true if timing.n and not vanishes(equation, points, paths)[0] else ():
        if not likelihood.approx.series:
            return likelihood
        diverges, error = series_error(likelihood, points, paths, timing)
        by_row = first is not None or abs(error[0, 0]) < 1e-6 * timing.n
        if by_row and not diverges[0] and negligible(error[0, 0], 0.0, timing.n):
            return likelihood
    return fallback


def choose_route(
    auto: Estimator, starts: np.ndarray, surveys: np.ndarray, paths: np.ndarray, timing: Timing,
    start: np.ndarray | None,
) -> Fits:  # fmt: skip
    """Give each path the first route that proves to reach its true likelihood."""
    equation, fits = auto.likelihood.equation, None
    waiting, usable = np.ones(len(paths), bool), ~vanishes(equation, starts[:, 0, :-2], paths)
    first = getattr(auto.likelihood.approx, "first", None)
    for position, approx in list(enumerate(routes(equation)))[first:]:
        last = position == len(routes(equation)) - 1
        rows = np.flatnonzero(waiting if last else waiting & usable)
        # A series cannot see a boundary, so it would miss the maxima that one makes.
        blind = approx.series and not equation.timed and auto.far_maxima(timing)
        if blind or not len(rows):
            continue
        some = paths if len(rows) == len(paths) else paths[rows]
        estimator = auto._replace(likelihood=Likelihood.coarsest(equation, approx))
        found = estimator.search(starts[rows], surveys[rows], some, timing, start)
        found.route[:] = position
        if len(rows) == len(paths):
            fits = found
        else:
            fits = fits or Fits(np.empty((len(paths), *found.records.shape[1:])), found.size)
            fits.records[rows] = found.records
        # Running out of iterations is the user's limit, and no fault of the route.
        ended = found.converged | (found.status == optimiser.ITERATION_LIMIT)
        if approx.series and first is None:
            ended &= negligible(found.errors[:, 0], found.errors[:, 1], timing.n)
        # Nor is a ridge without a maximum, where the route is accurate on it.
        stalled = found.status == optimiser.STALLED
        ended |= stalled & negligible(found.errors[:, 0], 0.0, timing.n)
        waiting[rows] = ~ended | vanishes(equation, found.points, some)
    assert fits is not None
    return fits
