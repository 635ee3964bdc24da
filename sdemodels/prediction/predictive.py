"""The law of rows given the past. Residuals, the PIT, bands and forecasts all come from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sdemodels.grids.node_laws import ColumnLaws
from sdemodels.laws.base import Law
from sdemodels.laws.lognormal import LogNormal
from sdemodels.laws.normal import Normal
from sdemodels.laws.spliced import Spliced
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.likelihood.starting_law import StationaryLaw, declared_law
from sdemodels.prediction.integrated import IntegratedDensity
from sdemodels.prediction.jumps import law_with_jumps
from sdemodels.sample import Timing
from sdemodels.specification.dynamics import transform

#: Not a small number, which a user may have drawn the counts themselves with.
PIT_SEED = 7_919_021


@dataclass(frozen=True)
class Predictive:
    """The law of each entry of some rows. Arrays are in levels, with shape (columns, rows).

    Attributes
    ----------
    law
        The law of the columns, and of the logarithms of those that are ``logged``.
    known_moments
        The mean and variance of the levels, where they are known better than the law gives them.
    """

    law: Law
    logged: tuple[bool, ...]
    known_moments: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def one_step(
        cls,
        likelihood: Likelihood,
        params: np.ndarray,
        path: np.ndarray,
        timing: Timing,
        nodes: int = 48,
    ) -> Predictive:
        """Give the law that the likelihood has for the end of each transition.

        A density that is not normal is integrated with so many ``nodes``.
        """
        law: Law
        if not likelihood.spec.is_one_exact_state:
            law = likelihood.filter_pass(params, path, timing).forecast()
        elif likelihood.sees_jumps:
            law = law_with_jumps(likelihood, params, path, timing)
        elif likelihood.approx.is_normal:
            law = Normal(*likelihood.moments(params, path, timing)[:, None])
        else:
            law = IntegratedDensity(likelihood, params, path, timing, nodes)
        spec, leads = likelihood.spec, timing.leads
        if leads and spec.is_one_exact_state:
            firsts = timing.part(np.array(leads), len(leads), len(leads))
            if spec.initial.given:
                law = Spliced(law, declared_law(spec, params, 0, firsts), leads)
            else:
                law = Spliced(law, StationaryLaw(spec, params, firsts, path[0, leads]), leads)
        return cls(law, spec.logged_columns)

    @property
    def mean(self) -> np.ndarray:
        return self._moments[0]

    @property
    def variance(self) -> np.ndarray:
        return self._moments[1]

    def cdf(self, levels: np.ndarray) -> np.ndarray:
        """Give the probability of falling at or below the levels, or NaN for a missing one."""
        inside = np.where(np.array(self.logged)[:, None], np.maximum(levels, 1e-300), levels)
        with np.errstate(divide="ignore"):  # A level may lie beyond the law's range.
            below = self.law.cdf(transform(np.log, inside, self.logged))
        return np.where(np.isnan(levels), np.nan, below)

    def pit(self, levels: np.ndarray) -> np.ndarray:
        """Give ``cdf``, but for a count a random place within its step, so that it is uniform.

        The random numbers are the same at every call.
        """
        below = self.cdf(levels)
        if not (isinstance(self.law, ColumnLaws) and self.law.is_count.any()):
            return below
        shares = np.random.default_rng(PIT_SEED).random(below.shape) * self.law.is_count[:, None]
        return below - shares * (below - self.cdf(levels - self.law.is_count[:, None]))

    def quantile(self, probability: float) -> np.ndarray:
        """Give the levels that have this probability at or below them."""
        return transform(np.exp, self.law.quantile(probability), self.logged)

    def shortfall(self, probability: float, side: int) -> np.ndarray:
        """Give the mean level in the lower (-1) or the upper (1) tail of this probability."""
        return self.law.tail_mean(probability, side, partial(transform, np.exp, chosen=self.logged))

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Draw each entry from its own law, independently of the others."""
        return transform(np.exp, self.law.draw(rng, self.mean.shape), self.logged)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self.known_moments or self.law.moments()
        if self.known_moments or not any(self.logged):
            return mean, variance
        with np.errstate(over="ignore", invalid="ignore"):
            level_mean, level_variance = LogNormal(Normal(mean, variance)).moments()
        logged = np.array(self.logged)[:, None]
        return np.where(logged, level_mean, mean), np.where(logged, level_variance, variance)
