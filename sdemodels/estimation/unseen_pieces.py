"""Drifts with a kink that no observation passes, such as k * (m - x) + c * abs(x) on positive data.

The data show only the piece on their own side. A numerical likelihood also feels the other piece,
through the paths that stray there between rows, but so faintly that a climb would follow it until
the scheme fails. So that direction is searched apart and then held, and the fit reports it as not
identified.
"""

import numpy as np

from sdemodels.estimation.restarts import Climber
from sdemodels.estimation.starts.profile import Starts
from sdemodels.estimation.starts.thresholds import estimated_thresholds
from sdemodels.optimiser.vectors import REDUNDANT
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec

#: The moves that are tried, as multiples of the standard errors that the parameters have alone.
MOVES = np.array([0.0, *np.outer(4.0 ** np.arange(1, 9), [1, -1]).ravel()])
#: A longer move must gain this much log-likelihood over a shorter one.
WORTHWHILE = 0.004


def hold_unseen_pieces(
    climber: Climber, starts: Starts, paths: np.ndarray, timing: Timing
) -> tuple[Climber, Starts]:
    """Give a climber that holds one parameter for each direction that one path does not show."""
    profile = climber.profile
    has_fixed_kink = profile.spec.structure.has_kinks and not estimated_thresholds(profile)
    if not (has_fixed_kink and climber.likelihood.resolution and climber.settings.maxiter):
        return climber, starts
    return with_best_unseen_pieces(climber, starts, paths, timing, paths[0])


def with_best_unseen_pieces(
    climber: Climber, starts: Starts, paths: np.ndarray, timing: Timing, seen: np.ndarray
) -> tuple[Climber, Starts]:
    """Move the first start along each direction that the ``seen`` path hides, and hold those."""
    likelihood, spec, region = climber.likelihood, climber.profile.spec, climber.profile.region
    linear = [
        j for j in region.estimated if j in {*spec.structure.linear} & {*spec.structure.in_drift}
    ]
    is_one_series = len(paths) == len(spec.states) == 1 and spec.observation.is_direct
    if not (linear and is_one_series and np.isfinite(starts.points[0, 0]).all()):
        return climber, starts

    point, held = starts.points[0, 0], []
    directions = region.free[[region.estimated.index(j) for j in linear]]
    effects = _effects_on_drift(spec, point, directions, seen, timing)
    lengths = np.linalg.norm(effects, axis=1)
    lengths[lengths == 0] = max(lengths.max(), 1.0)
    axes, sizes, _ = np.linalg.svd(effects / lengths[:, None], full_matrices=False)
    for axis in axes[:, sizes**2 < REDUNDANT].T:
        held.append(next(linear[i] for i in np.argsort(-abs(axis)) if linear[i] not in held))
        if likelihood.approx.is_exact:  # What a quasi-likelihood gains there is its own error.
            point = _along(climber, point, axis / lengths @ directions, paths, timing)
            starts = starts._replace(points=point[None, None])
    return climber._replace(held=(*climber.held, *held)), starts


def _effects_on_drift(
    spec: ModelSpec, point: np.ndarray, directions: np.ndarray, path: np.ndarray, timing: Timing
) -> np.ndarray:
    """Give how far each direction moves each transition's mean, in standard deviations."""
    structure = spec.structure
    values = dict(zip(spec.dynamics.exogenous, timing.exogenous, strict=True))
    values[spec.states[0]] = path[0, : timing.n]
    # A rate of exactly zero would leave its level undefined.
    base = np.where(point == 0, 1.0, point)
    params = structure.coordinates.natural(base + np.vstack([0 * base, directions * base / 2])).T
    drifts = structure.evaluate(spec.dynamics.drift.texts[0], params[..., None], values)
    loadings = (
        structure.evaluate(t, params[:, 0], values) for t in spec.dynamics.diffusion.rows[0]
    )
    changes = (drifts[1:] - drifts[0]) / (directions @ base / 2)[:, None]
    return np.nan_to_num(changes * np.sqrt(timing.each_step / sum(b**2 for b in loadings)))


def _along(
    climber: Climber, point: np.ndarray, direction: np.ndarray, paths: np.ndarray, timing: Timing
) -> np.ndarray:
    """Give the nearest point along a direction that is about as high as any."""
    normals, floors = climber.profile.region.constraints
    points = point + MOVES[:, None] * direction
    points = points[(MOVES == 0) | (points @ normals.T >= floors).all(axis=1)]
    heights = climber.likelihood.totals(points[None], paths, timing, gradient=False)[0, :, 0]
    heights = np.nan_to_num(heights, nan=-np.inf)
    return points[np.argmax(heights >= heights.max() - WORTHWHILE)]
