"""The interface of a probability law."""

from collections.abc import Callable

import numpy as np
from scipy import special

from sdemodels.laws.arithmetic import Quantity

#: The Gauss-Hermite nodes for moments that have no closed form.
MOMENT_NODES = 16
#: The Gauss-Legendre nodes for the mean of a tail, and the normal score out to which they reach.
TAIL_NODES, FARTHEST_SCORE = 32, 7.0


def hermite(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the points and weights of Gauss-Hermite quadrature for the standard normal law."""
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    return points, weights / weights.sum()


class Law:
    """The law of one number. Parameters that are arrays make it many laws side by side.

    A subclass defines ``cdf``, and either ``quantile`` or ``from_normal``. Draws and moments then
    follow, though it may know them in closed form. A law with a density defines ``logpdf`` too.
    """

    def logpdf(self, value: Quantity) -> Quantity:
        """Give the log density at ``value``."""
        raise NotImplementedError(f"{type(self).__name__} has no formula for its density.")

    def cdf(self, value: Quantity) -> Quantity:
        """Give the probability of falling at or below ``value``."""
        raise NotImplementedError

    def quantile(self, probability: Quantity) -> Quantity:
        """Give the value that has this probability at or below it."""
        return self.from_normal(special.ndtri(probability))

    def from_normal(self, z: Quantity) -> Quantity:
        """Give the value at the same quantile as the standard normal ``z``."""
        return self.quantile(special.ndtr(z))

    def moments(self) -> tuple[Quantity, Quantity]:
        """Give the mean and the variance."""
        return self.moments_of(lambda value: value)

    def moments_of(self, function: Callable) -> tuple[np.ndarray, np.ndarray]:
        """Give the mean and the variance of a smooth function of the value, by quadrature."""
        points, weights = hermite(MOMENT_NODES)
        values = np.stack([function(self.from_normal(z)) for z in points], axis=-1)
        mean = values @ weights
        return mean, (values - mean[..., None]) ** 2 @ weights

    def tail_mean(self, probability: float, side: int, function: Callable) -> Quantity:
        """Give a function's mean over the lower (-1) or the upper (1) tail of this probability."""
        edge = special.ndtri(probability)
        far = min(-FARTHEST_SCORE, edge - 2)
        points, weights = np.polynomial.legendre.leggauss(TAIL_NODES)
        scores = far + (edge - far) * (1 + points) / 2
        weights = special.softmax(np.log(weights) - scores**2 / 2)
        pairs = zip(weights, scores, strict=True)
        return sum(weight * function(self.from_normal(-side * z)) for weight, z in pairs)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Draw an array of values. The parameters must broadcast to its ``shape``."""
        return self.from_normal(rng.standard_normal(shape))
