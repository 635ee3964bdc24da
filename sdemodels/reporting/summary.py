"""The summary of one fit."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sdemodels.estimation.record import Fit
from sdemodels.laws.support import POSITIVE
from sdemodels.reporting.report import Report, number
from sdemodels.reporting.statements import count_label, statements
from sdemodels.specification import ModelSpec
from sdemodels.specification.numeric import complex_step
from sdemodels.specification.text import parse
from sdemodels.transitions.base import describe

#: A sine or a cosine in equation text, with up to two levels of brackets inside it.
_SINE = re.compile(r"\b(sin|cos)\(([^()]|\(([^()]|\([^()]*\))*\))*\)")


class WaldTests(NamedTuple):
    """Each parameter's test of zero, and its interval at the level ``alpha``."""

    tvalues: np.ndarray
    pvalues: np.ndarray
    intervals: np.ndarray
    alpha: float
    use_t: bool


def summarise(
    fit: Fit, tests: WaldTests, title: str | None, yname: str | None, xname: Sequence[str] | None
) -> Report:
    """Report the estimates, with the equation, the approximation, the clock and any notes."""
    names = list(xname or fit.spec.names)
    if len(names) != len(fit.params):
        raise ValueError(f"xname has {len(names)} names for {len(fit.params)} parameters.")
    tables = [_estimates(fit, tests, names)]
    derived = [
        [name, number(value), number(error) if error else ""]
        for name, value, error in derived_quantities(fit.spec, fit.params, fit.estimate.cov)
        if not error > 1e4 * abs(value)
    ]
    if derived:
        tables.append([["Derived", "value", "std err"], *derived])
    notes = [*fit.estimate.notes, *_filter_notes(fit), *_bias_notes(fit)]
    return Report(title or f"{fit.name} Results", _facts(fit, yname), tables, notes)


def derived_quantities(
    spec: ModelSpec, params: np.ndarray, cov: np.ndarray
) -> Iterator[tuple[str, float, float]]:
    """Give each half-life and Feller ratio: its name, value, and error by the delta method."""
    structure = spec.structure
    for i, state in enumerate(spec.states):
        texts = {}
        if (rate := structure.reversion_rates.get(i)) and structure.evaluate(rate, params) > 0:
            texts["Half-life"] = f"log(2) / ({rate})"
        if i in structure.feller_ratios:
            texts["Feller ratio"] = structure.feller_ratios[i]
        for name, text in texts.items():
            function = partial(structure.evaluate, text)
            gradient = complex_step(function, params[:, None], np.eye(len(params)))
            gradient = np.broadcast_to(gradient, len(params))
            error = math.sqrt(max(gradient @ cov @ gradient, 0))
            label = f"{name} ({state})" if len(spec.states) > 1 else name
            yield label, float(function(params)), error


def _facts(fit: Fit, yname: str | None) -> list[tuple[str, ...]]:
    spec, estimate, sample = fit.spec, fit.estimate, fit.facts
    facts: list[tuple[str, ...]] = [
        ("Dep. Variable:", yname or ", ".join(sample.names), count_label(spec), str(estimate.nobs)),
        ("Model:", fit.name, "Log-Likelihood:", f"{fit.llf:.3f}"),
        ("Approximation:", describe(fit.approx), "AIC:", f"{fit.aic:.3f}"),
        ("Covariance Type:", str(estimate.cov_type), "BIC:", f"{fit.bic:.3f}"),
        ("Converged:", "yes" if estimate.converged else "NO", "HQIC:", f"{fit.hqic:.3f}"),
    ]
    facts += [("" if i else "Equation:", text) for i, text in enumerate(spec.dynamics.shown)]
    facts += statements(spec, sample.names, sample.first_row)
    return [*facts, ("Sample:", sample.period), ("Clock:", sample.clock)]


def _estimates(fit: Fit, tests: WaldTests, names: Sequence[str]) -> list[list[str]]:
    ends = f"[{tests.alpha / 2:g}", f"{1 - tests.alpha / 2:g}]"
    letter = "t" if tests.use_t else "z"
    table, bse = [["", "coef", "std err", letter, f"P>|{letter}|", *ends]], fit.bse
    for j, name in enumerate(names):
        cells = [number(bse[j]), f"{tests.tvalues[j]:.3f}", f"{tests.pvalues[j]:.3f}"]
        cells += map(number, tests.intervals[j])
        if fit.spec.names[j] in fit.estimate.fixed:
            cells = ["(fixed)", "", "", "", ""]
        elif fit.spec.names[j] in fit.estimate.on_bound:
            cells = ["(bound)", "", "", "", ""]
        table.append([name, number(fit.params[j]), *cells])
    return table


def _has_noise(fit: Fit, state: int) -> bool:
    """Say whether a state's diffusion is not zero, with vanished volatilities taken as zero."""
    spec, params = fit.spec, fit.params
    for j, _ in spec.structure.volatilities[state]:
        if spec.names[j] in fit.estimate.on_bound and spec.parameters[j].bounds == POSITIVE:
            return False
    # Any place inside the support will do, unless it is a special one.
    inside = [support.from_xi(np.array(0.37)).x for support in spec.dynamics.supports]
    place = dict.fromkeys(spec.dynamics.exogenous, 0.37) | dict(
        zip(spec.states, inside, strict=True)
    )
    row = spec.dynamics.diffusion.rows[state]
    return any(spec.structure.evaluate(text, params, place) != 0 for text in row)


def _filter_notes(fit: Fit) -> Iterator[str]:
    if fit.spec.uncertain and not fit.likelihood.approx.is_exact:
        states = " and ".join(fit.spec.states[i] for i in fit.spec.uncertain)
        yield (
            f"The likelihood is approximate: the filter keeps only the mean and variance of "
            f"{states}. approximation_error() measures what that does to the estimates."
        )


def _bias_notes(fit: Fit) -> Iterator[str]:
    """Mean reversion is overestimated by about 4 / span, or half that if the mean is known.

    That is known only of a state with noise of its own, around a mean that is still or seasonal.
    """
    spec, span = fit.spec, fit.facts.span
    free = {
        entry.symbol for entry in spec.parameters.entries if entry.name not in fit.estimate.fixed
    }
    for state, text in spec.structure.reversion_rates.items() if fit.estimate.is_maximum else ():
        rate, in_rate = spec.structure.evaluate(text, fit.params), parse(text).names
        drift = spec.dynamics.drift.texts[state]
        moving = parse(_SINE.sub("1", drift)).names & {"t", *spec.states}
        if moving - {spec.states[state]} or not _has_noise(fit, state):
            continue
        estimates_mean = parse(drift).names & (free - in_rate)
        bias = (4 if estimates_mean else 2) / span
        if in_rate & free and rate > 0 and bias > 0.1 * rate:
            yield (
                f"The sample is short for its mean reversion: over a span of {span:.3g}, {text} is "
                f"overestimated by about {bias:.2g}, and these intervals cover too rarely. See "
                "bias_corrected() and conf_int(method='bootstrap')."
            )
