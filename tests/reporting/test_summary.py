"""Summaries as text, HTML and LaTeX."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.iolib.summary2 import summary_col

from sdemodels import CIR, CKLS, GBM, Vasicek
from sdemodels.reporting.report import Report
from sdemodels.reporting.wording import shared_notes
from tests import oracles


def numbers(summary, label):
    (line,) = [line for line in str(summary).splitlines() if line.startswith(label)]
    return [float(word) for word in line.split() if re.fullmatch(r"-?[\d.]+(e[-+]\d+)?", word)]


def test_summary_says_what_was_fitted(rates):
    results = CIR(rates).fit(approx="kessler")
    text = str(results.summary())
    facts = ["dx = kappa * (mu - x) dt + sigma * sqrt(x) dW", "kessler", "months, dt = 1/12"]
    for fact in [*facts, "robust", "rate", "1970-01-01", "600", f"{results.llf:.3f}"]:
        assert fact in text


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_estimates_are_legible_in_any_units(rates, scale):
    results = Vasicek(rates * scale).fit()
    coef, error, _, _, *ends = numbers(results.summary(alpha=0.1), "sigma")
    expected = [results.params["sigma"], results.bse["sigma"], *results.conf_int(0.1).loc["sigma"]]
    assert_allclose([coef, error, *ends], expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("label", "figure"),
    [("Half-life", lambda p: np.log(2) / p[0]), ("Feller", lambda p: 2 * p[0] * p[1] / p[2] ** 2)],
)
def test_derived_figures_have_delta_method_errors(rates, label, figure):
    results = CIR(rates).fit()
    params = results.params.to_numpy()
    slopes = oracles.jacobian(figure, params)
    expected = [figure(params), np.sqrt(slopes @ results.cov_params().to_numpy() @ slopes)]
    assert_allclose(numbers(results.summary(), label), expected, rtol=1e-3)


def test_figures_appear_only_where_they_apply(rates):
    assert "Feller" not in str(Vasicek(rates).fit().summary())
    assert "Half-life" not in str(GBM(rates).fit().summary())


def test_summary_col_lines_up_different_models(rates):
    fits = [model(rates).fit(approx="kessler") for model in (CIR, CKLS)]
    table = summary_col(fits, model_names=["CIR", "CKLS"])
    assert numbers(table, "kappa") == [round(fit.params["kappa"], 4) for fit in fits]
    assert numbers(table, "gamma") == [round(fits[1].params["gamma"], 4)]
    assert "tabular" in table.as_latex()


def test_exports_escape_their_text(rates):
    summary = CKLS(rates.rename("<b>r_1 & 5%</b>")).fit(approx="kessler").summary()
    for html in (summary.as_html(), summary._repr_html_()):
        assert "&lt;b&gt;r_1 &amp; 5%" in html
        assert "<b>" not in html
    latex = summary.as_latex()
    assert r"r\_1 \& 5\%" in latex
    assert not re.search(r"(?<!\\)[_^%<>|]", re.sub(r"\\\(.*?\\\)", "", latex))
    assert latex.count("{") == latex.count("}")
    assert "x^gamma" in summary.as_csv()


QUICK = oracles.vasicek_path([0.25, 0, 1], 0, [1.0] * 400, seed=0)


def dated(frequency):
    return pd.Series(QUICK, pd.date_range("1990-01-01", periods=len(QUICK), freq=frequency))


@pytest.mark.parametrize(
    ("data", "options", "unit", "per_step"),
    [
        (dated("D"), {}, "days", 1),
        (dated("B"), {}, "trading days", 1),
        (dated("B"), {"dt": 1}, "trading days", 1),
        (dated("2W"), {}, "weeks", 2),
        (dated("MS"), {}, "months", 1),
        (dated("QS"), {}, "years", 1 / 4),
        (dated("QS"), {"dt": 3}, "quarters", 1),
        (dated("h"), {}, "hours", 1),
        (dated("min"), {}, "minutes", 1),
        (pd.Series(QUICK, pd.to_timedelta(range(401), "h")), {}, "hours", 1),
        (pd.Series(QUICK, pd.Index(np.arange(401) / 12, name="Hour")), {}, "hours", 1 / 12),
        (pd.Series(QUICK, np.arange(401) / 12), {}, "time units", 1 / 12),
        (QUICK, {"dt": 1 / 252}, "trading days", 1),
        (QUICK, {"dt": 1}, "steps", 1),
        (QUICK, {"dt": 0.3}, "time units", 0.3),
    ],
)
def test_a_half_life_is_in_a_unit_that_suits_the_clock(data, options, unit, per_step):
    steps = np.log(0.5) / np.log(np.polyfit(QUICK[:-1], QUICK[1:], 1)[0])
    value, _ = numbers(Vasicek(data, **options).fit().summary(), f"Half-life in {unit} ")
    assert value == pytest.approx(steps * per_step, rel=1e-3)


def test_what_is_held_is_marked_in_every_table(rates):
    results = Vasicek(rates).fit(fixed={"kappa": 0.5})
    for report, label in [
        (results.summary(), "Half-life"),
        (results.bootstrap(5, rng=0).summary(), "kappa"),
        (results.test_break(rng=0, reps=5).summary(), "kappa"),
    ]:
        (line,) = (line for line in str(report).splitlines() if line.startswith(label))
        assert line.endswith("(fixed)")


def test_groups_span_from_the_earliest_date_to_the_latest(rates):
    later_first = pd.concat([rates[300:], rates[:300]])
    summary = Vasicek(later_first, groups=[0] * 301 + [1] * 300).fit().summary()
    assert "1970-01-01 to 2020-01-01" in str(summary)


def test_a_note_appears_once():
    assert str(Report("", [("Model:", "A")], [], ["Take care."] * 2)).count("Take care.") == 1


def test_several_fits_share_one_note_for_each_matter():
    notes = {
        "A": ["The sample trends: k1 = -0.1 is not positive.", "3 of 99 refits failed."],
        "B": ["The sample trends: k1 = -2e-05 is not positive.", "12 of 99 refits failed."],
        "C": ["The sample trends: k1 is too slow."],
    }
    assert shared_notes(notes) == [
        "A and B: The sample trends: k1 = -0.1 / -2e-05 is not positive. "
        "C: The sample trends: k1 is too slow.",
        "A and B: 3 / 12 of 99 refits failed.",
    ]
