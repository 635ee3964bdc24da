"""Exact laws that a power or a logarithm of the state reveals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from sdemodels import CEV, BlackKarasinski, RadialOU, ThreeHalves
from tests import oracles
from tests.oracles_forward import declare

DT, DRAWS = 0.5, 20_000
# Over so long a step, each is far from Gaussian.
LAWS = {
    "CEV, gamma < 0": (CEV, (0.1, 0.8, -0.5), oracles.cev_law),
    "CEV, gamma < 1/2": (CEV, (0.1, 1.2, 0.3), oracles.cev_law),
    "CEV, gamma > 1": (CEV, (0.1, 0.6, 1.4), oracles.cev_law),
    "CEV, gamma = 1": (CEV, (0.1, 0.6, 1), lambda p, x, dt: oracles.gbm_law(p[:2], x, dt)),
    "ThreeHalves": (ThreeHalves, (1.5, 0.8, 0.9), oracles.three_halves_law),
    "RadialOU": (RadialOU, (1, 0.7, 0.8), oracles.radial_law),
    "RadialOU, reflected": (RadialOU, (0.1, 0.7, 1.2), oracles.radial_law),
    "BlackKarasinski": (BlackKarasinski, (0.8, -0.5, 0.9), oracles.black_karasinski_law),
}
ENDS = np.array([0.05, 0.3, 0.9, 1.2, 1.21, 2, 4])


def draws(model, params):
    return model(dt=DT).simulate(params, 2, x0=1.2, repetitions=DRAWS, rng=0)[1]


@pytest.mark.parametrize("name", LAWS)
def test_density(name):
    model, params, law = LAWS[name]
    found = model(dt=DT, approx="exact").logpdf(params, ENDS, 1.2)
    assert_allclose(found, law(params, 1.2, DT).logpdf(ENDS), atol=1e-6, rtol=1e-7)


@pytest.mark.parametrize("name", LAWS)
def test_draws(name):
    model, params, law = LAWS[name]
    assert stats.kstest(draws(model, params), law(params, 1.2, DT).cdf).pvalue > 1e-3


@pytest.mark.parametrize("gamma", [0.5, 0.6, 0.8, 0.97, 1.03, 1.4])
def test_cev_has_coxs_density(gamma):
    params = 0.1, 1.2, gamma
    expected = [oracles.cox_logpdf(params, y, 1.2, DT) for y in ENDS]
    assert_allclose(CEV(dt=DT).logpdf(params, ENDS, 1.2), expected, atol=1e-8)


@pytest.mark.parametrize("gamma", [0.5, 0.7])
def test_cev_is_absorbed_at_zero_as_often_as_it_should_be(gamma):
    (mu, sigma), p = (0.1, 2.5), 2 - 2 * gamma
    u = 2 * mu * 1.2**p / (sigma**2 * p * -np.expm1(-mu * p * DT))
    ends = draws(CEV, (mu, sigma, gamma))
    assert stats.binomtest((ends == 0).sum(), DRAWS, special.gammaincc(1 / p, u)).pvalue > 1e-3
    assert stats.ttest_1samp(ends, 1.2 * np.exp(mu * DT)).pvalue > 1e-3


@pytest.mark.parametrize("offset", [-1e-4, -1e-6, -1e-9, 1e-9, 1e-6, 1e-4])
def test_cev_passes_smoothly_through_gbm(offset):
    params, law = (0.1, 0.6, 1 + offset), oracles.gbm_law((0.1, 0.6), 1.2, DT)
    found = CEV(dt=DT).logpdf(params, ENDS[1:], 1.2)
    assert_allclose(found, law.logpdf(ENDS[1:]), atol=10 * abs(offset) + 1e-7)
    assert stats.kstest(draws(CEV, params), law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("gamma", [1, 1 + 1e-7, 1 - 1e-4])
def test_cev_has_the_right_score_near_gbm(gamma):
    path = np.exp(oracles.vasicek_path((0, 0, 0.3), 0, [0.1] * 100, seed=0))
    model, params = CEV(path, dt=0.1), np.array([0.1, 0.3, gamma])
    expected = oracles.jacobian(model.loglike, params, step=1e-2)
    assert_allclose(model.score(params), expected, rtol=1e-4)


def test_a_high_power_of_a_sum_is_not_multiplied_out():
    drift = "-(a + b + c + s + x)^40"
    kind = declare(drift, "s * x^g", "s", "a b c g", support=(0, np.inf))
    assert kind.spec.structure.family is None
    found = kind(dt=1e-6, approx="qml").logpdf([0.1, 0.1, 0.1, 0.2, 1.0], 0.5, 0.5)
    assert found == pytest.approx(stats.norm.logpdf(1e-6, 0, 0.05e-3), abs=1e-3)
