"""What a scan's generated kernels read, and how many numbers each part has."""

from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Segments(NamedTuple, Generic[T]):
    """The parts of a dual kernel's ``params``, in order. The first four have derivatives.

    This is the only statement of that order. It holds the parts' sizes, offsets or symbols.
    """

    parameters: T
    #: The outputs of every round of ``prepare``, and room for those of ``double``.
    prepared: T
    doubled: T
    belief: T
    dt: T
    resolution: T
    #: The time that all the steps cover.
    span: T
    #: For each column: its first value, and the distance between its extremes.
    earliest: T
    ranges: T
    #: For each column: its value in the row before and in this row, and whether this row has it.
    previous: T
    observed: T
    present: T
    #: For each column: whether the row before had it, and whether none has since a close.
    was_present: T
    fresh: T
    #: For each round, 1 if it is the current one and else 0.
    rounds: T
    exogenous: T
    #: The variables of this row that the observations and the initial law read.
    readings: T
    #: For each column, a value at which to report its predictive distribution function.
    probes: T


class Layout(NamedTuple):
    """The sizes of one scan. It gives ``reports`` for each row, or else the score."""

    parameters: int
    rounds: int
    per_round: int
    belief: int
    columns: int
    exogenous: int
    reports: int
    readings: int = 0
    #: 1 if the last of the readings marks the rows that follow a market's close.
    closes: int = 0

    @property
    def sizes(self) -> Segments[int]:
        return Segments(
            parameters=self.parameters,
            prepared=self.rounds * self.per_round,
            doubled=self.rounds * self.per_round,
            belief=self.belief,
            dt=1,
            resolution=1,
            span=1,
            earliest=self.columns,
            ranges=self.columns,
            previous=self.columns,
            observed=self.columns,
            present=self.columns,
            was_present=self.columns,
            fresh=self.columns * self.closes,
            rounds=self.rounds,
            exogenous=self.exogenous,
            readings=self.readings,
            probes=self.columns if self.reports else 0,
        )

    @property
    def duals(self) -> int:
        """The number of ``params`` that have derivatives."""
        return self.parameters + 2 * self.rounds * self.per_round + self.belief

    @property
    def lanes(self) -> int:
        """The directions of derivatives, rounded up to fill vectors of four."""
        return 1 if self.reports else -(-self.parameters // 4) * 4
