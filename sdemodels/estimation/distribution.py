"""The distribution function of each observation, given those before it."""

from functools import cache, partial

import numpy as np
from scipy import special

from sdemodels.approx.filtering import needs_filter
from sdemodels.equation import Timing
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.estimation.smoothing import Filtered
from sdemodels.kernels.threads import in_threads

#: Transitions that are integrated at a time.
CHUNK = 2**11
#: A tail has ended where its density is less than this share of its mass.
NEGLIGIBLE = 1e-11


def pit(
    likelihood: Likelihood, params: np.ndarray, path: np.ndarray, timing: Timing, nodes: int = 48
) -> np.ndarray:
    """The probability integral transform, a line for each state, with NaN where it is missing."""
    ends = path[:, timing.lag :]
    if needs_filter(likelihood.equation):
        below = Filtered(likelihood, params, path, timing).forecast[2]
        return np.where(np.isnan(ends), np.nan, below)
    return Transitions(likelihood, params, path, timing, nodes).cdf(ends[0])[None]


@cache
def _stages(nodes: int) -> list[list[np.ndarray]]:
    """Gauss-Legendre points and weights for a half-line of standard deviations, from the near."""
    points, weights = np.polynomial.legendre.leggauss(nodes)
    rule = np.array([2 * (1 + points) / (1 - points), 4 * weights / (1 - points) ** 2])
    cuts = np.unique(np.searchsorted(rule[0], [7, 20, 100]) + 1)
    return [list(part) for part in np.split(rule, cuts[cuts < nodes], axis=1)]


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
        self._spread = np.sqrt(self.variance) / np.exp(self._x(self._centre)[1])
        if np.isfinite(self._low) or np.isfinite(self._high):
            self._spread = np.sqrt(np.log1p(self._spread**2))

    def cdf(self, values: np.ndarray) -> np.ndarray:
        if self._normal:
            return special.ndtr((values - self.mean) / np.sqrt(self.variance))
        xi = self._xi(values)
        scale = np.where(xi < self._centre, -self._spread, self._spread)
        chunks = np.split(np.arange(len(xi)), range(CHUNK, len(xi), CHUNK))
        tails = np.concatenate(list(in_threads(partial(self._tails, xi, scale), chunks)))
        return np.clip(np.where(scale < 0, tails, 1 - tails), 0, 1)

    def _tails(self, xi: np.ndarray, scale: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The mass beyond xi, in the direction of ``scale``, for as far out as there is any."""
        tails, ceiling = np.zeros(len(rows)), np.full(len(rows), np.inf)
        going = np.arange(len(rows))
        for reach, weights in _stages(self._nodes):
            some = rows[going]
            logs = self._log_density(xi[some] + scale[some] * reach[:, None], some)
            # A series may diverge far out in a tail, where the density can only fall.
            for line in logs[np.searchsorted(reach, 2) :]:
                ceiling = np.minimum(line, ceiling, out=line)
            tails[going] += weights @ np.exp(logs)
            matters = np.exp(ceiling) > NEGLIGIBLE * tails[going]
            going, ceiling = going[matters], ceiling[matters]
            if not len(going):
                break
        return tails * abs(scale[rows])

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
            if (abs(target - z) < 1e-3).all():  # the move has squared that error
                break
        return self.mean + np.sqrt(self.variance) * target if self._normal else self._x(xi)[0]

    def _log_density(self, xi: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of xi, which has a line of values for the chosen transitions."""
        pairs = np.empty((2, *xi.shape))
        pairs[0], (pairs[1], log_slopes) = self._path[0, rows], self._x(xi)
        timing = self._timing.part(np.tile(rows, len(xi)), xi.size, xi.size)
        logs = self._likelihood.rows(self._params, pairs.reshape(1, -1), timing).reshape(xi.shape)
        with np.errstate(invalid="ignore"):
            logs += log_slopes
        logs[~(logs < np.inf)] = -np.inf
        return logs

    def _xi(self, x: np.ndarray) -> np.ndarray:
        if np.isinf(self._low) and np.isinf(self._high):
            return x
        below = np.log(x - self._low) if np.isfinite(self._low) else 0 * x
        return below - (np.log(self._high - x) if np.isfinite(self._high) else 0)

    def _x(self, xi: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """x, and the logarithm of its slope."""
        low, high = self._low, self._high
        if np.isinf(low) and np.isinf(high):
            return xi, 0.0
        if np.isfinite(low) and np.isfinite(high):
            log_slopes = np.log(high - low) + 2 * special.log_expit(xi) - xi
            return low + (high - low) * special.expit(xi), log_slopes
        with np.errstate(over="ignore"):
            return (low + np.exp(xi), xi) if np.isfinite(low) else (high - np.exp(-xi), -xi)
