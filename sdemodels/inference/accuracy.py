"""A fit's approximation, measured against the true transition density."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from sdemodels.approx.auto import Auto, routes
from sdemodels.equation import Timing, form_of
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.estimation.routes import concrete, vanishes
from sdemodels.reporting import plots
from sdemodels.reporting.summary import describe
from sdemodels.sample import read_step
from sdemodels.simulation.origins import Origin, read_start
from sdemodels.simulation.paths import simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def true_density(results: Any) -> Any:
    """The strategy that gives the true density of this fit's equation, on its sample."""
    equation, (path, timing) = results.model.equation, results.model.observations.layout
    form, candidates = form_of(equation), routes(equation)
    automatic = Likelihood(equation, Auto(), 0)
    if form.law == "gaussian" or (form.law and not equation.uncertain):
        return "exact"
    if form.gaussian:
        return "qml"
    if len(equation.states) > 1 or equation.uncertain:
        reason = "it has several states, or noise"
    elif vanishes(equation, form.working(results.params)[None], path[None])[0]:
        reason = "its diffusion vanishes within the range of the data"
    elif not equation.timed or concrete(automatic, results.params, path, timing).approx.series:
        return candidates[-2]
    else:
        reason = "its coefficients change too much within a step"
    raise ValueError(
        f"The true likelihood of {type(results.model).__name__} is out of reach, as {reason}. "
        "Use bootstrap() to measure the estimator's bias instead."
    )


def plot_transition(
    results: Any,
    approx: Any,
    x: float | None,
    dt: float | None,
    t: float | None,
    fig: Figure | None,
) -> Figure:
    model, sample, params = results.model, results.model.sample, results.params
    equation = model.equation
    if len(equation.states) > 1 or equation.uncertain or equation.covariates:
        raise ValueError("plot_transition is for one state, without noise or covariates.")
    x = float(np.median(sample.values)) if x is None else x
    dt, t = (
        sample.step if dt is None else float(read_step(dt)),
        sample.times[-1] if t is None else t,
    )
    timing = Timing.of(dt, [np.array([t / equation.time_unit])] * equation.timed, 1)
    origin = Origin(read_start(equation, x, what="x")[None])
    draws = simulate(equation, params, timing, origin, repetitions=20_000, rng=0)[1]
    grid = np.linspace(np.quantile(draws, 2e-4), np.quantile(draws, 1 - 2e-4), 400)

    def curve(choice: Any) -> np.ndarray:
        other = object.__new__(type(model))
        other._attach(equation, None, dt, choice, None)
        return other.logpdf(params, grid, x, t=t)

    if approx is None:
        own = [] if results.approx.name in ("exact", "euler", "kessler", "sn") else [results.approx]
        approx = ["euler", "kessler", "sn", *own]
    choices = approx if isinstance(approx, list | tuple) else [approx]
    others = {a if isinstance(a, str) else describe(a): curve(a) for a in choices}
    title = f"{type(model).__name__}: from {x:.4g}, after a time of {dt:.4g}"
    return plots.densities(
        grid, curve(true_density(results)), others, title, model.endog_names, fig
    )
