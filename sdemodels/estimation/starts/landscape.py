"""Short, cautious climbs from many points at once, which find the hills of a likelihood.

The compiled climb measures steps in standard errors. Where the data say little of a parameter, one
such step takes a volatility to zero or a rate to infinity, and nothing leads back from there. These
climbs change each positive parameter by a limited factor instead, as Levenberg and Marquardt would.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdemodels.estimation.curvature import Surface
from sdemodels.estimation.region import Region
from sdemodels.likelihood.likelihood import nudged

#: The first and the longest step, in logarithms of positive parameters.
FIRST_RADIUS, LONGEST_RADIUS = 1.5, 3.0
#: A parameter without bounds, whose size means nothing, counts so many standard errors as one step.
FREE_STRIDE = 30.0
#: A source of noise has faded once the log-likelihood's slope in its logarithm is below this.
FADED = 1e-3
#: A parameter has no effect if the information on its logarithm is below this.
IDLE = 1e-18
#: A height is real if it changes by less than this when the point is nudged.
ROUNDING = 2e-3
#: A first row whose log density is this far above every other row's is on a spike.
SPIKE = 2.0
#: The outer product of the scores is trusted unless a step shows less than this share of it.
OVERSTATED = 0.5
#: A rough climb, and a fine one, end when the next step promises less than this.
ROUGH, FINE = 1e-3, 1e-5


class Survey(NamedTuple):
    """Parameters, one set a row, with the log-likelihood, its score and their outer product."""

    params: np.ndarray
    heights: np.ndarray
    scores: np.ndarray
    opg: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Survey:
        return Survey(*(field[rows] for field in self))

    def put(self, rows: np.ndarray, others: Survey) -> None:
        for field, values in zip(self, others, strict=True):
            field[rows] = values

    def relative_errors(self, is_held: np.ndarray) -> np.ndarray:
        """Give the first point's standard errors as shares of its parameters, with some held."""
        sizes = np.where(is_held, 0.0, self.params[0])
        information, axes = np.linalg.eigh(self.opg[0] * np.outer(sizes, sizes))
        return np.where(is_held, 0.0, np.sqrt(axes**2 @ (1 / np.maximum(information, 1e-8))))

    def leaders(self, count: int) -> Survey:
        """Keep the highest points, but none within a standard error of a higher one."""
        kept: list[int] = []
        for row in np.argsort(-self.heights, kind="stable").tolist():
            gaps = self.params[kept] - self.params[row]
            distances = [np.vecdot(gaps, _times(self.opg[at], gaps)) for at in (kept, row)]
            if len(kept) < count and not (np.maximum(*distances) < 1).any():
                kept.append(row)
        return self.take(np.array(kept))


class Landscape(NamedTuple):
    """The log-likelihood of one path, as a function of the parameters themselves.

    Attributes
    ----------
    sources
        The free parameters that are sizes of a noise.
    lowest, highest
        The values between which each parameter is kept.
    units
        For a rate that may have either sign, the size below which it is as good as zero. Else NaN.
    is_fragile
        Whether rounding may make false peaks, so that each height must be confirmed.
    shuns_spikes
        Whether to discard each climb that ends where a first row is fitted almost exactly.
    held
        Free parameters that a climb leaves where they are.
    """

    surface: Surface
    region: Region
    sources: list[int]
    lowest: np.ndarray
    highest: np.ndarray
    units: np.ndarray
    is_fragile: bool = False
    shuns_spikes: bool = False
    held: tuple[int, ...] = ()

    @np.errstate(all="ignore")
    def survey(self, params: np.ndarray) -> Survey:
        """Measure each row of parameters. One without a true, finite height is infinitely low."""
        likelihood, path, timing = self.surface
        coordinates, (count, size) = likelihood.spec.structure.coordinates, params.shape
        found = Survey(
            params.copy(),
            np.full(count, -np.inf),
            np.zeros((count, size)),
            np.zeros((count, size, size)),
        )
        jacobians = coordinates.working_jacobian(params)
        jacobians[..., list(self.region.fixed)] = 0.0
        for row, point in enumerate(coordinates.working(params)):
            outputs = likelihood.working_rows(point, path, timing)
            height, scores = outputs[0].sum(), jacobians[row].T @ outputs[1:]
            if self.is_fragile:
                again = likelihood.working_rows(nudged(point), path, timing)[0].sum()
                height = height if abs(again - height) < ROUNDING + 1e-8 * abs(height) else np.nan
            if np.isfinite(height + (opg := scores @ scores.T).sum()):
                found.heights[row], found.scores[row], found.opg[row] = height, scores.sum(1), opg
        return found

    @np.errstate(all="ignore")
    def ascend(self, start: Survey, steps: int, tolerance: float = ROUGH) -> Survey:
        """Take at most so many steps uphill from each point."""
        here = start.take(np.arange(len(start.heights)))
        radii = np.where(np.isfinite(here.heights), FIRST_RADIUS, 0.0)
        # Fat tails make the scores' outer product overstate the curvature. Only a share may count.
        shares = np.ones(len(radii))
        for _ in range(steps):
            strides = self._strides(here)
            scores, opg = here.scores * strides, here.opg * strides[:, None] * strides[..., None]
            opg *= shares[:, None, None]
            moves = _within(radii, scores, opg)
            bends = np.vecdot(moves, _times(opg, moves)) / 2
            promised = np.vecdot(moves, scores) - bends
            if not len(rows := np.flatnonzero(promised > tolerance)):
                break
            trial = self.survey(self._moved(here.params, moves, strides)[rows])
            gained = trial.heights - here.heights[rows]
            here.put(rows[gained > 0], trial.take(gained > 0))
            lengths, delivered = np.linalg.norm(moves[rows], axis=1), gained / promised[rows]
            shown = shares[rows] * (1 + (promised[rows] - gained) / bends[rows])
            shares[rows] = np.where(shown < OVERSTATED, np.fmax(shown, shares[rows] / 4), 1.0)
            longer = np.minimum(2 * radii[rows], LONGEST_RADIUS)
            radii[rows] = np.select(
                [delivered > 0.5, delivered > 0.05], [longer, radii[rows]], lengths / 2.5
            )
        if self.shuns_spikes:
            points = self.surface.likelihood.spec.structure.coordinates.working(here.params)
            here.heights[[is_on_spike(self.surface, point) for point in points]] = -np.inf
        return here

    def faded(self, found: Survey) -> np.ndarray:
        """Mark the sources of noise that have all but gone, and that the data would rather lose."""
        slopes = found.scores * found.params
        information = found.opg.diagonal(0, 1, 2) * found.params**2
        is_source = np.isin(np.arange(slopes.shape[1]), self.sources)
        return is_source & (slopes <= 0) & (slopes > -FADED) & (information < FADED)

    def idle(self, found: Survey) -> np.ndarray:
        """Mark the parameters that have no effect, as the rate of a state without noise has not."""
        return found.opg.diagonal(0, 1, 2) * found.params**2 < IDLE

    def at_limits(self, found: Survey) -> np.ndarray:
        """Mark the parameters that press against the lowest or the highest of their values."""
        is_low = (found.params <= self.lowest) & (found.scores <= 0)
        return is_low | (found.params >= self.highest) & (found.scores >= 0)

    def _strides(self, found: Survey) -> np.ndarray:
        """Give the change in each parameter that counts as one step, or 0 if it should stay."""
        strides = FREE_STRIDE / np.sqrt(found.opg.diagonal(0, 1, 2))
        strides = np.where(np.isnan(self.units), strides, abs(found.params) + self.units)
        for j, bounds in enumerate(self.surface.likelihood.spec.parameters.public_bounds):
            if not bounds.is_line:
                strides[:, j] = bounds.from_xi(bounds.to_xi(found.params[:, j])).slope
        strides[self.faded(found) | self.at_limits(found) | ~np.isfinite(strides)] = 0.0
        strides[:, [*self.region.fixed, *self.held]] = 0.0
        return strides

    def _moved(self, params: np.ndarray, moves: np.ndarray, strides: np.ndarray) -> np.ndarray:
        moved = params + moves * strides
        for j, bounds in enumerate(self.surface.likelihood.spec.parameters.public_bounds):
            if not bounds.is_line:
                moved[:, j] = bounds.from_xi(bounds.to_xi(params[:, j]) + moves[:, j]).x
        return np.where(strides > 0, np.clip(moved, self.lowest, self.highest), params)


def is_on_spike(surface: Surface, point: np.ndarray) -> bool:
    """Say whether the log density of a first row is far above that of every other row.

    With a start that is known exactly, it can grow without limit as an error vanishes.
    """
    likelihood, path, timing = surface
    if not timing.counts_first:
        return False
    rows = likelihood.working_rows(point, path, timing)[0]
    return bool(rows[timing.leads].max() > np.delete(rows, timing.leads).max() + SPIKE)


def _within(radii: np.ndarray, scores: np.ndarray, opg: np.ndarray) -> np.ndarray:
    """Give the best step of each quadratic model that is no longer than its radius."""
    curvatures, axes = np.linalg.eigh(opg)
    slopes, curvatures = _times(axes.mT, scores), np.maximum(curvatures, 0.0)
    damping = np.full((len(radii), 1), 1e-9)
    # This is Newton's method on the reciprocal of the step's length, as in Moré and Sorensen.
    for _ in range(6):
        steps = slopes / (curvatures + damping)
        squares, falls = (steps**2).sum(axis=1), (steps**2 / (curvatures + damping)).sum(axis=1)
        damping[:, 0] += np.fmax((np.sqrt(squares) / radii - 1) * squares / falls, 0.0)
    return _times(axes, slopes / (curvatures + damping))


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.vecdot(matrices, vectors[..., None, :])
