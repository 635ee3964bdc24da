"""Several paths in one table, told apart by a label for each row."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.sample.dates import is_dated
from sdemodels.sample.empty_rows import Anchors, EmptyRows
from sdemodels.sample.frames import as_frame
from sdemodels.sample.reading import read_path, warn_of_unused_times
from sdemodels.sample.sample import Sample
from sdemodels.sample.stamps import read_times


def members_of(
    groups: Any, index: pd.Index | None, rows: int
) -> tuple[np.ndarray, pd.Index, list[np.ndarray]]:
    """Number each row's group, and give each group's label and rows, in order of appearance."""
    if isinstance(groups, pd.Series) and index is not None and not groups.index.equals(index):
        raise ValueError("groups and endog have different indexes. Take both from one DataFrame.")
    if np.ndim(groups) != 1 or len(groups) != rows:
        raise ValueError(
            f"groups has shape {np.shape(groups)}, but endog has {rows} rows. Give one label "
            "for each row."
        )
    codes, labels = pd.factorize(pd.Series(groups))
    if (codes < 0).any():
        raise ValueError(f"groups has no label at row {codes.argmin()}. Give every row a group.")
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return codes, labels, members


def without_group_level(table: Any, codes: np.ndarray) -> Any:
    """Drop the level of a panel's index that is the group, which leaves that of time."""
    if not isinstance(table.index, pd.MultiIndex):
        return table
    levels = [k for k, c in enumerate(table.index.codes) if (pd.factorize(c)[0] == codes).all()]
    return table.droplevel(levels[:1])


def read_groups(
    endog: Any,
    dt: Any,
    groups: Any,
    times: Any = None,
    *,
    noise: bool = False,
    anchors: Anchors | None = None,
) -> Sample:
    """Read each group as a sample of its own, and lay them end to end in order of appearance."""
    endog = as_frame(endog, is_timed=times is not None)
    labelled = isinstance(endog, pd.Series | pd.DataFrame)
    table = endog if labelled else pd.DataFrame(endog)
    codes, labels, members = members_of(groups, table.index if labelled else None, len(table))
    if times is not None:
        times = read_times(times, table.index if labelled else None, len(table))
    else:
        table = without_group_level(table, codes)
    if np.ndim(dt) and (
        np.count_nonzero(np.diff(codes)) >= len(labels) or len(dt) != len(codes) - 1
    ):
        raise ValueError(
            f"With an array for dt, each group's rows must stand together, and dt needs "
            f"{len(codes) - 1} entries: one between each two rows. Sort by group first."
        )

    parts, positions = [], []
    for label, rows in zip(labels.tolist(), members, strict=True):
        steps = np.asarray(dt)[rows[:-1]] if np.ndim(dt) else dt
        own_times = None if times is None else times[rows]
        try:
            own = anchors.take(rows) if anchors else None
            parts.append(read_path(table.iloc[rows], steps, own_times, noise=noise, anchors=own))
        except (ValueError, TypeError) as error:
            raise type(error)(f"In group {label!r}: {error}") from None
        positions.append(rows if parts[-1].positions is None else rows[parts[-1].positions])
        if empty := parts[-1].empty:
            parts[-1] = replace(parts[-1], empty=empty._replace(positions=rows[empty.positions]))

    if dt is not None and times is None:
        warn_of_unused_times(table.index, parts, dt)
    if dt is not None and all(part.stamps is not None for part in parts):
        parts = _on_one_stride(parts)

    first, lengths = parts[0], [part.values.shape[1] for part in parts]
    # The step across a join is never used.
    each = [
        np.append(np.broadcast_to(p.steps, n - 1), p.step)
        for p, n in zip(parts, lengths, strict=True)
    ]
    steps = np.concatenate(each)[:-1]
    indexes: list[Any] = [part.index for part in parts]
    clock = first.clock if len({part.clock for part in parts}) == 1 else "each on its own clock"
    closes = sum(part.closes for part in parts)
    if closes and len({part.clock for part in parts}) > 1:
        clock += f"; {closes:,} moves across a close left out"
    firsts = np.cumsum([0, *lengths[:-1]]).tolist()
    breaks = [at + row for at, part in zip(firsts, parts, strict=True) for row in (0, *part.breaks)]
    stamps = [part.stamps for part in parts if part.stamps is not None]
    return Sample(
        np.hstack([part.values for part in parts]),
        float(steps[0]) if (steps == steps[0]).all() else steps,
        float(np.median([part.step for part in parts])),
        indexes[0].append(indexes[1:]) if labelled or is_dated(first.index) else None,
        first.names if labelled else (None,) * len(first.names),
        f"{len(parts)} groups; {clock}" if parts[1:] else clock,
        np.concatenate(positions),
        tuple(breaks[1:]),
        closes=closes,
        stamps=np.concatenate(stamps) if dt is None and len(stamps) == len(parts) else None,
        joins=tuple(firsts[1:]),
        group_names=tuple(map(str, labels)),
        empty=EmptyRows.joined([(part.empty, at) for at, part in zip(firsts, parts, strict=True)]),
    )


def _on_one_stride(parts: list[Sample]) -> list[Sample]:
    """Make ``dt`` the same number of years in each group, though some skip every other one."""
    strides = [round(part.step / part.stamp_unit) for part in parts]
    common = math.gcd(*strides)
    scaled = []
    for part, stride in zip(parts, strides, strict=True):
        factor, empty = stride // common, part.empty
        empty = empty and empty._replace(offsets=empty.offsets * factor)
        scaled.append(replace(part, steps=part.steps * factor, empty=empty))
    return scaled
