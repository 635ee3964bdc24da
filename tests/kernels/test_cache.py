"""The cache only saves time: nothing that happens to it may change or stop a result."""

import textwrap

import pytest
import sympy

from sdemodels import CIR, TransitionApprox, Vasicek
from sdemodels.kernels import dependencies, files
from tests import oracles

DENSITY = """
from sdemodels import Vasicek
print(Vasicek(dt=0.5, approx="exact").logpdf([1, 2, 0.5], 1.2, 1))
"""
EXPECTED = pytest.approx(oracles.vasicek_law([1, 2, 0.5], 1, 0.5).logpdf(1.2))


def test_an_unwritable_cache(fresh_python, tmp_path):
    (tmp_path / "file").touch()  # Permissions would not stop root, but no folder fits in a file.
    assert float(fresh_python(DENSITY, SDEMODELS_CACHE=tmp_path / "file" / "cache")) == EXPECTED


def truncate(content):
    return content[: len(content) // 2]


def overwrite(content):
    middle = len(content) // 2
    return content[:middle] + b"\xcc" * (middle // 2) + content[middle + middle // 2 :]


@pytest.mark.parametrize("damage", [truncate, overwrite])
def test_a_damaged_cache_is_repaired(fresh_python, tmp_path, damage):
    cache = tmp_path / "cache"
    assert float(fresh_python(DENSITY, SDEMODELS_CACHE=cache)) == EXPECTED
    paths = [path for path in cache.rglob("*") if path.is_file()]
    assert {"", ".py", ".code"} == {path.suffix for path in paths}
    damaged = {path: damage(path.read_bytes()) for path in paths}
    for path, content in damaged.items():
        path.write_bytes(content)
    assert float(fresh_python(DENSITY, SDEMODELS_CACHE=cache)) == EXPECTED
    assert all(path.read_bytes() != content for path, content in damaged.items())


def test_a_file_cannot_pass_for_another(tmp_path):
    files.write_checked(tmp_path / "one", b"two\nlines")
    assert files.read_checked(tmp_path / "one") == b"two\nlines"
    assert files.read_checked((tmp_path / "one").rename(tmp_path / "other")) is None


def test_two_processors_share_a_cache(fresh_python, tmp_path):
    cache = tmp_path / "cache"
    assert float(fresh_python(DENSITY, SDEMODELS_CACHE=cache)) == EXPECTED
    own = {path: path.read_bytes() for path in cache.rglob("*.code")}
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    assert float(fresh_python(DENSITY, SDEMODELS_CACHE=cache, **plain)) == EXPECTED
    assert len(list(cache.rglob("*.code"))) == 2 * len(own)
    assert all(path.read_bytes() == content for path, content in own.items())


MODULES = {
    "top.py": """
        from sdemodels.kernels.cache import entry
        from sdemodels.kernels.driver import VECTOR
        from inner import middle
        from inner.constants import OFFSET

        @entry(VECTOR)
        def fill(out):
            out[0] = middle.twice() + OFFSET
    """,
    "inner/middle.py": """
        from sdemodels.kernels.driver import internal
        from inner.bottom import number

        @internal
        def twice():
            return 2 * number()
    """,
    "inner/bottom.py": """
        from sdemodels.kernels.driver import internal

        @internal
        def number():
            return 1
    """,
    "inner/constants.py": "OFFSET = 10",
    "neighbour.py": "OTHER = 1",
}


def test_a_driver_is_compiled_again_only_if_what_it_uses_changes(fresh_python, tmp_path):
    (tmp_path / "inner").mkdir()
    for name, text in MODULES.items():
        (tmp_path / name).write_text(textwrap.dedent(text))

    def result_and_versions(name, old, new):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
        code = "import numpy, top; out = numpy.zeros(1); top.fill(out); print(out[0])"
        printed = fresh_python(code, SDEMODELS_CACHE=tmp_path / "cache", PYTHONDONTWRITEBYTECODE=1)
        return float(printed), len(list(tmp_path.glob("cache/fill_*")))

    assert result_and_versions("neighbour.py", "1", "2") == (12, 1)
    assert result_and_versions("neighbour.py", "2", "3") == (12, 1)
    assert result_and_versions("inner/bottom.py", "return 1", "return 3") == (16, 2)
    assert result_and_versions("inner/constants.py", "10", "20") == (26, 3)


def test_derived_data_depends_on_source_at_any_depth(tmp_path, monkeypatch):
    monkeypatch.setattr(dependencies, "PACKAGE", tmp_path)
    deep = tmp_path / "a" / "b" / "c.py"
    deep.parent.mkdir(parents=True)
    digests = set()
    for text in ("x = 1", "x = 2"):
        deep.write_text(text)
        digests.add(dependencies.package_digest.__wrapped__())
    assert len(digests) == 2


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
