"""Declared starts, linear columns and closes, against dense normal laws."""

import pickle
import warnings
from math import inf

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from sdemodels import EstimationWarning, Heston, SDEModel, TwoFactorVasicek, Vasicek
from tests.oracles_observations import Dense, held_at
from tests.oracles_several_states import heston_path, linear_path, numerical_scores

PARAMS = [2.0, 0.5, 5.0, 1.0, 0.7]
SYSTEM = np.array([0, 2.5]), np.array([[-2, 2], [0, -0.5]]), np.diag([1, 0.7])
LONG_RUN = linalg.solve_continuous_lyapunov(SYSTEM[1], -(SYSTEM[2] ** 2))
STEPS = np.full(19, 0.25)
PATH = linear_path(SYSTEM, [4, 6], STEPS, seed=0)
ERRORS = np.random.default_rng(1).standard_normal((20, 3))


def assert_smoothed(model, params, dense, flat=()):
    states, (mean, variance) = held_at(model, params).states, dense.smoothed(flat)
    assert_allclose(states.smoothed.to_numpy().ravel(), mean, atol=1e-8)
    cov = states.smoothed_cov.to_numpy().reshape(len(states.smoothed), -1, states.smoothed.shape[1])
    assert_allclose(cov.diagonal(0, 1, 2).ravel(), variance, atol=1e-8)


def test_the_first_row_of_exactly_observed_states_counts():
    model = TwoFactorVasicek(PATH, dt=0.25, initial="stationary")
    dense = Dense.of(SYSTEM, STEPS, [5, 5], LONG_RUN, PATH, np.eye(2))
    assert model.loglike(PARAMS) == pytest.approx(dense.loglike(), abs=1e-9)
    assert_allclose(model.score_obs(PARAMS), numerical_scores(model, np.array(PARAMS)), atol=1e-6)


def test_a_declared_law_is_weighed_against_the_first_row_and_the_rest_follows_it():
    data = PATH[:, 0] + 0.3 * ERRORS[:, 0]
    model = TwoFactorVasicek(data, dt=0.25, noise=True, initial={"r": "Normal(mu - 2, 0.4)"})
    slope = LONG_RUN[:, 0] / LONG_RUN[0, 0]
    cov = LONG_RUN + np.outer(slope, slope) * (0.16 - LONG_RUN[0, 0])
    dense = Dense.of(SYSTEM, STEPS, 5 - 2 * slope, cov, data, [[1, 0]], sd=0.3)
    assert model.loglike([*PARAMS, 0.3]) == pytest.approx(dense.loglike(given=dense.rows == 0))


class Mixed(TwoFactorVasicek):
    parameters = TwoFactorVasicek.parameters | {"b": (-inf, inf)}
    covariates = ("w",)
    observations = {"u": "r + b * m", "v": "w * m + t", "q": "2 * r - m"}


@pytest.mark.parametrize("approx", ["exact", "filter"])
def test_columns_with_gaps_known_errors_and_covariates_start_from_a_flat_prior(approx):
    w, sd, times = 1 + ERRORS[:, 1] ** 2, 0.1 + abs(ERRORS[::-1]) / 5, np.arange(20) / 4
    loadings = np.array([[[1, 0.4], [0, own], [2, -1]] for own in w])
    offsets = np.outer(times, [0, 1, 0])
    data = offsets + np.vecdot(loadings, PATH[:, None]) + sd * ERRORS
    data[[3, 7], 0] = data[[3, 19], 1] = np.nan
    known = np.where(np.isnan(data), np.nan, sd)
    model, params = Mixed(data, dt=0.25, exog={"w": w}, noise=known, approx=approx), [*PARAMS, 0.4]
    dense = Dense.of(SYSTEM, STEPS, [0, 0], np.eye(2), data, loadings, offsets, sd)
    flat = [dense.effect(0, direction) for direction in np.eye(2)]
    assert model.loglike(params) == pytest.approx(dense.loglike(flat, dense.rows == 0))
    assert_allclose(model.score_obs(params), numerical_scores(model, np.array(params)), atol=1e-5)
    assert_smoothed(model, params, dense, flat)


class Trend(SDEModel):
    states = ("level", "slope")
    drift = ("slope", "0")
    diffusion = (("sigma", "0"), ("0", "nu"))
    parameters = dict.fromkeys(("sigma", "nu", "b", "s"), (0, inf))
    observations = {"y": "LogNormal(1 + level + b * slope, s)"}


def test_a_direction_that_stays_unknown_gets_the_marginal_likelihood():
    system, params = (np.zeros(2), np.eye(2, k=1), np.diag([0.5, 0.2])), [0.5, 0.2, 0.7, 0.3]
    logs = PATH[:, 0]
    dense = Dense.of(system, STEPS, [0, 0], np.zeros((2, 2)), logs, [[1, 0.7]], 1.0, 0.3)
    flat = [dense.effect(0, np.array(direction)) for direction in ([1, 0], [-0.7, 1])]
    effects = dense.design[1:] @ flat[1]
    expected = dense.loglike(flat) + np.log(effects @ effects) / 2 - logs[1:].sum()
    assert Trend(np.exp(logs), dt=0.25).loglike(params) == pytest.approx(expected)


class Oral(SDEModel):
    states = ("conc", "gut")
    drift = ("ka * gut / volume - ke * conc", "-ka * gut")
    diffusion = (("sigma",), ("0",))
    parameters = dict.fromkeys(("ka", "ke", "volume", "sigma", "s"), (0, inf))
    covariates = ("dose",)
    initial = {"conc": 0, "gut": "dose"}
    observations = {"measured": "Normal(conc, s)"}


ORAL = np.array([1.5, 0.12, 30.0, 0.25, 0.3])
HOURS = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])


def oral_system(ka, ke, volume, sigma, _):
    return np.zeros(2), np.array([[-ke, ka / volume], [0, -ka]]), np.array([[sigma], [0]])


def subjects(count, seed, has_empty_first=True):
    rng, parts = np.random.default_rng(seed), []
    for subject, dose in enumerate(rng.uniform(200, 400, count)):
        conc = linear_path(oral_system(*ORAL), [0, dose], np.diff(HOURS), [seed, subject])[:, 0]
        measured = rng.normal(conc, ORAL[-1])
        measured[0] = np.nan if has_empty_first else measured[0]
        parts.append({"subject": subject, "hours": HOURS, "dose": dose, "measured": measured})
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def oral(table):
    return Oral(table["measured"], times=table["hours"], groups=table["subject"], exog=table)


@pytest.mark.parametrize("has_empty_first", [True, False])
def test_a_dose_starts_each_subject(has_empty_first):
    table = subjects(2, 0, has_empty_first)
    each = [
        Dense.of(
            oral_system(*ORAL),
            np.diff(HOURS),
            [0, own["dose"].iloc[0]],
            np.zeros((2, 2)),
            own["measured"],
            [[1, 0]],
            sd=ORAL[-1],
        )
        for _, own in table.groupby("subject")
    ]
    results = held_at(oral(table), ORAL)
    assert results.llf == pytest.approx(sum(dense.loglike() for dense in each))
    assert results.nobs == table["measured"].count()
    assert results.simulate(len(table), rng=0).shape == (len(table),)
    smoothed = np.concatenate([dense.smoothed()[0] for dense in each])
    assert_allclose(results.states.smoothed.to_numpy().ravel(), smoothed, atol=1e-8)
    scores = [np.linalg.solve(np.linalg.cholesky(d.variance), d.errors) for d in each]
    assert_allclose(results.pit.dropna(), stats.norm.cdf(np.concatenate(scores)), atol=1e-9)


@pytest.mark.parametrize("has_empty_first", [True, False])
def test_the_fit_of_a_dose_needs_no_start_in_any_units(has_empty_first):
    table = subjects(12, 1, has_empty_first)
    results = oral(table).fit()
    assert results.llf >= oral(table).fit(start_params=ORAL).llf - 1e-6
    assert (abs(results.params - ORAL) < 3 * results.bse).all()
    seconds, grams, nano = 3600, 1e-3, 1e6
    table[["hours", "dose", "measured"]] *= [seconds, grams, nano]
    units = [1 / seconds, 1 / seconds, grams / nano, nano / seconds**0.5, nano]
    assert_allclose(oral(table).fit().params, results.params * units, rtol=1e-4)


def test_what_cannot_start_so_is_refused():
    with pytest.raises(ValueError, match="price is stationary, but it reverts at no values"):
        Heston(dt=1.0, initial="stationary")
    with pytest.raises(ValueError, match="variance is unknown, but it is hidden and acts non"):
        Heston(np.exp(PATH[:, 0]), dt=1.0, initial={"variance": "unknown"})
    with pytest.raises(ValueError, match="reverts at no values"):
        Trend(dt=1.0, initial={"slope": "stationary"})
    with pytest.raises(ValueError, match=r"without bound as s falls to 0\. Make those entries NaN"):
        oral(subjects(2, 0).fillna(0.0))


#: With rates so many times faster, a bar is as long as a step of the system.
PER_BAR = 252 * 5 / 4


def bars(days):
    dates = pd.bdate_range("2024-02-19", periods=days)
    hours = pd.to_timedelta(np.arange(10, 15), unit="h")
    return pd.DatetimeIndex([date + hour for date in dates for hour in hours])


def test_hidden_states_carry_over_a_close_and_its_move_does_not_count():
    params = np.array([*PARAMS, 0.3]) * [PER_BAR, PER_BAR, 1, PER_BAR**0.5, PER_BAR**0.5, 1]
    data = PATH[:, 0] + 0.3 * ERRORS[:, 0]
    model = TwoFactorVasicek(pd.Series(data, bars(4)), noise=True)
    dense = Dense.of(SYSTEM, STEPS, [5, 5], LONG_RUN, data, [[1, 0]], sd=0.3)
    flat = [dense.effect(0, LONG_RUN[0] / LONG_RUN[0, 0])]
    flat += [dense.effect(row, np.array([1, 0])) for row in (5, 10, 15)]
    assert model.loglike(params) == pytest.approx(dense.loglike(flat))
    assert_allclose(model.score_obs(params), numerical_scores(model, params), atol=1e-5)
    assert_smoothed(model, params, dense, flat)
    assert pickle.loads(pickle.dumps(held_at(model, params))).model.loglike(
        params
    ) == model.loglike(params)

    assert held_at(model, params).nobs == 16

    # A sample may end with an opening bar.
    short = Dense.of(SYSTEM, STEPS[:15], [5, 5], LONG_RUN, data[:16], [[1, 0]], sd=0.3)
    ending = TwoFactorVasicek(pd.Series(data, bars(4))[:16], noise=True)
    assert_smoothed(ending, params, short, [effect[:32] for effect in flat])

    twice = pd.Series(np.tile(data, 2), bars(4).append(bars(4)))
    pooled = TwoFactorVasicek(twice, groups=np.repeat([0, 1], 20), noise=True)
    assert pooled.loglike(params) == pytest.approx(2 * model.loglike(params))


def test_a_gap_at_each_opening_changes_nothing_of_a_hidden_volatility():
    params = [4.0, 0.04, 0.4, -0.7, 2.0, 0.0]
    prices = pd.Series(heston_path(params, 40, 0, dt=1 / (252 * 5))[:, 0], bars(8))
    gaps = np.repeat(np.exp(ERRORS[:8, 0]), 5)
    plain, gapped = (held_at(Heston(series), params) for series in (prices, prices * gaps))
    assert gapped.llf == pytest.approx(plain.llf - np.log(gaps).sum() * 4 / 5)
    assert_allclose(gapped.states.smoothed["variance"], plain.states.smoothed["variance"])
    assert gapped.pit.count() == gapped.nobs == 32
    assert np.isfinite(gapped.forecast(2)).all()


def test_batches_carry_a_noisy_state_over_closes_as_one_fit_does():
    series = pd.Series(np.tile(PATH[:, 0], 3) + 0.3 * ERRORS.ravel(), bars(12))
    with warnings.catch_warnings(action="ignore", category=EstimationWarning):
        whole, last = (Vasicek(own, noise=True).fit().llf for own in (series, series[-31:]))
        each = Vasicek.fit_each(series.to_frame("a"), noise=True)
        rolling = Vasicek(series, noise=True).fit_rolling(31, 29)
    assert [each.llf["a"], rolling.llf.iloc[-1]] == pytest.approx([whole, last])


@pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
def test_a_stationary_start_is_found_for_a_series_that_trends():
    series = np.exp(np.arange(20) / 10) + 0.01 * ERRORS[:, 0]
    assert Vasicek(series, dt=0.1, noise=True, initial="stationary").fit().params[0] > 0


def test_a_column_that_the_opening_bar_lacks_has_a_flat_prior_at_its_next_entry():
    params = np.multiply(PARAMS, [PER_BAR, PER_BAR, 1, PER_BAR**0.5, PER_BAR**0.5])
    data = PATH.copy()
    data[[5, 6, 12], 1] = np.nan
    dense = Dense.of(SYSTEM, STEPS, [5, 5], LONG_RUN, data, np.eye(2))
    flat = [dense.effect(row, np.array([1, 0])) for row in (0, 5, 10, 15)]
    flat += [dense.effect(row, np.array([0, 1])) for row in (0, 7, 10, 15)]
    model = TwoFactorVasicek(pd.DataFrame(data, bars(4)))
    assert model.loglike(params) == pytest.approx(dense.loglike(flat))
