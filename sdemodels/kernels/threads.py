"""Threads, which answer at once, for work that releases the GIL."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any


@cache
def _cores() -> int:
    import joblib

    return joblib.cpu_count()


def in_threads(function: Callable, items: Sequence, n_jobs: int = -1) -> Iterator[Any]:
    """Map in order. The pool ends with the call, so a later fork inherits no threads."""
    workers = 1 if len(items) < 2 else n_jobs if n_jobs > 0 else _cores() + 1 + n_jobs
    if workers < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
