"""What a user must know about a fit. Each finding is a warning, and a note in the summary."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sdemodels.approx.qml import QML
from sdemodels.equation import Timing, form_of
from sdemodels.equation.text import parse
from sdemodels.estimation import optimiser
from sdemodels.estimation.fit import Estimator, Fits
from sdemodels.exceptions import ConvergenceWarning, EstimationWarning

Finding = tuple[str, type[Warning]]

#: kappa dt from which expansions bias sigma by 3%, and from which rows are nearly independent.
COARSE, INDEPENDENT = 0.25, 5.0


def findings(
    estimator: Estimator, fit: Fits, params: np.ndarray, loose: np.ndarray, timing: Timing
) -> Iterator[Finding]:
    likelihood = estimator.likelihood
    form, approx, names = form_of(likelihood.equation), likelihood.approx, likelihood.equation.names
    status, iterations, stiffness, llf_error, estimate_error, _ = fit.outcome
    if status == optimiser.DIVERGED:
        yield (
            f"The optimisation failed: the {approx.name} expansion diverges on this sample, whose "
            "steps are too long or too near a boundary. These are not maximum-likelihood "
            "estimates. Use approx='auto'.",
            ConvergenceWarning,
        )
    elif status != optimiser.CONVERGED:
        cause = "it could climb no further, yet the point is not a clear maximum"
        remedy = "Try other start_params, another approx, or fixing a parameter."
        if status == optimiser.ITERATION_LIMIT:
            cause, remedy = f"it stopped after {iterations:.0f} iterations", "Raise maxiter."
        yield (
            f"The optimisation failed: {cause}. These are not maximum-likelihood estimates. "
            + remedy,
            ConvergenceWarning,
        )

    forces = fit.forces.tolist()
    for rule, force in zip(form.rules, forces, strict=False):
        if force > 0:
            yield (
                f"The estimate lies on the bound {rule}. Standard errors and tests are not valid "
                "on a bound.",
                EstimationWarning,
            )
    if approx.short_steps and (forces[len(form.rules)] > 0 or stiffness > 1 - 1e-6):
        yield (
            f"The estimate lies on a bound of the {approx.name} approximation: mean reversion "
            "is too fast for it to measure at this step. Use approx='auto'.",
            EstimationWarning,
        )
    if approx.short_steps and stiffness > COARSE:
        yield (
            f"The steps are coarse (mean reversion times dt is {stiffness:.2g}), so the "
            f"{approx.name} approximation is biased. Use approx='auto'.",
            EstimationWarning,
        )
    if status == optimiser.CONVERGED and not (
        abs(llf_error) < max(0.5, 1e-6 * timing.n) and estimate_error < 0.1
    ):
        advice = " Use approx='auto'." if approx.series else ""
        yield (
            f"The {approx.name} approximation is inaccurate on this sample. Its own error estimate "
            f"is {abs(llf_error):.2g} in the log-likelihood and {estimate_error:.2g} standard "
            f"errors in the estimates.{advice}",
            EstimationWarning,
        )
    if told := any(loose.tolist()):
        remedy = "simplify the equation"
        if isinstance(approx, QML) and {*form.volatile} & {*likelihood.equation.uncertain}:
            remedy = "try approx='filter', which also learns from the size of each surprise"
        listed = ", ".join(name for name, flag in zip(names, loose, strict=True) if flag)
        yield (
            f"Not identified: {listed}. Other values fit the data equally well, so these estimates "
            f"are arbitrary. Fix one with fixed=, or {remedy}.",
            EstimationWarning,
        )
    # For an affine equation the stiffness already is the rate times the step.
    if not form.affine or trends(stiffness, timing) or not stiffness < INDEPENDENT:
        yield from _reversion(estimator, params, timing, told)


def reversion_per_step(estimator: Estimator, params: np.ndarray, timing: Timing) -> Any:
    """The rate of mean reversion times the mean step; NaN unless there is one to estimate."""
    equation = estimator.likelihood.equation
    form, held = form_of(equation), {equation.symbols[j] for j, _ in estimator.fixed}
    text = form.figures.get("mean reversion")
    if text is None or parse(text).names <= held:
        return math.nan
    return form.evaluate(text, params) * np.mean(timing.steps)


def trends(reversion: Any, timing: Timing) -> Any:
    """Whether the half-life is longer than the sample."""
    return reversion * timing.n < math.log(2)


def _reversion(
    estimator: Estimator, params: np.ndarray, timing: Timing, told: bool
) -> Iterator[Finding]:
    text = form_of(estimator.likelihood.equation).figures.get("mean reversion")
    reversion = reversion_per_step(estimator, params, timing)
    if trends(reversion, timing):
        rate = reversion / np.mean(timing.steps)
        evidence = "is not positive" if rate <= 0 else "gives a half-life longer than the sample"
        yield (
            f"The sample trends: it shows no mean reversion ({text} = {rate:.3g} {evidence}). "
            "The long-run mean is not a level that the series returns to.",
            EstimationWarning,
        )
    elif reversion > INDEPENDENT and not told:
        yield (
            f"Not identified: {text} and the volatility. The rows are nearly independent, so the "
            "data determine only their ratio. Use more frequent observations.",
            EstimationWarning,
        )
