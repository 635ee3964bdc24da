"""What is known of each row apart from its values, and the timing that follows from it."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from sdemodels.sample import Sample, Timing
from sdemodels.sample.design import Design
from sdemodels.specification import ModelSpec
from sdemodels.specification.dynamics import STEP_BEGINS, slope_name
from sdemodels.specification.observation import known_sd_name, maturity_name

#: By name, a value for each row: ``t``, the covariates, and any maturities and known errors.
Variables: TypeAlias = dict[str, np.ndarray]


def variables_of(spec: ModelSpec, sample: Sample, design: Design | None) -> Variables:
    """Gather the variables of the sample's rows that the model reads."""
    variables = dict(zip(spec.covariates, design.values, strict=True)) if design else {}
    if spec.dynamics.depends_on_time or "t" in spec.row_variables:
        variables["t"] = sample.times
    if sample.maturities is not None:
        variables |= {maturity_name(j): values for j, values in enumerate(sample.maturities)}
    if sample.known_sd is not None:
        variables |= {known_sd_name(j): values for j, values in enumerate(sample.known_sd)}
    return variables


def carried_on(sample: Sample, steps: np.ndarray) -> Variables:
    """Continue maturities and known errors over these steps after the last row.

    A contract runs down until it expires, and an error stays as it last was.
    """
    variables = {}
    for j, values in enumerate(() if sample.maturities is None else sample.maturities):
        left = values[-1] - np.cumsum(steps)
        variables[maturity_name(j)] = np.where(left < -1e-9, np.nan, np.maximum(left, 0))
    for j, values in enumerate(() if sample.known_sd is None else sample.known_sd):
        variables[known_sd_name(j)] = np.full(len(steps), values[~np.isnan(values)][-1])
    return variables


def timing_through(
    spec: ModelSpec, steps: float | np.ndarray, variables: Mapping[str, np.ndarray], n: int
) -> Timing:
    """Give the ``n`` transitions between successive rows that have these variables."""
    if not variables:
        return Timing.of(steps, [], n)
    dynamics = spec.dynamics
    has_ends = dynamics.covariates_at == "end"
    within = {name: values[1:] if has_ends else values[:-1] for name, values in variables.items()}
    if dynamics.depends_on_time:
        within["t"] = within[STEP_BEGINS] = variables["t"][:-1] / dynamics.time_unit
    for name in spec.covariates if dynamics.covariates_at == "linear" else ():
        within[slope_name(name)] = np.diff(variables[name]) / np.where(steps, steps, 1.0)
    by_row = np.reshape([variables[name] for name in spec.row_variables], (-1, n + 1))
    readings = np.vstack([by_row[:, :-1], by_row[:, 1:]])
    return Timing.of(steps, [within[name] for name in dynamics.exogenous], n, readings=readings)


def counted(spec: ModelSpec, moves: Timing) -> Timing:
    """Give the terms of the likelihood: these moves, and the first rows if they have a density."""
    if not spec.initial.is_complete:
        return moves
    return moves.with_first_rows(is_filtered=not spec.is_one_exact_state)


def timing_of(spec: ModelSpec, sample: Sample, design: Design | None = None) -> Timing:
    """Give the transitions of a sample. None of them joins two groups, or crosses a close."""
    n = sample.values.shape[1] - 1
    timing = timing_through(spec, sample.steps, variables_of(spec, sample, design), n)
    if not sample.breaks:
        return timing
    kept = np.delete(np.arange(n), np.subtract(sample.breaks, 1))
    firsts = tuple(row - group for group, row in enumerate([0, *sample.breaks]))
    return timing.part(kept, len(kept), len(kept), firsts)
