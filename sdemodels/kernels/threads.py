"""Threads, which answer at once, for work that releases the GIL."""

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import cache, lru_cache
from threading import get_ident, main_thread
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")

#: The limits that joblib sets in its workers, and that users set to share a machine.
LIMITS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")
#: Seconds between looks for Ctrl-C, which on some systems does not end a wait.
ATTENTION = 0.1

#: Within a task: its share of the threads, and a flag that is set once nobody waits for it.
_share: ContextVar[int | None] = ContextVar("share", default=None)
_NEVER = np.zeros(1, dtype=bool)
_abandoned: ContextVar[np.ndarray] = ContextVar("abandoned", default=_NEVER)


@cache
def _cores() -> int:
    import joblib

    return joblib.cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """Count the threads to use. By default joblib decides, or else all that are free."""
    if n_jobs is None:
        if share := _share.get():
            return share
        import joblib

        backend, n_jobs = joblib.parallel.get_active_backend()
        if isinstance(backend, joblib.parallel.SequentialBackend):
            return 1
    if n_jobs and n_jobs > 0:
        return n_jobs
    limits = [os.environ.get(name, "") for name in LIMITS]
    free = min([_cores(), *(int(limit) for limit in limits if limit.isdecimal())])
    return max(free + 1 + (n_jobs or -1), 1)


def in_threads(
    function: Callable[..., Result], items: Sequence, n_jobs: int | None = None
) -> Iterator[Result]:
    """Map in order. Work that the function itself spreads shares the same ``n_jobs`` threads."""
    if len(items) < 2 and n_jobs is None:
        return map(function, items)
    threads = thread_count(n_jobs)
    workers = max(min(threads, len(items)), 1)

    def task(item: object) -> Result:
        _share.set(threads // workers)
        return function(item)

    if workers == 1:
        return (copy_context().run(task, item) for item in items)
    return _in_pool(task, items, workers)


def interruptibly(work: Callable[[], Result]) -> Result:
    """Do long compiled work in another thread, so that this one can hear Ctrl-C."""
    if get_ident() != main_thread().ident:
        return work()
    (result,) = _in_pool(lambda _: work(), [None], 1)
    return result


def stop_flag() -> np.ndarray:
    """Give the flag that tells compiled code to stop, or raise if it is already set."""
    flag = _abandoned.get()
    if flag[0]:
        raise CancelledError
    return flag


def _in_pool(function: Callable[..., Result], items: Sequence, workers: int) -> Iterator[Result]:
    """The pool ends with the call, so a later fork inherits no threads."""
    is_outermost = _abandoned.get() is _NEVER
    flag = np.zeros(1, dtype=bool) if is_outermost else _abandoned.get()

    def task(item: object) -> Result:
        _abandoned.set(flag)
        return function(item)

    pool, is_interrupted = ThreadPoolExecutor(workers), False
    try:
        futures: list[Future] = [pool.submit(copy_context().run, task, item) for item in items]
        for future in futures:
            while not future.done():
                wait([future], ATTENTION)
            yield future.result()
    except (KeyboardInterrupt, GeneratorExit):
        is_interrupted = True
        raise
    finally:
        flag[0] |= is_outermost
        pool.shutdown(wait=not is_interrupted, cancel_futures=True)


def per_thread(make: Callable[..., Result]) -> Callable[..., Result]:
    """Decorate a function that makes working space, so that each thread reuses its own.

    Allocating it for every call would take a tenth of a small fit.
    """

    @lru_cache(maxsize=32)
    def cached(thread: int, *key: Hashable) -> Result:
        return make(*key)

    return lambda *key: cached(get_ident(), *key)
