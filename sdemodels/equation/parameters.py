"""Parameter values as users give them."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.equation.equation import Equation
from sdemodels.equation.form import form_of


def read_params(
    equation: Equation, given: Any, defaults: Mapping[str, float], what: str = "params"
) -> np.ndarray:
    """A vector from a sequence in order, or from a mapping or a Series by name."""
    names = equation.names
    if isinstance(given, pd.Series) and given.index.dtype.kind not in "iu":
        given = dict(zip(given.index.tolist(), given.tolist(), strict=True))
    if isinstance(given, Mapping):
        _check_names(equation, given, what)
        given = {**defaults, **given}
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"{what} lacks {', '.join(missing)}. Give a value for each parameter.")
        given = [given[name] for name in names]
    values = np.array(given, dtype=float, ndmin=1)
    if defaults and values.shape == (len(names) - len(defaults),):
        free = iter(values)
        values = np.array([defaults[name] if name in defaults else next(free) for name in names])
    if values.shape != (len(names),):
        raise ValueError(
            f"{what} has shape {values.shape}, but the model takes {len(names)} values: "
            f"{', '.join(names)}."
        )
    return values


def require_valid(equation: Equation, params: np.ndarray, what: str = "params") -> np.ndarray:
    if rule := form_of(equation).broken_rule(params):
        values = ", ".join(f"{n} = {v:g}" for n, v in zip(equation.names, params, strict=True))
        raise ValueError(f"{what} ({values}) break the model's rule {rule}. Change them.")
    return params


def read_fixed(equation: Equation, defaults: Mapping, fixed: Mapping | None) -> dict[str, float]:
    """The parameters to hold, in order. A value of None frees one that is held by default."""
    if fixed is None and not defaults:
        return {}
    if isinstance(fixed, pd.Series):
        fixed = fixed.to_dict()
    if not isinstance(fixed, Mapping | None):
        raise TypeError(f"fixed must map names to values, as in {{'gamma': 0.5}}, not {fixed!r}.")
    merged, held = {**defaults, **(fixed or {})}, {}
    _check_names(equation, merged, "fixed")
    for name, (low, high) in zip(equation.names, equation.public_bounds, strict=True):
        value = merged.get(name)
        if value is None:
            continue
        if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
            raise ValueError(
                f"{name} cannot be fixed at {value!r}. Give a number within its bounds, "
                f"({low:g}, {high:g})."
            )
        held[name] = float(value)
    return held


def _check_names(equation: Equation, given: Mapping, what: str) -> None:
    if unknown := [name for name in given if name not in equation.names]:
        raise ValueError(
            f"{what} names {unknown[0]!r}, which is not a parameter. Use "
            f"{', '.join(equation.names)}."
        )
