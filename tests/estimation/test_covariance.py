"""Each covariance type, against numerical derivatives of SciPy's density."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sdemodels import CIR
from tests import oracles


def derivatives(rates, params):
    values = rates.to_numpy()

    def scores(point):
        return oracles.jacobian(
            lambda p: oracles.cir_law(p, values[:-1], 1 / 12).logpdf(values[1:]), point, 1e-3
        )

    return scores(params), oracles.jacobian(lambda p: scores(p).sum(axis=0), params, 1e-3)


def assert_same_covariance(found, expected):
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert_allclose(found / scale, expected / scale, atol=1e-5)


@pytest.mark.parametrize("cov_type", ["robust", "nonrobust", "opg", "HAC"])
def test_covariance(rates, cov_type):
    options = {"maxlags": 3} if cov_type == "HAC" else None
    results = CIR(rates).fit(approx="exact", cov_type=cov_type, cov_kwds=options)
    scores, hessian = derivatives(rates, results.params)
    bread, meat = np.linalg.inv(-hessian), scores.T @ scores
    lagged = sum((1 - lag / 4) * scores[lag:].T @ scores[:-lag] for lag in (1, 2, 3))
    expected = {
        "robust": bread @ meat @ bread,
        "nonrobust": bread,
        "opg": np.linalg.inv(meat),
        "HAC": bread @ (meat + lagged + lagged.T) @ bread,
    }
    assert_same_covariance(results.cov_params(), expected[cov_type])
    assert results.cov_type == cov_type
    assert cov_type in str(results.summary())


def test_the_default_is_the_sandwich(rates):
    assert CIR(rates).fit().cov_type == "robust"


def test_hessian_away_from_the_maximum(rates):
    params = [1.2, 4.5, 0.6]
    found = CIR(rates, approx="exact").hessian(params)
    assert_allclose(found, derivatives(rates, params)[1], rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov_type": "HC1"}, "'HC1'.*robust"),
        ({"cov_type": "HC3"}, "'HC3'.*robust"),
        ({"cov_kwds": {"maxlags": 2}}, "maxlags.*HAC"),
        ({"cov_type": "HAC", "cov_kwds": {"maxlag": 2}}, "'maxlag'.*maxlags"),
        ({"cov_type": "HAC", "cov_kwds": {"maxlags": -1}}, "maxlags.*-1"),
    ],
)
def test_options_are_never_ignored(rates, options, message):
    with pytest.raises(ValueError, match=message):
        CIR(rates).fit(**options)
