"""Dates, units and empty rows mean the same in a fit, a forecast and a simulation."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdemodels import BlackKarasinski, SDEModel, Vasicek


class Seasonal(SDEModel):
    drift = "kappa * (mu + a * sin(2 * pi * t) - x)"
    diffusion = "sigma"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "a": (-inf, inf), "sigma": (0, inf)}


def test_seasons_stay_in_place_when_dt_is_in_months(rates):
    series = rates + np.sin(2 * np.pi * (rates.index.month - 1) / 12)
    in_years, in_months = Seasonal(series).fit(), Seasonal(series, dt=1).fit()
    assert_allclose(in_months.params * [12, 1, 1, 12**0.5], in_years.params, rtol=1e-3)
    assert_allclose(in_months.forecast(6), in_years.forecast(6), rtol=1e-3)
    each = Seasonal.fit_each(series.to_frame(), dt=1)
    assert_allclose(each.params.iloc[0], in_months.params, rtol=1e-6)


def test_future_covariates_are_found_by_date(rates):
    data = pd.DataFrame({"rate": rates, "z": np.sin(np.arange(len(rates)) / 9)})
    results = Vasicek.from_formula("rate ~ z", data[:-5]).fit()
    expected = results.forecast(3, exog={"z": data["z"].to_numpy()[-5:-2]})
    assert_allclose(results.forecast(3, exog=data), expected)
    with pytest.raises(ValueError, match="0 rows dated after"):
        results.forecast(3, exog=data[:3])


def test_paths_from_the_end_pass_empty_rows_as_forecasts_do(rates):
    results = Vasicek(np.r_[rates, [np.nan] * 8], dt=1 / 12).fit()
    kappa, _, sigma = results.params
    sd = sigma * np.sqrt(-np.expm1(-2 * kappa * 9 / 12) / (2 * kappa))
    assert results.get_forecast(1).se_mean[0] == pytest.approx(sd)
    draws = results.simulate(1, anchor="end", repetitions=20_000, rng=0)
    assert draws.std() == pytest.approx(sd, rel=0.02)


def test_a_step_is_not_carried_to_another_calendar(rates):
    with pytest.raises(ValueError, match=r"months.*years"):
        Vasicek(rates, dt=1).fit().apply(rates[::12])


def test_a_correction_of_bias_is_no_error_of_approximation(rates):
    corrected = Vasicek(rates).fit().bias_corrected(rng=0, reps=50)
    assert corrected.approximation_error().max() < 1e-6


def test_a_transformed_state_is_shown_as_its_logarithm():
    assert str(BlackKarasinski.spec).startswith("d log(x) = kappa * (mu - log(x)) dt")
