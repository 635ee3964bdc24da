"""A spreadsheet reads a report's text as text, and its numbers as numbers."""

import csv

import pytest

from sdemodels import Vasicek


@pytest.mark.parametrize("name", ["=1+1", "+a", "-1+2", "@SUM(1)", " =1+1"])
def test_a_name_does_not_become_a_formula(rates, name):
    results = Vasicek(-rates.rename(name)).fit()
    rows = list(csv.reader(results.summary().as_csv().splitlines()))
    assert rows[1][1] == f"'{name}"
    (mean,) = (row[1] for row in rows if row[0] == "mu")
    assert float(mean) == pytest.approx(results.params["mu"], abs=1e-4)
