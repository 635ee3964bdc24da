"""Least squares on the Euler likelihood, and what it shows about a path.

A survey is a row: the limit "the mean of -dt drift' is at most 1" as a normal and a floor, which is
exact if the drift is linear in its parameters and a tangent otherwise; the profile likelihood; and
whether the transitions are so far from Euler's that its estimates are a doubtful start.
"""

import math

import numpy as np
from numba import types

from sdemodels.estimation.vectors import apply, combine, copy, cross, dot, spread, whiten
from sdemodels.kernels.cache import entry
from sdemodels.kernels.driver import INT, JOB, MATRIX, STACK, VECTOR, accumulate, compact

HEIGHT, DOUBT = -2, -1
#: In place of a doubt, this says that even a climb that stalls needs no further starts.
SURE = -1

#: Past this diffusion'^2 dt or this drift' dt, transitions are far from Euler's.
ROUGH, STIFF = 0.01, 0.2


@entry(*JOB, STACK, MATRIX, INT, types.float64, types.boolean, STACK, VECTOR, STACK)
def profile(
    address: int, paths: np.ndarray, inputs: np.ndarray, lag: int, out: np.ndarray,
    points: np.ndarray, moves: np.ndarray, scale: int, degree: float, logged: bool,
    work: np.ndarray, sums: np.ndarray, surveys: np.ndarray,
) -> None:  # fmt: skip
    """Solve for the linear drift parameters and the volatility, in place, at each point.

    The kernel gives log sd, the standardised residual, its regressors, roughness to the fourth
    power, and stiffness with its slopes. A row of ``moves`` is a free linear direction, as weights
    on the residual and the regressors, and then in working coordinates. The volatility has the
    index ``scale``, or there is none, and multiplies the diffusion with the power ``degree``.
    """
    compact()
    p, n, k = points.shape[2] - 2, paths.shape[2] - lag, len(moves)
    size = moves.shape[1] - p
    products, basis, images = work[0, :size], work[1, :k], work[2, :k]
    slopes, change, weights = sums[size + 3 :], work[1, k], work[2, k, :k]
    for r in range(len(paths)):
        job = address, paths[r], inputs, lag, n, 0, n, out
        for c in range(points.shape[1]):
            arguments, survey = points[r, c], surveys[r, c]
            point = arguments[:p]
            accumulate(job, arguments, sums, products)
            combine(survey[:p], -1 / n, slopes, 0.0, slopes)
            survey[p] = sums[size + 2] / n + dot(point, survey) - 1

            copy(basis, moves)
            cross(images, basis, products, size)
            whiten(basis, images)
            apply(weights, basis, products[0, :size])
            spread(change, weights, basis)
            combine(point, 1.0, point, 1.0, change[size:])
            squares, factor = products[0, 0] - dot(weights, weights), 1.0
            survey[HEIGHT] = -sums[0] - squares / 2
            if scale >= 0:
                # Residuals at rounding level mean a path without noise, which has no maximum.
                factor = squares / n if squares > 1e-13 * products[0, 0] else math.nan
                growth = math.log(factor) / (2 * degree)
                point[scale] = point[scale] + growth if logged else point[scale] * math.exp(growth)
                survey[HEIGHT] = -sums[0] - n * degree * growth
            rough = not math.sqrt(math.sqrt(sums[size + 1])) * factor <= ROUGH
            stiff = abs(1 + survey[p] - dot(point, survey)) > STIFF
            survey[DOUBT] = rough or stiff
