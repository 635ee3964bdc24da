"""Rough stand-ins for what was not observed, from which starts can be found as for full data."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from sdemodels.equation import Equation, Timing, form_of
from sdemodels.equation.text import parse

_POWERS = np.logspace(-20, 20, 401)
_GRID = np.sort(np.concatenate([-_POWERS, _POWERS, np.linspace(-80, 80, 320)]))


def window(n: int) -> int:
    """The rows that a stand-in is averaged over."""
    return min(max(n // 25, 2), 40)


def thinned(paths: np.ndarray, timing: Timing) -> tuple[Timing, np.ndarray]:
    """Transitions a window long. Over shorter ones, an average is smoother than the state."""
    width = min(window(timing.n), timing.n - 1)
    starts = np.arange(0, timing.n - width, max(width // 2, 1))
    elapsed = np.cumsum(np.broadcast_to(timing.steps, timing.n))
    steps, lines = elapsed[starts + width] - elapsed[starts], [x[starts] for x in timing.lines]
    pairs = paths.take(np.concatenate([starts, starts + width]), axis=-1)
    return Timing.of(steps, lines, len(starts), len(starts)), pairs


def completions(
    equation: Equation, params: np.ndarray, paths: np.ndarray, timing: Timing
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A few versions of the paths with nothing missing, each with variances for any noise.

    A hidden state in a diffusion follows the local variance. One in a drift follows either the
    local level or the local trend.
    """
    filled, size = paths.copy(), len(equation.states)
    for i in equation.gaps:
        for line in filled[:, i]:
            (seen,) = np.nonzero(~np.isnan(line))
            line[:] = np.interp(np.arange(len(line)), seen, line[seen])
    changes = filled[..., timing.lag :] - filled[..., : timing.n]
    spread = changes[:, sorted(equation.columns) * equation.noisy].var(axis=-1)
    for i in equation.columns if equation.noisy else ():  # noise may have left the support
        (low, high), margin = equation.support[i], filled[:, i].std(axis=-1, keepdims=True) / 4
        filled[:, i] = np.clip(filled[:, i], low + margin, high - margin)
    hidden = [i for i in range(size) if i not in equation.columns]
    in_drift = any(i not in form_of(equation).volatile for i in hidden)
    for version in range(3 if in_drift else 1 + equation.noisy):
        whole, known = filled.copy(), list(equation.columns)
        waiting = sorted(hidden, key=lambda i: i not in form_of(equation).volatile)
        while waiting:
            i = next((i for i in waiting if _users(equation, i, known)), waiting[0])
            line = _stand_in(equation, params, i, known, whole, timing, version)
            whole[:, i, : timing.n] = line
            whole[:, i, timing.lag :] = np.hstack([line[:, 1:], line[:, -1:]])
            known.append(i)
            waiting.remove(i)
        yield whole, spread * (0.3 if version == 1 else 0.05)


def _users(equation: Equation, hidden: int, known: list[int]) -> list[tuple[int, bool]]:
    """The known states that the hidden one acts on, and whether through the diffusion."""
    name = equation.states[hidden]
    noisy = [i for i in known if any(name in parse(t).names for t in equation.diffusion[i])]
    pulled = [i for i in known if name in parse(equation.drift[i]).names]
    return [(i, True) for i in noisy] + [(i, False) for i in pulled]


def _stand_in(
    equation: Equation, params: np.ndarray, hidden: int, known: list[int], paths: np.ndarray,
    timing: Timing, version: int,
) -> np.ndarray:  # fmt: skip
    user, noisy = [*_users(equation, hidden, known), (known[0], False)][0]
    low, high = equation.support[hidden]
    level = paths[:, user, : timing.n]
    change = paths[:, user, timing.lag :] - level
    width = window(timing.n) * (1 + 3 * (version == 2) + len(known) - len(equation.columns))

    def smooth(values: np.ndarray) -> np.ndarray:
        return uniform_filter1d(values, min(width, timing.n), axis=-1, mode="reflect")

    if noisy:
        local = smooth(change**2 / timing.steps)
        local = np.maximum(local, 1e-3 * local.mean(axis=-1, keepdims=True))
        return np.array([
            _invert(equation, params, hidden, user, path, row)
            for path, row in zip(paths, local, strict=True)
        ])  # fmt: skip
    line = smooth(change / timing.steps) if version == 1 else smooth(level)
    if low < line.min() and line.max() < high:
        return line
    shares = np.exp(
        (line - line.mean(axis=-1, keepdims=True)) / line.std(axis=-1, keepdims=True) / 2
    )
    if np.isfinite(low + high):
        return low + (high - low) * shares / (1 + shares)
    return low + shares if np.isfinite(low) else high - shares


def _invert(
    equation: Equation, params: np.ndarray, hidden: int, user: int, path: np.ndarray,
    variances: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """The values of the hidden state that give the user's diffusion these variances."""
    form, (low, high) = form_of(equation), equation.support[hidden]
    grid = _GRID[(low < _GRID) & (high > _GRID)]
    values = dict(
        zip(equation.states, np.nan_to_num(np.median(path, axis=-1), nan=1.0), strict=True)
    )
    values |= dict.fromkeys(("t", *equation.covariates), 0.0) | {equation.states[hidden]: grid}
    with np.errstate(all="ignore"):
        curve = np.log(sum(form.evaluate(t, params, values) ** 2 for t in equation.diffusion[user]))
    # Where two values give one variance, as for a hidden volatility, take the greater.
    rising = np.isfinite(curve) & (np.arange(len(grid)) >= np.nanargmin(curve))
    usable = rising if rising.sum() > 2 else np.isfinite(curve)
    order = np.argsort(curve[usable])
    return np.interp(np.log(variances), curve[usable][order], grid[usable][order])
