"""Errors and warnings, and the checks of plain options that every layer shares.

Bad input raises ``ValueError`` or ``TypeError``. Warnings use statsmodels' categories, so the
filters that a statsmodels user already has apply to them.
"""

import sys
import warnings
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from types import FrameType
from typing import Any, NoReturn

from statsmodels.tools.sm_exceptions import ConvergenceWarning, EstimationWarning, ValueWarning

__all__ = [
    "ConvergenceWarning",
    "EstimationWarning",
    "ValueWarning",
    "read_alpha",
    "read_column",
    "read_count",
    "unsupported",
    "warn",
]


_INNER = ("sdemodels", "statsmodels")


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _INNER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def read_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def read_column(key: Any, names: Sequence[str]) -> int:
    """A column's position, from its name or its position."""
    for j, name in enumerate(names):
        if key in (j, name):
            return j
    raise ValueError(f"There is no column {key!r}. Give a position or one of {', '.join(names)}.")


def read_alpha(alpha: Any) -> float:
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise ValueError(f"alpha must lie between 0 and 1, such as 0.05 for 5%, not {alpha!r}.")
    return float(alpha)


def unsupported(name: str, remedy: str) -> Callable[..., NoReturn]:
    """Replaces an inherited method that would give a wrong answer or a baffling error."""

    def method(*_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(f"{name} does not apply to an SDE. {remedy}")

    method.__doc__ = f"Does not apply. {remedy}"
    return method
