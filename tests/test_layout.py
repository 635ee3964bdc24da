"""The folders of the tests mirror the package's."""

from pathlib import Path

import sdemodels


def folders(root, marker):
    return {path.parent.name for path in root.glob(f"*/{marker}")}


def test_each_layer_has_a_folder_of_tests():
    layers = folders(Path(sdemodels.__file__).parent, "__init__.py")
    assert folders(Path(__file__).parent, "test_*.py") == layers | {"compatibility", "docs"}
