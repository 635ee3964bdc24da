"""Files as downloaded give the fit of the clean series."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdemodels import Vasicek
from tests import oracles
from tests.docs.test_pages import example  # noqa: F401 (a fixture)
from tests.sample.test_real_files import DATED, RAW, observations, read


@pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")  # real rates hardly revert
@pytest.mark.parametrize("name", RAW)
def test_a_published_file(data_folder, name):
    path, (step, layout) = data_folder / "raw" / name, RAW[name]
    values = [value for _, value in observations(path, layout.get("sep", ","))]
    params, llf = oracles.vasicek_mle(values, step)
    results = Vasicek(read(path, **DATED, **layout)).fit()
    assert results.llf == pytest.approx(llf, abs=1e-6)
    assert_allclose((results.params - params) / results.bse, 0, atol=1e-4)


@pytest.fixture
def workbook(rates, tmp_path):
    """A sheet with a title, the newest row first, and a dot where one value is missing."""
    pytest.importorskip("openpyxl")
    cells = rates.astype(object).mask(rates.index == "1980-01-01", ".").rename_axis("date")
    with pd.ExcelWriter(tmp_path / "rates.xlsx") as writer:
        cells.iloc[::-1].to_excel(writer, startrow=2)
        writer.sheets["Sheet1"]["A1"] = "Interest rates"
    return tmp_path / "rates.xlsx"


def test_a_workbook(workbook, rates):
    frame = pd.read_excel(workbook, index_col=0, skiprows=2, na_values=".")
    rates["1980-01-01"] = np.nan
    assert_allclose(Vasicek(frame).fit().params, Vasicek(rates).fit().params)


@pytest.mark.parametrize("left_out", ["index_col", "skiprows", "na_values"])
def test_a_workbook_read_carelessly_names_the_option(workbook, left_out):
    options = {"index_col": 0, "skiprows": 2, "na_values": "."}
    del options[left_out]
    with pytest.raises((TypeError, ValueError), match=f"{left_out}="):
        Vasicek(pd.read_excel(workbook, **options))


def test_a_spreadsheets_day_numbers_do_not_pass_as_row_numbers(rates):
    days = (rates.index - pd.Timestamp("1899-12-30")).days
    with pytest.raises(ValueError, match=r"25569.*origin="):
        Vasicek(rates.set_axis(days.rename("Date")), dt=1 / 12)
    rows = rates.set_axis(pd.Index(np.arange(601) + 25569, name="update"))
    assert Vasicek(rows, dt=1 / 12).fit().llf == Vasicek(rates).fit().llf


def test_a_spreadsheets_error_cell_names_the_option(rates):
    cells = rates.astype(object).mask(rates.index == "1980-01-01", "#DIV/0!")
    with pytest.raises(ValueError, match=r'1980-01-01.*na_values=\["#DIV/0!"\]'):
        Vasicek(cells)


def test_the_example_reads_any_separator_and_order_of_columns(example, rates, tmp_path):  # noqa: F811
    path, frame = tmp_path / "rates.csv", rates.round(3).rename_axis("date").reset_index()
    frame.to_csv(path, index=False)
    expected = example("bond_yield.py", path, "--reps=5")
    for sep in ";\t":
        frame[["rate", "date"]].to_csv(path, index=False, sep=sep)
        assert example("bond_yield.py", path, "--reps=5", "--date-column=2") == expected
    with pytest.raises(SystemExit, match="--date-column"):
        example("bond_yield.py", path)
    path.write_text("Exported,today\n" + frame.assign(a=1, b=2).to_csv(index=False) + ",,,,,,\n")
    with pytest.raises(SystemExit, match="skiprows"):
        example("bond_yield.py", path)
