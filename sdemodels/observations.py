"""A sample as an equation sees it: which states its columns hold, and its transitions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.equation import Equation, Timing
from sdemodels.equation.variants import linked, observed_as, on_calendar
from sdemodels.sample import Sample
from sdemodels.sample.dates import decimal_years, is_dated
from sdemodels.sample.design import Design


class Observations:
    """The declared equation, adapted to a sample and to any covariates.

    Attributes
    ----------
    equation
        With its hidden states, noise and linear predictors.
    layout
        The path and its timing, as likelihoods take them.
    """

    def __init__(self, equation: Equation, sample: Sample, design: Design | None = None) -> None:
        self.equation, self.sample, self.design = equation, sample, design
        timing = self.timing_of(equation, sample, design)
        self.layout = timing.gather(equation.embed(sample.values)), timing

    @staticmethod
    def timing_of(equation: Equation, sample: Sample, design: Design | None = None) -> Timing:
        n = sample.values.shape[1] - 1
        timing = Timing.of(sample.steps, _lines(equation, sample, design, slice(n)), n)
        if not sample.breaks:
            return timing
        kept = np.delete(np.arange(n), np.subtract(sample.breaks, 1))
        steps, lines, n, *_ = timing.part(kept, len(kept), len(kept))
        firsts = tuple(row - group for group, row in enumerate([0, *sample.breaks]))
        return Timing.of(steps, lines, n, n, firsts)

    @property
    def missing(self) -> np.ndarray | None:
        """Which entries of the data are missing, if any are."""
        return np.isnan(self.sample.values) if self.equation.gaps else None

    def log_jacobian(self) -> Any:
        """For each transition, what turns the states' log density into that of the data."""
        path, timing = self.layout
        return self.equation.log_jacobian(path[:, timing.lag :])

    @cached_property
    def total_log_jacobian(self) -> float:
        return float(np.sum(self.log_jacobian()))

    def ends(self) -> np.ndarray:
        """The data at the end of each transition."""
        timing = self.layout[1]
        values = timing.gather(self.sample.values)[:, timing.lag :]
        return values[0] if len(values) == 1 else values.T

    def as_columns(self, lines: np.ndarray) -> np.ndarray:
        """A line for each state, arranged as the data is."""
        columns = self.equation.columns
        return lines[columns[0]] if len(columns) == 1 else lines[list(columns)].T

    def ahead(self, steps: int, exog: Any = None) -> tuple[Any, Timing]:
        """The labels and the timing of the rows after the last.

        ``exog`` has those rows' covariates. The first step still has the last row's.
        """
        sample, (index, times) = self.sample, self.sample.future(steps)
        future = [times / self.equation.time_unit] * self.equation.timed
        if self.equation.covariates and self.design and (steps > 1 or exog is not None):
            given: Any = [] if exog is None else self.design.evaluate(_after(sample, exog, steps))
            if exog is None or len(given[0]) not in (steps, steps - 1):
                raise ValueError(
                    f"The model has covariates, so exog needs their values for the {steps} rows "
                    f"ahead, with the columns {', '.join(self.design.source.columns)}."
                )
            future += [*given]
        elif exog is not None and not self.design:
            raise ValueError("The model has no covariates, so it takes no exog.")
        lines = _lines(self.equation, sample, self.design, slice(-1, None))
        for j, line in enumerate(future):
            lines[j] = np.concatenate([lines[j], line])[:steps]
        return index, Timing.of(sample.step, lines, steps)

    def from_start(self, rows: int, exog: Any = None) -> Timing:
        """The timing of ``rows`` rows from the first: the sample's own, then regular steps."""
        own = self.layout[1]
        if rows == own.rows:
            return own
        if own.firsts:
            raise ValueError(f"With groups, a simulation has the sample's own {own.rows} rows.")
        if rows < own.rows:
            return own.part(slice(rows - 1), rows - 1, 1)
        more = self.ahead(rows - own.rows, exog)[1]
        steps = own.steps if own.regular else np.append(own.steps, np.full(more.n, more.steps))
        lines = [np.append(*pair) for pair in zip(own.lines, more.lines, strict=True)]
        return Timing.of(steps, lines, rows - 1)


def _after(sample: Sample, exog: Any, steps: int) -> pd.DataFrame:
    """Dated covariates count from the first date after the sample."""
    rows = pd.DataFrame(exog)
    if not (is_dated(rows.index) and is_dated(sample.index)):
        return rows
    later = rows[decimal_years(rows.index) > sample.times[-1]].sort_index()
    if len(later) < max(steps - 1, 1):
        raise ValueError(
            f"exog has {len(later)} rows dated after {sample.place(len(sample.times) - 1)}, the "
            f"sample's last, and needs {steps}. Give it the future dates, or no dates."
        )
    return later[:steps]


def _lines(
    equation: Equation, sample: Sample, design: Design | None, rows: slice
) -> list[np.ndarray]:
    times = [sample.times[rows] / equation.time_unit] if equation.timed else []
    return times + ([line[rows] for line in design.values] if design else [])


def adapt(
    owner: str,
    equation: Equation,
    sample: Sample | None,
    observed: Sequence[str] | str | None,
    noise: bool,
    terms: dict[str, tuple[str, ...]] | None = None,
) -> Equation:
    """The declared equation with its covariates, its observed states and its noise."""
    if not isinstance(noise, bool | np.bool_):
        raise TypeError(
            f"noise must be True or False, not {noise!r}. To hold its size, use fixed=."
        )
    if terms:
        equation = linked(equation, terms)
    if equation.timed and sample is not None and is_dated(sample.index):
        ratios = np.diff(sample.times) / sample.steps
        unit = float(f"{np.delete(ratios, np.subtract(sample.breaks, 1).astype(int)).mean():.4g}")
        # Years of 250 trading days, or of 360 days, are near enough.
        equation = on_calendar(equation, 1.0 if 0.9 < unit < 1.1 else unit)
    simple = len(equation.states) == 1 and (sample is None or len(sample.values) == 1)
    if simple and observed is None and not noise:
        return equation
    columns = _columns(owner, equation.states, None if sample is None else sample.names, observed)
    missing = [] if sample is None else np.isnan(sample.values).any(axis=1)
    gaps = tuple(sorted(i for i, gap in zip(columns, missing, strict=False) if gap))
    return observed_as(equation, columns, gaps, bool(noise))


def _columns(
    owner: str, states: tuple[str, ...], names: Sequence[str | None] | None, observed: Any
) -> tuple[int, ...]:
    """The state of each column: as ``observed`` says, else by name, else the first that is left."""
    if observed is not None:
        observed = [observed] if isinstance(observed, str) else list(observed)
        if not observed or len(set(observed)) < len(observed) or not set(observed) <= set(states):
            raise ValueError(
                f"observed is {observed}, but it must name states of {owner}, each at most once: "
                f"{', '.join(states)}."
            )
    if names is None:
        names = observed or states
    if len(names) > len(states) or len(names) != len(observed or names):
        wanted = f"observed names {len(observed)}" if observed else f"{owner} has {len(states)}"
        raise ValueError(
            f"{wanted} state(s) ({', '.join(observed or states)}), but the data has {len(names)} "
            "columns. Select the column(s) to fit, as in frame['rate']."
        )
    names = list(observed or names)
    left = iter(i for i, state in enumerate(states) if state not in names)
    return tuple(
        states.index(name) if name in states and name not in names[:j] else next(left)
        for j, name in enumerate(names)
    )
