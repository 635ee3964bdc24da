"""Estimates on real series: parameters to 1e-4 relative, and log-likelihoods to 1e-3.

"Wang" marks figures published in Wang (2021, ANU thesis). The others were computed with SciPy from
the formulas, independently of this package.
"""

import warnings

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.datasets import macrodata

from sdemodels import CIR, CKLS, EstimationWarning, Vasicek
from tests.disguises import ESTIMATE_TOLERANCE, LLF_TOLERANCE, distance


@pytest.fixture
def bond(data_folder):
    return pd.read_csv(data_folder / "rba_3y_thesis.csv", index_col=0, parse_dates=True).iloc[:, 0]


def check(results, params, llf):
    assert results.mle_retvals["converged"]
    assert_allclose(results.params, params, rtol=1e-4)
    assert results.llf == pytest.approx(llf, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "approx", "params", "llf"),
    [
        (Vasicek, "kessler", [2.02197, 1.88665, 0.56865], 2410.0902),  # Wang
        (Vasicek, "sn", [2.02197, 1.88665, 0.56865], 2410.0902),  # Wang
        (CIR, "kessler", [2.21824, 1.89988, 0.40457], 2399.9095),  # Wang
        (Vasicek, "exact", [2.021942, 1.886651, 0.568640], 2410.0902),
        (Vasicek, "qml", [2.021942, 1.886651, 0.568640], 2410.0902),
        (CIR, "euler", [2.188516, 1.898629, 0.402774], 2399.8403),
        (CIR, "sn", [2.155398, 1.897924, 0.404817], 2398.8490),
        (CIR, "gamma", [2.145500, 1.895612, 0.405176], 2397.9119),
        (CIR, "qml", [2.217858, 1.899853, 0.404564], 2399.9089),
        (CIR, "exact", [2.154595, 1.895854, 0.405189], 2397.8861),
        (CKLS, "kessler", [1.990138, 1.883723, 0.607403, -0.094887], 2410.3647),
    ],
)
def test_australian_bond_yield(bond, model, approx, params, llf):
    results = model(bond, dt=1 / 252).fit(approx=approx)
    check(results, params, llf)
    assert results.nobs == 1259


@pytest.mark.parametrize(
    ("cov_type", "bse"),
    [("nonrobust", [0.7965, 0.1229, 0.008100]), ("robust", [0.7353, 0.1286, 0.012806])],
)
def test_australian_standard_errors(bond, cov_type, bse):
    found = CIR(bond).fit(approx="exact", cov_type=cov_type).bse
    assert (abs(found - bse) <= [1e-4, 1e-4, 1e-6]).all()  # one in the last digit given


def test_wangs_bootstrap_comparison(bond):
    vasicek, cir = (model(bond).fit(approx="kessler") for model in (Vasicek, CIR))
    comparison = vasicek.bootstrap_compare(cir, reps=500, rng=0, conditional=False)
    assert comparison.statistic == pytest.approx(-10.1808, abs=1e-3)
    assert comparison.pvalue == pytest.approx(0.66, abs=0.07)
    assert comparison.reverse_pvalue == 1 / 501


@pytest.mark.parametrize(
    ("model", "approx", "params", "llf"),
    [
        (Vasicek, "exact", [0.261251, 0.071701, 0.022368], 1566.4547),
        (CIR, "exact", [0.218947, 0.072064, 0.066653], 1688.7429),
        (CKLS, "kessler", [0.102263, 0.079359, 0.73439, 1.466956], 1798.2803),
    ],
)
def test_federal_funds_rate(data_folder, model, approx, params, llf):
    rates = pd.read_csv(data_folder / "fedfunds_1963_1998.csv", index_col=0, parse_dates=True)
    check(model(rates / 100).fit(approx=approx), params, llf)


@pytest.mark.parametrize(
    ("model", "approx", "params", "llf"),
    [
        (Vasicek, "exact", [0.172737, 5.021225, 1.760413], -256.5205),
        (CIR, "exact", [0.039718, 3.98466, 0.666596], -214.4892),
        (CIR, "kessler", [0.02041, 2.72028, 0.631146], -205.2106),
    ],
)
def test_treasury_bill_rate(model, approx, params, llf):
    check(model(macrodata.load().data["tbilrate"], dt=1 / 4).fit(approx=approx), params, llf)


@pytest.mark.parametrize("name", ["dtb3_1954_2026.csv", "bund2y_2014_2026.csv"])
def test_negative_rates_suit_vasicek_and_are_named_by_cir(data_folder, name):
    rates = pd.read_csv(data_folder / name, index_col=0, parse_dates=True).iloc[:, 0]
    with warnings.catch_warnings(action="ignore", category=EstimationWarning):
        assert Vasicek(rates).fit().mle_retvals["converged"]
    with pytest.raises(ValueError, match=f"{rates.index[rates <= 0][0]:%Y-%m-%d}"):
        CIR(rates).fit()


@pytest.fixture(params=["quarterly", "rba_3y_thesis", "fedfunds_1963_1998", "dtb3_1954_2026"])
def positive(request):
    """A real series and its step. The daily T-bill rate keeps its years near zero."""
    if request.param == "quarterly":
        return macrodata.load().data["tbilrate"], 1 / 4
    path = request.getfixturevalue("data_folder") / f"{request.param}.csv"
    rates = pd.read_csv(path, index_col=0, parse_dates=True).iloc[:, 0].dropna()
    return rates[rates > 0], None


def test_spectral_agrees_with_the_exact_fit(positive):
    results, truth = (CIR(*positive).fit(approx=name) for name in ("spectral", "exact"))
    estimates, llf = distance(results, truth)
    assert results.mle_retvals["converged"]
    assert estimates < ESTIMATE_TOLERANCE
    assert llf < LLF_TOLERANCE


@pytest.mark.filterwarnings("ignore:The sample trends")
def test_default_ckls_converges_above_the_models_that_it_nests(positive):
    results = CKLS(*positive).fit()
    assert results.mle_retvals["converged"]
    assert results.approx.name in ("ait-sahalia", "spectral")
    assert results.llf > CIR(*positive).fit().llf
