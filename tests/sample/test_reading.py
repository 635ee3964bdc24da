"""The forms that data come in, and the errors for those that are not data."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from sdemodels.exceptions import ValueWarning
from sdemodels.sample import read_sample

NAN = np.nan
DAYS = pd.bdate_range("2014-03-24", periods=30).delete(7)
CLEAN = pd.Series(np.arange(29.0), DAYS, name="rate")
HOLED = CLEAN.asfreq("D")
BLANK = pd.Series([NAN, NAN], pd.DatetimeIndex([pd.NaT, pd.NaT]))

FORMS = {
    "newest first": CLEAN[::-1],
    "empty rows": HOLED,
    "empty undated rows": pd.concat([BLANK, CLEAN, BLANK]),
    "an empty duplicate": pd.concat([CLEAN, CLEAN[:1] * NAN]),
    "one column": CLEAN.to_frame(),
    "nullable frame": HOLED.astype("Int64").to_frame(),
    "decimals": CLEAN.map(Decimal),
    **{kind: CLEAN.astype(kind) for kind in ("float32", "int16", "uint8", "category")},
    **{kind: HOLED.astype(kind) for kind in ("Float64", "Int64", "float64[pyarrow]", "object")},
    **{unit: CLEAN.set_axis(DAYS.as_unit(unit)) for unit in ("s", "ms", "us", "ns")},
    "date objects": CLEAN.set_axis(DAYS.date),
    "ISO text": CLEAN.set_axis(DAYS.strftime("%Y-%m-%d")),
    "compact ISO text": CLEAN.set_axis(DAYS.strftime("%Y%m%d")),
    "Arrow text": CLEAN.set_axis(DAYS.astype(str).astype("string[pyarrow]")),
    "Arrow stamps": CLEAN.set_axis(DAYS.astype("timestamp[us][pyarrow]")),
    "Arrow dates": CLEAN.set_axis(pd.Index(DAYS.date, dtype="date32[pyarrow]")),
    "categorical dates": CLEAN.set_axis(pd.CategoricalIndex(DAYS)),
    "periods": CLEAN.to_period("D"),
    "period objects": CLEAN.set_axis(DAYS.to_period("D").astype(object)),
    "zoned": CLEAN.tz_localize("Europe/Berlin"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_sample(form):
    sample = read_sample(FORMS[form], None)
    assert sample.values.tolist() == [list(range(29))]
    assert (sample.steps, sample.place(0)) == (1 / 252, "2014-03-24")
    assert sample.times[0] == 2014 + 82 / 365
    assert sample.values.dtype == np.float64


def test_several_columns_keep_partly_missing_rows():
    frame = pd.DataFrame({"r": [1, NAN, NAN, 4], 7: [5, 6, NAN, 8]}, DAYS[:4])[::-1]
    sample = read_sample(frame, None)
    np.testing.assert_array_equal(sample.values, [[1, NAN, 4], [5, 6, 8]])
    assert sample.values.flags.c_contiguous
    assert sample.names == ("r", "7")
    assert read_sample(np.ones((3, 2)), 1).names == (None, None)


def test_masked_entries_are_missing():
    with pytest.warns(ValueWarning, match="1 missing"):
        sample = read_sample(np.ma.masked_equal([1, -99, 2, 3], -99), 1)
    assert (sample.values.tolist(), sample.steps.tolist()) == ([[1, 2, 3]], [2, 1])


def test_the_sample_shares_nothing_with_the_input():
    values, stamps = np.arange(29.0), DAYS.to_numpy(copy=True)
    series = pd.Series(values, pd.DatetimeIndex(stamps, copy=False), copy=False)
    samples = read_sample(values, 1), read_sample(series, None)
    values[0], stamps[0], series.index.name = 9, stamps[1], "changed"
    assert [sample.values[0, 0] for sample in samples] == [0, 0]
    assert (samples[1].index[0], samples[1].index.name) == (DAYS[0], None)
    assert samples[1].values.flags.writeable
    with pytest.raises(AttributeError):
        samples[0].step = 2


@pytest.mark.parametrize(
    ("index", "place"),
    [
        ([30, 20, 10], "row 20"),
        (["run 1", "run 2", "run 3"], "row 'run 2'"),
        (pd.date_range("2020-01-01", periods=3, freq="90min"), "2020-01-01 01:30:00"),
        (pd.period_range("2020Q1", periods=3, freq="Q"), "2020Q2"),
    ],
)
def test_places(index, place):
    sample = read_sample(pd.Series([1, 2, 3], index), 1)
    assert (sample.values.tolist(), sample.place(1)) == ([[1, 2, 3]], place)


@pytest.mark.parametrize(
    "layout",
    ["%m/%d/%Y", "%d/%m/%y", "%d.%m.%Y", "%d-%b-%y", "%b %d, %Y", "%b-%y", "%YM%m", "FY%Y", "%d%b"],
)
def test_dates_in_other_formats_are_refused(layout):
    with pytest.raises(ValueError, match=r"not an ISO date.*date_format="):
        read_sample(CLEAN.set_axis(DAYS.strftime(layout)), 1 / 252)


@pytest.mark.parametrize("freq", ["MS", "QS"])
def test_month_starts_read_with_day_and_month_swapped_are_refused(freq):
    text = pd.date_range("2010-01-01", periods=29, freq=freq).strftime("%d/%m/%Y")
    with pytest.raises(ValueError, match="dayfirst="):
        read_sample(CLEAN.set_axis(pd.to_datetime(text)), None)


@pytest.mark.parametrize(
    ("endog", "error", "words"),
    [
        ([1, np.inf, 2], ValueError, "inf at row 1"),
        (CLEAN.replace(1, -np.inf), ValueError, "-inf at 2014-03-25"),
        (pd.DataFrame({"a": [1, 2], "b": [1, np.inf]}), ValueError, "Column 'b'.*row 1"),
        ([], ValueError, "empty"),
        (CLEAN[:0], ValueError, "empty"),
        (CLEAN.to_frame()[[]], ValueError, "no columns"),
        ([NAN, NAN], ValueError, "no values"),
        ([1.0], ValueError, "only one row"),
        (np.ones((1, 9)), ValueError, "transposing"),
        (np.ones((3, 2, 2)), ValueError, "3 dimensions"),
        ([[1, 2], [3]], ValueError, "differ in length"),
        ("rates.csv", TypeError, "not str"),
        ({"a": [1, 2]}, TypeError, "not dict"),
        (CLEAN > 1, TypeError, "boolean"),
        ((CLEAN > 1).astype("boolean"), TypeError, "boolean"),
        ([1j, 2], TypeError, "complex"),
        ([1, ".", 2], ValueError, r"'\.' at row 1.*na_values"),
        (["1,5", "2,5"], ValueError, 'decimal=","'),
        (["1.5%", "2%"], ValueError, "per cent"),
        (["%", "1.5", "2"], ValueError, r"row of units.*skiprows=\[1\]\.$"),
        (["1.5", "2"], ValueError, "to_numeric"),
        (CLEAN.reset_index(), TypeError, "Column 'index'.*date.*set_index"),
        (CLEAN.set_axis(DAYS.astype(str)).reset_index(), ValueError, "index_col="),
        (pd.concat([CLEAN, CLEAN[3:4]]), ValueError, "duplicate dates: 2014-03-27"),
        (CLEAN.set_axis(DAYS.where(DAYS[2] != DAYS)), ValueError, r"Row 2 .*NaT"),
        (CLEAN.set_axis(DAYS.strftime("%Y%m%d").astype(int)), ValueError, "dates as numbers"),
        (pd.concat({"a": CLEAN}), ValueError, "MultiIndex.*droplevel"),
    ],
)
def test_bad_data(endog, error, words):
    with pytest.raises(error, match=words):
        read_sample(endog, 1)
