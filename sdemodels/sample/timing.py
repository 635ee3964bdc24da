"""The transitions of a sample, laid out as kernels read them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sdemodels.kernels.arguments import SETTINGS, fill_settings


class Timing(NamedTuple):
    """When the ``n`` transitions of a path happen, and what else is known of each.

    A path has shape ``(columns, n + lag)``, and transition i runs from place i to place i + lag.
    So a time series has a lag of 1, and pairs that are listed apart have a lag of ``n``.

    Attributes
    ----------
    steps
        The length of each transition, or one float if all are equal.
    exogenous
        The time at which each transition begins if the equation has ``t``, then each covariate.
    firsts
        With groups, the first transition of each. A path is then pairs; see ``gather``.
    inputs
        All that varies by transition, stacked as kernels take it.
    """

    steps: float | np.ndarray
    exogenous: Sequence[np.ndarray]
    n: int
    lag: int
    firsts: tuple[int, ...]
    inputs: np.ndarray

    @classmethod
    def of(
        cls,
        steps: float | np.ndarray,
        exogenous: Sequence[np.ndarray],
        n: int,
        lag: int = 1,
        firsts: tuple[int, ...] = (),
    ) -> Timing:
        inputs = [*exogenous] if isinstance(steps, float) else [steps, *exogenous]
        if firsts:
            inputs.append(np.isin(np.arange(n), firsts))
        stacked = np.array(inputs, float) if inputs else np.empty((0, n))
        return cls(steps, exogenous, n, lag, firsts, stacked)

    @property
    def regular(self) -> bool:
        return isinstance(self.steps, float)

    @property
    def each_step(self) -> np.ndarray:
        return np.full(self.n, self.steps)

    @property
    def begins(self) -> np.ndarray:
        """The row of the whole series at which each transition begins."""
        transitions = np.arange(self.n)
        return transitions + np.searchsorted(self.firsts[1:], transitions, side="right")

    @property
    def rows(self) -> int:
        return self.n + max(len(self.firsts), 1)

    def gather(self, series: np.ndarray) -> np.ndarray:
        """Lay out rows, along the last axis, as a path. No transition joins two groups."""
        if not self.firsts:
            return series
        return series.take(np.concatenate([self.begins, self.begins + 1]), axis=-1)

    def groups(self) -> Iterator[tuple[slice, Timing]]:
        """Give each group's rows, and its own timing."""
        for group, (first, last) in enumerate(pairwise([*(self.firsts or [0]), self.n])):
            rows = slice(first + group, last + group + 1)
            yield rows, self.part(slice(first, last), last - first, 1)

    def part(self, chosen: slice | np.ndarray, n: int, lag: int) -> Timing:
        """Give the timing of the ``n`` chosen transitions, for a path with this ``lag``."""
        steps = self.steps if isinstance(self.steps, float) else self.steps[chosen]
        return Timing.of(steps, [values[chosen] for values in self.exogenous], n, lag)

    def select(self, paths: np.ndarray, chosen: np.ndarray) -> tuple[Timing, np.ndarray]:
        """Give the chosen transitions of each path, as pairs."""
        pairs = paths.take(np.concatenate([chosen, chosen + self.lag]), axis=-1)
        return self.part(chosen, len(chosen), len(chosen)), pairs

    def arguments(self, points: np.ndarray, resolution: int = 0) -> np.ndarray:
        """Give a kernel's ``params``: working coordinates, the regular step, and the resolution."""
        arguments = np.empty((*points.shape[:-1], points.shape[-1] + SETTINGS))
        arguments[..., :-SETTINGS] = points
        fill_settings(arguments, self.steps, resolution)
        return arguments
