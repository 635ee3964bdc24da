"""Models with several states, observed or hidden, beside what a statsmodels user would write."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import linalg
from statsmodels.base.model import GenericLikelihoodModel
from statsmodels.tsa.statespace.mlemodel import MLEModel

import sdemodels
from benchmarks.grid import heston_prices
from benchmarks.measure import peak_bytes, race, seconds
from benchmarks.table import faster, size, within

FELLER = np.array([-0.7, 0.3, 0.4, -0.8, 0.56, 0.64])
TWO_FACTOR = np.array([2.0, 0.3, 5.0, 0.8, 0.6])
MONTH, DAY = 1 / 12, 1 / 252

# Thirty parameters: every state is in every drift, and has its own square-root volatility.
FIVE_STATES = """
from math import inf
import numpy as np
from sdemodels import SDEModel

five = range(5)

class Five(SDEModel):
    states = tuple(f"x{i}" for i in five)
    drift = tuple(f"a{i}" + "".join(f" + k{i}{j} * x{j}" for j in five) for i in five)
    diffusion = tuple(tuple(f"sqrt(x{i})" if i == j else "0" for j in five) for i in five)
    parameters = dict.fromkeys(
        [f"k{i}{j}" for i in five for j in five] + [f"a{i}" for i in five], (-inf, inf)
    )
    support = dict.fromkeys(states, (0, inf))

rng, path = np.random.default_rng(0), [np.full(5, 4.0)]
for _ in range(2000):
    x = path[-1]
    path.append(abs(x + (4 + 0.3 * x.sum() - 2.5 * x) / 12 + rng.normal(0, np.sqrt(x / 12))))
results = Five(np.array(path), dt=1 / 12).fit()
assert results.mle_retvals["converged"] and np.nanmax(results.bse) < inf
"""


class NumPyFeller(GenericLikelihoodModel):
    """One matrix exponential gives every row's mean and covariance."""

    def loglikeobs(self, params: np.ndarray) -> np.ndarray:
        k11, k12, k21, k22, a1, a2 = params
        generator = [  # of 1, m1, m2, P11, P12 and P22
            [0, 0, 0, 0, 0, 0],
            [a1, k11, k12, 0, 0, 0],
            [a2, k21, k22, 0, 0, 0],
            [0, 1, 0, 2 * k11, 2 * k12, 0],
            [0, 0, 0, k21, k11 + k22, k12],
            [0, 0, 1, 0, 2 * k21, 2 * k22],
        ]
        flow, path = linalg.expm(np.array(generator) * MONTH), self.endog.T
        m1, m2, p11, p12, p22 = flow[1:, :1] + flow[1:, 1:3] @ path[:, :-1]
        e1, e2, det = path[0, 1:] - m1, path[1, 1:] - m2, p11 * p22 - p12**2
        distance = (p22 * e1**2 - 2 * p12 * e1 * e2 + p11 * e2**2) / det
        return -np.log(2 * np.pi) - (np.log(det) + distance) / 2


class KalmanTwoFactor(MLEModel):
    """The exact discrete form, with a likelihood that is conditional on the first row."""

    def __init__(self, endog: np.ndarray) -> None:
        super().__init__(endog, k_states=2, initialization="stationary", loglikelihood_burn=1)
        self["design"], self["selection"] = [[1.0, 0.0]], np.eye(2)

    def transform_params(self, unconstrained: np.ndarray) -> np.ndarray:
        return np.exp(unconstrained)

    def untransform_params(self, constrained: np.ndarray) -> np.ndarray:
        return np.log(constrained)

    def update(self, params: np.ndarray, **options: object) -> None:
        kappa, eta, mu, sigma, nu = super().update(params, **options)
        slope = np.array([[-kappa, kappa], [0, -eta]])
        blocks = [[-slope, np.diag([sigma**2, nu**2])], [np.zeros((2, 2)), slope.T]]
        loan = linalg.expm(np.block(blocks) * MONTH)
        self["transition"] = transition = loan[2:, 2:].T
        self["state_cov"] = transition @ loan[:2, 2:]
        self["state_intercept"] = (mu * (1 - transition.sum(axis=1)))[:, None]


def fit(model: type, data: np.ndarray, dt: float) -> tuple:
    results = model(data, dt=dt).fit()
    return results.params, results.bse


def against(ours: partial, peer: partial) -> list[float]:
    """The times of two fits that must reach the same estimates."""
    params, bse = ours()
    np.testing.assert_allclose((peer()[0] - params) / bse, 0, atol=0.05)
    return race(ours, peer)


def bivariate_fit() -> Iterator[str]:
    """The peer has BFGS, which is faster than its default, and starts from the truth."""
    path = sdemodels.BivariateFeller(dt=MONTH).simulate(FELLER, 2000, rng=0)

    def in_numpy(method: str) -> tuple:
        model = NumPyFeller(path, extra_params_names=list("abcdef"))
        model.df_model, model.df_resid, model.k_extra = 6, len(path) - 6, 0
        results = model.fit(FELLER, method=method, maxiter=5000, disp=False)
        return results.params, results.bse

    ours = partial(fit, sdemodels.BivariateFeller, path, MONTH)
    work = "BivariateFeller fit, 2,000 rows; NumPy on `GenericLikelihoodModel`"
    yield faster(f"{work}, BFGS", *against(ours, partial(in_numpy, "bfgs")), at_least=30)
    yield faster(f"{work}, its default", *race(ours, partial(in_numpy, "nm")), at_least=30)


def hidden_linear_fit() -> Iterator[str]:
    """The peer starts from the truth, and does not smooth."""
    rates = sdemodels.TwoFactorVasicek(dt=MONTH).simulate(TWO_FACTOR, 2000, rng=0)[:, 0].copy()

    def in_statsmodels() -> tuple:
        model = KalmanTwoFactor(rates)
        results = model.filter(model.fit(TWO_FACTOR, disp=False, return_params=True))
        return results.params, results.bse

    times = against(partial(fit, sdemodels.TwoFactorVasicek, rates, MONTH), partial(in_statsmodels))
    yield faster("TwoFactorVasicek fit, 2,000 rates; `MLEModel`", *times, at_least=5)


def filter_scaling(few: int = 10_000, many: int = 100_000) -> Iterator[str]:
    def fit_and_smooth(prices: np.ndarray) -> object:
        return sdemodels.Heston(prices, dt=DAY, approx="filter").fit().states.smoothed

    long, short = (partial(fit_and_smooth, heston_prices(n)) for n in (many, few))
    work = f"Heston fit and smoothing, filter, a price of {many:,}; of {few:,}"
    times = race(long, short, rounds=2)
    yield within(work, times[0] / many, times[1] / few, at_most=1.5)
    peaks = peak_bytes(long) / many, peak_bytes(short) / few
    yield within(f"Peak memory of {work}", *peaks, at_most=1.5, show=size)


def five_state_compile() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as cache:
        command, env = [sys.executable, "-c", FIVE_STATES], os.environ | {"SDEMODELS_CACHE": cache}
        taken = seconds(partial(subprocess.run, command, env=env, check=True))
    work = "First fit of a dense five-state affine model, from an empty cache; the budget"
    yield within(work, taken, 60, at_most=1)


BENCHMARKS = [bivariate_fit, hidden_linear_fit, filter_scaling, five_state_compile]
