"""A model's declarations, checked and frozen."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from sdemodels.equation.equation import LINE, Equation, Interval
from sdemodels.equation.text import parse, substitute

MAX_STATES, MAX_PARAMETERS = 10, 100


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
