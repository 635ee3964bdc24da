"""Beliefs that are a mean and a covariance, as formulas and as the numbers that are reported."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdemodels.kernels.matrices import upper
from sdemodels.laws.arithmetic import Quantity
from sdemodels.laws.multivariate import Moments
from sdemodels.specification import ModelSpec

if TYPE_CHECKING:
    from sympy import Expr, Matrix


def belief_size(states: int) -> int:
    """Count the entries of a mean and of the upper triangle of a covariance."""
    return states * (states + 3) // 2


class Belief(NamedTuple):
    """The mean and covariance of the states.

    While reporting, the uncertain states of the row before follow them, which smoothing needs.
    """

    mean: Matrix
    cov: Matrix

    def flat(self, states: Sequence[int]) -> list[Expr]:
        """List the mean and then the covariance's upper triangle, for these states."""
        return [self.mean[i] for i in states] + upper(self.cov.extract(states, states))


class Forecast(NamedTuple):
    """One state's predicted mean and variance, with any measurement error.

    ``below`` is the probability that its column falls below the probe, or 0 if it has no column.
    """

    mean: Quantity
    variance: Quantity
    below: Quantity


class Report(NamedTuple):
    """What a pass found at each transition.

    Attributes
    ----------
    forecast
        Arrays of shape (states, transitions).
    before
        The uncertain states at the beginning, given the rows up to there.
    joint
        The uncertain states at the end and then at the beginning, given the rows up to the end.
    """

    forecast: Forecast
    before: Moments
    joint: Moments

    @staticmethod
    def size(spec: ModelSpec) -> int:
        count = len(spec.uncertain)
        return (
            len(Forecast._fields) * len(spec.states) + belief_size(count) + belief_size(2 * count)
        )

    @staticmethod
    def write(
        spec: ModelSpec, forecasts: Sequence[Forecast], before: Belief, after: Belief
    ) -> list[Expr]:
        both = [*spec.uncertain, *range(len(spec.states), len(after.mean))]
        by_field = [value for field in zip(*forecasts, strict=True) for value in field]
        return [*by_field, *before.flat(spec.uncertain), *after.flat(both)]

    @classmethod
    def read(cls, spec: ModelSpec, reports: np.ndarray) -> Report:
        count = len(spec.uncertain)
        cuts = np.cumsum([len(Forecast._fields) * len(spec.states), belief_size(count)])
        forecast, before, joint = np.split(reports, cuts)
        fields = np.split(forecast, len(Forecast._fields))
        return cls(Forecast(*fields), _read_moments(before, count), _read_moments(joint, 2 * count))


def _read_moments(flat: np.ndarray, size: int) -> Moments:
    i, j = np.triu_indices(size)
    cov = np.empty((flat.shape[1], size, size))
    cov[:, i, j] = cov[:, j, i] = flat[size:].T
    return Moments(flat[:size].T, cov)
