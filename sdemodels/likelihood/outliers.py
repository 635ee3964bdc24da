"""The transitions that lie far from the rest, and the order in which a slow density takes them."""

import numpy as np

from sdemodels.laws.support import Interval
from sdemodels.sample import Timing

#: A step is gross if it is this many times larger than all but a hundredth of the steps.
GROSS = 20.0


def gross_steps(paths: np.ndarray, timing: Timing) -> np.ndarray:
    """Mark, for each path of one state, the steps that dwarf nearly all the others."""
    sizes = abs(paths[:, 0, timing.lag :] - paths[:, 0, : timing.n]) / np.sqrt(timing.steps)
    return sizes > GROSS * np.quantile(sizes, 0.99, axis=1, keepdims=True)


@np.errstate(all="ignore")
def by_effort(path: np.ndarray, timing: Timing, support: Interval) -> np.ndarray:
    """Order transitions so that neighbours need like work, as rows that run side by side should.

    The work grows near a boundary and with the size of the step.
    """
    starts, ends = path[0, : timing.n], path[0, timing.lag :]
    sizes = abs(ends - starts)
    gaps = np.minimum(
        np.minimum(starts, ends) - support.low, support.high - np.maximum(starts, ends)
    )
    if support.is_line:
        return np.argsort(sizes)
    return np.argsort(np.maximum(sizes, np.median(sizes)) / gaps)
