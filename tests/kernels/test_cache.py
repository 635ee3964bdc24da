"""The cache only saves time: nothing that happens to it may change or stop a result."""

import pytest
import sympy

from sdemodels import CIR, TransitionApprox, Vasicek
from tests import oracles

DENSITY = """
from sdemodels import Vasicek
print(Vasicek(dt=0.5, approx="exact").logpdf([1, 2, 0.5], 1.2, 1))
"""
EXPECTED = pytest.approx(oracles.vasicek_law([1, 2, 0.5], 1, 0.5).logpdf(1.2))


def test_an_unwritable_cache(fresh_python, tmp_path):
    (tmp_path / "file").touch()  # Permissions would not stop root, but no folder fits in a file.
    assert float(fresh_python(DENSITY, SDEMODELS_CACHE=tmp_path / "file" / "cache")) == EXPECTED


def test_a_truncated_cache(fresh_python, tmp_path):
    cache = tmp_path / "cache"
    assert float(fresh_python(DENSITY, SDEMODELS_CACHE=cache)) == EXPECTED
    files = [path for path in cache.rglob("*") if path.is_file()]
    assert {".json", ".py", ".nbi", ".nbc"} <= {path.suffix for path in files}
    for path in files:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert float(fresh_python(DENSITY, SDEMODELS_CACHE=cache)) == EXPECTED


def test_a_warm_cache_needs_no_sympy_and_no_compiling(fresh_python, rates, tmp_path):
    results = CIR(rates.to_numpy(), dt=1 / 12).fit(approx="kessler")
    results.summary()
    code = f"""
import sys
from numba.core import event
from sdemodels import CIR
with event.install_recorder("numba:run_pass") as recorder:
    results = CIR({rates.tolist()}, dt=1 / 12).fit(approx="kessler")
    results.summary()
print(results.llf, len(recorder.buffer), *({{"sympy", "matplotlib"}} & set(sys.modules)))
"""
    assert fresh_python(code).split() == [str(results.llf), "0"]


def test_a_users_strategy_is_keyed_by_what_it_returns():
    class Shifted(TransitionApprox):
        def logpdf(self, sde, x, y, dt):
            return self.shift - sympy.Abs(y - x)

    approx = Shifted()
    for approx.shift in (1, 2):
        assert Vasicek(dt=1, approx=approx).logpdf([1, 1, 1], 0.5, 0) == approx.shift - 0.5
