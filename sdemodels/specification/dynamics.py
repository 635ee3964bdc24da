"""How a model's states move."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdemodels.laws.support import Interval
from sdemodels.specification.features import BOUNDARIES, COVARIATES, SEVERAL_STATES, TIME, Features
from sdemodels.specification.jumps import JumpTerm
from sdemodels.specification.terms import Diffusion, Drift, Term

#: The name of the time at which a step begins, where ``t`` runs on within it.
STEP_BEGINS = "_begins"


def slope_name(covariate: str) -> str:
    """Name the rate at which a covariate changes within a step."""
    return f"_slope_{covariate}"


class State(NamedTuple):
    """One state. If it is ``logged``, the equation and ``support`` are those of its logarithm."""

    name: str
    support: Interval
    logged: bool

    @property
    def level_support(self) -> Interval:
        return Interval(*map(math.exp, self.support)) if self.logged else self.support


@dataclass(frozen=True)
class Dynamics:
    """The states with their boundaries, and the terms that add up to their change.

    Attributes
    ----------
    shown
        The equation for people to read, with a line for each state and for each formula.
    depends_on_time
        Whether any term uses ``t``.
    covariates
        The names of the covariates in the terms' text.
    time_unit
        The calendar years in one unit of dt. The text's ``t`` comes multiplied by it.
    covariates_at
        Whether a covariate keeps its value from the "start" of a step, has that of its "end", or
        is "linear" in between.
    """

    states: tuple[State, ...]
    terms: tuple[Term, ...]
    shown: tuple[str, ...]
    depends_on_time: bool
    covariates: tuple[str, ...] = ()
    time_unit: float = 1.0
    covariates_at: str = "start"

    def __str__(self) -> str:
        return "; ".join(self.shown)

    @cached_property
    def features(self) -> Features:
        """What a method must handle to take these dynamics."""
        equation = f"the equation is {self}"
        features = {term.feature: equation for term in self.terms}
        if len(self.states) > 1:
            features[SEVERAL_STATES] = f"this one has {len(self.states)}"
        if self.depends_on_time:
            features[TIME] = equation
        if self.covariates:
            features[COVARIATES] = equation
        for state in self.states:
            if not state.support.is_line:
                features[BOUNDARIES] = f"{state.name} has one"
        return features

    @property
    def drift(self) -> Drift:
        return next(term for term in self.terms if isinstance(term, Drift))

    @property
    def diffusion(self) -> Diffusion:
        return next(term for term in self.terms if isinstance(term, Diffusion))

    @cached_property
    def jumps(self) -> tuple[JumpTerm, ...]:
        """The sources of jumps."""
        return tuple(term for term in self.terms if isinstance(term, JumpTerm))

    @cached_property
    def jump_laws(self) -> tuple[str, ...]:
        """The name of each law of a jump's size, by source and then by state."""
        return tuple(size.name for source in self.jumps for size in source.sizes if size)

    @cached_property
    def without_jumps(self) -> Dynamics:
        """The dynamics between jumps."""
        return replace(self, terms=(self.drift, self.diffusion))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(state.name for state in self.states)

    @cached_property
    def supports(self) -> tuple[Interval, ...]:
        return tuple(state.support for state in self.states)

    @cached_property
    def logged(self) -> tuple[bool, ...]:
        return tuple(state.logged for state in self.states)

    @property
    def exogenous(self) -> tuple[str, ...]:
        """The variables that come from outside: ``t`` if it is used, then the covariates."""
        return ("t", *self.covariates) if self.depends_on_time else self.covariates

    def rewritten(self, replacements: Mapping[str, str]) -> Dynamics:
        """Give the dynamics with other text in place of some variables, in every term."""
        return replace(self, terms=tuple(term.rewritten(replacements) for term in self.terms))

    def with_drift(self, texts: tuple[str, ...]) -> Dynamics:
        """Give the dynamics with another drift, which must use no new variable."""
        terms = tuple(Drift(texts) if isinstance(term, Drift) else term for term in self.terms)
        return replace(self, terms=terms)

    def on_calendar(self, time_unit: float) -> Dynamics:
        """Keep ``t`` in calendar years within a step too, when dt is in another unit."""
        if time_unit == 1:
            return self
        return replace(self.rewritten({"t": f"(t * {time_unit!r})"}), time_unit=time_unit)

    def with_covariates_at(self, covariates_at: str) -> Dynamics:
        """Say what value the covariates have within a step. A linear one makes it depend on t."""
        if covariates_at == self.covariates_at or not self.covariates:
            return self
        if covariates_at != "linear":
            return replace(self, covariates_at=covariates_at)
        lines = {z: f"({z} + {slope_name(z)} * (t - {STEP_BEGINS}))" for z in self.covariates}
        return replace(
            self.rewritten(lines),
            depends_on_time=True,
            covariates=(*self.covariates, *map(slope_name, self.covariates), STEP_BEGINS),
            covariates_at=covariates_at,
        )

    def from_levels(self, levels: np.ndarray) -> np.ndarray:
        """Turn levels, with states along the last axis but one, into the equation's own states."""
        return transform(np.log, levels, self.logged)

    def to_levels(self, states: np.ndarray) -> np.ndarray:
        """Undo ``from_levels``."""
        return transform(np.exp, states, self.logged)


def transform(function: np.ufunc, values: np.ndarray, chosen: tuple[bool, ...]) -> np.ndarray:
    """Apply a function to the chosen entries along the last axis but one."""
    if not any(chosen):
        return values
    with np.errstate(all="ignore"):
        if len(chosen) == 1 and np.ndim(values) > 1:
            return function(values)
        return np.where(np.array(chosen)[:, None], function(values), values)
