"""Real panels, from automatic starts. The figures are from statsmodels' Kalman filter and BFGS."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from sdemodels import AFNS, DynamicNelsonSiegel, SchwartzSmith, VasicekCurve

pytestmark = pytest.mark.filterwarnings("ignore:The estimate lies on the bound")


def read(folder, name):
    return pd.read_csv(folder / name, index_col=0, parse_dates=True)


def years(panel):
    return [int(name[1:]) / 12 for name in panel]


@pytest.fixture
def fama_bliss(data_folder):
    return read(data_folder, "yields_fama_bliss_monthly.csv")


def fitted(model, panel, **options):
    results = model(panel, maturities=years(panel), **options).fit()
    assert results.mle_retvals["converged"]
    return results


def test_dynamic_nelson_siegel(fama_bliss):
    results = fitted(DynamicNelsonSiegel, fama_bliss, initial="stationary")
    assert results.llf == pytest.approx(3184.553, abs=1e-3)
    assert results.params["decay"] / 12 == pytest.approx(0.07776, abs=1e-5)
    assert_allclose(results.params.filter(like="mu"), [8.0246, -1.4423, -0.4188], atol=1e-3)
    monthly = linalg.expm(-results.params[:9].to_numpy().reshape(3, 3) / 12)
    assert_allclose(monthly.diagonal(), [0.99438, 0.93911, 0.84147], atol=1e-4)


def test_arbitrage_free_nelson_siegel(fama_bliss):
    results = fitted(AFNS, fama_bliss / 100, initial="stationary", units="decimal")
    assert results.llf == pytest.approx(30292.152, abs=1e-3)
    expected = [0.0696, 0.623, 1.743, 0.00806, 0.0224, 0.0305, 0.7744]
    assert_allclose(results.params.filter(regex="kappa|sigma|decay"), expected, rtol=2e-3)
    text = str(results.summary())
    assert "noise_" not in text
    errors = fama_bliss["m120"] / 100 - results.yield_curve(10)[10]
    assert f"{np.sqrt((errors**2).mean()):.5f}" in text
    assert_allclose(pickle.loads(pickle.dumps(results)).term_premium(10), results.term_premium(10))


def test_three_vasicek_factors_come_in_order(fama_bliss):
    options = {"factors": 3, "initial": "stationary", "units": "decimal"}
    results = fitted(VasicekCurve, fama_bliss / 100, **options)
    assert results.llf == pytest.approx(30471.070, abs=1e-3)
    expected = [0.01295, 0.585, 2.488, 0.0132, 0.0268, 0.0313]
    assert_allclose(results.params.filter(regex="kappa|sigma"), expected, rtol=4e-3)


def test_oil_futures(data_folder):
    prices = read(data_folder, "oil_futures_stitched_weekly.csv").drop(columns="spot")
    results = fitted(SchwartzSmith, prices)
    assert results.llf == pytest.approx(39.871, abs=1e-3)
    assert_allclose(results.params[:4], [1.4964, 0.3196, 0.1608, 0.4315], atol=1e-4)
    assert_allclose(results.params[-5:], [0.0434, 0.0057, 0.0032, 0, 0.0039], atol=1e-4)
    (ax,) = results.plot_curve("1991-01-08", steps=8).axes
    assert_allclose(ax.lines[1].get_ydata(), prices.loc["1991-01-08"])


def test_contracts_that_run_down_agree_with_the_stitched_series(data_folder):
    long = pd.read_csv(data_folder / "oil_futures_contracts_weekly.csv", parse_dates=["date"])
    wide = long.pivot(index="date", columns="contract")
    results = SchwartzSmith(wide["price"], maturities=wide["ttm_years"], noise="shared").fit()
    assert results.mle_retvals["converged"]
    assert_allclose(results.params[:3], [1.4964, 0.3196, 0.1608], rtol=0.1)


def test_the_treasury_file_fits_as_downloaded(data_folder):
    par, taus = read(data_folder, "raw/ustreasury_2000.csv"), [0.25, 0.5, 1, 2, 3, 5, 7, 10, 20, 30]
    results = AFNS(par, maturities=taus, coupons=2, noise="shared").fit()
    assert results.mle_retvals["converged"]
    errors = results.yield_curve(taus, coupons=2).to_numpy() - par.sort_index().to_numpy()
    assert errors.std() < 0.1


def test_the_ecb_curve_has_a_higher_maximum_at_a_slow_decay(data_folder):
    """A hand-written Kalman filter confirms this height. The maximum near 0.5 is 74 lower."""
    months = [3, 6, 12, 24, 36, 60, 84, 120, 240, 360]
    panel = read(data_folder, "yields_ecb_aaa_daily.csv")[[f"m{k}" for k in months]]
    results = fitted(AFNS, panel, noise="shared")
    assert results.llf == pytest.approx(5274.36, abs=0.01)
    assert "keeps the sample's trend for ever" in results.notes[0]
