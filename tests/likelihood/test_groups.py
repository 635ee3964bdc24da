"""Several paths that share their parameters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sdemodels import Vasicek
from tests import oracles

DT, PARAMS = 1 / 12, [2.0, 5.0, 0.5]


@pytest.fixture
def panel(rates):
    """Three paths of different lengths, which start far from where the one before ends."""
    parts = []
    for seed, (name, x0, n) in enumerate([("uk", 9.0, 80), ("de", 1.0, 50), ("us", 7.0, 110)]):
        path = oracles.vasicek_path(PARAMS, x0, [DT] * (n - 1), seed)
        z = np.random.default_rng(seed + 9).normal(size=n)
        parts.append(pd.DataFrame({"rate": path, "z": z, "country": name}, rates.index[:n]))
    return pd.concat(parts)


def paths(panel):
    return [part.rate.to_numpy() for _, part in panel.groupby("country", sort=False)]


def test_one_group_is_no_group(rates):
    plain, found = Vasicek(rates).fit(), Vasicek(rates, groups=["a"] * len(rates)).fit()
    assert_array_equal([*found.params, *found.bse], [*plain.params, *plain.bse])
    pd.testing.assert_series_equal(found.forecast(2), plain.forecast(2))
    assert_array_equal(found.simulate(rng=0), plain.simulate(rng=0))


def test_no_transition_crosses_a_join(panel):
    model = Vasicek(panel.rate, groups=panel.country)
    rows = [oracles.vasicek_logpdf(PARAMS, x[1:], x[:-1], DT) for x in paths(panel)]
    assert_allclose(model.loglikeobs(PARAMS), np.concatenate(rows))
    results = model.fit()
    x, y = (np.concatenate([p[part] for p in paths(panel)]) for part in (np.s_[:-1], np.s_[1:]))
    line = np.polyfit(x, y, 1)
    assert results.nobs == 237
    assert results.params["kappa"] == pytest.approx(-np.log(line[0]) / DT)
    assert_allclose(results.resid, y - np.polyval(line, x), atol=1e-6)
    assert results.resid.index.equals(panel.index[panel.index > "1970-01-01"])


@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame.sort_index(kind="stable"),
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame.set_index("country", append=True, drop=False),
        lambda frame: frame.set_index("country", append=True, drop=False).swaplevel(),
        lambda frame: frame.astype({"country": pd.CategoricalDtype(["fr", "us", "uk", "de"])}),
    ],
    ids=["interleaved", "shuffled", "date then group", "group then date", "unused category"],
)
def test_the_arrangement_of_rows_does_not_matter(panel, arrange):
    model, params = Vasicek.from_formula("rate ~ z", arrange(panel), groups="country"), [2, 5, 1, 1]
    separate = [Vasicek.from_formula("rate ~ z", part) for _, part in panel.groupby("country")]
    assert model.loglike(params) == pytest.approx(sum(m.loglike(params) for m in separate))


def test_interleaved_rows_without_dates(panel):
    mixed = panel.sort_index(kind="stable")
    found = Vasicek(mixed.rate.tolist(), dt=DT, groups=mixed.country.tolist()).fit()
    assert_allclose(found.params, Vasicek(panel.rate, groups=panel.country).fit().params)


@pytest.mark.parametrize("join", [1.0, 0.0, -6.5, np.nan])
def test_steps_across_a_join_are_ignored(panel, join):
    steps = np.random.default_rng(0).uniform(0.05, 0.2, 239)
    rate, inside = panel.rate.to_numpy(), np.delete(np.arange(239), [79, 129])
    expected = oracles.vasicek_logpdf(PARAMS, rate[1:], rate[:-1], steps)[inside]
    steps[[79, 129]] = join
    assert_allclose(Vasicek(rate, steps, groups=panel.country).loglikeobs(PARAMS), expected)


def test_the_filter_starts_afresh_in_each_group(panel):
    params = [*PARAMS, 0.1]
    model = Vasicek(panel.rate, groups=panel.country, noise=True)
    separate = [Vasicek(path, DT, noise=True) for path in paths(panel)]
    expected = np.concatenate([m.loglikeobs(params) for m in separate])
    assert_allclose(model.loglikeobs(params), expected)
    assert_allclose(model.score(params), sum(m.score(params) for m in separate))
    held = dict(zip(model.param_names, params, strict=True))
    smoothed = np.concatenate([m.fit(fixed=held).states.smoothed for m in separate])
    assert_allclose(model.fit(fixed=held).states.smoothed, smoothed)


def test_each_simulated_group_starts_at_its_own_first_row(panel):
    path = Vasicek(panel.rate, groups=panel.country).simulate([2, 5, 1e-12], 240, rng=0)
    decays = [5 + (x[0] - 5) * np.exp(-2 * DT * np.arange(len(x))) for x in paths(panel)]
    assert_allclose(path, np.concatenate(decays))


def test_the_bootstrap_and_saving_keep_the_groups(panel):
    results = Vasicek(panel.rate, groups=panel.country).fit(cov_type="nonrobust")
    bootstrap = results.bootstrap(400, rng=0)
    assert_allclose(bootstrap.bse, results.bse, rtol=0.2)
    assert (abs(bootstrap.bias) < 0.5 * results.bse).all()
    assert_array_equal(
        pickle.loads(pickle.dumps(results)).bootstrap(400, 0).params, bootstrap.params
    )


def test_what_needs_one_series_refuses_groups(panel):
    results = Vasicek(panel.rate, groups=panel.country).fit()
    with pytest.raises(ValueError, match="group"):
        results.forecast(2)
    with pytest.raises(ValueError, match="group"):
        results.model.fit_rolling(30)
    with pytest.raises(ValueError, match="group"):
        results.append([5.0])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["a"] * 5, "240 rows"),
        (["a"] * 7 + [None] * 233, "row 7"),
        (["a"] * 130 + ["b"] * 110, "group 'a'.*duplicate"),
        ([1] * 80 + [2] * 50 + [3] * 109 + [4], "group 4:.*two rows"),
    ],
)
def test_bad_groups(panel, groups, message):
    with pytest.raises(ValueError, match=message):
        Vasicek(panel.rate, groups=groups)
