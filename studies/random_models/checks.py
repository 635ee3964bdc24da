"""What every drawn case must satisfy. Each check yields a sentence for each thing that is wrong."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import stats

from studies.random_models.equations import Equation, draw_clock, draw_params
from studies.random_models.simulator import fine_paths, settled

ROWS, SAMPLES, PATHS, HORIZON = 300, 12, 4000, 5
#: A right model fails one statistical check with this probability.
LEVEL = 1e-5
CRITICAL = stats.norm.isf(LEVEL / 2)
UNIT, OFFSET, TIME_UNIT = 100, 500, 12


class Case:
    """An equation with true parameters, a clock, and samples from the independent simulator."""

    def __init__(self, equation: Equation, seed: list[int]) -> None:
        self.equation, self.rng = equation, np.random.default_rng(seed)
        self.kind, self.params = equation.declare(), draw_params(equation, self.rng)
        self.truth = np.array(list(self.params.values()))
        self.clock, self.dt, is_missing = draw_clock(self.rng, ROWS)
        self.steps = np.broadcast_to(self.dt, ROWS - 1)
        self.start = np.array([{"x": 1.0, "d": 6.0}.get(state, 0.0) for state in equation.states])
        starts = settled(equation, self.params, self.start, SAMPLES, self.rng)
        self.samples = self.measure(self.simulate(starts, self.steps, SAMPLES)).T.copy()
        self.samples[:, is_missing] = np.nan

    def simulate(self, start: np.ndarray, steps: np.ndarray, count: int, time: float = 0.0):
        return fine_paths(self.equation, self.params, start, steps, count, self.rng, time)

    def measure(self, paths: np.ndarray) -> np.ndarray:
        return paths + self.params.get("noise_x", 0) * self.rng.standard_normal(paths.shape)

    def model(self, sample: np.ndarray):
        return self.kind(sample, dt=self.dt, noise=self.equation.noise)

    @cached_property
    def at_truth(self) -> list:
        return [self.model(sample).fit(fixed=self.params) for sample in self.samples]

    @cached_property
    def fit(self):
        return self.model(self.samples[0]).fit(cov_type="nonrobust")


def density(case: Case) -> Iterator[str]:
    """Check that true paths have a uniform PIT, and a score of mean zero."""
    pit = np.concatenate([results.pit for results in case.at_truth])
    if not (pvalue := stats.kstest(pit[~np.isnan(pit)], "uniform").pvalue) > LEVEL:
        yield f"the PIT is not uniform (p = {pvalue:.1g})"
    scores = np.vstack([results.model.score_obs(case.truth) for results in case.at_truth])
    z = scores.sum(axis=0) / np.sqrt((scores**2).sum(axis=0))
    if not (abs(z) < CRITICAL).all():
        yield f"the score has z = {z.round(1)}"


def paths(case: Case) -> Iterator[str]:
    """Check the library's paths against the independent ones, after one step and after several."""
    dt = float(case.steps.mean())
    theirs = case.simulate(case.start, np.full(HORIZON, dt), PATHS)
    params = case.truth[: len(case.equation.names)]
    ours = case.kind(dt=dt).simulate(
        params, HORIZON + 1, x0=case.start, repetitions=PATHS, rng=case.rng
    )
    ours = np.reshape(ours, (HORIZON + 1, -1, PATHS))[:, 0]
    for row in (1, HORIZON):
        if not (pvalue := stats.ks_2samp(ours[row], theirs[row]).pvalue) > LEVEL:
            yield f"paths differ after {row} steps (p = {pvalue:.1g})"


def forecasts(case: Case) -> Iterator[str]:
    """Check forecast quantiles against paths, and one-step quantiles against the PIT."""
    results, sample = case.at_truth[0], case.samples[0]
    if case.equation.noise or len(case.start) > 1:
        ahead = results.simulate(HORIZON, anchor="end", repetitions=PATHS, rng=case.rng)
        ends = np.reshape(ahead, (HORIZON, -1, PATHS))[-1, 0]
        forecast = results.get_forecast(HORIZON)
    else:
        dt, now = float(case.steps.mean()), float(case.steps.sum())
        ends = case.simulate(sample[-1:], np.full(HORIZON, dt), PATHS, now)[-1]
        forecast = results.get_forecast(at=now + dt * np.arange(1, HORIZON + 1))
    one_step, observed = results.get_prediction(), sample[~np.isnan(sample)][1:]
    for q in (0.05, 0.5, 0.95):
        share = np.mean(ends < np.asarray(forecast.quantile(q))[-1])
        # A simulated forecast has an error of its own, which the factor allows for.
        if not abs(share - q) < 1.1 * CRITICAL * np.sqrt(q * (1 - q) / PATHS):
            yield f"{share:.1%} of paths end below the {q:.0%} forecast quantile"
        is_clear = abs(results.pit - q) > 1e-4
        if ((observed < one_step.quantile(q)) != (results.pit < q))[is_clear].any():
            yield f"the one-step {q:.0%} quantile disagrees with the PIT"


def rewriting(case: Case) -> Iterator[str]:
    """Check that units, offset, time unit and the choice of hidden states leave the fit alone."""
    kind = case.equation.rewritten(UNIT, OFFSET, TIME_UNIT).declare()
    model = kind(UNIT * case.samples[0] + OFFSET, dt=TIME_UNIT * case.dt, noise=case.equation.noise)
    entries = np.isfinite(case.at_truth[0].pit).sum()
    truth = {name: v * (UNIT if name == "noise_x" else 1) for name, v in case.params.items()}
    pairs = {"likelihood": (truth, case.at_truth[0]), "maximum": ({}, case.fit)}
    for what, (fixed, original) in pairs.items():
        if (
            not abs(gap := model.fit(fixed=fixed).llf + entries * np.log(UNIT) - original.llf)
            < 0.05
        ):
            yield f"the rewritten equation's {what} differs by {gap:.3g}"


def continuity(case: Case) -> Iterator[str]:
    """Check that the likelihood has no cliff where one of several volatilities reaches zero."""
    model, volatilities = case.fit.model, {"s", "nu", "noise_x"} & {*case.params}
    for name in sorted(volatilities) if len(volatilities) > 1 else ():
        heights = [
            model.loglike(list((case.params | {name: v}).values())) for v in (1e-10, 1e-170, 0)
        ]
        if not np.allclose(heights, heights[0], rtol=1e-6, atol=1e-4):
            yield f"the likelihood is {heights} as {name} goes to zero"


def maximum(case: Case) -> Iterator[str]:
    """Check the fit against the truth and a special case, and its errors against the curvature."""
    fit, (name, value) = case.fit, next(iter(case.params.items()))
    if not fit.mle_retvals["converged"]:
        yield "the fit did not converge"
    special = fit.model.fit(fixed={name: value})
    for what, other in (("the truth", case.at_truth[0]), (f"the fit with {name} held", special)):
        if not fit.llf > other.llf - 0.01:
            yield f"the fit is {other.llf - fit.llf:.3g} below {what}"
    # At an inner maximum, the curvature is 1 along each axis of the covariance.
    if "bound" in str(fit.summary()) or not (fit.bse < np.maximum(abs(fit.params), 0.5)).all():
        return
    variances, axes = np.linalg.eigh(fit.cov_params())
    for axis in (axes * np.sqrt(variances)).T / 100:
        drop = 2 * fit.model.loglike(fit.params) - sum(
            fit.model.loglike(fit.params + sign * axis) for sign in (-1, 1)
        )
        if not 0.8 < drop * 100**2 < 1.25:
            yield f"the curvature is {drop * 100**2:.2f} times what the standard errors say"


CHECKS = (density, paths, forecasts, rewriting, continuity, maximum)
