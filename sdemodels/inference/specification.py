"""A test that the probability integral transforms are uniform and independent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sdemodels.estimation.distribution import pit
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.inference.bootstrap import experiment_from
from sdemodels.inference.refits import Refit, monte_carlo_pvalue, refit_block, report_lost
from sdemodels.reporting import plots
from sdemodels.reporting.report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Legendre polynomials for the shape, and lags for the dependence of level and of size.
DEGREE, LAGS = 6, 5
#: The sample and its replicates are treated alike, so a rough integral costs no accuracy.
NODES = 12


@dataclass(frozen=True, repr=False)
class SpecificationTest:
    """Neyman's smooth test, with autocorrelations, calibrated by the parametric bootstrap.

    Attributes
    ----------
    uniformity, independence
        The two parts of the statistic.
    simulated
        The statistic of each replicate, after a refit. It is NaN where that failed.
    """

    name: str
    uniformity: float
    independence: float
    simulated: np.ndarray

    @property
    def statistic(self) -> float:
        return self.uniformity + self.independence

    @property
    def pvalue(self) -> float:
        return monte_carlo_pvalue(self.statistic, self.simulated)

    def summary(self) -> Report:
        failed = int(np.isnan(self.simulated).sum())
        facts = [
            ("Model:", self.name, "Replicates:", str(len(self.simulated))),
            ("Null:", "the model is true", "Failed refits:", str(failed)),
        ]
        values = self.uniformity, self.independence, self.statistic
        table = [
            ["", "uniformity", "independence", "statistic", "p-value"],
            ["PIT", *(f"{value:.3f}" for value in values), f"{self.pvalue:.4f}"],
        ]
        return Report("Specification Test", facts, [table])

    def plot(self, fig: Figure | None = None) -> Figure:
        """The statistic's distribution under the model, with the observed value marked."""
        test = f"Null: {self.name}", self.simulated, self.statistic, self.pvalue
        return plots.null_distributions([test], "Specification statistic", fig)

    def __repr__(self) -> str:
        return str(self.summary())


def judge(
    null: Any, name: str, rivals: Sequence[Any], reps: int, **options: Any
) -> tuple[SpecificationTest, list[np.ndarray]]:
    """The test of ``null``; and on the same paths, each rival's log-likelihood less its own."""
    experiment, likelihood = experiment_from(null, null, *rivals), null.model._pinned
    blocks = experiment.map(partial(_replicate, likelihood, experiment.refits), reps, **options)
    simulated, own, *others = np.hstack(blocks)
    report_lost(int(np.isnan(simulated).sum()), reps, f"refits under {name}")
    path, timing = null.model.observations.layout
    shape, memory = _statistics(pit(likelihood, null.params, path, timing, NODES)).tolist()
    return SpecificationTest(name, shape, memory, simulated), [llf - own for llf in others]


def _replicate(likelihood: Likelihood, refits: Sequence[Refit], data: np.ndarray) -> np.ndarray:
    """Lines of the statistic, and of each model's log-likelihood."""
    own, *others = (refit_block(refit, data) for refit in refits)
    timing, good = refits[0].timing, own.estimated
    paths = timing.gather(likelihood.equation.embed(data[good]))
    statistics = np.full(len(data), np.nan)
    if good.any():
        pits = [
            pit(likelihood, params, path, timing, NODES)
            for params, path in zip(own.params[good], paths, strict=True)
        ]
        statistics[good] = _statistics(np.array(pits)).sum(axis=0)
    return np.array(
        [statistics, np.where(own.outside, np.nan, own.llf), *(other.llf for other in others)]
    )


def _statistics(pits: np.ndarray) -> np.ndarray:
    """The two parts, summed over the states. Each term is about chi-square with one degree."""
    seen = ~np.isnan(pits)
    count, x = np.maximum(seen.sum(axis=-1), 1), np.where(seen, 2 * pits - 1, 0)
    uniformity = independence = 0.0
    previous, current = 1.0 * seen, x
    for k in range(1, DEGREE + 1):
        uniformity += (2 * k + 1) * current.sum(axis=-1) ** 2 / count
        for lag in range(1, LAGS + 1) if k < 3 else ():
            products = np.vecdot(current[..., lag:], current[..., :-lag])
            independence += ((2 * k + 1) * products) ** 2 / count
        previous, current = current, ((2 * k + 1) * x * current - k * previous) / (k + 1)
    return np.array([uniformity, independence]).sum(axis=-1)
