"""Fixtures shared by every layer's tests."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests import oracles

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(scope="session")
def data_folder() -> Path:
    """The folder of real series, which cannot be redistributed with the package."""
    folder = os.environ.get("SDEMODELS_DATA")
    if not folder:
        pytest.skip("set SDEMODELS_DATA to the folder of real series")
    return Path(folder)


@pytest.fixture
def rates() -> pd.Series:
    """Fifty years of a monthly CIR(0.8, 5, 0.5), drawn by NumPy."""
    path = oracles.cir_path([0.8, 5.0, 0.5], 4.0, [1 / 12] * 600, seed=1)
    return pd.Series(path, pd.date_range("1970-01-01", periods=601, freq="MS"), name="rate")


@pytest.fixture
def fresh_python(tmp_path):
    """Runs code in a new process that has never seen the tests, and returns what it printed."""

    def run(code: str, **environment: object) -> str:
        env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
        env |= {name: str(value) for name, value in environment.items()}
        command = [sys.executable, "-W", "error", "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
