"""One suite for every model and strategy in ``tests.cases``."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import oracles
from tests.cases import CASES, PROCESSES, SERIES, STRATEGIES

DT, TRUE_ORDER = 0.04, 10


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda c: f"{c.process}-{c.strategy}")


def parts(case):
    return PROCESSES[case.process], STRATEGIES[case.strategy]


def cumulants(process, dt, order=TRUE_ORDER):
    order = min(order, TRUE_ORDER)
    return oracles.cumulants(process.drift, process.diffusion, process.x, dt, order)


def logpdf(case, dt, z):
    """Points ``z`` standard deviations from the start, and the log density there."""
    process, strategy = parts(case)
    y = process.x + z * float(process.diffusion(process.x)) * math.sqrt(dt)
    return y, process.model(dt=dt, approx=strategy.approx).logpdf(process.params, y, process.x)


def integrate(case, dt):
    """The density's mass and its first three cumulants."""
    y, logs = logpdf(case, dt, np.linspace(-14, 14, 4001))
    weights = np.exp(logs) * (y[-1] - y[0]) / 4000
    mean = weights @ y
    return weights.sum(), np.array([mean, weights @ (y - mean) ** 2, weights @ (y - mean) ** 3])


@over(CASES)
def test_density_integrates_to_one(case):
    assert integrate(case, DT)[0] == pytest.approx(1, abs=1e-9)


@over(CASES)
def test_density_has_the_cumulants_it_claims(case):
    process, strategy = parts(case)
    found, claimed = integrate(case, DT)[1], cumulants(process, DT, strategy.order)
    n = strategy.cumulants
    assert_allclose(found[:n], claimed[:n], rtol=case.rtol, atol=1e-11)


@over([case for case in CASES if case.order is None])
def test_density_is_the_plain_formula(case):
    process, strategy = parts(case)
    y, found = logpdf(case, DT, np.linspace(-8, 8, 33))
    if strategy.density:
        expected = strategy.density(y, *cumulants(process, DT, strategy.order))
    else:
        expected = process.law(process.params, process.x, DT).logpdf(y)
    assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@over([case for case in CASES if case.order or STRATEGIES[case.strategy].order < math.inf])
def test_one_step_error_falls_at_the_claimed_order(case):
    process, strategy = parts(case)
    coarse, fine = (
        abs(integrate(case, dt)[1] - cumulants(process, dt))[: strategy.cumulants].sum()
        for dt in (DT, DT / 2)
    )
    assert math.log2(coarse / fine) == pytest.approx((case.order or strategy.order) + 1, abs=0.2)


@over(SERIES)
def test_series_is_the_plain_formula(case):
    process, _ = parts(case)
    y, found = logpdf(case, DT, np.array([-5, -1, 0.5, 6]))
    coefficients = process.drift, process.diffusion
    expected = [oracles.ait_sahalia_logpdf(*coefficients, end, process.x, DT) for end in y]
    assert_allclose(found, expected, atol=1e-6)


@over(SERIES)
def test_series_nears_the_true_mass_and_cumulants_at_its_order(case):
    process, strategy = parts(case)

    def error(dt):
        mass, found = integrate(case, dt)
        return abs(mass - 1) + abs(found - cumulants(process, dt)).sum()

    assert math.log2(error(DT / 2) / error(DT / 4)) == pytest.approx(strategy.order + 1, abs=0.2)


@over(CASES + SERIES)
def test_score_is_the_slope_of_the_likelihood(case):
    process, strategy = parts(case)
    # Rounding makes ties, and 300 rows end in a block that is partly full.
    path = oracles.euler_path(process.drift, process.diffusion, process.x, DT, 300, seed=2).round(2)
    model, params = process.model(path, dt=DT, approx=strategy.approx), np.array(process.params)
    # At a tie the series has rounding noise of 1e-11, which a short difference would magnify.
    expected = oracles.jacobian(model.loglikeobs, params, 2e-3 if case in SERIES else 1e-4)
    assert_allclose(model.score_obs(params), expected, rtol=1e-6, atol=1e-7)
    assert_allclose(model.score(params), expected.sum(axis=0), rtol=1e-6, atol=1e-6)
    assert model.loglike(params) == pytest.approx(model.logpdf(params, path[1:], path[:-1]).sum())
