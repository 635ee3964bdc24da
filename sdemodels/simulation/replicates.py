"""The one runner of repeated random work.

Replicates come in fixed blocks, each with a generator of its own, so a seed gives the same numbers
for any number of threads or workers.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from sdemodels.kernels.threads import in_threads

#: Seconds before a progress bar appears.
PATIENCE = 2.0

Seed = int | np.random.Generator | np.random.SeedSequence | None


def run_blocks(
    task: Callable[[range, np.random.Generator], Any],
    count: int,
    block: int,
    *,
    rng: Seed,
    n_jobs: int | None,
    progress: bool,
    shared: bool = False,
) -> list:
    """Call ``task(replicates, generator)`` for each block, and return the results in order.

    The tasks go through joblib, so any backend can take them, unless they write to ``shared``
    memory.
    """
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a whole number, or -1 for all cores, not {n_jobs!r}.")
    entropy = np.random.default_rng(rng).integers(2**63, size=2).tolist()
    blocks = [range(first, min(first + block, count)) for first in range(0, count, block)]
    seeded = partial(_seeded, task, entropy)
    if shared:
        results = in_threads(seeded, blocks, n_jobs or -1)
    else:
        results = _through_joblib(seeded, blocks, n_jobs)

    began, bar, finished = time.monotonic(), None, []
    try:
        for replicates, result in zip(blocks, results, strict=True):
            finished.append(result)
            if bar is not None:
                bar.update(len(replicates))
            elif len(finished) == 1:
                began = time.monotonic()  # the first block may have waited for the compiler
            elif progress and time.monotonic() - began > PATIENCE:
                from tqdm import tqdm

                bar = tqdm(total=count, initial=replicates.stop, unit="path", leave=False)
    finally:
        if bar is not None:
            bar.close()
    return finished


def _seeded(task: Callable, entropy: list[int], replicates: range) -> Any:
    seed = np.random.SeedSequence(entropy, spawn_key=(replicates.start,))
    return task(replicates, np.random.Generator(np.random.SFC64(seed)))


def _through_joblib(task: Callable, blocks: list[range], n_jobs: int | None) -> Iterator:
    import joblib

    backend, configured = joblib.parallel.get_active_backend()
    streams = "generator" if backend.supports_return_generator else "list"
    n_jobs = n_jobs or configured or -1
    parallel = joblib.Parallel(n_jobs, prefer="threads", return_as=streams, batch_size=1)
    return parallel(map(joblib.delayed(task), blocks))
