"""Clustered errors, long data, expanding windows and partial starts."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats import multivariate

from sdemodels import CIR, CKLS, BrownianMotion, EstimationWarning, Vasicek


@pytest.fixture
def panel():
    """Twelve random walks, each with a drift of its own."""
    rng = np.random.default_rng(0)
    steps = rng.standard_normal((12, 30)) + rng.standard_normal((12, 1))
    index = pd.MultiIndex.from_product([list("abcdefghijkl"), range(30)], names=["firm", "week"])
    return pd.DataFrame({"x": steps.cumsum(axis=1).ravel()}, index).reset_index()


@pytest.mark.parametrize("use_correction", [False, True])
def test_clustered_errors_are_those_of_the_regression(panel, use_correction):
    options = {"use_correction": use_correction}
    model = BrownianMotion(panel["x"], dt=1.0, groups=panel["firm"])
    results = model.fit(fixed={"sigma": 1.0}, cov_type="cluster", cov_kwds=options)
    steps = panel.groupby("firm")["x"].diff().dropna()
    options["groups"] = pd.factorize(panel["firm"][steps.index])[0]
    ols = sm.OLS(steps, np.ones(len(steps))).fit(cov_type="cluster", cov_kwds=options, use_t=True)
    assert_allclose(results.bse["mu"], ols.bse, rtol=1e-6)
    assert_allclose(results.conf_int().loc["mu"], ols.conf_int().iloc[0], rtol=1e-6)
    assert_allclose(results.pvalues["mu"], ols.pvalues, rtol=1e-5)
    assert "cluster (12 groups)" in str(results.summary())


def test_tests_and_saved_results_keep_the_clusters(panel):
    model = BrownianMotion(panel["x"], dt=1.0, groups=panel["firm"])
    results = pickle.loads(pickle.dumps(model.fit(fixed={"sigma": 1.0}, cov_type="cluster")))
    test = results.compare_lr_test(model.fit(fixed={"mu": 0.0, "sigma": 1.0}))
    assert test.method == "robust"
    assert_allclose(test.pvalue, results.t_test("mu = 0").pvalue, rtol=1e-5)


def test_a_joint_clustered_test_is_hotellings_of_the_groups_own_estimates(panel):
    class Swaying(BrownianMotion):
        drift, covariates = "mu + b * z", ("z",)
        parameters = {**BrownianMotion.parameters, "b": (-np.inf, np.inf)}

    z = np.cos(panel["week"]).rename("z")
    model = Swaying(panel["x"], dt=1.0, groups=panel["firm"], exog=z)
    options = {"cov_type": "cluster", "cov_kwds": {"use_correction": False}}
    results = model.fit(fixed={"sigma": 1.0}, **options)
    steps = np.diff(panel["x"].to_numpy().reshape(12, 30))
    each = np.linalg.lstsq(sm.add_constant(z[:29]), steps.T)[0].T
    expected, test = multivariate.test_mvmean(each), results.f_test("mu = 0, b = 0")
    assert (test.df_num, test.df_denom) == expected.df
    assert_allclose(test.fvalue * 11 / 12, expected.statistic, rtol=1e-5)


def test_two_groups_cannot_test_two_restrictions(panel):
    model = BrownianMotion(panel["x"][:60], dt=1.0, groups=panel["firm"][:60])
    results = model.fit(cov_type="cluster")
    assert_allclose(results.wald_test("mu = 0").pvalue, results.pvalues["mu"])
    with pytest.raises(ValueError, match="at most 1 "):
        results.wald_test("mu = 0, sigma = 1")
    with pytest.raises(ValueError, match="at most 1 "):
        results.compare_lr_test(model.fit(fixed={"mu": 0.0, "sigma": 1.0}))


@pytest.mark.parametrize("method", ["profile", "bootstrap"])
def test_ratio_intervals_say_that_they_ignore_the_clusters(panel, method):
    results = BrownianMotion(panel["x"], dt=1.0, groups=panel["firm"]).fit(cov_type="cluster")
    with pytest.warns(EstimationWarning, match="ignores the clustering"):
        results.conf_int(method=method, reps=19, rng=0)
    with pytest.warns(EstimationWarning, match="ignores the clustering"):
        results.derived(method, variance="sigma^2", reps=19, rng=0)


def test_clusters_need_groups(rates):
    with pytest.raises(ValueError, match="several groups"):
        Vasicek(rates).fit(cov_type="cluster")


def test_long_data_are_fitted_group_by_group(panel):
    shuffled = panel.sample(frac=1, random_state=0)
    drifts = panel.groupby("firm")["x"].agg(lambda x: np.diff(x).mean())
    for each in (
        BrownianMotion.fit_each(shuffled, groups="firm", times="week"),
        BrownianMotion.fit_each(panel["x"], dt=1.0, groups=panel["firm"]),
        BrownianMotion.fit_each(panel.pivot(index="week", columns="firm")["x"], times=range(30)),
    ):
        assert_allclose(each.params["mu"].sort_index(), drifts)
        assert each.params.index.name == "firm"


def test_a_bad_group_costs_only_its_own_row(panel):
    with pytest.warns(EstimationWarning, match="1 of 12 fits"):
        each = BrownianMotion.fit_each(panel[28:], groups="firm", times="week")
    assert "too short" in each.reason["a"]
    assert each.converged[1:].all()


@pytest.mark.parametrize("initial", [None, "stationary"])
def test_expanding_windows_are_the_fits_of_the_first_rows(rates, initial):
    batch = Vasicek(rates, initial=initial).fit_rolling(301, 150, expanding=True)
    assert batch.params.index.equals(rates.index[[300, 450, 600]])
    for end in batch.params.index:
        single = Vasicek(rates[:end], initial=initial).fit()
        assert_allclose(batch.params.loc[end], single.params, rtol=1e-6)
        assert_allclose(batch.bse.loc[end], single.bse, rtol=1e-4)


def test_a_start_may_give_only_some_parameters(rates):
    with pytest.warns(Warning, match="failed|stopped"):
        start = CKLS(rates).fit({"gamma": 1.0}, maxiter=0).params
    assert start["gamma"] == 1
    assert_allclose(start["sigma"], CKLS(rates).fit(fixed={"gamma": 1.0}).params["sigma"], rtol=0.1)
    assert_allclose(CIR(rates).fit({"kappa": 3.0}).params, CIR(rates).fit().params, rtol=1e-6)
    with pytest.raises(ValueError, match="not a parameter"):
        CIR(rates).fit({"rho": 0.0})
    with pytest.raises(ValueError, match="break the model's rule"):
        CIR(rates).fit({"sigma": -1.0})
