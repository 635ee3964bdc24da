"""Kernels of an equation over the transitions of a sample."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sdemodels.equation.declaration import Equation
from sdemodels.kernels.driver import Kernel

if TYPE_CHECKING:
    from sdemodels.equation.symbolic import SDE


class Timing(NamedTuple):
    """When the transitions of a path happen.

    A path has shape ``(states, n + lag)``, and transition i runs from column i to column
    i + lag. So a time series has a lag of 1, and unrelated pairs have a lag of ``n``.
    """

    steps: float | np.ndarray
    times: np.ndarray | None
    n: int
    lag: int
    inputs: np.ndarray

    @classmethod
    def of(
        cls, steps: float | np.ndarray, times: np.ndarray | None, count: int, lag: int = 1
    ) -> Timing:
        """``times`` are the transitions' beginnings, and None if the equation has no ``t``."""
        lines = [line for line in (steps, times) if isinstance(line, np.ndarray)]
        return cls(steps, times, count, lag, np.array(lines) if lines else np.empty((0, count)))

    @property
    def regular(self) -> bool:
        return isinstance(self.steps, float)

    def arguments(self, points: np.ndarray, resolution: int = 0) -> np.ndarray:
        """A kernel's ``params``: working coordinates, the regular step, and the resolution."""
        arguments = np.empty((*points.shape[:-1], points.shape[-1] + 2))
        arguments[..., :-2] = points
        arguments[..., -2:] = self.steps if self.regular else np.nan, resolution
        return arguments

    def select(self, paths: np.ndarray, chosen: np.ndarray) -> tuple[Timing, np.ndarray]:
        """The chosen transitions of each path, as unrelated pairs."""
        steps = self.steps if isinstance(self.steps, float) else self.steps[chosen]
        times = None if self.times is None else self.times[chosen]
        pairs = paths.take(np.concatenate([chosen, chosen + self.lag]), axis=-1)
        return Timing.of(steps, times, len(chosen), len(chosen)), pairs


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
