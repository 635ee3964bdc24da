"""Where simulated paths begin."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from sdemodels.equation import Equation, form_of
from sdemodels.equation.equation import interior


class Origin(NamedTuple):
    """For each group: levels of shape (states, 1 or repetitions), and any doubt about them.

    ``cov`` is the covariance of the equation's own states.
    """

    levels: np.ndarray
    cov: np.ndarray | None = None

    def draw(
        self, equation: Equation, group: int, replicates: range, rng: np.random.Generator
    ) -> np.ndarray:
        """Starts in the equation's own states. A positive one is lognormal about its mean."""
        mean = equation.to_states(self.levels[min(group, len(self.levels) - 1)])
        if self.cov is None:
            return mean if mean.shape[1] == 1 else mean[:, replicates.start : replicates.stop]
        sd, root = factorise(self.cov[group])
        z = root @ rng.standard_normal((len(sd), len(replicates)))
        starts = mean + sd * z
        for i in equation.uncertain:
            low, high = equation.support[i]
            if math.isfinite(low):
                gap = max(mean[i, 0] - low, sd[i, 0] / 20)
                spread = math.log1p((sd[i, 0] / gap) ** 2)
                starts[i] = low + gap * np.exp(math.sqrt(spread) * z[i] - spread / 2)
            starts[i] = np.minimum(starts[i], high - sd[i] / 20)
        return starts


def factorise(cov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column of standard deviations, and a root of the correlations, which may be singular."""
    sd = np.sqrt(np.maximum(cov.diagonal(), 0))[:, None]
    unit = np.where(sd > 0, sd, 1.0)
    sizes, axes = np.linalg.eigh(cov / unit / unit.T)
    return sd, axes * np.sqrt(np.maximum(sizes, 0))


def read_start(equation: Equation, x0: Any, what: str = "x0") -> np.ndarray:
    """``x0`` as levels of shape (states, 1), or (states, repetitions) if each has its own."""
    if hasattr(x0, "keys") and set(x0.keys()) == set(equation.states):
        x0 = [x0[name] for name in equation.states]
    size, start = len(equation.states), np.asarray(x0, dtype=float)
    if start.ndim > 2 or (size > 1 and start.shape[:1] != (size,)):
        raise ValueError(
            f"{what} has shape {start.shape}. Give one value for each state "
            f"({', '.join(equation.states)}), and optionally a last axis for the repetitions."
        )
    start = start.reshape(size, -1)
    for name, values, (low, high) in zip(
        equation.states, start, equation.level_support, strict=True
    ):
        bad = ~((low <= values) & (values <= high) & np.isfinite(values))
        if bad.any():
            raise ValueError(
                f"{what} = {values[bad][0]:g} is outside the support of {name}, "
                f"({low:g}, {high:g}). Start inside it."
            )
    return start


def resting_point(equation: Equation, params: np.ndarray) -> np.ndarray:
    """Levels where each drift vanishes and attracts; failing that, 0, 1 or the support's middle."""
    form, states = form_of(equation), equation.states
    point = {name: interior(*ends) for name, ends in zip(states, equation.support, strict=True)}
    for _ in range(1 if len(states) == 1 else 30):
        before = list(point.values())
        for name, text, support in zip(states, equation.drift, equation.support, strict=True):

            def drift(x: Any, name: str = name, text: str = text) -> Any:
                return form.evaluate(text, params, point | {name: x, "t": 0.0}) + 0 * x

            point[name] = _attractor(drift, *support)
        if np.allclose(before, list(point.values()), rtol=1e-6, atol=0):
            break
    return equation.to_levels(np.array(list(point.values()))[:, None])


def _attractor(drift: Any, low: float, high: float) -> float:
    ends, reach = [end for end in (low, high) if math.isfinite(end)], np.logspace(-15, 15, 301)
    grid = np.sort(np.ravel([[end - reach, end + reach] for end in ends or [0.0]]))
    grid = grid[(low < grid) & (grid < high)]
    slopes = drift(grid)
    (crossings,) = np.nonzero((slopes[:-1] > 0) & (slopes[1:] <= 0))
    if not len(crossings):
        return interior(low, high)
    return optimize.brentq(drift, *grid[crossings[-1] :][:2], xtol=1e-300, maxiter=2000)
