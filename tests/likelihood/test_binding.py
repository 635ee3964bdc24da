"""How exog, noise, maturities and empty rows are read beside the data, however they are given."""

from math import inf

import numpy as np
import pandas as pd
import pytest

from sdemodels import SDEModel, TwoFactorVasicek, Vasicek

DAYS = pd.date_range("2020-01-01", periods=6, freq="MS")
SERIES = pd.Series([1.0, 1.4, 0.9, 1.1, 1.6, 1.2], DAYS, name="y")
POWER = pd.Series([0, 0, 1, 1, 1, 0], DAYS, name="power")
PANEL = pd.DataFrame({"short": SERIES + 1, "middle": SERIES**2, "long": 4 - SERIES})


class Heated(SDEModel):
    drift, diffusion, covariates = "kappa * (power - x)", "sigma", ("power",)
    parameters = {"kappa": (0, inf), "sigma": (0, inf)}


def kept(model):
    return [DAYS.get_loc(day) for day in model.sample.index]


@pytest.mark.parametrize(
    "exog",
    [
        POWER,
        POWER.to_numpy(),
        POWER.tolist(),
        POWER.astype(bool),
        POWER.astype("Int64"),
        POWER[::-1].to_frame(),
        POWER.to_frame().assign(remark="text"),
        POWER.reindex(pd.date_range("2019-01-01", periods=30, freq="MS")),
        POWER.set_axis(DAYS.strftime("%Y-%m-%d")),
        {"power": POWER.tolist()},
        {"power": POWER[::-1]},
    ],
)
def test_every_form_of_exog_gives_the_same_covariate(exog):
    assert Heated(SERIES, exog=exog)._data.timing.exogenous[0].tolist() == [0, 0, 1, 1, 1]


def test_exog_follows_its_rows_when_they_are_sorted():
    order = [3, 0, 5, 1, 4, 2]
    model = Heated(SERIES.to_numpy()[order], times=order, exog=POWER.to_numpy()[order])
    assert model._data.timing.exogenous[0].tolist() == [0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("exog", "message"),
    [
        (None, "needs exog= with power"),
        (POWER.to_frame("Power"), "lacks the column 'power'"),
        (POWER.to_numpy()[1:], "exog has 5 rows, and endog 6"),
        (POWER.reset_index(drop=True), "different indexes"),
        (POWER.drop(DAYS[2]), "missing at 2020-03-01"),
        (POWER.astype(str), "does not hold numbers"),
        (POWER.replace(1, inf), "covariate 'power' is inf at 2020-03-01"),
        (pd.concat([POWER, POWER], axis=1), "more than one column"),
    ],
)
def test_wrong_exog_is_explained(exog, message):
    with pytest.raises(ValueError, match=message):
        Heated(SERIES, exog=exog)


@pytest.mark.parametrize(
    ("covariates_at", "rows"),
    [("start", [0, 2, 5]), ("end", [0, 1, 4, 5]), ("linear", [0, 1, 2, 4, 5])],
)
def test_an_empty_row_stays_where_a_covariate_changes(covariates_at, rows):
    series = SERIES.where([True, False, False, False, False, True])
    assert kept(Heated(series, exog=POWER, covariates_at=covariates_at)) == rows


def test_an_empty_first_row_stays_only_if_a_value_or_a_law_holds_there():
    series = SERIES[2:].reindex(DAYS)
    assert kept(Vasicek(series, initial=1.0)) == [0, 2, 3, 4, 5]
    assert kept(Vasicek(series[::-1], initial="Normal(1, 1)")) == [0, 2, 3, 4, 5]
    assert kept(Vasicek(series, initial="stationary")) == kept(Vasicek(series)) == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("noise", "added"),
    [
        (True, ["noise_r", "noise_m"]),
        (["m"], ["noise_m"]),
        ("r", ["noise_r"]),
        ("shared", ["noise"]),
    ],
)
def test_noise_adds_its_parameters(noise, added):
    frame = pd.DataFrame({"m": SERIES, "r": SERIES**2})
    assert TwoFactorVasicek(frame, noise=noise).param_names[5:] == added


def test_known_errors_follow_labels_and_rows():
    frame = pd.DataFrame({"m": SERIES, "r": SERIES**2})
    by_column = TwoFactorVasicek(frame, noise={"r": 0.1, "m": 0.2}).spec.observation.columns
    assert [column.known_sd for column in by_column] == [0.2, 0.1]
    table = frame / 10
    for noise in (table, table[::-1][["r", "m"]], table.astype("Float64")):
        assert (TwoFactorVasicek(frame, noise=noise).sample.known_sd == table.T).all(axis=None)
    backward = Vasicek(SERIES[::-1], noise=SERIES[::-1].to_numpy() / 10)
    assert backward.sample.known_sd[0] == pytest.approx(SERIES.to_numpy() / 10)


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        (0.1, "use fixed="),
        ("Shared", "It may also be True, False or 'shared'"),
        ([0.1, 0.2], "noise has 2 values"),
        (-SERIES, "at least 0"),
        (SERIES.drop(DAYS[3]).reindex(DAYS), "has a value at 2020-04-01, but noise has none"),
        (SERIES[1:], "no entry for"),
    ],
)
def test_wrong_noise_is_explained(noise, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Vasicek(SERIES, noise=noise)


@pytest.mark.parametrize(
    "maturities",
    [
        [0.25, 2, 10],
        np.array([3, 24, 120]) / 12,
        {"long": 10, "short": 0.25, "middle": 2},
        pd.Series({"long": 10, "short": 0.25, "middle": 2, "spare": 30}),
        pd.Index(["0.25", "2", "10"]),
    ],
)
def test_every_form_of_maturities_reaches_its_column(maturities):
    model = Vasicek(PANEL, maturities=maturities)
    assert [column.maturity for column in model.spec.observation.columns] == [0.25, 2, 10]
    assert model.param_names[3:] == ["noise_short", "noise_middle", "noise_long"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"maturities": [1, 2]}, "maturities has 2 values, but the data has 3"),
        ({"maturities": [3, 24, 120]}, "Divide months by 12"),
        ({"maturities": ["3M", "2Y", "10Y"]}, "must hold numbers"),
        ({"maturities": [1, np.nan, 3]}, "maturities has none"),
        ({"maturities": pd.to_timedelta([90, 180, 360], "D")}, "must hold numbers"),
        ({"maturities": [1, 2, 3], "units": "decimal"}, "above 100%"),
        ({"maturities": [1, 2, 3], "coupons": 2.5}, "payments in a year"),
        ({}, "give maturities="),
    ],
)
def test_wrong_maturities_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        Vasicek(PANEL, **options)


def test_maturities_by_row_go_with_new_rows():
    years = pd.DataFrame(np.add.outer(-np.arange(6) / 12, [1, 2, 5]), DAYS, PANEL.columns)
    held = {"kappa": 0.5, "mu": 3.0, "sigma": 1.0, "noise": 0.8}
    first = Vasicek(PANEL[:4], maturities=years[:4], noise="shared").fit(fixed=held)
    whole = Vasicek(PANEL, maturities=years, noise="shared").loglike(held)
    assert first.append(PANEL[4:], maturities=years).llf == pytest.approx(whole)
    assert first.apply(PANEL[::-1], maturities=years).llf == pytest.approx(whole)
    with pytest.raises(ValueError, match="give maturities= for the new rows"):
        first.append(PANEL[4:])
