"""Threads and processes that compile and fit at once all get the right answer."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from math import inf

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sdemodels import SDEModel, Vasicek
from tests import oracles

PATHS = [oracles.vasicek_path([2, 5, 0.5], 5, [0.1] * 200, seed) for seed in range(4)]
EXPECTED = [oracles.vasicek_mle(path, 0.1)[0] for path in PATHS]
FORKED = f"""
import json, multiprocessing
from sdemodels import Vasicek

PATHS = {[path.tolist() for path in PATHS]}

def in_children(work):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(json.dumps(pool.map_async(work, PATHS, chunksize=1).get(300)))
"""
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")


def test_threads_that_all_need_a_new_kernel(tmp_path, monkeypatch):
    class Mine(SDEModel):
        drift, diffusion = "pull * (centre - x)", "spread"
        parameters = {"pull": (0, inf), "centre": (-inf, inf), "spread": (0, inf)}

    Vasicek(PATHS[0], 0.1).fit()  # the optimiser comes from the usual cache
    monkeypatch.setenv("SDEMODELS_CACHE", str(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda path: Mine(path, 0.1).fit().params, PATHS * 5))
    assert_allclose(found, EXPECTED * 5, rtol=1e-6)


def test_threads_share_one_result():
    results = Vasicek(PATHS[0], 0.1).fit()
    alone = [results.bootstrap(200, rng=seed, n_jobs=1).params for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: results.bootstrap(200, seed).params, range(4)))
    assert_array_equal(together, alone)


def test_work_done_in_turn_gives_the_numbers_of_threads():
    results = Vasicek(PATHS[0], 0.1).fit()
    with joblib.parallel_config(backend="sequential"):
        in_turn = results.bootstrap(200, rng=0).params
    assert_array_equal(in_turn, results.bootstrap(200, rng=0, n_jobs=2).params)


@posix
def test_children_forked_after_parallel_work(fresh_python):
    code = """
def work(path):
    results = Vasicek(path, 0.1).fit()
    paths = results.simulate(repetitions=4000, rng=0, n_jobs=2)
    return [*results.params, *results.bootstrap(200, rng=0, n_jobs=2).bse, paths.sum()]

print(json.dumps([work(path) for path in PATHS]))
in_children(work)
"""
    parent, children = map(json.loads, fresh_python(FORKED + code).splitlines())
    assert children == parent
    assert_allclose(np.array(children)[:, :3], EXPECTED, rtol=1e-6)


@posix
@pytest.mark.parametrize("writable", [True, False], ids=["empty", "unwritable"])
def test_processes_that_share_a_cache(fresh_python, tmp_path, writable):
    # The second pair of children reads whatever the first pair wrote at the same time.
    code = f"""
import sympy

def work(path):
    return Vasicek(path, 0.1, approx="exact").loglike([2, 5, 0.5])

for _ in range({1 + writable}):
    in_children(work)
"""
    (tmp_path / "file").touch()  # Permissions would not stop root, but no folder fits in a file.
    cache = tmp_path / ("cache" if writable else "file/cache")
    expected = [oracles.vasicek_logpdf([2, 5, 0.5], x[1:], x[:-1], 0.1).sum() for x in PATHS]
    lines = fresh_python(FORKED + code, SDEMODELS_CACHE=cache).splitlines()
    assert_allclose([json.loads(line) for line in lines], [expected] * (1 + writable))
    assert cache.exists() == writable
