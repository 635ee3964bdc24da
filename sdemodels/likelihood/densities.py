"""The transition density between given states, apart from any sample."""

import numpy as np
from numpy.typing import ArrayLike

from sdemodels.likelihood.routes import Candidates, Method
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.values import read_states


def transition_logpdf(
    spec: ModelSpec,
    method: Method,
    params: np.ndarray,
    y: ArrayLike,
    x: ArrayLike,
    t: ArrayLike,
    dt: float | np.ndarray,
) -> np.ndarray:
    """Give the log density of moving from the level ``x`` at time ``t`` to ``y``, over ``dt``.

    The arguments broadcast. With several states, the last axis of ``x`` and ``y`` holds them.
    """
    dynamics, size = spec.dynamics, len(spec.states)
    x, y, t, step = (np.asarray(values, dtype=float) for values in (x, y, t, dt))
    if size == 1:
        x, y = x[..., None], y[..., None]
    if x.shape[-1:] != (size,) or y.shape[-1:] != (size,):
        raise ValueError(f"The last axis of x and of y must hold the {size} states.")
    arrays = np.broadcast_arrays(x, y, t[..., None], step[..., None])
    starts, ends, times, steps = (array.reshape(-1, size).T for array in arrays)
    read_states(spec, starts, "x")

    n = ends.shape[1]
    exogenous = [times[0] / dynamics.time_unit] if dynamics.depends_on_time else []
    timing = Timing.of(dt if isinstance(dt, float) else steps[0], exogenous, n, n)
    path = spec.from_levels(np.hstack([starts, ends])[spec.observation.states])
    path = np.ascontiguousarray(path)
    likelihood = (
        method.resolve(spec, params, path, timing) if isinstance(method, Candidates) else method
    )
    likelihood, is_false = likelihood.settle(params, path, timing)
    rows = np.where(is_false, np.nan, likelihood.rows(params, path, timing))
    rows = rows + np.nan_to_num(spec.log_jacobian(path[:, n:]))

    low, high = np.array([state.level_support for state in dynamics.states]).T[..., None]
    rows[np.isnan(rows) & ((ends <= low) | (ends >= high)).any(axis=0)] = -np.inf
    return rows.reshape(arrays[0].shape[:-1])[()]
