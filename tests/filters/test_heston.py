"""The quadrature filter of Heston's model from prices, against particles and on the S&P 500."""

import pickle
import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from arch.data import sp500, vix
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sdemodels import GBM, EstimationWarning, Heston, SDEResults
from tests import oracles_several_states as oracles

DT = 1 / 252
TRUTH = np.array([3, 0.1, 0.25, -0.8, 4, 0])
INDEX_LIKE = np.array([6, 0.035, 0.6, -0.8, 4, 0])
filtered_heston = partial(Heston, approx="filter")


@pytest.fixture(scope="module")
def path():
    dates = pd.bdate_range("2010-01-04", periods=2000)
    return pd.DataFrame(oracles.heston_path(TRUTH, 2000, seed=1), dates, ["close", "variance"])


@pytest.fixture(scope="module")
def results(path):
    return filtered_heston(path["close"], dt=DT).fit()


def test_the_particle_filter_gives_gbm_when_the_variance_is_still(path):
    prices = path["close"].to_numpy()[:200]
    densities, _ = oracles.heston_particles([3, 0.1, 1e-4, -0.8, 0, 0.02], prices, particles=2000)
    law = stats.lognorm(np.sqrt(0.1 * DT), scale=prices[:-1] * np.exp((0.02 - 0.05) * DT))
    assert_allclose(densities, law.logpdf(prices[1:]), atol=0.05)


@pytest.mark.parametrize("params", [TRUTH, INDEX_LIKE], ids=["calm", "like an index"])
def test_filter_agrees_with_particles(params):
    prices = oracles.heston_path(params, 500, seed=1)[:, 0]
    densities, variances = oracles.heston_particles(params, prices, particles=10_000)
    model = filtered_heston(prices, dt=DT)
    results = model.fit(fixed=dict(zip(model.param_names, params, strict=True)))
    assert results.llf == pytest.approx(densities.sum(), abs=1)
    assert np.std(results.llf_obs - densities) < 0.04
    assert np.mean(abs(results.states.filtered["variance"][1:] / variances - 1)) < 0.03


def test_scores_are_exact(path):
    model = filtered_heston(path["close"][:200], dt=DT)
    for params in (TRUTH, INDEX_LIKE):
        scores = oracles.numerical_scores(model, params)
        assert_allclose(model.score_obs(params), scores, rtol=1e-5, atol=1e-5)


def test_recovers_parameters_and_variance(results, path):
    assert results.approx.name == "filter"
    assert results.mle_retvals["converged"]
    assert (abs(results.params - TRUTH) / results.bse)[:5].max() < 3
    states, truth = results.states, path["variance"]
    assert states.smoothed["variance"].corr(truth) > states.filtered["variance"].corr(truth) > 0.75
    for mean, cov in [
        (states.filtered, states.filtered_cov),
        (states.smoothed, states.smoothed_cov),
    ]:
        assert_allclose(mean["price"], path["close"], rtol=1e-12)
        z = (mean["variance"] - truth) / np.sqrt(cov["variance"].xs("variance", level=1))
        assert 0.7 < z.std() < 1.4


@pytest.mark.parametrize("seed", [0, 4, 17, 57])
def test_fit_is_not_trapped_at_a_correlation_of_one(seed):
    """The drift has lam (1 - rho^2), so a ridge leads to rho = -1 and an infinite lam."""
    model = filtered_heston(oracles.heston_path(TRUTH, 2000, seed)[:, 0], dt=DT)
    assert model.fit().llf > model.fit(start_params=TRUTH).llf - 0.01


def test_a_maximum_at_a_correlation_of_one_is_reported_as_a_bound():
    model = filtered_heston(oracles.heston_path(TRUTH, 2000, seed=41)[:, 0], dt=DT)
    with pytest.warns(EstimationWarning) as caught:
        results = model.fit()
    assert results.mle_retvals["converged"]
    assert any("bound rho" in str(warning.message) for warning in caught)


def test_residuals_are_standard(results, path):
    assert results.std_resid.index.equals(path.index[1:])
    assert_allclose(results.fittedvalues + results.resid, path["close"][1:])
    assert results.std_resid.mean() == pytest.approx(0, abs=0.07)
    assert results.std_resid.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("money", "time"), [(1e-6, 1), (1, 252), (1e6, 1e-3)])
def test_units_do_not_matter(results, path, money, time):
    scaled = filtered_heston(path["close"].to_numpy() * money, dt=DT * time).fit()
    assert scaled.llf + scaled.nobs * np.log(money) == pytest.approx(results.llf, abs=1e-3)
    params = scaled.params * [time, time, time, 1, 1, 1]
    assert_allclose(((params - results.params) / results.bse)[:5], 0, atol=0.02)


def test_sp500():
    results = filtered_heston(sp500.load()["Adj Close"]).fit()
    # The particle filter of studies/several_states.py prefers this rho to any from -0.77 to -0.67.
    errors = results.params[:4] - [6.3, 0.035, 0.6, -0.85]
    assert (abs(errors) < [0.6, 0.003, 0.05, 0.03]).all()
    assert np.sqrt(results.states.filtered["variance"]).corr(vix.load()["vix"]) > 0.88


def test_bootstrap(results):
    bootstrap = results.bootstrap(reps=12, rng=0, n_jobs=1)
    assert_allclose(np.log(bootstrap.bse[:3] / results.bse[:3]), 0, atol=np.log(2.5))
    assert_array_equal(results.bootstrap(reps=12, rng=0, n_jobs=2).params, bootstrap.params)


def test_bootstrap_compare_rejects_gbm(results, path):
    gbm = GBM(path["close"], dt=DT).fit()
    comparison = gbm.bootstrap_compare(results, reps=9, rng=0, n_jobs=1)
    assert comparison.statistic == pytest.approx(results.llf - gbm.llf)
    assert comparison.pvalue == pytest.approx(1 / 10)
    assert comparison.reverse_pvalue > 1 / 10


def test_monte_carlo_hides_the_variance():
    def spread(**options):
        model = Heston(dt=DT, **options)
        table = model.monte_carlo(TRUTH, 2000, x0=[100, 0.1], reps=10, rng=0, n_jobs=1).table
        assert not table["failed"].any()
        return table.loc["sigma", "rmse"]

    assert spread() < 0.01 < spread(observed=["price"], approx="filter") < 0.12


def test_paths_continue_from_the_filtered_variance(results, path):
    first = results.simulate(1, repetitions=5000, anchor="end", rng=0).iloc[0]
    mean, cov = results.states.filtered.iloc[-1], results.states.filtered_cov.iloc[-1]
    assert first["price"].mean() == pytest.approx(path["close"].iloc[-1], rel=0.003)
    assert first["variance"].mean() == pytest.approx(mean["variance"], rel=0.02)
    assert first["variance"].std() == pytest.approx(np.sqrt(cov["variance"]), rel=0.08)


def test_saving_and_loading(results, tmp_path):
    results.save(tmp_path / "heston.pickle")
    for loaded in [
        SDEResults.load(tmp_path / "heston.pickle"),
        pickle.loads(pickle.dumps(results)),
    ]:
        assert str(loaded.summary()) == str(results.summary())
        pd.testing.assert_frame_equal(loaded.states.smoothed, results.states.smoothed)
        pd.testing.assert_frame_equal(loaded.simulate(5, rng=0), results.simulate(5, rng=0))


@pytest.mark.parametrize("which", ["filtered", "smoothed"])
def test_plot_states_draws_the_estimate_inside_a_positive_band(results, which):
    figure = results.plot_states(which)
    figure.canvas.draw()
    axes, mean = figure.axes[-1], getattr(results.states, which)["variance"]
    assert_allclose(axes.lines[0].get_ydata(), mean)
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert 0 < band.min() < mean.min() < mean.max() < band.max()
    pyplot.close(figure)


def test_example(tmp_path, monkeypatch, capsys):
    picture = tmp_path / "heston.png"
    monkeypatch.setattr(sys, "argv", ["heston.py", str(picture), "--reps=2"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "heston.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert output.count("Heston Results") == 2
    assert "Bootstrap Model Comparison" in output
    assert pyplot.imread(picture).std() > 0
