"""Equation text, computed with NumPy."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import special

from sdemodels.laws.arithmetic import Quantity
from sdemodels.specification.text import FUNCTIONS, parse

_SPECIAL: dict[str, Callable] = {
    "number": float,
    "power": np.power,
    "erf": special.erf,
    "min": np.minimum,
    "max": np.maximum,
    # Unlike np.abs, this carries a complex step through.
    "abs": lambda u: u * np.sign(np.real(u)),
}
_FUNCTIONS = {name: getattr(np, name) for name in FUNCTIONS.keys() - _SPECIAL.keys()} | _SPECIAL


@np.errstate(all="ignore")
def evaluate(text: str, values: Mapping[str, Quantity]) -> Quantity:
    """Compute equation text, given the values of its variables."""
    return parse(text).evaluate({"pi": np.pi, **values}, _FUNCTIONS)


def complex_step(function: Callable, x: Quantity, direction: Quantity = 1.0) -> Quantity:
    """Give the slope of an analytic function, to full precision in any units."""
    return np.imag(function(x + 1e-100j * direction)) * 1e100
