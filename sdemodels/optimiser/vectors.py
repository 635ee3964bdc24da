"""Linear algebra on a handful of numbers, for compiled code.

NumPy's own routines take Numba many seconds to compile. Vectors set the lengths of the loops here,
so a matrix may be wider than is used.
"""

import math

import numpy as np

from sdemodels.kernels.driver import compact, internal

#: A direction is redundant if the others leave it less than this share of its information. The
#: tests of models that are not identified check it.
REDUNDANT = 1e-13


@internal
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Give the inner product over the length of ``a``."""
    compact()
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@internal
def combine(out: np.ndarray, s: float, a: np.ndarray, t: float, b: np.ndarray) -> None:
    """Set out = s a + t b."""
    compact()
    for i in range(len(out)):
        out[i] = s * a[i] + t * b[i]


@internal
def copy(out: np.ndarray, a: np.ndarray) -> None:
    """Copy the vector ``a`` to the beginning of ``out``."""
    compact()
    for i in range(len(a)):
        out[i] = a[i]


@internal
def copy_rows(out: np.ndarray, a: np.ndarray) -> None:
    """Copy the matrix ``a`` to ``out``."""
    compact()
    for j in range(len(a)):
        copy(out[j], a[j])


@internal
def apply(out: np.ndarray, matrix: np.ndarray, v: np.ndarray) -> None:
    """Set out = matrix @ v."""
    compact()
    for j in range(len(out)):
        out[j] = dot(v, matrix[j])


@internal
def weighted_sum(out: np.ndarray, weights: np.ndarray, matrix: np.ndarray) -> None:
    """Set out = weights @ matrix."""
    compact()
    for i in range(len(out)):
        out[i] = 0.0
        for j in range(len(weights)):
            out[i] += weights[j] * matrix[j, i]


@internal
def cross(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Set out = a @ b.T, and any further columns of ``out`` to zero."""
    compact()
    for j in range(len(a)):
        for c in range(out.shape[1]):
            out[j, c] = dot(b[c], a[j]) if c < len(b) else 0.0


@internal
def add_outer(matrix: np.ndarray, s: float, u: np.ndarray, v: np.ndarray) -> None:
    """Add s u v' to the matrix."""
    compact()
    for j in range(len(matrix)):
        for i in range(len(v)):
            matrix[j, i] += s * u[j] * v[i]


@internal
def whiten(basis: np.ndarray, images: np.ndarray) -> float:
    """Make ``basis`` orthonormal under the matrix that maps it to ``images``, by Gram-Schmidt.

    A redundant direction becomes zero. One of negative length is scaled by its magnitude, so that
    steps still climb. Returns the least share of its squared length that a direction kept: 0 if
    it was redundant, and negative if that length was.
    """
    compact()
    least = 1.0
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
        share = pivot / whole if scale else 0 * pivot
        least = least if least <= share else share
        combine(row, scale, row, 0.0, row)
        combine(image, scale, image, 0.0, image)
    return least
