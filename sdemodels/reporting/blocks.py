"""Tables that share their columns, and how to cut them to a width."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

Rows = Sequence[Sequence[str]]


class Block(NamedTuple):
    """Tables with the same columns, one under another, and the positions of their header rows."""

    rows: Rows
    headers: set[int]

    def cut(self, width: Callable[[Block], int], most: int) -> list[Block]:
        """Share the columns evenly among as few blocks as will fit. Each repeats the labels."""
        count, cuts = len(self.rows[0]) - 1, [self]
        for size in dict.fromkeys(math.ceil(count / parts) for parts in range(1, count + 1)):
            cuts = [
                self._replace(rows=[[row[0], *row[first : first + size]] for row in self.rows])
                for first in range(1, count + 1, size)
            ]
            if all(width(cut) <= most for cut in cuts):
                break
        return cuts


def blocks_of(tables: Sequence[Rows]) -> list[Block]:
    """Join neighbouring tables that have the same columns."""
    blocks = []
    for _, alike in groupby(tables, key=lambda table: tuple(table[0][1:])):
        rows, headers = list[Sequence[str]](), set()
        for table in alike:
            headers.add(len(rows))
            rows += table
        blocks.append(Block(rows, headers))
    return blocks
