"""Rough stand-ins for what was not observed, from which starts can be found as for full data."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec
from sdemodels.specification.parameters import Role
from sdemodels.specification.text import parse

_POWERS = np.logspace(-20, 20, 401)
_GRID = np.sort(np.concatenate([-_POWERS, _POWERS, np.linspace(-80, 80, 320)]))


def window(n: int) -> int:
    """Count the rows that a stand-in is averaged over."""
    return min(max(n // 25, 2), 40)


def thinned(paths: np.ndarray, timing: Timing) -> tuple[Timing, np.ndarray]:
    """Pair rows a window apart. Over less, an average is smoother than the state."""
    width = min(window(timing.n), timing.n - 1)
    starts = np.arange(0, timing.n - width, max(width // 2, 1))
    elapsed = np.cumsum(timing.each_step)
    steps = elapsed[starts + width] - elapsed[starts]
    exogenous = [values[starts] for values in timing.exogenous]
    pairs = paths.take(np.concatenate([starts, starts + width]), axis=-1)
    return Timing.of(steps, exogenous, len(starts), len(starts)), pairs


class Guess(NamedTuple):
    """One way to stand in for what was not observed.

    Attributes
    ----------
    follows_trend
        Whether a hidden state in a drift follows the local trend, and not the local level.
    windows
        How many windows it is averaged over.
    noise_share
        The share of the variance of a column's changes that is put down to measurement error.
    """

    follows_trend: bool
    windows: int
    noise_share: float


#: The tests that recover hidden states' parameters check these.
GUESSES = (Guess(False, 1, 0.05), Guess(True, 1, 0.3), Guess(False, 4, 0.05))


def completions(
    spec: ModelSpec, params: np.ndarray, estimated: list[int], paths: np.ndarray, timing: Timing
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give a few versions of the paths with nothing missing, and variances for the noises."""
    observation, volatile, filled = spec.observation, spec.structure.volatile, paths.copy()
    for i in observation.with_gaps:
        for series in filled[:, i]:
            (seen,) = np.nonzero(~np.isnan(series))
            series[:] = np.interp(np.arange(len(series)), seen, series[seen])
    noisy = [i for i, column in observation.by_state.items() if column.is_noisy]
    changes = _changes_by_noise(spec, filled, timing)
    for i in noisy:  # Noise may have carried values outside the support.
        low, high = spec.dynamics.supports[i]
        margin = filled[:, i].std(axis=-1, keepdims=True) / 4
        filled[:, i] = np.clip(filled[:, i], low + margin, high - margin)

    count = 2 if noisy else 1
    if any(i not in volatile for i in spec.hidden):
        count = len(GUESSES)
    for guess in GUESSES[:count]:
        complete, known = filled.copy(), list(observation.states)
        waiting = sorted(spec.hidden, key=lambda i: i not in volatile)
        while waiting:
            i = next((i for i in waiting if _effects(spec, i, known)), waiting[0])
            series = _stand_in(spec, params, estimated, i, known, complete, timing, guess)
            complete[:, i, : timing.n] = series
            complete[:, i, timing.lag :] = np.hstack([series[:, 1:], series[:, -1:]])
            known.append(i)
            waiting.remove(i)
        yield complete, changes * guess.noise_share


def _changes_by_noise(spec: ModelSpec, paths: np.ndarray, timing: Timing) -> np.ndarray:
    """Give for each noise the least variance of the changes of a state that it blurs, or 1."""
    variances = (paths[..., timing.lag :] - paths[..., : timing.n]).var(axis=-1)
    noises = spec.parameters.with_role(Role.NOISE)
    least = np.ones((len(paths), len(noises)))
    for k, j in enumerate(noises):
        if blurred := [i for i, column in spec.observation.by_state.items() if column.noise == j]:
            least[:, k] = variances[:, blurred].min(axis=1)
    return least


def _effects(spec: ModelSpec, hidden: int, known: list[int]) -> list[tuple[int, bool]]:
    """List the known states that the hidden one acts on, and whether through the diffusion."""
    name, drift, diffusion = spec.states[hidden], spec.dynamics.drift, spec.dynamics.diffusion
    shaken = [i for i in known if any(name in parse(text).names for text in diffusion.rows[i])]
    pulled = [i for i in known if name in parse(drift.texts[i]).names]
    return [(i, True) for i in shaken] + [(i, False) for i in pulled]


def _stand_in(
    spec: ModelSpec,
    params: np.ndarray,
    estimated: list[int],
    hidden: int,
    known: list[int],
    paths: np.ndarray,
    timing: Timing,
    guess: Guess,
) -> np.ndarray:
    """Follow the local variance, level or trend of a known state that the hidden one acts on."""
    affected, through_diffusion = [*_effects(spec, hidden, known), (known[0], False)][0]
    level = paths[:, affected, : timing.n]
    change = paths[:, affected, timing.lag :] - level
    # Each further hidden state is smoother, so that no two stand-ins are the same.
    width = window(timing.n) * (guess.windows + len(known) - len(spec.observation.direct))

    def smooth(values: np.ndarray) -> np.ndarray:
        return uniform_filter1d(values, min(width, timing.n), axis=-1, mode="reflect")

    if through_diffusion:
        local = smooth(change**2 / timing.steps)
        local = np.maximum(local, 1e-3 * local.mean(axis=-1, keepdims=True))
        pairs = zip(paths, local, strict=True)
        return np.array([_invert(spec, params, estimated, hidden, affected, *p) for p in pairs])
    series = smooth(change / timing.steps if guess.follows_trend else level)
    support = spec.dynamics.supports[hidden]
    if support.low < series.min() and series.max() < support.high:
        return series
    scores = (series - series.mean(axis=-1, keepdims=True)) / series.std(axis=-1, keepdims=True)
    return support.from_xi(support.side * scores / 2).x


def _invert(
    spec: ModelSpec,
    params: np.ndarray,
    estimated: list[int],
    hidden: int,
    affected: int,
    path: np.ndarray,
    variances: np.ndarray,
) -> np.ndarray:
    """Find the hidden state's values that give the affected one's diffusion these variances.

    If a free parameter scales that diffusion, their mean is put where the hidden state rests.
    """
    low, high = spec.dynamics.supports[hidden]
    grid = _GRID[(low < _GRID) & (high > _GRID)]
    medians = np.nan_to_num(np.median(path, axis=-1), nan=1.0)
    values = dict(zip(spec.states, medians, strict=True)) | {spec.states[hidden]: grid}
    values |= dict.fromkeys(spec.dynamics.exogenous, 0.0)
    row = spec.dynamics.diffusion.rows[affected]
    with np.errstate(all="ignore"):
        curve = np.log(sum(spec.structure.evaluate(text, params, values) ** 2 for text in row))
        # A free rate that is zero would hide where the state rests.
        moving = np.where((params == 0) & np.isin(range(len(params)), estimated), 1.0, params)
        pull = spec.structure.evaluate(spec.dynamics.drift.texts[hidden], moving, values) + 0 * grid
    is_scaled = any(j in estimated for j, _ in spec.structure.volatilities[affected])
    if is_scaled and len(rests := np.flatnonzero((pull[:-1] > 0) & (pull[1:] <= 0))):
        at_rest = curve[rests[0] + 1]
        # A volatility that rests at zero says nothing of its size.
        if abs(at_rest - curve[rests[0]]) < 1 and abs(at_rest) < 30:
            curve += np.log(variances.mean()) - at_rest
    # Where two values give one variance, as for a hidden volatility, take the greater.
    rising = np.isfinite(curve) & (np.arange(len(grid)) >= np.nanargmin(curve))
    usable = rising if rising.sum() > 2 else np.isfinite(curve)
    order = np.argsort(curve[usable])
    return np.interp(np.log(variances), curve[usable][order], grid[usable][order])
