"""A kernel's sums over one path, as a function of the working coordinates."""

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
from sdemodels.kernels.threads import per_thread
from sdemodels.optimiser.vectors import copy


class Objective(NamedTuple):
    """A kernel with its working space. Its ``arguments`` begin with room for a point."""

    address: int
    arguments: np.ndarray
    buffer: np.ndarray


def objective_of(
    kernel: Kernel, size: int, steps: float | np.ndarray, resolution: int
) -> Objective:
    """Prepare a kernel of ``size`` coordinates for one call, in this thread's own working space."""
    objective = _objective(kernel, size)
    fill_settings(objective.arguments, steps, resolution)
    return objective


@per_thread
def _objective(kernel: Kernel, size: int) -> Objective:
    return Objective(kernel.address, np.empty(size + SETTINGS), kernel.buffer())


class Path(NamedTuple):
    """One path, laid out as kernels read it."""

    data: np.ndarray
    inputs: np.ndarray
    lag: int


OBJECTIVE = types.NamedTuple((INT, VECTOR, MATRIX), Objective)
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
    n = transitions(path)
    copy(objective.arguments, point)
    job = Job(objective.address, path.data, path.inputs, path.lag, n, 0, n, objective.buffer)
    accumulate(job, objective.arguments, sums, products)
