"""Summaries as text, HTML and LaTeX."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.iolib.summary2 import summary_col

from sdemodels import CIR, CKLS, GBM, Vasicek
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
    assert not re.search(r"(?<!\\)[_^%<>|]", latex)
    assert latex.count("{") == latex.count("}")
    assert "x^gamma" in summary.as_csv()
