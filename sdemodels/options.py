"""Checks of the plain options that many methods share."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any


def read_count(name: str, value: object, least: int = 1) -> int:
    """Check that the option ``name`` is a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def require_between(name: str, value: object, least: int, most: int) -> None:
    """Check that the option ``name`` is a whole number from ``least`` to ``most``."""
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")


def read_column(key: int | str, names: Sequence[str], kind: str = "column") -> int:
    """Give a column's position, from its name or its position."""
    for j, name in enumerate(names):
        if key in (j, name):
            return j
    raise ValueError(f"There is no {kind} {key!r}. Give a position or one of {', '.join(names)}.")


def read_alpha(alpha: object) -> float:
    """Check a probability that lies strictly between 0 and 1."""
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise ValueError(f"alpha must lie between 0 and 1, such as 0.05 for 5%, not {alpha!r}.")
    return float(alpha)


def read_probabilities(q: Any) -> list[float]:
    """Check one probability, or a flat list of them, strictly between 0 and 1."""
    listed = list(q) if isinstance(q, Iterable) and getattr(q, "ndim", True) else [q]
    if not (listed and all(isinstance(p, Real) and 0 < float(p) < 1 for p in listed)):
        raise ValueError(f"q must lie between 0 and 1, or be a list of such numbers, not {q!r}.")
    return [float(p) for p in listed]


def read_method(method: str | None, *known: str) -> str:
    """Check that ``method`` is one of the ``known``, of which the first is the default."""
    if method not in (None, *known):
        raise ValueError(f"Unknown method {method!r}. Use {' or '.join(map(repr, known))}.")
    return method or known[0]
