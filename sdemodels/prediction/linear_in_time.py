"""The exact moments of a Gaussian equation whose coefficients change with time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sdemodels.kernels import sym
from sdemodels.moments.equations import integrate, ode_steps
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec, transition_kernel
from sdemodels.specification.pulses import least_divisions

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


def moments_ahead(
    spec: ModelSpec, params: np.ndarray, mean: np.ndarray, cov: np.ndarray, timing: Timing
) -> tuple[np.ndarray, np.ndarray]:
    """Give the states' means and variances after each step, with shape (states, steps)."""
    size, means, variances = len(mean), [], []
    for step in _steps(spec.fully_observed, params, timing).T:
        shift, (noise, flow) = step[:size], step[size:].reshape(2, size, size)
        mean, cov = shift + flow @ mean, noise + flow @ cov @ flow.T
        means.append(mean)
        variances.append(cov.diagonal())
    return np.transpose(means), np.transpose(variances)


def _steps(spec: ModelSpec, params: np.ndarray, timing: Timing) -> np.ndarray:
    """Integrate the moment equations over each step, ever more finely until they settle."""
    kernel = transition_kernel(_step_from_zero, spec, timing.regular)
    point, steps = spec.structure.coordinates.working(params), np.array(np.nan)
    unused = np.zeros((len(spec.states), timing.n + 1))
    for resolution in ode_steps(
        spec, least_divisions(spec, params, timing.steps, timing.exogenous)
    ):
        arguments = timing.arguments(point, resolution)
        coarse, steps = steps, kernel.rows(arguments, unused, timing.inputs, 1)
        if (abs(steps - coarse) <= 1e-9 * abs(steps).max(axis=1, keepdims=True)).all():
            break
    return steps


def _step_from_zero(sde: SDE) -> list[Expr]:
    size = len(sde.starts)
    after = integrate(sde, sym.zeros(size, 1), sym.zeros(size), nodes=2)
    return [*after.mean, *after.cov, *after.flow]
