"""Lagrange's polynomials on evenly spaced nodes."""

from functools import cache

import numpy as np


@cache
def _coefficients(points: int) -> np.ndarray:
    return np.linalg.inv(np.vander(np.arange(points) - (points - 1) / 2, increasing=True))


def lagrange(places: np.ndarray, points: int, *, slopes: bool = False) -> np.ndarray:
    """Give the weight of each of the nodes 0, 1, ... at these places, or its slope by the place."""
    coefficients = _coefficients(points)
    if slopes:
        coefficients = coefficients[1:] * np.arange(1, points)[:, None]
    return np.vander(places - (points - 1) / 2, len(coefficients), increasing=True) @ coefficients


def around(places: np.ndarray, points: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the nearest of ``size`` nodes to each place, and their weights."""
    first = np.clip(np.floor(places).astype(int) - (points - 1) // 2, 0, size - points)
    return first[:, None] + np.arange(points), lagrange(places - first, points)
