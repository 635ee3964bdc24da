"""The density, the paths and the forecasts follow one rule at a boundary."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import CKLS
from tests.oracles_forward import declare, solve_forward

Zone = declare("kappa * (mu - x)", "sigma", "kappa sigma", "mu", support=(0, 1))


def zone_law(params, near, dt):
    kappa, sigma, mu = params
    faces = np.linspace(0, 1, 1001)
    return solve_forward(lambda x: kappa * (mu - x), lambda x: sigma**2, faces, near, dt)


@pytest.mark.parametrize(("mu", "gamma"), [(0.3, 0.25), (0.05, 0.4), (0.3, 0.0), (0.3, -0.3)])
@pytest.mark.parametrize("dt", [0.25, 1.0])
def test_ckls_settles_into_its_speed_measure(mu, gamma, dt):
    logs, p = np.linspace(-200, 3, 100_001), 1 - 2 * gamma
    speed = np.exp(2 * (mu * np.exp(p * logs) / p - np.exp((p + 1) * logs) / (p + 1)) + p * logs)
    paths = CKLS(dt=dt).simulate([1, mu, 1, gamma], int(6 / dt), x0=mu, repetitions=3000, rng=0)
    levels = np.interp(np.log(paths[-1]), logs, speed.cumsum() / speed.sum())
    assert stats.kstest(levels, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("params", [(0.5, 0.6, 0.5), (2.0, 0.3, -1.0), (1.0, 2.0, 3.0)])
def test_a_wall_reflects_whichever_way_the_drift_points(params):
    law, model = zone_law(params, 0.1, 0.5), Zone(dt=0.5)
    ends = model.simulate(params, 2, x0=law.start, repetitions=10_000, rng=0)[1]
    assert stats.kstest(ends, law.cdf).pvalue > 1e-3
    y = np.quantile(ends, [0.1, 0.5, 0.999])
    assert_allclose(model.logpdf(params, y, law.start), law.logpdf(y), atol=1e-3)


@pytest.mark.parametrize("scheme", ["euler", "milstein"])
def test_named_schemes_reflect_too(scheme):
    law, options = zone_law((0.5, 0.6, 0.5), 0.1, 0.5), {"scheme": scheme, "substeps": 64}
    paths = Zone(dt=0.5).simulate((0.5, 0.6, 0.5), 2, x0=0.1, repetitions=5000, rng=0, **options)
    assert stats.kstest(paths[1], law.cdf).pvalue > 1e-3


def test_fitted_values_the_pit_and_forecasts_reflect():
    path = Zone(dt=0.1).simulate((1.0, 0.6, -0.3), 300, x0=0.1, rng=0)
    path[-2:] = 0.0505
    results = Zone(path, dt=0.1).fit()
    law = zone_law(results.params, 0.0505, 0.1)
    assert results.approx.name == "spectral"
    assert stats.kstest(results.pit, "uniform").pvalue > 1e-3
    assert results.pit[-1] == pytest.approx(law.cdf(0.0505), abs=1e-3)
    assert results.fittedvalues[-1] == pytest.approx(law.centres @ law.masses, abs=1e-4)
    assert results.forecast(1)[0] == pytest.approx(law.centres @ law.masses, abs=4e-3)


def test_a_reflected_brownian_motion_has_the_density_of_its_image():
    model, y = declare("0", "sigma", "sigma", support=(0, np.inf)), np.array([0.01, 0.5, 2.0])
    images = stats.norm.pdf(y, 0.2) + stats.norm.pdf(y, -0.2)
    assert_allclose(model(dt=1.0).logpdf([1.0], y, 0.2), np.log(images), atol=1e-9)


def test_one_of_several_states_reflects():
    support = {"x": (0, np.inf)}
    model = declare(
        ("-k", "x - y"), (("s", "0"), ("0", "s")), "k s", states=("x", "y"), support=support
    )
    paths = model(dt=1.0).simulate([1.0, 1.0], 8, x0=[0.5, 0.5], repetitions=2000, rng=0)
    assert stats.kstest(paths[-1, 0], stats.expon(scale=0.5).cdf).pvalue > 1e-3
    results = model(model(dt=0.01).simulate([1.0, 1.0], 300, x0=[2, 2], rng=0), dt=0.01).fit()
    assert results.approx.name == "qml"
    assert "quasi-maximum-likelihood" in results.notes[-1]


@pytest.mark.parametrize(
    ("diffusion", "walls"),
    [
        ("s * sqrt(sin(x))", []),
        ("s * sqrt(x)", [np.pi]),
        ("s * x^s", [np.pi]),
        ("s / x", [0, np.pi]),
    ],
)
def test_walls_are_where_the_diffusion_does_not_vanish(diffusion, walls):
    assert declare("1 - x", diffusion, "s", support=(0, np.pi)).spec.structure.walls == [walls]


def test_large_noise_keeps_its_law_between_boundaries_that_it_never_reaches():
    """The logit of this share is an Ornstein-Uhlenbeck process."""
    drift = "x * (1 - x) * (s^2 * (1 - 2 * x) / 2 - log(x / (1 - x)))"
    model = declare(drift, "s * x * (1 - x)", "s", support=(0, 1))(dt=0.5)
    ends = model.simulate([8], 3, x0=0.5, repetitions=5000, rng=0)[-1]
    law = stats.norm(scale=8 * np.sqrt(-np.expm1(-2) / 2))
    assert stats.kstest(np.log(ends / (1 - ends)), law.cdf).pvalue > 1e-3


def test_a_square_root_that_reaches_zero_keeps_its_law_close_to_it():
    ends = CKLS(dt=1).simulate([1, 1, 5, 0.5], 2, x0=1, repetitions=10_000, rng=0)[-1]
    scale = -25 * np.expm1(-1) / 4
    assert stats.kstest(ends / scale, stats.ncx2(4 / 25, np.exp(-1) / scale).cdf).pvalue > 1e-3


@pytest.mark.parametrize("sigma", [30, 100, 1e4])
def test_a_step_that_crosses_a_zone_many_times_ends_anywhere_in_it(sigma):
    densities = Zone(dt=0.1).logpdf([1, sigma, 0.5], [0.01, 0.4, 0.9], 0.7)
    assert_allclose(densities, 0, atol=5e-4)
