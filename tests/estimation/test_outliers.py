"""Fits of long samples that need the spectral density, against the exact square-root law."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import oracles
from tests.disguises import ESTIMATE_TOLERANCE, LLF_TOLERANCE, Log1pCIR, distance

PARAMS = (2.2, 1.9, 0.4)


def spoilt(factor, dt, rows=1000):
    path = oracles.cir_path(PARAMS, 1.9, [dt] * rows, seed=0)
    path[rows // 2] *= factor
    return path


@pytest.mark.parametrize(("factor", "dt"), [(1, 0.5), (5, 1 / 252), (5, 1 / 12), (0.01, 1 / 12)])
def test_the_fit_is_the_true_one(factor, dt):
    path = spoilt(factor, dt)
    results = Log1pCIR(np.log1p(path), dt=dt).fit(cov_type="nonrobust")
    jacobian = np.log1p(path[1:]).sum()
    truth = oracles.maximum_likelihood(
        lambda p: oracles.cir_bessel_logpdf(p, path[1:], path[:-1], dt).sum() + jacobian,
        results.params,
    )
    estimates, llf = distance(results, truth)
    assert results.approx.name == "spectral"
    assert estimates < ESTIMATE_TOLERANCE
    assert llf < LLF_TOLERANCE
    assert_allclose(results.bse, truth.bse, rtol=0.02)


def test_a_gross_outlier_that_defeats_the_density_is_named():
    path = np.log1p(spoilt(1, 1 / 252))
    path[500] *= 100
    with pytest.raises(ValueError, match=r"to row 500 .* times as large as 99% of the steps"):
        Log1pCIR(path, dt=1 / 252).fit()
