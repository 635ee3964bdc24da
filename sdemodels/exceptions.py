"""Errors and warnings.

Bad input raises ``ValueError`` or ``TypeError``. Warnings use statsmodels' categories, so the
filters that a statsmodels user already has apply to them.
"""

import sys
import warnings
from types import FrameType

from statsmodels.tools.sm_exceptions import ConvergenceWarning, EstimationWarning, ValueWarning

__all__ = ["ConvergenceWarning", "EstimationWarning", "ValueWarning", "warn"]


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "sdemodels":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
