"""Columns that are curved in the states, or whose error depends on them."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from arch.data import sp500, vix
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import Heston, QuadratureFilter, Vasicek
from tests.filters.test_linear_observations import ORAL, Oral, subjects
from tests.oracles_observations import held_at, heston_vix_particles, on_a_grid
from tests.oracles_several_states import heston_path, numerical_scores

PARAMS, DT = [1.0, 2.0, 0.5], 0.25
DECAY, SD = np.exp(-DT), 0.5 / np.sqrt(2)
RNG = np.random.default_rng(0)
SHOCKS, ERRORS = RNG.standard_normal((2, 200))
X = 2 + SD * np.sqrt(1 - DECAY**2) * np.convolve(SHOCKS, DECAY ** np.arange(200))[:200]
GRID = np.linspace(0.1, 4, 1500)


def true_rows(data, law):
    transition = stats.norm.pdf(GRID, 2 + DECAY * (GRID[:, None] - 2), SD * np.sqrt(1 - DECAY**2))
    return on_a_grid(GRID, stats.norm.pdf(GRID, 2, SD), transition, data, law)


class Exponentiated(Vasicek):
    observations = {"y": "exp(3 * x)"}


def test_an_exact_curve_is_a_change_of_variables():
    x = X.copy()
    x[0], x[50] = 6.0, -1.0  # Newton's method must find these from afar.
    curved, plain = Exponentiated(np.exp(3 * x), dt=DT, approx="qml"), Vasicek(x, dt=DT)
    assert_allclose(curved.loglikeobs(PARAMS), plain.loglikeobs(PARAMS) - np.log(3) - 3 * x[1:])
    assert_allclose(curved.score(PARAMS), plain.score(PARAMS))
    results = held_at(curved, PARAMS)
    assert_allclose(results.pit, held_at(plain, PARAMS).pit, atol=1e-9)
    assert_allclose(results.states.smoothed["x"], x)
    with pytest.raises(ValueError, match="exact only if"):
        Exponentiated(np.exp(3 * x), dt=DT, approx="exact")


class Assay(Vasicek):
    parameters = Vasicek.parameters | {"s": (0, inf)}
    initial = "stationary"
    observations = {"y": "LogNormal(log(x), s)"}


class Proportional(Assay):
    observations = {"y": "Normal(x, s * x)"}


def test_a_noisy_curve_is_near_the_true_likelihood():
    data = X * np.exp(0.1 * ERRORS)
    densities, pit = true_rows(data, lambda x: stats.lognorm(0.1, scale=x))
    results = held_at(Assay(data, dt=DT, approx="qml"), [*PARAMS, 0.1])
    assert results.llf == pytest.approx(densities.sum(), abs=0.1)
    assert_allclose(results.pit, pit, atol=0.03)


def test_an_error_that_depends_on_the_state_has_its_expected_variance():
    data, mean, variance, densities = X * (1 + 0.1 * ERRORS), 2.0, SD**2, []
    for value in data:
        total = variance + 0.01 * (mean**2 + variance)
        densities.append(stats.norm.logpdf(value, mean, np.sqrt(total)))
        mean, variance = mean + variance / total * (value - mean), variance - variance**2 / total
        mean, variance = 2 + DECAY * (mean - 2), SD**2 + DECAY**2 * (variance - SD**2)
    assert_allclose(Proportional(data, dt=DT, approx="qml").loglikeobs([*PARAMS, 0.1]), densities)


class Logged(Oral):
    observations = {"measured": "LogNormal(log(conc), s)"}


def test_a_state_may_start_at_zero_under_a_logarithm():
    table = subjects(10, 0).query("hours < 20")
    model = Logged(table["measured"], times=table["hours"], groups=table["subject"], exog=table)
    results = model.fit(approx="qml")
    assert (abs(results.params - ORAL) < 3 * results.bse)[:4].all()
    assert results.pit.count() == results.nobs


class HestonVix(Heston):
    parameters = Heston.parameters | {"a": (-inf, inf), "b": (0, inf), "s": (0, inf)}
    observations = {"vix": "Normal(100 * sqrt(a + b * variance), s)"}


HESTON = [4.0, 0.04, 0.4, -0.7, 2.0, 0.0]


def with_vix(n, s, seed=0):
    price, variance = heston_path(HESTON, n, seed).T
    index = np.random.default_rng(seed).normal(100 * np.sqrt(0.005 + 0.9 * variance), s)
    return pd.DataFrame({"price": price, "vix": index})


@pytest.mark.parametrize("s", [0.0, 0.3, 1.0])
def test_heston_with_the_vix_matches_a_particle_filter(s):
    data, params = with_vix(100, s), np.array([*HESTON, 0.005, 0.9, s])
    model = HestonVix(data, dt=1 / 252, approx=QuadratureFilter(7))
    expected = heston_vix_particles(params, *data.to_numpy().T, particles=10_000 if s else 1)
    assert model.loglike(params) == pytest.approx(expected.sum(), abs=0.4)
    if s:
        assert_allclose(
            model.score_obs(params), numerical_scores(model, params), rtol=1e-3, atol=1e-4
        )


def test_the_vix_and_the_index_fit_from_automatic_starts():
    market = pd.DataFrame({"price": sp500.load()["Adj Close"], "vix": vix.load()["vix"]})
    model = HestonVix(market.dropna()["2018":], approx=QuadratureFilter(7))
    results, exact = model.fit(), model.fit(fixed={"r": 0, "s": 0})
    assert results.mle_retvals["converged"]
    assert exact.mle_retvals["converged"]
    assert results.llf > exact.llf - 1e-6
    assert exact.params["a"] < (market["vix"].min() / 100) ** 2
