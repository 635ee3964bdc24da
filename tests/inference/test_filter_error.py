"""The error of an approximate filter, as the grid and the particle filter measure it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdemodels import CIR, Heston, TwoFactorVasicek
from sdemodels.inference.filter_error import filter_error
from sdemodels.simulation.particles import ParticleFilter
from tests.oracles import cir_path
from tests.oracles_observations import held_at
from tests.oracles_several_states import heston_path


def test_particles_give_kalmans_likelihood_of_two_uncertain_states():
    params, rng = np.array([2.0, 0.5, 5.0, 1.0, 0.7, 0.2]), np.random.default_rng(0)
    rates = TwoFactorVasicek(dt=0.25).simulate(params[:5], 40, rng=1)[:, 0] + rng.normal(0, 0.2, 40)
    results = held_at(TwoFactorVasicek(rates, dt=0.25, noise=True), params)
    mean, cov = results.states.filtered.iloc[0], results.states.filtered_cov.iloc[:2]
    starts = rng.multivariate_normal(mean, cov, 10_000).T[None, :, None]
    data = results._fit.data
    particles = ParticleFilter(data.spec, params[None], data.path, data.timing)
    (found,) = particles.run(starts, particles.substeps(starts[0]), rng)
    assert found == pytest.approx(results.llf, abs=0.15)


def test_particles_and_the_grid_measure_the_same_error():
    states = cir_path([0.5, 0.04, 0.15], 0.04, np.full(119, 1 / 12), seed=1)
    values = states + 0.005 * np.random.default_rng(0).standard_normal(120)
    results = CIR(values, dt=1 / 12, noise=True).fit(approx="qml", cov_type="nonrobust")
    truth = results.model.fit(approx="grid", cov_type="nonrobust")
    by_grid = abs(results.params - truth.params) / results.bse
    assert_allclose(results.approximation_error(), by_grid * results.bse / truth.bse)
    assert "The likelihood is approximate" in " ".join(str(results.summary()).split())
    assert by_grid.max() > 0.15
    assert_allclose(filter_error(results._fit, np.random.default_rng(0)), by_grid, atol=0.15)


def test_it_says_why_it_cannot():
    class Implied(Heston):
        observations = {"vix": "100 * sqrt(variance)"}

    params = [3, 0.1, 0.25, -0.8, 4, 0]
    path = heston_path(params, 50, seed=0)
    path[:, 1] = 100 * np.sqrt(path[:, 1])
    results = held_at(Implied(pd.DataFrame(path, columns=["price", "vix"]), dt=1 / 252), params)
    with pytest.raises(ValueError, match="cannot be measured, as no particle meets a column"):
        results.approximation_error()
