"""Bridges, passage times, shortfalls and derived quantities with jumps, against NumPy's paths."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdemodels import CIRJumps, VasicekJumps

PARAMS = {"kappa": 2, "mu": 1, "sigma": 0.3, "intensity": 3, "jump_mean": 0.3, "jump_sd": 0.25}
STEP, LEVEL = 0.001, 1.45


@pytest.fixture(scope="module")
def results():
    return VasicekJumps([1.0, 1.4, 1.2, 1.1, 1.5, 1.3, 1.25, 0.9, 1.05, 1.0], dt=0.2).fit(
        fixed=PARAMS
    )


@pytest.fixture(scope="module")
def paths():
    """From 1: the values at the times 0.06 and 0.2, and the highest by each."""
    rng, x = np.random.default_rng(0), np.ones(100_000)
    highest, kept = x.copy(), []
    for step in range(1, 201):
        x = x + 2 * (1 - x) * STEP + 0.3 * np.sqrt(STEP) * rng.standard_normal(len(x))
        jumping = rng.integers(len(x), size=rng.poisson(3 * STEP * len(x)))
        x[jumping] += rng.normal(0.3, 0.25, len(jumping))
        highest = np.maximum(highest, x)
        if step in (60, 200):
            kept.append((x, highest))
    return np.swapaxes(kept, 0, 1)


def test_a_bridge_has_the_jump_on_either_side(results, paths):
    (middle, end), _ = paths
    kept = middle[abs(end - 1.4) < 0.03]
    bridge, levels = results.interpolate(0.06), [0.95, 1.1, 1.3, 1.5]
    shares = (kept[:, None] <= levels).mean(axis=0)
    assert_allclose([bridge.cdf(level)[0] for level in levels], shares, atol=0.025)
    assert_allclose(
        [*bridge.predicted_mean, *bridge.se_mean], [kept.mean(), kept.std()], atol=0.012
    )


def test_a_jump_may_pass_the_level(results, paths):
    # Broadie, Glasserman and Kou's shift allows for crossings between the steps.
    shares = (paths[1] > LEVEL - 0.5826 * 0.3 * np.sqrt(STEP)).mean(axis=1)
    assert_allclose(results.first_passage(LEVEL).cdf([0.06, 0.2]), shares, atol=0.008)


def test_shortfalls_have_the_jumps_tail(results, paths):
    ordered = np.sort(paths[0, 1])
    expected = ordered[:2500].mean(), ordered[-2500:].mean()
    for prediction in (results.get_prediction(1, 1), results.get_forecast(1)):
        found = [prediction.expected_shortfall(0.025, tail)[0] for tail in ("lower", "upper")]
        assert_allclose(found, expected, rtol=0.015)


def test_the_stationary_moments_count_the_jumps(results):
    expected = [np.log(2) / 2, 1 + 3 * 0.3 / 2, np.sqrt((0.3**2 + 3 * (0.3**2 + 0.25**2)) / 4)]
    assert_allclose(results.derived()["value"], expected)


def test_a_square_root_state_with_jumps_has_its_moments_in_an_empty_row():
    values = pd.Series(
        [3, 3.1, 4, 3.8, 3.5, 3.2, 3.4, 3.3, 3.1, None],
        pd.period_range("2000", periods=10, freq="M"),
    )
    fixed = {"kappa": 0.8, "mu": 3, "sigma": 0.3, "intensity": 1.5, "jump_mean": 0.6}
    results = CIRJumps(values).fit(fixed=fixed)
    rest = 3 + 1.5 * 0.6 / 0.8
    expected = rest + (3.1 - rest) * np.exp(-0.8 / 12)
    assert_allclose(results.states.filtered["x"].iloc[-1], expected, rtol=2e-4)
    assert_allclose(results.derived().loc["stationary_mean", "value"], rest)
