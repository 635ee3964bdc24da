"""Intervals and the correction of bias, against Vasicek's likelihood written as an AR(1)."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

from sdemodels import CIR, GBM, Vasicek
from tests import oracles

DT = 1 / 12


def twenty_years(seed, params=(0.2, 0.08, 0.02)):
    path = oracles.vasicek_path(params, params[1], [DT] * 240, seed)
    return pd.Series(path, pd.date_range("2000-01-01", periods=241, freq="MS"), name="rate")


def ratio(law, path, results, j, value):
    """The likelihood-ratio statistic for one parameter, by SciPy's densities and simplex."""
    path, start = np.asarray(path), np.delete(np.asarray(results.params), j)

    def loss(factors):
        params = np.insert(start * np.exp(factors), j, value)
        return -law(params, path[:-1], DT).logpdf(path[1:]).sum()

    simplex = np.vstack([np.zeros(2), 0.3 * np.eye(2)])
    options = {"initial_simplex": simplex, "fatol": 1e-7, "xatol": 1e-3}
    best = optimize.minimize(loss, np.zeros(2), method="Nelder-Mead", options=options)
    return 2 * (results.llf + best.fun)


def ar1_paths(params, x0, reps=4000):
    """Twenty years of months, a row a path."""
    kappa, mu, sigma = params
    sd = sigma * np.sqrt(DT * special.exprel(-2 * kappa * DT))
    rows = [np.full(reps, x0)]
    for shocks in np.random.default_rng(0).standard_normal((240, reps)):
        rows.append(mu + (rows[-1] - mu) * np.exp(-kappa * DT) + sd * shocks)
    return np.array(rows).T


def regress(paths, mu=None):
    """Each path's slope and sum of squares, with the long-run mean free or held."""
    x, y = (
        part - (part.mean(axis=1, keepdims=True) if mu is None else mu)
        for part in (paths[:, :-1], paths[:, 1:])
    )
    slope = (x * y).sum(axis=1) / (x * x).sum(axis=1)
    return slope, ((y - slope[:, None] * x) ** 2).sum(axis=1)


@pytest.mark.parametrize(
    ("model", "law"), [(Vasicek, oracles.vasicek_law), (CIR, oracles.cir_law)], ids=["V", "CIR"]
)
def test_profile_ends_are_where_the_ratio_reaches_its_critical_value(rates, model, law):
    results = model(rates).fit()
    ends = results.conf_int(0.1, "profile")
    assert list(ends.index) == ["kappa", "mu", "sigma"]
    assert ((ends[0] < results.params) & (results.params < ends[1])).all()
    found = [ratio(law, rates, results, j, end) for j in range(3) for end in ends.iloc[j]]
    assert_allclose(found, stats.chi2(1).ppf(0.9), atol=2e-3)


def test_bootstrap_interval_of_a_drift_is_students():
    """With sigma profiled out, the ratio test of a Brownian drift is the t test."""
    path = np.exp(oracles.vasicek_path([0, 0, 0.01], 0, [1] * 8, seed=0))
    results, returns = GBM(path, dt=1).fit(), np.diff(np.log(path))
    ends = results.conf_int(method="bootstrap", rng=0, reps=1999)
    student = stats.ttest_1samp(returns, 0).confidence_interval()
    assert isinstance(ends, np.ndarray)
    assert np.ptp(ends[0]) == pytest.approx(student.high - student.low, rel=0.05)
    assert np.ptp(results.conf_int(method="profile")[0]) < 0.9 * np.ptp(ends[0])


def test_bootstrap_ends_are_where_a_simulated_test_just_rejects():
    data = twenty_years(0, (0.8, 0.08, 0.02))
    results, path = Vasicek(data).fit(), data.to_numpy()[None]
    for mu in results.conf_int(0.1, "bootstrap", rng=0, reps=999).loc["mu"]:
        (slope,), (squares,) = regress(path, mu)
        kappa = -np.log(slope) / DT
        sigma = np.sqrt(squares / 240 / (DT * special.exprel(-2 * kappa * DT)))
        paths = ar1_paths((kappa, mu, sigma), path[0, 0])
        simulated = regress(paths, mu)[1] / regress(paths)[1]
        assert (simulated >= squares / regress(path)[1]).mean() == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("method", ["profile", "bootstrap"])
def test_a_mean_that_the_data_cannot_bound_is_reported_so(method):
    data = twenty_years(1, (0.02, 0.08, 0.02))
    path, results = data.to_numpy()[None], Vasicek(data).fit()
    for far in (-1e6, 1e6):
        assert 240 * np.log(regress(path, far)[1] / regress(path)[1]) < stats.chi2(1).ppf(0.95)
    ends = results.conf_int(method=method, rng=0, reps=99)
    assert ends.loc["mu"].tolist() == [-np.inf, np.inf]
    assert np.isfinite(ends.loc[["kappa", "sigma"]]).all(axis=None)


def test_intervals_scale_with_the_units(rates):
    ends, small = (CIR(rates * c).fit().conf_int(method="profile") for c in (1, 1e-4))
    assert_allclose(small, ends.mul([1, 1e-4, 1e-2], axis=0), rtol=1e-4)


def test_correction_makes_the_estimate_the_estimators_median():
    data = twenty_years(0, (0.6, 0.08, 0.02))
    results = Vasicek(data).fit()
    corrected = results.bias_corrected(rng=0, reps=2000)
    kappas = -np.log(regress(ar1_paths(corrected.params, data.iloc[0]))[0]) / DT
    assert (kappas < results.params["kappa"]).mean() == pytest.approx(0.5, abs=0.04)
    assert results.params["kappa"] - corrected.params["kappa"] == pytest.approx(4 / 20, abs=0.07)


def test_corrected_results_are_results_at_the_corrected_values(rates):
    results = CIR(rates).fit()
    before, corrected = results.params.copy(), results.bias_corrected(rng=0, reps=60)
    path = rates.to_numpy()
    law = oracles.cir_law(corrected.params, path[:-1], DT)
    assert corrected.llf == pytest.approx(law.logpdf(path[1:]).sum())
    assert_allclose(corrected.fittedvalues, law.mean())
    assert_array_equal(corrected.bse, results.bse)
    assert_array_equal(results.params, before)
    assert "corrected for median bias" in str(corrected.summary())
    assert_allclose(corrected.bias_corrected(rng=0, reps=60).params, corrected.params, rtol=1e-5)
    assert_allclose(
        corrected.conf_int(method="profile"), results.conf_int(method="profile"), rtol=1e-5
    )


def test_correction_stops_at_no_mean_reversion_and_says_so():
    corrected = Vasicek(twenty_years(1, (0.02, 0.08, 0.02))).fit().bias_corrected(rng=0, reps=150)
    assert 0 <= corrected.params["kappa"] < 0.01
    assert any("edge" in note and "kappa" in note for note in corrected.notes)


@pytest.mark.parametrize("model", [Vasicek, CIR])
def test_correction_leaves_a_mean_alone_that_it_cannot_improve(model):
    """Without mean reversion the paths do not depend on mu, so nothing says where it should go."""
    results = model(oracles.cir_path([0.2, 0.08, 0.1], 0.08, [DT] * 240, seed=0), dt=DT).fit()
    means = [results.bias_corrected(rng=seed).params[1] for seed in (0, 1)]
    assert_allclose(means, results.params[1], atol=0.5 * results.bse[1])


def test_fixed_parameters_stay_fixed(rates):
    results = Vasicek(rates).fit(fixed={"mu": 4.9})
    assert results.bias_corrected(rng=0, reps=30).params["mu"] == 4.9
    for method in ("profile", "bootstrap"):
        assert results.conf_int(method=method, rng=0, reps=19).loc["mu"].tolist() == [4.9, 4.9]


@pytest.mark.parametrize(
    "run",
    [
        lambda results, **options: results.bias_corrected(reps=130, **options).params,
        lambda results, **options: results.conf_int(method="bootstrap", reps=70, **options),
    ],
    ids=["bias_corrected", "conf_int"],
)
def test_a_seed_decides_whatever_the_threads_and_after_loading(rates, run):
    results = Vasicek(rates[:200]).fit()
    expected = run(results, rng=1, n_jobs=1)
    assert_array_equal(run(pickle.loads(pickle.dumps(results)), rng=1, n_jobs=2), expected)
    assert not np.array_equal(run(results, rng=2, n_jobs=1), expected)


def test_summary_states_the_bias_of_a_short_sample_only():
    short = Vasicek(twenty_years(0, (0.6, 0.08, 0.02))).fit()
    assert "kappa is overestimated by about 0.2," in " ".join(str(short.summary()).split())
    assert "overestimated" not in str(short.bias_corrected(rng=0, reps=30).summary())
    assert "overestimated" not in str(short.model.fit(fixed={"kappa": 0.6}).summary())
    assert "overestimated" not in str(Vasicek(twenty_years(0, (6, 0.08, 0.02))).fit().summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "bca"}, "'profile' or 'bootstrap'"),
        ({"method": "profile", "alpha": 95}, "alpha"),
        ({"method": "bootstrap", "reps": 10}, "reps.*19"),
    ],
)
def test_bad_options_are_named(rates, options, message):
    with pytest.raises(ValueError, match=message):
        Vasicek(rates).fit().conf_int(**options)


def test_an_overflow_far_along_a_flat_profile_is_not_an_end():
    """As kappa falls, any mu gives the same steady rise, up to a mu that no float can hold."""

    class PositiveMean(Vasicek):
        parameters = {"kappa": (0, np.inf), "mu": (0, np.inf), "sigma": (0, np.inf)}

    data = twenty_years(1, (0.02, 0.08, 0.02)).to_frame() + 1
    path = data["rate"].to_numpy()[None]
    assert 240 * np.log(regress(path, 1e6)[1] / regress(path)[1]) < stats.chi2(1).ppf(0.95)
    ends = PositiveMean.from_formula("rate ~ 1", data).fit().conf_int(method="profile")
    assert ends.loc["mu.Intercept", 1] == np.inf
