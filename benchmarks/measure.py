"""Time and memory, on a machine that may be busy with other things."""

import statistics
import tracemalloc
from collections.abc import Callable
from time import perf_counter

Work = Callable[[], object]


def race(*contenders: Work, rounds: int = 5, turn: float = 0.1) -> list[float]:
    """The seconds that each contender takes, once it has compiled.

    They take turns, so that a slow spell falls on all of them. A turn's median ignores
    interruptions, and the best turn is the one that was disturbed least.
    """
    for work in contenders:
        work()
    turns = [[_median_seconds(work, turn) for work in contenders] for _ in range(rounds)]
    return [min(times) for times in zip(*turns, strict=True)]


def seconds(work: Work) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def _median_seconds(work: Work, turn: float) -> float:
    end = perf_counter() + turn
    times = [seconds(work)]
    while perf_counter() < end:
        times.append(seconds(work))
    return statistics.median(times)


def peak_bytes(work: Work) -> int:
    """The most that Python, NumPy and Numba hold at once for the work, once it has compiled."""
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
