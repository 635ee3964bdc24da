"""Automatic start values, from the Euler likelihood.

Given the other parameters, those that enter the drift linearly follow by weighted least squares,
and a volatility from the residuals. The others are left to ``search``.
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
from sdemodels.estimation.search import EXPONENTS, Search
from sdemodels.kernels import sym

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE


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
            points = Search(self, paths, timing).candidates(points)
        if self.rescaled:
            points = self.profile(points, paths, timing)[0][..., :-2]
        return self.profile(points, paths, timing)

    def inland(self, paths: np.ndarray) -> np.ndarray:
        """The paths, kept a little way from the edges of the support.

        Euler's variance vanishes there, so that one row can decide its estimates.
        """
        low, high = np.array(self.equation.support).T[..., None]
        mean = paths.mean(axis=-1, keepdims=True)
        return np.clip(paths, 0.98 * low + 0.02 * mean, 0.98 * high + 0.02 * mean)

    def others(self, best: np.ndarray, paths: np.ndarray, timing: Timing) -> np.ndarray:
        """More starts, for paths whose ``best`` points may be only local maxima.

        One has a weaker drift. The rest differ in an exponent, since a few rows near zero can
        decide Euler's choice of it, and put cliffs between the maxima.
        """
        best = np.where(np.isnan(best), self.first[0], best)[:, None]
        points = [best]
        for j in self.exponents:
            grid = np.tile([*EXPONENTS + 0.05, -0.1, 0.35, 0.4, 0.45, 0.5, 0.9], (len(best), 1))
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

    def bounds(self, j: int) -> tuple[float, float]:
        tied = self.form.coordinates[j][0] in ("product", "ratio", "scaled")
        return (-math.inf, math.inf) if tied else self.equation.bounds[j]

    def _inside(self, j: int) -> float:
        """A working value within the bounds, and not at zero, where a factor hides its partners."""
        low, high = self.bounds(j)
        value = 1.0 if low < 1 < high else interior(low, high)
        return math.log(value) if self.form.coordinates[j][0] == "log" else value


starts_for = lru_cache(maxsize=256)(Starts)
