"""The routines that are called from outside, each with the calling convention of a kernel.

The call for the first block of rows does all the work. Each call then hands over its own block.
"""

from sdemodels.kernels.blocks import BLOCK, LINE
from sdemodels.kernels.records import LANES, Floats, attached, differentiated, slope_of, value_of
from sdemodels.moments.flows import MAP, STATES, copy
from sdemodels.panels.backward import run_backward
from sdemodels.panels.forward import measure_ranges, run_filter, start_groups
from sdemodels.panels.records import Work
from sdemodels.panels.tables import evaluate, fill_measurements, fill_noises, fill_tables, seed


def densities(
    params: Floats, data: Floats, inputs: Floats, lag: int, n: int, start: int, out: Floats
) -> None:
    """Give each row's log density, and leave the trace behind."""
    work = attached(Work, out)
    if start == 0:
        _filter(work, params, data)
    _hand_over(out, work, start, 0, 0)


def row_scores(
    params: Floats, data: Floats, inputs: Floats, lag: int, n: int, start: int, out: Floats
) -> None:
    """Give each row's log density and its score."""
    work = attached(Work, out)
    if start == 0:
        _filter(work, params, data)
        _differentiate_rows(work, params, data)
    _hand_over(out, work, start, work.layout.parameters, n)


def total_score(
    params: Floats, data: Floats, inputs: Floats, lag: int, n: int, start: int, out: Floats
) -> None:
    """Give each row's log density, and scores that are right in their sum."""
    work = attached(Work, out)
    layout = work.layout
    if start == 0:
        if _filter(work, params, data) or layout.is_par:
            _differentiate_rows(work, params, data)
            for j in range(layout.parameters):
                for i in range(1, n):
                    work.scores[j * n] += work.scores[j * n + i]
        else:
            run_backward(layout, work.plain, work.adjoint, work.trace, data)
            for first in range(0, layout.parameters, LANES):
                differentiated(_fill_lanes)(work, params, data, first)
                differentiated(_chain_rule)(work, first)
    _hand_over(out, work, start, layout.parameters, 1)


def describe(
    params: Floats, data: Floats, inputs: Floats, lag: int, n: int, start: int, out: Floats
) -> None:
    """For each of n points in ``params``, write its rates and its measurements to ``data``."""
    work = attached(Work, out)
    layout = work.layout
    size = layout.measuring.cases * layout.texts * (STATES + 2)
    for i in range(n):
        seed(layout, work.space, params[i * layout.parameters :], 0)
        evaluate(data[i * (MAP + size) :], layout.dynamics, 0, layout, work.space)
        fill_measurements(layout, work.space, work.plain)
        copy(data[i * (MAP + size) + MAP :], work.plain.measurements, size)


def _filter(work: Work, params: Floats, data: Floats) -> int:
    """Run the filter, and say whether a first row has left any direction unknown."""
    layout, space = work.layout, work.space
    measure_ranges(layout, space, data)
    seed(layout, space, params, 0)
    fill_tables(layout, space, work.plain)
    fill_noises(layout, space, work.plain, params)
    unknown = start_groups(layout, space, work.plain, data)
    run_filter(layout, space, work.plain, data, work.trace, 1)
    return unknown


def _differentiate_rows(work: Work, params: Floats, data: Floats) -> None:
    for first in range(0, work.layout.parameters, LANES):
        differentiated(_fill_lanes)(work, params, data, first)
        differentiated(_run_lanes)(work, data, first)


def _fill_lanes(work: Work, params: Floats, data: Floats, first: int) -> None:
    """Fill the tables and the starts, with their derivatives by some parameters from ``first``."""
    layout, space = work.layout, work.space
    seed(layout, space, params, first)
    if first < layout.declared:
        fill_tables(layout, space, work.dual)
    elif first - LANES < layout.declared:  # From here on there are only noises.
        for j in range(work.dual.size):
            work.dual.every[j] = value_of(work.dual.every[j])
    fill_noises(layout, space, work.dual, params)
    start_groups(layout, space, work.dual, data)


def _run_lanes(work: Work, data: Floats, first: int) -> None:
    layout = work.layout
    run_filter(layout, work.space, work.dual, data, work.trace, 0)
    for lane in range(min(LANES, layout.parameters - first)):
        for i in range(layout.n):
            work.scores[(first + lane) * layout.n + i] = slope_of(work.dual.densities[i], lane)


def _chain_rule(work: Work, first: int) -> None:
    total = 0.0
    for j in range(work.dual.size):
        if work.adjoints[j] != 0:
            total += work.adjoints[j] * work.dual.every[j]
    for lane in range(min(LANES, work.layout.parameters - first)):
        work.scores[(first + lane) * work.layout.n] = slope_of(total, lane)


def _hand_over(out: Floats, work: Work, start: int, parameters: int, scored: int) -> None:
    """Copy a block's densities, and the scores of so many first rows. The others' are zero."""
    n = work.layout.n
    count = min(BLOCK, n - start)
    for i in range(count):
        out[i] = work.plain.densities[start + i]
    for j in range(parameters):
        line, scores = out[(1 + j) * LINE :], work.scores[j * n + start :]
        for i in range(count):
            line[i] = 0.0
        for i in range(min(count, scored - start)):
            line[i] = scores[i]
