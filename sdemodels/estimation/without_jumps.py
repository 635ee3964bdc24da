"""The model without jumps, against which a fit with them is measured."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import special

from sdemodels.estimation.plan import AMPLE, FitPlan, plan_for
from sdemodels.estimation.starts.jumps import fixed_without_jumps
from sdemodels.likelihood.routes import Candidates
from sdemodels.optimiser.records import Optima
from sdemodels.sample import Timing
from sdemodels.transitions.base import TransitionApprox

#: The function that fits a model without jumps.
Maximise = Callable[[FitPlan, np.ndarray, Timing], Optima]

#: Jumps are evident if a chi-square test would find them at this level. ``studies/jumps.py``
#: measures its true size.
LEVEL = 0.002


def evident_gain(plan: FitPlan) -> float:
    """Give the rise in the log-likelihood from which a fit has evidence of jumps."""
    return special.chdtri(max(len(free_jump_parameters(plan)), 1), LEVEL) / 2


def free_jump_parameters(plan: FitPlan) -> list[int]:
    """Give the estimated parameters that play no part without the jumps."""
    form = plan.spec.structure.jumps
    return [j for j in form.own if j in plan.region.estimated] if form else []


def are_held_off(plan: FitPlan) -> bool:
    """Say whether the fixed parameters leave no jumps."""
    form = plan.spec.structure.jumps
    return bool(
        form and form.switches and all(plan.region.fixed.get(j) == 0 for j in form.switches)
    )


def plan_without_jumps(plan: FitPlan, approx: TransitionApprox | None = None) -> FitPlan | None:
    """Give the plan for the model without jumps, if that is a special case of this fit's.

    It has the same kind of likelihood, unless another ``approx`` is given.
    """
    spec, likelihood, held = plan.spec, plan.routes[0].likelihood, plan.region.fixed
    form = spec.structure.jumps
    if not (form and form.switches and likelihood.sees_jumps and plan.settings.maxiter):
        return None
    if any(held.get(j) or (j in held and j in spec.parameters.logged) for j in form.switches):
        return None
    plain = spec.without_jumps
    approx = approx or likelihood.approx
    routes = Candidates.of("auto" if approx.is_exact else approx, plain)
    return plan_for(plain, routes, fixed_without_jumps(spec, held), tolerance=AMPLE)
