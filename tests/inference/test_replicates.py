"""The bootstraps and Monte Carlo studies."""

import joblib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sdemodels import CIR, CKLS, ConvergenceWarning, Vasicek
from tests import oracles


def test_bootstrap_is_parametric_and_agrees_with_theory(rates):
    results = Vasicek(rates).fit(cov_type="nonrobust")
    bootstrap = results.bootstrap(reps=2000, rng=0)
    assert bootstrap.params.shape == (2000, 3)
    assert_allclose(bootstrap.bse, bootstrap.params.std())
    assert_allclose(bootstrap.bse, results.bse, rtol=0.15)
    assert bootstrap.bias["kappa"] == pytest.approx(4 / 50, abs=0.02)  # about 4 / T
    assert "kappa" in str(bootstrap.summary())


def test_bootstrap_holds_fixed_parameters(rates):
    bootstrap = CIR(rates).fit(fixed={"mu": 4.9}).bootstrap(reps=20, rng=0)
    assert (bootstrap.params["mu"] == 4.9).all()
    assert bootstrap.params["kappa"].nunique() == 20


def test_comparison_rejects_the_wrong_model_and_keeps_the_right_one(rates):
    vasicek, cir = (model(rates).fit(approx="sn") for model in (Vasicek, CIR))
    comparison = vasicek.bootstrap_compare(cir, reps=199, rng=0)
    assert comparison.statistic == cir.llf - vasicek.llf
    exceedances = (comparison.forward.simulated >= comparison.statistic).sum()
    assert comparison.pvalue == (1 + exceedances) / 200 < 0.05
    exceedances = (comparison.reverse.simulated >= -comparison.statistic).sum()
    assert comparison.reverse_pvalue == (1 + exceedances) / 200 > 0.05
    assert "Vasicek is rejected, and CIR is not" in str(comparison.summary())
    figure = comparison.plot()
    assert len(figure.axes) == 2
    pyplot.close(figure)


def test_a_nested_comparison_has_wilks_distribution(rates):
    held = Vasicek(rates).fit(fixed={"sigma": 1.1})
    comparison = held.bootstrap_compare(Vasicek(rates).fit(), reps=500, rng=0)
    assert stats.kstest(2 * comparison.forward.simulated, stats.chi2(1).cdf).pvalue > 1e-3


def test_paths_that_cross_zero_count_as_minus_infinity():
    path = oracles.cir_path([1, 0.05, 0.2], 0.05, [1 / 12] * 200, seed=0)
    vasicek, cir = (model(path, dt=1 / 12).fit() for model in (Vasicek, CIR))
    comparison = vasicek.bootstrap_compare(cir, reps=99, rng=0)
    outside = np.isneginf(comparison.forward.simulated).sum()
    assert outside > 30
    assert comparison.pvalue == 1 / 100
    assert f"{outside} of 99 Vasicek paths left" in " ".join(str(comparison.summary()).split())


def test_replicates_without_a_result_are_counted():
    with pytest.warns(ConvergenceWarning, match=r"\d+ of 40"):
        study = CIR(dt=1 / 12).monte_carlo([0.5, 0.04, 0.5], 20, reps=40, scheme="euler", rng=0)
    assert len(study.estimates) == 40
    assert study.table.loc["mu", "failed"] == study.estimates["mu"].isna().sum() > 0


def test_only_fits_of_one_sample_can_be_compared(rates):
    results = Vasicek(rates).fit()
    for other, cause in [
        (CIR(rates[1:]), "601 and 600 rows"),
        (CIR(rates / 100), "values differ"),
        (CIR(rates, dt=1), "clocks differ"),
    ]:
        with pytest.raises(ValueError, match=cause):
            results.bootstrap_compare(other.fit())
    with pytest.raises(TypeError, match=r"results of fit\(\)"):
        results.bootstrap_compare(CIR(rates))


@pytest.mark.parametrize(
    "run",
    [
        lambda a, b, **options: a.bootstrap(200, **options).params,
        lambda a, b, **options: a.bootstrap_compare(b, 200, **options).reverse.simulated,
        lambda a, b, **options: b.model.monte_carlo(b.params, 500, reps=200, **options).estimates,
    ],
    ids=["bootstrap", "bootstrap_compare", "monte_carlo"],
)
def test_a_seed_decides_the_replicates_whatever_the_threads(rates, run, capsys):
    fits = Vasicek(rates).fit(), CIR(rates).fit()
    alone = np.asarray(run(*fits, rng=3, n_jobs=1, progress=False))
    assert_array_equal(run(*fits, rng=3, n_jobs=4, progress=False), alone)
    assert len(np.unique(alone, axis=0)) == 200
    assert capsys.readouterr() == ("", "")


def test_another_joblib_backend_gives_the_same_replicates(rates):
    results = Vasicek(rates).fit()
    expected = results.bootstrap(130, rng=0).params
    with joblib.parallel_config(backend="loky"):
        assert_array_equal(results.bootstrap(130, rng=0, n_jobs=2).params, expected)


def test_monte_carlo_table_describes_the_estimates():
    truth = np.array([0.8, 5, 0.5])
    study = CIR(dt=1 / 12).monte_carlo(truth, 300, reps=100, approx=["euler", "exact"], rng=0)
    errors, table = study.estimates["exact"].to_numpy() - truth, study.table.loc["exact"]
    assert_allclose(table["bias"], errors.mean(axis=0))
    assert_allclose(table["sd"], errors.std(axis=0, ddof=1))
    assert_allclose(table["rmse"], np.sqrt((errors**2).mean(axis=0)))
    assert_allclose(table["mae"], np.median(abs(errors), axis=0))
    assert_allclose(table["coverage"], (abs(errors) < 1.959964 * study.bse["exact"]).mean())
    assert study.estimates["euler", "mu"].corr(study.estimates["exact", "mu"]) > 0.999  # same paths


@pytest.mark.parametrize(
    ("model", "params", "sd", "rtol"),
    [
        (CIR, [0.2, 0.08, 0.1], [0.056, 0.0113, 0.0016], 0.15),
        (CKLS, [0.2, 0.08, 0.1, 0.75], [0.057, 0.0061, 0.0146, 0.056], 0.2),
    ],
)
def test_hurn_and_lindsays_spread(model, params, sd, rtol):
    """Hurn and Lindsay (2010): QML on 2,000 monthly transitions."""
    study = model(dt=1 / 12).monte_carlo(params, 2000, reps=300, approx="qml", rng=0)
    assert_allclose(study.table["sd"], sd, rtol=rtol)


def test_wangs_coverage():
    """Wang (2021): two Hessian standard errors. Wang's 90.8% for sigma does not reproduce."""
    options = {"x0": 3.045, "reps": 1000, "cov_type": "nonrobust", "alpha": 0.0455, "rng": 0}
    study = Vasicek(dt=1 / 252).monte_carlo([2.02197, 1.88665, 0.56865], 1259, **options)
    assert_allclose(study.table["coverage"], [0.926, 0.854, 0.95], atol=0.04)
