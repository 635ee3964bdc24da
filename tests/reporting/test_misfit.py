"""A summary says whether the model fits."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.statespace.sarimax import SARIMAX

from sdemodels import CIR, Vasicek
from sdemodels.prediction import residual_checks
from sdemodels.reporting.misfit import misfit_notes, residual_table
from tests import oracles
from tests.reporting.test_summary import numbers

pytestmark = pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
DT = 1 / 12
SKEWED = [0.8, 1.0, 1.2]


def autoregression(shocks):
    path = [0.0]
    for shock in shocks:
        path.append(0.8 * path[-1] + shock)
    return path


def verdicts(results):
    return [note for note in results.summary().notes if "residuals reject" in note]


def test_a_gaussian_model_has_the_figures_of_sarimax(rates):
    results = Vasicek(rates).fit()
    kappa, mu, sigma = results.params
    slope = np.exp(-kappa * DT)
    params = [mu * (1 - slope), slope, sigma**2 * (1 - slope**2) / (2 * kappa)]
    theirs = SARIMAX(rates, trend="c", loglikelihood_burn=1).filter(params)
    *normality, skewness, kurtosis = theirs.test_normality("jarquebera")[0]
    for label, expected in {
        "Ljung-Box, 10": [10, *theirs.test_serial_correlation("ljungbox", lags=10)[0, :, -1]],
        "Jarque-Bera": normality,
        "Heteroskedasticity": theirs.test_heteroskedasticity("breakvar")[0],
        "Skewness": [skewness],
        "Kurtosis": [kurtosis],
    }.items():
        assert_allclose(numbers(results.summary(), label), expected, atol=0.0051)


@pytest.mark.parametrize("last", [600, 250])
def test_another_model_is_tested_by_its_normal_scores(monkeypatch, last):
    monkeypatch.setattr(residual_checks, "MOST_INTEGRATED", last)
    monkeypatch.setattr(residual_checks, "LEAST_INTEGRATED", last)
    path = oracles.cir_path(SKEWED, 1.0, [DT] * 600, seed=0)
    results = CIR(path, dt=DT).fit()
    z = stats.norm.ppf(oracles.cir_law(results.params, path[:-1], DT).cdf(path[1:]))[-last:]
    summary = results.summary()
    assert ("Last 250 normal scores" in str(summary)) == (last == 250)
    for label, expected in {
        "Ljung-Box of squares": acorr_ljungbox(z**2, [10]).iloc[0],
        "Jarque-Bera": stats.jarque_bera(z),
        "Skewness": stats.skew(z),
        "Kurtosis": stats.kurtosis(z, fisher=False),
    }.items():
        assert_allclose(numbers(summary, label), expected, atol=0.0051)


def test_a_true_model_with_skewed_transitions_is_seldom_rejected():
    paths = (oracles.cir_path(SKEWED, 1.0, [DT] * 300, seed=seed) for seed in range(60))
    fits = [CIR(path, dt=DT).fit() for path in paths]
    assert sum(fit.test_normality()[0, 1] < 0.01 for fit in fits) > 40
    assert sum(len(verdicts(fit)) for fit in fits) <= 6


@pytest.mark.parametrize(
    ("distort", "remedy", "needless"),
    [
        (lambda e: e + 9 * (np.arange(len(e)) % 97 == 0) * np.sign(e), "jumps", "stochastic"),
        (lambda e: e * (1 + 0.3 * np.sin(np.arange(len(e)) / 30)), "stochastic vol", "state"),
        (lambda e: e + 0.5 * np.roll(e, 2), "a further state", "jumps"),
    ],
)
def test_one_note_names_the_remedy_that_suits_the_fault(distort, remedy, needless):
    shocks = distort(np.random.default_rng(1).standard_normal(2000))
    (note,) = verdicts(Vasicek(autoregression(shocks), dt=DT).fit())
    assert remedy in note
    assert needless not in note


def test_an_approximations_own_shape_does_not_condemn_the_equation():
    path = oracles.cir_path(SKEWED, 1.0, [DT] * 300, seed=0)
    results = CIR(path, dt=DT).fit(approx="qml")
    assert not verdicts(results)
    assert sum("equation may yet be true" in note for note in results.summary().notes) == 1


def test_a_very_short_sample_has_no_tests(rates):
    assert "Ljung" not in str(Vasicek(rates[:15]).fit().summary())


def test_many_columns_take_no_more_rows_than_one(rates):
    statistics, pvalues = np.tile([10, 10, 2, 1.0], (30, 1)), np.full((30, 4), 0.005)
    statistics[7], pvalues[7] = [10, 10, 2, 0.1], [0.5, 0.5, 0.5, 1e-9]
    statistics[9, 3] = 2.0
    figures = statistics.tolist(), pvalues.tolist(), [0.0] * 30, [3.0] * 30
    checks = residual_checks.ResidualChecks(list(range(30)), 10, 0, True, *figures)
    table = residual_table(checks, [f"m{j}" for j in range(30)])
    assert len(table) == 7
    assert table[4] == ["Heteroskedasticity (H)", "1.00", "0.10", "m7", "1 of 30"]
    (note,) = misfit_notes(checks, Vasicek(rates).fit()._fit)
    assert re.search(r"they show a change in the variance\.", note)
