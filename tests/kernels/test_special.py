"""The vectorisable functions, against mpmath and at their edges."""

import functools
import re
from math import inf, nan

import mpmath
import numba
import numpy as np
import pytest
import scipy.special

from sdemodels.kernels import elementary, special

ELEMENTARY = ["log", "exp", "log1p", "expm1", "sin", "cos", "tanh", "cbrt"]
SPECIAL = ["log_ndtr", "log_ndtr_slope", "erfc", "lgamma", "digamma"]
FUNCTIONS = {name: getattr(elementary, name) for name in ELEMENTARY} | {
    name: getattr(special, name) for name in SPECIAL
}
SMALLEST, LARGEST = 5e-324, np.finfo(float).max


@functools.cache
def loop(name):
    function = FUNCTIONS[name]

    # More licence than a kernel takes: none of it may reach the functions' own arithmetic.
    @numba.njit(fastmath={"contract", "nsz", "arcp", "reassoc"}, error_model="numpy")
    def apply(x, out):
        for i in range(x.size):
            out[i] = function(x[i])

    return apply


def evaluate(name, x):
    x = np.array(x, dtype=float)
    out = np.empty_like(x)
    loop(name)(x, out)
    return out


def log_ndtr(x):
    if x < -1e6:
        return -(x**2) / 2 - mpmath.log(-x * mpmath.sqrt(2 * mpmath.pi))
    return mpmath.log(mpmath.ncdf(x)) if x < 0 else mpmath.log1p(-mpmath.ncdf(-x))


ORACLES = {
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "lgamma": mpmath.loggamma,
    "log_ndtr": log_ndtr,
    "log_ndtr_slope": lambda x: -x - 1 / x if x < -1e6 else mpmath.npdf(x) / mpmath.ncdf(x),
}


def arguments(name, size=400):
    rng = np.random.default_rng(0)

    def between(low, high):
        return rng.uniform(low, high, size)

    def decades(low, high):
        return 10 ** between(low, high)

    def around(centre, low=-16, high=0):
        return centre + rng.choice([-1, 1], size) * decades(low, high)

    exponential = [between(-746, 709.78), between(-2, 2), around(0, -323)]
    quarter_turns = np.round(decades(0, 11)) * np.pi / 2
    circular = [between(-7, 7), around(0, -323), around(0, 0, 12), quarter_turns]
    normal = [between(-40, 40), between(-4, 4), around(0), -decades(0, 20), -decades(0, 154)]
    gamma = [decades(-308, 305), between(0, 20), *map(around, [1, 1.4616321449683622, 2, 8])]
    ranges = {
        "log": [decades(-323, 308), between(0, 4), around(1)],
        "log1p": [decades(0, 308), between(-1, 2), around(0, -323), decades(-15, 0) - 1],
        "exp": exponential,
        "expm1": [*exponential, between(-45, 45)],
        "sin": circular,
        "cos": circular,
        "tanh": [between(-25, 25), between(-1, 1), around(0, -323, 308)],
        "cbrt": [between(-8, 8), around(0, -323, 308), around(0, -323, -307)],
        "log_ndtr": normal,
        "log_ndtr_slope": normal,
        "erfc": [between(-7, 28), between(-2, 2), around(0)],
        "lgamma": gamma,
        "digamma": gamma,
    }
    return np.concatenate(ranges[name])


def exact(name, x):
    oracle = ORACLES.get(name) or getattr(mpmath, name)
    with mpmath.workdps(40):
        return np.array([float(oracle(mpmath.mpf(value))) for value in x])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_agrees_with_mpmath(name):
    x = arguments(name)
    tolerance = 4 * np.finfo(float).eps if name in ELEMENTARY else 1e-14
    np.testing.assert_allclose(evaluate(name, x), exact(name, x), rtol=tolerance, atol=SMALLEST)


def positive_only(function):
    return lambda x: np.where(x > 0, function(x), nan)


def reducible_only(function):
    return lambda x: np.where(abs(x) <= 1e12, function(x), nan)


def slope(x):
    return np.sqrt(2 / np.pi) / scipy.special.erfcx(-x / np.sqrt(2))


AT_EDGES = {
    "sin": reducible_only(np.sin),
    "cos": reducible_only(np.cos),
    "log_ndtr": scipy.special.log_ndtr,
    "log_ndtr_slope": lambda x: np.where(x < -1e100, -x, slope(x)),
    "erfc": scipy.special.erfc,
    "lgamma": positive_only(lambda x: np.where(x < 1e-300, -np.log(x), scipy.special.gammaln(x))),
    "digamma": positive_only(scipy.special.digamma),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_edges(name):
    sizes = [0, SMALLEST, 1e-310, 2.0**-1022, 1, 2, 709.78, 709.79, 745.1, 745.2, 1e4, 1e12, 2e12]
    sizes += [2.0**52, 1e100, 1e200, LARGEST, inf, nan]
    x = np.concatenate([sizes, np.negative(sizes)])
    with np.errstate(all="ignore"):
        expected = (AT_EDGES.get(name) or getattr(np, name))(x)
    np.testing.assert_allclose(evaluate(name, x), expected, rtol=1e-14)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh"])
def test_bounded_functions_never_pass_one(name):
    x = np.pi / 2 * np.arange(-20, 20)[:, None] + np.linspace(-1e-7, 1e-7, 201)
    assert abs(evaluate(name, x.ravel())).max() == 1


def optimised_ir(dispatcher):
    return dispatcher.inspect_llvm(dispatcher.signatures[0])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_loop_vectorises(name):
    evaluate(name, [1.0])
    assert re.search(r"fmul [a-z ]*<(vscale x )?\d+ x double>", optimised_ir(loop(name)))


def test_log_ndtr_and_its_slope_share_their_work():
    @numba.njit
    def both(x):
        return special.log_ndtr(x), special.log_ndtr_slope(x)

    both(1.0)
    body = optimised_ir(both).split("\n}")[0]
    assert body.count(" fdiv ") == 3  # the tail, which is shared, the logarithm and the slope
