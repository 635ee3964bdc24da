"""Lagrange's polynomials on evenly spaced nodes."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import special

#: The nodes of an interpolation within one lattice.
POINTS = 6
#: The logarithm that stands for a probability of zero.
NOTHING = -1000.0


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


class Axis(NamedTuple):
    """Even nodes across some values, and for each value its nearest nodes with their weights.

    The weights ``last`` give the polynomial's highest term, which estimates its error.
    """

    nodes: np.ndarray
    nearest: np.ndarray
    weights: np.ndarray
    last: np.ndarray

    @classmethod
    def over(cls, values: np.ndarray, count: int, points: int) -> Self:
        """Place so many nodes, unless the values are so few that each can be one."""
        distinct, own = np.unique(values, return_inverse=True)
        if len(distinct) <= 2 * count:
            zeros = np.zeros((len(values), 1))
            return cls(distinct, own[:, None], zeros + 1, zeros)
        low, span = distinct[0], distinct[-1] - distinct[0]
        nearest, weights = around((values - low) / span * (count - 1), points, count)
        differences = special.comb(points - 1, range(points)) * (-1.0) ** np.arange(points)
        last = differences * abs(weights[:, [0, -1]]).max(axis=1, keepdims=True)
        return cls(low + np.linspace(0, span, count), nearest, weights, last)


def cumulated(logs: np.ndarray) -> np.ndarray:
    """Integrate densities by start, node and channel up to each node, and from each node on."""
    points, weights = np.polynomial.legendre.leggauss(3)
    size = logs.shape[1]
    nodes, shares = around((np.arange(size - 1)[:, None] + (points + 1) / 2).ravel(), POINTS, size)
    near = logs[:, nodes]
    inside = np.minimum(np.einsum("pj,kpjc->kpc", shares, near), near.max(axis=2) + 0.1)
    inside = np.where((near == NOTHING).any(axis=2), 0.0, np.exp(inside))
    cells = np.einsum("kmpc,p->kmc", inside.reshape(len(logs), size - 1, 3, 2), weights / 2)
    below = np.pad(cells.cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
    above = np.pad(cells[:, ::-1].cumsum(axis=1)[:, ::-1], [(0, 0), (0, 1), (0, 0)])
    tails = np.concatenate([below, above], axis=2)
    return np.where(tails <= 1e-300, NOTHING, np.log(tails))
