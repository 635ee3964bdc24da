"""Whether a sample can be fitted by an equation, and if not, where and why."""

import numpy as np

from sdemodels.approx.auto import Auto, routes
from sdemodels.equation import Equation, Timing, form_of
from sdemodels.estimation.fit import Estimator
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.sample import Sample


def outside(equation: Equation, data: np.ndarray) -> np.ndarray:
    """Which entries of data, with columns along the last axis but one, are outside the support."""
    low, high = np.array(equation.data_support).T[..., None]
    return (data <= low) | (data >= high)


def find_fault(owner: str, equation: Equation, sample: Sample) -> str | None:
    """What makes the values unfit for the equation, if anything does."""
    for values, i, (low, high) in zip(
        sample.values, equation.columns, equation.data_support, strict=True
    ):
        if equation.logged[i] and len(equation.states) > 1 and _are_gross_returns(values):
            return (
                f"{owner} needs prices, but this series stays near 1 and looks like gross returns. "
                "Pass its cumulative product."
            )
        beyond = values <= low if high == np.inf else (values <= low) | (values >= high)
        if not len(bad := beyond.nonzero()[0]):
            continue
        owner += f"'s {equation.states[i]}" * (len(equation.states) > 1)
        needs = (
            "positive values" if (low, high) == (0, np.inf) else f"values in ({low:g}, {high:g})"
        )
        others = f" and {len(bad) - 1} more are outside too" if len(bad) > 1 else ""
        return (
            f"{owner} needs {needs}, but the value at {sample.place(bad[0])} is "
            f"{values[bad[0]]:g}{others}. Pass levels rather than changes or returns, fit a "
            "stretch inside that range, or use a model that allows such values, such as Vasicek."
        )
    return None


def _are_gross_returns(values: np.ndarray) -> bool:
    """Prices wander, whereas 1 + return forgets each row at once."""
    gaps = values[~np.isnan(values)] - 1
    return len(gaps) > 50 and abs(gaps).max() < 0.5 and gaps[1:] @ gaps[:-1] < 0.4 * (gaps @ gaps)


def check_length(rows: int, columns: int, free: int, breaks: int = 0) -> None:
    least = -(-(free + 1) // columns) + 1 + breaks
    if free and rows < least:
        raise ValueError(
            f"The series is too short: {rows} observations cannot determine {free} parameters. "
            f"Give at least {least}, or hold some parameters with fixed=."
        )


def check_enough(sample: Sample, free: int) -> None:
    columns, rows = sample.values.shape
    check_length(rows, columns, free, len(sample.breaks))
    for values in sample.values if free else ():
        if not abs(values[-1] - values[0]) > 0 and np.nanmin(values) == np.nanmax(values):
            raise ValueError(
                f"The series is constant: every value is {np.nanmin(values):g}, so it says nothing "
                "about an SDE. Check that it is the right column."
            )
    if free and columns > 1:
        changes = np.diff(sample.values)
        changes = changes.compress(~np.isnan(changes).any(axis=0), axis=1)
        cov = np.cov(changes) if changes.shape[1] > columns + 1 else np.zeros((1, 1))
        spread = np.sqrt(cov.diagonal())
        if spread.all() and np.linalg.eigvalsh(cov / spread / spread[:, None])[0] < 1e-12:
            raise ValueError(
                "The columns move in exact step with each other, so their covariance is singular "
                "and the likelihood has no maximum. Leave out the column that repeats the others."
            )


def first_guess(estimator: Estimator, path: np.ndarray, timing: Timing) -> np.ndarray:
    """The best automatic start, in natural parameters."""
    starts = estimator.starts.find(path[None], timing)[0]
    return form_of(estimator.likelihood.equation).natural(starts[0, 0, :-2])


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
        params = form.natural(estimator.region.hold(estimator.starts.first[0, 0]))
    rows = likelihood.working_rows(np.nan_to_num(form.working(params)), path, timing)
    finite = np.isfinite(rows).all(axis=0)
    if finite.all() and not solved:
        return ValueError(
            "The series has no noise: the drift explains every step exactly, so the likelihood "
            "has no maximum. Check that it is the right column, and not a date or a counter."
        )
    row = int(timing.begins[finite.argmin()])
    values = ", ".join(f"{n} = {v:.4g}" for n, v in zip(equation.names, params, strict=True))
    ends = [", ".join(f"{v:g}" for v in sample.values[:, i]) for i in (row, row + 1)]
    cause = "The diffusion may vanish there, or the equation be undefined. Check it and its support"
    if len(equation.columns) > 1:
        cause = (
            "The covariance of the observed states is singular or undefined there. It takes as "
            "many independent noise sources as observed states: add one, or noise=True"
        )
    return ValueError(
        f"The {likelihood.approx.name} log density is not finite for the step from "
        f"{sample.place(row)} ({ends[0]}) to {sample.place(row + 1)} ({ends[1]}) at {values}. "
        f"{cause}, or change start_params or fixed."
    )
