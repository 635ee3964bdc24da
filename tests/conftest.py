"""Fixtures shared by every layer's tests."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder() -> Path:
    """The folder of real series, which cannot be redistributed with the package."""
    folder = os.environ.get("SDEMODELS_DATA")
    if not folder:
        pytest.skip("set SDEMODELS_DATA to the folder of real series")
    return Path(folder)
