"""Threads, which answer at once, for work that releases the GIL."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from threading import get_ident
from typing import TypeVar

Result = TypeVar("Result")


@cache
def _cores() -> int:
    import joblib

    return joblib.cpu_count()


def in_threads(
    function: Callable[..., Result], items: Sequence, n_jobs: int = -1
) -> Iterator[Result]:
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


def per_thread(make: Callable[..., Result]) -> Callable[..., Result]:
    """Decorate a function that makes working space, so that each thread reuses its own.

    Allocating it for every call would take a tenth of a small fit.
    """

    @lru_cache(maxsize=32)
    def cached(thread: int, *key: Hashable) -> Result:
        return make(*key)

    return lambda *key: cached(get_ident(), *key)
