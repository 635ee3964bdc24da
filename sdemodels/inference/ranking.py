"""The comparison of several fits to one sample."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from sdemodels.exceptions import read_alpha, read_count
from sdemodels.inference.comparison import Direction, distinct_names, require_same_sample
from sdemodels.inference.specification import judge
from sdemodels.reporting import diagnostics, plots
from sdemodels.reporting.page import page
from sdemodels.reporting.report import Report, number
from sdemodels.reporting.summary import describe
from sdemodels.simulation.replicates import Seed, Stopwatch

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def compare(
    results: Sequence[Any] | Mapping[str, Any],
    reps: int = 500,
    rng: Seed = None,
    *,
    alpha: float = 0.05,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Rank fits to the same data, test each against the data and the others, and conclude.

    Parameters
    ----------
    results
        The fits: a list, or a dict by name.
    reps
        Paths to simulate from each model. All the models are refitted to each path.
    alpha
        The level of the tests behind the conclusion.
    """
    fits = list(results.values()) if isinstance(results, Mapping) else results
    if (
        not isinstance(fits, Sequence)
        or len(fits) < 2
        or not all(hasattr(fit, "_maximum") for fit in fits)
    ):
        raise ValueError("compare takes the results of two or more fits, as a list or a dict.")
    names = list(map(str, results)) if isinstance(results, Mapping) else distinct_names(fits)
    if len(set(names)) < len(names):
        raise ValueError(f"The names {names} repeat. Give each fit its own.")
    # With fewer replicates, no p-value could reach the level.
    reps = read_count("reps", reps, least=math.ceil((len(fits) - 1) / read_alpha(alpha) - 1e-9) - 1)
    for other in fits[1:]:
        require_same_sample(fits[0], other)
    options = {
        "rng": np.random.default_rng(rng),
        "n_jobs": n_jobs,
        "progress": progress and Stopwatch(),
    }
    return Comparison(dict(zip(names, fits, strict=True)), reps, read_alpha(alpha), options)


class Comparison:
    """What ``compare`` returns.

    Attributes
    ----------
    table
        A row for each model: its approximation, log-likelihood, criteria, Akaike weight,
        specification p-value, whether it is rejected, and its estimates and standard errors.
    pvalues
        The bootstrap p-value of each null model, a row, against each rival, a column.
    conclusion
        All that in a sentence or two.
    """

    def __init__(self, fits: dict[str, Any], reps: int, alpha: float, options: dict) -> None:
        self._refitted = [name for name, fit in fits.items() if not fit._estimate.maximised]
        fits = {name: fit._maximum() for name, fit in fits.items()}
        self._fits, self._reps, self._alpha = fits, reps, alpha
        self._tests, self._pairs, names = {}, [], list(fits)
        self.pvalues = pd.DataFrame(
            np.nan, pd.Index(names, name="null"), pd.Index(names, name="rival")
        )
        for name, fit in fits.items():
            rivals = {other: fits[other] for other in names if other != name}
            self._tests[name], gains = judge(fit, name, list(rivals.values()), reps, **options)
            for (other, rival), simulated in zip(rivals.items(), gains, strict=True):
                self._pairs.append(Direction(name, other, rival.llf - fit.llf, simulated))
                self.pvalues.loc[name, other] = self._pairs[-1].pvalue

        columns = {"approx": [describe(fit.approx) for fit in fits.values()]}
        columns |= {
            key: [getattr(fit, key) for fit in fits.values()] for key in ("llf", "aic", "bic")
        }
        table = pd.DataFrame(columns, pd.Index(names, name="model"))
        table["weight"] = special.softmax(-table["aic"].to_numpy() / 2)
        table["specification"] = [test.pvalue for test in self._tests.values()]
        # Each model meets several rivals, so the level is shared among them.
        self._beaten = self.pvalues <= alpha / (len(names) - 1)
        table["rejected"] = (table["specification"] <= alpha) | self._beaten.any(axis=1)
        estimates = [
            {
                key: value
                for name, pair in zip(
                    fit.model.param_names, zip(fit.params, fit.bse, strict=True), strict=True
                )
                for key, value in zip(
                    (name + " " * (name in table), f"se({name})"), pair, strict=True
                )
            }
            for fit in fits.values()
        ]
        self.table = table.join(pd.DataFrame(estimates, table.index))
        self.conclusion = self._conclude()

    def _conclude(self) -> str:
        table, level = self.table, f"At the {100 * self._alpha:g}% level"
        best, kept = table["aic"].idxmin(), table.index[~table["rejected"]].tolist()
        if not kept:
            return (
                f"{level}, every model is rejected. {best} has the lowest AIC, but none of them "
                "describes this sample."
            )
        verdict = f"only {kept[0]} is not rejected"
        if len(kept) > 1:
            verdict = f"the data reject none of {', '.join(kept)}"
        lowest = table.loc[kept, "aic"].idxmin()
        ranking = f"{best} has the lowest AIC."
        if lowest != best:
            ranking = f"{best} has the lowest AIC but is rejected; of the rest, {lowest} is best."
        return f"{level}, {verdict}. {ranking}"

    def summary(self) -> Report:
        """Estimates side by side, criteria, tests and the conclusion."""
        fits, table, names = self._fits, self.table, list(self._fits)
        estimates = [["Estimates", *names]]
        for parameter in dict.fromkeys(n for fit in fits.values() for n in fit.model.param_names):
            cells = [_cells(fit, parameter) for fit in fits.values()]
            estimates += [[parameter, *(c[0] for c in cells)], ["", *(c[1] for c in cells)]]
        criteria = [["Fit", *names], ["Approximation", *(fit.approx.name for fit in fits.values())]]
        labels = {"llf": "Log-likelihood", "aic": "AIC", "bic": "BIC", "weight": "Akaike weight"}
        criteria += [[label, *(f"{v:.3f}" for v in table[key])] for key, label in labels.items()]
        tests = [
            ["p-value of the null", *names],
            ["Specification", *map(_p, table["specification"])],
        ]
        tests += [[f"against {rival}", *map(_p, self.pvalues[rival])] for rival in names]
        tests.append(["Rejected", *("yes" if flag else "no" for flag in table["rejected"])])

        first = next(iter(fits.values()))
        sample, series = first.model.data.describe(), np.atleast_1d(first.model.endog_names)
        facts = [
            ("Dep. Variable:", ", ".join(series), "No. Transitions:", str(first.nobs)),
            ("Sample:", sample["period"], "Replicates:", str(self._reps)),
            ("Clock:", sample["clock"]),
            ("Conclusion:", self.conclusion),
        ]
        return Report("Model Comparison", facts, [estimates, criteria, tests], self._notes())

    def _notes(self) -> list[str]:
        level = self._alpha / (len(self._fits) - 1)
        notes = [
            "Standard errors are in brackets. A model is rejected by its specification test at "
            f"{self._alpha:g}, or by a rival at {level:.3g}."
        ]
        routes = {describe(fit.approx) for fit in self._fits.values()}
        if len(routes) > 1 and not all(
            fit.model._pinned.approx.true for fit in self._fits.values()
        ):
            notes.append(
                "The likelihoods come from different approximations, so AIC and BIC compare those "
                "as well as the models. The bootstrap p-values allow for that."
            )
        notes += [
            f"{name} is shown at its maximum-likelihood estimates." for name in self._refitted
        ]
        notes += [note for pair in self._pairs for note in pair.notes()]
        return notes + [f"{name}: {note}" for name, fit in self._fits.items() for note in fit.notes]

    def plot(self, fig: Figure | None = None) -> Figure:
        """A row for each model: its PIT, and each test's null distribution and observed value."""
        count = len(self._fits)
        fig, axes = plots.panels(fig, count, count + 1, (3.1, 2.5))
        for row, (name, fit) in zip(axes.reshape(count, -1), self._fits.items(), strict=True):
            diagnostics.draw_pit(row[0], fit.pit, f"{name}: PIT")
            test = self._tests[name]
            plots.draw_null(
                row[1],
                f"{name}: specification",
                test.simulated,
                test.statistic,
                test.pvalue,
                "Statistic",
            )
            own = [pair for pair in self._pairs if pair.null == name]
            for ax, pair in zip(row[2:], own, strict=True):
                title = f"{name} against {pair.rival}"
                plots.draw_null(
                    ax, title, pair.simulated, pair.observed, pair.pvalue, "Rival's gain in llf"
                )
        return fig

    def to_html(self, path: str | Path | None = None) -> str:
        """One self-contained page with the figures. It is also written to ``path``, if given."""
        figures: dict[str, Callable] = {"Tests of each model": self.plot}
        for name, fit in self._fits.items():
            figures[f"The data over paths simulated from {name}"] = _simulation(fit)
        return _saved(page(self.summary(), figures), path)

    def to_latex(self, path: str | Path | None = None) -> str:
        """The summary's tables, for a document that uses booktabs."""
        return _saved(self.summary().as_latex(), path)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def _simulation(fit: Any) -> Callable:
    return lambda fig: fit.plot_simulation(fig=fig)


def _cells(fit: Any, parameter: str) -> tuple[str, str]:
    if parameter not in fit.model.param_names:
        return "", ""
    j = fit.model.param_names.index(parameter)
    return number(
        fit.params[j]
    ), f"({'fixed' if parameter in fit.fixed_params else number(fit.bse[j])})"


def _p(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.3f}"


def _saved(text: str, path: str | Path | None) -> str:
    if path is not None:
        Path(path).write_text(text, encoding="utf-8")
    return text
