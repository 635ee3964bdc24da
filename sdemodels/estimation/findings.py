"""What a user must know about a fit. Each finding is a warning, and a note in the summary."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from sdemodels.estimation.covariance import Uncertainty
from sdemodels.estimation.jump_findings import jump_failure, lack_of_evidence
from sdemodels.estimation.plan import MAXITER, FitPlan
from sdemodels.estimation.starts.breaks import sudden_parameters
from sdemodels.estimation.wall_search import is_hardening, may_have_a_wall
from sdemodels.exceptions import ConvergenceWarning, EstimationWarning
from sdemodels.grids.extrapolation import is_extrapolated
from sdemodels.grids.kernel import volatility_at
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.optimiser.records import CONVERGED, Optima, Outcome, Status
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.text import parse
from sdemodels.transitions.base import TransitionApprox
from sdemodels.transitions.grid_filter import GridFilter
from sdemodels.transitions.registry import suits

#: Two values of kappa dt. From the first, expansions bias sigma by 3%. From the second, successive
#: rows are nearly independent.
COARSE, INDEPENDENT = 0.25, 5.0
WALL = (
    "The optimisation failed: the threshold has moved to one end of the data, and the likelihood "
    "still rises as the drift beyond it steepens. These are not maximum-likelihood estimates. If "
    "the series meets a wall there, declare that as the model's `support`."
)


def findings(
    plan: FitPlan,
    likelihood: Likelihood,
    optima: Optima,
    params: np.ndarray,
    uncertainty: Uncertainty,
    paths: np.ndarray,
    timing: Timing,
) -> Iterator[tuple[str, type[Warning]]]:
    """Give each finding about a batch of one fit, with the category of its warning."""
    spec, approx, outcome = likelihood.spec, likelihood.approx, optima.outcome(0)
    if likelihood.sees_jumps:
        if failure := jump_failure(plan, optima, paths, timing):
            yield failure, ConvergenceWarning
            return
        if doubt := lack_of_evidence(plan, optima):
            yield doubt, EstimationWarning
            if outcome.status == CONVERGED:  # Any bound or flat direction is part of that.
                yield from ((n, EstimationWarning) for n in _reversion(plan, params, timing, True))
                return
    if outcome.status == Status.STALLED and _state_has_faded(likelihood, optima, paths, timing):
        yield _faded_state(spec), ConvergenceWarning
    elif outcome.status != CONVERGED and _is_at_a_wall(plan, optima, paths):
        yield WALL, ConvergenceWarning
    elif outcome.status != CONVERGED:
        yield _failure(outcome, approx, spec), ConvergenceWarning
    if outcome.status == Status.DIVERGED:  # Such estimates say nothing about the sample.
        return

    notes, unidentified = [], uncertainty.unidentified[0]
    if any(bound.words for bound in uncertainty.bounds.get(0, ())):
        notes.append(_on_bounds(spec, uncertainty))
    may_extrapolate = outcome.status == CONVERGED and approx.is_on_grid
    is_notable = may_extrapolate and (notes or abs(outcome.llf_error) > approx.tolerance)
    if is_notable and _extrapolates(likelihood, optima, paths, timing):
        notes = [" ".join([*notes, _extrapolation(outcome, approx)])]
    if uncertainty.bounds and (sudden := sudden_parameters(plan.profile, optima.points[0], timing)):
        notes.append(_sudden_break([spec.names[j] for j in sudden]))
    if approx.short_steps:
        notes += _coarse_steps(approx, outcome.stiffness, is_held=optima.multipliers.item(-1) > 0)
    is_accurate = (
        abs(outcome.llf_error) < max(0.5, 1e-6 * timing.n) and outcome.estimate_error < 0.1
    )
    if outcome.status == CONVERGED and not is_accurate:
        notes.append(_inaccuracy(outcome, approx))
    if is_unidentified := any(unidentified.tolist()):
        notes.append(_not_identified(likelihood, unidentified))
    # For an affine equation the stiffness already is the rate times the step.
    reverts_plainly = not trends(outcome.stiffness, timing) and outcome.stiffness < INDEPENDENT
    if not (spec.structure.is_affine and reverts_plainly):
        notes += _reversion(plan, params, timing, is_unidentified)
    for note in notes:
        yield note, EstimationWarning


def fallback_note(spec: ModelSpec) -> str:
    """Say why "auto" has fallen back on a quasi-likelihood."""
    reason = "the diffusion vanishes, or is tiny beside the drift, at some of the data"
    if spec.dynamics.depends_on_time:
        reason = "the coefficients change too much within a step"
    structure = spec.structure
    has_spectrum = spec.is_one_exact_state and not spec.dynamics.depends_on_time
    if structure.has_unlocated_kinks or (structure.has_kinks and not has_spectrum):
        reason = "none can follow this equation's kinks"
    if any(structure.walls) and not has_spectrum:
        reason = "none can follow this model's reflection at a boundary"
    if spec.uncertain and suits(GridFilter(), spec):
        reason = (
            "the grid either found no clear maximum, or would be slow on so many different steps, "
            "as it is if some are very short, if they have their own t or covariates, or if the "
            "volatility is barely seen or highly correlated (approx='grid' insists on it)"
        )
    return (
        f"No method gives the true likelihood, as {reason}. These are "
        "quasi-maximum-likelihood estimates."
    )


def reversion_per_step(plan: FitPlan, params: np.ndarray, timing: Timing) -> np.ndarray | float:
    """Give the rate of mean reversion times the mean step, or NaN unless one is estimated."""
    spec = plan.spec
    text = spec.structure.reversion_rates.get(0) if len(spec.states) == 1 else None
    if text is None or parse(text).names <= {spec.parameters.symbols[j] for j, _ in plan.fixed}:
        return math.nan
    return spec.structure.evaluate(text, params) * timing.mean_step


def trends(reversion: np.ndarray | float, timing: Timing) -> np.ndarray | bool:
    """Say whether this reversion in one step gives a half-life longer than the sample."""
    return reversion * timing.n < math.log(2)


def _failure(outcome: Outcome, approx: TransitionApprox, spec: ModelSpec) -> str:
    cause = "it could climb no further, yet the point is not a clear maximum"
    remedy = "Try other start_params, another approx, or fixing a parameter."
    if outcome.status == Status.ITERATION_LIMIT:
        cause, remedy = f"it stopped after {outcome.iterations} iterations", "Raise maxiter."
    elif outcome.status == Status.DIVERGED:
        obstacle = "a kink" if spec.structure.has_kinks else "a boundary"
        obstacle += ", or hide a pulse in time" if spec.structure.time_shapes else ""
        cause = (
            f"the {approx.name} expansion diverges on this sample, whose steps are too long or "
            f"too near {obstacle}"
        )
        remedy = "Use approx='auto'."
    return f"The optimisation failed: {cause}. These are not maximum-likelihood estimates. {remedy}"


def _state_has_faded(
    likelihood: Likelihood, one: Optima, paths: np.ndarray, timing: Timing
) -> bool:
    """Say whether a measured state's climb wanted less volatility than any grid can resolve."""
    spec = likelihood.spec
    if not (likelihood.approx.is_on_grid and len(spec.states) == 1):
        return False
    for j, degree in spec.structure.volatilities[0][:1]:
        params = spec.structure.coordinates.natural(one.points[0])
        params[j] /= 2 ** (1 / degree)
        return math.isnan(likelihood.value(params, paths[0], timing))
    return False


def _is_at_a_wall(plan: FitPlan, one: Optima, paths: np.ndarray) -> bool:
    is_searched = may_have_a_wall(plan.profile) and plan.settings.maxiter >= MAXITER
    return is_searched and is_hardening(plan.profile, one, paths).item()


def _faded_state(spec: ModelSpec) -> str:
    return (
        f"The optimisation failed: the data show almost no noise in {spec.states[0]}, whose "
        "volatility has fallen as low as the grid can follow. The errors of measurement alone may "
        "explain the data, and a regression would then describe them. These are not "
        "maximum-likelihood estimates."
    )


def _on_bounds(spec: ModelSpec, uncertainty: Uncertainty) -> str:
    rules = " and on the bound ".join(bound.words for bound in uncertainty.bounds[0] if bound.words)
    note = f"The estimate lies on the bound {rules}. Standard errors take it as held there."
    if pinned := ", ".join(compress(spec.names, uncertainty.on_bound[0])):
        note += f" There is none for {pinned}, and no Wald test: see conf_int(method='profile')."
    pinned_names = {*compress(spec.parameters.symbols, uncertainty.on_bound[0])}
    for i, rate in spec.structure.reversion_rates.items() if spec.observation.has_prices else ():
        if rate in pinned_names:
            note += (
                f" Without {rate}, {spec.states[i]} keeps the sample's trend for ever, and that "
                "decides long forecasts and any term premium."
            )
    return note


def _sudden_break(names: list[str]) -> str:
    return (
        "A break is sudden: it is narrower than half the distance between two rows. So there is no "
        f"standard error for {' or '.join(names)}, and the other errors take the break as known. "
        "Fit at several places with fixed= to see how well the data locate it."
    )


def _coarse_steps(approx: TransitionApprox, stiffness: float, is_held: bool) -> Iterator[str]:
    if is_held or stiffness > 1 - 1e-6:
        yield (
            f"The estimate lies on a bound of the {approx.name} approximation: mean reversion "
            "is too fast for it to measure at this step. Use approx='auto'."
        )
    if stiffness > COARSE:
        yield (
            f"The steps are coarse (mean reversion times dt is {stiffness:.2g}), so the "
            f"{approx.name} approximation is biased. Use approx='auto'."
        )


def _inaccuracy(outcome: Outcome, approx: TransitionApprox) -> str:
    advice = " Use approx='auto'." if approx.is_series else ""
    return (
        f"The {approx.name} approximation is inaccurate on this sample. Its own error estimate is "
        f"{abs(outcome.llf_error):.2g} in the log-likelihood and {outcome.estimate_error:.2g} "
        f"standard errors in the estimates.{advice}"
    )


def _extrapolates(likelihood: Likelihood, one: Optima, paths: np.ndarray, timing: Timing) -> bool:
    spec, _, resolution = likelihood
    evidence = volatility_at(spec, one.points[0], resolution, paths[0], timing)
    return evidence is not None and is_extrapolated(evidence)


def _extrapolation(outcome: Outcome, approx: TransitionApprox) -> str:
    note = "The log-likelihood is extrapolated from weaker correlations"
    if abs(outcome.llf_error) > approx.tolerance:
        note += f", and may be off by {abs(outcome.llf_error):.2g}"
    return (
        f"{note}. The filtered and smoothed states are those of a weaker correlation, so their "
        "bands are too wide."
    )


def _not_identified(likelihood: Likelihood, unidentified: np.ndarray) -> str:
    spec, method, remedy = likelihood.spec, likelihood.approx.filter, "simplify the equation"
    has_hidden_volatility = {*spec.structure.volatile} & {*spec.uncertain}
    if has_hidden_volatility and method is not None and not method.learns_from_surprises:
        remedy = "try approx='filter', which also learns from the size of each surprise"
    listed = ", ".join(name for name, flag in zip(spec.names, unidentified, strict=True) if flag)
    return (
        f"Not identified: {listed}. Other values fit the data equally well, so these estimates "
        f"are arbitrary. Fix one with fixed=, or {remedy}."
    )


def _shows_only_a_ratio(plan: FitPlan, reversion: np.ndarray | float, timing: Timing) -> bool:
    """Say whether the rows are so nearly independent that they show only the long-run law.

    A few short steps, or a mean that moves, show the rate too. So does a volatility that is held.
    """
    if not reversion > INDEPENDENT or plan.spec.dynamics.exogenous:
        return False
    in_diffusion = {
        name for text in plan.spec.dynamics.diffusion.rows[0] for name in parse(text).names
    }
    has_free_volatility = any(
        plan.spec.parameters.symbols[j] in in_diffusion for j in plan.region.estimated
    )
    squared_correlations = np.exp(-2 * reversion * timing.steps / np.mean(timing.steps))
    return has_free_volatility and np.mean(squared_correlations) < math.exp(-2 * INDEPENDENT)


def _reversion(
    plan: FitPlan, params: np.ndarray, timing: Timing, is_unidentified: bool
) -> Iterator[str]:
    text = plan.spec.structure.reversion_rates.get(0)
    reversion = reversion_per_step(plan, params, timing)
    if trends(reversion, timing):
        rate = reversion / np.mean(timing.steps)
        evidence = "is not positive" if rate <= 0 else "gives a half-life longer than the sample"
        yield (
            f"The sample trends: it shows no mean reversion ({text} = {rate:.3g} {evidence}). "
            "The long-run mean is not a level that the series returns to."
        )
    elif not is_unidentified and _shows_only_a_ratio(plan, reversion, timing):
        yield (
            f"Not identified: {text} and the volatility. The rows are nearly independent, so the "
            "data determine only their ratio. Use more frequent observations."
        )
