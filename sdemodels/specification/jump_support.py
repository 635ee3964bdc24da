"""Refuses jumps that could carry a state out of its support."""

import math
from collections.abc import Sequence

import numpy as np

from sdemodels.laws.support import Interval
from sdemodels.specification.dynamics import Dynamics
from sdemodels.specification.law_text import EXACT, LawText
from sdemodels.specification.numeric import evaluate
from sdemodels.specification.parameters import Parameter

#: The laws that have no negative values. All others that are not expressions fill the line.
UPWARD = ("LogNormal", "Exponential", "Poisson", "NegativeBinomial")
#: An expression is tried at so many points, across so many powers of e from each boundary.
PROBES, REACH = 2048, 12.0


def require_jumps_inside(owner: str, dynamics: Dynamics, parameters: Sequence[Parameter]) -> None:
    """Refuse a size that leaves the support for any states and any parameters within bounds."""
    for source in dynamics.jumps:
        for state, size in zip(dynamics.states, source.sizes, strict=True):
            if size is None or state.support.is_line:
                continue
            if reason := _way_out(state.name, state.support, size, dynamics, parameters):
                low, high = state.level_support
                raise ValueError(
                    f"In {owner}, a jump of {size} could carry {state.name} out of its support "
                    f"({low:g}, {high:g}), as {reason}. Use a size that stays inside, such as "
                    "Exponential(m) above a lower boundary; bound its parameters; or let the "
                    f"logarithm jump, with transforms = {{{state.name!r}: 'log'}}."
                )


def _way_out(
    name: str, support: Interval, size: LawText, dynamics: Dynamics, parameters: Sequence[Parameter]
) -> str:
    if size.name in UPWARD and math.isfinite(support.high):
        return "that law has no upper limit"
    if size.name not in (EXACT, *UPWARD):
        return "that law has no limit on either side"
    rng = np.random.default_rng(0)
    ranges = {entry.symbol: entry.bounds for entry in parameters}
    ranges |= {state.name: state.support for state in dynamics.states}
    values = {key: _spread_over(bounds, rng) for key, bounds in ranges.items()}
    values |= {z: _spread_over(Interval(-math.inf, math.inf), rng) for z in dynamics.exogenous}
    values |= {"t": abs(values["t"])} if "t" in values else {}
    moves = evaluate(size.mean, values) + np.zeros(PROBES)
    ends, rounding = values[name] + moves, 1e-9 * abs(values[name])
    is_out = (ends < support.low - rounding) | (ends > support.high + rounding)
    is_out |= (moves < 0) & (size.name != EXACT)
    if not is_out.any():
        return ""
    first = is_out.argmax()
    used = sorted((size.names | {name}) & values.keys())
    return "it does at " + ", ".join(f"{key} = {values[key][first]:.3g}" for key in used)


def _spread_over(bounds: Interval, rng: np.random.Generator) -> np.ndarray:
    """Draw values of every magnitude within the bounds."""
    logs = rng.uniform(-REACH, REACH, PROBES) * rng.uniform(0, 1, PROBES)
    return np.sinh(logs) if bounds.is_line else bounds.from_xi(logs).x
