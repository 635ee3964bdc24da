"""The bootstrap comparison of two models, which need not be nested."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sdemodels.exceptions import read_alpha
from sdemodels.inference.bootstrap import experiment_from
from sdemodels.inference.refits import exceedances, monte_carlo_pvalue, report_lost
from sdemodels.reporting import plots
from sdemodels.reporting.report import Report
from sdemodels.reporting.summary import describe
from sdemodels.simulation.replicates import Seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Direction(NamedTuple):
    """The test of one null model. Statistics are the rival's log-likelihood less the null's."""

    null: str
    rival: str
    observed: float
    simulated: np.ndarray

    @property
    def failed(self) -> int:
        return int(np.isnan(self.simulated).sum())

    @property
    def outside(self) -> int:
        return int(np.isneginf(self.simulated).sum())

    @property
    def exceedances(self) -> int:
        return exceedances(self.observed, self.simulated)

    @property
    def pvalue(self) -> float:
        return monte_carlo_pvalue(self.observed, self.simulated)

    def notes(self) -> list[str]:
        notes = []
        if self.outside:
            notes.append(
                f"{self.outside} of {len(self.simulated)} {self.null} paths left the support of "
                f"{self.rival}. Their likelihood under it is zero, so they count as -inf."
            )
        if self.failed:
            notes.append(
                f"{self.failed} of {len(self.simulated)} refits under {self.null} against "
                f"{self.rival} failed to converge. The p-value rests on the others."
            )
        return notes


@dataclass(frozen=True, repr=False)
class BootstrapComparison:
    """Each of two models, tested against the other by simulation.

    Attributes
    ----------
    statistic
        The other model's log-likelihood less ours.
    pvalue, reverse_pvalue
        For the null that our model is true, and for the null that the other is.
    forward, reverse
        Those two tests, each with its ``simulated`` statistics, the number of refits that
        ``failed``, and the number of paths ``outside`` the rival's support.
    """

    forward: Direction
    reverse: Direction
    _facts: tuple[tuple[str, ...], ...]
    _notes: tuple[str, ...]

    @property
    def statistic(self) -> float:
        return self.forward.observed

    @property
    def pvalue(self) -> float:
        return self.forward.pvalue

    @property
    def reverse_pvalue(self) -> float:
        return self.reverse.pvalue

    def summary(self, alpha: float = 0.05) -> Report:
        """Both tests, and what they say together at the level ``alpha``."""
        tests, alpha = (self.forward, self.reverse), read_alpha(alpha)
        table = [["Null model", "statistic", "as large", "outside", "failed", "p-value"]]
        notes = []
        for test in tests:
            counts = map(str, (test.exceedances, test.outside, test.failed))
            table.append([test.null, f"{test.observed:.4f}", *counts, f"{test.pvalue:.4f}"])
            notes += test.notes()
        rejected = [test.null for test in tests if test.pvalue <= alpha]
        kept = [test.null for test in tests if not test.pvalue <= alpha]
        verdict = "neither model is rejected" if kept else "both models are rejected"
        if len(rejected) == 1:
            verdict = f"{rejected[0]} is rejected, and {kept[0]} is not"
        facts = [*self._facts, ("Conclusion:", f"At the {100 * alpha:g}% level, {verdict}.")]
        return Report("Bootstrap Model Comparison", facts, [table], [*notes, *self._notes])

    def plot(self, fig: Figure | None = None) -> Figure:
        """The statistic's distribution under each null, with the observed value marked."""
        tests = [
            (f"Null: {test.null}", test.simulated, test.observed, test.pvalue)
            for test in (self.forward, self.reverse)
        ]
        return plots.null_distributions(tests, "Rival's log-likelihood less the null's", fig)

    def __repr__(self) -> str:
        return str(self.summary())


def bootstrap_compare(
    ours: Any, other: Any, reps: int, rng: Seed, **options: Any
) -> BootstrapComparison:
    require_same_sample(ours, other)
    names, generator = distinct_names([ours, other]), np.random.default_rng(rng)
    tests, notes = [], []
    for (null, rival), labels in (((ours, other), names), ((other, ours), names[::-1])):
        experiment = experiment_from(null, null, rival)
        own, rivals = experiment.run(reps, rng=generator, **options)
        simulated = rivals.llf - np.where(own.outside, np.nan, own.llf)
        tests.append(Direction(labels[0], labels[1], rival.llf - null.llf, simulated))
        report_lost(tests[-1].failed, reps, f"refits under {labels[0]}")
    facts: list[tuple[str, ...]] = []
    for name, results in zip(names, (ours, other), strict=True):
        approx = describe(results.approx)
        facts.append(("" if facts else "Models:", f"{name}, {approx}: llf {results.llf:.3f}"))
        if not results.mle_retvals["converged"]:
            notes.append(f"The fit of {name} did not converge, so the statistic is not reliable.")
    facts.append(("Statistic:", "the rival's log-likelihood less the null model's"))
    facts.append(("Replicates:", f"{reps} under each null"))
    return BootstrapComparison(tests[0], tests[1], tuple(facts), tuple(notes))


def require_same_sample(ours: Any, other: Any) -> None:
    a, b = ours.model.sample, other.model.sample
    if a.values.shape != b.values.shape:
        difference = f"they have {a.values.shape[1]} and {b.values.shape[1]} rows"
        if len(a.values) != len(b.values):
            difference = f"they have {len(a.values)} and {len(b.values)} columns"
    elif (unequal := ~np.isclose(a.values, b.values, 1e-12, 0, equal_nan=True)).any():
        difference = f"their values differ at {a.place(int(unequal.any(axis=0).argmax()))}"
    elif a.breaks != b.breaks or not np.allclose(a.steps, b.steps, rtol=1e-9, atol=0):
        difference = f"their clocks differ ({a.clock}; {b.clock})"
    else:
        return
    raise ValueError(
        f"Likelihoods can be compared only on one sample, but {difference}. Fit both models to the "
        "same data with the same dt."
    )


def distinct_names(results: Sequence[Any]) -> list[str]:
    """Class names, made longer where they repeat: by what is fixed, the strategy, or a number."""
    names = [type(r.model).__name__ for r in results]
    details = (
        [", ".join(f"{name} = {v:g}" for name, v in r.fixed_params.items()) for r in results],
        [r.approx.name for r in results],
        [str(i + 1) for i in range(len(results))],
    )
    for detail in details:
        pairs = list(zip(names, detail, strict=True))
        names = [
            f"{name} ({d})" if d and any(n == name and e != d for n, e in pairs) else name
            for name, d in pairs
        ]
    return names
