"""All that a model says, as one immutable value."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from sdemodels.laws.support import LINE, POSITIVE, Interval
from sdemodels.specification.dynamics import Dynamics, transform
from sdemodels.specification.features import UNCERTAIN_STATES, Features
from sdemodels.specification.initial import InitialLaw
from sdemodels.specification.observation import Column, Observation
from sdemodels.specification.parameters import Parameter, Parameters, Role
from sdemodels.specification.structure import Structure, structure_of


@dataclass(frozen=True)
class ModelSpec:
    """A model: its parameters, how its states move, how they are seen, and where they start.

    Densities, filters, paths and forecasts all derive from this one value, and it keys every cache.
    """

    parameters: Parameters
    dynamics: Dynamics
    observation: Observation
    initial: InitialLaw

    def __str__(self) -> str:
        return str(self.dynamics)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple:
        # The hash of a text differs between processes, so nothing that is cached may travel.
        return ModelSpec, (self.parameters, self.dynamics, self.observation, self.initial)

    @cached_property
    def _hash(self) -> int:
        return hash((self.parameters, self.dynamics, self.observation, self.initial))

    @cached_property
    def structure(self) -> Structure:
        """What follows from the form of the equation."""
        return structure_of(self.parameters, self.dynamics)

    @cached_property
    def features(self) -> Features:
        """What a method must handle to give this model's likelihood."""
        if not self.uncertain:
            return self.dynamics.features
        detail = f"here {self.states[self.uncertain[0]]} is hidden, noisy or sometimes missing"
        start = {self.initial.feature: "this model's states start so"}
        return {UNCERTAIN_STATES: detail, **start, **self.dynamics.features}

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters."""
        return self.parameters.names

    @property
    def states(self) -> tuple[str, ...]:
        """The names of the states."""
        return self.dynamics.names

    @cached_property
    def hidden(self) -> list[int]:
        """The states that no column measures."""
        return [i for i in range(len(self.states)) if i not in self.observation.by_state]

    @cached_property
    def uncertain(self) -> list[int]:
        """The states that are hidden, noisy or sometimes missing."""
        return [i for i in range(len(self.states)) if not self.observation.determines(i)]

    @cached_property
    def is_one_exact_state(self) -> bool:
        """Whether there is a single state, which every row gives exactly."""
        return len(self.states) == 1 and not self.uncertain

    @cached_property
    def logged_columns(self) -> tuple[bool, ...]:
        return tuple(self.dynamics.logged[i] for i in self.observation.states)

    @cached_property
    def column_supports(self) -> list[Interval]:
        """The range of each column. An error may carry a value outside its state's support."""
        supports = []
        for column in self.observation.columns:
            state = self.dynamics.states[column.state]
            supports.append(LINE if column.is_noisy and not state.logged else state.level_support)
        return supports

    def measured_support(self, state: int) -> Interval:
        """Give the range of an observed state's column, on the equation's own scale."""
        return LINE if self.observation.by_state[state].is_noisy else self.dynamics.supports[state]

    @cached_property
    def fully_observed(self) -> ModelSpec:
        """The same equation, with a column for every state in order, seen without error."""
        observation = Observation.exact(len(self.states))
        return self if observation == self.observation else replace(self, observation=observation)

    def from_levels(self, data: np.ndarray) -> np.ndarray:
        """Put data, with columns along the last axis but one, on the equation's own scale."""
        return transform(np.log, data, self.logged_columns)

    def log_jacobian(self, ends: np.ndarray) -> np.ndarray | float:
        """Give what turns the log density of columns on that scale into that of their levels."""
        if not any(self.logged_columns):
            return 0.0
        return -np.nansum(ends[..., self.logged_columns, :], axis=-2)

    def on_calendar(self, time_unit: float) -> ModelSpec:
        """Give the model for dates, where one unit of dt lasts so many calendar years."""
        if time_unit == 1:
            return self
        return replace(self, dynamics=self.dynamics.on_calendar(time_unit))


@lru_cache(maxsize=256)
def observed_as(
    spec: ModelSpec, states: tuple[int, ...], with_gaps: tuple[int, ...], noise: bool
) -> ModelSpec:
    """Give the model whose columns measure these ``states``, some of them ``with_gaps``."""
    entries, noises = list(spec.parameters.entries), {}
    for state in sorted(states) if noise else ():
        name = f"noise_{spec.states[state]}"
        if name in spec.names:
            raise ValueError(f"noise=True adds a parameter '{name}', which exists. Rename yours.")
        noises[state] = len(entries)
        entries.append(Parameter(name, name, POSITIVE, Role.NOISE))
    columns = tuple(Column(state, noises.get(state), state in with_gaps) for state in states)
    parameters = replace(spec.parameters, entries=tuple(entries))
    return replace(spec, parameters=parameters, observation=Observation(columns))
