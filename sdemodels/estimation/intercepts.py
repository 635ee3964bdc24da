"""A drift K (mu - x), written as b - K x.

A climb cannot pass a singular K in the first form, because the means go through infinity there.
One state's own coordinates already deal with that, but a full matrix needs another equation.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sdemodels.estimation.region import Region
from sdemodels.specification import ModelSpec
from sdemodels.specification.text import parse, substitute


class InterceptForm(NamedTuple):
    """An affine model, and a ``stand_in`` in which the parameters ``means`` are the intercepts."""

    spec: ModelSpec
    stand_in: ModelSpec
    means: list[int]

    def to_stand_in(self, point: np.ndarray) -> np.ndarray:
        """Give the stand-in's working point that has the same law."""
        params = self.spec.structure.coordinates.natural(point)
        params[self.means] = _effects(self.spec, params, self.means)[..., 0] @ params[self.means]
        return self.stand_in.structure.coordinates.working(params)

    def from_stand_in(self, point: np.ndarray) -> np.ndarray:
        """Undo ``to_stand_in``."""
        params = self.stand_in.structure.coordinates.natural(point)
        effects = _effects(self.spec, params, self.means)[..., 0]
        params[self.means] = np.linalg.lstsq(effects, params[self.means])[0]
        return self.spec.structure.coordinates.working(params)


@lru_cache(maxsize=256)
def intercept_form(spec: ModelSpec, region: Region) -> InterceptForm | None:
    """Give the form, if a full matrix multiplies free means that have no other effect."""
    dynamics, symbols = spec.dynamics, spec.parameters.symbols
    others = [text for row in dynamics.diffusion.rows for text in row]
    others += spec.pricing.texts if spec.observation.has_prices else []
    elsewhere = spec.initial.names.union(
        *(parse(text).names for text in others), *(law.names for law in spec.observation.laws)
    )
    free = [j for j in region.estimated if spec.parameters[j].bounds.is_line]
    free = [j for j in free if symbols[j] not in elsewhere]
    if dynamics.exogenous or not free:
        return None
    effects = _effects(spec, spec.parameters.of_no_special_kind, free)
    is_mean = np.isclose(effects, effects[..., :1]).all(axis=(0, 2))
    means = np.compress(is_mean, free).tolist()
    if len(means) != len(spec.states) or np.count_nonzero(effects[:, is_mean, 0]) <= len(means):
        return None
    zeros = {symbols[j]: "0" for j in means}
    pairs = zip(dynamics.drift.texts, means, strict=True)
    drift = tuple(f"{symbols[j]} + ({substitute(text, zeros)})" for text, j in pairs)
    return InterceptForm(spec, replace(spec, dynamics=dynamics.with_drift(drift)), means)


def _effects(spec: ModelSpec, params: np.ndarray, chosen: list[int]) -> np.ndarray:
    """Give the change in each drift as each chosen parameter goes from 0 to 1.

    The shape is (states, chosen, corners), for the origin and then one unit along each state.
    """
    size = len(spec.states)
    corners = dict(zip(spec.states, np.eye(size, size + 1, 1), strict=True))

    def drifts(j: int, value: float) -> np.ndarray:
        changed = np.where(np.arange(len(params)) == j, value, params)
        each = (spec.structure.evaluate(t, changed, corners) for t in spec.dynamics.drift.texts)
        return np.array([drift + np.zeros(size + 1) for drift in each])

    return np.stack([drifts(j, 1.0) - drifts(j, 0.0) for j in chosen], axis=1)
