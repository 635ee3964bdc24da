"""An equation as plain, immutable data."""

import math
from typing import Any, NamedTuple

import numpy as np

Interval = tuple[float, float]
LINE: Interval = (-math.inf, math.inf)


class Equation(NamedTuple):
    """dX = drift dt + diffusion dW, as text. It is immutable, and the key of every cache.

    Attributes
    ----------
    names, symbols
        What users call the parameters, and what the text does. They differ only with covariates.
    support
        That of the equation's own states, which are logarithms where ``logged``.
    shown
        The equation for people to read, a line for each state.
    columns
        The state that each column of the data holds.
    gaps, uncertain
        The states that some rows lack; and all that are hidden, noisy or have gaps.
    noisy
        Whether the last parameters are each observed state's measurement error.
    covariates, logs
        The names of the covariates in the text, and the parameters that users see as logarithms.
    time_unit
        The calendar years in one unit of dt. The text's ``t`` comes multiplied by it.
    scaled
        Whether the optimiser may move a parameter times a curved function of another.
    """

    states: tuple[str, ...]
    drift: tuple[str, ...]
    diffusion: tuple[tuple[str, ...], ...]
    names: tuple[str, ...]
    symbols: tuple[str, ...]
    bounds: tuple[Interval, ...]
    support: tuple[Interval, ...]
    logged: tuple[bool, ...]
    timed: bool
    shown: tuple[str, ...]
    columns: tuple[int, ...]
    gaps: tuple[int, ...] = ()
    uncertain: tuple[int, ...] = ()
    noisy: bool = False
    covariates: tuple[str, ...] = ()
    logs: tuple[int, ...] = ()
    scaled: bool = True
    time_unit: float = 1.0

    def __str__(self) -> str:
        return "; ".join(self.shown)

    @property
    def public_bounds(self) -> list[Interval]:
        return [LINE if j in self.logs else ends for j, ends in enumerate(self.bounds)]

    @property
    def level_support(self) -> tuple[Interval, ...]:
        """The support of each state's level."""
        return tuple(
            (math.exp(low), math.exp(high)) if logged else (low, high)
            for (low, high), logged in zip(self.support, self.logged, strict=True)
        )

    @property
    def data_support(self) -> list[Interval]:
        """The support of each column. Measurement error may carry a value outside its state's."""
        levels = self.level_support
        return [levels[i] if self.logged[i] or not self.noisy else LINE for i in self.columns]

    def noise(self, params: Any) -> dict[int, Any]:
        """The standard deviation of each noisy state's measurement error."""
        states = sorted(self.columns) if self.noisy else []
        return dict(zip(states, params[len(params) - len(states) :], strict=True))

    def to_states(self, levels: np.ndarray) -> np.ndarray:
        """Levels, with states along the last axis but one, as the equation's own states."""
        return self._transform(np.log, levels)

    def embed(self, data: np.ndarray) -> np.ndarray:
        """Columns of data as the equation's states, with NaN for the hidden ones."""
        if self.columns != tuple(range(len(self.states))):
            levels = np.full((*data.shape[:-2], len(self.states), data.shape[-1]), np.nan)
            levels[..., self.columns, :] = data
            data = levels
        return self.to_states(data)

    def to_levels(self, states: np.ndarray) -> np.ndarray:
        return self._transform(np.exp, states)

    def log_jacobian(self, ends: np.ndarray) -> Any:
        """What turns the log density of these states into that of their levels."""
        return -np.nansum(ends[..., self.logged, :], axis=-2) if any(self.logged) else 0.0

    def _transform(self, function: np.ufunc, values: np.ndarray) -> np.ndarray:
        if not any(self.logged):
            return values
        with np.errstate(all="ignore"):
            return np.where(np.array(self.logged)[:, None], function(values), values)


def interior(low: float, high: float) -> float:
    """A plain point of an interval: its middle, one unit from its only end, or zero."""
    if math.isfinite(low) == math.isfinite(high):
        return (low + high) / 2 if math.isfinite(low) else 0.0
    return low + 1 if math.isfinite(low) else high - 1
