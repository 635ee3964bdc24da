"""Rows without a value: those that a sample must keep, and a record of the others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sdemodels.sample.clock import ELAPSED, Clock
from sdemodels.sample.dates import is_dated
from sdemodels.sample.future import future_dates
from sdemodels.sample.saving import (
    array_from_state,
    array_to_state,
    index_from_state,
    index_to_state,
)
from sdemodels.sample.stamps import as_numbers


class Anchors(NamedTuple):
    """What an empty row may carry.

    Attributes
    ----------
    has_start
        Whether the states' start is declared. It holds at the first row, empty or not. An array
        says for each row whether it could hold there.
    covariates
        Those that move the states, with shape (rows, covariates), if there are any.
    covariates_at
        What value they have within a step.
    settled
        How many rows at the top are those of an earlier sample, which has kept them already.
    """

    has_start: bool | np.ndarray
    covariates: np.ndarray | None
    covariates_at: str
    settled: int = 0

    def take(self, rows: np.ndarray) -> Anchors:
        """Give the anchors of these rows."""
        return self._replace(
            has_start=self.has_start[rows]
            if isinstance(self.has_start, np.ndarray)
            else self.has_start,
            covariates=None if self.covariates is None else self.covariates[rows],
        )

    def added_to(self, kept: np.ndarray, times: pd.Index | None, count: int) -> np.ndarray:
        """Add the empty rows that matter to those that are ``kept``, among ``count`` in all."""
        order = np.arange(count)
        if times is not None:
            order = np.argsort(times.asi8 if is_dated(times) else as_numbers(times), kind="stable")
            order = order[~times.isna()[order]]
        is_kept = np.isin(order, kept) | (order < self.settled)
        is_kept[0] |= np.broadcast_to(self.has_start, count)[order[0]]
        if self.covariates is not None:
            first, last = np.flatnonzero(is_kept)[[0, -1]]
            (known,) = np.nonzero(~np.isnan(self.covariates[order]).any(axis=1))
            changes = np.diff(self.covariates[order[known]], axis=0).any(axis=1)
            sides = {"start": [known[1:]], "end": [known[:-1]], "linear": [known[1:], known[:-1]]}
            for side in sides[self.covariates_at]:
                is_kept[side[changes & (first < side) & (side < last)]] = True
        return np.union1d(kept, order[is_kept])


class EmptyRows(NamedTuple):
    """The empty rows that a sample left out, in time order. The states are estimated there too.

    Attributes
    ----------
    after
        How many of the sample's rows come before each.
    offsets
        The time since the last of those. It is NaN before a group's first row and within a close.
    positions, labels
        Where each stood in the input, and its label for pandas input.
    has_news
        Whether a covariate that moves the states changes in those after the last value.
    covariates
        Their own, if an observation reads any, with a line for each. Unknown ones are NaN.
    """

    after: np.ndarray
    offsets: np.ndarray
    positions: np.ndarray
    labels: pd.Index | None = None
    has_news: bool = False
    covariates: np.ndarray | None = None

    @classmethod
    def find(
        cls,
        count: int,
        kept: np.ndarray,
        clock: Clock,
        times: pd.Index | None,
        dt: float | np.ndarray | None,
        anchors: Anchors | None,
    ) -> EmptyRows | None:
        """Place those of ``count`` rows that are not ``kept``, if they have times of their own."""
        ticks = _ticks(count, times, dt)
        own, is_left = ticks[kept], np.isfinite(ticks) & ~np.isin(ticks, ticks[kept])
        places, first = np.unique(ticks[is_left], return_index=True)
        if not len(places):
            return None
        steps, step, text, openings = clock
        steps, after = np.broadcast_to(steps, len(kept) - 1), np.searchsorted(own, places)
        gap, is_last = np.clip(after - 1, 0, len(steps) - 1), after == len(kept)
        rates = np.full(len(places), steps.sum() / (own[-1] - own[0]))
        np.divide(steps[gap], np.diff(own)[gap], out=rates, where=(after > 0) & ~is_last)
        offsets = (places - own[after - 1]) * rates

        if is_dated(times) and not (text.startswith(ELAPSED) or isinstance(dt, np.ndarray)):
            # On a calendar, the rows that fill a gap are a step apart, even over a weekend.
            ranks = 1 + np.arange(len(after)) - np.searchsorted(after, after)
            fills = np.isclose((np.bincount(after)[after] + 1) * step, steps[gap])
            offsets = np.where(fills & ~is_last, ranks * step, offsets)
            ahead = future_dates(times[kept].unique(), is_last.sum()) if is_last.any() else None
            if ahead is not None and ahead.dtype == times.dtype:
                marks = np.append(own[-1], ahead.asi8)
                lengths = step * np.arange(len(marks))
                offsets[is_last] = np.interp(places[is_last], marks, lengths, right=np.nan)
        offsets[np.isin(after, [0, *openings])] = np.nan

        positions, has_news = np.flatnonzero(is_left)[first], False
        if anchors and anchors.covariates is not None:
            changes = anchors.covariates[positions[is_last]] - anchors.covariates[kept[-1]]
            has_news = bool(np.nan_to_num(changes).any())
        return cls(after, offsets, positions, has_news=has_news)

    @classmethod
    def joined(cls, parts: Sequence[tuple[EmptyRows | None, int]]) -> EmptyRows | None:
        """Lay records end to end. Each comes with the number of rows before its own sample."""
        found = [part._replace(after=part.after + at) for part, at in parts if part]
        if not sum(len(part.after) for part in found):
            return None
        after, offsets, positions, labels, has_news, covariates = zip(*found, strict=True)
        joint = None if labels[0] is None else labels[0].append(list(labels[1:]))
        after_all, offsets_all, positions_all = map(np.concatenate, (after, offsets, positions))
        own = None
        if known := [lines for lines in covariates if lines is not None]:
            own = np.hstack([part.covariates_or_nan(len(known[0])) for part in found])
        return cls(after_all, offsets_all, positions_all, joint, has_news[-1], own)

    def covariates_or_nan(self, count: int) -> np.ndarray:
        """Give the rows' own values of so many covariates."""
        if self.covariates is None:
            return np.full((count, len(self.after)), np.nan)
        return self.covariates

    def take(self, chosen: np.ndarray) -> EmptyRows:
        """Give the chosen rows."""
        labels = None if self.labels is None else self.labels[chosen]
        arrays = self.after[chosen], self.offsets[chosen], self.positions[chosen]
        covariates = None if self.covariates is None else self.covariates[:, chosen]
        return EmptyRows(*arrays, labels, self.has_news, covariates)

    def to_state(self) -> dict[str, Any]:
        """Reduce the record to built-in values. Saved results hold these, so the keys are fixed."""
        labels = None if self.labels is None else index_to_state(self.labels)
        arrays = {name: array_to_state(getattr(self, name)) for name in self._fields[:3]}
        covariates = None if self.covariates is None else array_to_state(self.covariates)
        return arrays | {"labels": labels, "has_news": self.has_news, "covariates": covariates}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> EmptyRows:
        after, offsets, positions = (array_from_state(state[name]) for name in cls._fields[:3])
        labels = state["labels"] and index_from_state(state["labels"])
        covariates = array_from_state(state["covariates"]) if state.get("covariates") else None
        return cls(after, offsets, positions, labels, state["has_news"], covariates)


def _ticks(count: int, times: pd.Index | None, dt: float | np.ndarray | None) -> np.ndarray:
    """Give each row's time in any unit, or NaN if it has none."""
    if isinstance(dt, np.ndarray):
        return np.append(0, np.cumsum(dt))
    if times is None:
        return np.arange(count, dtype=float)
    return np.where(times.isna(), np.nan, times.asi8 if is_dated(times) else as_numbers(times))
