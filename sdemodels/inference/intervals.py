"""Intervals that invert a likelihood-ratio test."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from sdemodels.estimation.grid_search import neighbouring_top
from sdemodels.estimation.plan import FitPlan
from sdemodels.estimation.record import Fit
from sdemodels.estimation.search import maximise
from sdemodels.inference.few_groups import warn_if_ignored
from sdemodels.inference.refits import Experiment, Refit, report_lost
from sdemodels.optimiser.records import Optima
from sdemodels.options import read_count
from sdemodels.simulation.replicates import RunOptions

#: An end that still passes the test this many standard errors away is infinite.
FARTHEST = 4.0**8
#: So is one where the likelihood cannot be computed, after halving the step this many times.
RETREATS = 6
#: An end is settled once a new critical value moves it less than this, in standard errors. The
#: study in studies/short_samples.py checks these.
SETTLED, ROUNDS = 0.2, 4
#: The root of the likelihood ratio at a value that the model's rules exclude.
REJECTED = 1e3


class Constrained(NamedTuple):
    """The root of the likelihood-ratio statistic, or NaN, and the estimate that has it."""

    root: float
    params: np.ndarray


class Profile:
    """The log-likelihood of one fit, maximised with one more parameter held at a value."""

    def __init__(self, fit: Fit, j: int) -> None:
        self.fit, self.j, self.plan, self.centre = fit, j, fit.plan, fit.params[j]
        self.bounds = fit.spec.parameters[j].public_bounds
        self.top = fit.llf - fit.data.total_log_jacobian
        # A standard error that is huge or undefined is no guide to the first step.
        self.unit = fit.bse[j] if fit.bse[j] > 0 else math.inf
        if not self.unit < 1e3 * abs(self.centre):
            self.unit = max(abs(self.centre), min(self.unit, 1))
        self.known = {self.centre: Constrained(0.0, fit.params)}

    def holding(self, value: float) -> FitPlan:
        return self.plan.changed(fixed=tuple(sorted([*self.plan.fixed, (self.j, value)])))

    def at(self, value: float) -> Constrained:
        if value not in self.known:
            nearest = self.known[min(self.known, key=lambda other: abs(other - value))].params
            try:
                plan = self.holding(value)
                with np.errstate(all="ignore"):
                    optima = self._maximum(plan, nearest)
            except ValueError:  # The value itself breaks one of the model's rules.
                return Constrained(REJECTED, nearest)
            root = math.sqrt(2 * max(self.top - optima.llf[0], 0))
            params = nearest if math.isnan(root) else plan.params(optima)[0]
            self.known[value] = Constrained(min(root, REJECTED), params)
        return self.known[value]

    def _maximum(self, plan: FitPlan, start: np.ndarray) -> Optima:
        likelihood, paths, timing = (
            self.fit.likelihood,
            self.fit.data.path[None],
            self.fit.data.timing,
        )
        if likelihood.approx.is_on_grid:
            found = neighbouring_top(
                plan.routes[0].climber, likelihood.resolution, paths, timing, start
            )
            if np.isfinite(found.llf[0]):
                return found
        return maximise(plan, paths, timing, start)

    def bound(self, side: int) -> float:
        return self.bounds.high if side > 0 else self.bounds.low

    def end(self, side: int, critical: float) -> tuple[float, bool]:
        """Give where the root first reaches ``critical``, and True; or the farthest value tried."""
        bound, inner, reach = self.bound(side), self.centre, critical

        def excess(value: float) -> float:
            return np.fmin(self.at(value).root, REJECTED) - critical

        while reach < FARTHEST:
            outer = self.centre + side * reach * self.unit
            if side * (outer - bound) >= 0:
                outer = bound + (inner - bound) / 16
            for _ in range(RETREATS):
                outer = (inner + outer) / 2 if math.isnan(self.at(outer).root) else outer
            if math.isnan(self.at(outer).root):  # An overflow rejects nothing.
                break
            if self.at(outer).root > critical:
                is_rough = self.fit.likelihood.approx.is_on_grid
                closeness = (5e-3 if is_rough else 1e-7) * abs(outer - inner)
                return optimize.brentq(excess, inner, outer, xtol=closeness), True
            inner, reach = outer, reach * (1.5 if reach < 30 else 4)
        return inner, False

    def simulate_roots(self, value: float, reps: int, options: RunOptions) -> np.ndarray:
        """Draw the root's law under the constrained estimate, on paths inside the support."""
        experiment = Experiment.under(self.fit, [self.fit], self.at(value).params)
        refits = [*experiment.refits, Refit(self.holding(value), self.fit.data.timing)]
        free, held = experiment._replace(refits=refits).run(reps, options)
        return np.sqrt(2 * np.maximum(free.llf[~free.outside] - held.llf[~free.outside], 0))


def ratio_intervals(
    fit: Fit, alpha: float, reps: int | None, options: RunOptions, only: list[int] | None = None
) -> np.ndarray:
    """Find the values that a likelihood-ratio test does not reject, out from the estimate.

    With ``reps``, the test's critical value is simulated at the constrained estimate. With
    ``only``, the parameters at other positions are left as if they were held.
    """
    intervals, lost, drawn = np.column_stack([fit.params, fit.params]), 0, 0
    if reps is not None:
        reps = read_count("reps", reps, least=math.ceil(1 / alpha) - 1)
        options = options.repeated()
    warn_if_ignored(fit, "profile" if reps is None else "bootstrap")
    for j in fit.plan.region.estimated if only is None else only:
        profile = Profile(fit, j)
        for column, side in enumerate((-1, 1)):
            end, is_found = profile.end(side, special.ndtri(1 - alpha / 2))
            for _ in range(ROUNDS if reps else 0):
                roots = profile.simulate_roots(end, reps or 0, options)
                lost, drawn = lost + int(np.isnan(roots).sum()), drawn + len(roots)
                before, (end, is_found) = end, profile.end(side, _critical(roots, alpha))
                if abs(end - before) < SETTLED * profile.unit:
                    break
            intervals[j, column] = end if is_found else profile.bound(side)
    report_lost(lost, drawn, "refits")
    return intervals


def _critical(roots: np.ndarray, alpha: float) -> float:
    """Give the simulated root beyond which a Monte Carlo test rejects at the level ``alpha``."""
    roots = np.sort(roots[~np.isnan(roots)])
    rank = math.ceil((1 - alpha) * (len(roots) + 1)) - 1
    return roots[rank] if rank < len(roots) else FARTHEST
