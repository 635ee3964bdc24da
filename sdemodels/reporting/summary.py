"""The summary of one fit."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from sdemodels.equation import Equation, form_of
from sdemodels.equation.form import complex_step
from sdemodels.equation.text import parse
from sdemodels.estimation.covariance import DESCRIPTIONS
from sdemodels.reporting.report import Report, number


def summarise(
    results: Any, alpha: float, title: str | None, yname: str | None, xname: Sequence[str] | None
) -> Report:
    model = results.model
    equation, names = model.equation, list(xname or model.equation.names)
    if len(names) != len(equation.names):
        raise ValueError(f"xname has {len(names)} names for {len(equation.names)} parameters.")
    covariance = DESCRIPTIONS[results.cov_type]
    if results.cov_type == "HAC":
        covariance += f" ({results.cov_kwds['maxlags']} lags)"
    variables = yname or ", ".join(np.atleast_1d(model.endog_names))
    left = {
        "Dep. Variable:": variables,
        "Model:": type(model).__name__,
        "Approximation:": describe(results.approx),
        "Covariance Type:": covariance,
        "Converged:": "yes" if results.mle_retvals["converged"] else "NO",
    }
    right = {
        "No. Transitions:": str(results.nobs),
        "Log-Likelihood:": f"{results.llf:.3f}",
        "AIC:": f"{results.aic:.3f}",
        "BIC:": f"{results.bic:.3f}",
        "HQIC:": f"{results.hqic:.3f}",
    }
    facts: list[tuple[str, ...]] = [
        (*a, *b) for a, b in zip(left.items(), right.items(), strict=True)
    ]
    facts += [("" if i else "Equation:", line) for i, line in enumerate(equation.shown)]
    if hidden := [s for i, s in enumerate(equation.states) if i not in equation.columns]:
        facts.append(("Hidden:", ", ".join(hidden)))
    sample = model.data.describe()
    facts += [("Sample:", sample["period"]), ("Clock:", sample["clock"])]

    ends = f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"
    estimates = [["", "coef", "std err", "z", "P>|z|", *ends]]
    intervals = results.conf_int(alpha)
    for j, name in enumerate(names):
        rest = [number(results.bse[j]), f"{results.tvalues[j]:.3f}", f"{results.pvalues[j]:.3f}"]
        rest += map(number, intervals[j])
        if equation.names[j] in results.fixed_params:
            rest = ["(fixed)", "", "", "", ""]
        estimates.append([name, number(results.params[j]), *rest])

    figures = derived_figures(equation, results.params, results.cov_params())
    derived = [
        [name, number(value), number(error)]
        for name, value, error in figures
        if not error > 1e4 * abs(value)
    ]
    tables = [estimates] + ([[["Derived", "value", "std err"], *derived]] if derived else [])
    return Report(
        title or f"{type(model).__name__} Results",
        facts,
        tables,
        [*results.notes, *_bias_note(results, sample["span"])],
    )


def _bias_note(results: Any, span: float) -> Iterator[str]:
    """Mean reversion is overestimated by about 4 / span, or half that if the mean is known."""
    equation, form = results.model.equation, form_of(results.model.equation)
    free = {
        s
        for s, n in zip(equation.symbols, equation.names, strict=True)
        if n not in results.fixed_params
    }
    for name, text in form.figures.items():
        state = next((i for i, s in enumerate(equation.states) if name.endswith(f"({s})")), 0)
        if not (name.startswith("mean reversion") and results._estimate.maximised):
            continue
        rate, rates = form.evaluate(text, results.params), parse(text).names
        bias = (4 if parse(equation.drift[state]).names & free - rates else 2) / span
        if rates & free and rate > 0 and bias > 0.1 * rate:
            yield (
                f"The sample is short for its mean reversion: over a span of {span:.3g}, {text} is "
                f"overestimated by about {bias:.2g}, and these intervals cover too rarely. See "
                "bias_corrected() and conf_int(method='bootstrap')."
            )


def describe(approx: Any) -> str:
    """The strategy's name, and how to write it again where that says more."""
    code = repr(approx)
    options = "=" in code and len(code) < 30
    return f"{approx.name} ({code[code.index('(') + 1 : -1]})" if options else approx.name


def derived_figures(
    equation: Equation, params: np.ndarray, cov: np.ndarray
) -> Iterator[tuple[str, float, float]]:
    """Each figure's name, value, and standard error by the delta method."""
    form = form_of(equation)
    for name, text in form.figures.items():
        if name.startswith("mean reversion"):
            if not form.evaluate(text, params) > 0:
                continue
            name, text = name.replace("mean reversion", "Half-life"), f"log(2) / ({text})"
        slopes = complex_step(partial(form.evaluate, text), params[:, None], np.eye(len(params)))
        slopes = np.broadcast_to(slopes, len(params))
        yield name, float(form.evaluate(text, params)), math.sqrt(max(slopes @ cov @ slopes, 0))
