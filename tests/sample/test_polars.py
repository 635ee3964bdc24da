"""A polars frame gives what the same pandas frame does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdemodels import Vasicek
from sdemodels.sample import read_sample

pl = pytest.importorskip("polars")

ROWS = np.arange(90.0)
DATES = pd.date_range("2000", periods=91, freq="MS", name="date").delete(7)
PANDAS = pd.DataFrame({"y": np.cos(ROWS / 3) + np.sin(ROWS**2) / 3, "z": ROWS % 7}, DATES)
POLARS = pl.DataFrame({"date": list(DATES.date), **PANDAS.to_dict("list")})


@pytest.mark.parametrize("zone", [None, "Europe/London"])
def test_the_column_of_dates_is_the_index(zone):
    frame = POLARS.with_columns(pl.col("date").cast(pl.Datetime).dt.replace_time_zone(zone))
    expected = Vasicek(PANDAS["y"].tz_localize(zone)).fit()
    for model in (Vasicek(frame["y", "date"].reverse()), Vasicek(frame["y"], times=frame["date"])):
        results = model.fit()
        assert_allclose(results.params, expected.params)
        assert results.forecast(9).index.tolist() == expected.forecast(9).index.tolist()


def test_nulls_are_missing():
    frame = pl.DataFrame({"date": POLARS["date"][:4], "y": [1, None, 2, 3]})
    assert_allclose(read_sample(frame).steps * 12, [2, 1])


def test_formulas_forecasts_and_new_rows():
    ours, theirs = (Vasicek.from_formula("y ~ z", data[:80]).fit() for data in (POLARS, PANDAS))
    assert_allclose(ours.forecast(5, POLARS), theirs.forecast(5, PANDAS))
    assert ours.append(POLARS[80:]).llf == pytest.approx(theirs.append(PANDAS[80:]).llf)
    assert ours.apply(POLARS[40:]).llf == pytest.approx(theirs.apply(PANDAS[40:]).llf)


def test_groups_categories_and_batches():
    era = pl.Series("era", ["old"] * 45 + ["new"] * 45, pl.Enum(["old", "new"]))
    named = Vasicek.from_formula("y ~ era", POLARS.with_columns(era), times="date", groups="era")
    assert "mu.era[T.new]" in named.param_names
    expected = Vasicek(PANDAS["y"], groups=era.to_list()).fit()
    assert_allclose(Vasicek(POLARS["date", "y"], groups=era).fit().params, expected.params)
    assert Vasicek.fit_each(POLARS["date", "y"]).table.equals(Vasicek.fit_each(PANDAS[["y"]]).table)


def test_dates_that_are_ambiguous_or_text_are_refused():
    with pytest.raises(ValueError, match=r"date, revised.*times="):
        Vasicek(POLARS.with_columns(revised=pl.col("date")))
    with pytest.raises(ValueError, match=r"Column 'date'.*try_parse_dates"):
        Vasicek(POLARS.with_columns(pl.col("date").cast(pl.String)), 1)
