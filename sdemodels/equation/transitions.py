"""Kernels of an equation over the transitions of a sample."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sdemodels.equation.equation import Equation
from sdemodels.kernels.driver import Kernel

if TYPE_CHECKING:
    from sdemodels.equation.symbolic import SDE


class Timing(NamedTuple):
    """When the ``n`` transitions of a path happen, and what else is known of each.

    A path has shape ``(states, n + lag)``, and transition i runs from column i to column i + lag.
    So a time series has a lag of 1, and pairs that are listed apart have a lag of ``n``.

    Attributes
    ----------
    lines
        Each transition's beginning if the equation has ``t``, then its covariates.
    firsts
        With groups, the first transition of each. A path is then pairs; see ``gather``.
    inputs
        All that varies by transition, as kernels take it.
    """

    steps: float | np.ndarray
    lines: Sequence[np.ndarray]
    n: int
    lag: int
    firsts: tuple[int, ...]
    inputs: np.ndarray

    @classmethod
    def of(
        cls, steps: float | np.ndarray, lines: Sequence[np.ndarray], n: int, lag: int = 1,
        firsts: tuple[int, ...] = (),
    ) -> Timing:  # fmt: skip
        inputs = [*lines] if isinstance(steps, float) else [steps, *lines]
        if firsts:
            inputs.append(np.isin(np.arange(n), firsts))
        stacked = np.array(inputs, float) if inputs else np.empty((0, n))
        return cls(steps, lines, n, lag, firsts, stacked)

    @property
    def regular(self) -> bool:
        return isinstance(self.steps, float)

    @property
    def begins(self) -> np.ndarray:
        """The row of the whole series at which each transition begins."""
        transitions = np.arange(self.n)
        return transitions + np.searchsorted(self.firsts[1:], transitions, side="right")

    @property
    def rows(self) -> int:
        return self.n + max(len(self.firsts), 1)

    def gather(self, series: np.ndarray) -> np.ndarray:
        """Rows, along the last axis, as a path. No transition joins two groups."""
        if not self.firsts:
            return series
        return series.take(np.concatenate([self.begins, self.begins + 1]), axis=-1)

    def pieces(self) -> Iterator[tuple[slice, Timing]]:
        """Each group's rows, and its own timing."""
        for group, (first, last) in enumerate(pairwise([*(self.firsts or [0]), self.n])):
            yield (
                slice(first + group, last + group + 1),
                self.part(slice(first, last), last - first, 1),
            )

    def part(self, chosen: Any, n: int, lag: int) -> Timing:
        steps = self.steps if isinstance(self.steps, float) else self.steps[chosen]
        return Timing.of(steps, [line[chosen] for line in self.lines], n, lag)

    def select(self, paths: np.ndarray, chosen: np.ndarray) -> tuple[Timing, np.ndarray]:
        """The chosen transitions of each path, as pairs."""
        pairs = paths.take(np.concatenate([chosen, chosen + self.lag]), axis=-1)
        return self.part(chosen, len(chosen), len(chosen)), pairs

    def arguments(self, points: np.ndarray, resolution: int = 0) -> np.ndarray:
        """A kernel's ``params``: working coordinates, the regular step, and the resolution."""
        arguments = np.empty((*points.shape[:-1], points.shape[-1] + 2))
        arguments[..., :-2] = points
        arguments[..., -2:] = self.steps if self.regular else np.nan, resolution
        return arguments


@lru_cache(maxsize=1024)
def transition_kernel(
    formula: Callable[..., Sequence[Any]],
    equation: Equation,
    regular: bool,
    *options: Hashable,
    slopes: bool = False,
) -> Kernel:
    """Compile the outputs of ``formula(sde, *options)``. Their ``repr`` must identify options.

    With ``slopes``, the last output's derivatives by the working coordinates follow it.
    """

    def generate() -> tuple[str, int, int]:
        from sdemodels.equation.symbolic import symbolic

        sde: SDE = symbolic(equation)
        return sde.kernel(formula(sde, *options), regular, sde.working if slopes else ())

    key = formula.__module__, formula.__name__, equation, regular, options, slopes
    return Kernel.cached(key, generate)
