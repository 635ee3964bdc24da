"""One fit from start to finish: from a dataset to its record."""

import math
import warnings
from collections.abc import Callable, Mapping
from itertools import compress

import numpy as np

from sdemodels.estimation.covariance import CovarianceType, covariance
from sdemodels.estimation.external import external_start
from sdemodels.estimation.findings import fallback_note, findings
from sdemodels.estimation.jump_findings import floor_notes
from sdemodels.estimation.jump_search import search_for
from sdemodels.estimation.plan import FitPlan, by_position, plan_for
from sdemodels.estimation.record import Estimate, Fit
from sdemodels.estimation.search import maximise
from sdemodels.estimation.starts.automatic import euler_starts, plain_params
from sdemodels.exceptions import EstimationWarning, warn
from sdemodels.likelihood.data_checks import check_enough
from sdemodels.likelihood.dataset import Dataset
from sdemodels.likelihood.impossible_rows import impossible_row
from sdemodels.likelihood.outliers import GROSS, gross_steps
from sdemodels.likelihood.routes import Candidates, likelihood_at
from sdemodels.optimiser.records import CONVERGED, NO_START
from sdemodels.specification.values import (
    ParamsLike,
    by_name,
    read_fixed,
    read_params,
    require_valid,
)
from sdemodels.transitions.registry import Approx

CARRIED = "The estimates and standard errors come from"


def fit_dataset(
    plan: FitPlan,
    data: Dataset,
    cov_type: CovarianceType,
    start: np.ndarray | None = None,
    method: str | None = None,
    callback: Callable | None = None,
) -> Fit:
    """Maximise the likelihood, and warn of whatever the user must know about the answer."""
    paths, timing, first_start = data.path[None], data.timing, start
    cov_type = cov_type.on(data) if cov_type.options else cov_type
    if method is not None:
        first_start = external_start(plan, data.path, timing, start, method, callback)
    elif callback is not None:
        raise ValueError("The compiled optimiser takes no callback. Add method='bfgs'.")
    optima = maximise(plan, paths, timing, first_start)
    outcome = optima.outcome(0)
    if outcome.status == NO_START:
        is_slow = any(route.likelihood.approx.needs_close_start for route in plan.routes)
        if is_slow and gross_steps(paths, timing).any():
            raise _gross_outlier(data)
        raise _no_likelihood(plan, data, None)

    likelihood, params = plan.likelihood_of(optima, 0), plan.params(optima)
    uncertainty = covariance(plan, optima, params, paths, timing, cov_type)
    notes = []
    for note, category in findings(plan, likelihood, optima, params[0], uncertainty, paths, timing):
        warn(note, category)
        notes.append(note)
    if plan.candidates.is_automatic and not likelihood.approx.is_exact:
        notes.append(fallback_note(plan.spec))
    notes += floor_notes(optima) if plan.spec.dynamics.jumps else []
    estimate = Estimate(
        params=params[0],
        cov=uncertainty.matrices[0],
        llf=plan.llf(optima, paths, timing).item(),
        nobs=data.nobs,
        fixed={plan.spec.names[j]: value for j, value in plan.fixed},
        cov_type=cov_type,
        converged=outcome.status == CONVERGED,
        iterations=outcome.iterations,
        optimizer=method or "quasi-newton",
        notes=tuple(notes),
        is_automatic=plan.candidates.is_automatic,
        on_bound=tuple(compress(plan.spec.names, uncertainty.on_bound[0].tolist())),
    )
    return Fit(data.owner, data.spec, data, likelihood, likelihood.approx, estimate, start)


def read_start(
    plan: FitPlan, data: Dataset, given: ParamsLike, held: Mapping[str, float]
) -> np.ndarray:
    """Check a user's start, and put the held values into it."""
    if named := by_name(given):
        given = _completed(plan, data, {**named, **held})
    params = read_params(data.spec, given, held, "start_params")
    params[[j for j, _ in plan.fixed]] = list(held.values())
    require_valid(data.spec, params, "start_params")
    likelihood = plan.candidates.resolve(plan.spec, params, data.path, data.timing)
    if not math.isfinite(likelihood.value(params, data.path, data.timing)):
        likelihood = likelihood.settled(params, data.path, data.timing)
    if not math.isfinite(likelihood.value(params, data.path, data.timing)):
        raise _no_likelihood(plan, data, params)
    return params


def _completed(plan: FitPlan, data: Dataset, named: Mapping[str, float]) -> dict[str, float]:
    """Complete a partial start, by finding the automatic start with the given values held."""
    names = data.spec.names
    if not named.keys() < {*names}:
        return dict(named)
    try:
        holding = plan.changed(fixed=by_position(plan.spec, read_fixed(plan.spec, {}, named)))
    except ValueError:  # The values cannot be held. The start's own checks say if they are wrong.
        holding = plan
    guess = holding.params(maximise(holding.changed(maxiter=0), data.path[None], data.timing))[0]
    guess = np.where(np.isfinite(guess), guess, plain_params(holding.profile))
    return dict(zip(names, guess.tolist(), strict=True)) | dict(named)


def first_guess(plan: FitPlan, data: Dataset) -> np.ndarray:
    """Give the best automatic start, in natural parameters."""
    if plan.spec.dynamics.jumps:
        points = search_for(plan, data.path[None], data.timing, maximise).points
    else:
        points = euler_starts(plan.profile, data.path[None], data.timing).points[0]
    return plan.spec.structure.coordinates.natural(points[0])


def refit(
    fit: Fit, routes: Candidates | None = None, cov_type: CovarianceType | None = None
) -> Fit:
    """Fit the same data again with the same fixed parameters, without repeating any warning."""
    data, estimate = fit.data, fit.estimate
    check_enough(data.spec, data.sample, fit.df_model)
    own = Candidates((fit.likelihood.approx,))
    plan = plan_for(fit.spec, routes or own, by_position(fit.spec, estimate.fixed))
    with warnings.catch_warnings(action="ignore", category=EstimationWarning):
        again = fit_dataset(plan, data, cov_type or estimate.cov_type, fit.start)
    return again if routes else again._replace(approx=fit.approx)


def at_maximum(fit: Fit) -> Fit:
    """Give the fit itself, or refit if its estimates were corrected or came from other data."""
    return fit if fit.estimate.is_maximum else refit(fit)


def covariance_of(fit: Fit, name: str) -> np.ndarray:
    """Give the "opg" or the "robust" covariance at a fit's own parameters, on its own data."""
    if fit.estimate.is_maximum:
        return refit(fit, cov_type=CovarianceType(name)).estimate.cov
    left_out = {*fit.estimate.fixed, *fit.estimate.on_bound}
    is_free = np.array([parameter not in left_out for parameter in fit.spec.names])
    place, block = (fit.params, fit.data.path, fit.data.timing), np.ix_(is_free, is_free)
    scores, cov = fit.likelihood.score_rows(*place)[:, is_free], np.zeros_like(fit.estimate.cov)
    if name == "opg":
        cov[block] = np.linalg.inv(scores.T @ scores)
    else:
        influences = np.linalg.solve(fit.likelihood.hessian(*place)[block], scores.T)
        cov[block] = influences @ influences.T
    return cov


def refit_on(fit: Fit, data: Dataset) -> Fit:
    """Fit other data with this fit's options, and with its estimates as a further start."""
    held, approx = fit.estimate.fixed, _approx_for(fit, data)
    check_enough(data.spec, data.sample, fit.df_model)
    plan = plan_for(data.spec, Candidates.of(approx, data.spec), by_position(data.spec, held))
    cov_type = fit.estimate.cov_type
    again = fit_dataset(plan, data, cov_type, read_start(plan, data, fit.params, held))
    return again if isinstance(approx, str) else again._replace(approx=approx)


def carried_over(fit: Fit, data: Dataset) -> Fit:
    """Attach a fit's estimates to other data. Its strategy is kept if that suits the data."""
    routes = (
        fit.routes if data.spec == fit.spec else Candidates.of(_approx_for(fit, data), data.spec)
    )
    likelihood = likelihood_at(routes, data, fit.params)
    notes = list(fit.estimate.notes)
    if not any(note.startswith(CARRIED) for note in notes):
        notes = [f"{CARRIED} {fit.facts.period}.", *(f"Of that sample: {note}" for note in notes)]
    moved = Fit(fit.name, data.spec, data, likelihood, likelihood.approx, fit.estimate)
    moved = moved.at(fit.params, notes)
    has_failed = likelihood.approx.is_on_grid and not math.isfinite(moved.llf)
    if has_failed and (fault := impossible_row(data, fit.params)):
        raise ValueError(fault)
    return moved


def _approx_for(fit: Fit, data: Dataset) -> Approx:
    has_new_gaps = data.spec.uncertain and not fit.spec.uncertain
    return "auto" if fit.estimate.is_automatic or has_new_gaps else fit.approx


def _gross_outlier(data: Dataset) -> ValueError:
    """Make the error that names the outlying step for which no density can be computed."""
    row = int(data.timing.begins[gross_steps(data.path[None], data.timing).argmax()])
    begin, end = (f"{data.sample.place(i)} ({data.sample.values[0, i]:g})" for i in (row, row + 1))
    return ValueError(
        f"The step from {begin} to {end} is over {GROSS:g} times as large as 99% of the steps, "
        "and so far in the model's tail that its likelihood cannot be maximised. Correct the "
        "value or set it to NaN. An approximation such as approx='qml' may fit the sample as it "
        "is, but that step will decide its estimates."
    )


def _no_likelihood(plan: FitPlan, data: Dataset, start: np.ndarray | None) -> ValueError:
    """Explain a likelihood that is not finite at ``start``, or at any automatic start."""
    spec, sample, likelihood = plan.spec, data.sample, plan.routes[-1].likelihood
    params = first_guess(plan, data) if start is None else start
    is_solved = np.isfinite(params).all()
    if not is_solved:
        params = plain_params(plan.profile)
    point = np.nan_to_num(spec.structure.coordinates.working(params))
    is_finite = np.isfinite(likelihood.working_rows(point, data.path, data.timing)).all(axis=0)
    if is_finite.all() and not is_solved:
        return ValueError(
            "The series has no noise: the drift explains every step exactly, so the likelihood "
            "has no maximum. Check that it is the right column, and not a date or a counter."
        )
    row = int(data.timing.begins[is_finite.argmin()])
    has_jumps = likelihood.sees_jumps and spec.is_one_exact_state
    if has_jumps:  # The largest step sets the size of the jumps, which may defeat other rows too.
        sizes = abs(data.path[0, data.timing.lag :] - data.path[0, : data.timing.n])
        row = int(data.timing.begins[np.where(is_finite, -1, np.nan_to_num(sizes)).argmax()])
    values = ", ".join(f"{n} = {v:.4g}" for n, v in zip(spec.names, params, strict=True))
    if likelihood.approx.is_on_grid and (fault := impossible_row(data, params)):
        return ValueError(f"{fault} The parameters tried were {values}.")
    if likelihood.approx.is_on_grid:  # It fails as a whole, and so points to no row.
        return ValueError(
            f"No grid of a practical size follows the state at {values}. The state may reach a "
            "boundary, lack the stationary law that its start needs, or be too far from the data. "
            "Check the equation and `initial`, or change start_params or fixed."
        )
    if is_finite.argmin() in data.timing.leads:
        return ValueError(
            f"The first row, {sample.place(row)}, has no density under `initial` at {values}. "
            "Either it is too far from that start, or a state that is to be stationary has no "
            "stationary law. Give another start, or change start_params or fixed."
        )
    begin, end = (", ".join(f"{v:g}" for v in sample.values[:, i]) for i in (row, row + 1))
    cause = "The diffusion may vanish there, or the equation be undefined. Check it and its support"
    if has_jumps:
        cause = (
            "That step may be too large beside the diffusion, or the equation be undefined there. "
            "Correct the value or set it to NaN, try approx='euler'"
        )
    if len(sample.values) > 1:
        cause = (
            "The covariance of the observed states is singular or undefined there. It takes as "
            "many independent noise sources as observed states: add one, or noise=True"
        )
    return ValueError(
        f"The {likelihood.approx.name} log density is not finite for the step from "
        f"{sample.place(row)} ({begin}) to {sample.place(row + 1)} ({end}) at {values}. "
        f"{cause}, or change start_params or fixed."
    )
