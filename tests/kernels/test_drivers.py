"""Compiled drivers against NumPy, and against Python's own run of them."""

import itertools
from typing import NamedTuple

import numba
import numpy as np
import pytest
import sympy as sp
from numba import types
from numpy.testing import assert_allclose, assert_array_equal

from sdemodels.kernels.cache import compile_source, entry
from sdemodels.kernels.driver import (
    BLOCK,
    INT,
    MATRIX,
    VECTOR,
    Job,
    Kernel,
    accumulate,
    array,
    internal,
)
from sdemodels.kernels.generate import generate

JOB = types.NamedTuple([INT, array(2), array(2), INT, INT, INT, INT, MATRIX], Job)


@entry(JOB, array(1), VECTOR, MATRIX)
def sum_rows(job, params, sums, products):
    accumulate(job, params, sums, products)


@pytest.mark.parametrize("n", [0, 3, BLOCK, 2 * BLOCK + 21])
def test_sums_and_products_of_every_size(n):
    symbols = sp.symbols("x:14")
    source, width, lines = generate(symbols, params=[], starts=symbols, substitutions={})
    kernel = Kernel(compile_source(source), width, lines)
    data = np.random.default_rng(0).standard_normal((width, n))
    job = Job(kernel.address, data, data, 0, n, 0, n, kernel.buffer())
    for size in range(width):
        sums, products = np.full(width + 1, 7.0), np.full((width, width + 2), 7.0)
        expected_sums, expected_products = sums.copy(), products.copy()
        expected_sums[: size + 1] = data[: size + 1].sum(axis=1)
        expected_products[:size, :size] = data[1 : size + 1] @ data[1 : size + 1].T
        sum_rows(job, np.empty(0), sums[: size + 1], products[:size])
        assert_allclose(sums, expected_sums, atol=1e-11)
        assert_allclose(products, expected_products, atol=1e-11)


def test_a_buffer_is_aligned():
    buffers = [Kernel(None, 1, lines).buffer() for lines in range(1, 20)]
    assert {buffer.ctypes.data % 64 for buffer in buffers} == {0}


def index_every_way(a, i, j, k, out):
    out[0] = a[i, -1, 2] + a[i][1][i] + a[-2, i][0]
    a[i, 0, i] = j
    row, block, column = a[i, 1, j:k], a[j:k], a[:, j:, i]
    out[1], out[2], out[3], out[4] = len(row), block.size, column.size, len(a[i, :k])
    for m in range(len(row)):
        out[5] += (m + 1) * row[m]
    for m in range(len(block)):
        out[6] += (m + 1) * block[m, 1, -1]
    for m in range(column.shape[1]):
        column[-1, m] += m + column[0, m]
    out[7] = a[::2][1, 0, 0] + a[i, 0, ::-1][0]


@pytest.mark.parametrize("layout", ["C", "F", "A"])
def test_indexing_means_what_it_does_in_numpy(layout):
    compiled = entry(types.Array(types.float64, 3, layout), INT, INT, INT, VECTOR)(index_every_way)

    def run(function, *indices):
        whole = np.arange(120.0).reshape(3, 4, 10)
        a, out = whole[:, ::-1, ::2], np.zeros(8)
        a = a if layout == "A" else a.copy(layout)
        function(a, *indices, out)
        return np.concatenate([out, a.ravel(), whole.ravel()])

    for indices in itertools.product(range(-3, 3), range(-7, 8), range(-7, 8)):
        assert_array_equal(run(compiled, *indices), run(index_every_way, *indices))


OUTCOME = np.dtype([("rounds", "i8"), ("done", "?"), ("point", "f8", 2)], align=True)
RECORD = numba.from_dtype(OUTCOME)


class Scaling(NamedTuple):
    factor: float
    weights: np.ndarray


class Task(NamedTuple):
    scaling: Scaling
    outcomes: np.ndarray


@internal
def finish(outcome, scaling, rounds):
    outcome.rounds, outcome["done"] = rounds, True
    for j in range(2):
        outcome.point[j] = scaling.factor * scaling.weights[j]


SCALING = types.NamedTuple([types.float64, array(1)], Scaling)


@entry(types.NamedTuple([SCALING, RECORD[::1]], Task), RECORD)
def finish_all(task, extra):
    for r in range(len(task.outcomes)):
        finish(task.outcomes[r], task.scaling, 1)
    finish(extra, task.scaling, 2)


@pytest.mark.parametrize("factor", [3.0, 3])
@pytest.mark.parametrize("writable", [True, False])
def test_named_tuples_and_records(factor, writable):
    outcomes, weights = np.zeros(3, OUTCOME), np.array([1.0, 2.0])
    weights.flags.writeable = writable
    finish_all(Task(Scaling(factor, weights), outcomes[:2]), outcomes[2])
    assert outcomes["rounds"].tolist() == [1, 1, 2]
    assert outcomes["done"].all()
    assert_array_equal(outcomes["point"], [[3, 6]] * 3)
    assert len(finish.signatures) <= 1  # It is not compiled once for each constant.


@pytest.mark.parametrize("weights", [np.ones(4)[::2], np.ones((2, 2)), np.ones(2, int)])
def test_a_field_of_the_wrong_type_is_refused(weights):
    outcomes = np.zeros(1, OUTCOME)
    with pytest.raises(TypeError, match="finish_all takes task as"):
        finish_all(Task(Scaling(1.0, weights), outcomes), outcomes[0])


@internal
def square(x):
    return x * x


def test_only_compiled_code_calls_an_internal_function():
    assert numba.njit(lambda x: square(x) + 1)(3.0) == 10
    with pytest.raises(TypeError, match="Only compiled code"):
        square(3.0)


def test_numba_is_left_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setenv("SDEMODELS_CACHE", str(tmp_path))
    settings = dict(vars(numba.config))

    @entry(VECTOR)
    def fill(out):
        out[0] = square(min(out[0], 2.0))

    fill(np.ones(1))
    assert vars(numba.config) == settings

    @numba.njit
    def usual(n):
        values = [min(float(i), 2.0) for i in range(n)]
        values = np.array(values) + 1
        return values[1:]

    assert usual(4).tolist() == [2, 3, 3]


SHARED_PART = """
import numba
import numpy as np
from sdemodels.kernels.cache import entry
from sdemodels.kernels.driver import VECTOR, internal


@internal
def recur(values, unused, depth):
    total = 0.0
    for i in range(depth):
        for j in range(len(values)):
{}
    return total


@entry(VECTOR)
def driver(values):
    values[0] = recur(values, values, len(values)) + recur(values[1:], values, 2)


@numba.njit
def of_a_user(values):
    return recur(values, values, len(values)) + recur(values[1:], values, 2)
""".format("\n".join(f"            total += np.sin(values[j] * {k} + i)" for k in range(60)))


def test_a_cached_driver_lends_no_code_to_other_numba_functions(fresh_python, tmp_path):
    # Numba numbers its functions from 1 in each process, so names recur between processes.
    (tmp_path / "shared_part.py").write_text(SHARED_PART)
    first = "from shared_part import *; x = np.ones(3); driver(x); print(round(x[0], 9))"
    expected = fresh_python(first, SDEMODELS_CACHE=tmp_path)
    both = fresh_python(
        first + "; print(round(of_a_user(np.ones(3)), 9))", SDEMODELS_CACHE=tmp_path
    )
    assert both == expected * 2


def test_conditions_keep_their_brackets():
    symbols = sp.symbols("x:4", real=True)
    a, b, c, d = (x > 0 for x in symbols)
    choice = sp.Piecewise((1, (a | b) & (c | d)), (0, True))
    source, width, lines = generate([choice], params=[], starts=symbols, substitutions={})
    data = np.array(list(itertools.product([-1.0, 1.0], repeat=4))).T.copy()
    found = Kernel(compile_source(source), width, lines).rows(np.empty(0), data, data, 0)[0]
    assert_array_equal(found, (data[:2] > 0).any(axis=0) & (data[2:] > 0).any(axis=0))
