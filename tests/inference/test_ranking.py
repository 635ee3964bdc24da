"""``compare`` in each of its outputs."""

import base64
import io
import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib import image, pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from sdemodels import CIR, GBM, Vasicek, compare
from tests import oracles

DT = 1 / 12
HOSTILE = r'<script>alert("x")</script> & $\bad{a_b}$ 5% #1 ~^'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def path():
    return oracles.cir_path([0.8, 5.0, 1.2], 4.0, [DT] * 300, seed=1)


@pytest.fixture(scope="module")
def fits(path):
    return [model(path, dt=DT).fit() for model in (Vasicek, CIR, GBM)]


@pytest.fixture(scope="module")
def comparison(fits):
    return compare(fits, reps=79, rng=0)


@pytest.fixture
def hostile(rates):
    data = rates[:120].rename(HOSTILE)
    return compare({HOSTILE: Vasicek(data).fit(), "[b]": CIR(data).fit()}, reps=19, rng=0)


def words(report):
    return " ".join(str(report).split())


def test_table_holds_estimates_criteria_and_weights(comparison, fits):
    table = comparison.table
    assert list(table.index) == ["Vasicek", "CIR", "GBM"]
    llf, free = np.array([fit.llf for fit in fits]), np.array([3, 3, 2])
    aic = 2 * free - 2 * llf
    assert_allclose(table[["llf", "aic", "bic"]].T, [llf, aic, np.log(300) * free - 2 * llf])
    odds = np.exp((aic.min() - aic) / 2)
    assert_allclose(table["weight"], odds / odds.sum())
    assert_allclose(table["kappa"], [fits[0].params[0], fits[1].params[0], np.nan])
    assert_allclose(table["se(sigma)"], [fit.bse[-1] for fit in fits])


def test_only_the_true_model_survives(comparison):
    assert comparison.table["rejected"].tolist() == [True, False, True]
    assert comparison.pvalues["CIR"].dropna().tolist() == [1 / 80, 1 / 80]
    assert (comparison.pvalues.loc["CIR"].dropna() > 0.05).all()
    assert "only CIR is not rejected" in comparison.conclusion


def test_every_model_may_be_rejected():
    path = [50.0]
    for shock in np.random.default_rng(0).standard_t(2.5, 400):
        path.append(5 + 0.9 * path[-1] + shock)
    found = compare([model(path, dt=DT).fit() for model in (Vasicek, CIR)], reps=39, rng=0)
    assert found.table["rejected"].all()
    assert "every model is rejected" in found.conclusion


def test_pairwise_pvalues_agree_with_bootstrap_compare(rates):
    free = Vasicek(rates[:200]).fit()
    held = free.model.fit(fixed={"sigma": 1.05 * free.params["sigma"]})
    found = compare([held, free], reps=999, rng=0)
    assert found.table.index[0].startswith("Vasicek (sigma = ")
    expected = held.bootstrap_compare(free, reps=999, rng=1).pvalue
    assert found.pvalues.iloc[0, 1] == pytest.approx(expected, abs=0.06)
    assert "(fixed)" in str(found)


def test_every_output_has_the_figures_and_the_conclusion(comparison, fits, tmp_path):
    latex = comparison.to_latex(tmp_path / "table.tex")
    assert (tmp_path / "table.tex").read_text() == latex
    notebook = " ".join(Page(comparison._repr_html_()).texts)
    for text in (words(comparison.summary()), notebook, latex.replace(r"\%", "%")):
        assert comparison.conclusion in text
        assert all(f"{abs(fit.llf):.3f}" in text for fit in fits)
        assert all(f"({fit.bse[-1]:#.4g})" in text for fit in fits)


def test_a_seed_decides_whatever_the_threads_and_after_loading(comparison, fits):
    again = compare(pickle.loads(pickle.dumps(fits)), reps=79, rng=0, n_jobs=1)
    assert_frame_equal(again.table, comparison.table)
    assert_frame_equal(again.pvalues, comparison.pvalues)


def test_different_approximations_are_shown(comparison, fits):
    mixed = compare([fits[0], fits[1].model.fit(approx="euler")], reps=19, rng=0)
    assert mixed.table["approx"].tolist() == ["exact", "euler"]
    assert "different approximations" in words(mixed)
    assert "different approximations" not in words(comparison)


def test_different_samples_are_refused(path, fits):
    for other, cause in [
        (CIR(path[1:], dt=DT), "301 and 300 rows"),
        (CIR(path / 100, dt=DT), "values differ"),
        (CIR(path, dt=1), "clocks differ"),
    ]:
        with pytest.raises(ValueError, match=cause):
            compare([*fits, other.fit()])


def test_anything_but_several_fits_is_refused(fits):
    for wrong in ([], fits[:1], [fits[0], fits[1].model], fits[0]):
        with pytest.raises((ValueError, TypeError), match="two or more"):
            compare(wrong)


def test_too_few_replicates_do_not_acquit_a_model(fits):
    """With 9 replicates no p-value is below 0.1, so "not rejected at 5%" would say nothing."""
    with pytest.raises(ValueError, match="reps"):
        compare(fits, reps=9, rng=0)


def test_the_page_stands_alone_and_names_stay_text(hostile, tmp_path):
    text = hostile.to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == text
    for page in (Page(hostile._repr_html_()), Page(text)):
        assert page.texts.count(HOSTILE) >= 4
        assert not {tag for tag, _ in page.tags} & {"script", "link", "iframe", "a"}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == 3
    for source in sources:
        picture = base64.b64decode(source.removeprefix("data:image/png;base64,"), validate=True)
        assert image.imread(io.BytesIO(picture)).std() > 0.05


def test_names_stay_text_in_latex(hostile):
    latex = hostile.to_latex()
    assert r"\& \$\textbackslash{}bad\{a\_b\}\$ 5\% \#1 \textasciitilde{}" in latex
    assert not re.search(r"(?<!\\)[$%#_]|[~^<>]|\\bad|\\\\\s*\[", latex)


def test_greek_names_become_latex_commands(rates):
    """pdflatex stops at a Greek letter in its input."""
    latex = Vasicek(rates.rename("\N{GREEK CAPITAL LETTER DELTA}r")).fit().summary().as_latex()
    assert latex.isascii()
    assert r"\Delta" in latex


def test_the_plot_marks_each_observed_statistic(comparison, fits):
    axes = np.reshape(comparison.plot(Figure()).axes, (3, 4))
    assert axes[0, 2].get_title() == "Vasicek\nagainst CIR"
    assert axes[0, 2].lines[0].get_xdata()[0] == pytest.approx(fits[1].llf - fits[0].llf)
    assert sum(bar.get_height() for bar in axes[1, 1].patches) == 79


@pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
def test_nine_models_have_one_note_for_each_matter_and_a_figure_of_one_page(path):
    fits = [m(path, dt=DT).fit(fixed={"mu": mu}) for m in (Vasicek, CIR) for mu in (4, 5, 6, 7)]
    nine = compare([*fits, GBM(path, dt=DT).fit()], reps=39, alpha=0.25, rng=0)
    assert sum("left the support" in note for note in nine.summary().notes) == 1
    assert len(nine.summary().notes) <= 3
    assert max(map(len, str(nine).splitlines())) <= 120
    figure = nine.plot()
    assert len(figure.axes) == 10
    assert (figure.get_size_inches() <= [8, 10]).all()
    shown = np.reshape([float(text.get_text() or "nan") for text in figure.axes[-1].texts], (9, 10))
    assert_allclose(shown, np.c_[nine.table["specification"], nine.pvalues], atol=6e-4)
    assert_array_equal(figure.axes[-1].collections[0].get_array().any(axis=1), nine.table.rejected)
    pyplot.close(figure)
