"""Tests and covariances mean what statsmodels' do."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.iolib.summary2 import summary_col
from statsmodels.stats.diagnostic import acorr_ljungbox

from sdemodels import Vasicek
from tests import oracles


def test_a_held_parameter_has_no_test(rates):
    results = Vasicek(rates).fit(fixed={"mu": 5})
    assert np.isnan(results.t_test("mu = 4").pvalue)
    assert_allclose(results.t_test("kappa, mu").pvalue, [results.pvalues["kappa"], np.nan])
    assert_allclose(results.t_test("kappa + mu = 5").pvalue, results.pvalues["kappa"])
    with pytest.raises(ValueError, match="non-normal"):
        results.wald_test("mu = 4")
    assert list(results.wald_test_terms().table.index) == ["kappa", "sigma"]
    assert list(summary_col([results]).tables[0].iloc[2:4, 0]) == ["5.0000", "(nan)"]


def test_a_term_of_a_formula_is_tested_whole(rates):
    data = rates.to_frame().assign(quarter=rates.index.quarter, z=np.sin(np.arange(601)))
    results = Vasicek.from_formula("rate ~ C(quarter) + z", data).fit()
    table = results.wald_test_terms(combine_terms=["mu."]).table
    assert list(table.index) == ["kappa", "mu.Intercept", "mu.C(quarter)", "mu.z", "sigma", "mu."]
    effects, cov = results.params.iloc[2:5], results.cov_params().iloc[2:5, 2:5]
    statistic = effects @ np.linalg.solve(cov, effects)
    assert_allclose(table.loc["mu.C(quarter)"], [statistic, stats.chi2.sf(statistic, 3), 3])
    assert list(results.wald_test_terms(skip_single=True).table.index) == ["mu.C(quarter)"]


def test_the_scale_costs_no_degree_of_freedom(rates):
    results = Vasicek(rates).fit()
    expected = acorr_ljungbox(results.std_resid, 6, model_df=2)
    assert_allclose(results.test_serial_correlation(df_adjust=True, lags=6)[0], expected.T)


def test_covariances_after_apply_are_at_the_same_parameters(rates):
    path = oracles.vasicek_path([1, 5, 1], 5, [1 / 12] * 300, seed=0)
    results = Vasicek(rates.to_numpy(), dt=1 / 12).fit().apply(path)

    def rows(params):
        return oracles.vasicek_law(params, path[:-1], 1 / 12).logpdf(path[1:])

    scores, inverse = oracles.jacobian(rows, results.params), np.linalg.inv(results.hessv)
    assert_allclose(results.covjac, np.linalg.inv(scores.T @ scores), rtol=1e-5)
    assert_allclose(results.bsejhj**2, np.diag(inverse @ scores.T @ scores @ inverse), rtol=1e-5)


@pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
def test_students_t_can_be_chosen(rates):
    results = Vasicek(rates[:24]).fit()
    normal, results.use_t = results.pvalues, True
    assert_allclose(results.pvalues, 2 * stats.t.sf(abs(results.tvalues), 20))
    assert_allclose(results.conf_int().T, stats.t.interval(0.95, 20, results.params, results.bse))
    assert_allclose(results.t_test("kappa").pvalue, results.pvalues["kappa"])
    assert "P>|t|" in str(pickle.loads(pickle.dumps(results)).summary())
    results.use_t = False
    assert_allclose(results.pvalues, normal)
