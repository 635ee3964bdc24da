"""What compiled code depends on, as digests that key the cache."""

import inspect
import sys
import uuid
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numba
import numpy as np
from numba import types
from numba.core.typing import Signature

from sdemodels.kernels.files import digest

PACKAGE = Path(__file__).parents[1]

#: The files that decide what machine code a given source becomes.
_COMPILER = ("blocks", "elementary", "indexing", "machine", "pipeline", "special", "translation")


@cache
def package_digest() -> str:
    """Changes with any source of the package, since any of it may shape a formula."""
    return digest(*map(_text, sorted(PACKAGE.glob("**/*.py"))))


@cache
def compiler_digest() -> str:
    """Changes with the way that source is compiled."""
    return digest(*(_text(PACKAGE / "kernels" / f"{name}.py") for name in _COMPILER))


def driver_digest(function: Callable, signature: Signature) -> str:
    """Changes with all that is compiled into a driver.

    That is its signature, the modules of the functions and classes that it reaches, and the values
    of the constants that they read, wherever those are defined.
    """
    checks_bounds = getattr(numba.config, "BOUNDSCHECK", None)
    texts = [compiler_digest(), str(signature), str(checks_bounds)]
    pending: list[object] = [function, *signature.args]
    seen = {}
    while pending:
        item = pending.pop()
        text, parts = _describe(item)
        texts.append(text)
        if id(item) not in seen:
            seen[id(item)] = item  # While it is kept alive, no other object has its id.
            pending += parts
    return digest(*texts)


def _describe(item: object) -> tuple[str, list[object]]:
    """A text that changes with an object, and the other objects that it brings in."""
    if isinstance(item, FunctionType | type):
        if not _is_tracked(item.__module__):
            return item.__qualname__, []
        parts = list(_read_by(item)) if isinstance(item, FunctionType) else []
        return item.__qualname__ + _module_digest(item), parts
    if hasattr(item, "__wrapped__"):  # This is a compiled function or an intrinsic.
        return "", [item.__wrapped__]
    if isinstance(item, types.NamedTuple | types.NamedUniTuple):
        return repr(item.fields), [item.instance_class, *item.types]
    if isinstance(item, np.ndarray):
        return repr((item.dtype, item.tolist())), []
    if isinstance(item, int | float | complex | str | tuple | np.generic | np.dtype | types.Type):
        return repr(item), []
    return "", []


def _read_by(function: FunctionType) -> Iterator[object]:
    """The defaults, enclosed variables and globals that a function reads, through modules too."""
    yield function.__defaults__
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    names = _names(function.__code__)
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            if not isinstance(value, ModuleType):
                yield value
            elif _is_tracked(value.__name__) and not any(vars(value) is s for s in scopes):
                scopes.append(vars(value))


def _names(code: CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for function in inner for name in _names(function))]


def _is_tracked(module: str) -> bool:
    """The versions of Python and of the libraries are in the name of the machine code's file."""
    library = module.partition(".")[0]
    return library not in {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}


def _module_digest(definition: FunctionType | type) -> str:
    try:
        return _file_digest(inspect.getfile(definition))
    except (OSError, TypeError):  # Without its source, code is not reused.
        return uuid.uuid4().hex


@cache
def _file_digest(name: str) -> str:
    return digest(_text(Path(name)))


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
