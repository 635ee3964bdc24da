"""Translated source against Python's own run of it, with NumPy's and SciPy's functions."""

import ctypes
import re

import numpy as np
import pytest
import scipy.special
import sympy as sp
from numpy.testing import assert_allclose

from sdemodels.kernels import steps
from sdemodels.kernels.cache import compile_source
from sdemodels.kernels.driver import BLOCK, LINE
from sdemodels.kernels.generate import generate, generate_dual
from sdemodels.kernels.translation import translate

FUNCTIONS = {name: getattr(np, name) for name in dir(np) if isinstance(getattr(np, name), np.ufunc)}
FUNCTIONS |= {name: getattr(scipy.special, name) for name in ("digamma", "erfc", "log_ndtr")}
FUNCTIONS |= {
    "inf": np.inf,
    "nan": np.nan,
    "where": np.where,
    "lgamma": scipy.special.gammaln,
    "log_ndtr_slope": lambda u: np.sqrt(2 / np.pi) / scipy.special.erfcx(-u / np.sqrt(2)),
}
HEAD = "def kernel(params, data, inputs, lag: int, n: int, start: int, out):\n"
POINTER, INT = np.ctypeslib.ndpointer(float), ctypes.c_int64
KERNEL = ctypes.CFUNCTYPE(None, POINTER, POINTER, POINTER, INT, INT, INT, POINTER)

p, q, x, y, z = sp.symbols("p q x y z", real=True)


def compiled(source, lines, *arguments):
    out = np.zeros(lines * LINE)
    KERNEL(compile_source(source).address)(*arguments, out)
    return out


def assert_same(source, lines, *arguments):
    """Every line must agree, including those that hold values between passes."""
    namespace, expected = dict(FUNCTIONS), np.zeros(lines * LINE)
    exec(re.sub(r"^from .*", "", source, flags=re.MULTILINE), namespace)
    with np.errstate(all="ignore"):
        namespace["kernel"](*arguments, expected)
    assert expected.any()
    assert_allclose(compiled(source, lines, *arguments), expected, rtol=1e-10, atol=1e-13)


def nested_loops():
    def body(k, total):
        (inner,) = steps.iterate(sp.Integer(3), lambda j, u: [u * q / j + y], inner=total)
        return [inner * steps.lookup(k, 0.5, -0.25, 0.125, 1) + sp.sin(p * k)]

    return steps.iterate(sp.Integer(4), body, total=x)[0]


FORMULAS = {
    "functions": sp.asin(p * x) * sp.acos(y / 2) + sp.atan(q * z) + sp.floor(9 * y) * abs(x - q),
    "special": steps.log_ndtr(p * x) + sp.loggamma(2 + q * y) * sp.erfc(z) + steps.cbrt(p + x),
    "conditions": sp.Piecewise(
        (sp.log(p * x), (x > 0) & (y <= z)),
        (sp.exp(q * y) * sp.tanh(z), (x < -0.5) | sp.Eq(y, z)),
        (sp.sqrt(p * z), sp.Ne(x, y) & (z >= -0.5)),
    ),
    "nested loops": nested_loops(),
    "uneven loop": steps.iterate(6 + 5 * x, lambda k, s: [1 + s * p * y / k], series=z)[0],
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_generated_kernel(name):
    source, _, lines = generate(
        [FORMULAS[name]], params=[p, q], starts=[x], ends=[y], inputs=[z], slopes=[p, q],
        substitutions={},
    )  # fmt: skip
    data, inputs = np.random.default_rng(0).uniform(-1, 1, (2, BLOCK + 9))
    for start in (0, BLOCK):
        assert_same(source, lines, np.array([0.7, 0.4]), data, inputs, 2, BLOCK + 7, start)


def test_a_dual_kernel():
    source, _, lines = generate_dual([p * sp.exp(q), sp.log(p) / q], [p, q], [p, q], 4, {})
    assert_same(source, lines, np.array([0.7, 0.4]), np.arange(8.0), np.empty(0), 0, 4, 0)


def test_comparisons_at_the_edges():
    tests = [f"a {symbol} b" for symbol in ("<", "<=", ">", ">=", "==", "!=")]
    values = [*tests, "min(a, b)", "max(a, b)", "-a / b", "where(a, b, -inf)", "(a < b) == 0.0"]
    source = "from math import inf\n" + HEAD
    source += "    for i in range(n):\n        a, b = data[i], inputs[i]\n"
    source += "".join(f"        out[{j * LINE} + i] = {text}\n" for j, text in enumerate(values))
    edges = [np.nan, -np.inf, -1, 0.5, 2, np.inf]
    a, b = (grid.ravel() for grid in np.meshgrid(edges, edges))
    assert_same(source, len(values), a, a, b, 0, len(a), 0)


def test_a_count_that_is_not_finite_runs_no_rounds():
    source = HEAD + "    for k in range(int(params[0]), 0, -1):\n        out[0] += 1"
    for count, rounds in [(3.9, 3), (-2, 0), (np.nan, 0), (np.inf, 0)]:
        params = np.array([count], float)
        assert compiled(source, 1, params, params, params, 0, 0, 0)[0] == rounds


def test_a_table_is_not_read_beyond_its_ends():
    source = HEAD + "    for i in range(4):\n        out[i] = (1.0, 2.0)[i - 1]"
    none = np.empty(0)
    assert_allclose(compiled(source, 1, none, none, none, 0, 0, 0)[:4], [np.nan, 1, 2, np.nan])


@pytest.mark.parametrize(
    ("line", "named"),
    [("while n: pass", "while"), ("a = n ** 2", "Pow"), ("a = hex(n)", "hex"), ("a = b", "`b`")],
)
def test_what_cannot_be_translated_is_named(line, named):
    with pytest.raises(NotImplementedError, match=named):
        translate(f"{HEAD}    {line}")
