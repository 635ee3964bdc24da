"""What follows from an equation's form, as plain data that is cached and needs no SymPy."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from sdemodels.equation.declaration import Equation
from sdemodels.equation.text import FUNCTIONS, parse
from sdemodels.kernels.cache import recall

_NUMERIC: dict[str, Callable] = {"number": float, "power": np.power, "erf": special.erf}
_NUMERIC |= {"min": np.minimum, "max": np.maximum, "abs": lambda u: u * np.sign(np.real(u))}
_NUMERIC = {name: getattr(np, name) for name in FUNCTIONS.keys() - _NUMERIC.keys()} | _NUMERIC


class Form:
    """The structure of an equation, and the *working* coordinates that kernels take.

    Attributes
    ----------
    coordinates
        For each parameter, "plain", "log", "product" or "ratio", and the index of its partner.
    rows, floors, rules
        The region ``rows @ working >= floors``, and each of its rules in words.
    linear, in_drift, exponents
        Indices of the parameters that appear only linearly in the drift, anywhere in the drift,
        and in an exponent.
    scales
        The parameters that multiply the diffusion, each as its index and its power.
    affine
        Whether drift and variance are affine in the states, and free of ``t``.
    gaussian, positive
        Whether the drift is affine and the diffusion free of the states; and whether the form shows
        that the diffusion never vanishes.
    law, law_terms
        The kind of exact law or None, and its coefficients as text.
    figures
        Quantities worth reporting, as text.
    """

    def __init__(self, equation: Equation, fields: dict[str, Any]) -> None:
        self.names, self.bounds = equation.names, equation.bounds
        self.coordinates: list[tuple[str, int]] = fields["coordinates"]
        constraints = fields["constraints"]
        self.rows = np.array([c[0] for c in constraints]).reshape(-1, len(self.names))
        self.floors = np.array([c[1] for c in constraints])
        self.rules: list[str] = [c[2] for c in constraints]
        self.linear: list[int] = fields["linear"]
        self.in_drift: list[int] = fields["in_drift"]
        self.exponents: list[int] = fields["exponents"]
        self.scales: list[tuple[int, float]] = fields["scales"]
        self.affine: bool = fields["affine"]
        self.gaussian: bool = fields["gaussian"]
        self.positive: bool = fields["positive"]
        self.law: str | None = fields["law"]
        self.law_terms: dict[str, str] = fields["law_terms"]
        self.figures: dict[str, str] = fields["figures"]
        self._mapped = [(j, *c) for j, c in enumerate(self.coordinates) if c[0] != "plain"]

    def working(self, params: np.ndarray) -> np.ndarray:
        """Natural parameters, along the last axis, in working coordinates."""
        point = np.array(params, dtype=float)
        with np.errstate(all="ignore"):
            for j, kind, k in self._mapped:
                own, rate = point[..., j], point[..., k]
                if kind == "log":
                    point[..., j] = np.log(own)
                else:
                    point[..., j] = rate * own if kind == "product" else rate / own
        return point

    def natural(self, point: np.ndarray) -> np.ndarray:
        """The inverse of ``working``."""
        params = np.array(point)
        with np.errstate(all="ignore"):
            for j, kind, k in self._mapped:
                own, rate = params[..., j], params[..., k]
                if kind == "log":
                    params[..., j] = np.exp(own)
                else:
                    params[..., j] = own / rate if kind == "product" else rate / own
        return params

    def working_slopes(self, params: np.ndarray) -> np.ndarray:
        """The Jacobian of ``working``."""
        slopes = self._identity(params)
        for j, kind, k in self._mapped:
            own, rate = params[..., j], params[..., k]
            if kind == "log":
                slopes[..., j, j] = 1 / own
            elif kind == "product":
                slopes[..., j, j], slopes[..., j, k] = rate, own
            else:
                slopes[..., j, j], slopes[..., j, k] = -rate / own**2, 1 / own
        return slopes

    def natural_slopes(self, params: np.ndarray) -> np.ndarray:
        """The inverse of ``working_slopes``, written out since that can be nearly singular."""
        slopes = self._identity(params)
        with np.errstate(all="ignore"):
            for j, kind, k in self._mapped:
                own, rate = params[..., j], params[..., k]
                if kind == "log":
                    slopes[..., j, j] = own
                elif kind == "product":
                    slopes[..., j, j], slopes[..., j, k] = 1 / rate, -own / rate
                else:
                    slopes[..., j, j], slopes[..., j, k] = -(own**2) / rate, own / rate
        return slopes

    def broken_rule(self, params: np.ndarray) -> str | None:
        """A rule that the parameters break, in words. Bounds count as closed here."""
        for name, value, (low, high) in zip(self.names, params, self.bounds, strict=True):
            if not low <= value <= high or math.isinf(value):
                return f"{low:g} < {name} < {high:g}"
        point = np.nan_to_num(self.working(params))
        with np.errstate(over="ignore"):
            rounding = 1e-14 * (abs(self.rows) @ abs(point))
            broken = self.rows @ point < self.floors - rounding
        return self.rules[int(broken.argmax())] if broken.any() else None

    def evaluate(self, text: str, params: np.ndarray, variables: dict | None = None) -> Any:
        """The value of equation text, given the parameters and any states or time in it."""
        values = {"pi": np.pi} | dict(zip(self.names, params, strict=True)) | (variables or {})
        with np.errstate(all="ignore"):
            return parse(text).evaluate(values, _NUMERIC)

    def _identity(self, params: np.ndarray) -> np.ndarray:
        size = len(self.names)
        flat = np.zeros((*params.shape[:-1], size * size))
        flat[..., :: size + 1] = 1.0
        return flat.reshape(*params.shape, size)


@lru_cache(maxsize=256)
def form_of(equation: Equation) -> Form:
    def compute() -> dict[str, Any]:
        from sdemodels.equation.analysis import analyse
        from sdemodels.equation.symbolic import symbolic

        return analyse(symbolic(equation))

    return Form(equation, recall(("form", equation), compute))
