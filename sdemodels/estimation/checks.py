"""Whether a sample can be fitted by an equation, and if not, where and why."""

import numpy as np

from sdemodels.approx.auto import Auto, routes
from sdemodels.equation import Equation, Timing, form_of
from sdemodels.estimation.fit import Estimator
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.estimation.region import region_of
from sdemodels.estimation.starts import starts_for
from sdemodels.sample import Sample


def check_support(owner: str, equation: Equation, sample: Sample) -> None:
    if len(sample.values) != len(equation.states):
        raise ValueError(
            f"{owner} has {len(equation.states)} state(s), but the data has {len(sample.values)} "
            "columns. Select the column(s) to fit, as in frame['rate']."
        )
    for values, (low, high) in zip(sample.values, equation.level_support, strict=True):
        if (low == -np.inf or values.min() > low) and (high == np.inf or values.max() < high):
            continue
        outside = np.flatnonzero((values <= low) | (values >= high))
        needs = (
            "positive values" if (low, high) == (0, np.inf) else f"values in ({low:g}, {high:g})"
        )
        others = f" and {len(outside) - 1} more are outside too" if len(outside) > 1 else ""
        raise ValueError(
            f"{owner} needs {needs}, but the value at {sample.place(outside[0])} is "
            f"{values[outside[0]]:g}{others}. Pass levels rather than changes or returns, fit a "
            "stretch inside that range, or use a model that allows such values, such as Vasicek."
        )


def check_enough(sample: Sample, free: int) -> None:
    rows = sample.values.shape[1]
    if free and rows < free + 2:
        raise ValueError(
            f"The series is too short: {rows} observations cannot determine {free} parameters. "
            f"Give at least {free + 2}, or hold some parameters with fixed=."
        )
    for values in sample.values:
        if free and values[0] == values[-1] and (values == values[0]).all():
            raise ValueError(
                f"The series is constant: every value is {values[0]:g}, so it says nothing about "
                "an SDE. Check that it is the right column."
            )


def first_guess(estimator: Estimator, path: np.ndarray, timing: Timing) -> np.ndarray:
    """The best automatic start, in natural parameters."""
    equation = estimator.likelihood.equation
    starts = starts_for(equation, region_of(equation, estimator.fixed)).find(path[None], timing)[0]
    return form_of(equation).natural(starts[0, 0, :-2])


def no_likelihood(
    estimator: Estimator, sample: Sample, path: np.ndarray, timing: Timing, start: np.ndarray | None
) -> ValueError:
    """The error for a likelihood that is not finite at ``start``, or at any automatic start."""
    likelihood = estimator.likelihood
    equation, form = likelihood.equation, form_of(likelihood.equation)
    if isinstance(likelihood.approx, Auto):
        likelihood = Likelihood.coarsest(equation, routes(equation)[-1])
    params = first_guess(estimator, path, timing) if start is None else start
    solved = np.isfinite(params).all()
    if not solved:
        region = region_of(equation, estimator.fixed)
        params = form.natural(region.hold(starts_for(equation, region).first[0, 0]))
    rows = likelihood.working_rows(np.nan_to_num(form.working(params)), path, timing)
    finite = np.isfinite(rows).all(axis=0)
    if finite.all() and not solved:
        return ValueError(
            "The series has no noise: the drift explains every step exactly, so the likelihood "
            "has no maximum. Check that it is the right column, and not a date or a counter."
        )
    row = int(finite.argmin())
    values = ", ".join(f"{n} = {v:.4g}" for n, v in zip(equation.names, params, strict=True))
    return ValueError(
        f"The {likelihood.approx.name} log density is not finite for the step from "
        f"{sample.place(row)} ({sample.values[0, row]:g}) to {sample.place(row + 1)} "
        f"({sample.values[0, row + 1]:g}) at {values}. The diffusion may vanish there, or the "
        "equation be undefined. Check it and its support, or change start_params or fixed."
    )
