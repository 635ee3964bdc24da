"""Saved results are plain data, which outlive the classes that made them."""

import datetime
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sdemodels
from sdemodels import CIR, SDEResults, Vasicek
from tests.cases import StudentT4


class NamesSeen(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.names = set()

    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda rates: CIR(rates),
        lambda rates: CIR(rates.to_numpy(), dt=1 / 12),
        lambda rates: CIR(rates.to_period("M").drop(pd.Period("1980-01"))),
        lambda rates: CIR(rates.tz_localize("Australia/Sydney")),
    ],
    ids=["dates", "array", "periods-with-a-hole", "time-zone"],
)
def test_a_pickle_names_one_function_and_restores_everything(rates, prepare):
    results = prepare(rates).fit(fixed={"mu": 5}, cov_type="HAC")
    unpickler = NamesSeen(pickle.dumps(results))
    loaded = unpickler.load()
    assert unpickler.names == {"sdemodels.restore_results"}
    assert type(loaded.model) is CIR
    assert str(loaded.summary()) == str(results.summary())
    for read in (
        lambda r: r.cov_params(),
        lambda r: r.std_resid,
        lambda r: r.simulate(3, anchor="end", rng=0),
        lambda r: r.bootstrap(5, rng=0).params,
    ):
        assert type(read(loaded)) is type(read(results))
        assert pd.DataFrame(read(loaded)).equals(pd.DataFrame(read(results)))


def test_a_users_model_and_strategy_load_where_they_were_never_defined(
    rates, fresh_python, tmp_path
):
    class Mine(CIR):
        fixed = {"mu": 5.0}

    results = Mine(rates).fit(approx=StudentT4())
    results.save(tmp_path / "saved.pickle")
    code = """
import sys
from sdemodels import SDEResults
results = SDEResults.load("saved.pickle")
assert "tests.cases" not in sys.modules
print(results.summary(), round(results.model.fit().llf, 6), sep="\\n")
"""
    assert fresh_python(code) == f"{results.summary()}\n{round(results.llf, 6)}\n"


def test_remove_data_keeps_the_estimates_and_spares_the_model(rates, tmp_path):
    model = CIR(rates)
    results, whole = model.fit(), model.fit()
    results.save(tmp_path / "saved.pickle", remove_data=True)
    assert (tmp_path / "saved.pickle").stat().st_size < 2000
    for slim in (results, SDEResults.load(tmp_path / "saved.pickle")):
        assert (slim.llf, slim.aic) == (whole.llf, whole.aic)
        assert str(slim.summary()) == str(whole.summary())
        pd.testing.assert_frame_equal(slim.conf_int(), whole.conf_int())
        with pytest.raises(ValueError, match="remove_data"):
            slim.resid  # noqa: B018
    assert_array_equal(model.fit().resid, whole.resid)


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(ValueError, match="Upgrade"):
        sdemodels.restore_results({"format": 10**6})


@pytest.mark.parametrize(
    "column",
    [
        pd.cut(np.arange(90) % 7, 3),
        pd.Categorical(pd.to_datetime(["2001-01-01", "2002-01-01", "2003-01-01"] * 30)),
        [datetime.date(2000, 1, 1 + i % 3) for i in range(90)],
        np.float16(np.arange(90) % 3),
    ],
)
def test_covariates_of_any_kind_are_saved_as_built_in_values(column):
    frame = pd.DataFrame({"x": np.sin(np.arange(90.0) ** 2), "z": column})
    results = Vasicek.from_formula("x ~ C(z)", frame, dt=1.0).fit(fixed={"kappa": 1.0})
    saved = pickle.dumps(results)
    assert b"pandas" not in saved
    assert b"numpy" not in saved
    ahead = [r.forecast(3, frame[["z"]][:3]) for r in (results, pickle.loads(saved))]
    pd.testing.assert_series_equal(*ahead)
