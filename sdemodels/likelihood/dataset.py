"""A sample as a model sees it."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sdemodels.likelihood.data_checks import find_fault
from sdemodels.sample import Sample, Timing
from sdemodels.sample.dates import decimal_years, is_dated, name_row
from sdemodels.sample.design import Design
from sdemodels.sample.frames import as_frame
from sdemodels.sample.horizon import with_horizon
from sdemodels.specification import ModelSpec

#: The covariates of some rows.
Exog: TypeAlias = pd.DataFrame | Mapping[str, ArrayLike] | None


class SampleFacts(NamedTuple):
    """What a summary says of a sample. It outlives the data."""

    period: str
    clock: str
    step: float
    span: float
    names: list[str]
    is_labelled: bool


class Dataset:
    """A sample and its covariates, laid out for one model.

    Attributes
    ----------
    owner
        The name of the model, for messages.
    path, timing
        The data on the equation's own scale, and its transitions, as likelihoods take them.
    given_step
        The regular step, if the user gave one.
    fault
        What makes the values unfit for the model, if anything does. It is raised at first use,
        since rolling windows can go around a bad value.
    """

    def __init__(
        self,
        owner: str,
        spec: ModelSpec,
        sample: Sample,
        design: Design | None = None,
        given_step: float | None = None,
    ) -> None:
        self.owner, self.spec, self.sample, self.design = owner, spec, sample, design
        self.given_step, self.fault = given_step, find_fault(owner, spec, sample)
        self.timing = timing_of(spec, sample, design)
        self.path = self.timing.gather(spec.from_levels(sample.values))

    def checked(self) -> Dataset:
        """Give the dataset back, unless its values are unfit for the model."""
        if self.fault:
            raise ValueError(self.fault)
        return self

    @property
    def rows(self) -> int:
        return self.sample.values.shape[1]

    @property
    def is_labelled(self) -> bool:
        return self.sample.labels is not None

    @property
    def names(self) -> list[str]:
        """The name of each column: its own, or else its state's."""
        return column_names(self.spec, self.sample.names)

    @property
    def facts(self) -> SampleFacts:
        sample = self.sample
        period = f"{sample.place(0)} to {sample.place(self.rows - 1)}"
        span = float(np.mean(sample.steps)) * self.timing.n
        return SampleFacts(period, sample.clock, sample.step, span, self.names, self.is_labelled)

    @property
    def missing(self) -> np.ndarray | None:
        """Which entries of the data are missing, if any are."""
        return np.isnan(self.sample.values) if self.spec.observation.with_gaps else None

    @property
    def ends(self) -> np.ndarray:
        """The data at the end of each transition, with shape (columns, transitions)."""
        return self.timing.gather(self.sample.values)[:, self.timing.lag :]

    @property
    def log_jacobian(self) -> np.ndarray | float:
        """For each transition, what turns the path's log density into that of the data."""
        return self.spec.log_jacobian(self.path[:, self.timing.lag :])

    @cached_property
    def total_log_jacobian(self) -> float:
        return float(np.sum(self.log_jacobian))

    def followed_by(self, at: ArrayLike) -> Dataset:
        """Give the same data, with the times or dates ``at`` as the rows that come next."""
        data = copy.copy(self)
        data.sample = with_horizon(self.sample, at)
        return data

    def ahead(self, steps: int, exog: Exog = None) -> tuple[pd.Index | None, Timing]:
        """Give the labels and the timing of the rows after the last.

        ``exog`` has those rows' covariates. The first step still has the last row's.
        """
        sample, dynamics = self.sample, self.spec.dynamics
        index, times = sample.future(steps)
        future = [times / dynamics.time_unit] if dynamics.depends_on_time else []
        if self.design is None and exog is not None:
            raise ValueError("The model has no covariates, so it takes no exog.")
        if self.design and dynamics.covariates and (steps > 1 or exog is not None):
            given = None if exog is None else self.design.evaluate(_after(sample, exog, steps))
            if given is None or given.shape[1] not in (steps, steps - 1):
                raise ValueError(
                    f"The model has covariates, so exog needs their values for the {steps} rows "
                    f"ahead, with the columns {', '.join(self.design.source.columns)}."
                )
            future += [*given]
        exogenous = _exogenous(self.spec, sample, self.design, slice(-1, None))
        for j, values in enumerate(future):
            exogenous[j] = np.concatenate([exogenous[j], values])[:steps]
        lengths = sample.step if sample.horizon is None else sample.horizon.steps[:steps]
        return index, Timing.of(lengths, exogenous, steps)

    def from_start(self, rows: int, exog: Exog = None) -> Timing:
        """Give the timing of so many rows from the first: the sample's own, then regular steps."""
        own = self.timing
        if self.sample.closes and not self.sample.has_groups:
            own = _unbroken(self.spec, self.sample, self.design)
        if rows == own.rows:
            return own
        if own.firsts:
            raise ValueError(f"With groups, a simulation has the sample's own {own.rows} rows.")
        if rows < own.rows:
            return own.part(slice(rows - 1), rows - 1, 1)
        _, more = self.ahead(rows - own.rows, exog)
        is_even = own.regular and more.regular and own.steps == more.steps
        steps = own.steps if is_even else np.append(own.each_step, more.each_step)
        exogenous = [np.append(*pair) for pair in zip(own.exogenous, more.exogenous, strict=True)]
        return Timing.of(steps, exogenous, rows - 1)


def no_data(owner: str) -> ValueError:
    """Make the error for a model or a fit that is asked for data that it lacks."""
    return ValueError(
        f"This {owner} has no data: it was made without any, or remove_data() was called. "
        f"Use {owner}(data, dt=...)."
    )


def column_names(spec: ModelSpec, given: Sequence[str | None]) -> list[str]:
    """Name each column as the data does, or else after its state."""
    pairs = zip(given, spec.observation.states, strict=True)
    return [name or spec.states[state] for name, state in pairs]


def as_data(by_column: np.ndarray) -> np.ndarray:
    """Arrange an array of shape (columns, rows) as users' data: a vector, or rows by columns."""
    return by_column[0] if len(by_column) == 1 else by_column.T


def timing_of(spec: ModelSpec, sample: Sample, design: Design | None = None) -> Timing:
    """Give the transitions of a sample. None of them joins two groups, or crosses a close."""
    timing = _unbroken(spec, sample, design)
    if not sample.breaks:
        return timing
    kept = np.delete(np.arange(timing.n), np.subtract(sample.breaks, 1))
    within = timing.part(kept, len(kept), len(kept))
    firsts = tuple(row - group for group, row in enumerate([0, *sample.breaks]))
    return Timing.of(within.steps, within.exogenous, within.n, within.lag, firsts)


def _unbroken(spec: ModelSpec, sample: Sample, design: Design | None) -> Timing:
    """Give a transition between each two rows."""
    n = sample.values.shape[1] - 1
    return Timing.of(sample.steps, _exogenous(spec, sample, design, slice(n)), n)


def _after(sample: Sample, exog: Exog, steps: int) -> pd.DataFrame:
    """Give the covariates ahead. Dated ones count from the first date after the sample."""
    rows = pd.DataFrame(as_frame(exog, keeps_dates=True))
    if not (is_dated(rows.index) and is_dated(sample.index)):
        return rows
    later = rows[decimal_years(rows.index) > sample.times[-1]].sort_index()
    if sample.horizon is not None:
        times = decimal_years(later.index)
        for i in np.flatnonzero(~np.isin(sample.horizon.times[: max(steps - 1, 1)], times)):
            raise ValueError(
                f"exog has no row dated {name_row(sample.horizon.labels, int(i))}. Give it the "
                "dates in at, or no dates."
            )
        later = later[np.isin(times, sample.horizon.times)]
    if len(later) < max(steps - 1, 1):
        raise ValueError(
            f"exog has {len(later)} rows dated after {sample.place(len(sample.times) - 1)}, the "
            f"sample's last, and needs {steps}. Give it the future dates, or no dates."
        )
    return later[:steps]


def _exogenous(
    spec: ModelSpec, sample: Sample, design: Design | None, rows: slice
) -> list[np.ndarray]:
    dynamics = spec.dynamics
    times = [sample.times[rows] / dynamics.time_unit] if dynamics.depends_on_time else []
    return [*times, *design.values[:, rows]] if design else times
