"""Where to try thresholds: at quantiles of the data, which makes the starts free of its units.

A threshold that only the few most extreme values pass is at the *fringe*. A coefficient without
limit can fit those few, so the likelihood has chance peaks there. As in threshold regression, the
search discounts them.
"""

from functools import cache
from itertools import product

import numpy as np

from sdemodels.estimation.starts.profile import EulerProfile
from sdemodels.specification.text import parse

#: The share of the values, at either end, that is the fringe.
FRINGE = 0.05
#: The fringe reaches this share of the range beyond the data, where a steep drift acts as a wall.
HAIR = 0.02
#: A peak that is higher than the others by more than this is no chance.
CHANCE = 5.0
#: The trials of three or more thresholds, and the peaks that are kept as starts.
MOST_TRIALS, PEAKS = 600, 5
#: Two trials are beside each other if no threshold differs by this share of the data.
BESIDE = 0.06


def estimated_thresholds(profile: EulerProfile) -> list[str]:
    """List the expressions that change sign at a kink whose place is to be estimated."""
    spec = profile.spec
    if not spec.structure.thresholds or 0 not in spec.observation.states:
        return []
    estimated = {spec.parameters.symbols[j] for j in profile.region.estimated}
    return [text for text in spec.structure.thresholds if parse(text).names & estimated]


def is_at_fringe(profile: EulerProfile, points: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Mark each path's points at which a threshold has some values beyond it, but few."""
    is_marked = np.zeros(points.shape[:2], dtype=bool)
    for is_alike in _on_the_side_of_the_bulk(profile, points, paths):
        is_marked |= is_alike[..., 1:-1].all(axis=-1) & ~is_alike.all(axis=-1)
    return is_marked


def is_outside(profile: EulerProfile, points: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Mark each path's points at which a threshold has no values beyond it."""
    is_marked = np.zeros(points.shape[:2], dtype=bool)
    for is_alike in _on_the_side_of_the_bulk(profile, points, paths):
        is_marked |= is_alike.all(axis=-1)
    return is_marked


@np.errstate(all="ignore")
def _on_the_side_of_the_bulk(
    profile: EulerProfile, points: np.ndarray, paths: np.ndarray
) -> list[np.ndarray]:
    """Say for each threshold which levels, from one extreme to the other, share a side of it."""
    if not (texts := estimated_thresholds(profile)):
        return []
    spec = profile.spec
    natural = spec.structure.coordinates.natural(profile.region.hold(points))
    params, shares = np.moveaxis(natural, -1, 0)[..., None], np.linspace(FRINGE, 1 - FRINGE, 20)
    levels = np.nanquantile(paths[:, 0], [0, *shares, 1], axis=-1).T
    levels[:, [0, -1]] += (levels[:, -1:] - levels[:, :1]) * [-HAIR, HAIR]
    state = {spec.states[0]: levels[:, None]}
    sides = (spec.structure.evaluate(text, params, state) > 0 for text in texts)
    return [is_above == is_above[..., 1:2] for is_above in sides]


def threshold_movers(profile: EulerProfile) -> list[int]:
    """List the searched parameters that say where an estimated threshold lies."""
    spec = profile.spec
    names = {name for text in estimated_thresholds(profile) for name in parse(text).names}
    movers = [j for j in profile.searched if j in spec.structure.locations]
    return [j for j in movers if spec.parameters.symbols[j] in names]


@cache
def threshold_shares(count: int) -> np.ndarray:
    """Give rows of quantiles at which so many thresholds are tried together."""
    if count > 2:
        return np.random.default_rng(0).random((MOST_TRIALS, count))
    shares = np.linspace(0, 1, 41 if count == 1 else 21)
    return np.array(list(product(shares, repeat=count)))


def levels_at(series: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Give the quantiles of a series. Those at 0 and 1 lie well outside it, beyond the fringe."""
    outward = (shares == 1).astype(float) - (shares == 0)
    return np.nanquantile(series, shares) + outward * (np.nanmax(series) - np.nanmin(series)) / 4


@np.errstate(all="ignore")
def with_thresholds_at(profile: EulerProfile, point: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Give a copy of a point for each row of ``levels``, with its thresholds as near as can be.

    A copy that would be out of bounds is NaN.
    """
    spec, movers, texts = profile.spec, threshold_movers(profile), estimated_thresholds(profile)
    base = spec.structure.coordinates.natural(profile.region.hold(point))
    # The thresholds are linear in their movers, so values of 0 and 1 give the equations to solve.
    trials = np.tile(base, (1 + len(movers), 1))
    trials[:, movers] = np.eye(1 + len(movers), len(movers), -1)
    gaps = np.stack(
        [
            spec.structure.evaluate(text, trials.T[..., None], {spec.states[0]: level})
            for text, level in zip(texts, levels.T, strict=True)
        ]
    ).transpose(2, 0, 1)
    slopes = np.nan_to_num(gaps[..., 1:] - gaps[..., :1])
    solved = -(np.linalg.pinv(slopes) @ gaps[..., :1])[..., 0]
    points = np.tile(point, (len(levels), 1))
    for j, values in zip(movers, solved.T, strict=True):
        low, high = profile.bounds(j)
        points[:, j] = profile.working(
            j, np.where((low < values) & (values < high), values, np.nan)
        )
    return points


def distinct_peaks(heights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Give the positions of the highest trials that have no higher one beside them, best first."""
    order = np.argsort(-heights, kind="stable")[: np.count_nonzero(np.isfinite(heights))]
    is_beside = (abs(shares[order, None] - shares[order]) < BESIDE).all(axis=-1)
    peaks = order[~np.tril(is_beside, -1).any(axis=1)]
    # Two thresholds that change places may give the same model.
    return peaks[-np.diff(heights[peaks], prepend=np.inf) > 1e-6][:PEAKS]
