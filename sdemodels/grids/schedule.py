"""The transitions of a path, as the grid goes through them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdemodels.grids.form import form_of
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec


class Schedule(NamedTuple):
    """Some transitions, along the last axis of each array.

    Attributes
    ----------
    begins, ends
        The columns. Beside a hidden volatility, a transition begins at the last value seen.
    exogenous, early, late
        By name: the variables of the equation, and those of the rows at either end.
    groups
        The number of each transition's group.
    kinds, distinct
        For each transition its row of ``distinct``, which has a length and then the ``names``.
    """

    begins: np.ndarray
    ends: np.ndarray
    lengths: np.ndarray
    exogenous: dict[str, np.ndarray]
    early: dict[str, np.ndarray]
    late: dict[str, np.ndarray]
    groups: np.ndarray
    kinds: np.ndarray
    distinct: np.ndarray
    names: tuple[str, ...]

    @classmethod
    def of(cls, spec: ModelSpec, path: np.ndarray, timing: Timing) -> Schedule:
        form, n = form_of(spec), timing.n
        begins, ends, lengths = path[:, :n], path[:, timing.lag :], timing.each_step
        groups = np.searchsorted(timing.firsts[1:], np.arange(n), side="right")
        if form.link and np.isnan(begins).any():
            is_anchor = ~np.isnan(begins[0]) | (np.diff(groups, prepend=-1) > 0)
            anchors = np.maximum.accumulate(np.where(is_anchor, np.arange(n), 0))
            clock = np.append(0, lengths.cumsum())
            since = clock[1:] - clock[anchors]
            begins, lengths = begins[:, anchors], np.where(is_anchor, lengths, since)
        exogenous = dict(zip(spec.dynamics.exogenous, timing.exogenous, strict=True))
        names = tuple(name for name in exogenous if name in form.in_tables)
        early = dict(zip(spec.row_variables, timing.readings, strict=False))
        late = dict(zip(spec.row_variables, timing.readings[len(early) :], strict=True))
        distinct, kinds = _distinct(lengths, [exogenous[name] for name in names])
        return cls(begins, ends, lengths, exogenous, early, late, groups, kinds, distinct, names)

    @property
    def firsts(self) -> np.ndarray:
        """The first transition of each group."""
        return np.flatnonzero(np.append(True, self.groups[1:] != self.groups[:-1]))

    @property
    def is_complete(self) -> np.ndarray:
        """Whether each transition has its first column at both ends."""
        return ~np.isnan(self.begins[0] + self.ends[0])

    def step(self, kind: int) -> tuple[float, dict[str, float]]:
        """Give the length of one kind of step, and the variables on which its moves depend."""
        length, *values = self.distinct[kind].tolist()
        return length, dict(zip(self.names, values, strict=True))

    def take(self, chosen: np.ndarray | slice) -> Schedule:
        """Give some of the transitions. Their kinds keep their numbers."""
        arrays = (array[..., chosen] for array in (self.begins, self.ends, self.lengths))
        named = (
            {name: values[chosen] for name, values in variables.items()}
            for variables in (self.exogenous, self.early, self.late)
        )
        rest = self.groups[chosen], self.kinds[chosen], self.distinct, self.names
        return Schedule._make((*arrays, *named, *rest))


def _distinct(lengths: np.ndarray, others: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Number the kinds of step. Lengths that only rounding tells apart are of one kind."""
    if not others and (lengths == lengths[:1]).all():
        return lengths[:1, None], np.zeros(len(lengths), dtype=int)
    fractions, exponents = np.frexp(lengths)
    keys = np.ldexp(fractions.round(9), exponents)
    if others:
        keys = np.column_stack([keys, *others])
    _, examples, kinds = np.unique(
        keys, return_index=True, return_inverse=True, axis=0 if others else None
    )
    return np.column_stack([lengths, *others])[examples], kinds.ravel()
