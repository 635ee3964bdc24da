"""The distribution function of each observation, given those before it."""

import numpy as np
from scipy import special

from sdemodels.approx.filtering import needs_filter
from sdemodels.equation import Timing
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.estimation.smoothing import Filtered

#: Transitions that are integrated at a time.
CHUNK = 2**14


def pit(
    likelihood: Likelihood, params: np.ndarray, path: np.ndarray, timing: Timing, nodes: int = 48
) -> np.ndarray:
    """The probability integral transform, a line for each state, with NaN where it is missing."""
    ends = path[:, timing.lag :]
    if needs_filter(likelihood.equation):
        below = Filtered(likelihood, params, path, timing).forecast[2]
        return np.where(np.isnan(ends), np.nan, below)
    return Transitions(likelihood, params, path, timing, nodes).cdf(ends[0])[None]


class Transitions:
    """The fitted laws of one state's transitions.

    Where they are not normal, the density is integrated from the value outward, in a coordinate xi
    that maps the support to the whole line.
    """

    def __init__(
        self, likelihood: Likelihood, params: np.ndarray, path: np.ndarray, timing: Timing,
        nodes: int = 48,
    ) -> None:  # fmt: skip
        self._likelihood, self._params, self._path, self._timing = likelihood, params, path, timing
        approx, self._nodes = likelihood.approx, nodes
        self._normal = approx.normal
        # The other approximations put some mass outside the support.
        self._low, self._high = likelihood.equation.support[0] if approx.true else (-np.inf, np.inf)
        self.mean, self.variance = likelihood.moments(params, path, timing)
        self._centre = self._xi(self.mean)
        self._spread = np.sqrt(self.variance) / self._x(self._centre)[1]
        if np.isfinite(self._low) or np.isfinite(self._high):
            self._spread = np.sqrt(np.log1p(self._spread**2))

    def cdf(self, values: np.ndarray) -> np.ndarray:
        if self._normal:
            return special.ndtr((values - self.mean) / np.sqrt(self.variance))
        points, weights = np.polynomial.legendre.leggauss(self._nodes)
        reach, weights = 2 * (1 + points) / (1 - points), 4 * weights / (1 - points) ** 2
        xi, tails = self._xi(values), np.empty(len(values))
        scale = np.where(xi < self._centre, -self._spread, self._spread)
        for first in range(0, len(values), CHUNK):
            rows = np.arange(first, min(first + CHUNK, len(values)))
            logs = self._log_density(xi[rows] + scale[rows] * reach[:, None], rows)
            # A series may diverge far out in a tail, where the density can only fall.
            logs[reach > 2] = np.minimum.accumulate(logs[reach > 2])
            tails[rows] = weights @ np.exp(logs) * abs(scale[rows])
        return np.clip(np.where(scale < 0, tails, 1 - tails), 0, 1)

    def quantile(self, level: float) -> np.ndarray:
        """By Newton's method on the normal score, which is nearly linear in xi."""
        target = special.ndtri(level)
        xi = self._centre + self._spread * target
        for _ in range(0 if self._normal else 20):
            z = special.ndtri(np.clip(self.cdf(self._x(xi)[0]), 1e-15, 1 - 1e-15))
            slope = np.exp(self._log_density(xi[None], np.arange(len(xi)))[0] + z**2 / 2)
            with np.errstate(divide="ignore"):
                move = (target - z) / (slope * np.sqrt(2 * np.pi))
            xi += np.clip(move, -3 * self._spread, 3 * self._spread)
            if (abs(target - z) < 1e-5).all():
                break
        return self.mean + np.sqrt(self.variance) * target if self._normal else self._x(xi)[0]

    def _log_density(self, xi: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of xi, which has a line of values for the chosen transitions."""
        (ends, slopes), chosen = self._x(xi), np.tile(rows, len(xi))
        pairs = np.concatenate([self._path[0, chosen], ends.ravel()])[None]
        timing = self._timing.part(chosen, len(chosen), len(chosen))
        logs = self._likelihood.rows(self._params, pairs, timing).reshape(xi.shape)
        with np.errstate(all="ignore"):
            logs += np.log(slopes)
        return np.where(logs < np.inf, logs, -np.inf)

    def _xi(self, x: np.ndarray) -> np.ndarray:
        if np.isinf(self._low) and np.isinf(self._high):
            return x
        below = np.log(x - self._low) if np.isfinite(self._low) else 0 * x
        return below - (np.log(self._high - x) if np.isfinite(self._high) else 0)

    def _x(self, xi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x and its slope."""
        low, high = self._low, self._high
        if np.isinf(low) and np.isinf(high):
            return xi, np.ones(xi.shape)
        if np.isfinite(low) and np.isfinite(high):
            share = special.expit(xi)
            return low + (high - low) * share, (high - low) * share * special.expit(-xi)
        with np.errstate(over="ignore"):
            gap = np.exp(xi if np.isfinite(low) else -xi)
        return (low + gap if np.isfinite(low) else high - gap), gap
