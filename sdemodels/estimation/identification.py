"""Which parameters the data do not determine.

Each check returns directions, in natural parameters, along which the fit is no worse. Their length
makes a huge variance; an infinite one would spoil tests of the other parameters.
"""

from functools import partial

import numpy as np

from sdemodels.approx.quadrature_filter import QuadratureFilter
from sdemodels.equation import Equation, Timing, form_of
from sdemodels.equation.form import complex_step
from sdemodels.equation.text import parse
from sdemodels.estimation.fit import Estimator
from sdemodels.estimation.fits import Fits
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.estimation.vectors import REDUNDANT


def redundant_directions(
    estimator: Estimator, fit: Fits, slopes: np.ndarray, count: int
) -> np.ndarray:
    """The ``count`` directions in which no transition's density changes."""
    free = estimator.region.free
    information = free @ fit.opg @ free.T
    scale = np.sqrt(information.diagonal())
    scale = np.where(scale > 0, scale, 1 / np.maximum(abs(free @ fit.points), 1))
    flat = np.linalg.eigh(information / np.outer(scale, scale))[1][:, :count].T
    return (flat / scale) @ free @ slopes.T / np.sqrt(REDUNDANT)


def sees_only_moments(likelihood: Likelihood) -> bool:
    """Whether all that is known of the hidden states comes from means and autocovariances.

    That is so unless a quadrature filter finds them in the size of the observed states' surprises.
    """
    equation = likelihood.equation
    hidden = {name for i, name in enumerate(equation.states) if i not in equation.columns}
    texts = [text for i in equation.columns for text in equation.diffusion[i]]
    felt = any(parse(text).names & hidden for text in texts)
    exact = form_of(equation).gaussian  # then the scores themselves show it
    return (
        bool(hidden)
        and not exact
        and not (felt and isinstance(likelihood.approx, QuadratureFilter))
    )


def unseen_directions(
    estimator: Estimator, params: np.ndarray, units: np.ndarray, path: np.ndarray, timing: Timing
) -> np.ndarray:
    """Directions that leave the observed states' mean and spectrum as they are.

    A Gaussian filter's likelihood is not quite flat along them, since the filtered state enters its
    variances. That trace is enough to stop an optimiser, and far too little to trust.
    ``units`` are each parameter's standard error if the others were known.
    """
    equation = estimator.likelihood.equation
    estimated = estimator.region.estimated
    # What is unseen is unseen everywhere, and an estimate on a bound would hide some of it.
    low, high = np.array(equation.public_bounds).T
    room = np.minimum(high - params, params - low)
    inward = np.where(high - params < params - low, -1, 1)
    tiny = (abs(params) < units / 100) | (room < units / 100)
    units = np.minimum(np.maximum(abs(params), units), (high - low) / 2)
    params = params + inward * tiny * units * np.isin(np.arange(len(params)), estimated) / 3
    units = np.diag(units)[estimated]
    trials = np.vstack([params + 1e-5 * units, params - 1e-5 * units])
    with np.errstate(all="ignore"):
        up, down = np.split(_features(equation, trials, path, timing), 2)
        slopes = np.nan_to_num((up - down) / np.linalg.norm(up - down, axis=0), posinf=0, neginf=0)
        slopes[:, ~(np.linalg.norm(up - down, axis=0) > 1e-10 * abs(up).max(axis=0))] = 0
    lengths = np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
    axes, sizes, _ = np.linalg.svd(slopes / lengths)
    flat = axes.T[sizes < 1e-6]
    flat = np.where(abs(flat) > 1e-4, flat, 0) / lengths.T
    flat /= abs(flat).max(axis=1, keepdims=True)
    return 1e3 * np.sign(flat) * np.sqrt(abs(flat)) @ units


def _features(
    equation: Equation, trials: np.ndarray, path: np.ndarray, timing: Timing
) -> np.ndarray:
    """For each trial: the observed states' mean drift, and their spectrum near a few rows."""
    form, size, seen = form_of(equation), len(equation.states), list(equation.columns)
    hidden = [i for i in range(size) if i not in seen]
    rows = np.linspace(0, timing.n - 1, 12).astype(int)
    known = np.nanmean(path[seen], axis=1, keepdims=True)
    point = np.ones((size, len(trials), len(rows) + 1))
    point[seen] = np.hstack(
        [known, np.where(np.isnan(path[seen][:, rows]), known, path[seen][:, rows])]
    )[:, None]
    names = ["t"] * equation.timed + list(equation.covariates)
    inputs = {
        n: np.r_[line.mean(), line[rows]] for n, line in zip(names, timing.lines, strict=True)
    }

    def evaluate(texts: tuple[str, ...], at: np.ndarray) -> np.ndarray:
        values = inputs | dict(zip(equation.states, at, strict=True))
        parts = [form.evaluate(text, trials.T[..., None], values) + 0 * at[0] for text in texts]
        return np.stack(parts, axis=-1)

    def jacobian() -> np.ndarray:
        drift, directions = partial(evaluate, equation.drift), np.eye(size)[..., None, None]
        return np.stack([complex_step(drift, point, each) for each in directions], axis=-1)

    for _ in range(1 if form.affine else 20):  # hidden states rest, given the observed ones' mean
        turn = jacobian()[:, 0][:, hidden][:, :, hidden]
        pull = evaluate(equation.drift, point)[:, 0, hidden]
        point[hidden] -= (np.linalg.pinv(np.nan_to_num(turn)) @ pull[..., None]).transpose(1, 0, 2)
    loadings = np.stack([evaluate(row, point + 0j) for row in equation.diffusion], axis=-2)
    turn, step = np.nan_to_num(jacobian()), np.mean(timing.steps)
    features = [evaluate(equation.drift, point)[:, 0, seen]]
    for frequency in np.geomspace(1 / timing.n, 2, 8) / step:
        response = np.linalg.inv(1j * frequency * np.eye(size) - turn)[..., seen, :]
        spectrum = response @ loadings @ loadings.mT @ response.conj().mT
        features += [spectrum.real, np.triu(spectrum.imag, 1)]
    features.append(trials[:, len(trials.T) - len(seen) * equation.noisy :])
    return np.hstack([feature.reshape(len(trials), -1) for feature in features])
