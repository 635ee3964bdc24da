"""Parameters that follow covariates, against regressions and SciPy's densities."""

import pickle
from math import inf

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from sdemodels import CIR, GBM, SDEModel, Vasicek
from tests import oracles

DT = 1 / 12
FUTURE = pd.DataFrame({"inflation": [4.0, -1.0, 2.5], "regime": ["calm", "wild", "wild"]})


@pytest.fixture
def data():
    """A Vasicek path with kappa 3, a mean of 5 + inflation / 2, and a volatility by regime."""
    rng, n = np.random.default_rng(0), 300
    inflation, wild = rng.normal(2, 1.5, n), np.arange(n) // 30 % 2 == 1
    rate = [6.0]
    for z, sigma in zip(inflation[:-1], np.where(wild, 0.6, 0.3), strict=False):
        rate.append(oracles.vasicek_path([3, 5 + z / 2, sigma], rate[-1], [DT], rng)[1])
    columns = {"rate": rate, "inflation": inflation, "regime": np.where(wild, "wild", "calm")}
    return pd.DataFrame(columns, pd.date_range("1990-01-01", periods=n, freq="MS"))


@pytest.fixture
def results(data):
    return Vasicek.from_formula("rate ~ inflation", data).fit()


def regression(rate, columns):
    """kappa, the mean's coefficients and sigma, from the least-squares ARX(1); and the llf."""
    rate = np.asarray(rate)
    design = np.column_stack([rate, *columns])[:-1]
    (slope, *rest), (squares,), *_ = np.linalg.lstsq(design, rate[1:])
    kappa, variance = -np.log(slope) / DT, squares / len(design)
    sigma = np.sqrt(2 * kappa * variance / (1 - slope**2))
    llf = -len(design) * (np.log(2 * np.pi * variance) + 1) / 2
    return [kappa, *np.divide(rest, 1 - slope), sigma], llf


def mean_path(x, kappa, means):
    return [x := mu + (x - mu) * np.exp(-kappa * DT) for mu in means]


@pytest.mark.parametrize("model", [Vasicek, CIR])
def test_an_intercept_alone_is_the_plain_model(model, data):
    plain, found = model(data.rate).fit(), model.from_formula("rate ~ 1", data).fit()
    assert list(found.params.index) == ["kappa", "mu.Intercept", "sigma"]
    assert_allclose([*found.params, *found.bse], [*plain.params, *plain.bse], rtol=1e-6)
    assert (found.llf, found.aic, found.nobs) == pytest.approx((plain.llf, plain.aic, plain.nobs))
    assert_allclose(found.forecast(3), plain.forecast(3))


def test_an_intercept_under_a_log_link_is_the_logarithm(data):
    plain = Vasicek(data.rate).fit()
    found = Vasicek.from_formula("rate ~ 1", data, formulas={"sigma": "1"}).fit()
    assert found.params["sigma.Intercept"] == pytest.approx(np.log(plain.params["sigma"]))
    assert found.bse["sigma.Intercept"] == pytest.approx(1 / plain.tvalues["sigma"], rel=1e-5)


def test_a_vasicek_mean_is_a_regression(data, results):
    params, llf = regression(data.rate, [np.ones(300), data.inflation])
    assert list(results.params.index) == ["kappa", "mu.Intercept", "mu.inflation", "sigma"]
    assert_allclose([*results.params, results.llf], [*params, llf], rtol=1e-6)


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1, 2000)])
def test_the_units_of_a_covariate_do_not_matter(data, results, scale, shift):
    data["inflation"] = data.inflation * scale + shift
    found = Vasicek.from_formula("rate ~ inflation", data).fit()
    assert found.llf == pytest.approx(results.llf, abs=1e-6)
    assert found.tvalues["mu.inflation"] == pytest.approx(results.tvalues["mu.inflation"], rel=1e-4)


def test_no_intercept(data):
    found = Vasicek.from_formula("rate ~ 0 + C(regime)", data).fit()
    params, llf = regression(data.rate, [data.regime == "calm", data.regime == "wild"])
    assert_allclose([*found.params, found.llf], [*params, llf], rtol=1e-6)


def test_a_log_link(data):
    model = Vasicek.from_formula("rate ~ inflation", data, formulas={"sigma": "C(regime)"})
    rate, start = data.rate.to_numpy(), data.iloc[:-1]

    def loglike(p):
        mu, sigma = p[1] + p[2] * start.inflation, np.exp(p[3] + p[4] * (start.regime == "wild"))
        return oracles.vasicek_logpdf([p[0], mu, sigma], rate[1:], rate[:-1], DT).sum()

    found, point = model.fit(), np.array([2.0, 4.0, 0.7, -1.0, 0.4])
    assert found.llf == pytest.approx(loglike(found.params.to_numpy()))
    assert_allclose(model.score(point), oracles.jacobian(loglike, point), rtol=1e-6)
    assert_allclose(oracles.jacobian(loglike, found.params.to_numpy()), 0, atol=1e-3)
    assert (abs(found.params - [3, 5, 0.5, np.log(0.3), np.log(2)]) < 3.5 * found.bse).all()


def test_a_logit_link(data):
    class Bounded(SDEModel):
        drift, diffusion = "kappa * (mu - x)", "sigma"
        parameters = {"kappa": (0, inf), "mu": (-inf, inf), "sigma": (0.1, 2)}

    found = Bounded.from_formula("rate ~ 1", data, formulas={"sigma": "C(regime)"}).fit()
    logged = Vasicek.from_formula("rate ~ 1", data, formulas={"sigma": "C(regime)"}).fit()
    # With one coefficient for each regime, the link only renames the two volatilities.
    assert found.llf == pytest.approx(logged.llf)
    sigmas = 0.1 + 1.9 * special.expit(found.params.iloc[2:].cumsum())
    assert_allclose(sigmas, np.exp(logged.params.iloc[2:].cumsum()), rtol=1e-5)


@pytest.mark.parametrize(
    "approx", ["euler", "kessler", "sn", "gamma", "qml", "exact", "shoji-ozaki", "ait-sahalia"]
)
def test_each_strategy_sees_the_parameters_of_each_row(data, approx):
    data = data.iloc[:12]
    model = CIR.from_formula("rate ~ inflation", data, approx=approx)
    plain, rate = CIR(dt=DT, approx=approx), data.rate.to_numpy()
    rows = zip(5 + data.inflation / 2, rate[1:], rate, strict=False)
    expected = [plain.logpdf([1, mu, 0.3], y, x) for mu, y, x in rows]
    assert_allclose(model.loglikeobs([1, 5, 0.5, 0.3]), expected, rtol=1e-6)


def test_a_logged_state(data):
    data["price"] = np.exp(data.rate)
    found = GBM.from_formula("price ~ inflation", data).fit()
    line = stats.linregress(data.inflation.iloc[:-1], np.diff(data.rate) / DT)
    assert found.params["mu.inflation"] == pytest.approx(line.slope, rel=1e-6)


def test_transforms_keep_what_they_learned_and_see_local_names(data, results):
    def doubled(values):
        return 2 * values

    found = Vasicek.from_formula("rate ~ standardize(doubled(inflation))", data).fit()
    assert found.llf == pytest.approx(results.llf)
    assert_allclose(found.forecast(3, FUTURE), results.forecast(3, FUTURE), rtol=1e-6)


def test_a_transformed_response_may_have_gaps(data):
    data.iloc[[0, 40], 0] = np.nan
    found = Vasicek.from_formula("np.log(rate) ~ 1", data).fit()
    assert_allclose(found.params, Vasicek(np.log(data.rate)).fit().params, rtol=1e-6)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda frame: frame.iloc[::-1],
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.set_axis(frame.index.strftime("%Y-%m-%d")),
    ],
    ids=["newest first", "shuffled", "nullable", "arrow", "text dates"],
)
def test_covariates_stay_with_their_rows(data, disguise):
    found, expected = (
        Vasicek.from_formula("rate ~ inflation", frame, formulas={"sigma": "regime"}).fit()
        for frame in (disguise(data), data)
    )
    assert_allclose(found.params, expected.params)


def test_a_covariate_from_outside_the_table_is_refused(data):
    newest_first = data.iloc[::-1]
    outside = newest_first.inflation.to_numpy()  # noqa: F841 (the formula uses it)
    with pytest.raises(ValueError, match=r"'outside' is not in the data.*Make it a column"):
        Vasicek.from_formula("rate ~ outside", newest_first)


def test_a_missing_response_lengthens_the_step_from_the_row_before(data):
    data.iloc[[0, 50, 51, 299], :2] = np.nan
    kept = data.dropna()
    steps, rate = np.diff(np.flatnonzero(data.rate.notna())) * DT, kept.rate.to_numpy()
    params = [3, 5 + kept.inflation.to_numpy()[:-1] / 2, 0.4]
    assert_allclose(
        Vasicek.from_formula("rate ~ inflation", data.iloc[::-1]).loglikeobs([3, 5, 0.5, 0.4]),
        oracles.vasicek_logpdf(params, rate[1:], rate[:-1], steps),
    )


@pytest.mark.parametrize(
    ("column", "value"), [("inflation", np.nan), ("inflation", inf), ("regime", None)]
)
def test_a_missing_covariate_is_named_with_its_row(data, column, value):
    data.loc["1995-03-01", column] = value
    with pytest.raises(ValueError, match=f"'{column}'.*1995-03-01"):
        Vasicek.from_formula("rate ~ inflation + regime", data.iloc[::-1])


def test_gaps_in_an_unused_column_do_not_matter(data):
    expected = Vasicek.from_formula("rate ~ np.exp(inflation)", data).fit()
    found = Vasicek.from_formula("rate ~ np.exp(inflation)", data.assign(exp=np.nan))
    assert found.fit().llf == expected.llf


def test_a_response_left_as_text_names_the_option(data):
    data["rate"] = data.rate.astype(str).str.replace(".", ",")
    with pytest.raises(ValueError, match="decimal="):
        Vasicek.from_formula("rate ~ inflation", data)


def test_collinear_covariates_are_reported(data):
    with pytest.warns(UserWarning, match="identif"):
        Vasicek.from_formula("rate ~ inflation + I(2 * inflation)", data).fit()


def test_simulation_follows_the_covariates(data):
    model = Vasicek.from_formula("rate ~ inflation", data)
    path = model.simulate([3, 5, 0.5, 1e-12], 303, exog=FUTURE, rng=0)
    means = 5 + np.append(data.inflation, FUTURE.inflation[:2]) / 2
    assert_allclose(path, [6, *mean_path(6, 3, means)])


def test_a_forecast_starts_from_the_last_rows_covariates(data, results):
    kappa, a, b, sigma = results.params
    means = a + b * np.array([data.inflation.iloc[-1], 4, -1])
    expected = mean_path(data.rate.iloc[-1], kappa, means)
    sd = sigma * np.sqrt(-np.expm1(-2 * kappa * DT * np.arange(1, 4)) / (2 * kappa))
    forecast = results.get_forecast(3, FUTURE)
    assert_allclose(forecast.predicted_mean, expected)
    assert_allclose(forecast.conf_int().iloc[:, 1], stats.norm.ppf(0.975, expected, sd))
    paths = results.simulate(3, anchor="end", exog=FUTURE, repetitions=10_000, rng=0)
    assert (abs(paths.mean(axis=1) - expected) < 4 * sd / 100).all()


def test_dated_future_covariates_are_not_read_backwards(results):
    future = FUTURE.set_axis(pd.date_range("2015-01-01", periods=3, freq="MS"))
    in_order = results.forecast(3, FUTURE).tolist()
    assert results.forecast(3, future.iloc[::-1]).tolist() == in_order
    assert results.forecast(3, FUTURE.iloc[::-1]).tolist() != in_order


@pytest.mark.parametrize(
    ("exog", "message"),
    [
        (None, "exog.*inflation"),
        (FUTURE.iloc[:1], "3 rows"),
        (FUTURE[["regime"]], "'inflation'"),
        ({"inflation": [1, np.nan, 1]}, "'inflation'.*row 1"),
    ],
)
def test_bad_future_covariates(results, exog, message):
    with pytest.raises(ValueError, match=message):
        results.forecast(3, exog)


def test_the_bootstrap_keeps_the_covariates(results):
    found = results.model.fit(cov_type="nonrobust")
    bootstrap = found.bootstrap(400, rng=0)
    assert_allclose(bootstrap.bse, found.bse, rtol=0.2)
    assert (abs(bootstrap.bias) < 0.5 * found.bse).all()


def test_a_comparison_with_the_plain_model(data, results):
    plain = Vasicek(data.rate).fit()
    comparison = plain.bootstrap_compare(results, reps=39, rng=0)
    assert comparison.statistic == pytest.approx(results.llf - plain.llf)
    assert comparison.pvalue == 1 / 40
    assert comparison.reverse_pvalue > 0.05


@pytest.mark.parametrize("order", [1, -1])
def test_appending_equals_fitting_the_whole(data, results, order):
    early, late = Vasicek.from_formula("rate ~ inflation", data.iloc[:250]).fit(), data.iloc[250:]
    for new in [(late.iloc[::order],), (late.rate.iloc[::order], late[["inflation"]][::order])]:
        assert_allclose(early.append(*new, refit=True).params, results.params, rtol=1e-6)
    assert early.apply(data.iloc[::order]).llf == pytest.approx(results.model.loglike(early.params))


def test_append_matches_dated_covariates_to_dated_rows(data, results):
    early, late = Vasicek.from_formula("rate ~ inflation", data.iloc[:250]).fit(), data.iloc[250:]
    appended = early.append(late.rate, late[["inflation"]][::-1], refit=True)
    assert appended.llf == pytest.approx(results.llf)


def test_constraints_and_fixed_values_by_name(data, results):
    z = (results.params["mu.inflation"] - 0.5) / results.bse["mu.inflation"]
    assert results.t_test("mu.inflation = 0.5").tvalue.item() == pytest.approx(z)
    held = results.model.fit(fixed={"mu.inflation": 0})
    assert held.llf == pytest.approx(oracles.vasicek_mle(data.rate, DT)[1])
    regimes = Vasicek.from_formula("rate ~ 1", data, formulas={"sigma": "C(regime)"}).fit()
    name = "sigma.C(regime)[T.wild]"
    assert regimes.t_test(f"{name} = 0").tvalue.item() == pytest.approx(regimes.tvalues[name])


@pytest.mark.parametrize(
    "dtype", [object, pd.CategoricalDtype(["wild", "calm"])], ids=["text", "categorical"]
)
def test_saved_results_forecast_alike(data, dtype, tmp_path):
    data["regime"] = data.regime.astype(dtype)
    future = FUTURE.astype({"regime": dtype})
    found = Vasicek.from_formula("rate ~ center(inflation) + regime", data).fit()
    found.save(tmp_path / "fit.pickle")
    loaded = type(found).load(tmp_path / "fit.pickle")
    pd.testing.assert_series_equal(loaded.params, found.params)
    assert_array_equal(loaded.simulate(rng=0), found.simulate(rng=0))
    assert_allclose(loaded.forecast(3, FUTURE), found.forecast(3, future))
    assert_allclose(loaded.forecast(3, future), found.forecast(3, future))


def test_saving_drops_a_local_function_and_a_forecast_names_it(data):
    def doubled(values):
        return 2 * values

    found = Vasicek.from_formula("rate ~ doubled(inflation)", data).fit()
    loaded = pickle.loads(pickle.dumps(found))
    assert_array_equal(loaded.fittedvalues, found.fittedvalues)
    with pytest.raises(ValueError, match="doubled"):
        loaded.forecast(3, FUTURE)


def test_a_response_that_a_transform_cannot_take_is_named(data):
    data.loc["1995-03-01", "rate"] = -0.1
    with pytest.raises(ValueError, match="1995-03-01"):
        Vasicek.from_formula("np.log(rate) ~ inflation", data).fit()


def test_a_formula_with_no_terms(data):
    with pytest.raises(ValueError, match="mu"):
        Vasicek.from_formula("rate ~ 0", data).fit()
