"""Files in every saved format keep opening. Never regenerate one: add a file for a new format.

They hold fits to the US T-bill rate of statsmodels' macrodata, which is in the public domain.
"""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdemodels import CIR, EstimationWarning, Vasicek, restore_results, storage

FILES = sorted((Path(__file__).parent / "data").glob("format_*.pickle"))


@pytest.fixture(params=FILES, ids=lambda path: path.stem)
def saved(request):
    return pickle.loads(request.param.read_bytes())


def test_the_current_format_has_a_file():
    assert f"format_{storage.FORMAT}" in [path.stem for path in FILES]


def test_a_built_in_model_has_its_independent_estimates(saved):
    results = saved["cir"]
    assert type(results.model) is CIR
    assert_allclose(results.params, [0.039718, 3.98466, 0.666596], rtol=1e-4)
    assert results.llf == pytest.approx(-214.4892, abs=1e-3)
    assert results.forecast(1).index[0] == pd.Period("2009Q4")


@pytest.mark.parametrize("name", ["cir", "own", "formula"])
def test_the_saved_data_and_model_give_the_saved_likelihood(saved, name):
    results = saved[name]
    assert results.llf_obs.sum() == pytest.approx(results.llf, abs=1e-7)
    assert len(results.resid) == results.nobs
    assert type(results.model).__name__ in str(results.summary())


def test_results_whose_law_was_corrected_keep_their_figures_and_advise_a_refit():
    # A volatility of exactly zero gave the hidden state a diffuse start, and a higher likelihood.
    saved = pickle.loads(FILES[0].read_bytes())
    results = saved["hidden"]
    assert (results.params["nu"], round(results.llf, 3)) == (0, -233.117)
    groups = np.arange(203) >= results._fit.data.sample.breaks[0]
    plain = Vasicek(results.model.endog, dt=0.25, groups=groups)
    expected = plain.loglike(results.params[["kappa", "mu", "sigma"]])
    assert results.llf_obs.sum() == pytest.approx(expected, abs=1e-7)
    assert f"now {expected:.3f}" in " ".join(str(results.summary()).split())
    assert "Refit" not in str(saved["cir"].summary())


def test_options_and_covariates_survive(saved):
    own, formula = saved["own"], saved["formula"]
    assert (own.approx.name, own.cov_type, own.fixed_params) == ("StudentT4", "HAC", {"a": 0.5})
    assert list(formula.params.index)[-1] == "sigma.era[T.early]"
    calm, wild = (
        formula.get_forecast(2, {"infl": [2, 2], "era": [era] * 2}).se_mean.iloc[1]
        for era in ("early", "late")
    )
    assert (calm < wild) == (formula.params.iloc[-1] < 0)


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="Upgrade"):
        restore_results({"format": storage.FORMAT + 1})


@pytest.mark.parametrize("name", ["wall", "kink", "kink_expansion", "kink_kessler", "trend"])
def test_every_kind_of_corrected_law_opens_whole(name):
    file = FILES[0].with_name("corrected_0_1.pickle")
    results, params, llf = pickle.loads(file.read_bytes())[name]
    assert (results.params.tolist(), results.llf) == (params, llf)
    assert "Refit" in str(results.summary())
    assert np.isfinite(results.llf_obs).all()
    assert np.isfinite(results.get_forecast(3, repetitions=200).conf_int()).all()
    again = pickle.loads(pickle.dumps(results))
    assert str(again.summary()) == str(results.summary())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EstimationWarning)
        assert results.model.fit(approx="auto").llf >= results.llf_obs.sum() - 0.5


def test_what_format_2_added_survives():
    saved = pickle.loads(FILES[1].read_bytes())
    hidden, times, closes = saved["hidden"], saved["times"], saved["closes"]
    assert np.isnan(hidden.bse["noise_r"])
    assert "(bound)" in str(hidden.summary())
    assert hidden.llf_obs.sum() == pytest.approx(hidden.llf, abs=1e-7)

    kappa, mu, _ = times.params
    last, end = times.model.endog.ravel()[-1], 1959 + 202**1.1 / 4
    assert times.use_t
    assert times.forecast(at=[2100.0])[0] == pytest.approx(
        mu + (last - mu) * np.exp(kappa * (end - 2100))
    )

    # The sample is 14 days of 14 bars, and no transition crosses a night.
    assert closes.nobs == len(closes.resid) == 14 * 13
    assert closes.forecast(1).index[0] == pd.Timestamp("2020-03-20 09:30")


def test_what_format_3_added_survives():
    saved = pickle.loads(FILES[2].read_bytes())
    stationary, declared = saved["stationary"], saved["declared"]
    for results in (stationary, declared):
        assert results.llf_obs.sum() == pytest.approx(results.llf, abs=1e-7)
        # Three of the 203 quarters are empty, and the first of the others counts.
        assert (results.nobs, len(results.states.smoothed)) == (200, 203)
    text = " ".join(str(declared.summary()).split())
    for line in ("target = real + infl", "as at the end", "x ~ Normal(3, 1) at 1959Q1"):
        assert line in text
    assert declared.append(15.0, {"infl": [2.0]}, noise=20.0).nobs == 201
