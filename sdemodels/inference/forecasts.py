"""Forecast distributions: in closed form where the law is known, and by simulation otherwise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from sdemodels.approx.choice import resolve
from sdemodels.approx.filtering import needs_filter
from sdemodels.approx.nodes import hermite
from sdemodels.approx.qml import QML
from sdemodels.equation import Equation, Timing, form_of
from sdemodels.estimation.distribution import Transitions
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.estimation.smoothing import conditional_moments, level_moments
from sdemodels.exceptions import read_count
from sdemodels.simulation import paths
from sdemodels.simulation.origins import Origin, factorise
from sdemodels.simulation.replicates import Seed

#: Draws of the parameters, when their uncertainty is included.
DRAWS = 250


class Outlook(NamedTuple):
    """Moments and a quantile function, in levels: a row for each time and a column a series."""

    mean: np.ndarray
    variance: np.ndarray
    quantile: Callable[[float], np.ndarray]


def one_step(results: Any, count: int | None = None) -> Outlook:
    """The first ``count`` observations after the first, each given those before it."""
    model, equation = results.model, results.model.equation
    mean, variance = (m.reshape(results.nobs, -1)[:count] for m in results._moments)
    if needs_filter(equation):
        return _by_moments(mean, variance, np.array([low == 0 for low, _ in equation.data_support]))

    def quantile(q: float) -> np.ndarray:
        laws = Transitions(model._pinned, results.params, *model.observations.layout)
        return equation.to_levels(laws.quantile(q)[None]).T[:count]

    return Outlook(mean, variance, quantile)


def from_row(
    results: Any,
    row: int,
    steps: int,
    exog: Any,
    *,
    parameter_uncertainty: bool = False,
    repetitions: int = 20_000,
    rng: Seed = 0,
    **options: Any,
) -> Outlook:
    """The ``steps`` rows after ``row``, given the data up to it."""
    model, params, equation = results.model, results.params, results.model.equation
    form, origin = form_of(equation), model._origin(params, row=row)
    timing = model.observations.from_start(row + steps + 1, exog).part(slice(row, None), steps, 1)
    moments = None if parameter_uncertainty else _exact_moments(equation, params, origin, timing)
    logged = np.array([equation.logged[i] for i in equation.columns])
    if moments is not None and (
        form.law == "gaussian" or (form.law == "lognormal" and not equation.noisy)
    ):
        mean, variance = level_moments(moments[0], moments[1], logged)
        floor = 0 if form.law == "gaussian" else equation.support[0][0]
        shifted = _by_moments(mean - floor, variance, logged | (form.law == "lognormal"))
        return Outlook(mean, variance, lambda q: shifted.quantile(q) + floor)

    outlook = None
    if form.law == "cir" and not (
        parameter_uncertainty or equation.uncertain or equation.covariates
    ):
        outlook = _square_root(equation, params, origin, timing)
    if outlook is None:
        generator, repetitions = np.random.default_rng(rng), read_count("repetitions", repetitions)
        paths.check_size(steps, len(equation.states), repetitions)
        draws = _draw_params(results, generator) if parameter_uncertainty else params[None]
        options |= {"repetitions": -(-repetitions // len(draws)), "rng": generator}
        parts = [paths.simulate(equation, draw, timing, origin, **options)[1:] for draw in draws]
        values = np.concatenate(parts, axis=-1).reshape(steps, len(equation.states), -1)
        values = values[:, list(equation.columns)]
        outlook = Outlook(
            values.mean(-1), values.var(-1), lambda q: np.quantile(values, q, axis=-1)
        )
    if moments is not None and not logged.any():
        outlook = outlook._replace(mean=moments[0], variance=moments[1])
    return outlook


def _by_moments(mean: np.ndarray, variance: np.ndarray, positive: np.ndarray) -> Outlook:
    """Normal laws with these moments, or lognormal ones for the ``positive`` columns."""

    def quantile(q: float) -> np.ndarray:
        z = special.ndtri(q)
        with np.errstate(all="ignore"):
            spread = np.log1p(variance / mean**2)
            skewed = mean * np.exp(z * np.sqrt(spread) - spread / 2)
        return np.where(positive, skewed, mean + z * np.sqrt(variance))

    return Outlook(mean, variance, quantile)


def _exact_moments(
    equation: Equation, params: np.ndarray, origin: Origin, timing: Timing
) -> np.ndarray | None:
    """The observed states' means and variances, where they are linear in the start.

    Averaging over a few starts with the origin's mean and covariance is then exact.
    """
    form, size = form_of(equation), len(equation.states)
    lognormal = form.law == "lognormal" and not (equation.uncertain or equation.covariates)
    if not (form.affine or lognormal) or (equation.covariates and size > 1):
        return None
    seen = equation._replace(columns=tuple(range(size)), gaps=(), uncertain=(), noisy=False)
    likelihood = Likelihood(seen, QML() if form.affine else resolve("exact", seen), 0)

    def after(mean: np.ndarray, cov: np.ndarray, when: Timing) -> np.ndarray:
        offsets = np.multiply(*factorise(size * cov))
        starts, each = np.hstack([mean + offsets, mean - offsets]).T, []
        for start in starts if cov.any() else starts[:1]:
            pairs = np.repeat(start[:, None], 2 * when.n, axis=1)
            each.append(conditional_moments(likelihood, params, pairs, when))
        means, variances = np.stack(each, axis=1)
        return np.array([means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)])

    mean = equation.to_states(origin.levels[0])
    cov = np.zeros((size, size)) if origin.cov is None else origin.cov[0]
    if equation.covariates:
        rows: list[Any] = []
        for k in range(timing.n):
            mean, cov = after(mean, cov, timing.part(slice(k, k + 1), 1, 1))
            rows.append([mean, cov])
        moments: np.ndarray = np.concatenate(rows, axis=-1)
    else:
        moments = after(mean, cov, Timing.of(_horizons(timing), [], timing.n, timing.n))
    for i, sd in equation.noise(params).items():
        moments[1, i] += sd**2
    return moments[:, list(equation.columns)].mT if np.isfinite(moments).all() else None


def _horizons(timing: Timing) -> np.ndarray:
    return np.cumsum(np.broadcast_to(timing.steps, timing.n))


def _square_root(
    equation: Equation, params: np.ndarray, origin: Origin, timing: Timing
) -> Outlook | None:
    """The noncentral chi-square law, unless zero absorbs."""
    form, horizons = form_of(equation), _horizons(timing)[:, None]
    level, slope, spread, floor, power = form.law_values(params).values()
    scale = spread / 4 * horizons * special.exprel(slope * horizons)
    centre = (
        (equation.to_states(origin.levels[0]) - floor) ** power * np.exp(slope * horizons) / scale
    )
    if not (level > 0 and centre.max() < 1e9):
        return None

    def quantile(q: Any) -> np.ndarray:
        z = scale * stats.ncx2.ppf(q if power > 0 else 1 - q, 4 * level / spread, centre)
        return (np.exp if equation.logged[0] else np.asarray)(floor + z ** (1 / power))

    if form.affine and not equation.logged[0]:
        return Outlook(scale, scale, quantile)  # the caller has the exact moments
    points, weights = hermite(16)
    values = quantile(special.ndtr(points))
    mean = values @ weights[:, None]
    return Outlook(mean, (values - mean) ** 2 @ weights[:, None], quantile)


def _draw_params(results: Any, rng: np.random.Generator) -> np.ndarray:
    """Draws from the estimates' normal law in the optimiser's coordinates, within the region."""
    form, params = form_of(results.model.equation), results.params
    slopes = form.working_slopes(params)
    sd, root = factorise(slopes @ results.cov_params() @ slopes.T)
    points = form.working(params) + rng.standard_normal((40 * DRAWS, len(sd))) @ (sd * root).T
    points = points[(points @ form.rows.T >= form.floors).all(axis=1)][:DRAWS]
    draws = np.where(results.bse > 0, form.natural(points), params)
    if len(draws) < DRAWS or not np.isfinite(draws).all():
        raise ValueError(
            "The estimates are too uncertain, or too near their bounds, to draw parameters from. "
            "Hold the doubtful ones with fixed=, or leave out parameter_uncertainty."
        )
    return draws
