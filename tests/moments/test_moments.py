"""The moments of a transition, against the exact laws of equations that have them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sdemodels import CIR, GBM, RadialOU
from sdemodels.moments.cumulants import cumulants
from sdemodels.moments.equations import conditional_moments
from sdemodels.sample import Timing
from sdemodels.specification import transition_kernel
from tests import oracles


def series(sde, order):
    return cumulants(sde, sde.dt, order)


def computed(formula, option, model, params, x, dt, steps=0):
    timing, spec = Timing.of(dt, [], 1), model.spec
    arguments = timing.arguments(spec.structure.coordinates.working(np.array(params)), steps)
    kernel = transition_kernel(formula, spec, True, option)
    return kernel.rows(arguments, np.array([[x, x]]), timing.inputs, 1)[:, 0]


@pytest.mark.parametrize("kappa", [2.0, 1e-9])
def test_the_affine_closed_form(kappa):
    params = [kappa, 5.0, 0.5]
    found = computed(conditional_moments, 7, CIR, params, 4.0, 0.5)
    assert_allclose(found, oracles.cir_law(params, 4.0, 0.5).stats(), rtol=1e-12)


def test_runge_kutta_converges_at_fourth_order():
    mu, sigma = params = [0.5, 0.6]
    variance = np.exp(2 * mu) * np.expm1(sigma**2)
    coarse, fine = (
        computed(conditional_moments, 7, GBM, params, 1.0, 1.0, steps)[1] - variance
        for steps in (16, 32)
    )
    assert coarse / fine == pytest.approx(16, rel=0.05)


def test_quadrature_keeps_the_second_moment_of_a_radial_process():
    theta, kappa, sigma = params = [2.0, 1.0, 0.4]
    mean, variance = computed(conditional_moments, 7, RadialOU, params, 1.2, 0.5, 32)
    level = (2 * theta + sigma**2) / (2 * kappa)  # The square has a linear drift toward this.
    assert mean**2 + variance == pytest.approx(level + (1.2**2 - level) * np.exp(-kappa), rel=1e-7)


@pytest.mark.parametrize("order", [2, 3])
def test_the_error_of_each_cumulant_falls_with_the_next_power(order):
    params = [2.0, 5.0, 0.5]

    def error(dt):
        mean, variance, skewness = oracles.cir_law(params, 4.0, dt).stats("mvs")
        return computed(series, order, CIR, params, 4.0, dt) - [
            mean,
            variance,
            skewness * variance**1.5,
        ]

    assert_allclose(error(0.01) / error(0.005), 2 ** (order + 1), rtol=0.03)
