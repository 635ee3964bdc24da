"""Where simulated paths begin."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize

from sdemodels.laws.lognormal import LogNormal
from sdemodels.laws.multivariate import factorise
from sdemodels.laws.support import Interval
from sdemodels.likelihood.dataset import Dataset
from sdemodels.likelihood.routes import Method, likelihood_at
from sdemodels.specification import ModelSpec
from sdemodels.specification.values import ParamsLike, read_states


class Origin(NamedTuple):
    """For each group: levels of shape (states, 1 or repetitions), and any doubt about them.

    ``cov`` is the covariance of the equation's own states.
    """

    levels: np.ndarray
    cov: np.ndarray | None = None

    @classmethod
    def given(cls, spec: ModelSpec, x0: ParamsLike, what: str = "x0") -> Origin:
        """Begin at the levels that a user gave."""
        return cls(read_states(spec, x0, what)[None])

    @classmethod
    def in_data(
        cls, data: Dataset, method: Method, params: np.ndarray, row: int | None = None
    ) -> Origin:
        """Begin at each group's first row, or at this ``row``, as the filter sees it.

        A state that is still unknown there begins at its estimate from all the rows.
        """
        spec, sample = data.spec, data.sample
        rows = [0, *sample.breaks] if row is None else [row]
        if not spec.uncertain:
            columns = np.take(spec.observation.direct, np.argsort(spec.observation.states))
            return cls(sample.values[columns][:, rows].T[..., None])
        likelihood = likelihood_at(method, data, params)
        estimates = likelihood.filter_pass(params, data.path, data.timing)
        mean, cov = (moment[rows] for moment in estimates.filtered())
        if (is_unknown := np.isinf(cov.diagonal(0, 1, 2))).any():
            mean = np.where(is_unknown, estimates.smoothed().mean[rows], mean)
            cov = np.where(np.isinf(cov), 0.0, cov)
        return cls(spec.dynamics.to_levels(mean[..., None]), cov)

    @classmethod
    def at_rest(cls, spec: ModelSpec, params: np.ndarray) -> Origin:
        """Begin where each drift vanishes and attracts, or else at a plain point of the support."""
        dynamics = spec.dynamics
        point = {state.name: state.support.interior for state in dynamics.states}

        def drift(name: str, text: str, x: np.ndarray) -> np.ndarray:
            return spec.structure.evaluate(text, params, point | {name: x, "t": 0.0}) + 0 * x

        for _ in range(1 if len(point) == 1 else 30):
            before = list(point.values())
            for state, text in zip(dynamics.states, dynamics.drift.texts, strict=True):
                point[state.name] = _attractor(partial(drift, state.name, text), state.support)
            if np.allclose(before, list(point.values()), rtol=1e-6, atol=0):
                break
        return cls(dynamics.to_levels(np.array(list(point.values()))[:, None])[None])

    def draw(
        self, spec: ModelSpec, group: int, replicates: range, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw starts in the equation's own states. A positive one is lognormal about its mean."""
        mean = spec.dynamics.from_levels(self.levels[min(group, len(self.levels) - 1)])
        if self.cov is None:
            return mean if mean.shape[1] == 1 else mean[:, replicates.start : replicates.stop]
        sd, root = factorise(self.cov[group])
        z = root @ rng.standard_normal((len(sd), len(replicates)))
        starts = mean + sd * z
        for i in spec.uncertain:
            (low, high), margin = spec.dynamics.supports[i], sd[i] / 20
            if math.isfinite(low):
                centre = np.maximum(mean[i], low + margin)
                starts[i] = LogNormal.matching(centre, sd[i] ** 2, low).from_normal(z[i])
            starts[i] = np.minimum(starts[i], high - margin)
        return starts


def _attractor(drift: Callable, support: Interval) -> float:
    """Find the highest point at which the drift turns from positive to negative."""
    reach = np.logspace(-15, 15, 301)
    grid = np.sort(np.ravel([[end - reach, end + reach] for end in support.boundaries or [0.0]]))
    grid = grid[(support.low < grid) & (grid < support.high)]
    drifts = drift(grid)
    (crossings,) = np.nonzero((drifts[:-1] > 0) & (drifts[1:] <= 0))
    if not len(crossings):
        return support.interior
    last = crossings[-1]

    def defined(x: float) -> float:
        return np.nan_to_num(drift(np.float64(x)))  # A jump such as x / abs(x) is NaN on its point.

    return optimize.brentq(defined, grid[last], grid[last + 1], xtol=1e-300, maxiter=2000)
