"""From SymPy expressions to machine code, against mpmath."""

import re

import mpmath
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

from sdemodels import CIR
from sdemodels.kernels import driver, machine, steps
from sdemodels.kernels.cache import compile_source
from sdemodels.kernels.generate import generate
from sdemodels.kernels.translation import translate

p, q, x = sp.symbols("p q x", real=True)


def evaluate(expression, params, values):
    """The rows of a formula in x, and of its slopes by p and q."""
    source, width, lines = generate(
        [expression], params=[p, q], starts=[x], slopes=[p, q], substitutions={}
    )
    kernel = driver.Kernel(compile_source(source), width, lines)
    return kernel.rows(np.array(params, float), np.array([values], float), np.empty((0, 0)), 0)


def expect(function, params, values):
    with mpmath.workdps(30):
        return [
            [float(mpmath.diff(function, (*params, v), (*orders, 0))) for v in values]
            for orders in ((0, 0), (1, 0), (0, 1))
        ]


ANYWHERE, POSITIVE = [-3.1, -0.9, -0.1, 0.2, 1.4, 6.0], [0.1, 0.9, 1.7, 30.0]
SAME_NAME = dict.fromkeys(["exp", "sin", "cos", "tan", "cot", "atan", "sinh", "cosh"], ANYWHERE)
SAME_NAME |= dict.fromkeys(["tanh", "asinh", "erf", "erfc", "sign"], ANYWHERE)
SAME_NAME |= dict.fromkeys(["log", "sqrt", "gamma", "loggamma"], POSITIVE)
SAME_NAME |= dict.fromkeys(["asin", "acos", "atanh"], (-0.9, 0.1, 0.8)) | {"acosh": [1.5, 9.0]}
# Each function in SymPy and in mpmath, and where to try it.
FUNCTIONS = {name: (getattr(sp, name), getattr(mpmath, name), at) for name, at in SAME_NAME.items()}
FUNCTIONS |= {
    "abs": (sp.Abs, abs, ANYWHERE),
    "expm1": (steps.expm1, mpmath.expm1, ANYWHERE),
    "log1p": (steps.log1p, mpmath.log1p, POSITIVE),
    "cbrt": (steps.cbrt, lambda u: mpmath.sign(u) * mpmath.cbrt(abs(u)), ANYWHERE),
    "log_ndtr": (steps.log_ndtr, lambda u: mpmath.log(mpmath.ncdf(u)), [-60.0, *ANYWHERE]),
    "exprel": (steps.exprel, lambda u: mpmath.expm1(u) / u, [-0.1111, -0.107, *ANYWHERE]),
    "beta": (lambda u: sp.beta(u, 2 * u), lambda u: mpmath.beta(u, 2 * u), POSITIVE),
    "max": (lambda u: sp.Max(u, u**2), lambda u: max(u, u**2), ANYWHERE),
    "min": (lambda u: sp.Min(u, 1), lambda u: min(u, 1), ANYWHERE),
    "heaviside": (lambda u: u * sp.Heaviside(u), lambda u: max(u, 0), ANYWHERE),
    "odd power": (lambda u: u**-3, lambda u: u**-3, ANYWHERE),
    "half power": (lambda u: u ** sp.Rational(-5, 2), lambda u: u**-2.5, POSITIVE),
    "any power": (lambda u: u ** (2 * u - 1), lambda u: u ** (2 * u - 1), POSITIVE),
}


@pytest.mark.parametrize("group", range(3))
def test_every_function_has_the_right_value_and_slopes(group):
    # One kernel holds many functions, which saves compiling. The size of x chooses among them.
    names = list(FUNCTIONS)[group::3]
    branches = [
        (FUNCTIONS[name][0](steps.alias(p * steps.alias(x - 200 * k) + q)), x < 200 * k + 100)
        for k, name in enumerate(names)
    ]
    rows = [np.array(FUNCTIONS[name][2]) + 200 * k for k, name in enumerate(names)]
    found = evaluate(sp.Piecewise(*branches), [0.9, 0.1], np.concatenate(rows))
    parts = np.split(found, np.cumsum([len(row) for row in rows])[:-1], axis=1)
    for k, name in enumerate(names):
        f = FUNCTIONS[name][1]
        expected = expect(lambda a, b, v, f=f: f(a * v + b), [0.9, 0.1], rows[k] - 200 * k)
        assert_allclose(parts[k], expected, rtol=1e-11, atol=1e-15, err_msg=name)


def test_nan_on_the_untaken_side_reaches_neither_value_nor_slope():
    root = steps.step("root", sp.sqrt(p * x))
    formula = sp.Piecewise((root + sp.log(q * x) / x, x > 0), (p * q + x, True))
    values = [-2.0, 0.0, 3.0]
    expected = expect(
        lambda a, b, v: mpmath.sqrt(a * v) + mpmath.log(b * v) / v if v > 0 else a * b + v,
        [2, 5],
        values,
    )
    assert_allclose(evaluate(formula, [2, 5], values), expected, rtol=1e-14)


def test_nan_on_the_taken_side_is_not_hidden():
    assert np.isnan(evaluate(sp.log(p * x) + q, [1, 1], [-1.0, np.nan])[0]).all()


def test_a_loop_is_differentiated_over_several_blocks():
    def plain(a, b, v):
        total, other = v, b
        for k in range(5, 0, -1):
            total, other = total * a / k + mpmath.sin(other), other + total
        return total * other

    total, other = steps.iterate(
        sp.Integer(5), lambda k, u, v: [u * p / k + sp.sin(v), v + u], total=x, other=q
    )
    values = np.linspace(-1, 1, 2 * driver.BLOCK + 3)
    found = evaluate(total * other, [0.7, 0.2], values)
    assert_allclose(found[:, ::257], expect(plain, [0.7, 0.2], values[::257]), rtol=1e-12)


def test_a_loop_may_run_longer_for_some_rows():
    (series,) = steps.iterate(20 + 4 * x, lambda k, s: [1 + s * p * x / k], series=sp.S.One)
    values = [0.1, 3.0, 25.0]
    expected = expect(lambda a, b, v: b * mpmath.exp(a * v), [1.1, 2], values)
    assert_allclose(evaluate(q * series, [1.1, 2], values), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("formula", "message"), [(sp.besselk(1, x), "besselk"), (x * sp.Symbol("stray"), "stray")]
)
def test_what_cannot_be_compiled_is_named(formula, message):
    with pytest.raises(ValueError, match=message):
        evaluate(formula, [1, 1], [1.0])


def test_sums_over_threads_match_the_rows():
    path = 5 + np.sin(np.arange(2 * driver.SHARE + 77))
    model = CIR(path, dt=0.1, approx="kessler")
    assert model.loglike([1, 5, 2]) == pytest.approx(model.loglikeobs([1, 5, 2]).sum(), rel=1e-12)
    assert_allclose(model.score([1, 5, 2]), model.score_obs([1, 5, 2]).sum(axis=0), atol=1e-5)


@pytest.mark.parametrize("approx", ["kessler", "sn", "exact"])
def test_every_pass_over_the_rows_vectorises(approx, fresh_python, tmp_path):
    code = f"import sdemodels; sdemodels.CIR([1, 2, 1.5], 0.1, approx={approx!r}).score([1, 2, 1])"
    fresh_python(code, SDEMODELS_CACHE=tmp_path / "cache")
    sources = [path.read_text() for path in tmp_path.glob("cache/*/kernel.py")]
    assert sources
    for source in sources:
        passes = len(re.findall(r"for i\d* in range\(count\):", source))
        code = str(machine.optimised(translate(source)))
        assert len(re.findall(r"^vector\.body\d*:", code, re.MULTILINE)) >= passes > 0
        assert not re.search(r"@(llvm\.)?(log|exp|pow|erfc)[.(]", code)
