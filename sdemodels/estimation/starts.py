"""Automatic start values, from the Euler likelihood.

Given the other parameters, those that enter the drift linearly follow by weighted least squares,
and a volatility from the residuals. The others are searched on grids that are wide enough for data
in any units.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from sdemodels.equation import Equation, Timing, form_of, transition_kernel
from sdemodels.equation.equation import interior
from sdemodels.estimation import survey
from sdemodels.estimation.proxies import completions, thinned
from sdemodels.estimation.region import Region
from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE

#: A search on a longer path looks at this many of its transitions.
SEARCH_ROWS = 2000
RUNNERS_UP = 3
_MAGNITUDES = np.logspace(-14, 14, 57)
_EXPONENTS = np.linspace(-1, 3, 9)
_FRACTIONS = (np.arange(24) + 0.5) / 24


def _survey(sde: SDE, state: int) -> list[Expr]:
    """The outputs that ``survey.profile`` reads, for one state on its own."""
    form, dt, x, c = form_of(sde.equation), sde.dt, sde.starts[state], sde.covariance[state, state]
    drift = sde.drifts[state].xreplace(sde.substitutions)
    variance = sym.step("variance", c * dt if c != 0 else dt)
    weight = sym.step("weight", 1 / sym.sqrt(variance))
    stiffness, steepness = -dt * drift.diff(x), c.diff(x) / 2
    if form.exponents and math.isfinite(low := sde.equation.support[state][0]):
        # An exponent of zero must not hide how near the boundary the path comes.
        steepness = abs(steepness) + c / (x - low) / 4
    return [
        sym.log(variance) / 2,
        (sde.ends[state] - x - drift * dt) * weight,
        *(drift.diff(sde.working[j]) * dt * weight for j in form.linear),
        sym.step("roughness", steepness * dt * weight) ** 8,
        stiffness,
        *(stiffness.diff(symbol) for symbol in sde.working),
    ]


class Starts:
    """Finds starts for one equation and one choice of fixed parameters."""

    def __init__(self, equation: Equation, region: Region) -> None:
        self.equation, self.region, self.form = equation, region, form_of(equation)
        form, size = self.form, len(equation.names)
        free = [[pair for pair in row if pair[0] not in region.fixed] for row in form.scales]
        scales = [row[0] if row else (-1, 0.0) for row in free]
        self.scales = [(j, degree, form.coordinates[j][0] == "log") for j, degree in scales]
        self.rescaled = any(j in form.in_drift for j, _ in scales)
        # A covariate's effect starts at none, and a correlation in the middle of its range.
        self.neutral = [j for j, symbol in enumerate(equation.symbols) if symbol.startswith("_b")]
        skipped = {*form.linear, *(j for j, _ in scales), *self.neutral}
        if len(equation.states) > 1:
            skipped |= {j for j, ends in enumerate(equation.bounds) if math.isfinite(sum(ends))}
        moves = region.free[[i for i, j in enumerate(region.estimated) if j in form.linear]]
        self.moves = np.hstack([np.zeros((len(moves), 1)), moves[:, form.linear], moves])
        self.searched = [i for i in region.estimated if i not in skipped]
        self.multimodal = len(self.searched) > 1 or any(
            i in form.in_drift or i not in form.exponents for i in self.searched
        )
        self.exponents = [i for i in self.searched if i in form.exponents]
        first = [0.0 if i in form.linear + self.neutral else self._inside(i) for i in range(size)]
        self.first = np.array([[first]])

    def find(self, paths: np.ndarray, timing: Timing) -> tuple[np.ndarray, np.ndarray]:
        """Starts for each path, the best first, and their surveys."""
        if not self.equation.uncertain:
            return self._find(paths, timing)
        found, params = [], self.form.natural(self.region.hold(self.first[0, 0]))
        for filled, noise in completions(self.equation, np.nan_to_num(params), paths, timing):
            starts, surveys = self._find(filled, timing)
            starts[..., -2 - noise.shape[1] : -2] = noise[:, None]
            self._reflect(starts[..., :-2])
            starts[..., :-2], surveys[..., survey.DOUBT] = self.region.hold(starts[..., :-2]), 0
            found.append((starts, surveys))
        return np.hstack([f[0] for f in found]), np.hstack([f[1] for f in found])

    def _reflect(self, points: np.ndarray) -> None:
        """Mirror points into the region. On its edge, a filter may have no stationary law."""
        for row, floor in zip(self.form.rows, self.form.floors, strict=True):
            points += 2 * np.maximum(floor - points @ row, 0)[..., None] * row / (row @ row)

    def _find(self, paths: np.ndarray, timing: Timing) -> tuple[np.ndarray, np.ndarray]:
        points = self.first.repeat(len(paths), axis=0)
        if self.searched:
            some, pairs, candidates = timing, paths, [points]
            if timing.n > SEARCH_ROWS:
                some, pairs = timing.select(paths, np.arange(SEARCH_ROWS) * timing.n // SEARCH_ROWS)
            if len(self.searched) > 1:
                candidates = np.split(self._scatter(pairs, some), [1], axis=1)
            kept = len(candidates)
            for _ in range(min(len(self.searched), 3)):
                del candidates[kept:]
                for j in self.searched:
                    peaks = self._search(j, candidates[0], pairs, some)
                    candidates[0] = peaks[:, :1]
                    candidates.append(peaks[:, 1:])
            points = np.concatenate(candidates, axis=1)
        if self.rescaled:
            points = self.profile(points, paths, timing)[0][..., :-2]
        return self.profile(points, paths, timing)

    def others(self, best: np.ndarray, paths: np.ndarray, timing: Timing) -> np.ndarray:
        """More starts, for paths whose ``best`` points may be only local maxima.

        One has a weaker drift. The rest differ in an exponent, since a few rows near zero can
        decide Euler's choice of it, and put cliffs between the maxima.
        """
        best = np.where(np.isnan(best), self.first[0], best)[:, None]
        points = [best]
        for j in self.exponents:
            grid = np.tile([*_EXPONENTS + 0.05, -0.1, 0.35, 0.4, 0.45, 0.5, 0.9], (len(best), 1))
            values = np.hstack([grid, -best[..., j], best[..., j] + [-0.1, 0.1]])
            points.append(best.repeat(values.shape[1], axis=1))
            points[-1][..., j] = values
        starts = self.profile(np.hstack(points), paths, timing)[0]
        starts[:, 0, self.form.linear] /= 4
        starts[:, 0, :-2] = self.region.hold(starts[:, 0, :-2])
        return starts

    def profile(
        self, points: np.ndarray, paths: np.ndarray, timing: Timing
    ) -> tuple[np.ndarray, np.ndarray]:
        """Kernel arguments with the least-squares parameters filled in, and a survey of each."""
        equation, width = self.equation, self.moves.shape[1]
        arguments = timing.arguments(self.region.hold(points))
        surveys = np.empty((len(self.scales), *points.shape[:2], points.shape[2] + 3))
        for state, scale in enumerate(self.scales):
            some, pairs = (
                (timing, paths)
                if state in equation.columns and state not in equation.gaps
                else thinned(paths, timing)
            )
            kernel = transition_kernel(_survey, equation, some.regular, state)
            work = np.empty((3, width, width)), np.empty(kernel.width)
            job = kernel.address, pairs, some.inputs, some.lag, kernel.buffer()
            survey.profile(*job, arguments, self.moves, *scale, *work, surveys[state])
            if state:
                surveys[0, ..., survey.HEIGHT :] += surveys[state, ..., survey.HEIGHT :]
        return arguments, surveys[0]

    def _scatter(self, paths: np.ndarray, timing: Timing) -> np.ndarray:
        """The best of many points spread over all searched parameters, at the data's own scale.

        Searching one parameter at a time misses those that matter only together.
        """
        from scipy.stats import qmc

        shares = qmc.Halton(len(self.searched), scramble=False).random(200 * len(self.searched))
        points = np.tile(self.first, (len(paths), len(shares), 1))
        spread = paths[:, 0].std(axis=-1, keepdims=True) ** np.arange(-2, 3).repeat(2) * (
            [0.2, 2] * 5
        )
        levels = np.quantile(paths[:, 0], _FRACTIONS[::2], axis=-1).T
        for j, share in zip(self.searched, shares.T, strict=True):
            low, high = self._bounds(j)
            values = np.hstack([spread, levels] if low >= 0 else [spread, -spread, levels, levels])
            if j in self.exponents or math.isfinite(low + high):
                values = np.tile(self._grid(j, paths), (len(paths), 1))
            values = values[:, (share * values.shape[1]).astype(int)]
            values = np.where((low < values) & (values < high), values, np.nan)
            points[..., j] = np.log(values) if self.form.coordinates[j][0] == "log" else values
        heights = np.nan_to_num(
            self.profile(points, paths, timing)[1][..., survey.HEIGHT], nan=-np.inf
        )
        best = np.argsort(-heights, axis=1, kind="stable")[:, [0, *range(RUNNERS_UP)], None]
        best = np.take_along_axis(points, best, axis=1)
        return np.where(np.isnan(best), self.first, best)

    def _search(self, j: int, best: np.ndarray, paths: np.ndarray, timing: Timing) -> np.ndarray:
        """The highest peaks of the profile likelihood along parameter j."""

        def scan(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            points = np.repeat(best, grid.shape[-1], axis=1)
            points[..., j] = np.log(grid) if self.form.coordinates[j][0] == "log" else grid
            heights = self.profile(points, paths, timing)[1][..., survey.HEIGHT]
            return points, np.where(np.isfinite(heights), heights, -np.inf)

        rows = np.arange(len(paths))[:, None]
        grid = self._grid(j, paths)
        points, heights = scan(grid)
        if not self.multimodal:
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

    def _grid(self, j: int, paths: np.ndarray) -> np.ndarray:
        low, high = self._bounds(j)
        if j in self.form.exponents:
            grid = _EXPONENTS[(low < _EXPONENTS) & (high > _EXPONENTS)]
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
        levels = np.quantile(paths[:, 0], _FRACTIONS[1::3], axis=-1).T
        levels = np.where((low < levels) & (levels < high), levels, grid[0])
        return np.sort(np.hstack([np.tile(grid, (len(paths), 1)), levels]))

    def _bounds(self, j: int) -> tuple[float, float]:
        tied = self.form.coordinates[j][0] in ("product", "ratio", "scaled")
        return (-math.inf, math.inf) if tied else self.equation.bounds[j]

    def _inside(self, j: int) -> float:
        """A working value within the bounds, and not at zero, where a factor hides its partners."""
        low, high = self._bounds(j)
        value = 1.0 if low < 1 < high else interior(low, high)
        return math.log(value) if self.form.coordinates[j][0] == "log" else value


starts_for = lru_cache(maxsize=256)(Starts)
