"""The code of the released manual keeps running, without a warning. Never edit one of its pages."""

from pathlib import Path

import pytest
from matplotlib import pyplot

PAGES = sorted((Path(__file__).parent / "data").glob("manual_*/*.py.txt"))


def test_the_first_manual_has_all_its_pages():
    assert sum(page.parent.name == "manual_0_1" for page in PAGES) == 11


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_a_released_page_runs_and_its_fits_converge(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    try:
        exec(compile(page.read_text("utf-8"), page, "exec"), namespace)
    finally:
        pyplot.close("all")
    fits = [value for value in namespace.values() if hasattr(value, "mle_retvals")]
    assert fits or capsys.readouterr().out
    assert all(fit.mle_retvals["converged"] for fit in fits)
