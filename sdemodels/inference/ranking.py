"""The comparison of several fits to one sample."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from sdemodels.estimation.fitting import at_maximum
from sdemodels.estimation.record import Fit
from sdemodels.inference.comparison import Direction, require_same_sample
from sdemodels.inference.specification import specification_test
from sdemodels.options import read_alpha, read_count
from sdemodels.prediction.forecasts import one_step
from sdemodels.reporting import diagnostics, figures, plots
from sdemodels.reporting.page import page
from sdemodels.reporting.report import Report, number
from sdemodels.reporting.statements import count_label
from sdemodels.simulation.replicates import RunOptions
from sdemodels.transitions.base import describe

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison:
    """Several fits to one sample, ranked and tested.

    ``compare`` returns one.

    Attributes
    ----------
    table : DataFrame
        A row for each model: its approximation, log-likelihood, criteria, Akaike weight,
        specification p-value, whether it is rejected, and its estimates and standard errors.
    pvalues : DataFrame
        The bootstrap p-value of each null model, a row, against each rival, a column.
    conclusion : str
        All that in a sentence or two.
    """

    def __init__(
        self, given: Mapping[str, Fit], reps: int, alpha: float, options: RunOptions
    ) -> None:
        first, *others = given.values()
        self._alpha = read_alpha(alpha)
        # With fewer replicates, no p-value could reach the level.
        self._reps = read_count("reps", reps, least=math.ceil(len(others) / alpha - 1e-9) - 1)
        for fit in others:
            require_same_sample(first, fit)
        self._refitted = [name for name, fit in given.items() if not fit.estimate.is_maximum]
        self._fits = fits = {name: at_maximum(fit) for name, fit in given.items()}

        self._tests, self._pairs, options = {}, [], options.in_sequence()
        names = pd.Index(list(fits))
        self.pvalues = pd.DataFrame(np.nan, names.rename("null"), names.rename("rival"))
        for name, fit in fits.items():
            rivals = {other: rival for other, rival in fits.items() if other != name}
            self._tests[name], gains = specification_test(
                fit, name, list(rivals.values()), self._reps, options
            )
            for (other, rival), simulated in zip(rivals.items(), gains, strict=True):
                self._pairs.append(Direction(name, other, rival.llf - fit.llf, simulated))
                self.pvalues.loc[name, other] = self._pairs[-1].pvalue
        self.table = self._tabulate()
        self.conclusion = self._conclude()

    def _tabulate(self) -> pd.DataFrame:
        fits = self._fits.values()
        table = pd.DataFrame(
            [(describe(fit.approx), fit.llf, fit.aic, fit.bic) for fit in fits],
            pd.Index(list(self._fits), name="model"),
            ["approx", "llf", "aic", "bic"],
        )
        table["weight"] = special.softmax(-table["aic"].to_numpy() / 2)
        table["specification"] = [test.pvalue for test in self._tests.values()]
        # Each model meets several rivals, so the level is shared among them.
        is_beaten = (self.pvalues <= self._alpha / (len(fits) - 1)).any(axis=1)
        table["rejected"] = (table["specification"] <= self._alpha) | is_beaten

        estimates = []
        for fit in fits:
            row: dict[str, float] = {}
            for name, value, error in zip(fit.spec.names, fit.params, fit.bse, strict=True):
                # A space keeps a parameter called "weight" apart from the column of that name.
                row |= {f"{name} " if name in table else name: value, f"se({name})": error}
            estimates.append(row)
        return table.join(pd.DataFrame(estimates, table.index))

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
        """Report the estimates side by side, the criteria, the tests and the conclusion.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            A report to print, which also has ``as_latex()``, ``as_html()`` and ``as_csv()``.
        """
        fits, table, names = self._fits, self.table, list(self._fits)
        estimates = [["Estimates", *names]]
        for parameter in dict.fromkeys(n for fit in fits.values() for n in fit.spec.names):
            values, errors = zip(*(_cells(fit, parameter) for fit in fits.values()), strict=True)
            estimates += [[parameter, *values], ["", *errors]]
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
        sample, nobs = first.facts, first.estimate.nobs
        facts = [
            ("Dep. Variable:", ", ".join(sample.names), count_label(first.spec), str(nobs)),
            ("Sample:", sample.period, "Replicates:", str(self._reps)),
            ("Clock:", sample.clock),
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
            fit.likelihood.approx.is_exact for fit in self._fits.values()
        ):
            notes.append(
                "The likelihoods come from different approximations, so AIC and BIC compare those "
                "as well as the models. The bootstrap p-values allow for that."
            )
        notes += [
            f"{name} is shown at its maximum-likelihood estimates." for name in self._refitted
        ]
        notes += [note for pair in self._pairs for note in pair.notes()]
        for name, fit in self._fits.items():
            notes += [f"{name}: {note}" for note in fit.estimate.notes]
        return notes

    def plot(self, fig: Figure | None = None) -> Figure:
        """Draw for each model its PIT, and each test's null distribution and observed value.

        Parameters
        ----------
        fig : matplotlib.figure.Figure, optional
            A figure to draw on, in place of a new one.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        count = len(self._fits)
        fig, axes = plots.panels(fig, count, count + 1, (3.1, 2.5))
        for row, (name, fit) in zip(axes.reshape(count, -1), self._fits.items(), strict=True):
            pit_axes, test_axes, *rival_axes = row
            diagnostics.draw_pit(pit_axes, one_step(fit).pit(fit.data.ends), f"{name}: PIT")
            test, title = self._tests[name], f"{name}: specification"
            null = plots.NullDistribution(title, test.simulated, test.statistic, test.pvalue)
            plots.draw_null(test_axes, null, "Statistic")
            own = [pair for pair in self._pairs if pair.null == name]
            for ax, pair in zip(rival_axes, own, strict=True):
                title = f"{name} against {pair.rival}"
                null = plots.NullDistribution(title, pair.simulated, pair.observed, pair.pvalue)
                plots.draw_null(ax, null, "Rival's gain in llf")
        return fig

    def to_html(self, path: str | Path | None = None) -> str:
        """Write one self-contained page, with the figures.

        Parameters
        ----------
        path : str or Path, optional
            A file to save it in.

        Returns
        -------
        str
            The page.
        """
        pictures: dict[str, Callable] = {"Tests of each model": self.plot}
        for name, fit in self._fits.items():
            caption = f"The data over paths simulated from {name}"
            pictures[caption] = partial(figures.plot_simulation, fit)
        return _saved(page(self.summary(), pictures), path)

    def to_latex(self, path: str | Path | None = None) -> str:
        """Write the summary's tables, for a document that loads booktabs.

        Parameters
        ----------
        path : str or Path, optional
            A file to save them in.

        Returns
        -------
        str
            The tables and their notes.
        """
        return _saved(self.summary().as_latex(), path)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def _cells(fit: Fit, parameter: str) -> tuple[str, str]:
    """Write an estimate and its bracketed error, or nothing if the model lacks the parameter."""
    if parameter not in fit.spec.names:
        return "", ""
    j = fit.spec.names.index(parameter)
    error = "fixed" if parameter in fit.estimate.fixed else number(fit.bse[j])
    error = "bound" if parameter in fit.estimate.on_bound else error
    return number(fit.params[j]), f"({error})"


def _p(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.3f}"


def _saved(text: str, path: str | Path | None) -> str:
    if path is not None:
        Path(path).write_text(text, encoding="utf-8")
    return text
