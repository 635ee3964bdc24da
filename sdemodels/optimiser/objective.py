"""A kernel's sums over one path, as a function of the working coordinates."""

import math
from typing import NamedTuple

import numpy as np
from numba import types

from sdemodels.kernels.arguments import SETTINGS, fill_settings
from sdemodels.kernels.driver import (
    INT,
    MATRIX,
    VECTOR,
    Job,
    Kernel,
    accumulate,
    array,
    compact,
    internal,
)
from sdemodels.kernels.threads import per_thread, stop_flag
from sdemodels.optimiser.vectors import copy


class Objective(NamedTuple):
    """A kernel with its working space. Its ``arguments`` begin with room for a point.

    Once another thread sets the flag ``is_stopped``, its value is NaN, which soon ends any climb.
    ``totals_address`` is that of a cheaper kernel for the sums alone, or 0 if there is none.
    """

    address: int
    arguments: np.ndarray
    buffer: np.ndarray
    is_stopped: np.ndarray = np.zeros(1, dtype=bool)
    totals_address: int = 0


def objective_of(
    kernel: Kernel, size: int, steps: float | np.ndarray, resolution: int
) -> Objective:
    """Prepare a kernel of ``size`` coordinates for one call, in this thread's own working space."""
    arguments, buffer = _working_space(kernel, size)
    fill_settings(arguments, steps, resolution)
    cheaper = 0 if kernel.for_totals is kernel else kernel.for_totals.address
    return Objective(kernel.address, arguments, buffer, stop_flag(), cheaper)


@per_thread
def _working_space(kernel: Kernel, size: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty(size + SETTINGS), kernel.buffer()


class Path(NamedTuple):
    """One path, laid out as kernels read it."""

    data: np.ndarray
    inputs: np.ndarray
    lag: int


OBJECTIVE = types.NamedTuple((INT, VECTOR, MATRIX, types.boolean[::1], INT), Objective)
#: The types of a batch of paths, with the inputs and the lag that they share.
PATHS = array(3), array(2), INT


@internal
def transitions(path: Path) -> int:
    """Count the transitions of a path."""
    return path.data.shape[1] - path.lag


@internal
def evaluate(
    objective: Objective, path: Path, point: np.ndarray, sums: np.ndarray, products: np.ndarray
) -> None:
    """Sum each output at a point, and the products of as many after the first as will fit.

    For a log density, these are the log-likelihood with its score, and the scores' outer product.
    """
    compact()
    if objective.is_stopped[0]:
        sums[0] = math.nan
        return
    n = transitions(path)
    copy(objective.arguments, point)
    address = objective.address
    if objective.totals_address and not len(products):
        address = objective.totals_address
    job = Job(address, path.data, path.inputs, path.lag, n, 0, n, objective.buffer)
    accumulate(job, objective.arguments, sums, products)
