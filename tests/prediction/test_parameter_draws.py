"""Draws of the parameters follow the likelihood, and the normal law where the two agree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.datasets import nile

from sdemodels import BrownianMotion, Vasicek
from sdemodels.prediction import parameter_draws
from sdemodels.prediction.parameter_draws import DRAWS, draw_params

FLOW = nile.load_pandas().data["volume"].to_numpy()


def test_rates_that_the_data_rule_out_do_not_explode_a_forecast():
    results = Vasicek(FLOW[:-1], dt=1, noise=True).fit()
    for fit in (results, results.append(FLOW[-1:])):
        plain, wide = (fit.get_forecast(30, parameter_uncertainty=u) for u in (False, True))
        assert abs(wide.predicted_mean[-1] - plain.predicted_mean[-1]) < plain.se_mean[-1] / 2
        assert plain.se_mean[-1] < wide.se_mean[-1] < 2 * plain.se_mean[-1]


def test_a_volatility_from_few_rows_has_the_skewed_law_of_its_likelihood():
    steps, rng = np.diff(FLOW[:9]), np.random.default_rng(0)
    fit = BrownianMotion(FLOW[:9], dt=1).fit(fixed={"mu": 0}, cov_type="nonrobust")._fit
    sigmas = np.concatenate([draw_params(fit, rng)[:, 1] for _ in range(40)])
    shares = [0.1, 0.5, 0.9]
    expected = np.sqrt(steps @ steps / stats.chi2(len(steps)).isf(shares))
    assert_allclose(np.quantile(sigmas, shares), expected, rtol=0.025)


def test_a_quadratic_likelihood_keeps_the_normal_draws_of_any_covariance():
    options = {"cov_type": "HAC", "cov_kwds": {"maxlags": 8}}
    results = BrownianMotion(FLOW, dt=1).fit(fixed={"sigma": 170}, **options)
    normals = np.random.default_rng(0).standard_normal((DRAWS, 2))[:, 1]
    draws = draw_params(results._fit, np.random.default_rng(0))
    assert_allclose(draws[:, 0], results.params[0] + results.bse[0] * normals)


def test_draws_of_which_too_few_carry_weight_are_refused(monkeypatch):
    monkeypatch.setattr(parameter_draws, "FEWEST", 10 * DRAWS)
    with pytest.raises(ValueError, match="rules out nearly all"):
        Vasicek(FLOW, dt=1, noise=True).fit().get_forecast(3, parameter_uncertainty=True)
