"""Errors and warnings.

Bad input raises ``ValueError`` or ``TypeError``. Warnings use statsmodels' categories, so the
filters that a statsmodels user already has apply to them.
"""

import sys
import warnings
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from statsmodels.tools.sm_exceptions import ConvergenceWarning, EstimationWarning, ValueWarning

__all__ = ["ConvergenceWarning", "EstimationWarning", "ValueWarning", "unsupported", "warn"]

_INNER_PACKAGES = ("sdemodels", "statsmodels", "functools")


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _INNER_PACKAGES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def unsupported(name: str, remedy: str) -> Callable[..., NoReturn]:
    """Replace an inherited method that would give a wrong answer or a baffling error."""

    def method(*args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(f"{name} does not apply to an SDE. {remedy}")

    method.__doc__ = (
        f"Raise NotImplementedError, as this does not apply to an SDE.\n\n{remedy}\n\n"
        "Parameters\n----------\n*args, **kwargs\n    These are ignored.\n"
    )
    return method
