"""The starts that every fit gets."""

import math

import numpy as np

from sdemodels.estimation.region import region_of
from sdemodels.estimation.starts.grid_search import GridSearch
from sdemodels.estimation.starts.profile import EulerProfile, Starts, profile_for
from sdemodels.estimation.starts.proxies import completions
from sdemodels.sample import Timing
from sdemodels.specification.parameters import Role


def euler_starts(profile: EulerProfile, paths: np.ndarray, timing: Timing) -> Starts:
    """Find starts for each path, the best first. Stand-ins replace what was not observed."""
    spec, paths = profile.spec, profile.by_state(paths)
    if not spec.uncertain:
        return _from_complete_paths(profile, paths, timing)

    if not np.all(timing.steps):  # Euler's step needs a length, and a repeated time has none.
        steps = np.where(timing.steps, timing.steps, np.mean(timing.steps))
        timing = Timing.of(steps, timing.exogenous, timing.n, timing.lag, timing.firsts)
    found, noises = [], spec.parameters.with_role(Role.NOISE)
    params = np.nan_to_num(plain_params(profile))
    # Stand-ins have noise in every state, even where a volatility is held at zero.
    held = [(j, v) for j, v in profile.region.fixed.items() if v or not profile.is_logged(j)]
    noisy = (
        profile_for(spec, region_of(spec, tuple(held)))
        if len(held) < len(profile.region.fixed)
        else profile
    )
    for complete, noise_variances in completions(
        spec, params, profile.region.estimated, paths, timing
    ):
        starts = _from_complete_paths(noisy, complete, timing)
        starts.points[..., noises] = noise_variances[:, None]
        # On the edge of the region a filter may have no long-run law, so points are mirrored in.
        for normal, floor in zip(spec.structure.normals, spec.structure.floors, strict=True):
            shortfall = np.maximum(floor - starts.points @ normal, 0)
            starts.points[:] += 2 * shortfall[..., None] * normal / (normal @ normal)
        found.append(starts._replace(points=profile.region.hold(starts.points)))
    # Stand-ins say nothing of how rough the path itself is.
    return Starts(
        np.hstack([starts.points for starts in found]),
        np.hstack([starts.heights for starts in found]),
        np.zeros(len(paths), dtype=bool),
        found[0].limits,
    )


def plain_params(profile: EulerProfile) -> np.ndarray:
    """Give parameters inside their bounds that owe nothing to the data."""
    return profile.spec.structure.coordinates.natural(profile.region.hold(profile.plain_point))


def _from_complete_paths(profile: EulerProfile, paths: np.ndarray, timing: Timing) -> Starts:
    """Solve for starts, and again with care where the drift dwarfs the noise and so hides it."""
    starts = _solved(profile, paths, timing)
    if any(map(math.isnan, starts.heights[:, 0].tolist())):
        is_lost = np.isnan(starts.heights[:, 0])
        starts.put(is_lost, _solved(profile.precise(), paths[is_lost], timing))
    return starts


def _solved(profile: EulerProfile, paths: np.ndarray, timing: Timing) -> Starts:
    points = profile.plain_point[None, None].repeat(len(paths), axis=0)
    if profile.searched:
        points = GridSearch(profile, paths, timing).candidates(points)
    if profile.scales_drift:
        points = profile.solve(points, paths, timing).points
    return profile.solve(points, paths, timing)
