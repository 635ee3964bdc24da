"""One formula for both numbers and symbols.

A law is written once. Given arrays, it computes with NumPy. Given SymPy expressions, it builds the
same formula for a kernel.
"""

import math
from types import ModuleType, SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from sdemodels.kernels import sym
from sdemodels.laws import complex_step

#: A number, an array or a SymPy expression. No one static type describes their arithmetic.
Quantity: TypeAlias = Any

_NUMERIC = SimpleNamespace(
    Rational=float,
    erfc=special.erfc,
    exp=np.exp,
    expm1=np.expm1,
    exprel=special.exprel,
    log=np.log,
    log1p=np.log1p,
    loggamma=special.gammaln,
    pi=math.pi,
    sqrt=np.sqrt,
    step=lambda name, value: value,
    where=np.where,
)
_WITH_SLOPES = SimpleNamespace(
    **vars(_NUMERIC)
    | {name: getattr(complex_step, name) for name in ("exp", "log", "log1p", "loggamma", "sqrt")}
)


def arithmetic(*values: Quantity) -> ModuleType | SimpleNamespace:
    """Give the functions that suit these values: SymPy's if any is symbolic, else NumPy's.

    Complex arrays are taken to carry derivatives, as ``complex_step`` describes.
    """
    if any(hasattr(value, "free_symbols") for value in values):
        return sym
    has_slopes = any(isinstance(v, np.ndarray) and v.dtype.kind == "c" for v in values)
    return _WITH_SLOPES if has_slopes else _NUMERIC
