"""Pulses in time that are far shorter than a step, against their integrals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from tests.oracles_forward import declare

WIDTH = 0.01
TIMES = np.arange(101.0)


def pulse(centre):
    """The text of a pulse of unit area, and its integral over each step."""
    text = f"exp(-((t - {centre}) / {WIDTH})^2) / {WIDTH * np.pi**0.5}"
    return text, np.diff(special.erf((TIMES - centre) / WIDTH)) / 2


@pytest.mark.parametrize("centre", [20, 20.37])
def test_a_gaussian_equation(centre):
    text, areas = pulse(centre)
    kind = declare(f"a * {text}", "s", "s", "a")
    steps = 5 * areas + 0.3 * np.random.default_rng(0).standard_normal(100)
    model = kind(np.cumsum([0, *steps]), dt=1.0)
    assert model.loglike([0.3, 5]) == pytest.approx(stats.norm.logpdf(steps, 5 * areas, 0.3).sum())

    size = areas @ steps / (areas @ areas)
    results = model.fit()
    assert_allclose(results.params, [np.sqrt(np.mean((steps - size * areas) ** 2)), size], 1e-4)
    assert_allclose(results.fittedvalues, np.cumsum([0, *steps[:-1]]) + size * areas, atol=1e-3)
    path = kind(dt=1.0).simulate([1e-9, 5], 101, x0=0, rng=0)
    assert_allclose(np.diff(path), 5 * areas, atol=0.02)


def test_the_series_is_not_trusted_across_a_pulse():
    (first, early), (second, late) = pulse(20.37), pulse(60.81)
    text, areas = f"({first} + {second})", early + late
    kind = declare(f"a * x * {text}", "s * x", "s", "a", support=(0, np.inf))
    returns = 0.5 * areas + 0.01 * np.random.default_rng(0).standard_normal(100)
    results = kind(np.exp(np.cumsum([0, *returns])), dt=1.0).fit()
    assert results.params[1] == pytest.approx(returns[[20, 60]].mean(), abs=2e-3)
    assert "quasi-maximum-likelihood" in results.notes[-1]


def test_a_pulse_beyond_the_finest_steps_is_refused():
    kind = declare("a * exp(-((t - 20.37) / 0.0002)^2)", "s", "s", "a")
    with pytest.raises(ValueError, match="pulse that lasts less"):
        kind(np.random.default_rng(0).standard_normal(101), dt=1.0).fit()
