"""The compiled loops, as functions that Python calls without the GIL."""

import ctypes
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path

from sdemodels.grids import cdf_loop, loops, product_loop
from sdemodels.kernels.cache import compile_source


@cache
def filter_rows(lanes: int, terms: int) -> Callable[..., None]:
    """Compile ``loops.filter_rows``. It takes each array by its address."""
    return _compile(loops.filter_rows, f"LANES, TERMS = {lanes}, {terms}")


@cache
def add_product() -> Callable[..., None]:
    """Compile ``product_loop.add_product``. It takes each array by its address."""
    return _compile(product_loop.add_product)


@cache
def mixed_cdf(terms: int) -> Callable[..., None]:
    """Compile ``cdf_loop.mixed_cdf``. It takes each array by its address."""
    return _compile(cdf_loop.mixed_cdf, f"TERMS = {terms}")


def _compile(function: Callable, constants: str = "") -> Callable[..., None]:
    source = Path(inspect.getfile(function)).read_text(encoding="utf-8")
    source = source.replace(f"def {function.__name__}(", "def kernel(")
    arguments = inspect.signature(function).parameters.values()
    types = [ctypes.c_int64 if a.annotation is int else ctypes.c_void_p for a in arguments]
    return ctypes.CFUNCTYPE(None, *types)(compile_source(f"{source}\n{constants}\n").address)
