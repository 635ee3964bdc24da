"""All that decides how a model is fitted, apart from the data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from sdemodels.estimation.better_starts import add_driftless_start, explore, ignore_boundary_values
from sdemodels.estimation.cusps import HANDOVER, measure_over_cusps, span_cusps, span_ripples
from sdemodels.estimation.far_maxima import try_other_shapes
from sdemodels.estimation.linear_search import search_speeds
from sdemodels.estimation.nonlinear_search import search_paces
from sdemodels.estimation.region import Fixed, Region, region_of
from sdemodels.estimation.restarts import Climber, RestartPolicy, is_linear_filter
from sdemodels.estimation.special_cases import beat_noiseless_fits
from sdemodels.estimation.starts.profile import EulerProfile, Starts, profile_for
from sdemodels.estimation.threshold_search import may_have_other_places, try_other_thresholds
from sdemodels.estimation.verification import (
    check_series,
    follow_curved_limit,
    refine,
    unwind_phases,
)
from sdemodels.estimation.wall_search import (
    FIRST_ITERATIONS,
    finish_unless_hardening,
    may_have_a_wall,
    try_walls,
)
from sdemodels.filters.closes import counted_ends
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.likelihood.routes import Candidates
from sdemodels.optimiser.records import Optima, Settings
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.coordinates import Kind

MAXITER = 300
#: Newton's squared step, in standard errors, at which a climb ends. The second is for replicates,
#: and for schemes whose own error is far larger.
PRECISE, AMPLE = 1e-14, 1e-8
#: The same, where a scheme's score jumps slightly as a kink passes each row.
OVER_KINKS = 1e-4
#: A scheme is coarse if it may be off by more than this in the log-likelihood.
COARSE_SCHEME = 0.01

StartGenerator = Callable[[Climber, Starts, np.ndarray, Timing], Starts]
Check = Callable[[Climber, Optima, np.ndarray, Timing], None]


def _further_searches(spec: ModelSpec) -> list[Check]:
    """List the checks that look for a higher maximum, where states are hidden or noisy."""
    if is_linear_filter(spec):
        return [search_speeds]
    checks: list[Check] = [search_paces] if spec.hidden else []
    return [*checks, beat_noiseless_fits] if spec.observation.is_noisy else checks


class Route(NamedTuple):
    """One way to a maximum: what improves Euler's starts, what climbs, and what is then checked."""

    start_generators: tuple[StartGenerator, ...]
    climber: Climber
    restarts: RestartPolicy
    checks: tuple[Check, ...]

    @classmethod
    def of(cls, likelihood: Likelihood, profile: EulerProfile, settings: Settings) -> Route:
        """Derive the route from the traits that the strategy declares."""
        spec, approx = likelihood.spec, likelihood.approx
        generators: list[StartGenerator] = []
        if approx.needs_close_start:
            generators.append(explore)
        elif approx.is_exact and not (approx.is_series or spec.uncertain):
            generators.append(ignore_boundary_values)
        if spec.structure.time_shapes:
            generators.append(add_driftless_start)

        checks: list[Check] = []
        if settings.maxiter and profile.region.estimated:
            checks += _further_searches(spec)
        if profile.cycles.periods and settings.maxiter:
            checks.append(unwind_phases)
        if approx.is_series:
            checks.append(check_series)
        restarts = RestartPolicy.of(profile, approx)
        if approx.needs_close_start and restarts.has_far_maxima and settings.maxiter:
            checks.append(try_other_shapes)
        if approx.short_steps and not spec.structure.has_linear_drift:
            checks.append(follow_curved_limit)
        if approx.needs_close_start and may_have_a_wall(profile) and settings.maxiter >= MAXITER:
            checks += [try_walls, partial(finish_unless_hardening, settings.maxiter)]
            settings = settings._replace(maxiter=FIRST_ITERATIONS)
        elif likelihood.finer():
            checks.append(refine)
        if profile.region.estimated and not likelihood.has_cusps:
            if approx.needs_close_start:
                checks.append(span_ripples)
            elif spec.uncertain and spec.structure.has_kinks:  # The filter's nodes pass the kinks.
                checks.append(measure_over_cusps)

        if approx.tolerance > COARSE_SCHEME:
            tolerance = OVER_KINKS if spec.structure.has_moving_kinks else AMPLE
            settings = settings._replace(tolerance=tolerance)
        if likelihood.has_cusps:  # The other checks need its verdict.
            checks.insert(0, span_cusps)
            if approx.needs_close_start:
                settings = settings._replace(tolerance=HANDOVER)
        if may_have_other_places(profile, approx) and settings.maxiter:
            checks.insert(0, try_other_thresholds)
        climber = Climber(likelihood, profile, settings)
        return cls(tuple(generators), climber, restarts, tuple(checks))

    @property
    def likelihood(self) -> Likelihood:
        return self.climber.likelihood

    def at(self, resolution: int) -> Route:
        """Give the route that begins at a finer resolution."""
        likelihood = self.likelihood._replace(resolution=resolution)
        return self._replace(climber=self.climber._replace(likelihood=likelihood))

    def finishing(self, climber: Climber) -> Route:
        """Give the route that takes a chosen start to its own top, and looks for no other."""
        searches = _further_searches(self.likelihood.spec)
        checks = tuple(check for check in self.checks if check not in searches)
        return Route((), climber, RestartPolicy.never(), checks)


@dataclass(frozen=True, eq=False)
class FitPlan:
    """The routes to try in turn, for one model and one choice of fixed parameters.

    Get one from ``plan_for``, which builds it once. It travels to a worker as those arguments.
    """

    spec: ModelSpec
    candidates: Candidates
    fixed: Fixed
    settings: Settings
    region: Region
    profile: EulerProfile
    routes: tuple[Route, ...]

    def __reduce__(self) -> tuple:
        maxiter, tolerance, _ = self.settings
        return plan_for, (self.spec, self.candidates, self.fixed, maxiter, tolerance)

    @property
    def cost(self) -> int:
        """Roughly how many times longer a fit takes than with a plain formula."""
        is_choosing = self.candidates.is_automatic and not self.spec.uncertain
        return 8 if is_choosing else self.routes[0].likelihood.cost

    def changed(self, *, fixed: Fixed | None = None, **settings: float) -> FitPlan:
        """Give the plan with other fixed parameters, or other ``Settings``."""
        maxiter, tolerance, _ = (self.settings._asdict() | settings).values()
        fixed = self.fixed if fixed is None else fixed
        return plan_for(self.spec, self.candidates, fixed, maxiter, tolerance)

    def require_smooth(self) -> None:
        """Refuse to estimate the place of a jump in the diffusion, or of one at a date."""
        structure = self.spec.structure
        for found in structure.breaks:
            if found.is_jump and found.location in self.region.estimated:
                name = self.spec.names[found.location]
                raise ValueError(
                    f"The place of a jump at {found.variable} = {found.centre} cannot be "
                    "estimated, as the likelihood would jump whenever it passed a point of the "
                    f"scheme. Write the step as tanh(({found.variable} - {name}) / w) with a "
                    f"parameter w > 0, which finds a sudden break too, or use fixed=."
                )
        places = structure.jump_places
        if free := [self.spec.names[j] for j in places if j in self.region.estimated]:
            raise ValueError(
                f"The place of a jump in the diffusion depends on {', '.join(free)}, which cannot "
                "be estimated: the likelihood jumps wherever that place passes an observation, so "
                f"it has no slope or standard error. Use fixed={{{free[0]!r}: value}} and compare "
                "the fits, or write a smooth change with tanh."
            )

    def likelihood_of(self, optima: Optima, row: int) -> Likelihood:
        """Give the route and the resolution that found one of the optima."""
        outcome = optima.outcome(row)
        approx = self.routes[outcome.route].likelihood.approx
        return Likelihood(self.spec, approx, outcome.resolution)

    def params(self, optima: Optima) -> np.ndarray:
        """Give natural parameters, with the fixed ones exactly as they were given."""
        params = self.spec.structure.coordinates.natural(optima.points)
        for j, value in self.fixed:
            params[:, j] = value
        return params

    def llf(self, optima: Optima, paths: np.ndarray, timing: Timing) -> np.ndarray:
        """Give the log-likelihoods of the data as given, and not of its logarithms."""
        if not any(self.spec.logged_columns):
            return optima.llf
        return optima.llf + np.sum(
            self.spec.log_jacobian(counted_ends(self.spec, paths, timing)), axis=-1
        )


@lru_cache(maxsize=256)
def plan_for(
    spec: ModelSpec,
    candidates: Candidates,
    fixed: Fixed = (),
    maxiter: int = MAXITER,
    tolerance: float = PRECISE,
) -> FitPlan:
    """Build the plan for a model. The ``candidates`` must already be checked."""
    if any(spec.structure.coordinates[j].kind in (Kind.SCALED, Kind.COMPENSATED) for j, _ in fixed):
        # Such a parameter can be held only in plain coordinates.
        spec = replace(spec, parameters=replace(spec.parameters, may_rescale=False))
    region, settings = region_of(spec, fixed), Settings(maxiter, tolerance)
    profile = profile_for(spec, region)
    likelihoods = [Likelihood.coarsest(spec, approx) for approx in candidates.strategies]
    routes = tuple(Route.of(likelihood, profile, settings) for likelihood in likelihoods)
    return FitPlan(spec, candidates, fixed, settings, region, profile, routes)


def by_position(spec: ModelSpec, held: Mapping[str, float]) -> Fixed:
    """Turn values that are held by name into a plan's ``fixed``."""
    return tuple((spec.names.index(name), value) for name, value in held.items())
