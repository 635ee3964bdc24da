"""Square-root states that are seen with noise, or only now and then."""

import numpy as np
import pytest

from sdemodels import CIR, Heston
from tests.oracles import cir_path
from tests.oracles_several_states import heston_path


@pytest.mark.parametrize("lowest", [0.01, -0.001], ids=["positive", "one row below zero"])
def test_square_root_with_noise(lowest):
    truth = np.array([1, 0.05, 0.15, 0.005])
    path = cir_path(truth[:3], 0.05, [1 / 52] * 1000, seed=0)
    data = np.maximum(path + np.random.default_rng(0).normal(0, truth[3], len(path)), 0.001)
    data[data.argmin()] = lowest
    results = CIR(data, dt=1 / 52, noise=True).fit()
    assert (abs(results.params - truth) < 3.5 * results.bse).all()
    assert np.std(results.states.smoothed["x"] - path) < 0.7 * truth[3]


def test_heston_with_a_monthly_variance():
    truth = np.array([3, 0.1, 0.25, -0.8, 4, 0])
    path = heston_path(truth, 2000, seed=1)
    data = path.copy()
    data[np.arange(2000) % 21 != 3, 1] = np.nan
    results = Heston(data, dt=1 / 252).fit()
    assert (abs(results.params - truth) <= 3.5 * results.bse)[:5].all()
    assert np.corrcoef(results.states.smoothed["variance"], path[:, 1])[0, 1] > 0.97
