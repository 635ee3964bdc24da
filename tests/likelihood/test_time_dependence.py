"""A seasonal mean, against the closed form of the Gaussian case and of its exponential."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sdemodels import SDEModel
from tests import oracles
from tests.disguises import ESTIMATE_TOLERANCE, LLF_TOLERANCE, distance

PARAMS = (2.0, 1.0, 0.8, 0.3)


class Seasonal(SDEModel):
    drift = "kappa * (mu + a * sin(2 * pi * t) - x)"
    diffusion = "sigma"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "a": (-inf, inf), "sigma": (0, inf)}


class ExpSeasonal(Seasonal):
    drift = "x * (kappa * (mu + a * sin(2 * pi * t) - log(x)) + sigma^2 / 2)"
    diffusion = "sigma * x"


def sample(dt, n, times=None):
    """A Gaussian path, and its true estimate."""
    rng, path = np.random.default_rng(0), [1.0]
    times = dt * np.arange(n) if times is None else times
    for t in times:
        mean, variance = oracles.seasonal_moments(PARAMS, path[-1], t, dt)
        path.append(rng.normal(mean, np.sqrt(variance)))
    path = np.array(path)

    def loglike(params):
        moments = oracles.seasonal_moments(params, path[:-1], times, dt)
        return oracles.normal_logpdf(path[1:], *moments, 0).sum()

    return path, oracles.maximum_likelihood(loglike, PARAMS)


def check(results, truth):
    estimates, llf = distance(results, truth)
    assert results.mle_retvals["converged"]
    assert estimates < ESTIMATE_TOLERANCE
    assert llf < LLF_TOLERANCE


@pytest.mark.parametrize("dt", [1 / 252, 1 / 12, 0.4])
def test_a_gaussian_fit_is_exact_at_any_step(dt):
    path, truth = sample(dt, 600)
    check(Seasonal(path, dt=dt).fit(), truth)


def test_seasons_follow_the_calendar():
    dates = pd.date_range("2000-04-01", periods=241, freq="MS")
    years = np.array(dates.year + (dates.day_of_year - 1) / (365 + dates.is_leap_year))
    path, truth = sample(1 / 12, 240, years[:-1])
    check(Seasonal(pd.Series(path, dates)).fit(), truth)


def test_fine_steps_reach_the_true_likelihood():
    path, truth = sample(1 / 252, 1000)
    results = ExpSeasonal(np.exp(path), dt=1 / 252).fit()
    assert results.approx.name == "ait-sahalia"
    check(results, truth._replace(llf=truth.llf - path[1:].sum()))


def test_coarse_steps_fall_back_on_true_moments():
    path, truth = sample(0.4, 300)
    results = ExpSeasonal(np.exp(path), dt=0.4).fit()
    assert results.approx.name == "qml"
    assert results.mle_retvals["converged"]
    assert distance(results, truth)[0] < 1
    with pytest.raises(ValueError, match=r"out of reach.*within a step"):
        results.approximation_error()


@pytest.mark.parametrize(("model", "back"), [(Seasonal, np.asarray), (ExpSeasonal, np.log)])
@pytest.mark.parametrize(("dt", "steps"), [(0.02, 20), (0.4, 3), (2.3, 1)])
def test_paths_have_the_true_law(model, back, dt, steps):
    ends = model(dt=dt).simulate(PARAMS, steps + 1, x0=1.5, repetitions=10_000, rng=0)[-1]
    mean, variance = oracles.seasonal_moments(PARAMS, back(1.5), 0, dt * steps)
    assert stats.kstest(back(ends), stats.norm(mean, np.sqrt(variance)).cdf).pvalue > 1e-3


def test_paths_from_the_end_go_on_in_season():
    path, _ = sample(0.1, 103)
    results = Seasonal(path, dt=0.1).fit()
    ends = results.simulate(2, anchor="end", repetitions=10_000, rng=0)[-1]
    mean, variance = oracles.seasonal_moments(results.params, path[-1], 10.3, 0.2)
    assert stats.kstest(ends, stats.norm(mean, np.sqrt(variance)).cdf).pvalue > 1e-3


def test_spectral_is_refused():
    with pytest.raises(ValueError, match=r"do not depend on t.*'auto'"):
        Seasonal(dt=1, approx="spectral")
