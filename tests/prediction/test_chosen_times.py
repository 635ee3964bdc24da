"""Forecasts at times that the user chooses."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdemodels import CIR, SDEModel, Vasicek

ROWS = np.arange(60)
VALUES = 4 + np.cos(ROWS / 2) + np.sin(ROWS**2) / 3
MONTHS = pd.date_range("2000", periods=60, freq="MS")
UNEVEN = ROWS**1.5 * 3 // 1
IRREGULAR = pd.Timestamp("2000-01-01") + pd.to_timedelta(UNEVEN, "D")
BARS = pd.DatetimeIndex(
    [
        day + pd.Timedelta(hours=h)
        for day in pd.bdate_range("2024-03-04", periods=10)
        for h in range(10, 16)
    ]
)


def on(index, dt=None):
    return Vasicek(pd.Series(VALUES, index), dt)


@pytest.mark.parametrize(
    ("model", "at", "horizons"),
    [
        (Vasicek(VALUES, 0.5), [30, 31.25], [0.5, 1.75]),
        (on(None, 0.5), 30, [0.5]),
        (Vasicek([*VALUES, np.nan], 0.5), 30, [0.5]),
        (Vasicek(VALUES, times=UNEVEN + 7), UNEVEN[-1] + [8, 30], [1, 23]),
        (on(pd.to_timedelta(ROWS, "D")), pd.to_timedelta(["59.5D", "61D"]), [0.5, 2]),
        (on(pd.Index(1950 + ROWS, name="year"), 12), [2010, 2012], [12, 36]),
        (on(MONTHS), ["2005-02-15", "2009-12-01"], [2.5 / 12, 5]),
        (on(MONTHS.to_period(), 1), ["2005-01", "2005-04"], [1, 4]),
        (on(MONTHS.tz_localize("Asia/Tokyo"), 1), "2005-03-01", [3]),
        (on(pd.bdate_range(end="2024-03-08", periods=60)), ["2024-03-12"], [2 / 252]),
        (on(BARS), ["2024-03-18 11:00", "2024-03-19 15:00"], [1 / 756, 2 / 252]),
        (on(IRREGULAR), IRREGULAR[-1] + pd.Timedelta(days=9), [9 / 365.25]),
    ],
)
def test_the_forecast_is_vasiceks_law_over_that_time(model, at, horizons):
    results = model.fit()
    kappa, mu, sigma = results.params
    decay, forecast = np.exp(-kappa * np.array(horizons)), results.get_forecast(at=at)
    assert_allclose(forecast.predicted_mean, mu + (VALUES[-1] - mu) * decay)
    assert_allclose(forecast.var_pred_mean, sigma**2 * (1 - decay**2) / (2 * kappa))
    assert results.plot_forecast(at=at).axes


@pytest.mark.parametrize(("options", "fixed"), [({}, None), ({"noise": True}, {"noise_x": 0.1})])
def test_it_agrees_with_the_same_rows_by_steps(options, fixed):
    results = CIR(pd.Series(VALUES, MONTHS), **options).fit(fixed=fixed)
    expected = results.get_forecast(6).summary_frame().iloc[[1, 5]]
    table = results.get_forecast(at=expected.index).summary_frame()
    assert table.index.equals(expected.index)
    assert_allclose(table.iloc[:, :2], expected.iloc[:, :2])
    assert_allclose(table, expected, rtol=0.02)  # With noise, the bands are simulated.


def test_time_in_the_equation_runs_on_to_each_row():
    class Trend(SDEModel):
        drift, diffusion = "a * t", "sigma"
        parameters = {"a": (-np.inf, np.inf), "sigma": (0, np.inf)}

    results, at = Trend(VALUES, times=100 + ROWS).fit(fixed={"a": 1}), np.array([160, 170])
    expected = VALUES[-1] + ((at - 100) ** 2 - 59**2) / 2
    assert_allclose(results.forecast(at=at), expected, atol=0.05 * results.params[1] * 11**0.5)


def test_dated_covariates_are_taken_at_those_dates():
    results = Vasicek.from_formula(
        "y ~ z", pd.DataFrame({"y": VALUES, "z": ROWS % 7}, MONTHS)
    ).fit()
    exog = pd.DataFrame({"z": range(6)}, pd.date_range("2005", periods=6, freq="MS"))
    at = exog.index[[2, 5]]
    assert results.forecast(exog=exog, at=at).equals(results.forecast(exog={"z": [2, 5]}, at=at))
    with pytest.raises(ValueError, match="no row dated 2005-03-01"):
        results.forecast(exog=exog.drop(at[0]), at=at)


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (on(MONTHS), {"at": "2004-01-01"}, "after the sample's last row, at 2004-12-01"),
        (on(MONTHS), {"at": ["2006-01-01", "2005-01-01"]}, "increasing order"),
        (on(MONTHS), {"at": [2030]}, "must hold dates"),
        (on(MONTHS), {"at": []}, "one time or date"),
        (on(MONTHS), {"at": "2006-01-01", "steps": 3}, "only one"),
        (on(BARS), {"at": np.datetime64("9000-01-01")}, "steps ahead"),
        (on(IRREGULAR, 1), {"at": "2030-01-01"}, "Fit without dt"),
        (on(None, 0.5), {"at": "2030-01-01"}, "numbers.*time 29.5"),
        (on(None, 0.5), {"at": [np.inf]}, "at has inf"),
        (Vasicek(VALUES, 1, groups=ROWS // 30), {"at": 99}, "groups"),
    ],
)
def test_bad_times(model, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        model.fit().forecast(**options)
