"""Trends and cycles in real series, against statsmodels' unobserved components."""

import warnings
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.datasets import macrodata, nile, sunspots
from statsmodels.tsa.statespace.structural import UnobservedComponents

from sdemodels import EstimationWarning, SDEModel

POSITIVE = (0, inf)


class Trend(SDEModel):
    states, drift, diffusion = ("level", "slope"), ("slope", "0"), (("s", "0"), ("0", "nu"))
    parameters = {"s": POSITIVE, "nu": POSITIVE}


class WanderingMean(SDEModel):
    states, drift, diffusion = ("x", "m"), ("k * (m - x)", "0"), (("s", "0"), ("0", "nu"))
    parameters = {"k": POSITIVE, "s": POSITIVE, "nu": POSITIVE}


class Cycle(SDEModel):
    states, diffusion = ("x", "z"), (("s", "0"), ("0", "s"))
    drift = ("-c * (x - mu) + w * z", "-w * (x - mu) - c * z")
    parameters = {"w": POSITIVE, "c": POSITIVE, "mu": (-inf, inf), "s": POSITIVE}


def components(series, *args, cov_type="opg", start=None, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = UnobservedComponents(series, *args, use_exact_diffuse=True, **options)
        return model.fit(start, disp=0, cov_type=cov_type)


def test_a_ridge_leaves_the_other_errors_right():
    inflation = macrodata.load_pandas().data["infl"].to_numpy()[1:]
    with pytest.warns(EstimationWarning, match="Not identified: k, s"):
        results = WanderingMean(inflation, dt=1 / 4).fit()
    level = components(inflation, "llevel", cov_type="robust_approx")
    sd = np.sqrt(level.params[1])
    assert_allclose([results.params[2], results.bse[2]], [2 * sd, level.bse[1] / sd], rtol=0.02)


@pytest.mark.filterwarnings("ignore:The estimate lies on the bound")
@pytest.mark.parametrize(("power", "noise"), [(1, True), (0.5, False)])
def test_a_cycle_is_not_its_alias(power, noise):
    spots = sunspots.load_pandas().data["SUNACTIVITY"].to_numpy() ** power
    cycle = {"cycle": True, "stochastic_cycle": True, "damped_cycle": True, "irregular": True}
    frequency = components(
        spots - spots.mean(), start=[1, spots.var() / 5, 0.6, 0.9], **cycle
    ).params[2]
    assert Cycle(spots, dt=1, noise=noise).fit().params[0] == pytest.approx(frequency, abs=0.01)


@pytest.mark.filterwarnings("ignore:The estimate lies on the bound")
@pytest.mark.parametrize("fixed", [{"nu": 0}, {}], ids=["held", "estimated"])
def test_a_volatility_of_zero(fixed):
    flow = nile.load_pandas().data["volume"].to_numpy()
    results, expected = Trend(flow, dt=1, noise=True).fit(fixed=fixed), components(flow, "lldtrend")
    assert_allclose(results.params[[2, 0]], np.sqrt(expected.params), rtol=2e-3)
    plain = expected.get_forecast(5).se_mean
    assert_allclose(results.get_forecast(5).se_mean, plain, rtol=2e-3)
    wider = results.get_forecast(5, parameter_uncertainty=True).se_mean / plain
    # The forecast's error is proportional to the volatilities, so their own errors bound this.
    assert ((wider > 1) & (wider < 1 + (results.bse[[0, 2]] / results.params[[0, 2]]).max())).all()
