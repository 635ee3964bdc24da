"""Paths under the pricing measure, and the discount factor along a path."""

import math
from dataclasses import replace

import numpy as np

from sdemodels.sample import Timing
from sdemodels.simulation.origins import Origin
from sdemodels.simulation.simulator import Simulator
from sdemodels.specification import ModelSpec
from sdemodels.specification.text import parse

#: The short rate is summed by the trapezoid rule, over at least so many parts of a year.
PARTS_A_YEAR = 100


def under_measure(spec: ModelSpec, measure: str) -> ModelSpec:
    """Give the model whose states move as they do under the "real" or the "pricing" measure."""
    if measure not in ("real", "pricing"):
        raise ValueError(f"measure must be 'real' or 'pricing', not {measure!r}.")
    if measure == "real":
        return spec
    if not (spec.pricing.short_rate or spec.pricing.log_spot):
        raise ValueError(
            "The model has no pricing measure. Declare a `short_rate` or a `log_spot`, and a "
            "`pricing_drift` if that differs from the drift."
        )
    _require_known(spec, "pricing_drift", spec.pricing.drift)
    return replace(spec, dynamics=spec.dynamics.with_drift(spec.pricing.drift))


def parts_for(spec: ModelSpec, timing: Timing) -> int:
    """Count the parts into which discounting divides each step."""
    if spec.pricing.short_rate is None:
        raise ValueError("discount=True needs a `short_rate`, and the model declares none.")
    _require_known(spec, "short_rate", (spec.pricing.short_rate,))
    return max(math.ceil(PARTS_A_YEAR * np.max(timing.steps, initial=0)), 1)


def draw_discounted(
    simulator: Simulator,
    paths: np.ndarray,
    timing: Timing,
    origin: Origin,
    replicates: range,
    rng: np.random.Generator,
    shocks: np.ndarray | None,
) -> np.ndarray:
    """Fill ``paths`` as the simulator does, and give the short rate's integral up to each row."""
    spec, parts = simulator.spec, parts_for(simulator.spec, timing)
    fine = _divided(spec, timing, parts)
    states = np.empty((fine.rows, *paths.shape[1:]))
    simulator.draw(states, fine, origin, replicates, rng, shocks)

    outside = dict(zip(spec.dynamics.exogenous, fine.exogenous, strict=True))
    before, after = (
        {name: values[:, None] for name, values in outside.items()}
        | dict(zip(spec.states, states[rows].swapaxes(0, 1), strict=True))
        for rows in (fine.begins, fine.ends)
    )
    lengths = fine.each_step[:, None]
    if "t" in outside:
        after["t"] = before["t"] + lengths
    text, params = spec.pricing.short_rate or "", simulator.params
    rates = (spec.structure.evaluate(text, params, variables) for variables in (before, after))
    areas, integrals = np.zeros(states[:, 0].shape), np.empty(paths[:, 0].shape)
    areas[fine.ends] = sum(rates) * lengths / 2
    for (rows, _), (own, _) in zip(timing.groups(), fine.groups(), strict=True):
        paths[rows], integrals[rows] = states[own][::parts], areas[own].cumsum(axis=0)[::parts]
    return integrals


def _divided(spec: ModelSpec, timing: Timing, parts: int) -> Timing:
    steps = timing.steps / parts if timing.regular else np.repeat(timing.steps, parts) / parts
    exogenous = [np.repeat(values, parts) for values in timing.exogenous]
    if spec.dynamics.depends_on_time:
        exogenous[0] = exogenous[0] + np.tile(np.arange(parts), timing.n) * steps
    n, firsts = timing.n * parts, tuple(first * parts for first in timing.firsts)
    return Timing.of(steps, exogenous, n, n if firsts else 1, firsts)


def _require_known(spec: ModelSpec, part: str, texts: tuple[str, ...]) -> None:
    """Paths carry only the time and the covariates that the equation itself uses."""
    used = frozenset().union(*(parse(text).names for text in texts))
    if lacking := sorted(used & {"t", *spec.covariates} - {*spec.dynamics.exogenous}):
        raise ValueError(
            f"The {part} uses {', '.join(lacking)}, and the equation does not, so paths cannot "
            "follow it. Write that part into a state."
        )
