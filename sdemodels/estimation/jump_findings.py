"""What a user must know about a fit with jumps."""

import numpy as np

from sdemodels.estimation.jump_floor import Floor, is_on_floor
from sdemodels.estimation.plan import FitPlan
from sdemodels.estimation.without_jumps import are_held_off, evident_gain, free_jump_parameters
from sdemodels.optimiser.records import Optima
from sdemodels.sample import Timing


def floor_failure(plan: FitPlan, one: Optima, paths: np.ndarray, timing: Timing) -> str | None:
    """Explain a fit that has found no maximum above the floor on the diffusion."""
    if not (plan.spec.is_one_exact_state and is_on_floor(one)):
        return None
    floor = Floor.of(plan.spec, paths[0], timing)
    cause = "jumps can explain nearly every step, and the few that they leave make a spike"
    remedy = "Hold the diffusion or the rate of jumps with fixed=, or use a longer sample."
    if floor.tick or floor.unchanged > 0.02:
        ticks = f"the values move in ticks of {floor.tick:.3g}, and " if floor.tick else ""
        zeros = f"{floor.unchanged:.0%} of the changes are exactly zero"
        cause = f"of rounding or repeated values: {ticks}{zeros}"
        remedy = (
            "If gaps were filled with the last value, set those rows to NaN. If the data are "
            "rounded, use longer steps, such as weeks, over which the series moves several ticks."
        )
    return (
        "The likelihood has no maximum above the floor on the diffusion, which is a standard "
        f"deviation of {floor.deviation:.3g} in a step. It rises without bound as the diffusion "
        f"vanishes, because {cause}. The estimates lie on that floor, and are not "
        f"maximum-likelihood estimates. {remedy}"
    )


def lack_of_evidence(plan: FitPlan, one: Optima) -> str | None:
    """Say so if the model without jumps fits about as well."""
    gain = one.outcome(0).jump_gain
    if are_held_off(plan) or not gain < evident_gain(plan):
        return None
    names = ", ".join(plan.spec.names[j] for j in free_jump_parameters(plan))
    meaning = f"The estimates and errors of {names} mean little."
    if gain == 0:
        meaning = f"The rate is on its bound of zero, so there are no errors for {names}."
    return (
        "The fit finds no evidence of jumps: they raise the log-likelihood by only "
        f"{max(gain, 0):.2f}, as chance often does. {meaning} Use the model without jumps, or test "
        "it with bootstrap_compare."
    )
