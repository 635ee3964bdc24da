"""The one runner of repeated work.

Replicates come in fixed blocks, each with a generator of its own, so a seed gives the same numbers
for any number of threads or workers.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from sdemodels.kernels.threads import in_threads

#: Seconds before a progress bar appears.
PATIENCE = 2.0

Seed = int | np.random.Generator | np.random.SeedSequence | None
Item = TypeVar("Item")
Result = TypeVar("Result")


class Stopwatch:
    """In place of ``progress=True``, it makes several runs count as one long one."""

    def __init__(self) -> None:
        self.began: float | None = None

    def is_impatient(self) -> bool:
        # The first task may have waited for the compiler, so the clock starts after it.
        self.began = self.began or time.monotonic()
        return time.monotonic() - self.began > PATIENCE


class RunOptions(NamedTuple):
    """A user's ``rng``, ``n_jobs`` and ``progress``."""

    rng: Seed = None
    n_jobs: int | None = None
    progress: bool | Stopwatch = True

    def in_sequence(self) -> RunOptions:
        """Give options for several runs that draw on one stream and share a progress bar."""
        progress = Stopwatch() if self.progress else False
        return RunOptions(np.random.default_rng(self.rng), self.n_jobs, progress)

    def repeated(self) -> RunOptions:
        """Give options for several runs that share their random numbers and a progress bar."""
        seed = int(np.random.default_rng(self.rng).integers(2**63))
        return self.in_sequence()._replace(rng=seed)


def run_blocks(
    task: Callable[[range, np.random.Generator], Result],
    count: int,
    block: int,
    options: RunOptions,
    *,
    shares_memory: bool = False,
) -> list[Result]:
    """Call ``task(replicates, generator)`` for each block of ``count`` replicates."""
    entropy = np.random.default_rng(options.rng).integers(2**63, size=2).tolist()
    blocks = [range(first, min(first + block, count)) for first in range(0, count, block)]
    jobs = [(len(replicates), replicates) for replicates in blocks]
    seeded = partial(_seeded, task, entropy)
    return run_tasks(seeded, jobs, count, options, shares_memory=shares_memory)


def run_tasks(
    task: Callable[[Item], Result],
    jobs: Iterable[tuple[int, Item]],
    count: int,
    options: RunOptions,
    *,
    shares_memory: bool = False,
) -> list[Result]:
    """Call ``task`` on each job, which comes with its share of ``count``. Results are in order.

    Any backend that the user gave joblib takes them, unless they write to shared memory.
    """
    _, n_jobs, progress = options
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a whole number, or -1 for all cores, not {n_jobs!r}.")
    jobs = list(jobs)
    items = [item for _, item in jobs]
    if shares_memory:
        results = in_threads(task, items, n_jobs)
    else:
        results = _through_joblib(task, items, n_jobs)
    watch = progress if isinstance(progress, Stopwatch) else Stopwatch()
    bar, done, finished = None, 0, []
    try:
        for (size, _), result in zip(jobs, results, strict=True):
            finished.append(result)
            done += size
            if bar is not None:
                bar.update(size)
            elif progress and watch.is_impatient():
                from tqdm import tqdm

                bar = tqdm(total=count, initial=done, unit="path", leave=False)
    finally:
        if bar is not None:
            bar.close()
    return finished


def _seeded(task: Callable[..., Result], entropy: list[int], replicates: range) -> Result:
    seed = np.random.SeedSequence(entropy, spawn_key=(replicates.start,))
    return task(replicates, np.random.Generator(np.random.SFC64(seed)))


def _through_joblib(task: Callable, blocks: list, n_jobs: int | None) -> Iterator:
    import joblib

    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    if isinstance(backend, joblib.parallel.ThreadingBackend | joblib.parallel.SequentialBackend):
        # joblib's own pool looks for results only every 10 ms.
        return in_threads(task, blocks, n_jobs)
    n_jobs = n_jobs or joblib.parallel.get_active_backend()[1] or -1
    streams = "generator" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(n_jobs, return_as=streams, batch_size=1)
    return parallel(map(joblib.delayed(task), blocks))
