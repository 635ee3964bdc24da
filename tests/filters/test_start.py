"""Where a filter starts: from the form of the equation, however its states are written."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from statsmodels.datasets import co2

from sdemodels import SDEModel, TwoFactorVasicek, Vasicek
from tests import oracles_several_states as oracles

STEPS = np.random.default_rng(0).uniform(0.2, 0.9, 39)


def declare(states, drift, diffusion, positive, free=""):
    bounds = dict.fromkeys(positive.split(), (0, inf)) | dict.fromkeys(free.split(), (-inf, inf))
    body = {"drift": drift, "diffusion": diffusion, "parameters": bounds}
    return type("Model", (SDEModel,), {"states": tuple(states.split()), **body})


def held_at(model, params):
    return model.fit(fixed=dict(zip(model.param_names, params, strict=True)))


def system(slope, loadings):
    return np.zeros(len(slope)), np.array(slope, dtype=float), np.array(loadings, dtype=float)


Trend = declare("level slope", ("slope", "0"), (("0",), ("sigma",)), "sigma")
Oscillator = declare("x v", ("v", "-w^2 * x"), (("0",), ("sigma",)), "w sigma")
Oral = declare("c gut", ("ka * gut - ke * c", "-ka * gut"), (("s",), ("0",)), "ka ke s")
Cubic = declare("x v a", ("v", "a", "0"), (("0",), ("0",), ("sigma",)), "sigma")
Explosive = declare("x v", ("v", "g * x"), (("s", "0"), ("0", "s")), "s", "g")

#: A model, its parameters and its matrices. All its hidden states are unknown.
UNKNOWN = {
    "trend": (Trend, [0.3], system([[0, 1], [0, 0]], [[0], [0.3]])),
    "undamped": (Oscillator, [1.2, 0.3], system([[0, 1], [-1.44, 0]], [[0], [0.3]])),
    "dose": (Oral, [1.5, 0.1, 0.2], system([[-0.1, 1.5], [0, -1.5]], [[0.2], [0]])),
    "equal rates": (Oral, [0.4, 0.4, 0.2], system([[-0.4, 0.4], [0, -0.4]], [[0.2], [0]])),
    "two unknown": (Cubic, [0.1], system(np.eye(3, k=1), [[0], [0], [0.1]])),
    "explosive": (Explosive, [0.3, 0.02], system([[0, 1], [0.02, 0]], 0.3 * np.eye(2))),
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_unknown_states_give_the_likelihood_of_contrasts(name):
    (declared, params, matrices), noise = UNKNOWN[name], 0.25
    size = len(declared.states)
    data = oracles.linear_path(matrices, [1, 5, 1][:size], STEPS, seed=1)[:, 0]
    data += noise * np.random.default_rng(2).standard_normal(len(data))
    seen, hidden = np.eye(size)[0], np.eye(size)[:, 1:]
    loglike, means, variances = oracles.contrasts(
        matrices, data, [0], STEPS, noise, data[0] * seen, noise**2 * np.diag(seen), hidden
    )

    model, params = declared(data, dt=STEPS, noise=True), np.array([*params, noise])
    results = held_at(model, params)
    assert results.llf == pytest.approx(loglike, abs=1e-7)
    assert_allclose(results.states.smoothed, means, atol=1e-7)
    smoothed = results.states.smoothed_cov.to_numpy().reshape(-1, size, size)
    assert_allclose(smoothed.diagonal(0, 1, 2), variances, rtol=1e-6, atol=1e-8)
    assert_allclose(model.score_obs(params), oracles.numerical_scores(model, params), 1e-5, 1e-6)

    # Nothing is claimed about a state, or forecast from it, until the rows determine it.
    assert results.states.filtered.isna().sum().tolist() == [0] + [size - 1] * (size - 1)
    assert np.isnan(results.pit).tolist() == [True] * (size - 1) + [False] * (len(data) - size)


def test_a_column_that_starts_late_is_unknown_until_then():
    pair = declare("a b", ("0", "0"), (("s", "0"), ("c", "s")), "s", "c")
    matrices = system(np.zeros((2, 2)), [[0.5, 0], [0.3, 0.5]])
    data = oracles.linear_path(matrices, [3, 700], STEPS, seed=3)
    data[:7, 1] = np.nan
    loglike, means, _ = oracles.contrasts(
        matrices, data, [0, 1], STEPS, [0, 0], [3, 0], np.zeros((2, 2)), [[0], [1]]
    )
    results = held_at(pair(data, dt=STEPS), [0.5, 0.3])
    assert results.llf == pytest.approx(loglike, abs=1e-8)
    assert_allclose(results.states.smoothed, means, atol=1e-8)
    assert np.isnan(np.asarray(results.fittedvalues)[:, 1]).sum() == 7


#: One model each, written in several sets of hidden states.
REWRITTEN = {
    "a gap about a random walk": (
        [1.5, 0.3, 0.15],
        declare("p m", ("-k * (p - m)", "0"), (("s", "nu"), ("0", "nu")), "k s nu"),
        declare("p g", ("-k * g", "-k * g"), (("s", "nu"), ("s", "0")), "k s nu"),
        declare("p u", ("k * (u - 3 * p)", "2 * k * (u - 3 * p)"),
                (("s", "nu"), ("2 * s", "3 * nu")), "k s nu"),
    ),
    "a trend in other units": (
        [0.3],
        declare("x u", ("100 * u / 12", "0"), (("0",), ("sigma",)), "sigma"),
        declare("x u", ("(100 * u - x) / 12", "(u - x / 100) / 12"), (("0",), ("sigma",)), "sigma"),
    ),
    "a dose": (
        [1.5, 0.1, 0.2],
        Oral,
        declare("c total", ("ka * (total - c) - ke * c", "-ke * c"), (("s",), ("s",)), "ka ke s"),
        declare("c inflow", ("inflow - ke * c", "-ka * inflow"), (("s",), ("0",)), "ka ke s"),
    ),
    "a trend beside a cycle": (
        [0.8, 0.3, 0.1],
        declare("y b c", ("b - k * c", "0", "-k * c"),
                (("s", "0"), ("0", "nu"), ("s", "0")), "k s nu"),
        declare("y b level", ("b - k * (y - level)", "0", "b"),
                (("s", "0"), ("0", "nu"), ("0", "0")), "k s nu"),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", REWRITTEN)
def test_the_likelihood_does_not_depend_on_how_the_states_are_written(name):
    params, first, *others = REWRITTEN[name]
    data = 4 + 0.3 * np.random.default_rng(4).standard_normal(40).cumsum()
    expected = first(data, dt=STEPS, noise=True).loglikeobs([*params, 0.2])
    for other in others:
        found = other(data, dt=STEPS, noise=True).loglikeobs([*params, 0.2])
        assert_allclose(found, expected, atol=1e-8)


def test_the_likelihood_has_no_cliff():
    data = 4 + 0.3 * np.random.default_rng(5).standard_normal(40)
    noisy = Vasicek(data, dt=1, noise=True)
    assert np.ptp([noisy.loglike([0.14, 4, sigma, 0.6]) for sigma in (1e-9, 1e-170, 0)]) < 1e-9

    hidden = TwoFactorVasicek(data, dt=1)
    assert np.ptp([hidden.loglike([1, 0.3, 4, 0.4, nu]) for nu in (1e-9, 1e-170, 0)]) < 1e-9
    assert np.ptp([hidden.loglike([kappa, 0.3, 4, 0.4, 0.2]) for kappa in (1e-9, 0)]) < 1e-6

    drift, diffusion = ("k * (4 - r)", "eta * (-2 - h)"), (("exp(h / 2)", "0"), ("0", "nu"))
    volatile = declare("r h", drift, diffusion, "nu", "k eta")(data, dt=0.1)
    assert np.ptp([volatile.loglike([0.5, k, 2]) for k in (-1e-9, 0, 1e-9)]) < 1e-6
    assert np.ptp([volatile.loglike([0.5, 1, eta]) for eta in (-1e-9, 0, 1e-9)]) < 1e-6


def test_a_noisy_series_may_start_far_from_equilibrium():
    matrices = np.array([2.0]), np.array([[-0.1]]), np.array([[0.1]])
    path = oracles.linear_path(matrices, [80], np.ones(99), seed=0)[:, 0]
    results = Vasicek(path + 0.5 * np.random.default_rng(1).standard_normal(100), dt=1, noise=True)
    kappa, mu, sigma, noise = results.fit().params
    assert_allclose([kappa, mu, noise], [0.1, 20, 0.5], rtol=0.15)
    assert sigma < 0.25


def test_absorption_is_told_from_elimination():
    hours = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
    matrices, rng = system([[-0.09, 1.5], [0, -1.5]], [[0.2], [0]]), np.random.default_rng(0)
    paths = [
        oracles.linear_path(matrices, [0, 10], np.diff(hours), seed)[:, 0] for seed in range(12)
    ]
    data = np.ravel(paths) + 0.3 * rng.standard_normal(12 * 11)
    steps, subjects = np.tile([*np.diff(hours), 1], 12)[:-1], np.repeat(range(12), 11)
    results = Oral(data, dt=steps, groups=subjects, noise=True).fit()
    assert (abs(results.params - [1.5, 0.09, 0.2, 0.3]) < 3 * results.bse).all()
    assert (results.bse < [0.2, 0.02, 0.1, 0.1]).all()


def test_paths_and_diagnostics_of_a_trend():
    annual = co2.load_pandas().data["co2"].resample("YS").mean()
    results = Trend(annual, noise=True).fit()
    paths = results.simulate(repetitions=400, rng=0)
    slopes = pd.DataFrame(paths["slope"])
    assert_allclose(slopes.iloc[0], results.states.smoothed["slope"].iloc[0])
    assert np.isfinite(results.test_serial_correlation()).all(axis=None)
    assert np.isfinite(results.get_forecast(5).conf_int()).all(axis=None)


def test_a_limit_cycle_that_starts_on_its_unstable_branch():
    drift = ("tau * (x - x^3 / 3 + y)", "(a - x) / tau")
    neuron = declare("x y", drift, (("s", "0"), ("0", "s")), "tau s", "a")
    rng, x, y, path = np.random.default_rng(0), 0.0, 1.0, [0.0]
    for u, v in 0.1 * 2e-3**0.5 * rng.standard_normal((15000, 2)):
        x, y = x + 6e-3 * (x - x**3 / 3 + y) + u, y + 2e-3 * (1.05 - x) / 3 + v
        path.append(x)
    results = neuron(path[::50] + 0.1 * rng.standard_normal(301), dt=0.1, noise=True).fit()
    assert (abs(results.params - [3, 0.1, 1.05, 0.1]) < 3 * results.bse).all()
    assert results.bse[0] < 0.3


def test_an_unknown_slope_beside_a_hidden_volatility():
    drift, diffusion = ("b", "0", "-h"), (("exp(h / 2)", "0"), ("0", "0"), ("0", "nu"))
    declared = declare("x b h", drift, diffusion, "nu")
    data = 0.7 * np.random.default_rng(6).standard_normal(40).cumsum()
    plain = declared(data, dt=0.5).loglikeobs([1e-4])
    # Without noise in the volatility, each step is normal about the mean of those before it.
    steps, counts = np.diff(data), np.arange(1, 39)
    law = stats.norm(steps.cumsum()[:-1] / counts, np.sqrt(0.5 * (1 + 1 / counts)))
    assert_allclose(plain, [0, *law.logpdf(steps[1:])], atol=1e-6)
    tilted = declared(data + 50 * np.arange(40), dt=0.5)
    assert tilted.loglike([0.8]) == pytest.approx(declared(data, dt=0.5).loglike([0.8]), abs=1e-7)


@pytest.mark.parametrize("gap", [10, 1e6])
def test_any_gap_leaves_the_stationary_law(gap):
    kappa, eta, mu, sigma, nu = params = [30, 5, 4, 2, 1]

    def spectrum(w):
        return (sigma**2 + (kappa * nu) ** 2 / (eta**2 + w**2)) / (kappa**2 + w**2) / np.pi

    law = stats.norm(mu, np.sqrt(integrate.quad(spectrum, 0, inf, epsabs=1e-13)[0]))
    data, steps = 4 + 0.3 * np.random.default_rng(7).standard_normal(40), STEPS / 100
    steps[20] = gap
    found = TwoFactorVasicek(data, dt=steps).loglikeobs(params)[20]
    assert found == pytest.approx(law.logpdf(data[21]), abs=1e-9)


def test_likelihoods_with_different_unknown_directions_are_not_compared():
    data = 4 + 0.3 * np.random.default_rng(8).standard_normal(40).cumsum()
    trend = held_at(Trend(data, dt=1, noise=True), [0.1, 0.2])
    assert "1 unknown direction; marginal likelihood" in str(trend.summary())
    with pytest.raises(ValueError, match="not comparable"):
        trend.bootstrap_compare(held_at(Vasicek(data, dt=1), [0.1, 4, 0.3]), reps=19)
