"""The derivatives of the log-likelihood by the tables, from one pass back over a filter's trace.

This is the chain rule in reverse, so its cost does not depend on the number of parameters. A name
that begins with ``by`` is the derivative of the log-likelihood by the rest of that name.
"""

from math import sqrt

from sdemodels.kernels.records import Floats, Numbers, scratch
from sdemodels.moments.flows import COVARIANCES, MAP, MEANS, SQUARE, STATES, apply_slope, copy
from sdemodels.panels.boundaries import FAR, clip_to_support, cut_off, distance_inside, hazard_at
from sdemodels.panels.entries import dot, multiply, shift
from sdemodels.panels.forward import has_entries
from sdemodels.panels.records import Layout, Tables, Trace


def run_backward(
    layout: Layout, tables: Tables, by_tables: Tables, trace: Trace, data: Floats
) -> None:
    """Fill ``by_tables``. No direction may be unknown after a first row, and no yield at par."""
    size = STATES + 2 * SQUARE
    by_mean, by_cov = scratch(STATES), scratch(SQUARE)
    for j in range(by_tables.size):
        by_tables.every[j] = 0.0
    for i in range(layout.n - 1, -1, -1):
        _undo_row(by_mean, by_cov, i, layout, tables, by_tables, trace, data)
        step, before = layout.step_of[i] * MAP, trace.begins[i * size :]
        _undo_step(by_mean, by_cov, by_tables.steps[step:], tables.steps[step:], before, layout)
        if layout.group_of[i] >= 0:
            by_start = by_tables.starts[layout.group_of[i] * size :]
            for j in range(STATES):
                by_start[j], by_mean[j] = by_mean[j], 0.0
            for j in range(SQUARE):
                by_start[STATES + j], by_cov[j] = by_cov[j], 0.0


def _undo_row(
    by_mean: Numbers, by_cov: Numbers, i: int, layout: Layout, tables: Tables, by_tables: Tables,
    trace: Trace, data: Floats,
) -> None:  # fmt: skip
    mean, cov, place = scratch(STATES), scratch(SQUARE), i + layout.lag
    copy(mean, trace.ends[i * (STATES + 2 * SQUARE) :], STATES)
    copy(cov, trace.ends[i * (STATES + 2 * SQUARE) + STATES :], SQUARE)
    if COVARIANCES > 1 and has_entries(layout, data, place):
        for j in range(STATES - 1, -1, -1):
            cut = trace.cuts[(i * STATES + j) * (STATES + 1) :]
            if distance_inside(cut, j, layout) < FAR:
                _undo_cut(by_mean, by_cov, cut, j, layout)
                cut_off(mean, cov, cut, j, layout, -1)
    for c in range(layout.columns - 1, -1, -1):
        observed = data[c * (layout.n + layout.lag) + place]
        if observed == observed:
            at = layout.measurement_of[place * layout.measurement_stride + c] * (STATES + 2)
            found = trace.entries[(i * layout.columns + c) * (STATES + 2) :]
            measurement, by_measurement = tables.measurements[at:], by_tables.measurements[at:]
            by_noise = _undo_entry(by_mean, by_cov, by_measurement, mean, cov, measurement, found)
            by_tables.noises[c] += by_noise


def _undo_cut(
    by_mean: Numbers, by_cov: Numbers, found: Numbers, state: int, layout: Layout
) -> None:
    """Take the derivatives back past a cut, which added push cross and squeeze cross cross'."""
    pulled, side, variance = scratch(STATES), layout.sides[state], found[state]
    distance, sd = distance_inside(found, state, layout), sqrt(variance)
    hazard = hazard_at(distance)
    lost = hazard * (hazard + distance)
    push, squeeze = side * hazard / sd, -lost / variance
    multiply(pulled, by_cov, found)
    by_push, by_squeeze = dot(by_mean, found), dot(found, pulled)
    lost_slope = hazard - lost * (2 * hazard + distance)
    by_distance = hazard - by_push * side * lost / sd - by_squeeze * lost_slope / variance
    by_variance = (
        -(by_distance * distance / 2 + by_push * push / 2 + by_squeeze * squeeze) / variance
    )
    for j in range(STATES):
        by_cross = by_mean[j] * push + 2 * pulled[j] * squeeze
        by_cov[state * STATES + j] += by_cross / 2
        by_cov[j * STATES + state] += by_cross / 2
    by_cov[state * STATES + state] += by_variance
    by_mean[state] += by_distance * side / sd


def _undo_entry(
    by_mean: Numbers, by_cov: Numbers, by_measurement: Numbers, mean: Numbers, cov: Numbers,
    measurement: Numbers, found: Numbers,
) -> float:  # fmt: skip
    """Take the belief and its derivatives back before an entry, and give that by its variance."""
    by_cross, pulled = scratch(STATES), scratch(STATES)
    loadings, precision, surprise = measurement[1:], 1 / found[STATES], found[STATES + 1]
    scaled, along = surprise * precision, dot(by_mean, found)
    multiply(pulled, by_cov, found)
    by_surprise = along * precision - scaled
    by_variance = (scaled * scaled - precision) / 2
    by_variance += (dot(found, pulled) * precision - along * scaled) * precision
    for j in range(STATES):
        by_cross[j] = by_mean[j] * scaled - 2 * pulled[j] * precision + by_variance * loadings[j]

    shift(mean, cov, found, -precision, surprise)
    multiply(pulled, cov, by_cross)
    by_measurement[0] -= by_surprise
    by_measurement[STATES + 1] += by_variance
    for j in range(STATES):
        by_measurement[1 + j] += by_variance * found[j] + pulled[j] - by_surprise * mean[j]
        by_mean[j] -= by_surprise * loadings[j]
        for k in range(j + 1):
            change = (by_cross[j] * loadings[k] + by_cross[k] * loadings[j]) / 2
            by_cov[j * STATES + k] = by_cov[k * STATES + j] = by_cov[j * STATES + k] + change
    return by_variance


def _undo_step(
    by_mean: Numbers, by_cov: Numbers, by_step: Numbers, step: Numbers, before: Numbers,
    layout: Layout,
) -> None:  # fmt: skip
    """Take the derivatives back from the prior to the belief ``before`` the step."""
    carried, pulled, earlier = scratch(SQUARE), scratch(SQUARE), scratch(STATES)
    inside, by_inside, flow = scratch(STATES), scratch(STATES), step[STATES:]
    apply_slope(carried, step, before[STATES:])
    for j in range(STATES):
        by_step[j] += by_mean[j]
        for k in range(STATES):
            through_cov = dot(by_cov[k * STATES :], carried[j * STATES :])
            by_step[STATES + j * STATES + k] += by_mean[k] * before[j] + 2 * through_cov
    clip_to_support(inside, before, layout)
    for k in range(SQUARE):
        by_step[MEANS + k] += by_cov[k]
        for j in range(COVARIANCES - 1):
            by_step[MEANS + SQUARE + j * SQUARE + k] += by_cov[k] * inside[j]
            by_inside[j] += by_cov[k] * step[MEANS + SQUARE + j * SQUARE + k]

    multiply(earlier, flow, by_mean)
    copy(by_mean, earlier, STATES)
    for j in range(STATES):
        multiply(pulled[j * STATES :], by_cov, flow[j * STATES :])
    for j in range(STATES):
        multiply(by_cov[j * STATES :], flow, pulled[j * STATES :])
    for j in range(COVARIANCES - 1):
        by_mean[j] += by_inside[j] if inside[j] == before[j] else 0.0
