"""A compiled routine gives the value of its text, and its derivatives."""

import ctypes
from math import sqrt

import numpy as np
from numpy.testing import assert_allclose

from sdemodels.kernels.elementary import exp
from sdemodels.kernels.records import (
    LANES,
    Floats,
    Numbers,
    differentiated,
    scratch,
    slope_of,
    value_of,
    with_slopes,
)
from sdemodels.kernels.routines import compile_routines

SIZE = 1


def halved_length(x: Numbers) -> float:
    total = 0.0
    for i in range(SIZE):
        total += x[i] * x[i]
    length = sqrt(total)
    while length > 1 and not length > 100:
        length = length / 2
    return length * exp(x[0])


def with_gradient(out: Floats, x: Floats, seeds: Floats) -> None:
    lifted = scratch(SIZE)
    for i in range(SIZE):
        lifted[i] = with_slopes(x[i], seeds[i * LANES :])
    result = halved_length(lifted)
    out[0] = value_of(result)
    for lane in range(SIZE):
        out[1 + lane] = slope_of(result, lane)


def entry(out: Floats, x: Floats, seeds: Floats) -> None:
    differentiated(with_gradient)(out, x, seeds)


def test_one_text_gives_values_and_slopes_at_any_size():
    for x, halvings in (np.array([3.0, 4.0]), 3), (np.array([0.1, -0.2, 0.3, 0.4, 0.5]), 0):
        (address,) = compile_routines((entry,), (("SIZE", len(x)),))
        out, seeds = np.empty(1 + len(x)), np.eye(len(x), LANES)
        run = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(address)
        run(out.ctypes.data, x.ctypes.data, seeds.ctypes.data)
        value = np.linalg.norm(x) / 2**halvings * np.exp(x[0])
        assert_allclose(out, value * np.append(1, x / (x @ x) + np.eye(len(x))[0]), rtol=1e-13)
