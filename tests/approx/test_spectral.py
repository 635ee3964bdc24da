"""The spectral density against the exact square-root law."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sdemodels import CIR
from tests import oracles
from tests.disguises import REGIMES

QUANTILES = [1e-4, 0.01, 0.3, 0.5, 0.9, 0.9999]


def exact(params, y, x, dt):
    return np.vectorize(oracles.cir_logpdf, excluded={0})(params, 1.0 * y, 1.0 * x, dt)


@pytest.mark.parametrize("regime", REGIMES)
@pytest.mark.parametrize("start", [0.1, 1, 3])
def test_density(regime, start):
    params, dt, _ = REGIMES[regime]
    x = start * params[1]
    y = np.append(oracles.cir_law(params, x, dt).ppf(QUANTILES), x)
    found = CIR(dt=dt, approx="spectral").logpdf(params, y, x)
    assert_allclose(found, exact(params, y, x, dt), atol=1e-3)


@pytest.mark.parametrize("regime", REGIMES)
def test_outliers_of_ten_sigma_and_more(regime):
    params, dt, _ = REGIMES[regime]
    law = oracles.cir_law(params, params[1], dt)
    y = law.mean() + np.array([-10, 10, 30]) * law.std()
    y = y[y > 0]
    model = CIR(dt=dt, approx="spectral")
    for ends in ((y, params[1]), (params[1], y)):
        assert_allclose(model.logpdf(params, *ends), exact(params, *ends, dt), atol=1e-2)


@pytest.mark.parametrize("regime", ["coarse", "Feller violated"])
def test_irregular_steps(regime):
    params = REGIMES[regime][0]
    steps = 10 ** np.random.default_rng(0).uniform(-3, 0.7, 200)
    path = oracles.cir_path(params, params[1], steps, seed=0)
    found = CIR(path, dt=steps, approx="spectral").loglikeobs(params)
    expected = oracles.cir_bessel_logpdf(params, path[1:], path[:-1], steps)
    assert_allclose(found, expected, atol=1e-3)
    assert found.sum() == pytest.approx(expected.sum(), abs=0.05)


@pytest.mark.parametrize("regime", ["annual", "Feller violated"])
def test_score(regime):
    params, dt, _ = REGIMES[regime]
    path = oracles.cir_path(params, params[1], [dt] * 100, seed=0)
    expected = oracles.jacobian(
        lambda p: oracles.cir_bessel_logpdf(p, path[1:], path[:-1], dt), params
    )
    found = CIR(path, dt=dt, approx="spectral").score_obs(params)
    assert (abs(found - expected) < 0.01 * expected.std(axis=0)).all()
