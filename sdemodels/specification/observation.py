"""How the columns of the data come from the states."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from sdemodels.laws.arithmetic import Quantity
from sdemodels.laws.normal import Normal


class Column(NamedTuple):
    """One column of the data.

    Attributes
    ----------
    state
        The position of the state that it measures.
    noise
        The position of the parameter that is the standard deviation of its error, if it has one.
    has_gaps
        Whether some rows lack it.
    """

    state: int
    noise: int | None = None
    has_gaps: bool = False

    @property
    def is_noisy(self) -> bool:
        return self.noise is not None

    def error(self, params: Quantity) -> Normal:
        """Give the law of the measurement error, which adds to the equation's own state."""
        return Normal(0, 0 if self.noise is None else params[self.noise] ** 2)


@dataclass(frozen=True)
class Observation:
    """The columns, in the order of the data."""

    columns: tuple[Column, ...]

    @classmethod
    def exact(cls, states: int) -> Self:
        """Give the observation of every state, in order and without error."""
        return cls(tuple(map(Column, range(states))))

    @cached_property
    def states(self) -> list[int]:
        """The state that each column measures."""
        return [column.state for column in self.columns]

    @cached_property
    def by_state(self) -> dict[int, Column]:
        """The column of each observed state, in the order of the states."""
        return {column.state: column for column in sorted(self.columns)}

    @cached_property
    def is_noisy(self) -> bool:
        return any(column.is_noisy for column in self.columns)

    @property
    def with_gaps(self) -> list[int]:
        """The states that some rows lack."""
        return [state for state, column in self.by_state.items() if column.has_gaps]

    def determines(self, state: int) -> bool:
        """Say whether every row gives this state exactly."""
        column = self.by_state.get(state)
        return column is not None and not (column.is_noisy or column.has_gaps)
