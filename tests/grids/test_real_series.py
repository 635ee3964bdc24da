"""Default fits of real series, against grids that were converged apart from this library."""

import numpy as np
import pandas as pd
import pytest
from arch.data import sp500, vix
from numpy.testing import assert_allclose

from sdemodels import Heston
from tests.grids.models import Population, Returns


def test_heston_from_1999():
    results = Heston(sp500.load()["Adj Close"]).fit(cov_type="nonrobust")
    errors = np.array([0.93, 0.0042, 0.033, 0.018, 4.3])
    assert results.approx.name == "grid"
    assert results.llf == pytest.approx(-20047.38, abs=0.05)
    assert_allclose(
        (results.params[:5] - [5.90, 0.0338, 0.591, -0.846, 5.23]) / errors, 0, atol=0.05
    )
    assert_allclose(results.bse[:5], errors, rtol=0.03)
    assert np.sqrt(results.states.filtered["variance"]).corr(vix.load()["vix"]) > 0.88


def test_heston_through_the_crash_of_1987(data_folder):
    prices = pd.read_csv(data_folder / "sp500_daily.csv", index_col=0, parse_dates=True)["close"]
    results = Heston(prices[:"1999"], dt=1 / 252).fit()
    misses = results.params[:5] - [8.13, 0.0222, 0.407, -0.494, 8.36]
    assert results.llf == pytest.approx(-12417.02, abs=0.05)
    assert_allclose(misses / [1.5, 0.0018, 0.038, 0.046, 2.0], 0, atol=0.05)


def test_the_pound_against_the_dollar(data_folder):
    changes = pd.read_csv(data_folder / "pound_dollar_returns.csv")["return_pct"].to_numpy()
    results = Returns(changes - changes.mean(), dt=1).fit()
    kappa, sigma, beta = results.params
    step = sigma * np.sqrt(-np.expm1(-2 * kappa) / (2 * kappa))
    assert results.llf == pytest.approx(-918.6526, abs=1e-3)
    assert_allclose([np.exp(-kappa), step, beta], [0.97413, 0.17148, 0.63149], atol=2e-4)


def test_the_great_tits_of_wytham_wood(data_folder):
    model = Population(pd.read_csv(data_folder / "parus.csv")["pop"].to_numpy(), dt=1)
    at_reference = model.loglike([2.750088, 211.7153, 0.5673722, 150.4817])
    assert at_reference == pytest.approx(-141.830, abs=0.005)
    assert model.fit().llf >= at_reference
