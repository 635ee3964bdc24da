"""Starts for the parameters that least squares cannot give, from grids that suit any units."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from sdemodels.equation import Timing
from sdemodels.estimation.survey import HEIGHT

if TYPE_CHECKING:
    from sdemodels.estimation.starts import Starts

#: A search on a longer path looks at this many of its transitions.
SEARCH_ROWS = 2000
RUNNERS_UP = 3
_MAGNITUDES = np.logspace(-14, 14, 57)
EXPONENTS = np.linspace(-1, 3, 9)
_FRACTIONS = (np.arange(24) + 0.5) / 24


class Search:
    """A search of the Euler likelihood, with the other parameters profiled out."""

    def __init__(self, starts: Starts, paths: np.ndarray, timing: Timing) -> None:
        if timing.n > SEARCH_ROWS:
            timing, paths = timing.select(paths, np.arange(SEARCH_ROWS) * timing.n // SEARCH_ROWS)
        self.starts, self.form, self.paths, self.timing = starts, starts.form, paths, timing

    def candidates(self, first: np.ndarray) -> np.ndarray:
        """For each path: the best point, and then lesser peaks."""
        searched = self.starts.searched
        found = np.split(self._scatter(), [1], axis=1) if len(searched) > 1 else [first]
        kept = len(found)
        for _ in range(min(len(searched), 3)):
            del found[kept:]
            for j in searched:
                peaks = self._peaks(j, found[0])
                found[0] = peaks[:, :1]
                found.append(peaks[:, 1:])
        return np.concatenate(found, axis=1)

    def _heights(self, points: np.ndarray) -> np.ndarray:
        heights = self.starts.profile(points, self.paths, self.timing)[1][..., HEIGHT]
        return np.where(np.isfinite(heights), heights, -np.inf)

    def _working(self, j: int, values: np.ndarray) -> np.ndarray:
        return np.log(values) if self.form.coordinates[j][0] == "log" else values

    def _scatter(self) -> np.ndarray:
        """The best of many points spread over all searched parameters, at the data's own scale.

        Searching one parameter at a time misses those that matter only together.
        """
        from scipy.stats import qmc

        shares = qmc.Halton(len(self.starts.searched), scramble=False).random(
            200 * len(self.starts.searched)
        )
        points = np.tile(self.starts.first, (len(self.paths), len(shares), 1))
        spread = self.paths[:, 0].std(axis=-1, keepdims=True) ** np.arange(-2, 3)
        spread = np.kron(spread, [0.2, 2])
        levels = np.quantile(self.paths[:, 0], _FRACTIONS[::2], axis=-1).T
        for j, share in zip(self.starts.searched, shares.T, strict=True):
            low, high = self.starts.bounds(j)
            values = np.hstack([spread, levels] if low >= 0 else [spread, -spread, levels, levels])
            if j in self.starts.exponents or math.isfinite(low + high):
                values = np.tile(self._grid(j), (len(self.paths), 1))
            values = values[:, (share * values.shape[1]).astype(int)]
            values = np.where((low < values) & (values < high), values, np.nan)
            points[..., j] = self._working(j, values)
        heights = self._heights(points)
        best = np.argsort(-heights, axis=1, kind="stable")[:, [0, *range(RUNNERS_UP)], None]
        best = np.take_along_axis(points, best, axis=1)
        return np.where(np.isnan(best), self.starts.first, best)

    def _peaks(self, j: int, best: np.ndarray) -> np.ndarray:
        """The highest peaks of the profile likelihood along parameter j."""

        def scan(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            points = np.repeat(best, grid.shape[-1], axis=1)
            points[..., j] = self._working(j, grid)
            return points, self._heights(points)

        rows = np.arange(len(self.paths))[:, None]
        grid = self._grid(j)
        points, heights = scan(grid)
        if not self.starts.multimodal:
            # The profile is concave, so a parabola through the top three points finds its peak.
            top = np.clip(heights.argmax(axis=1)[:, None], 1, len(grid) - 2)
            left, middle, right = (heights[rows, top + k] for k in (-1, 0, 1))
            with np.errstate(all="ignore"):
                shift = np.fmax(
                    np.fmin((right - left) / (4 * middle - 2 * left - 2 * right), 1), -1
                )
            points = points[rows, top]
            points[..., j] += shift * (grid[1] - grid[0])
            return points

        around = np.clip(heights.argmax(axis=1)[:, None] + [-1, 1], 0, grid.shape[-1] - 1)
        ends = np.broadcast_to(grid, heights.shape)[rows, around]
        closer, closer_heights = scan(ends[:, :1] + np.diff(ends) * _FRACTIONS)
        points, heights = np.hstack([points, closer]), np.hstack([heights, closer_heights])
        order = np.argsort(points[..., j], axis=1)
        points, heights = points[rows, order], heights[rows, order]

        padded = np.pad(heights, ((0, 0), (1, 1)), constant_values=-np.inf)
        peaks = np.where((heights > padded[:, :-2]) & (heights >= padded[:, 2:]), heights, -np.inf)
        top = np.argsort(-peaks, axis=1, kind="stable")[:, : 1 + RUNNERS_UP]
        found = points[rows, top]
        found[:, 1:][np.isinf(peaks[rows, top[:, 1:]])] = np.nan
        return found

    def _grid(self, j: int) -> np.ndarray:
        low, high = self.starts.bounds(j)
        if j in self.form.exponents:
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
        levels = np.quantile(self.paths[:, 0], _FRACTIONS[1::3], axis=-1).T
        levels = np.where((low < levels) & (levels < high), levels, grid[0])
        return np.sort(np.hstack([np.tile(grid, (len(self.paths), 1)), levels]))
