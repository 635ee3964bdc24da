"""SymPy and the vocabulary of ``steps`` under one name, imported at first use.

With a warm kernel cache no formula is ever built, and SymPy's import time is not paid.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    import sympy

    from sdemodels.kernels import steps

    return getattr(steps if name in steps.__all__ else sympy, name)
