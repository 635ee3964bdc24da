"""Laws that are known by their densities at the nodes of Gauss-Legendre panels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from sdemodels.laws.base import Law
from sdemodels.laws.support import Interval

NODES, BISECTIONS = 6, 45
_POINTS, _WEIGHTS = legendre.leggauss(NODES)
#: From the densities at a panel's nodes to the Legendre series of the mass from its lower edge.
_TO_MASS = legendre.legint(np.linalg.inv(legendre.legvander(_POINTS, NODES - 1)), lbnd=-1) / 2


def nodes_between(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the nodes and weights of the panels, with shape (laws, panels, nodes)."""
    low, width = edges[:, :-1, None], np.diff(edges)[..., None]
    return low + width * (1 + _POINTS) / 2, width * _WEIGHTS / 2


@dataclass(frozen=True)
class Tabulated(Law):
    """Laws of shape (1, n). The ``edges`` and the ``densities`` are those of the support's xi."""

    edges: np.ndarray
    densities: np.ndarray
    support: Interval

    def cdf(self, value: np.ndarray) -> np.ndarray:
        value = np.clip(np.broadcast_to(value, (1, len(self.edges)))[0], *self.support)
        with np.errstate(divide="ignore"):
            xi = np.clip(self.support.to_xi(value), self.edges[:, 0], self.edges[:, -1])
        low, width, before, series = self._panel((self.edges[:, 1:-1] < xi[:, None]).sum(axis=1))
        place = 2 * (xi - low) / np.where(width > 0, width, 1.0) - 1
        return np.clip(before + legendre.legval(place, series, tensor=False), 0, 1)[None]

    def quantile(self, probability: np.ndarray | float) -> np.ndarray:
        wanted = np.broadcast_to(probability, (1, len(self.edges)))[0]
        low, width, before, series = self._panel((self._below[:, 1:] < wanted[:, None]).sum(axis=1))
        place = np.zeros(len(wanted))
        for k in range(1, BISECTIONS):
            place += np.sign(wanted - before - legendre.legval(place, series, tensor=False)) / 2**k
        return self.support.from_xi(low + width * (1 + place) / 2).x[None]

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.moments_of(lambda value: value)

    @np.errstate(all="ignore")
    def moments_of(self, function: Callable) -> tuple[np.ndarray, np.ndarray]:
        xi, weights = nodes_between(self.edges)
        masses = weights * self.densities
        values = np.where(masses > 0, function(self.support.from_xi(xi).x), 0.0)
        mean = (masses * values).sum(axis=(1, 2))
        return mean[None], (masses * (values - mean[:, None, None]) ** 2).sum(axis=(1, 2))[None]

    @cached_property
    def _below(self) -> np.ndarray:
        """The mass below each panel."""
        masses = np.diff(self.edges) * (self.densities @ _WEIGHTS) / 2
        return masses.cumsum(axis=1) - masses

    def _panel(self, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
        """Give for one panel of each law: its edge, its width, the mass below, and its series."""
        rows = np.arange(len(chosen))
        low = self.edges[rows, chosen]
        width = self.edges[rows, chosen + 1] - low
        return (
            low,
            width,
            self._below[rows, chosen],
            _TO_MASS @ self.densities[rows, chosen].T * width,
        )
