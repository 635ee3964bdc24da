"""Intervals that invert a likelihood-ratio test, and the correction of bias."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import optimize, special

from sdemodels.equation import form_of
from sdemodels.estimation.fit import Estimator
from sdemodels.exceptions import read_count
from sdemodels.inference.bootstrap import experiment_from
from sdemodels.inference.refits import Refit, report_lost
from sdemodels.simulation.replicates import Stopwatch

#: An end that still passes the test this many standard errors away is infinite.
FARTHEST = 4.0**8
#: So is one where the likelihood cannot be computed, after halving the step this many times.
RETREATS = 6
#: An end is settled once a new critical value moves it less than this, in standard errors.
SETTLED, ROUNDS = 0.2, 4


class Profile:
    """The log-likelihood of one fit, maximised with one more parameter held at a value."""

    def __init__(self, results: Any, j: int) -> None:
        self.results, self.j, self.estimator = results, j, results.estimator
        self.path, self.timing = results.model.observations.layout
        self.form, self.centre = form_of(results.model.equation), results.params[j]
        self.top = results.llf - results.model.observations.total_log_jacobian
        # A standard error that is huge or undefined is no guide to the first step.
        error = results.bse[j] if results.bse[j] > 0 else math.inf
        self.unit = (
            error if error < 1e3 * abs(self.centre) else max(abs(self.centre), min(error, 1))
        )
        self.known: dict[float, tuple[float, np.ndarray]] = {self.centre: (0.0, results.params)}

    def holding(self, value: float) -> Estimator:
        return self.estimator.holding(tuple(sorted([*self.estimator.fixed, (self.j, value)])))

    def at(self, value: float) -> tuple[float, np.ndarray]:
        """The root of the likelihood-ratio statistic, or NaN; and the constrained estimate."""
        if value not in self.known:
            nearest = self.known[min(self.known, key=lambda other: abs(other - value))][1]
            try:
                estimator = self.holding(value)
                with np.errstate(all="ignore"):
                    fits = estimator.fit(self.path[None], self.timing, nearest)
            except ValueError:  # the value itself breaks one of the model's rules
                return 1e3, nearest
            root = math.sqrt(2 * max(self.top - fits.llf[0], 0))
            self.known[value] = min(root, 1e3), estimator.params(fits)[0] if root >= 0 else nearest
        return self.known[value]

    def end(self, side: int, critical: float) -> tuple[float, bool]:
        """Where the root first reaches ``critical``, and True; or the farthest value tried."""
        bound, inner, reach = self.form.bounds[self.j][side > 0], self.centre, critical

        def excess(value: float) -> float:
            return np.fmin(self.at(value)[0], 1e3) - critical

        while reach < FARTHEST:
            outer = self.centre + side * reach * self.unit
            if side * (outer - bound) >= 0:
                outer = bound + (inner - bound) / 16
            for _ in range(RETREATS):
                outer = (inner + outer) / 2 if math.isnan(self.at(outer)[0]) else outer
            if math.isnan(self.at(outer)[0]):  # an overflow rejects nothing
                break
            if self.at(outer)[0] > critical:
                closeness = 1e-7 * abs(outer - inner)
                return optimize.brentq(excess, inner, outer, xtol=closeness), True
            inner, reach = outer, reach * (1.5 if reach < 30 else 4)
        return inner, False


def ratio_intervals(results: Any, alpha: float, reps: int | None, **options: Any) -> np.ndarray:
    """The values that a likelihood-ratio test does not reject, out from the estimate.

    With ``reps``, the test's critical value is simulated at the constrained estimate.
    """
    intervals, lost = np.column_stack([results.params] * 2), [0, 0]
    if reps is not None:
        reps = read_count("reps", reps, least=math.ceil(1 / alpha) - 1)
        options = _repeatable(options)
    held = {j for j, _ in results.estimator.fixed}
    for j in set(range(len(intervals))) - held:
        profile = Profile(results, j)
        for side in (-1, 1):
            end, found = profile.end(side, special.ndtri(1 - alpha / 2))
            for _ in range(ROUNDS if reps else 0):
                roots = _simulate_roots(profile, end, reps, options)
                lost = [lost[0] + int(np.isnan(roots).sum()), lost[1] + len(roots)]
                roots = np.sort(roots[~np.isnan(roots)])
                rank = math.ceil((1 - alpha) * (len(roots) + 1)) - 1
                before = end
                end, found = profile.end(side, roots[rank] if rank < len(roots) else FARTHEST)
                if abs(end - before) < SETTLED * profile.unit:
                    break
            intervals[j, int(side > 0)] = end if found else profile.form.bounds[j][side > 0]
    report_lost(lost[0], lost[1], "refits")
    return intervals


def _repeatable(options: dict[str, Any]) -> dict[str, Any]:
    """Options for several runs that share their random numbers and their progress bar."""
    seed = np.random.default_rng(options["rng"]).integers(2**63)
    return options | {"rng": seed, "progress": options["progress"] and Stopwatch()}


def _simulate_roots(profile: Profile, value: float, reps: Any, options: dict) -> np.ndarray:
    results = profile.results
    experiment = experiment_from(results, results, params=profile.at(value)[1])
    refits = [*experiment.refits, Refit(profile.holding(value), profile.timing)]
    free, held = experiment._replace(refits=refits).run(reps, **options)
    inside = ~free.outside  # as the sample is
    return np.sqrt(2 * np.maximum(free.llf[inside] - held.llf[inside], 0))


def median_unbiased(results: Any, reps: int, **options: Any) -> tuple[np.ndarray, list[str]]:
    """The parameters at which the median of the estimator is the estimate, and notes on them.

    This is indirect inference, with the same random numbers in every round.
    """
    equation, params = results.model.equation, results.params.copy()
    form, reps = form_of(equation), read_count("reps", reps)
    options = _repeatable(options)
    (low, high), span = np.array(form.bounds).T, results.model.data.describe()["span"]
    for kind, rate in form.coordinates:
        # Beyond zero, the estimator's median no longer rises with the rate of mean reversion.
        if kind in ("product", "ratio") and params[rate] > 0 and rate not in form.logs:
            low[rate] = max(low[rate], 0)
    for count in (*[max(reps // 3, 1)] * 3, reps):
        (refits,) = experiment_from(results, results, params=params).run(count, **options)
        usable = refits.params[refits.estimated]
        if not len(usable):
            raise ValueError(
                "No refit converged, so the bias is unknown. Check the fit's warnings."
            )
        step = results.params - np.median(usable, axis=0)
        for j, (kind, rate) in enumerate(form.coordinates):
            # The less the series reverts, the less its mean's estimate responds to the mean.
            if kind in ("product", "ratio") and rate not in form.logs:
                step[j] *= (1 - special.exprel(-abs(params[rate]) * span)) ** 2
        wanted = params + step
        reachable = np.clip(wanted, low, high)
        moved = np.where(reachable == wanted, wanted, params + 0.95 * (reachable - params))
        for _ in range(60):
            moved = (moved + params) / 2 if form.broken_rule(moved) else moved
        params = params if form.broken_rule(moved) else moved
    notes = report_lost(int((~refits.estimated & ~refits.outside).sum()), reps, "refits")
    notes.append(
        f"These estimates are corrected for median bias by indirect inference ({reps} paths). The "
        "standard errors are those of the maximum-likelihood fit."
    )
    if stuck := [name for name, a, b in zip(equation.names, wanted, params, strict=True) if a != b]:
        notes.append(
            f"The correction stopped at the edge of the range of {', '.join(stuck)}: the sample is "
            "consistent with a value at that edge."
        )
    return params, notes
