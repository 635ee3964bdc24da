"""Passage times, against closed forms, quadrature and simulation."""

from math import inf

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from sdemodels import (
    CEV,
    CIR,
    CKLS,
    GBM,
    BrownianMotion,
    EstimationWarning,
    TwoFactorVasicek,
    Vasicek,
)

TIMES = np.array([0.05, 0.3, 1.0, 4.0])


def held(model, params, values=(1.0, 1.1), **options):
    model = model(np.array(values), dt=0.1, **options)
    return model.fit(fixed=dict(zip(model.param_names, params, strict=True)))


@pytest.mark.parametrize(("mu", "sigma", "unit"), [(0.5, 1.0, 1), (1.0, 0.05, 1), (2, 1, 1e-6)])
def test_a_drifting_brownian_motion_arrives_by_the_inverse_gaussian_law(mu, sigma, unit):
    passage = held(BrownianMotion, (mu * unit, sigma * unit)).first_passage(3 * unit, x0=2 * unit)
    law = stats.invgauss(sigma**2 / mu, scale=1 / sigma**2)
    assert_allclose(passage.mean, 1 / mu, rtol=1e-5)
    assert_allclose(passage.cdf(TIMES), law.cdf(TIMES), atol=2e-5)
    assert_allclose(passage.quantile([0.05, 0.9]), law.ppf([0.05, 0.9]), rtol=1e-4)


def test_a_state_that_may_never_arrive_has_an_infinite_mean():
    driftless = held(BrownianMotion, (0.0, 1.0)).first_passage(0.1)
    assert (driftless.mean, driftless.probability) == (inf, 1)
    assert_allclose(driftless.cdf(TIMES), 2 * stats.norm.sf(1 / np.sqrt(TIMES)), atol=2e-5)
    growing = held(GBM, (0.1, 0.2)).first_passage(0.8, x0=1.0)
    assert_allclose([growing.probability, growing.cdf(inf)], 0.8**4, rtol=1e-4)
    assert growing.mean == growing.quantile(0.5) == inf
    # Without a drift, a price that zero absorbs is a fair game.
    absorbed = held(CEV, (0.0, 0.5, 0.7)).first_passage(4.0, x0=1.0)
    assert_allclose([absorbed.probability, absorbed.mean], [0.25, inf], rtol=1e-4)


def test_vasicek_returns_to_its_mean_by_a_known_law():
    passage = held(Vasicek, (0.8, 5.0, 1.2)).first_passage(5.0, x0=7.0)
    clock = 1.2**2 * np.expm1(1.6 * TIMES) / 1.6
    assert_allclose(passage.cdf(TIMES), 2 * stats.norm.sf(2 / np.sqrt(clock)), atol=2e-5)


@pytest.mark.parametrize(("start", "level"), [(7.0, 5.0), (4.0, 8.5), (5.0, 5.001)])
def test_vasiceks_mean_time_is_siegerts_integral(start, level):
    side, unit = np.sign(level - start), np.sqrt(0.8) / 1.2
    ends = side * (np.array([start, level]) - 5) * unit
    expected = np.sqrt(np.pi) / 0.8 * integrate.quad(lambda z: special.erfcx(-z), *ends)[0]
    assert_allclose(held(Vasicek, (0.8, 5, 1.2)).first_passage(level, start).mean, expected, 2e-4)


@pytest.mark.parametrize("sigma", [0.1, 0.7])
@pytest.mark.parametrize(("level", "function"), [(0.06, mpmath.hyp1f1), (0.02, mpmath.hyperu)])
def test_cir_has_the_laplace_transform_of_kummers_functions(sigma, level, function):
    shape, unit = 2 * 0.5 * 0.04 / sigma**2, 2 * 0.5 / sigma**2

    def transform(s):
        return function(s / 0.5, shape, 0.035 * unit) / function(s / 0.5, shape, level * unit)

    passage = held(CIR, (0.5, 0.04, sigma)).first_passage(level, x0=0.035)
    expected = mpmath.invertlaplace(lambda s: transform(s) / s, 0.5, method="stehfest", degree=24)
    assert_allclose(passage.cdf(0.5), float(expected), atol=1e-4)
    assert_allclose(passage.mean, float((1 - transform(1e-8)) / 1e-8), rtol=3e-4)


def test_a_nonlinear_equation_matches_fine_paths():
    rng, x, times = np.random.default_rng(0), np.full(10_000, 1.0), np.full(10_000, inf)
    for step in range(1, 1001):
        x += 2 * (1.2 - x) * 0.001 + 0.6 * x**1.3 * np.sqrt(0.001) * rng.standard_normal(len(x))
        # Broadie, Glasserman and Kou's shift allows for crossings between the steps.
        has_crossed = x > 1.5 - 0.5826 * 0.6 * 1.5**1.3 * np.sqrt(0.001)
        times[has_crossed] = np.minimum(times[has_crossed], step / 1000)
    passage = held(CKLS, (2, 1.2, 0.6, 1.3)).first_passage(1.5, x0=1.0)
    assert_allclose(passage.cdf(TIMES[:3]), (times[:, None] <= TIMES[:3]).mean(axis=0), atol=0.015)


def test_simulated_times_have_the_same_law():
    exact = held(Vasicek, (0.8, 5.0, 1.2)).first_passage(5.5, x0=4.0)
    # With a mean that stands still, the short rate is Vasicek's.
    results = held(TwoFactorVasicek, (0.8, 1.0, 5.0, 1.2, 1e-6), [[4, 5], [4, 5], [4.1, 5]])
    simulated = results.first_passage(5.5, x0=[4.0, 5.0])
    assert simulated.is_simulated
    assert not results.first_passage(5.000001, state="m").is_simulated
    assert_allclose(simulated.cdf(TIMES), exact.cdf(TIMES), atol=0.012)
    assert_allclose(
        [simulated.mean, simulated.quantile(0.5)], [exact.mean, exact.quantile(0.5)], 0.03
    )


def test_paths_that_have_not_arrived_leave_the_mean_unknown():
    results = held(Vasicek, (0.8, 5.0, 1.2, 0.1), (5.0, 5.1), noise=True)
    passage = results.first_passage(12.0, repetitions=50)
    assert passage.cdf(1.0) == 0
    with pytest.warns(EstimationWarning, match="had not arrived"):
        assert np.isnan(passage.mean)


def test_the_start_is_the_last_row_and_bad_levels_are_refused():
    results = held(CIR, (0.5, 1.0, 0.3))
    assert results.first_passage(1.3).mean == results.first_passage(1.3, x0=1.1).mean > 0
    assert results.first_passage(1.1).mean == 0
    with pytest.raises(ValueError, match="strictly inside the support"):
        results.first_passage(0.0)
    with pytest.raises(ValueError, match="q must lie between"):
        results.first_passage(1.3).quantile(5)
