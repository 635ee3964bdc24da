"""Times that come from ``times=``, or from an index of numbers, time spans or years."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import CIR, SDEModel, Vasicek
from sdemodels.exceptions import ValueWarning
from sdemodels.sample import read_sample

RNG = np.random.default_rng(0)
TIMES = 3 + np.cumsum(RNG.uniform(0.1, 0.9, 120))
PARAMS = KAPPA, MU, SIGMA = [0.8, 4.0, 0.5]
SHUFFLE = RNG.permutation(120)


def covariance(times):
    return SIGMA**2 / (2 * KAPPA) * np.exp(-KAPPA * abs(times - times[:, None]))


def oracle(values, times, noise=0.0):
    """The normal density of the later rows, from a state that the first row alone gives."""
    cov = covariance(times)
    decay = cov[0, 1:] / cov[0, 0]
    later = cov[1:, 1:] + (noise**2 - cov[0, 0]) * np.outer(decay, decay)
    law = stats.multivariate_normal(
        MU + decay * (values[0] - MU), later + noise**2 * np.eye(len(decay))
    )
    return law.logpdf(values[1:])


VALUES = RNG.multivariate_normal(np.full(120, MU), covariance(TIMES))
FRAME = pd.DataFrame({"y": VALUES, "hours": TIMES, "z": np.sin(TIMES)})
MIXED = FRAME.iloc[SHUFFLE]
MODELS = {
    "arrays": lambda: Vasicek(VALUES[SHUFFLE], times=TIMES[SHUFFLE]),
    "lists": lambda: Vasicek(list(VALUES), times=list(TIMES)),
    "columns": lambda: Vasicek(MIXED["y"], times=MIXED["hours"]),
    "formula": lambda: Vasicek.from_formula("y ~ 1", MIXED, times="hours"),
    "float index": lambda: Vasicek(MIXED.set_index("hours")["y"]),
    "time spans": lambda: Vasicek(pd.Series(VALUES, pd.to_timedelta(TIMES, "D"))[::-1]),
}


@pytest.mark.parametrize("form", MODELS)
def test_each_form_gives_the_likelihood_at_those_times(form):
    model = MODELS[form]()
    assert model.loglike(PARAMS) == pytest.approx(oracle(VALUES, TIMES))
    assert_allclose(model.sample.times, TIMES - TIMES[0], atol=1e-9)
    assert isinstance(model.fit().params, np.ndarray) == (form in ("arrays", "lists"))


def test_covariates_follow_their_rows():
    mixed = Vasicek.from_formula("y ~ z", MIXED, times="hours").fit()
    assert_allclose(mixed.params, Vasicek.from_formula("y ~ z", FRAME, np.diff(TIMES)).fit().params)


def test_each_group_has_its_own_times():
    table = FRAME.assign(unit=np.arange(120) // 60, hours=np.r_[TIMES[:60], TIMES[60:] - 30])
    table = table.iloc[SHUFFLE]
    expected = oracle(VALUES[:60], TIMES[:60]) + oracle(VALUES[60:], TIMES[60:])
    for model in (
        Vasicek.from_formula("y ~ 1", table, times="hours", groups="unit"),
        Vasicek(table["y"].values, times=table["hours"].values, groups=table["unit"].values),
    ):
        assert model.loglike(PARAMS) == pytest.approx(expected)


@pytest.mark.parametrize("dt", [None, 1])
@pytest.mark.parametrize(
    "form", [pd.Series, np.array, lambda d: list(d.date), lambda d: d.astype(str)]
)
def test_dates_mean_what_they_would_as_an_index(form, dt):
    dates = pd.date_range("2000", periods=121, freq="MS").delete(7)
    given = read_sample(VALUES[::-1], dt, form(dates[::-1]))
    indexed = read_sample(pd.Series(VALUES, dates), dt)
    assert (given.clock, given.times.tolist()) == (indexed.clock, indexed.times.tolist())
    assert_allclose(given.values, indexed.values)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_even_times_give_one_step_and_go_on(dtype):
    sample = read_sample(pd.Series(VALUES, np.arange(120, dtype=dtype) / 10))
    assert type(sample.steps) is float
    assert_allclose(sample.extended(123), np.arange(123) / 10, rtol=1e-6)


@pytest.mark.parametrize("name", ["year", "YEAR", "fiscal_year", "FiscalYear"])
@pytest.mark.parametrize("dt", [None, 1, 12])
def test_years_are_sorted_and_their_gaps_count(name, dt):
    years = pd.Index([1995, 1994, 1991, 1990], name=name)
    sample = read_sample(pd.Series([4, 3, 2, 1], years), dt)
    assert sample.values.tolist() == [[1, 2, 3, 4]]
    assert_allclose(sample.times, np.array([0, 1, 4, 5]) * (dt or 1))
    assert sample.future(2)[0].tolist() == [1996, 1997]


def test_new_years_keep_the_fits_clock():
    series = pd.Series(VALUES, pd.RangeIndex(1900, 2020, name="year"))
    results = Vasicek(series, 1).fit()
    assert results.append(pd.Series([4.0], [2023])).model.sample.steps[-1] == 4
    assert results.append(pd.Series([4.0])).model.sample.index[-1] == 2020
    with pytest.raises(ValueError, match=r"steps of 2 years.*Give dt="):
        results.apply(series[::2])


def test_a_year_is_as_long_in_every_group():
    years = pd.Index([1990, 1991, 1992, 1990, 1992, 1994], name="year")
    model = Vasicek(pd.Series(VALUES[:6], years), 1, groups=list("aaabbb"))
    assert model.sample.times.tolist() == [0, 1, 2, 0, 2, 4]


@pytest.mark.parametrize(
    "index",
    [
        [0.0, 0.5, 2.0, 2.5],
        [0.0, 0.1, 0.2, 0.3],
        [1993, 1992, 1991, 1990],
        pd.Index([0, 1, 5, 6], name="day"),
        pd.to_timedelta([0, 1, 5, 6], "h"),
    ],
)
def test_times_that_dt_overrules_get_a_warning(index):
    with pytest.warns(ValueWarning, match="times="):
        assert read_sample(pd.Series([1, 2, 3, 4], index), 0.5).steps == 0.5


@pytest.mark.parametrize(
    "index",
    [
        [0.0, 0.5, 1.0, 1.5],
        [0, 1, 5, 6],
        pd.Index([1990, 1990, 1991, 1991], name="year"),
        pd.to_timedelta([0, 1, 2, 3], "h"),
    ],
)
def test_other_indexes_get_none(index):
    assert read_sample(pd.Series([1, 2, 3, 4], index), 0.5).steps == 0.5


@pytest.mark.parametrize("kind", [Vasicek, CIR])
def test_repeated_measurements_are_fitted(kind):
    rows = np.repeat(np.arange(120), 2)
    values = VALUES[rows] + 0.1 * np.random.default_rng(1).standard_normal(240)
    model = kind(values, times=TIMES[rows], noise=True)
    if kind is Vasicek:
        assert model.loglike([*PARAMS, 0.1]) == pytest.approx(oracle(values, TIMES[rows], 0.1))
    results = model.fit()
    pure_error = np.sqrt(np.mean((values[::2] - values[1::2]) ** 2) / 2)
    assert results.params[-1] == pytest.approx(pure_error, rel=0.03)
    assert np.isfinite(results.pit).all()
    assert results.bootstrap(10, rng=0).params[:, -1].mean() == pytest.approx(pure_error, rel=0.1)
    smoothed = results.states.smoothed.to_numpy()
    assert_allclose(smoothed[::2], smoothed[1::2])


def test_repeated_dates_keep_their_calendar():
    dates = pd.date_range("2000", periods=6, freq="MS")
    sample = read_sample(VALUES[:7], None, dates[[0, 1, 1, 2, 3, 4, 4]], noise=True)
    assert_allclose(sample.steps * 12, [1, 0, 1, 1, 1, 0])
    assert sample.future(1)[0][0] == dates[5]


def test_saved_results_take_rows_at_their_own_times_or_the_next():
    series = FRAME.set_index("hours")["y"]
    results = pickle.loads(pickle.dumps(Vasicek(series.iloc[:100]).fit()))
    assert results.append(series.iloc[100:]).llf == pytest.approx(results.apply(series).llf)
    assert results.append([4.0]).resid.index[-1] == results.forecast().index[0]
    with pytest.raises(ValueError, match="must come after"):
        results.append(pd.Series([4.0], [1.0]))
    with pytest.raises(ValueError, match="Leave out dt"):
        results.append([4.0], dt=3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"times": [0, 1, 1, 2]}, "duplicate times: 1 .*noise=True"),
        ({"times": [1, 1, 1, 1], "noise": True}, "two times"),
        ({"times": [0, 1, None, 2]}, "Row 2 .*its time is nan"),
        ({"times": [0, 1, 2]}, "shape .*4 rows"),
        ({"times": "hours"}, "one time for each row"),
        ({"times": list("abcd")}, "numbers or dates.*'a'"),
        ({"times": ["1/2/2020"] * 4}, "times holds '1/2/2020'"),
        ({"times": [0, 1, 2, 3], "dt": 1}, "leave out dt"),
        ({"times": pd.Series([0, 1, 2, 3])[::-1]}, "different indexes"),
        ({"times": [0, 1, 2, 2], "groups": list("aabb")}, "In group 'b'.*duplicate"),
    ],
)
def test_bad_times(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        Vasicek(pd.Series(VALUES[:4]), **options)


def test_other_data_take_their_times():
    days = np.arange(120) * 3 + np.arange(120) % 2
    results = Vasicek(VALUES, times=days).fit(
        fixed=dict(zip(Vasicek.parameters, PARAMS, strict=True))
    )
    expected = oracle(np.append(VALUES, 4.0), np.append(days, 400))
    assert results.append(pd.Series([4.0], [400])).llf == pytest.approx(expected)
    assert results.append([4.0], times=[400]).llf == pytest.approx(expected)
    assert results.apply(VALUES, times=TIMES).llf == pytest.approx(oracle(VALUES, TIMES))
    with pytest.raises(ValueError, match="same kind of times"):
        results.append([4.0], times=["2020-01-01"])


def test_years_name_the_rows_to_predict():
    years = pd.Index(np.delete(np.arange(1900, 2021), 50), name="year")
    results = Vasicek(pd.Series(VALUES, years)).fit(
        fixed=dict(zip(Vasicek.parameters, PARAMS, strict=True))
    )
    assert results.predict(1950, 1953).index.tolist() == [1951, 1952, 1953]
    ahead = results.predict(2020, 2022)
    assert ahead.index.tolist() == [2020, 2021, 2022]
    assert ahead[2022] == pytest.approx(MU + (VALUES[-1] - MU) * np.exp(-2 * PARAMS[0]))
    assert results.forecast(2000).index[-1] == 4020


def test_a_trend_is_not_applied_from_another_origin():
    class Trending(SDEModel):
        drift, diffusion = "a * t - x", "1"
        parameters = {"a": (-np.inf, np.inf)}

    results = Trending(VALUES, times=TIMES).fit(fixed={"a": 0.1})
    assert results.apply(VALUES[:60], times=TIMES[:60]).nobs == 59
    with pytest.raises(ValueError, match="t counts from the first row"):
        results.apply(VALUES[60:], times=TIMES[60:])
