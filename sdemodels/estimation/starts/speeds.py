"""Starts for a linear Gaussian model with hidden states, which owe nothing to stand-ins for them.

Its maxima differ in how fast each state moves. So the rates are spread over all the speeds that the
clock can show, and each source of noise is given a size at which it matters. The study in
``studies/random_models`` measures how often the numbers below suffice.
"""

import math
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter

import numpy as np

from sdemodels.estimation.starts.profile import EulerProfile
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.parameters import Role
from sdemodels.specification.text import parse

#: The points that are tried for each rate, and the most that are tried in all.
POINTS_PER_RATE, MOST_POINTS = 24, 96
#: The bands into which the speeds are divided, and the most points that are kept.
BANDS, KEPT = 4, 10
#: The peaks of a sweep over frequencies that are kept.
PEAKS = 2
#: A longer path is judged by this many of its first transitions.
JUDGED_ROWS = 1000
#: A volatility's logarithm is lowered by the first to silence it, and by the rest to tune it.
SILENCED, LOWERINGS = 25.0, (2.5, 5.0)
_MAGNITUDES = np.logspace(-15, 15, 121)

#: The log-likelihood and its score, from working points, paths and their timing.
Totals = Callable[[np.ndarray, np.ndarray, Timing], np.ndarray]


def may_cycle(spec: ModelSpec) -> bool:
    """Say whether some states feed back on each other, without which none can oscillate."""
    drifts = zip(spec.states, spec.dynamics.drift.texts, strict=True)
    try:
        TopologicalSorter({x: parse(text).names - {x} for x, text in drifts}).prepare()
    except CycleError:
        return True
    return False


class SpeedSearch:
    """A search of the filter's own likelihood over the speeds of the states, for one path."""

    def __init__(
        self, profile: EulerProfile, totals: Totals, path: np.ndarray, timing: Timing
    ) -> None:
        if timing.n > JUDGED_ROWS and not timing.firsts:
            path = np.ascontiguousarray(path[:, : JUDGED_ROWS + 1])
            timing = timing.part(slice(JUDGED_ROWS), JUDGED_ROWS, 1)
        self.spec, self.region, self.timing = profile.spec, profile.region, timing
        self._totals = lambda points: totals(points[None], path[None], timing)[0]
        self._entries = np.count_nonzero(~np.isnan(path[:, timing.lag :]))
        self._volatilities = [j for j in self.region.estimated if profile.is_logged(j)]
        noises = self.spec.parameters.with_role(Role.NOISE)
        self._noises = [j for j in noises if j in self.region.estimated]
        self._slowest, self._fastest = 1 / timing.each_step.sum(), math.pi / np.mean(timing.steps)

    def candidates(self, start: np.ndarray, best: np.ndarray) -> np.ndarray:
        """Give working points to climb from, given a first ``start`` and the ``best`` so far."""
        from scipy.stats import qmc

        start, best = self.spec.structure.coordinates.natural(np.array([start, best]))
        # Even a fit that has lost a state has measured the errors better than a stand-in does.
        start[self._noises] = np.fmax(start[self._noises], best[self._noises])
        rates = self._rates(start)
        count = min(POINTS_PER_RATE * max(len(rates), 1), MOST_POINTS)
        shares = qmc.Halton(len(start), seed=0).random(count).T
        spread, tuned = np.tile(start, (count, 1)), []
        for share, (j, (values, roots)) in zip(shares, rates.items(), strict=False):
            speeds = self._slowest * (self._fastest / self._slowest) ** share
            spread[:, j] = _giving(speeds, values, roots)
            if (abs(roots.imag) > np.maximum(abs(roots.real), self._slowest)).any():
                # A cycle's peak may be as narrow as one turn in the whole sample.
                turns = np.linspace(self._slowest, self._fastest, min(self.timing.n, JUDGED_ROWS))
                sweep = _varied(best, j, _giving(turns, values, roots))
                tuned.append(self._likeliest(self._working(sweep), PEAKS))
        points = np.vstack(
            [self._share_the_noise(np.vstack([self._working(spread), *tuned])), *tuned]
        )
        heights = self._heights(points)

        # The likeliest points may all lead to one maximum, so each band of each rate gives one.
        bands = [(BANDS * share).astype(int) for share in shares[: max(len(rates), 1)]]
        groups = [np.flatnonzero(of == band) for of in bands for band in range(BANDS)]
        groups += [np.arange(count, len(points))] if tuned else []
        chosen = np.unique([group[heights[group].argmax()] for group in groups])
        likeliest = self._likeliest(points[chosen], KEPT)
        return np.pad(likeliest, ((0, KEPT - len(likeliest)), (0, 0)), constant_values=np.nan)

    def _rates(self, params: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Find the parameters that set a speed, each with values and the eigenvalue that they give.

        A parameter may be a rate, or its root or its inverse, so its effect is measured.
        """
        grids, calm = {}, params.copy()
        for j in {*self.region.estimated} & {*self.spec.structure.in_drift}:
            grid = _grid(*self.spec.parameters.public_bounds[j])
            sizes = abs(self._slopes(_varied(params, j, grid))).sum(axis=(1, 2))
            if sizes.max() > (1 + 1e-6) * sizes.min():
                grids[j] = grid if sizes[0] < sizes[-1] else grid[::-1]
                calm[j] = grids[j][0]
        rates = {}
        for j, grid in sorted(grids.items()):
            roots = np.linalg.eigvals(self._slopes(_varied(calm, j, grid))) + 1e-300
            roots = roots[np.arange(len(grid)), abs(roots).argmax(axis=1)]
            if abs(roots).min() < self._fastest and self._slowest < abs(roots).max():
                # At the extremes, rounding gives eigenvalues that are out of order.
                is_rising = abs(roots) >= np.maximum.accumulate(abs(roots))
                rates[j] = grid[is_rising], roots[is_rising]
        return rates

    @np.errstate(all="ignore")
    def _slopes(self, params: np.ndarray) -> np.ndarray:
        """Give the matrix of the drift's slopes for each row of parameters, by complex steps."""
        spec, shape = self.spec, (len(params), len(self.spec.states))
        means = map(np.mean, self.timing.exogenous)
        values = dict(zip(spec.dynamics.exogenous, means, strict=True))
        values |= dict(zip(spec.states, 1j * np.eye(len(spec.states)), strict=True))
        texts = spec.dynamics.drift.texts
        rows = [np.imag(spec.structure.evaluate(a, params.T[..., None], values)) for a in texts]
        slopes = np.stack([np.broadcast_to(row, shape) for row in rows], axis=1)
        return np.nan_to_num(slopes, nan=1e100, posinf=1e100, neginf=-1e100)

    def _share_the_noise(self, points: np.ndarray) -> np.ndarray:
        """Let each source explain an equal share of the data, or less where that is likelier."""
        shared, sources = points.copy(), len(self._volatilities) + len(self._noises)
        for j in self._volatilities:
            alone = points.copy()
            alone[:, self._volatilities] = points[0, self._volatilities]
            alone[:, [k for k in self._volatilities if k != j]] -= SILENCED
            alone[:, self._noises] = 0
            # With one source, the score of its logarithm is the sum of squares less their number.
            # It is applied twice, since rounding may cut the first step short.
            for _ in range(2):
                ratios = np.nan_to_num(1 + self._totals(alone)[:, 1 + j] / self._entries, nan=1.0)
                alone[:, j] += np.log(np.maximum(ratios, 1e-12)) / 2
            shared[:, j] = alone[:, j] - math.log(sources) / 2

        versions = [shared]
        for j in self._volatilities if sources > 1 else ():
            versions += [shared - by * np.eye(points.shape[1])[j] for by in LOWERINGS]
        likeliest = np.argmax([self._heights(version) for version in versions], axis=0)
        return np.array(versions)[likeliest, np.arange(len(points))]

    def _working(self, params: np.ndarray) -> np.ndarray:
        return self.region.hold(self.spec.structure.coordinates.working(params))

    def _heights(self, points: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self._totals(points)[:, 0], nan=-np.inf)

    def _likeliest(self, points: np.ndarray, count: int) -> np.ndarray:
        return points[np.argsort(-self._heights(points), kind="stable")[:count]]


def _grid(low: float, high: float) -> np.ndarray:
    """Give values of every magnitude within the bounds."""
    if math.isfinite(high - low):
        return low + (high - low) * _MAGNITUDES / (1 + _MAGNITUDES)
    return high - _MAGNITUDES if math.isfinite(high) else max(low, 0) + _MAGNITUDES


def _giving(speeds: np.ndarray, values: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Interpolate the values of a parameter that give eigenvalues of these sizes."""
    return np.interp(speeds, abs(roots), values)


def _varied(params: np.ndarray, j: int, values: np.ndarray) -> np.ndarray:
    varied = np.tile(params, (len(values), 1))
    varied[:, j] = values
    return varied
