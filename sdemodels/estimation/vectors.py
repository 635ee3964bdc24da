"""Linear algebra on a handful of numbers, for compiled code.

NumPy's own routines take Numba many seconds to compile. Vectors set the lengths of the loops here,
so a matrix may be wider than is used.
"""

import math

import numpy as np

from sdemodels.kernels.driver import compact, internal

#: A direction is redundant if the others leave it less than this share of its information.
REDUNDANT = 1e-13


@internal
def dot(a: np.ndarray, b: np.ndarray) -> float:
    compact()
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@internal
def combine(out: np.ndarray, s: float, a: np.ndarray, t: float, b: np.ndarray) -> None:
    """out = s a + t b"""
    compact()
    for i in range(len(out)):
        out[i] = s * a[i] + t * b[i]


@internal
def copy(out: np.ndarray, a: np.ndarray) -> None:
    """Copy the first ``out.size`` numbers of ``a``."""
    compact()
    for i in range(out.size):
        out.flat[i] = a.flat[i]


@internal
def apply(out: np.ndarray, matrix: np.ndarray, v: np.ndarray) -> None:
    """out = matrix @ v"""
    compact()
    for j in range(len(out)):
        out[j] = dot(v, matrix[j])


@internal
def spread(out: np.ndarray, weights: np.ndarray, matrix: np.ndarray) -> None:
    """out = weights @ matrix"""
    compact()
    for i in range(len(out)):
        out[i] = 0.0
        for j in range(len(weights)):
            out[i] += weights[j] * matrix[j, i]


@internal
def cross(out: np.ndarray, a: np.ndarray, b: np.ndarray, length: int) -> None:
    """out = a[:, :length] @ b[:, :length].T, and zero beyond."""
    compact()
    for j in range(len(a)):
        for c in range(out.shape[1]):
            out[j, c] = 0.0
            for i in range(length if c < len(b) else 0):
                out[j, c] += a[j, i] * b[c, i]


@internal
def add_outer(matrix: np.ndarray, s: float, u: np.ndarray, v: np.ndarray) -> None:
    """matrix += s u v'"""
    compact()
    for j in range(len(matrix)):
        for i in range(len(v)):
            matrix[j, i] += s * u[j] * v[i]


@internal
def whiten(basis: np.ndarray, images: np.ndarray) -> bool:
    """Make ``basis`` orthonormal under the matrix that maps it to ``images``, by Gram-Schmidt.

    A redundant direction becomes zero. One of negative length is scaled by its magnitude, so that
    steps still climb. Returns whether there was none of those.
    """
    compact()
    definite = True
    for j in range(len(basis)):
        row, image = basis[j], images[j]
        whole = abs(dot(row, image))
        for i in range(j):
            earlier, its_image = basis[i], images[i]
            overlap = dot(row, its_image) * dot(earlier, its_image)
            combine(row, 1.0, row, -overlap, earlier)
            combine(image, 1.0, image, -overlap, its_image)
        pivot = dot(row, image)
        scale = 1 / math.sqrt(abs(pivot)) if abs(pivot) > REDUNDANT * whole else 0.0
        definite = definite and pivot * scale >= 0
        combine(row, scale, row, 0.0, row)
        combine(image, scale, image, 0.0, image)
    return definite
