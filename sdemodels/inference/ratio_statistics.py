"""The likelihood ratio, put on a scale that fat tails do not change, for batches of samples."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from sdemodels.estimation.plan import AMPLE, FitPlan, plan_for
from sdemodels.estimation.search import maximise
from sdemodels.inference.refits import Refit
from sdemodels.likelihood.routes import Candidates, remainder_kernel
from sdemodels.optimiser.records import Optima, Status

#: Under the null, the few rows beside a boundary add this much to a sample's ``evidence`` less than
#: once in a thousand times. studies/likelihood_ratios.py checks it.
OUT_OF_REACH = 15.0
#: Even uniform shocks give a weight of 0.4. Far less means that the curvature is not that of an
#: ordinary maximum, as on a bound that a single row decides.
LEAST_WEIGHT = 0.1


@np.errstate(all="ignore")
def sandwich_weights(across: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """Give the weights of the chi-squares whose sum is the ratio's law if the model is not true.

    ``across`` has the restrictions, and ``middle`` the scores' variance, in a basis of unit
    curvature. Where those are degenerate, the weights are 1, as for a true model.
    """
    across = np.nan_to_num(across / np.linalg.norm(across, axis=-1, keepdims=True), posinf=0)
    axes = np.linalg.svd(across, full_matrices=False)[2]
    weights = np.linalg.eigvalsh(np.nan_to_num(axes @ middle @ axes.mT, posinf=0, neginf=0))
    is_degenerate = weights.max(axis=-1, keepdims=True) < LEAST_WEIGHT
    return np.where(is_degenerate, 1.0, np.maximum(weights, 0))


@np.errstate(all="ignore")
def evidence(ratio: np.ndarray | float, weights: np.ndarray) -> np.ndarray:
    """Give -2 log p, for the tail p of a weighted sum of chi-squares, by Satterthwaite's rule."""
    total, squares = weights.sum(axis=-1), (weights**2).sum(axis=-1)
    scaled = np.maximum(ratio, 0) * total / squares
    tail = special.chdtrc(total**2 / squares, scaled)
    return np.where(tail > 0, -2 * np.log(tail), scaled)  # So far out, the two are nearly equal.


class RatioRefits(NamedTuple):
    """The refits of a null and of the full model, to samples that are drawn from the null.

    Attributes
    ----------
    normals, df
        The restrictions, as in ``Nesting``, and their number.
    params
        The full model's parameters at the null, if they are known.
    observed
        The ``evidence`` of the real sample.
    """

    null: Refit
    full: Refit
    normals: np.ndarray | None
    df: int
    params: np.ndarray | None
    observed: float

    def statistics(self, data: np.ndarray) -> np.ndarray:
        """Give each sample's evidence, or NaN if a refit failed."""
        found, is_open = np.empty(len(data)), np.ones(len(data), dtype=bool)
        if self.observed > OUT_OF_REACH:
            for i, partial in self._away_from_boundaries(data).items():
                if partial < self.observed - OUT_OF_REACH:
                    found[i], is_open[i] = partial, False
        if is_open.any():
            paths = (
                refit.timing.gather(refit.plan.spec.from_levels(data[is_open]))
                for refit in (self.null, self.full)
            )
            found[is_open] = self._evidence(*paths)
        return found

    def _evidence(self, null_paths: np.ndarray, full_paths: np.ndarray) -> np.ndarray:
        _, null_llf = _climbed(self.null, null_paths)
        optima, full_llf = _climbed(self.full, full_paths)
        weights = np.ones((len(full_llf), self.df))
        if self.normals is not None:
            basis = optima.basis
            across = self.normals @ basis[..., self.full.plan.region.estimated].mT
            weights = sandwich_weights(across, basis @ optima.opg @ basis.mT)
        return evidence(2 * (full_llf - null_llf), weights)

    def _away_from_boundaries(self, data: np.ndarray) -> dict[int, float]:
        """Give the evidence of the rows that a series can take, where it cannot take them all.

        The route for such samples takes a hundred times as long. It is needed only if they may be
        as extreme as the real sample.
        """
        plan, timing = self.full.plan, self.full.timing
        series = plan.routes[0].likelihood
        is_slow = len(plan.routes) > 1 and series.approx.is_series and not timing.counts_first
        if self.params is None or not is_slow:
            return {}
        kernel = remainder_kernel(series, timing)
        arguments = timing.arguments(plan.spec.structure.coordinates.working(self.params))
        own = Candidates((series.approx,))
        plans = [plan_for(plan.spec, own, refit.plan.fixed) for refit in (self.null, self.full)]
        found = {}
        for i, levels in enumerate(data):
            path = timing.gather(plan.spec.from_levels(levels))
            diverges, error, *_ = kernel.rows(arguments, path, timing.inputs, timing.lag)
            (easy,) = np.nonzero((diverges == 0) & (abs(error) < 1e-3))
            if timing.n > len(easy) > timing.n / 4:
                part, pairs = timing.select(path[None], easy)
                null, full = (Refit(each, part) for each in plans)
                found[i] = self._replace(null=null, full=full)._evidence(pairs, pairs).item()
        return found


def _climbed(refit: Refit, paths: np.ndarray) -> tuple[Optima, np.ndarray]:
    """Give the optima, and the log-likelihood of each that converged or stalled on a ridge."""
    plan: FitPlan = refit.plan.changed(tolerance=AMPLE)
    optima = maximise(plan, paths, refit.timing)
    has_ended = optima.converged | optima.ended_as(Status.STALLED)
    return optima, np.where(has_ended, plan.llf(optima, paths, refit.timing), np.nan)
