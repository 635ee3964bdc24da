"""Compiled least squares on the Euler likelihood of one state, and what it shows about a path."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import types

from sdemodels.kernels import sym
from sdemodels.kernels.cache import entry
from sdemodels.kernels.driver import INT, MATRIX, STACK, VECTOR, Kernel, compact
from sdemodels.optimiser.objective import OBJECTIVE, PATHS, Objective, Path, evaluate, transitions
from sdemodels.optimiser.records import CONSTRAINTS, Constraints
from sdemodels.optimiser.vectors import apply, combine, copy_rows, cross, dot, weighted_sum, whiten
from sdemodels.sample import Timing
from sdemodels.specification.structure import structure_of

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE

#: Past this diffusion'^2 dt or this drift' dt, transitions are far from Euler's. The study of
#: reaching the maximum holds them.
ROUGH, STIFF = 0.01, 0.2
#: Residuals below this share of the data are rounding errors, and not noise.
ROUNDING = 1e-14
#: The shares of a step at which coefficients that change with time are averaged.
GAUSS_NODES = 0.5 - 12**-0.5, 0.5 + 12**-0.5


class Scale(NamedTuple):
    """The volatility that the residuals give.

    ``parameter`` is its position, or -1 if there is none. It multiplies the diffusion with the
    power ``degree``, and its working coordinate may be its logarithm.
    """

    parameter: int
    degree: float
    is_logged: bool


class Regression(NamedTuple):
    """The working space of ``solve``.

    Attributes
    ----------
    sums, products
        The kernel's outputs, and the products of the residual and the regressors, over the rows.
    basis, images
        The free directions, made orthonormal under those products, and the products times each.
    weights, change
        The solution in that basis, and laid out as a direction is.
    """

    sums: np.ndarray
    products: np.ndarray
    basis: np.ndarray
    images: np.ndarray
    weights: np.ndarray
    change: np.ndarray

    @classmethod
    def empty(cls, outputs: int, free: int, width: int, size: int) -> Regression:
        """Make room for ``free`` directions of this ``width``, ending in ``size`` coordinates."""
        basis, images = np.empty((2, free, width))
        products = np.empty((width - size, width - size))
        return cls(np.empty(outputs), products, basis, images, np.empty(free), np.empty(width))


def regression_terms(sde: SDE, state: int) -> list[Expr]:
    """Build the outputs that ``solve`` sums, for one state on its own.

    They are the log of Euler's standard deviation; the standardised residual and its regressors;
    the fourth power of diffusion'^2 dt; and the stiffness -dt drift', with its gradient.
    """
    structure, dt = structure_of(sde.declared, sde.dynamics), sde.dt
    x, c = sde.starts[state], sde.covariance[state, state]
    drift = sde.drifts[state].xreplace(sde.substitutions)
    if sde.dynamics.depends_on_time:
        # A step has noise even if the diffusion is zero at one moment of it.
        early, late = ({sde.t: sde.t + share * dt} for share in GAUSS_NODES)
        drift, c = ((f.xreplace(early) + f.xreplace(late)) / 2 for f in (drift, c))
    variance = sym.step("variance", c * dt if c != 0 else dt)
    weight = sym.step("weight", 1 / sym.sqrt(variance))
    stiffness, steepness = -dt * drift.diff(x), c.diff(x) / 2
    if structure.exponents and math.isfinite(low := sde.dynamics.supports[state].low):
        # An exponent of zero must not hide how near the boundary the path comes.
        steepness = abs(steepness) + c / (x - low) / 4
    return [
        sym.log(variance) / 2,
        (sde.ends[state] - x - drift * dt) * weight,
        *(drift.diff(sde.working[j]) * dt * weight for j in structure.linear),
        # The sum of so high a power is close to that of the roughest row alone.
        sym.step("roughness", steepness * dt * weight) ** 8,
        stiffness,
        *(stiffness.diff(symbol) for symbol in sde.working),
    ]


@np.errstate(all="ignore")
def presolve(
    kernel: Kernel,
    paths: np.ndarray,
    timing: Timing,
    state: int,
    directions: np.ndarray,
    points: np.ndarray,
) -> None:
    """Solve for the linear drift parameters in place, from the rows and not their summed products.

    That keeps twice the digits that ``solve`` does, which then has only the volatility to find. A
    point becomes NaN if the drift explains its path up to rounding.
    """
    size = points.shape[-1]
    terms = directions.shape[1] - size
    for r, c in np.ndindex(points.shape[:2]):
        point, path = points[r, c], paths[r]
        rows = kernel.rows(timing.arguments(point), path, timing.inputs, timing.lag)
        if not np.isfinite(rows[: terms + 1]).all():
            continue
        residuals, regressors = rows[1], (directions[:, :terms] @ rows[1 : terms + 1]).T
        lengths = np.linalg.norm(regressors, axis=0) + 1e-300
        weights = np.linalg.lstsq(regressors / lengths, residuals, rcond=1e-13)[0] / lengths
        point += weights @ directions[:, terms:]
        unexplained = (residuals - regressors @ weights) * np.exp(rows[0])
        if not abs(unexplained).max() > ROUNDING * abs(path[state]).max():
            point[:] = np.nan


@entry(
    OBJECTIVE,
    *PATHS,
    MATRIX,
    types.NamedTuple((INT, types.float64, types.boolean), Scale),
    STACK,
    MATRIX,
    types.boolean[::1],
    CONSTRAINTS,
    types.NamedTuple((VECTOR, MATRIX, MATRIX, MATRIX, VECTOR, VECTOR), Regression),
)
def solve(
    objective: Objective,
    paths: np.ndarray,
    inputs: np.ndarray,
    lag: int,
    directions: np.ndarray,
    scale: Scale,
    points: np.ndarray,
    heights: np.ndarray,
    is_rough: np.ndarray,
    limits: Constraints,
    work: Regression,
) -> None:
    """Solve for the linear drift parameters and the volatility, in place, at each point.

    A row of ``directions`` is a free linear direction, as weights on the residual and the
    regressors, and then in working coordinates. This state's log-likelihood is added to
    ``heights``. Each path's first point also decides ``is_rough``, and gives its row of ``limits``.
    """
    compact()
    sums, products, basis, images, weights, change = work
    terms = len(products)
    # These are the places of the outputs of ``regression_terms``.
    log_sd_at, roughness_at, stiffness_at = 0, 1 + terms, 2 + terms
    stiffness_gradient = sums[stiffness_at + 1 :]
    for r in range(len(paths)):
        path, normal = Path(paths[r], inputs, lag), limits.normals[r]
        n = transitions(path)
        for c in range(points.shape[1]):
            point = points[r, c]
            evaluate(objective, path, point, sums, products)
            log_sd, roughness, stiffness = (
                sums[log_sd_at],
                sums[roughness_at],
                sums[stiffness_at] / n,
            )
            stiffness_at_zero = stiffness - dot(point, stiffness_gradient) / n

            copy_rows(basis, directions)
            cross(images, basis, products)
            whiten(basis, images)
            apply(weights, basis, products[0])
            weighted_sum(change, weights, basis)
            combine(point, 1.0, point, 1.0, change[terms:])
            squares, variance = products[0, 0] - dot(weights, weights), 1.0
            if scale.parameter < 0:
                heights[r, c] -= log_sd + squares / 2
            else:
                # Residuals at rounding level give no volatility. ``presolve`` sees further.
                variance = squares / n if squares > 1e-13 * products[0, 0] else math.nan
                growth = math.log(variance) / (2 * scale.degree)
                if scale.is_logged:
                    point[scale.parameter] += growth
                else:
                    point[scale.parameter] *= math.exp(growth)
                heights[r, c] -= log_sd + n * scale.degree * growth

            if c == 0:
                combine(normal, -1 / n, stiffness_gradient, 0.0, stiffness_gradient)
                limits.floors[r] = stiffness_at_zero - 1
                is_smooth = math.sqrt(math.sqrt(roughness)) * variance <= ROUGH
                if not is_smooth or abs(stiffness_at_zero - dot(point, normal)) > STIFF:
                    is_rough[r] = True
