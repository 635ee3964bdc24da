"""Forecasts that have a closed form, at the edges of where they do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from sdemodels.laws.square_root import SquareRoot
from tests.oracles_forward import declare


def test_a_gaussian_equation_in_t_has_an_exact_fit_and_forecast():
    model = declare("k * (a * sin(2 * pi * t) - x)", "s * (2 + cos(t))", "k s", "a")
    path = model(dt=0.1).simulate([2, 0.3, 1], 201, x0=0, rng=0)
    results = model(path, dt=0.1).fit()
    k, s, a = results.params

    def rates(t, m):
        return k * (a * np.sin(2 * np.pi * t) - m[0]), (s * (2 + np.cos(t))) ** 2 - 2 * k * m[1]

    times, options = 20 + 0.1 * np.arange(1, 31), {"rtol": 1e-11, "atol": 1e-12}
    mean, variance = integrate.solve_ivp(
        rates, (20, 23.1), [path[-1], 0], t_eval=times, **options
    ).y
    assert results.approx.name == "exact"
    expected = stats.norm(mean, np.sqrt(variance)).ppf(0.01)
    assert_allclose(results.get_forecast(30).quantile(0.01), expected, atol=1e-7)


def test_a_hidden_state_in_t_forecasts_as_its_paths_do():
    drifts, noise = ("k * (m - x)", "sin(t) - m"), (("s", "0"), ("0", "0.5"))
    model = declare(drifts, noise, "k s", states=("x", "m"))
    path = model(dt=0.5).simulate([2, 0.3], 100, x0=[0, 0], rng=0)[:, 0]
    results = model(path, dt=0.5).fit()
    ends = results.simulate(4, anchor="end", repetitions=5000, rng=0)[-1, 0]
    assert results.approx.name == "exact"
    assert np.mean(ends < results.get_forecast(4).quantile(0.2)[-1]) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("probability", [0.001, 0.025, 0.1, 0.5, 0.975])
def test_quantiles_at_a_tiny_feller_ratio(probability):
    law = SquareRoot(
        0.0025, -0.5, 1.0, 0.0, 1, np.logspace(-6, 0, 13)[:, None], np.logspace(-2, 1, 7)
    )
    found = law.quantile(probability)
    underflows = found < 1e-290
    assert (law.cdf(found + 1e-290)[underflows] >= probability).all()
    assert_allclose(law.cdf(found)[~underflows], probability, rtol=1e-6)
