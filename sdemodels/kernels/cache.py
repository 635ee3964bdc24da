"""The disk cache of generated source and machine code.

Everything lives under ``SDEMODELS_CACHE``, by default the user's cache folder. The cache only saves
time: whatever cannot be read or written is made afresh.
"""

import gc
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import platformdirs
from numba.core.compiler_lock import global_compiler_lock

PACKAGE = Path(__file__).parents[1]

#: No "reassoc", which would undo careful cancellations, and no "nnan", which would hide failures.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "nsz"}}


def folder() -> Path:
    return Path(os.environ.get("SDEMODELS_CACHE") or platformdirs.user_cache_dir("sdemodels"))


def recall(key: object, compute: Callable[[], Any]) -> Any:
    """The JSON data that ``compute`` derives. ``repr(key)`` must say all that it depends on."""
    path = folder() / "derived" / f"{_digest(repr(key), _generator_digest())}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_text(encoding="utf-8"))
    with global_compiler_lock:  # SymPy's global cache and counters are not made for threads
        text = json.dumps(compute())
    with suppress(OSError):
        _write(path, text)
    return json.loads(text)


@cache
def compile_source(source: str, signature: Any) -> Any:
    """Compile the function ``kernel`` of a generated module into a C callback."""
    name = f"sdemodels_kernel_{_digest(source, _inlined_digest())}"
    path = folder() / name / "kernel.py"
    with suppress(OSError):
        if not path.exists() or path.read_bytes() != source.encode():
            _write(path, source)
    # Numba finds a cached function's globals by importing its module.
    module = sys.modules[name] = ModuleType(name)
    exec(compile(source, path, "exec"), vars(module))
    return _compile(numba.cfunc, module.kernel, signature, path.parent, no_rewrites=True)


@cache
def compile_callback(function: Callable, signature: Any) -> Any:
    """Compile a hand-written kernel."""
    return _compile(numba.cfunc, function, signature, _home(function))


def _home(function: Callable) -> Path:
    neighbours = _files_digest(f"{function.__module__.split('.')[1]}/*.py")
    return folder() / f"{function.__name__}_{_digest(neighbours, _inlined_digest())}"


def entry(*arguments: Any) -> Callable[[Callable], Callable]:
    """Decorate a function that Python calls, with its argument types.

    It is compiled at its first call, and runs without the GIL. It may not allocate.
    """

    def decorate(function: Callable) -> Callable:
        @cache
        def compiled() -> Any:
            lean = {"nogil": True, "no_cfunc_wrapper": True, "_nrt": False}
            return _compile(numba.njit, function, numba.void(*arguments), _home(function), **lean)

        return wraps(function)(lambda *values: compiled()(*values))

    return decorate


def _compile(jit: Callable, function: Callable, signature: Any, home: Path, **more: Any) -> Any:
    with global_compiler_lock:
        # Numba's own key misses changes to inlined code, so each version has its own folder.
        config: Any = numba.config
        usual, config.CACHE_DIR = config.CACHE_DIR, str(home / "compiled")
        collecting = gc.isenabled()
        gc.disable()  # the compiler's many objects make collections a tenth of its time
        try:
            (home / "compiled").mkdir(parents=True, exist_ok=True)
            return jit(signature, cache=True, **OPTIONS, **more)(function)
        except Exception:  # a damaged file can raise anything; a real fault raises again below
            shutil.rmtree(home / "compiled", ignore_errors=True)
            return jit(signature, **OPTIONS, **more)(function)
        finally:
            config.CACHE_DIR = usual
            if collecting:
                gc.enable()


def _write(path: Path, text: str) -> None:
    """Other processes see the whole file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as temporary:
        temporary.write(text.encode())
    os.replace(temporary.name, path)


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:24]


def _files_digest(*patterns: str) -> str:
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    return _digest(*(path.read_text(encoding="utf-8") for path in paths))


@cache
def _generator_digest() -> str:
    return _files_digest("*/*.py")


@cache
def _inlined_digest() -> str:
    return _files_digest(*(f"kernels/{n}.py" for n in ("cache", "driver", "elementary", "special")))
