"""Draws of the states at first rows, from what ``initial`` declares."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from sdemodels.filters.first_row import before_first_row
from sdemodels.kernels import sym
from sdemodels.kernels.driver import Kernel
from sdemodels.laws.multivariate import factorise
from sdemodels.laws.support import Interval
from sdemodels.likelihood.starting_law import (
    NOT_STATIONARY,
    StationaryLaw,
    declared_arguments,
    declared_law,
)
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.law_text import EXACT
from sdemodels.specification.long_run import Row


class DeclaredStart:
    """The law of the states where each of the ``firsts`` transitions begins.

    A state with a law of its own is drawn from it, and a single stationary one from its true law.
    Several stationary ones have the filter's mean and covariance, given the others. A state of
    which nothing is declared stays at ``rest``, which has shape (groups, states).
    """

    def __init__(
        self, spec: ModelSpec, params: np.ndarray, firsts: Timing, span: float, rest: np.ndarray
    ) -> None:
        self._spec, self._params, self._firsts, self._rest = spec, params, firsts, rest
        self._single: StationaryLaw | None = None
        self._moments: tuple[np.ndarray, np.ndarray] | None = None
        if spec.initial.stationary and len(spec.states) == 1 and not spec.structure.is_gaussian:
            self._single = StationaryLaw(spec, params, firsts, rest[:, 0])
            self._single.from_normal(0.0)  # Its tables are made once, before threads share them.
        elif spec.initial.stationary:
            self._moments = _joint_moments(spec, params, firsts, span)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the equation's own states, with shape (groups, states, count)."""
        spec, groups = self._spec, len(self._rest)
        starts = np.repeat(self._rest[..., None], count, axis=-1)
        for i, law in spec.initial.given.items():
            place = spec, self._params, i, self._firsts
            if law.name == EXACT:
                starts[:, i] = declared_arguments(*place)[0][:, None]
            else:
                starts[:, i] = declared_law(*place).draw(rng, (count, groups)).T
            low, high = spec.dynamics.supports[i]
            if not ((low <= starts[:, i]) & (starts[:, i] <= high)).all():
                raise ValueError(
                    f"initial gives {spec.states[i]} as {law}, which is undefined or outside its "
                    f"support, ({low:g}, {high:g}), at these parameters and covariates."
                )
        if self._single:
            starts[:, 0] = self._single.draw(rng, (count, groups)).T
        if self._moments:
            for own, mean, cov in zip(starts, *self._moments, strict=True):
                self._draw_stationary(own, mean, cov, rng)
        return starts

    def _draw_stationary(
        self, starts: np.ndarray, mean: np.ndarray, cov: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Fill one group's stationary states, by their regression on those that are drawn."""
        spec = self._spec
        own, known = list(spec.initial.stationary), [i for i in spec.initial.given if cov[i, i] > 0]
        gain = np.linalg.solve(cov[np.ix_(known, known)], cov[np.ix_(known, own)]).T
        centres = mean[own, None] + gain @ (starts[known] - mean[known, None])
        sd, root = factorise(cov[np.ix_(own, own)] - gain @ cov[np.ix_(known, own)])
        z = root @ rng.standard_normal(centres.shape)
        for k, i in enumerate(own):
            starts[i] = _with_moments(centres[k], sd[k].item(), spec.dynamics.supports[i], z[k])


def _with_moments(mean: np.ndarray, sd: float, support: Interval, z: np.ndarray) -> np.ndarray:
    """Turn normal scores into a normal, gamma or beta law. Each is an affine state's own."""
    if support.is_line or not sd:
        return np.clip(mean + sd * z, *support)
    edge, side, probability = support.boundaries[0], support.side, special.ndtr(z)
    gap = np.maximum(side * (mean - edge), sd / 1000)
    if math.isinf(width := support.high - support.low):
        shares = special.gammaincinv((gap / sd) ** 2, probability if side > 0 else 1 - probability)
        return edge + side * shares * sd**2 / gap
    share = np.minimum(gap / width, 0.999)
    size = np.maximum(share * (1 - share) * (width / sd) ** 2 - 1, 0.01)
    return edge + width * special.betaincinv(share * size, (1 - share) * size, probability)


def _joint_moments(
    spec: ModelSpec, params: np.ndarray, firsts: Timing, span: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give each group's mean and covariance before any row, as the filters have them."""
    size, point = len(spec.states), np.append(spec.structure.coordinates.working(params), span)
    inputs = np.array([*firsts.exogenous, *firsts.readings[: len(spec.row_variables)]])
    data = np.zeros((1, firsts.n))
    outputs = _moments_kernel(spec).rows(point, data, inputs.reshape(-1, firsts.n), 0).T
    mean, cov = outputs[:, :size], outputs[:, size:].reshape(-1, size, size)
    own = list(spec.initial.stationary)
    if not np.isfinite(mean[:, own] + cov[:, own, own]).all():
        raise ValueError(NOT_STATIONARY)
    return mean, cov


@lru_cache(maxsize=64)
def _moments_kernel(spec: ModelSpec) -> Kernel:
    def build() -> tuple[str, int, int]:
        from sdemodels.kernels.generate import generate
        from sdemodels.specification.symbolic import symbolic

        sde, span = symbolic(spec.parameters, spec.dynamics), sym.Dummy("span", positive=True)
        variables = {name: sym.Dummy(name, real=True) for name in spec.row_variables}
        no_row = Row(spec.observation, {}, {}, {}, {}, span)
        start, given = before_first_row(sde, spec.initial, no_row, variables)
        return generate(
            [*start.mean, *(start.cov + given)],
            params=[*sde.working, span],
            starts=[],
            inputs=[*sde.exogenous, *variables.values()],
            substitutions=sde.substitutions,
        )

    return Kernel.cached(("moments of the start", spec), build)
