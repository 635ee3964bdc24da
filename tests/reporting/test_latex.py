"""LaTeX has mathematics where a paper would, and compiles."""

import pickle
import shutil
import subprocess

import pandas as pd
import pytest

import sdemodels
from sdemodels import CIR, Vasicek, compare
from sdemodels.reporting.latex_math import mathematics, symbol, with_greek
from sdemodels.reporting.report import Report
from sdemodels.reporting.statements import equations

AWKWARD = r"[a] & $\bad{a_b}$ 5% #1 ~^ <é> *"
BUILT_IN = [getattr(sdemodels, name) for name in sdemodels.catalogue.__all__]


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("kappa", r"\kappa"),
        ("lam", r"\lambda"),
        ("k12", "k_{12}"),
        ("sigma_r", r"\sigma_{r}"),
        ("mu_nu_2", r"\mu_{\nu_{2}}"),
        ("mu_star", r"\mu^{\ast}"),
        ("jump_mean", r"\mathit{jump\_mean}"),
        ("muddy", r"\mathit{muddy}"),
    ],
)
def test_a_name_becomes_its_symbol(name, latex):
    assert symbol(name) == latex


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("a / b * c", r"\frac{a}{b}\,c"),
        ("a / (b * c)", r"\frac{a}{b\,c}"),
        ("(a + b) / c / x", r"\frac{\frac{a + b}{c}}{x}"),
        ("(a) * (b) / c", r"\frac{(a)\,(b)}{c}"),
        ("Normal(a, b) dN(c)", r"\mathrm{Normal}(a,\ b)\,\mathrm{d}N(c)"),
        ("a * expm1(x) / log1p(-b)", r"\frac{a\,(\exp(x) - 1)}{\log(1 - b)}"),
        ("-x^2", "-x^{2}"),
        ("(-x)**-a", "(-x)^{-a}"),
        ("x^a^b * c", r"x^{a^{b}}\,c"),
        ("(x^a)^(3/2)", r"(x^{a})^{\frac{3}{2}}"),
        ("a * -b + -c", r"a\,(-b) - c"),
        ("2 * 3 * 1e-3^a", r"2 \cdot 3\,(1 \cdot 10^{-3})^{a}"),
        ("sqrt(abs(x)) + max(a, ln(b))", r"\sqrt{\mathopen|x\mathclose|} + \max(a,\ \log(b))"),
        (
            "dx = dose dt + (a) dW2",
            r"\mathrm{d}x = \mathit{dose}\,\mathrm{d}t + (a)\,\mathrm{d}W_{2}",
        ),
    ],
)
def test_an_expression_keeps_its_meaning(text, latex):
    assert mathematics(text, {"a", "b", "c", "x", "dose"}).latex == rf"\({latex}\)"


def test_prose_has_greek_parameters_and_true_minus_signs():
    latex = with_greek("A half-life of a (-beta = -0.1) or mu", {"a", "beta"})
    assert latex == r"A half-life of a (\(-\)\(\beta\) = \(-\)0.1) or mu"


@pytest.mark.parametrize("model", BUILT_IN)
def test_every_built_in_equation_is_mathematics(model):
    assert all(r"\(" in line.latex and "*" not in line.latex for line in equations(model.spec))


def test_a_summary_has_the_equation_and_greek_letters(rates):
    summary = CIR(rates.rename("kappa")).fit(fixed={"mu": 5}).summary()
    latex = pickle.loads(pickle.dumps(summary)).as_latex()
    assert (
        r"\(\mathrm{d}x = \kappa\,(\mu - x)\,\mathrm{d}t + \sigma\,\sqrt{x}\,\mathrm{d}W\)" in latex
    )
    assert r"\(\mu\) & 5.0000 & (fixed)" in latex
    assert latex.count(" kappa") == 1  # The name of the data stays text.


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
@pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
def test_reports_compile_and_fit_the_page(rates, tmp_path):
    data = rates.rename(AWKWARD) / 1e5
    fits = {f"Vasicek with mu = {k}": Vasicek(data).fit(fixed={"mu": k / 1e5}) for k in range(1, 9)}
    frame = pd.DataFrame({"x": rates, "z_1": rates.index.month % 2})
    lines = [("Equation:", line) for model in BUILT_IN for line in equations(model.spec)]
    long_table = [["", "coef"], *([f"k{k}", "-1e-05"] for k in range(120))]
    reports = [
        compare(fits | {AWKWARD: CIR(data).fit()}, reps=19, alpha=0.4, rng=0).summary(),
        Vasicek(data).fit().summary(title=AWKWARD, xname=[AWKWARD, "[b]", "*"]),
        Vasicek.from_formula("x ~ C(z_1)", frame).fit().summary(),
        Vasicek(data).fit().test_restrictions({AWKWARD: {"mu": 0}}, method="chi2").summary(),
        Report("Long", [("", mathematics("é_1 + café^2"))], [long_table]),
        *(Report("Equations", lines[k : k + 20], []) for k in range(0, len(lines), 20)),
    ]
    body = "\n".join(report.as_latex() for report in reports)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log
    assert "Overfull" not in log, log
