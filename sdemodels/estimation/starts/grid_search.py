"""Starts for the parameters that least squares cannot give, from grids that suit any units."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from sdemodels.estimation.starts.breaks import PLACES, WIDTHS, placers
from sdemodels.estimation.starts.profile import EulerProfile
from sdemodels.estimation.starts.thresholds import (
    CHANCE,
    PEAKS,
    distinct_peaks,
    estimated_thresholds,
    is_at_fringe,
    levels_at,
    threshold_movers,
    threshold_shares,
    with_thresholds_at,
)
from sdemodels.sample import Timing

#: A search on a longer path looks at this many of its transitions.
SEARCH_ROWS = 2000
#: The lesser peaks that are kept as further starts. studies/optimum.py checks this number,
#: and the grids.
RUNNERS_UP = 3
MOST_FREQUENCIES = 2000
EXPONENTS = np.linspace(-1, 3, 9)
_MAGNITUDES = np.logspace(-14, 14, 57)
_FRACTIONS = (np.arange(24) + 0.5) / 24
#: A curve is tried up to so many ranges of the data away. Beyond that, rounding makes false peaks.
FARTHEST = 100.0
_NEIGHBOURS = np.array([-1, 0, 1])

Mover = Callable[[np.ndarray, np.ndarray], np.ndarray]


class GridSearch:
    """A search of the Euler likelihood, with the other parameters profiled out."""

    def __init__(self, profile: EulerProfile, paths: np.ndarray, timing: Timing) -> None:
        self._whole, self._each_path = timing, np.arange(len(paths))[:, None]
        # The parameters of breaks, with what moves them and the shares at which they are tried.
        self._breaks: dict[int, tuple[Mover, np.ndarray]] = {}
        for one in placers(profile, timing):
            if one.location is not None:
                self._breaks.setdefault(one.location, (one.at_shares, PLACES))
            if one.sharpener is not None:
                self._breaks.setdefault(one.sharpener, (one.at_width_shares, WIDTHS))
        if timing.n > SEARCH_ROWS:
            timing, paths = timing.select(paths, np.arange(SEARCH_ROWS) * timing.n // SEARCH_ROWS)
        self.profile, self.paths, self.timing = profile, paths, timing

    def candidates(self, first: np.ndarray) -> np.ndarray:
        """Find the best point for each path, and then lesser peaks, beginning from ``first``."""
        movers = threshold_movers(self.profile)
        if movers == self.profile.searched:
            return self._threshold_peaks(first)
        found = self._by_coordinates(first)
        return np.hstack([self._threshold_peaks(found[:, :1]), found]) if movers else found

    def _threshold_peaks(self, best: np.ndarray) -> np.ndarray:
        """Try the thresholds at all combinations of quantiles, and give the highest peaks."""
        profile = self.profile
        shares = threshold_shares(len(estimated_thresholds(profile)))
        trials = np.array(
            [
                with_thresholds_at(profile, point, levels_at(path[0], shares))
                for (point,), path in zip(best, self.paths, strict=True)
            ]
        )
        found = np.full((len(trials), PEAKS, trials.shape[-1]), np.nan)
        found[:, :1] = best
        for kept, points, heights in zip(found, trials, self._heights(trials), strict=True):
            peaks = distinct_peaks(heights, shares)
            kept[: len(peaks)] = points[peaks]
        return found

    def _by_coordinates(self, first: np.ndarray) -> np.ndarray:
        """Search along each parameter in turn, from the best of many scattered points."""
        searched = self.profile.searched
        best, scattered = first, first[:, :0]
        if len(searched) > 1:
            found = self.scatter()
            best, scattered = found[:, :1], found[:, 1:]
        for _ in range(min(len(searched), 3)):
            lesser = []
            for j in searched:
                peaks = self._peaks(j, best)
                best = peaks[:, :1]
                lesser.append(peaks[:, 1:])
        return np.concatenate([best, scattered, *lesser], axis=1)

    def scatter(self, kept: int = RUNNERS_UP) -> np.ndarray:
        """Find the best of many points, spread over all searched parameters at the data's scale.

        Searching one parameter at a time misses those that matter only together.
        """
        profile = self.profile
        choices = [self._choices(j) for j in profile.searched]
        sizes = [
            None if j in profile.cycles.periods or j in self._breaks else values.shape[1]
            for j, values in zip(profile.searched, choices, strict=True)
        ]
        shares, repeats = _distinct_shares(*sizes)
        points = np.tile(profile.plain_point, (len(self.paths), len(shares), 1))
        for j, values, share in zip(profile.searched, choices, shares.T, strict=True):
            points[..., j] = self.profile.working(
                j, values[:, (share * values.shape[1]).astype(int)]
            )
        for j, share in zip(profile.searched, shares.T, strict=True):
            if j in profile.cycles.periods:
                points[..., j] = self._phases(j, points, share)
        for j, (move, _) in self._breaks.items():
            points = move(points, shares[:, profile.searched.index(j)])
        order = repeats[np.argsort(-self._heights(points)[:, repeats], axis=1, kind="stable")]
        # The best point comes twice: once to be refined, and once as it is.
        best = points[self._each_path, order[:, [0, *range(kept)]]]
        return np.where(np.isnan(best), profile.plain_point, best)

    def _choices(self, j: int) -> np.ndarray:
        """Give each path's values of parameter j for scattering, with NaN for any out of bounds."""
        profile, (low, high) = self.profile, self.profile.bounds(j)
        plain = profile.plain_point[None]
        if j in self._breaks:  # Only the sign matters, as the break is then moved.
            return np.array([[-1.0, 1.0] if low < 0 < high else [profile.bounds(j).interior]])
        if j in profile.exponents or j in profile.cycles.frequencies or math.isfinite(low + high):
            values = np.tile(self._grid(j, plain), (len(self.paths), 1))
        else:
            powers = self.paths[:, 0].std(axis=-1, keepdims=True) ** np.arange(-2, 3)
            sizes = (powers[..., None] * [0.2, 2]).reshape(len(powers), -1)
            levels = profile.places(j, plain, self._levels[:, ::2])
            values = np.hstack([sizes, levels] if low >= 0 else [sizes, -sizes, levels, levels])
        return np.where((low < values) & (values < high), values, np.nan)

    @cached_property
    def _levels(self) -> np.ndarray:
        """The quantiles of each path's first state, in a tenth of the time of ``np.quantile``."""
        ordered = np.sort(self.paths[:, 0], axis=-1)
        places = _FRACTIONS * (ordered.shape[1] - 1)
        below = places.astype(int)
        lower, upper = ordered[:, below], ordered[:, below + 1]
        return lower + (places - below) * (upper - lower)

    def _heights(self, points: np.ndarray) -> np.ndarray:
        heights = self.profile.solve(points, self.paths, self.timing).heights
        if self.profile.spec.structure.thresholds:
            heights -= CHANCE * is_at_fringe(self.profile, points, self.paths)
        heights[~np.isfinite(heights)] = -np.inf
        return heights

    def _scan(self, j: int, best: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move parameter j of the ``best`` points over a grid. Give those with their heights."""
        points = best.repeat(grid.shape[-1], axis=1)
        if j in self._breaks:
            points = self._breaks[j][0](points, grid)
        else:
            points[..., j] = self.profile.working(j, grid)
        return points, self._heights(points)

    def _peaks(self, j: int, best: np.ndarray) -> np.ndarray:
        """Find the highest peaks of the profile likelihood along parameter j."""
        rows, is_phase = self._each_path, j in self.profile.cycles.periods
        grid = self._phases(j, best, _FRACTIONS) if is_phase else self._grid(j, best[:, 0])
        points, heights = self._scan(j, best, grid)
        top, last = heights.argmax(axis=1)[:, None], grid.shape[-1] - 1
        if not self.profile.may_be_multimodal:
            # The profile is concave, so a parabola through the top three points finds its peak.
            top = np.minimum(np.maximum(top, 1), last - 1)
            left, middle, right = heights[rows, top + _NEIGHBOURS].T
            with np.errstate(all="ignore"):
                vertex = (right - left) / (4 * middle - 2 * left - 2 * right)
            points = points[rows, top]
            points[:, 0, j] += np.fmax(np.fmin(vertex, 1), -1) * (grid[1] - grid[0])
            return points

        # A finer grid around the highest point joins the first.
        around = np.maximum(top - 1, 0), np.minimum(top + 1, last)
        low, high = (grid[k] if grid.ndim == 1 else grid[rows, k] for k in around)
        closer, closer_heights = self._scan(j, best, low + (high - low) * _FRACTIONS)
        points = np.concatenate([points, closer], axis=1)
        order = points[..., j].argsort(axis=1)
        heights = np.concatenate([heights, closer_heights], axis=1)[rows, order]

        peaks = heights.copy()
        is_rising = heights[:, 1:] > heights[:, :-1]
        peaks[:, 1:][~is_rising] = peaks[:, :-1][is_rising] = -np.inf
        highest = (-peaks).argsort(axis=1, kind="stable")[:, : 1 + RUNNERS_UP]
        found = points[rows, order[rows, highest]]
        found[:, 1:][np.isinf(peaks[rows, highest[:, 1:]])] = np.nan
        return found

    def _phases(self, j: int, points: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Give the values at these shares of the one turn that is nearest to zero, in bounds."""
        structure, (low, high) = self.profile.spec.structure, self.profile.bounds(j)
        params = np.moveaxis(structure.coordinates.natural(self.profile.region.hold(points)), -1, 0)
        period = structure.evaluate(self.profile.cycles.periods[j], params)
        width = np.minimum(abs(period), high - low) * np.ones(points.shape[:2])
        return np.clip(-width / 2, low, high - width) + width * shares

    def _frequencies(self, j: int) -> np.ndarray:
        """Give values from a quarter of a turn in the sample up to half a turn in a step."""
        factor, power = self.profile.cycles.frequencies[j]
        rows, span = self._whole.n, float(self._whole.each_step.sum())
        quarters = np.arange(1, 2 * rows)
        if len(quarters) > MOST_FREQUENCIES:
            quarters = np.unique(np.geomspace(1, 2 * rows, MOST_FREQUENCIES).round())
        return np.sort((quarters * math.pi / 2 / span / factor) ** (1 / power))

    def _grid(self, j: int, best: np.ndarray) -> np.ndarray:
        """Give each path's values to try for one parameter, or the shares for that of a break."""
        low, high = self.profile.bounds(j)
        if j in self._breaks:
            return self._breaks[j][1]
        if j in self.profile.cycles.frequencies:
            grid = self._frequencies(j)
            if len(grid := grid[(low < grid) & (grid < high)]) > len(_FRACTIONS):
                return grid
        if j in self.profile.exponents:
            grid = EXPONENTS[(low < EXPONENTS) & (high > EXPONENTS)]
            if len(grid) > 2:
                return grid
            if math.isinf(low + high):
                return (low if math.isfinite(low) else high - 4) + 4 * _FRACTIONS
        if math.isfinite(low) and math.isfinite(high):
            return low + (high - low) * _FRACTIONS
        edge = low if math.isfinite(low) else high if math.isfinite(high) else 0.0
        grid = edge + np.concatenate([-_MAGNITUDES, _MAGNITUDES])
        grid = grid[(low < grid) & (grid < high)]
        # The parameter may be a location, such as a threshold, far from zero.
        levels = self.profile.places(j, best, self._levels[:, 1::3])
        grids = grid[None].repeat(len(levels), axis=0)
        if j in self.profile.spec.structure.locations:
            middle, reach = levels[:, [3]], FARTHEST * np.ptp(levels, axis=1, keepdims=True)
            grids = np.where(reach > 0, grids.clip(middle - reach, middle + reach), grids)
        values = np.concatenate([grids, levels], axis=1)
        return np.sort(np.where((low < values) & (values < high), values, grid[0]))


@lru_cache(maxsize=64)
def _distinct_shares(*sizes: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Spread points over the unit cube, for parameters with so many values, or None for any.

    Many of them pick the same values. Give those that differ, and for every point its place among
    them.
    """
    from scipy.stats import qmc

    shares = qmc.Halton(len(sizes), scramble=False).random(200 * len(sizes))
    picks = [np.floor(s * size) if size else s for s, size in zip(shares.T, sizes, strict=True)]
    _, firsts, repeats = np.unique(picks, axis=1, return_index=True, return_inverse=True)
    return shares[firsts], repeats.ravel()
