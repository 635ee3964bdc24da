"""The first time at which a state reaches a level."""

from __future__ import annotations

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from sdemodels.estimation.record import Fit
from sdemodels.options import read_column, read_count, read_probabilities
from sdemodels.prediction.passage_chain import PassageChain
from sdemodels.prediction.passage_paths import PassagePaths
from sdemodels.prediction.rays import LoneDiffusion, moves_alone
from sdemodels.simulation.origins import Origin
from sdemodels.simulation.replicates import Seed
from sdemodels.specification.values import ParamsLike


class FirstPassage:
    """The distribution of the time until a state first reaches a level, in the unit of ``dt``.

    ``SDEResults.first_passage`` returns one.

    Attributes
    ----------
    level, start : float
        Where the state is to go, and where it begins.
    is_simulated : bool
        Whether the distribution comes from paths, and not from the backward equation.
    """

    def __init__(self, law: PassageChain | PassagePaths | None, level: float, start: float) -> None:
        self._law, self.level, self.start = law, level, start
        self.is_simulated = isinstance(law, PassagePaths)

    @property
    def mean(self) -> float:
        """The expected time, which is infinite if the state may never arrive."""
        return self._law.mean if self._law else 0.0

    @property
    def probability(self) -> float:
        """The probability that the state ever arrives."""
        return self._law.probability if self._law else 1.0

    def cdf(self, t: ArrayLike) -> np.ndarray | float:
        """Give the probability of having arrived within a time.

        Parameters
        ----------
        t : float or array_like
            The time from the start.

        Returns
        -------
        float or ndarray
            The probability, shaped as ``t``.
        """
        times = np.asarray(t)
        if times.dtype.kind not in "iuf" or np.isnan(times).any():
            raise ValueError(f"t must be a length of time in the unit of dt, not {t!r}.")
        flat = times.astype(float).ravel()
        return (self._law.cdf(flat) if self._law else 1.0 * (flat >= 0)).reshape(times.shape)[()]

    def quantile(self, q: ArrayLike) -> np.ndarray | float:
        """Give the time within which the state arrives with a probability.

        Parameters
        ----------
        q : float or list of float
            The probability, between 0 and 1.

        Returns
        -------
        float or ndarray
            The time, which is infinite if the state is less likely than that ever to arrive.
        """
        times = [self._law.quantile(p) if self._law else 0.0 for p in read_probabilities(q)]
        return np.reshape(times, np.shape(q))[()]

    def __repr__(self) -> str:
        return f"<First passage from {self.start:.4g} to {self.level:.4g}>"


def first_passage(
    fit: Fit, level: float, x0: ParamsLike | None, which: int | str, repetitions: int, rng: Seed
) -> FirstPassage:
    """Solve the backward equation for a lone diffusion from a known start, and else simulate."""
    spec, state = fit.spec, read_column(which, fit.spec.states, "state")
    name, (low, high) = spec.states[state], spec.dynamics.states[state].level_support
    if not (isinstance(level, Real) and low < float(level) < high):
        raise ValueError(
            f"level must be a number strictly inside the support of {name}, ({low:g}, {high:g}), "
            f"not {level!r}. For a boundary, give a level just inside it."
        )
    if spec.dynamics.covariates:
        raise ValueError(
            "The equation has covariates, whose future is unknown, so the passage time has no law. "
            "Use simulate(anchor='end', exog=...) with a scenario for them."
        )
    if x0 is None:
        if fit.data.sample.has_groups:
            raise ValueError("A sample with groups has no single last row to start from. Give x0.")
        origin = Origin.in_data(fit.data, fit.likelihood, fit.params, fit.data.rows - 1)
    elif (origin := Origin.given(spec, x0)).levels.shape[2] > 1:
        raise ValueError("x0 has several values for a state. Give one for each.")

    start = origin.levels[0, state].item()
    begin, end = map(math.log, (start, level)) if spec.dynamics.logged[state] else (start, level)
    is_known = origin.cov is None or origin.cov[0, state, state] == 0
    law: PassageChain | PassagePaths | None
    if is_known and math.isclose(begin, end, rel_tol=1e-12):
        law = None
    elif is_known and low < start < high and _is_plain_diffusion(fit, state):
        law = PassageChain(LoneDiffusion(spec, fit.params, state), begin, end)
    else:
        count = read_count("repetitions", repetitions)
        law = PassagePaths(fit, origin, state, end, count, np.random.default_rng(rng))
    return FirstPassage(law, float(level), start)


def _is_plain_diffusion(fit: Fit, state: int) -> bool:
    return moves_alone(fit.spec, state) and not fit.likelihood.approx.is_own_law
