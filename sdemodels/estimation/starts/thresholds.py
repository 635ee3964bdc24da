"""Thresholds that only the few most extreme values pass.

A coefficient without limit can fit those few, so the likelihood has chance peaks there. As in
threshold regression, the search leaves them out.
"""

import numpy as np

from sdemodels.estimation.starts.profile import EulerProfile
from sdemodels.specification.text import parse

#: A regime needs so many values, or a tenth of a shorter sample.
FEWEST_VALUES = 5
#: A peak that is higher than the others by more than this is no chance.
CHANCE = 5.0


@np.errstate(all="ignore")
def is_at_fringe(profile: EulerProfile, points: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """Mark each path's points at which a threshold has some values beyond it, but few."""
    spec, is_marked = profile.spec, np.zeros(points.shape[:2], dtype=bool)
    estimated = {spec.parameters.symbols[j] for j in profile.region.estimated}
    texts = [text for text in spec.structure.thresholds if parse(text).names & estimated]
    if not texts or 0 not in spec.observation.states:
        return is_marked
    natural = spec.structure.coordinates.natural(profile.region.hold(points))
    params, count = np.moveaxis(natural, -1, 0)[..., None], paths.shape[-1]
    share = (min(FEWEST_VALUES, count // 10 + 1) - 1) / count
    levels = np.nanquantile(paths[:, 0], [0, *np.linspace(share, 1 - share, 20), 1], axis=-1).T
    for text in texts:
        is_above = spec.structure.evaluate(text, params, {spec.states[0]: levels[:, None]}) > 0
        is_like_bulk = is_above == is_above[..., 1:2]
        is_marked |= is_like_bulk[..., 1:-1].all(axis=-1) & ~is_like_bulk.all(axis=-1)
    return is_marked
