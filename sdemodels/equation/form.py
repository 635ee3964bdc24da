"""What follows from an equation's form, as plain data that is cached and needs no SymPy."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from sdemodels.equation.equation import Equation
from sdemodels.equation.text import FUNCTIONS, parse
from sdemodels.kernels.cache import recall

_NUMERIC: dict[str, Callable] = {"number": float, "power": np.power, "erf": special.erf}
_NUMERIC |= {"min": np.minimum, "max": np.maximum, "abs": lambda u: u * np.sign(np.real(u))}
_NUMERIC = {name: getattr(np, name) for name in FUNCTIONS.keys() - _NUMERIC.keys()} | _NUMERIC


def complex_step(function: Callable, x: Any, direction: Any = 1.0) -> Any:
    """The slope of an analytic function, to full precision in any units."""
    return np.imag(function(x + 1e-100j * direction)) * 1e100


class _Map(NamedTuple):
    """Functions of a value and its partner's. ``slopes`` are by the partner and by the value."""

    working: Callable
    natural: Callable
    slopes: Callable


_MAPS = {
    "log": _Map(lambda v, _: np.log(v), lambda w, _: np.exp(w), lambda v, _: (0.0, 1 / v)),
    "square": _Map(lambda v, _: v**2, lambda w, _: np.sqrt(abs(w)), lambda v, _: (0.0, 2 * v)),
    "product": _Map(lambda v, k: k * v, lambda w, k: w / k, lambda v, k: (v, k)),
    "ratio": _Map(lambda v, k: k / v, lambda w, k: k / w, lambda v, k: (1 / v, -k / v**2)),
}


def _scaled(text: str, partner: str) -> _Map:
    def factor(k: Any) -> Any:
        return parse(text).evaluate({partner: k, "pi": np.pi}, _NUMERIC)

    def slopes(v: Any, k: Any) -> tuple:
        return v * complex_step(factor, k), factor(k)

    return _Map(lambda v, k: v * factor(k), lambda w, k: w / factor(k), slopes)


def _lines(points: np.ndarray) -> np.ndarray:
    """A view by parameter. For a single point it gives scalars, which compute far quicker."""
    if points.size == points.shape[-1]:
        return points[(0,) * (points.ndim - 1)]
    return np.moveaxis(points, -1, 0)


class Form:
    """The structure of an equation, and the *working* coordinates that kernels take.

    Attributes
    ----------
    coordinates
        For each parameter, its kind (see ``choose_coordinates``) and the index of its partner.
    rows, floors, rules
        The region ``rows @ working >= floors``, and each of its rules in words.
    linear, in_drift, exponents
        Indices of the parameters that appear only linearly in the drift, anywhere in the drift,
        and in an exponent. With ``linear_drift``, the first two are the same.
    scales
        For each state, the parameters that multiply its diffusion, each as its index and its power.
    affine
        Whether drift and variance are affine in the states, and free of ``t``.
    gaussian, positive
        Whether the drift is affine and the diffusion free of the states; and whether the form shows
        that the diffusion never vanishes.
    volatile, nonlinear
        The states that the diffusion depends on; and those, with any that the drift is curved in.
    law, law_terms
        The kind of exact law or None, and its coefficients as text.
    figures
        Quantities worth reporting, as text.
    """

    def __init__(self, equation: Equation, fields: dict[str, Any]) -> None:
        self.names, self.bounds = equation.names, equation.public_bounds
        self.symbols, self.logs = equation.symbols, list(equation.logs)
        self.coordinates: list[tuple[str, int]] = fields["coordinates"]
        self._constraints = constraints = fields["constraints"]
        self.rows = np.array([c[0] for c in constraints]).reshape(-1, len(self.names))
        self.floors = np.array([c[1] for c in constraints])
        self.rules: list[str] = [c[2] for c in constraints]
        self.linear: list[int] = fields["linear"]
        self.in_drift: list[int] = fields["in_drift"]
        self.linear_drift = {*self.in_drift} <= {*self.linear}
        self.exponents: list[int] = fields["exponents"]
        self.scales: list[list[tuple[int, float]]] = fields["scales"]
        self.affine: bool = fields["affine"]
        self.gaussian: bool = fields["gaussian"]
        self.positive: bool = fields["positive"]
        self.volatile: list[int] = fields["volatile"]
        self.nonlinear: list[int] = fields["nonlinear"]
        self.law: str | None = fields["law"]
        self.law_terms: dict[str, str] = fields["law_terms"]
        self.figures: dict[str, str] = fields["figures"]
        self._mapped = [
            (j, _MAPS.get(kind) or _scaled(fields["factors"][j], self.symbols[k]), k)
            for j, (kind, k) in enumerate(self.coordinates)
            if kind != "plain"
        ]

    @np.errstate(all="ignore")
    def working(self, params: np.ndarray) -> np.ndarray:
        """Natural parameters, along the last axis, in working coordinates."""
        lines = _lines(point := self._unlogged(np.array(params, dtype=float)))
        for j, mapping, k in self._mapped:
            lines[j] = mapping.working(lines[j], lines[k])
        return point

    @np.errstate(all="ignore")
    def natural(self, point: np.ndarray) -> np.ndarray:
        """The inverse of ``working``."""
        lines = _lines(params := point.copy())
        for j, mapping, k in self._mapped:
            lines[j] = mapping.natural(lines[j], lines[k])
        for j in self.logs:
            lines[j] = np.log(lines[j])
        return params

    @np.errstate(all="ignore")
    def working_slopes(self, params: np.ndarray) -> np.ndarray:
        """The Jacobian of ``working``."""
        slopes, lines = self._identity(params), _lines(params := self._unlogged(params))
        for j, mapping, k in self._mapped:
            slopes[..., j, k], slopes[..., j, j] = mapping.slopes(lines[j], lines[k])
        for j in self.logs:
            slopes[..., j] *= params[..., j, None]
        return slopes

    @np.errstate(all="ignore")
    def natural_slopes(self, params: np.ndarray) -> np.ndarray:
        """The inverse of ``working_slopes``, written out since that can be nearly singular."""
        slopes, lines = self._identity(params), _lines(params := self._unlogged(params))
        for j, mapping, k in self._mapped:
            by_rate, by_own = mapping.slopes(lines[j], lines[k])
            slopes[..., j, k], slopes[..., j, j] = -by_rate / by_own, 1 / by_own
        for j in self.logs:
            slopes[..., j, :] /= params[..., j, None]
        return slopes

    def _unlogged(self, params: np.ndarray) -> np.ndarray:
        """The values that the equation's text takes."""
        if self.logs:
            params = params.copy()
            params[..., self.logs] = np.exp(params[..., self.logs])
        return params

    def broken_rule(self, params: np.ndarray) -> str | None:
        """A rule that the parameters break, in words. Bounds count as closed here."""
        for name, value, (low, high) in zip(self.names, params.tolist(), self.bounds, strict=True):
            if not low <= value <= high or math.isinf(value):
                return f"{low:g} < {name} < {high:g}"
        point = self.working(params).tolist() if self.rules else []
        for row, floor, rule in self._constraints:
            terms = [weight * value for weight, value in zip(row, point, strict=True) if weight]
            if sum(terms) < floor - 1e-14 * min(sum(map(abs, terms)), 1e300):
                return rule
        return None

    def evaluate(self, text: str, params: np.ndarray, variables: dict | None = None) -> Any:
        """The value of equation text, given the parameters and any states or time in it."""
        values = {"pi": np.pi} | dict(zip(self.symbols, self._unlogged(params.T).T, strict=True))
        values |= variables or {}
        with np.errstate(all="ignore"):
            return parse(text).evaluate(values, _NUMERIC)

    def law_values(self, params: np.ndarray, variables: dict | None = None) -> dict[str, Any]:
        """The exact law's coefficients."""
        return {name: self.evaluate(t, params, variables) for name, t in self.law_terms.items()}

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
