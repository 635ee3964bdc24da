"""A model's declarations, checked and frozen."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sdemodels.equation.text import parse, substitute

MAX_STATES, MAX_PARAMETERS = 10, 100
Interval = tuple[float, float]
LINE: Interval = (-math.inf, math.inf)


class Equation(NamedTuple):
    """dX = drift dt + diffusion dW, as text. It is immutable, and the key of every cache.

    Attributes
    ----------
    names, symbols
        What users call the parameters, and what the text does. They differ only with covariates.
    support
        That of the equation's own states, which are logarithms where ``logged``.
    shown
        The equation for people to read, a line for each state.
    columns
        The state that each column of the data holds.
    gaps, uncertain
        The states that some rows lack; and all that are hidden, noisy or have gaps.
    noisy
        Whether the last parameters are each observed state's measurement error.
    covariates, logs
        The names of the covariates in the text, and the parameters that users see as logarithms.
    time_unit
        The calendar years in one unit of dt. The text's ``t`` comes multiplied by it.
    scaled
        Whether the optimiser may move a parameter times a curved function of another.
    """

    states: tuple[str, ...]
    drift: tuple[str, ...]
    diffusion: tuple[tuple[str, ...], ...]
    names: tuple[str, ...]
    symbols: tuple[str, ...]
    bounds: tuple[Interval, ...]
    support: tuple[Interval, ...]
    logged: tuple[bool, ...]
    timed: bool
    shown: tuple[str, ...]
    columns: tuple[int, ...]
    gaps: tuple[int, ...] = ()
    uncertain: tuple[int, ...] = ()
    noisy: bool = False
    covariates: tuple[str, ...] = ()
    logs: tuple[int, ...] = ()
    scaled: bool = True
    time_unit: float = 1.0

    def __str__(self) -> str:
        return "; ".join(self.shown)

    @property
    def public_bounds(self) -> list[Interval]:
        return [LINE if j in self.logs else ends for j, ends in enumerate(self.bounds)]

    @property
    def level_support(self) -> tuple[Interval, ...]:
        """The support of each state's level."""
        return tuple(
            (math.exp(low), math.exp(high)) if logged else (low, high)
            for (low, high), logged in zip(self.support, self.logged, strict=True)
        )

    @property
    def data_support(self) -> list[Interval]:
        """The support of each column. Measurement error may carry a value outside its state's."""
        levels = self.level_support
        return [levels[i] if self.logged[i] or not self.noisy else LINE for i in self.columns]

    def to_states(self, levels: np.ndarray) -> np.ndarray:
        """Levels, with states along the last axis but one, as the equation's own states."""
        return self._transform(np.log, levels)

    def embed(self, data: np.ndarray) -> np.ndarray:
        """Columns of data as the equation's states, with NaN for the hidden ones."""
        if self.columns != tuple(range(len(self.states))):
            levels = np.full((*data.shape[:-2], len(self.states), data.shape[-1]), np.nan)
            levels[..., self.columns, :] = data
            data = levels
        return self.to_states(data)

    def to_levels(self, states: np.ndarray) -> np.ndarray:
        return self._transform(np.exp, states)

    def log_jacobian(self, ends: np.ndarray) -> Any:
        """What turns the log density of these states into that of their levels."""
        return -np.nansum(ends[..., self.logged, :], axis=-2) if any(self.logged) else 0.0

    def _transform(self, function: np.ufunc, values: np.ndarray) -> np.ndarray:
        if not any(self.logged):
            return values
        with np.errstate(all="ignore"):
            return np.where(np.array(self.logged)[:, None], function(values), values)


def _line(state: str, drift: str, row: tuple[str, ...], logged: bool) -> str:
    terms = [f"{_factor(drift)} dt"] if drift != "0" else []
    for j, text in enumerate(row):
        if text != "0":
            terms.append(f"{_factor(text)} dW{j + 1 if len(row) > 1 else ''}")
    left = f"d log({state})" if logged else f"d{' ' * (len(state) > 2)}{state}"
    return f"{left} = {' + '.join(terms)}"


def _factor(text: str) -> str:
    """Bracket a sum, so that it can be followed by dt."""
    depth = 0
    for position, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if character in "+-" and position and not depth:
            return f"({text})"
    return text


def declare(
    owner: str,
    *,
    states: Sequence[str],
    drift: Any,
    diffusion: Any,
    parameters: Mapping[str, Interval],
    support: Any,
    transforms: Mapping[str, str],
) -> Equation:
    """Check the declarations of the model called ``owner``."""
    states = (states,) if isinstance(states, str) else tuple(states)
    if not isinstance(parameters, Mapping) or not parameters:
        raise TypeError(
            f"{owner}.parameters must map each name to its bounds, as in "
            "{'kappa': (0, inf), 'mu': (-inf, inf)}."
        )
    _check_names(owner, states, tuple(parameters))
    drifts, diffusions = _texts(owner, len(states), drift, diffusion)

    known, used, radicands = {*states, *parameters, "t", "pi"}, set[str](), list[list[str]]()
    places = [(text, "drift") for text in drifts]
    for text, part in places + [(text, "diffusion") for row in diffusions for text in row]:
        formula = parse(text, f"the {part} of {owner}")
        if unknown := sorted(formula.names - known):
            raise ValueError(
                f"The {part} of {owner}, {text!r}, uses the unknown name '{unknown[0]}'. Add it to "
                f"`parameters`, or use one of {', '.join([*states, *parameters])}, t."
            )
        used |= formula.names
        radicands += formula.radicands
    if unused := [name for name in parameters if name not in used]:
        raise ValueError(
            f"{owner} declares the parameter '{unused[0]}', which its equation never uses. Remove "
            "it from `parameters`, or use it in the drift or the diffusion."
        )

    _check_keys(f"{owner}.transforms", transforms, states)
    if wrong := [kind for kind in transforms.values() if kind != "log"]:
        raise ValueError(f"{owner}.transforms has {wrong[0]!r}, but the only transform is 'log'.")
    logged = tuple(state in transforms for state in states)
    bounds = tuple(_interval(f"The bounds of {owner}'s {n}", b) for n, b in parameters.items())
    signed = {*states, "t", *(n for n, (low, _) in zip(parameters, bounds, strict=True) if low < 0)}
    doubtful = [[name for name in factors if name in signed] for factors in radicands]
    positive = {factors[0] for factors in doubtful if len(factors) == 1}
    supports = _supports(owner, states, support, logged, positive)
    timed = "t" in used
    names, columns = tuple(parameters), tuple(range(len(states)))
    logs = {state: f"log({state})" for state in transforms}
    rows = [tuple(substitute(text, logs) for text in row) for row in (drifts, *diffusions)]
    shown = tuple(map(_line, states, rows[0], rows[1:], logged))
    return Equation(
        states, drifts, diffusions, names, names, bounds, supports, logged, timed, shown, columns
    )


def _check_names(owner: str, states: tuple[str, ...], parameters: tuple[str, ...]) -> None:
    if not 0 < len(states) <= MAX_STATES or len(parameters) > MAX_PARAMETERS:
        raise ValueError(
            f"{owner} has {len(states)} states and {len(parameters)} parameters. A model takes 1 "
            f"to {MAX_STATES} states and at most {MAX_PARAMETERS} parameters."
        )
    names = (*states, *parameters)
    for name in names:
        if not (isinstance(name, str) and name.isidentifier() and name[0] != "_"):
            raise ValueError(
                f"{owner} uses {name!r} as a name. Use a letter, then letters, digits or '_'."
            )
        if name == "t" or names.count(name) > 1:
            raise ValueError(
                f"In {owner}, '{name}' names more than one of the states, the parameters and the "
                "time t. Rename it."
            )


def _texts(
    owner: str, size: int, drift: Any, diffusion: Any
) -> tuple[tuple[str, ...], tuple[tuple[str, ...], ...]]:
    def listed(value: Any) -> Sequence:
        return value if isinstance(value, tuple | list) else [value]

    def text(value: Any) -> str:
        if not isinstance(value, str | Real):
            raise TypeError(
                f"The drift and diffusion of {owner} must be text, such as 'kappa * (mu - x)', "
                f"not {type(value).__name__}."
            )
        return " ".join(str(value).split())

    drifts = tuple(map(text, listed(drift)))
    if len(drifts) != size:
        raise ValueError(
            f"{owner} has {size} state(s) but {len(drifts)} drift(s). Give one drift for each name "
            "in `states`."
        )
    rows = listed(diffusion)
    flat = size > 1 and not all(isinstance(row, tuple | list) for row in rows)
    lengths = [len(listed(row)) for row in rows]
    if flat or len(rows) != size or len(set(lengths)) != 1 or not 0 < lengths[0] <= 2 * MAX_STATES:
        raise ValueError(
            f"The diffusion of {owner} has the wrong shape. It needs one row for each of the "
            f"{size} state(s), each a tuple with one entry for each noise source (at most "
            f"{2 * MAX_STATES}), as in (('sigma', '0'), ('0', 'nu'))."
        )
    return drifts, tuple(tuple(map(text, listed(row))) for row in rows)


def _supports(
    owner: str, states: tuple[str, ...], support: Any, logged: tuple[bool, ...], positive: set[str]
) -> tuple[Interval, ...]:
    if not isinstance(support, Mapping):
        support = dict.fromkeys(states, support)
    _check_keys(f"{owner}.support", support, states)
    supports = []
    for state, is_logged in zip(states, logged, strict=True):
        low, high = _interval(f"The support of {owner}'s {state}", support.get(state, LINE))
        if is_logged:
            low, high = (math.log(end) if end > 0 else -math.inf for end in (low, high))
        # sqrt(x), log(x) and x^gamma say that x is positive, whether or not that was declared.
        supports.append((max(low, 0.0) if state in positive else low, high))
    return tuple(supports)


def _check_keys(place: str, mapping: Mapping, states: tuple[str, ...]) -> None:
    if unknown := [key for key in mapping if key not in states]:
        raise ValueError(f"{place} names {unknown[0]!r}, but the states are {', '.join(states)}.")


def _interval(place: str, ends: Any) -> Interval:
    pair = tuple(ends) if isinstance(ends, tuple | list) else ()
    if len(pair) != 2 or not all(isinstance(end, Real) for end in pair) or not pair[0] < pair[1]:
        raise ValueError(
            f"{place} must be (lower, upper) with lower < upper, not {ends!r}. Write inf for no "
            "limit, and use `fixed` to hold a parameter."
        )
    return float(pair[0]), float(pair[1])
