"""A formula's variables are those of the moment when the model was made."""

import datetime
import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sdemodels import Vasicek

ROWS = np.arange(90.0)
DATA = pd.DataFrame({"y": np.cos(ROWS / 3) + np.sin(ROWS**2) / 3, "z": ROWS % 7})
AHEAD = pd.DataFrame({"z": [6.0, 2.0, 3.0]})


def by_column(function):
    results = Vasicek.from_formula("y ~ w", DATA.assign(w=function(DATA["z"])), 1).fit()
    return results.forecast(3, {"w": function(AHEAD["z"])})


@pytest.mark.parametrize(
    ("term", "k", "function"),
    [
        ("I(z ** k)", 2, np.square),
        ("I(z ** k)", np.float64(2), np.square),
        ("I(z ** k['power'][0])", {"power": [2]}, np.square),
        ("I(z ** k['power'])", pd.Series({"power": 2}), np.square),
        ("I(z ** k.day)", datetime.date(2020, 1, 2), np.square),
        ("I(z ** k.day)", pd.Timestamp("2020-01-02", tz="Asia/Tokyo"), np.square),
        ("np.polyval(k, z)", np.array([1, 0, 0]), np.square),
        ("k.square(z)", np, np.square),
        ("k(z)", np.square, np.square),
        ("k(z)", pd.to_numeric, np.array),
        ("I(z * k(2))", abs, np.array),
    ],
)
def test_variables_are_kept_and_saved(term, k, function):
    results = Vasicek.from_formula(f"y ~ {term}", DATA, 1).fit()
    k = 3
    locals()  # This passes the change on to anything that holds the frame's variables.
    saved = pickle.dumps(results)
    for copy in (results, pickle.loads(saved), pickle.loads(pickle.dumps(results.model)).fit()):
        assert_allclose(copy.forecast(3, AHEAD), by_column(function), rtol=1e-6)


def test_a_list_that_changes_later_does_not_change_the_fit():
    powers = [2]
    results = Vasicek.from_formula("y ~ I(z ** powers[0])", DATA, 1).fit()
    powers[0] = 3
    assert_allclose(results.forecast(3, AHEAD), by_column(np.square), rtol=1e-6)


def test_other_variables_are_not_kept_alive():
    def fit():
        large = np.zeros(10)
        return Vasicek.from_formula("y ~ z", DATA, 1), weakref.ref(large)

    _model, reference = fit()
    gc.collect()
    assert reference() is None


def test_a_function_that_has_changed_or_was_not_saved_is_an_error():
    def squashed(z):
        return expit(z - centre)

    centre = 2
    results = Vasicek.from_formula("y ~ squashed(z)", DATA, 1).fit()
    assert_allclose(results.forecast(3, AHEAD), by_column(squashed), rtol=1e-6)
    with pytest.raises(ValueError, match=r"(?s)squashed.*as a column"):
        pickle.loads(pickle.dumps(results)).forecast(3, AHEAD)
    centre = 3
    with pytest.raises(ValueError, match=r"has changed since.*as a column"):
        results.forecast(3, AHEAD)
