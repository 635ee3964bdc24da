"""What a filter believed at each row, and what the whole sample says of each."""

from typing import NamedTuple

import numpy as np

from sdemodels.approx.filtering import filter_kernel, needs_filter
from sdemodels.approx.qml import QML
from sdemodels.approx.quadrature_filter import QuadratureFilter
from sdemodels.equation import Timing, form_of
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.kernels.cache import entry
from sdemodels.kernels.driver import MATRIX, STACK, array


class Beliefs(NamedTuple):
    """Means of shape (rows, states) and covariances of shape (rows, states, states)."""

    mean: np.ndarray
    cov: np.ndarray

    def exp(self, flags: np.ndarray) -> "Beliefs":
        """The moments after the flagged states of a normal law are exponentiated."""
        with np.errstate(over="ignore", invalid="ignore"):
            mean = np.where(flags, np.exp(self.mean + self.cov.diagonal(0, -2, -1) / 2), self.mean)
            scale = np.where(flags, mean, 1.0)
            cov = np.where(flags[..., None] & flags[..., None, :], np.expm1(self.cov), self.cov)
        return Beliefs(mean, cov * scale[..., None] * scale[..., None, :])

    def log(self, flags: np.ndarray) -> "Beliefs":
        """The inverse of ``exp``."""
        scale = np.where(flags, self.mean, 1.0)
        cov = self.cov / scale[..., None] / scale[..., None, :]
        cov = np.where(np.outer(flags, flags), np.log1p(np.maximum(cov, -0.99)), cov)
        return Beliefs(np.where(flags, np.log(scale) - cov.diagonal(0, -2, -1) / 2, self.mean), cov)


def level_moments(mean: np.ndarray, variance: np.ndarray, logged: np.ndarray) -> tuple:
    """Each series' own mean and variance, where the ``logged`` ones are lognormal."""
    if not logged.any():
        return mean, variance
    levels = Beliefs(mean[..., None], variance[..., None, None]).exp(logged[..., None])
    return levels.mean[..., 0], levels.cov[..., 0, 0]


class Filtered:
    """One pass of the filter over a path, in the equation's own states.

    Attributes
    ----------
    forecast
        The predicted mean, variance and distribution function: shape (3, states, transitions).
    """

    def __init__(
        self, likelihood: Likelihood, params: np.ndarray, path: np.ndarray, timing: Timing
    ) -> None:
        equation, approx, resolution = likelihood
        if not approx.filters:
            approx, resolution = QML(), 8
        kernel = filter_kernel(
            equation, approx, timing.regular, bool(timing.firsts), smoothing=True
        )
        arguments = timing.arguments(form_of(equation).working(params), resolution)
        rows = kernel.rows(arguments, path, timing.inputs, timing.lag)[1:]
        size, unsure = len(equation.states), len(equation.uncertain)
        self.forecast = rows[: 3 * size].reshape(size, 3, timing.n).transpose(1, 0, 2)
        self._before, rest = _unpack(rows[3 * size :], unsure)
        self._joint, _ = _unpack(rest, 2 * unsure)
        self._equation, self._path, self._timing = equation, path, timing
        self._lognormal = isinstance(approx, QuadratureFilter)

    def filtered(self) -> Beliefs:
        unsure = len(self._equation.uncertain)
        after = Beliefs(self._joint.mean[:, :unsure], self._joint.cov[:, :unsure, :unsure])
        return self._by_row(self._before, after)

    def smoothed(self) -> Beliefs:
        """Each row's belief is regressed on the next row's, given the data up to that next row."""
        equation, joint = self._equation, self._joint
        uncertain, unsure = list(equation.uncertain), len(equation.uncertain)
        scale = np.sqrt(abs(self.forecast[1, uncertain].T))
        # A positive state is smoothed in logarithms, so that it stays positive.
        flags = np.array([equation.support[i][0] == 0 for i in uncertain] * 2, dtype=bool)
        flags &= self._lognormal and bool((joint.mean[:, flags] > 0).all())
        scale = scale / np.where(flags, joint.mean, 1.0)[:, :unsure]
        mean, cov = joint.log(flags)

        outer = scale[:, :, None] * scale[:, None]
        sizes, axes = np.linalg.eigh(cov[:, :unsure, :unsure] / outer)
        inverse = axes / np.where(sizes > 1e-13, sizes, np.inf)[:, None] @ axes.mT / outer
        gains = cov[:, unsure:, :unsure] @ inverse
        lasts = np.isin(np.arange(1, len(mean) + 1), [*self._timing.firsts, len(mean)])
        shifts, shrinks = np.zeros((len(mean), unsure)), np.zeros(gains.shape)
        jumps = (
            mean[1:, unsure:] - mean[:-1, :unsure],
            cov[1:, unsure:, unsure:] - cov[:-1, :unsure, :unsure],
        )
        _backward(gains, *map(np.ascontiguousarray, jumps), 1.0 * lasts, shifts, shrinks)

        ends = Beliefs(mean[:, :unsure] + shifts, cov[:, :unsure, :unsure] + shrinks)
        begins = Beliefs(
            mean[:, unsure:] + np.vecdot(gains, shifts[:, None]),
            cov[:, unsure:, unsure:] + gains @ shrinks @ gains.mT,
        )
        return self._by_row(begins.exp(flags[:unsure]), ends.exp(flags[:unsure]))

    def _by_row(self, begins: Beliefs, ends: Beliefs) -> Beliefs:
        """Beliefs at the ends of transitions, with each group's first row, for all the states."""
        timing, uncertain = self._timing, np.array(self._equation.uncertain, dtype=int)
        rows, size = timing.begins, len(self._path)
        mean, cov = np.empty((timing.rows, size)), np.zeros((timing.rows, size, size))
        mean[rows], mean[rows + 1] = self._path[:, : timing.n].T, self._path[:, timing.lag :].T
        for at, belief in ((rows, begins), (rows + 1, ends)):
            mean[np.ix_(at, uncertain)], cov[np.ix_(at, uncertain, uncertain)] = belief
        return Beliefs(mean, cov)


def conditional_moments(
    likelihood: Likelihood, params: np.ndarray, path: np.ndarray, timing: Timing
) -> np.ndarray:
    """Each state's mean and variance, given the rows before: shape (2, states, transitions)."""
    if needs_filter(likelihood.equation):
        return Filtered(likelihood, params, path, timing).forecast[:2]
    return likelihood.moments(params, path, timing)[:, None]


def _unpack(rows: np.ndarray, size: int) -> tuple[Beliefs, np.ndarray]:
    """A belief from the first lines, and the lines after it."""
    i, j = np.triu_indices(size)
    cov = np.empty((rows.shape[1], size, size))
    cov[:, i, j] = cov[:, j, i] = rows[size : size + len(i)].T
    return Beliefs(rows[:size].T, cov), rows[size + len(i) :]


@entry(array(3), array(2), array(3), array(1), MATRIX, STACK)
def _backward(
    gains: np.ndarray, mean_jumps: np.ndarray, cov_jumps: np.ndarray, lasts: np.ndarray,
    shifts: np.ndarray, shrinks: np.ndarray,
) -> None:  # fmt: skip
    """What later rows add to each filtered belief: the next row's news, then the rest."""
    size = gains.shape[1]
    for t in range(len(gains) - 2, -1, -1):
        for i in range(0 if lasts[t] else size):
            shifts[t, i] = mean_jumps[t, i]
            for j in range(size):
                shifts[t, i] += gains[t + 1, i, j] * shifts[t + 1, j]
                shrinks[t, i, j] = cov_jumps[t, i, j]
                for k in range(size):
                    for m in range(size):
                        shrinks[t, i, j] += (
                            gains[t + 1, i, k] * shrinks[t + 1, k, m] * gains[t + 1, j, m]
                        )
