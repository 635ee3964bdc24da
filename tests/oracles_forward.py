"""The law of one state between two reflecting ends, from its forward equation on a fine grid."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from sdemodels import SDEModel

ANY, POSITIVE = (-np.inf, np.inf), (0, np.inf)


def declare(drift, diffusion, positive="", free="", **more):
    """Declare a model, with its positive parameters first."""
    parameters = dict.fromkeys(positive.split(), POSITIVE) | dict.fromkeys(free.split(), ANY)
    declared = {"drift": drift, "diffusion": diffusion, "parameters": parameters}
    return type("Declared", (SDEModel,), declared | more)


class Solved(NamedTuple):
    """The mass in each cell between the ``faces``, after a step from ``start``."""

    start: float
    faces: np.ndarray
    masses: np.ndarray

    @property
    def centres(self):
        return (self.faces[1:] + self.faces[:-1]) / 2

    def cdf(self, y):
        return np.interp(y, self.faces, np.append(0, np.cumsum(self.masses)))

    def logpdf(self, y):
        return np.log(np.interp(y, self.centres, self.masses / np.diff(self.faces)))


def solve_forward(drift, variance, faces, near, dt):
    """Solve by finite volumes and eigenvectors, from the centre that is nearest to ``near``."""
    centres = (faces[1:] + faces[:-1]) / 2
    knots = np.sort(np.concatenate([faces[1:-1], centres]))
    middles = (knots[1:] + knots[:-1]) / 2
    log_weight = np.append(0, np.cumsum(2 * drift(middles) / variance(middles) * np.diff(knots)))
    speed = np.exp(log_weight[::2]) / variance(centres) * np.diff(faces)
    flux = np.exp(log_weight[1::2]) / np.diff(centres) / 2
    diagonal = -(np.append(flux, 0) + np.append(0, flux)) / speed
    rates, modes = linalg.eigh_tridiagonal(diagonal, flux / np.sqrt(speed[1:] * speed[:-1]))
    i = abs(centres - near).argmin()
    masses = modes @ (np.exp(rates * dt) * modes[i]) * np.sqrt(speed / speed[i])
    return Solved(centres[i], faces, masses)
