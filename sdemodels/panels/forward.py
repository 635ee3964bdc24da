"""The filter's pass over the rows, as routines."""

from math import inf

from sdemodels.kernels.records import Floats, Numbers, scratch
from sdemodels.moments.flows import (
    COVARIANCES,
    MAP,
    SQUARE,
    STATES,
    add_covariance,
    apply_mean,
    carry_covariance,
    copy,
)
from sdemodels.panels.boundaries import clip_to_support, keep_inside
from sdemodels.panels.entries import carry_directions, has_directions
from sdemodels.panels.records import Layout, Space, Tables, Trace
from sdemodels.panels.rows import (
    condition_on_rest,
    determine_unknown,
    load_row,
    marginal_term,
    take_first_row,
)

#: How often par yields are linearised at a row before which little was known of the states.
SWEEPS = 5


def measure_ranges(layout: Layout, space: Space, data: Floats) -> None:
    """Find the distance between each column's extremes. A comparison with NaN is false."""
    length = layout.n + layout.lag
    for c in range(layout.columns):
        low, high = inf, -inf
        for place in range(length):
            value = data[c * length + place]
            low, high = value if value < low else low, value if value > high else high
        space.ranges[c] = high - low if low < high else 1.0


def start_groups(layout: Layout, space: Space, tables: Tables, data: Floats) -> int:
    """Find the belief after each group's first row, and say if any direction is left unknown."""
    near, unknown = scratch(STATES), 0
    for i in range(layout.n):
        group = layout.group_of[i]
        if group >= 0:
            belief = tables.starts[group * (STATES + 2 * SQUARE) :]
            initial = tables.initial[group * (STATES + 4 * SQUARE) :]
            for j in range(STATES):
                near[j] = 0.0
            for _ in range(SWEEPS if layout.is_par else 1):
                load_row(layout, space, tables, data, i, near)
                take_first_row(belief, initial, layout, space, tables)
                copy(near, belief, STATES)
            is_unknown = has_directions(belief[STATES + SQUARE :])
            unknown += is_unknown
            if has_entries(layout, data, i) and not is_unknown:
                keep_inside(belief, layout, near, 0)
    return unknown


def run_filter(
    layout: Layout, space: Space, tables: Tables, data: Floats, trace: Trace, is_traced: int
) -> None:
    """Fill in the densities, from each group's start."""
    size = STATES + 2 * SQUARE
    belief, prior, near = scratch(size), scratch(size), scratch(STATES)
    spread, carried = scratch(SQUARE), scratch(SQUARE)
    is_unknown = is_marginal = 0
    for i in range(layout.n):
        step, group = tables.steps[layout.step_of[i] * MAP :], layout.group_of[i]
        if group >= 0:
            copy(belief, tables.starts[group * size :], size)
            is_unknown = has_directions(belief[STATES + SQUARE :])
            is_marginal = is_unknown * layout.is_marginal
            for j in range(SQUARE):
                spread[j] = 0.0
        if is_traced:
            copy(trace.begins[i * size :], belief, size)
        _predict(prior, belief, step, layout)
        if is_unknown:
            carry_directions(prior[STATES + SQUARE :], step)
        if is_marginal:
            carry_covariance(carried, step, spread)

        copy(near, prior, STATES)
        entries, density = trace.entries[i * layout.columns * (STATES + 2) :], 0.0
        for _ in range(SWEEPS if layout.is_par and (group >= 0 or is_unknown) else 1):
            load_row(layout, space, tables, data, i + layout.lag, near)
            copy(belief, prior, size)
            copy(spread, carried, SQUARE * is_marginal)
            if is_unknown:
                determine_unknown(belief, spread, layout, space, tables)
            stride = is_traced * (STATES + 2)
            density = condition_on_rest(belief, layout, space, tables, entries, stride)
            copy(near, belief, STATES)
        if is_marginal:
            density += marginal_term(spread, layout, space, tables)
        if is_unknown:
            is_unknown = has_directions(belief[STATES + SQUARE :])
        is_cut = COVARIANCES > 1 and not is_unknown and has_entries(layout, data, i + layout.lag)
        if is_cut:
            density += keep_inside(belief, layout, trace.cuts[i * (SQUARE + STATES) :], is_traced)
        tables.densities[i] = density
        if is_traced:
            copy(trace.priors[i * size :], prior, size)
            copy(trace.ends[i * size :], belief, size)


def has_entries(layout: Layout, data: Floats, place: int) -> bool:
    c = 0
    while (
        c < layout.columns
        and not abs(data[min(c, layout.columns - 1) * (layout.n + layout.lag) + place]) < inf
    ):
        c += 1
    return c < layout.columns


def _predict(prior: Numbers, belief: Numbers, step: Numbers, layout: Layout) -> None:
    inside = scratch(STATES)
    clip_to_support(inside, belief, layout)
    apply_mean(prior, step, belief, 1)
    carry_covariance(prior[STATES:], step, belief[STATES:])
    add_covariance(prior[STATES:], step, inside, 1)
    copy(prior[STATES + SQUARE :], belief[STATES + SQUARE :], SQUARE)
