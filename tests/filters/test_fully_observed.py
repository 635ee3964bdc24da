"""Transition densities when every state is observed, and how columns find their states."""

from itertools import pairwise
from math import inf

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import integrate, stats

from sdemodels import BivariateFeller, Heston, LogVariance, SDEModel, TransitionApprox
from tests import oracles_several_states as oracles

FELLER = np.array([-0.7, 0.3, 0.4, -0.8, 0.56, 0.64])
HESTON = np.array([3, 0.1, 0.25, -0.8, 4, 0.03])
POSITIVE = np.random.default_rng(0).uniform(0.8, 2, (30, 2))


class ThreeSources(SDEModel):
    states = ("u", "v")
    drift = ("-a * u + w * v", "-w * u - a * v + 1")
    diffusion = (("s", "0", "c"), ("0", "2 * s", "c"))
    parameters = {"a": (0, inf), "w": (-inf, inf), "s": (0, inf), "c": (0, inf)}


class StudentT5(TransitionApprox):
    def logpdf(self, sde, x, y, dt):
        shape, error = sde.covariance * dt, y - x - sde.drift * dt
        distance = (error.T * shape.inv() * error)[0]
        return (
            -sympy.log(2 * sympy.pi)
            - sympy.log(shape.det()) / 2
            - 3.5 * sympy.log(1 + distance / 5)
        )


def assert_density(model, params, expected, atol=1e-9):
    assert_allclose(model.loglikeobs(params), expected, rtol=1e-10, atol=atol)
    scores = oracles.numerical_scores(model, params)
    assert_allclose(model.score_obs(params), scores, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("dt", [1 / 12, 20.0])
@pytest.mark.parametrize(
    "params",
    [FELLER, [-0.5, 0.3, 0, -0.5, 0.5, 0.6], [-0.3, 0.3, 0.3, -0.3, 0.5, 0.6]],
    ids=["ordinary", "defective drift", "singular drift"],
)
def test_affine_qml_is_the_matrix_exponential(params, dt):
    system = oracles.feller_system(params)
    expected = oracles.gaussian_logpdfs(POSITIVE, lambda x: oracles.affine_moments(*system, x, dt))
    model = BivariateFeller(POSITIVE, dt=dt)
    assert_allclose(model.loglikeobs(params), expected, rtol=1e-10, atol=1e-9)
    assert_allclose(model.logpdf(params, POSITIVE[1:], POSITIVE[:-1]), expected, 1e-10, 1e-9)


def test_heston_density_is_that_of_the_levels():
    data, system = oracles.heston_path(HESTON, 40, seed=0), oracles.heston_system(HESTON)
    path = np.column_stack([np.log(data[:, 0]), data[:, 1]])
    expected = oracles.gaussian_logpdfs(path, lambda x: oracles.affine_moments(*system, x, 1 / 252))
    assert_density(Heston(data, dt=1 / 252), HESTON, expected - path[1:, 0])


def test_more_sources_than_states():
    a, w, s, c = params = np.array([0.5, 3.0, 0.4, 0.6])
    system = np.array([0, 1]), np.array([[-a, w], [-w, -a]]), np.array([[s, 0, c], [0, 2 * s, c]])
    path = oracles.linear_path(system, [0, 0], [0.7] * 300, seed=0)
    intercept, transition, cov = oracles.linear_step(*system, 0.7)
    expected = oracles.gaussian_logpdfs(path, lambda x: (intercept + transition @ x, cov))
    assert_density(ThreeSources(path, dt=0.7, approx="exact"), params, expected)

    ends = ThreeSources(dt=0.7).simulate(params, 2, x0=[1, 2], repetitions=20_000, rng=0)[1]
    white = np.linalg.solve(np.linalg.cholesky(cov), (ends.T - intercept - transition @ [1, 2]).T)
    assert_allclose(white.mean(axis=1), 0, atol=0.03)
    assert_allclose(np.cov(white), np.eye(2), atol=0.04)


def test_non_affine_qml_solves_the_moment_equations():
    """With h Gaussian, every expectation in the moment equations has a closed form."""
    kappa, theta, sigma, rho, mu = params = np.array([4, -3, 1.5, -0.6, 0.1])

    def rates(_, moments):
        _, h, _, xh, hh = moments
        variance, volatility = np.exp(h + hh / 2), np.exp(h / 2 + hh / 8)
        return [
            mu - variance / 2,
            kappa * (theta - h),
            variance * (1 - xh),
            rho * sigma * volatility - kappa * xh - variance * hh / 2,
            sigma**2 - 2 * kappa * hh,
        ]

    def moments(x):
        end = integrate.solve_ivp(rates, (0, 1 / 52), [*x, 0, 0, 0], rtol=1e-11, atol=1e-14).y[
            :, -1
        ]
        return end[:2], end[[[2, 3], [3, 4]],]

    path = np.random.default_rng(0).normal([0, -3], [0.02, 0.15], (30, 2))
    data = np.column_stack([np.exp(path[:, 0]), path[:, 1]])
    expected = oracles.gaussian_logpdfs(path, moments) - path[1:, 0]
    # The number of steps is chosen for an error that does not matter to the likelihood.
    assert_density(LogVariance(data, dt=1 / 52), params, expected, atol=1e-3)


def euler_moments(x, dt=1 / 12):
    level, slope, _ = oracles.feller_system(FELLER)
    return x + (level + slope @ x) * dt, np.diag(x) * dt


def test_euler():
    expected = oracles.gaussian_logpdfs(POSITIVE, euler_moments)
    assert_density(BivariateFeller(POSITIVE, dt=1 / 12, approx="euler"), FELLER, expected)


def test_users_strategy():
    pairs = pairwise(POSITIVE)
    expected = [stats.multivariate_t(*euler_moments(x), df=5).logpdf(y) for x, y in pairs]
    assert_density(BivariateFeller(POSITIVE, dt=1 / 12, approx=StudentT5()), FELLER, expected)


def test_columns_find_their_states():
    data = oracles.heston_path(HESTON, 500, seed=0)
    frame = pd.DataFrame(data, columns=["price", "variance"])
    expected = Heston(data, dt=1 / 252).fit()
    for model in [
        Heston(frame[["variance", "price"]], dt=1 / 252),
        Heston(frame[["variance", "price"]].rename(columns={"price": "close"}), dt=1 / 252),
        Heston(data[:, ::-1], dt=1 / 252, observed=["variance", "price"]),
    ]:
        results = model.fit()
        assert_allclose(results.params, expected.params, rtol=1e-6)
        assert_allclose(results.resid, expected.resid[:, ::-1], atol=1e-6)
        assert_allclose(results.states.smoothed, data, rtol=1e-12)


def test_variance_alone_has_the_density_of_a_square_root_process():
    variance = oracles.heston_path(HESTON, 40, seed=0)[:, 1]
    system = np.array([0.3]), np.array([[-3.0]]), [[[0]], [[0.25**2]]]
    expected = oracles.gaussian_logpdfs(
        variance, lambda x: oracles.affine_moments(*system, x, 1 / 252)
    )
    for model in [
        Heston(variance, dt=1 / 252, observed=["variance"]),
        Heston(pd.Series(variance, name="variance"), dt=1 / 252),
    ]:
        assert_allclose(model.loglikeobs(HESTON), expected, rtol=0, atol=1e-8)
