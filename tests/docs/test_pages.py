"""Every Python block of the documentation runs, and so does every example."""

import re
import runpy
import sys
import warnings
from pathlib import Path

import pytest
from matplotlib import pyplot

import sdemodels
from studies.case_studies import with_fresh_output

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python"), "a block is indented or left open"
    for block in blocks:
        padding = "\n" * text.count("\n", 0, block.start(1))  # Tracebacks then give the true line.
        exec(compile(padding + block[1], page, "exec"), namespace)
    pyplot.close("all")


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/cases/*.md")), ids=lambda page: page.name)
def test_a_case_study_shows_its_own_output_and_pictures(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    assert with_fresh_output(text) == text
    pyplot.close("all")
    assert {path.name for path in tmp_path.iterdir()} == {*re.findall(r"\]\((\S+\.png)\)", text)}


def test_the_reference_lists_every_public_name():
    listed = re.findall(
        r"^   (\w+)$", (ROOT / "docs/reference.md").read_text("utf-8"), re.MULTILINE
    )
    assert sorted(listed) == sorted(sdemodels.__all__)


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_tbill(example):
    output = example("tbill.py")
    for figure in ("-256.52", "-214.489", "Bootstrap Model Comparison"):
        assert figure in output


def test_bond_yield_gives_wangs_figures(example, data_folder):
    output = example("bond_yield.py", data_folder / "rba_3y_thesis.csv")
    for figure in ("2410.0902", "2399.9095", "-10.180", "CIR is rejected, and Vasicek is not"):
        assert figure in output


def test_bond_yield_reads_other_layouts(example, rates, tmp_path):
    plain, german = tmp_path / "plain.csv", tmp_path / "german.csv"
    rates = rates.round(3)
    rates.to_csv(plain)
    frame = rates.to_frame().assign(flag="x")[["flag", "rate"]]
    german.write_text("Zinsen\n" + frame.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y"))
    options = ["--sep=;", "--decimal=,", "--skiprows=1", "--date-format=%d.%m.%Y", "--column=rate"]
    output = example("bond_yield.py", plain, "--reps=20")
    assert "CIR sn" in output
    assert example("bond_yield.py", german, "--reps=20", *options) == output


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("rates.csv", [], "CIR needs positive values.*1970-06-01"),
        ("rates.csv", ["--column=yield"], "no column 'yield'.*rate"),
        ("rates.csv", ["--sep=;"], "--sep"),
        ("absent.csv", [], "absent.csv"),
    ],
)
def test_bond_yield_ends_an_error_in_one_line(example, rates, tmp_path, name, options, message):
    rates.iloc[5] = -0.1
    rates.to_csv(tmp_path / "rates.csv")
    with pytest.raises(SystemExit, match=f"^error: .*{message}.*$"):
        example("bond_yield.py", tmp_path / name, *options)


def test_reproduce_prints_every_table(example):
    with warnings.catch_warnings():  # The example sets its own filters.
        output = example("reproduce.py", 0.004)
    rows = [line for line in output.splitlines() if re.match(r"\| .* \| .*\d.* \|", line)]
    assert output.count("###") == 4
    assert len(rows) == 12 + 2 + 3 + 9
    assert "nan" not in output
