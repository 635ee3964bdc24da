"""Each row of a batch is the fit that a loop would have made."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

from sdemodels import CIR, GBM, EstimationWarning, SDEModel, Vasicek
from tests import oracles

DT = 1 / 12


class Seasonal(SDEModel):
    drift, diffusion = "kappa * (mu + a * sin(2 * pi * t) - x)", "sigma"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "a": (-inf, inf), "sigma": (0, inf)}


@pytest.fixture
def panel(rates):
    paths = {
        name: oracles.cir_path([2, 5, 0.5], 4, [DT] * 199, k) for k, name in enumerate("abcde")
    }
    return pd.DataFrame(paths, rates.index[:200])


def assert_row(batch, label, single):
    assert_allclose((batch.params.loc[label] - single.params) / single.bse.fillna(1), 0, atol=1e-4)
    assert_allclose(batch.bse.loc[label], single.bse, rtol=1e-4)
    assert batch.llf.loc[label] == pytest.approx(single.llf, abs=1e-6)


def test_vasicek_windows_are_autoregressions(rates):
    batch = Vasicek(rates).fit_rolling(200)
    assert batch.params.index.equals(rates.index[199:])
    expected = [oracles.vasicek_mle(rates.iloc[k : k + 200], DT) for k in range(402)]
    assert_allclose(batch.params, [params for params, _ in expected], rtol=1e-6)
    assert_allclose(batch.llf, [llf for _, llf in expected])


@pytest.mark.parametrize("gaps", [[], [0, 230, 231, 400]], ids=["whole", "gaps"])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (Vasicek, {"cov_type": "HAC"}),
        (Vasicek, {"fixed": {"mu": 5.0}, "cov_type": "nonrobust"}),
        (CIR, {"approx": "kessler"}),
        (GBM, {}),
        (Seasonal, {"approx": "euler"}),
    ],
)
def test_each_window_is_the_separate_fit(rates, model, options, gaps):
    rates.iloc[gaps] = np.nan
    batch = model(rates.iloc[::-1]).fit_rolling(200, step=70, **options)
    assert batch.params.index.equals(rates.dropna().index[199::70])
    for end in batch.params.index:
        assert_row(batch, end, model(rates.dropna()[:end].iloc[-200:]).fit(**options))


def test_windows_carry_their_covariates(panel):
    batch = Vasicek.from_formula("a ~ b", panel).fit_rolling(120, step=40)
    assert len(batch.params) == 3
    for end in batch.params.index:
        assert_row(batch, end, Vasicek.from_formula("a ~ b", panel[:end].iloc[-120:]).fit())


def test_windows_of_an_array_with_its_own_steps():
    steps = np.random.default_rng(0).uniform(0.05, 0.2, 199)
    path = oracles.vasicek_path([2, 5, 0.5], 5, steps, seed=0)
    batch = Vasicek(path, dt=steps).fit_rolling(100, step=50)
    assert list(batch.params.index) == [99, 149, 199]
    for end in batch.params.index:
        single = Vasicek(pd.Series(path[end - 99 : end + 1]), dt=steps[end - 99 : end]).fit()
        assert_row(batch, end, single)


def test_a_bad_value_costs_only_its_windows(rates):
    clean = CIR(rates).fit_rolling(100, approx="kessler")
    rates.iloc[300] = -1.0
    with pytest.warns(EstimationWarning, match="100 of 502.*1995-01-01"):
        batch = CIR(rates).fit_rolling(100, approx="kessler")
    lost = ~batch.converged
    assert batch.params.index[lost].equals(rates.index[300:400])
    assert batch.params[lost].isna().all(axis=None)
    assert batch.reason[lost].str.contains("1995-01-01.*support").all()
    assert_allclose(batch.params[~lost], clean.params[~lost], rtol=1e-6)


def test_a_constant_window_has_a_reason(rates):
    rates.iloc[200:400] = 5.0
    with pytest.warns(EstimationWarning, match="1 of 3"):
        batch = Vasicek(rates).fit_rolling(200, step=200)
    assert batch.converged.tolist() == [True, False, True]
    assert "constant" in batch.reason.iloc[1]


@pytest.mark.parametrize(
    ("window", "step", "message"),
    [(602, 1, "601"), (3, 1, "short|few|parameters"), (50.0, 1, "window"), (50, 0, "step")],
)
def test_bad_windows(rates, window, step, message):
    with pytest.raises(ValueError, match=message):
        Vasicek(rates).fit_rolling(window, step)


def test_the_plot_shows_each_free_parameter(rates):
    batch = Vasicek(rates).fit_rolling(200, step=20, fixed={"mu": 5.0})
    figure = batch.plot()
    for axes, name in zip(figure.axes, ["kappa", "sigma"], strict=True):
        assert name in axes.get_ylabel() + axes.get_title() + axes.get_title("left")
        assert_allclose(axes.lines[0].get_ydata(), batch.params[name])
    figure.canvas.draw()
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("model", "options"), [(CIR, {"approx": "kessler"}), (GBM, {}), (Seasonal, {"approx": "euler"})]
)
def test_each_column_is_the_separate_fit(panel, model, options):
    panel.iloc[:30, 1] = panel.iloc[[60, 61, 90], 2:4] = np.nan
    batch = model.fit_each(panel.iloc[::-1], **options)
    assert list(batch.params.index) == list(panel)
    for name in panel:
        assert_row(batch, name, model(panel[name]).fit(**options))


def test_columns_of_an_array(panel):
    batch = Vasicek.fit_each(panel.to_numpy(), dt=DT)
    assert_allclose(batch.params, [oracles.vasicek_mle(panel[c], DT)[0] for c in panel], rtol=1e-6)


def test_each_column_has_the_clock_of_its_own_dates():
    days = pd.bdate_range("2020-01-06", periods=1000)
    daily = pd.Series(oracles.vasicek_path([20, 5, 0.5], 5, [1 / 252] * 999, seed=0), days)
    frame = pd.DataFrame({"daily": daily, "weekly": daily.iloc[::5]})
    batch = Vasicek.fit_each(frame)
    assert_allclose(batch.params.loc["daily"], oracles.vasicek_mle(daily, 1 / 252)[0], rtol=1e-6)
    weekly = oracles.vasicek_mle(daily.iloc[::5], 1 / 52)[0]
    assert_allclose(batch.params.loc["weekly"], weekly, rtol=1e-6)


def test_bad_columns_have_reasons_and_the_rest_come_back(panel):
    bad = {
        "support": -panel.a,
        "constant": 1.0,
        "no values": np.nan,
        "text": "n.a.",
        "inf": panel.a.mask(panel.index == "1971-01-01", inf),
        "short|few": panel.a.iloc[:3],
    }
    with pytest.warns(EstimationWarning, match="6 of 11"):
        batch = CIR.fit_each(panel.assign(**bad), approx="kessler")
    for words in bad:
        assert batch.reason[[words]].str.contains(words).all(), batch.reason[words]
    assert batch.params.loc[list(bad)].isna().all(axis=None)
    assert_allclose(batch.params.iloc[:5], CIR.fit_each(panel, approx="kessler").params)


def test_a_fault_of_the_clock_stops_the_batch(panel):
    with pytest.raises(ValueError, match="duplicate dates: 1970-01-01"):
        Vasicek.fit_each(pd.concat([panel, panel.iloc[:1]]))
    with pytest.raises(ValueError, match="dt"):
        Vasicek.fit_each(panel.to_numpy())


def test_an_empty_last_line_does_not_stop_the_batch(panel):
    ragged = panel.reindex(panel.index.append(pd.DatetimeIndex([pd.NaT])))
    assert_allclose(Vasicek.fit_each(ragged).params, Vasicek.fit_each(panel).params)


def test_a_misspelt_option_is_named(panel):
    with pytest.raises(TypeError, match="aprox"):
        Vasicek.fit_each(panel, aprox="euler")


def test_a_table_without_columns(panel):
    with pytest.raises(ValueError, match="column"):
        Vasicek.fit_each(panel[[]])


def test_noisy_windows_and_columns_are_the_separate_fits(rates):
    noisy = rates + np.random.default_rng(0).normal(0, 0.2, len(rates))
    single = Vasicek(noisy.iloc[201:], noise=True).fit()
    assert_row(Vasicek(noisy, noise=True).fit_rolling(400, step=201), rates.index[-1], single)
    assert_row(Vasicek.fit_each(noisy.iloc[201:].to_frame(), noise=True), "rate", single)
