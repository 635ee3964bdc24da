"""Files as their publishers serve them, read with and without care."""

import csv
import itertools
import re
import warnings

import numpy as np
import pandas as pd
import pytest

from sdemodels.sample import read_sample

DATED = {"index_col": 0, "parse_dates": True}
GERMAN = {"sep": ";", "decimal": ",", "skiprows": 4, "skipfooter": 1, "na_values": "."}
# Each file's step, and the options that its layout calls for.
RAW = {
    "fred_DTB3_dots.csv": (1 / 252, {"na_values": "."}),
    "fred_DTB3_blanks.csv": (1 / 252, {}),
    "fred_FEDFUNDS.csv": (1 / 12, {}),
    "ustreasury_2000.csv": (1 / 252, {}),
    "bundesbank_en_schatz2y.csv": (1 / 252, {"skiprows": 8, "na_values": "."}),
    "bundesbank_de_6m.csv": (1 / 252, GERMAN),
    "rba_f2.1-data_resaved.csv": (1 / 12, {"skiprows": 10}),
}


def read(path, **options):
    engine = "python" if "skipfooter" in options else "c"
    with warnings.catch_warnings(action="ignore"):  # pandas' own, about dates it cannot parse
        return pd.read_csv(path, encoding="latin-1", engine=engine, **options).iloc[:, :1]


def observations(path, separator):
    """The first series in a file as sorted (ISO date, value) pairs, read without pandas."""
    pairs = []
    for row in csv.reader(path.read_text("latin-1").splitlines(), delimiter=separator):
        if re.fullmatch(r"[-/\d]{10}", row[0]) and row[1] not in ("", "."):
            date = re.sub(r"(..)/(..)/(....)", r"\3-\1-\2", row[0]).replace("/", "-")
            pairs.append((date, float(row[1].replace(",", "."))))
    return sorted(pairs)


@pytest.mark.parametrize(
    ("name", "rows", "step"),
    [
        ("rba_3y_thesis.csv", 1260, 1 / 252),
        ("dtb3_1954_2026.csv", 18053, 1 / 252),
        ("bund2y_2014_2026.csv", 3132, 1 / 252),
        ("fedfunds_1963_1998.csv", 432, 1 / 12),
    ],
)
def test_clean_series_have_one_step(data_folder, name, rows, step):
    sample = read_sample(read(data_folder / name, **DATED), None)
    assert (sample.values.shape, sample.steps) == ((1, rows), step)


@pytest.mark.parametrize("name", RAW)
def test_any_call_gives_the_clean_sample_or_names_a_missing_option(data_folder, name):
    path, (step, layout) = data_folder / "raw" / name, RAW[name]
    dates, values = zip(*observations(path, layout.get("sep", ",")), strict=True)
    options = DATED | layout
    for left_out in itertools.chain(*(itertools.combinations(options, n) for n in (0, 1, 2))):
        try:
            frame = read(path, **{key: options[key] for key in options if key not in left_out})
        except (pd.errors.ParserError, csv.Error):
            continue
        try:
            sample, message = read_sample(frame, None), ""
        except ValueError as error:
            message = str(error)
        if message:
            assert any(f"{option}=" in message for option in left_out), (left_out, message)
        else:
            assert sample.values.tolist() == [list(values)]
            assert np.array_equal(sample.index, np.array(dates, "M8[D]"))
            assert sample.steps == step
