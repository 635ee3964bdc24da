"""The ``params`` of an equation's kernel: its working coordinates, and then two settings."""

import numpy as np

SETTINGS = 2
#: The places of the settings, counted from the end. The step is NaN where steps are irregular.
STEP, RESOLUTION = -2, -1


def fill_settings(arguments: np.ndarray, steps: float | np.ndarray, resolution: int) -> None:
    """Write the settings at the end of the last axis."""
    arguments[..., STEP] = steps if isinstance(steps, float) else np.nan
    arguments[..., RESOLUTION] = resolution
