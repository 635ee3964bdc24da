"""The PIT and the tests of a fit, against SciPy and statsmodels."""

import dataclasses
import tracemalloc
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.stattools import adfuller

from sdemodels import CIR, GBM, TransitionApprox, Vasicek
from tests import oracles

DT = 1 / 12


@pytest.mark.parametrize(
    ("model", "law"),
    [(Vasicek, oracles.vasicek_law), (CIR, oracles.cir_law), (GBM, oracles.gbm_law)],
    ids=["Vasicek", "CIR", "GBM"],
)
def test_pit_is_the_transitions_distribution_function(rates, model, law):
    data = rates.drop(rates.index[[7, 8, 300]])
    results, path = model(data).fit(), data.to_numpy()
    steps = np.diff(data.index.year * 12 + data.index.month) * DT
    assert list(results.pit.index) == list(data.index[1:])
    assert_allclose(results.pit, law(results.params, path[:-1], steps).cdf(path[1:]), atol=1e-7)


def test_pit_holds_where_the_density_has_a_pole_at_zero():
    path = oracles.cir_path([0.5, 0.04, 0.3], 0.02, [DT] * 240, seed=0)
    results = CIR(path, dt=DT).fit()
    expected = oracles.cir_law(results.params, path[:-1], DT).cdf(path[1:])
    assert_allclose(results.pit, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "method", "options"),
    [
        ("test_serial_correlation", "ljungbox", {}),
        ("test_serial_correlation", "boxpierce", {"lags": 4}),
        ("test_normality", "jarquebera", {}),
        ("test_heteroskedasticity", "breakvar", {}),
        ("test_heteroskedasticity", "breakvar", {"alternative": "increasing", "use_f": False}),
    ],
)
def test_residual_tests_are_those_of_an_ar1_in_state_space(rates, name, method, options):
    results = Vasicek(rates).fit()
    step = oracles.vasicek_law(results.params, 0, DT)
    model = SARIMAX(rates, order=(1, 0, 0), trend="c", loglikelihood_burn=1)
    theirs = model.filter([step.mean(), np.exp(-results.params["kappa"] * DT), step.var()])
    found, expected = (getattr(r, name)(method, **options) for r in (results, theirs))
    assert found.shape == expected.shape
    assert_allclose(found, expected, rtol=1e-6)
    with pytest.raises(ValueError, match=method):
        getattr(results, name)("other")


def test_unit_root_test_is_statsmodels(rates):
    found = CIR(rates).fit().test_unit_root(regression="ct")
    expected = adfuller(rates, regression="ct", result_object=True)
    assert (found.statistic, found.pvalue) == pytest.approx((expected.statistic, expected.pvalue))


def test_wangs_unit_root_statistic(data_folder):
    bond = pd.read_csv(data_folder / "rba_3y_thesis.csv", index_col=0, parse_dates=True)
    found = Vasicek(bond).fit().test_unit_root(1, autolag=None)
    assert found.statistic == pytest.approx(-2.6014, abs=1e-4)


def test_specification_rejects_vasicek_on_daily_treasury_bills(data_folder):
    bills = pd.read_csv(data_folder / "dtb3_1954_2026.csv", index_col=0, parse_dates=True)
    assert Vasicek(bills).fit().test_specification(rng=0, reps=39).pvalue == 1 / 40


def test_specification_pvalues_are_uniform_under_the_null():
    paths = [oracles.vasicek_path([1, 5, 1], 5, [DT] * 120, seed) for seed in range(60)]
    pvalues = [
        Vasicek(path, dt=DT).fit().test_specification(rng=seed, reps=39, n_jobs=1).pvalue
        for seed, path in enumerate(paths)
    ]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


def test_specification_tells_shape_from_dependence():
    rng = np.random.default_rng(0)
    normal = rng.standard_normal(601)
    shocks = {"uniformity": rng.standard_t(3, 600), "independence": normal[1:] + 0.5 * normal[:-1]}
    for part, other in permutations(shocks):
        path = [0.0]
        for shock in shocks[part]:
            path.append(0.9 * path[-1] + shock)
        test = Vasicek(path, dt=DT).fit().test_specification(rng=0, reps=99)
        assert test.pvalue == 1 / 100
        assert getattr(test, part) > 2 * getattr(test, other)


def test_specification_keeps_a_true_cir_whatever_the_threads(rates):
    results = CIR(rates[:200]).fit()
    alone, shared = (results.test_specification(rng=0, reps=79, n_jobs=n) for n in (1, 2))
    assert_array_equal(alone.simulated, shared.simulated)
    assert alone.pvalue == (1 + (alone.simulated >= alone.statistic).sum()) / 80 > 0.05
    assert f"{alone.pvalue:.4f}" in str(alone.summary())


@pytest.mark.parametrize("regression", ["n", "c", "ct", "ctt"])
@pytest.mark.parametrize(("autolag", "maxlag"), [("AIC", None), ("bic", 9), ("AIC", 0), (None, 3)])
def test_the_unit_root_test_chooses_adfullers_lag(regression, autolag, maxlag):
    shocks = np.random.default_rng(3).normal(size=4500)
    series = 5 + signal.lfilter([0.1], [1, -1.3, 0.5, -0.19], shocks)
    options = {"maxlag": maxlag, "regression": regression, "autolag": autolag}
    found = Vasicek(series, dt=DT).fit().test_unit_root(**options)
    expected = adfuller(series, **options, result_object=True)
    assert dataclasses.replace(found, icbest=expected.icbest) == expected
    assert (found.icbest or 0) == pytest.approx(expected.icbest or 0, rel=1e-10)


def test_the_unit_root_test_of_a_long_series_needs_little_memory():
    series = np.random.default_rng(0).normal(size=30_000).cumsum()
    results = Vasicek(series, dt=DT).fit(fixed={"kappa": 1.0})
    tracemalloc.start()
    results.test_unit_root()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * series.nbytes


def test_serial_correlation_takes_chosen_lags_and_lost_degrees(rates):
    results = Vasicek(rates).fit()
    expected = acorr_ljungbox(results.std_resid, [2, 5, 30], model_df=2).to_numpy().T
    found = results.test_serial_correlation(df_adjust=True, lags=[2, 5, 30])
    np.testing.assert_allclose(found[0], expected, rtol=1e-10)
    with pytest.raises(ValueError, match="fewer lags"):
        results.test_serial_correlation(lags=len(rates))


def test_a_strategys_name_does_not_decide_its_pit(rates):
    class Laplace(TransitionApprox):
        name = "euler"

        def logpdf(self, sde, x, y, dt):
            scale = sde.diffusion * sympy.sqrt(dt / 2)
            return -sympy.log(2 * scale) - abs(y - x - sde.drift * dt) / scale

    kappa, mu, sigma = fixed = 0.2, 5.0, 1.0
    results = Vasicek(rates).fit(
        approx=Laplace(), fixed=dict(zip(CIR.parameters, fixed, strict=True))
    )
    x, y = rates.to_numpy()[:-1], rates.to_numpy()[1:]
    expected = stats.laplace(x + kappa * (mu - x) * DT, sigma * np.sqrt(DT / 2)).cdf(y)
    assert_allclose(results.pit, expected, atol=1e-3)
