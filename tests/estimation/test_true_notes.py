"""A note is true of its fit, or absent."""

from math import inf

import numpy as np
import pytest

from sdemodels import CIR, Logistic, SDEModel, Vasicek
from sdemodels.prediction.derived import quantities
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
SHORT = oracles.vasicek_path([1, 4, 1], 4, [1 / 12] * 120, seed=0)


class Trending(SDEModel):
    drift, diffusion = "kappa * (mu + b * t - x)", "sigma"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "b": (-inf, inf), "sigma": (0, inf)}


def states_a_bias(results):
    return "overestimated" in str(results.summary())


def test_the_bias_is_stated_only_around_a_still_mean():
    assert states_a_bias(Vasicek(SHORT, dt=1 / 12).fit())
    assert not states_a_bias(Trending(SHORT, dt=1 / 12).fit())


@pytest.mark.filterwarnings("ignore::sdemodels.ConvergenceWarning")
def test_no_bias_is_stated_for_a_state_without_noise():
    class Absorbed(SDEModel):
        states, drift, diffusion = ("x", "y"), ("0", "-k * y"), (("sigma",), ("0",))
        parameters = {"k": (0, inf), "sigma": (0, inf)}

    decay = np.exp(-np.arange(121) / 12) + 0.01 * np.random.default_rng(0).standard_normal(121)
    model = Absorbed(np.column_stack([SHORT, decay]), dt=1 / 12, noise=True)
    assert not states_a_bias(model.fit())


def test_only_a_square_root_state_has_a_feller_ratio():
    def names(model):
        return [quantity.kind for quantity in quantities(model.spec, np.ones(3))]

    assert "feller_ratio" in names(CIR)
    assert "feller_ratio" not in names(Logistic)


@pytest.mark.parametrize(
    ("steps", "fixed"), [([0.02, 5.0] * 300, {}), ([2.5] * 600, {"sigma": 1})], ids=["gaps", "held"]
)
def test_a_rate_that_is_recovered_is_not_called_unidentified(steps, fixed):
    path = oracles.vasicek_path([6, 4, 1], 4, steps, seed=0)
    results = Vasicek(path, dt=steps).fit(fixed=fixed)
    assert results.params[0] == pytest.approx(6, rel=0.25)
    assert not results.notes


def test_a_corrected_fit_says_that_earlier_notes_are_of_other_estimates():
    path = oracles.euler_path(lambda x: 0.3 * x, lambda x: 0.1, 1.0, 0.05, 60, seed=0)
    corrected = Vasicek(path, dt=0.05).fit().bias_corrected(rng=0, reps=20)
    assert corrected.notes[0].startswith("Before the correction: The sample trends")
