"""What every drawn case must satisfy. Each check yields a sentence for each thing that is wrong."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, stats

from sdemodels import SDEResults
from studies.random_models.case import Case
from studies.random_models.continuity import continuity
from studies.random_models.equations import PARAMETERS, Normal
from studies.random_models.unknown_start import expected_score, unknown_directions

PATHS, HORIZON = 4000, 5
#: A right model fails one statistical check with this probability.
LEVEL = 1e-5
CRITICAL = stats.norm.isf(LEVEL / 2)
UNIT, OFFSET, TIME_UNIT = 100, 500, 12
#: The steps, in standard errors, that span the ripples of a numerical scheme.
WIDE_PROBES = 0.1, 0.3
#: SciPy keeps each positive parameter within e to this power of the truth.
REACH = 5.0


def density(case: Case) -> Iterator[str]:
    """Check that true paths have a uniform PIT, and a score of the mean that it should have.

    A filter for a nonlinear equation claims neither, if its summary names it as an approximation.
    """
    first = case.at_truth[0]
    if case.equation.is_filtered and not (case.equation.is_linear_system or first.approx.is_exact):
        if first.approx.name not in str(first.summary()):
            yield "the summary does not name the approximation"
        return
    # A quasi-likelihood that is named as one claims its moments, and so its score, but no law.
    claims = [r for r in case.at_truth if r.approx.is_exact or "qml" not in str(r.summary())]
    for pit in np.vstack([case.by_column(results.pit) for results in claims]).T if claims else ():
        if not (pvalue := stats.kstest(pit[~np.isnan(pit)], "uniform").pvalue) > LEVEL:
            yield f"the PIT is not uniform (p = {pvalue:.1g})"
    scores = np.vstack([results.model.score_obs(case.truth) for results in case.at_truth])
    z = (scores.sum(axis=0) - expected_score(case)) / np.sqrt((scores**2).sum(axis=0))
    if not (abs(z) < CRITICAL).all():
        yield f"the score has z = {z.round(1)}"


def paths(case: Case) -> Iterator[str]:
    """Check the library's paths against the independent ones, after one step and after several."""
    dt = float(case.clock.steps.mean())
    x0 = None if case.equation.counts_first_row else case.start
    start = case.first_states(PATHS) if x0 is None else x0
    theirs = case.simulate(start, dt * np.arange(HORIZON), np.full(HORIZON, dt), PATHS)
    params = case.truth[: len(case.equation.names)]
    ours = case.kind(dt=dt).simulate(params, HORIZON + 1, x0=x0, repetitions=PATHS, rng=case.rng)
    ours = np.reshape(ours, (HORIZON + 1, -1, PATHS))
    for row in (1, HORIZON):
        for i, state in enumerate(case.equation.observed):
            if not (pvalue := stats.ks_2samp(ours[row, i], theirs[row, i]).pvalue) > LEVEL:
                yield f"paths of {state} differ after {row} steps (p = {pvalue:.1g})"


def forecasts(case: Case) -> Iterator[str]:
    """Check forecast quantiles against paths, and one-step quantiles against the PIT."""
    results, sample, columns = case.at_truth[0], case.samples[0], case.equation.columns
    if case.equation.is_filtered:
        ahead = results.simulate(HORIZON, anchor="end", repetitions=PATHS, rng=case.rng)
        ends = np.reshape(np.asarray(ahead), (HORIZON, -1, PATHS))[-1, :columns]
        forecast = results.get_forecast(HORIZON)
    else:
        times, steps, labels = case.clock.ahead(HORIZON)
        ends = case.simulate(sample[-1], times, steps, PATHS)[-1]
        forecast = results.get_forecast(at=labels)
    one_step, pit = results.get_prediction(), case.by_column(results.pit)
    observed = sample[~np.isnan(sample).all(axis=1)][-len(pit) :]
    for q in (0.05, 0.5, 0.95):
        for share in np.mean(ends < case.by_column(forecast.quantile(q))[-1, :, None], axis=1):
            # A simulated forecast has an error of its own, which the factor allows for.
            if not abs(share - q) < 1.1 * CRITICAL * np.sqrt(q * (1 - q) / PATHS):
                yield f"{share:.1%} of paths end below the {q:.0%} forecast quantile"
        is_below = observed < case.by_column(one_step.quantile(q))
        if (is_below != (pit < q))[abs(pit - q) > 1e-4].any():
            yield f"the one-step {q:.0%} quantile disagrees with the PIT"


def rewriting(case: Case) -> Iterator[str]:
    """Check that units, offset, time unit and the choice of hidden states leave the fit alone."""
    equation, clock, sample = case.equation, case.clock, case.samples[0]
    kind = equation.rewritten(UNIT, OFFSET, TIME_UNIT, clock.dates is not None).declare()
    endog = clock.labelled(UNIT * sample + OFFSET)
    model = kind(endog, dt=TIME_UNIT * clock.dt, noise=equation.noise)
    counted = sample if equation.counts_first_row else sample[1:]
    entries = np.isfinite(counted).sum() - unknown_directions(equation, case.params).shape[1]
    truth = case.params | {name: UNIT * case.params[name] for name in equation.noises}
    pairs = {"likelihood": (truth, case.at_truth[0]), "maximum": ({}, case.fit)}
    for what, (fixed, original) in pairs.items():
        results = model.fit(fixed=fixed)
        if not abs(gap := results.llf + entries * np.log(UNIT) - original.llf) < 0.05:
            yield f"the rewritten equation's {what} differs by {gap:.3g}"
    if not results.mle_retvals["converged"]:
        yield "the rewritten equation's fit did not converge"


def maximum(case: Case) -> Iterator[str]:
    """Check the fit against the truth and special cases, and its errors against the curvature."""
    fit, (name, value) = case.fit, next(iter(case.params.items()))
    if not fit.mle_retvals["converged"]:
        yield "the fit did not converge"
    others = {"the truth": case.at_truth[0]}
    others[f"the fit with {name} held"] = fit.model.fit(fixed={name: value})
    for what, other in others.items():  # A quasi-likelihood is comparable only with itself.
        if other.approx.is_exact != fit.approx.is_exact:
            held = case.params if other is case.at_truth[0] else {name: value}
            others[what] = case.unfitted.fit(approx=fit.approx, fixed=held)
    needs_noise = case.equation.given.get("x") == Normal("1")
    if case.equation.noise and case.equation.is_linear_system and not needs_noise:
        others["the fit without noise"] = fit.model.fit(
            fixed=dict.fromkeys(case.equation.noises, 0)
        )
    heights = {what: other.llf for what, other in others.items()}
    if case.equation.is_linear_system:
        heights["SciPy's maximum"] = scipy_maximum(case)
    for what, height in heights.items():
        if not fit.llf > height - 0.01:
            yield f"the fit is {height - fit.llf:.3g} below {what}"
    # At an inner maximum, the curvature is 1 along each axis of the covariance.
    if "bound" in str(fit.summary()) or not (fit.bse < np.maximum(abs(fit.params), 0.5)).all():
        return
    variances, axes = np.linalg.eigh(fit.cov_params())
    for axis in (axes * np.sqrt(variances)).T:
        # A straight probe leaves a bent valley, which Richardson's extrapolation allows for.
        near, far = (_curvature(fit, axis, share * case.probe) for share in (0.5, 1))
        curvature = (4 * near - far) / 3
        for probe in WIDE_PROBES if fit.approx.tolerance else ():
            if not 0.8 < curvature < 1.25:
                curvature = _curvature(fit, axis, probe)
        if not 0.8 < curvature < 1.25:
            yield f"the curvature is {curvature:.2f} times what the standard errors say"


def scipy_maximum(case: Case, starts: int = 2) -> float:
    """Climb by SciPy from the truth, and from points whose sizes are off by random factors."""
    model, heights = case.unfitted, []
    is_positive = np.array([PARAMETERS.get(name, [(0,)])[0][0] == 0 for name in case.params])

    def descent(moves: np.ndarray) -> tuple[float, np.ndarray]:
        params = np.where(is_positive, case.truth * np.exp(moves), case.truth + moves / 4)
        slopes = np.asarray(model.score(params)) * np.where(is_positive, params, 1 / 4)
        heights.append(model.loglike(params))
        return -heights[-1], -slopes

    moves = case.rng.uniform(-2, 2, (starts, len(case.truth))) * is_positive
    moves[0], box = 0.0, [(-REACH, REACH)] * len(case.truth)
    for start in moves:
        optimize.minimize(descent, start, jac=True, bounds=box, tol=1e-7)
    return np.nanmax(heights)


def _curvature(fit: SDEResults, axis: np.ndarray, probe: float) -> float:
    down, top, up = (fit.model.loglike(fit.params + side * probe * axis) for side in (-1, 0, 1))
    return (2 * top - down - up) / probe**2


CHECKS = (density, paths, forecasts, rewriting, continuity, maximum)
