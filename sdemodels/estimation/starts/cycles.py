"""The phases and frequencies of sines, whose far values only repeat their near ones."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdemodels.kernels.cache import recall
from sdemodels.specification import ModelSpec

if TYPE_CHECKING:
    from sympy import Expr


class Frequency(NamedTuple):
    """A parameter p that turns a sine by ``factor * p**power`` radians in a unit of time."""

    factor: float
    power: float


class Cycles(NamedTuple):
    """The text of each phase's period, and each frequency, by the parameter's position."""

    periods: dict[int, str]
    frequencies: dict[int, Frequency]


@lru_cache(maxsize=256)
def cycles_of(spec: ModelSpec) -> Cycles:
    """Find an equation's phases and frequencies, or read them from the disk cache."""
    dynamics = spec.dynamics
    texts = [*dynamics.drift.texts, *(text for row in dynamics.diffusion.rows for text in row)]
    if not any(name in text for text in texts for name in ("sin", "cos", "tan")):
        return Cycles({}, {})
    periods, frequencies = recall(("cycles", spec.parameters, dynamics), lambda: _derive(spec))
    return Cycles(dict(periods), {j: Frequency(*rest) for j, *rest in frequencies})


def nearest_turn(spec: ModelSpec, params: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Move the phases in each row of ``params`` by whole turns to be near ``centre``, in bounds."""
    moved = params.copy()
    for j, text in cycles_of(spec).periods.items():
        period, (low, high) = (
            abs(spec.structure.evaluate(text, params.T)),
            spec.parameters[j].bounds,
        )
        turns = np.round((centre[j] - params[:, j]) / period)
        fewest, most = (
            np.ceil((low - params[:, j]) / period),
            np.floor((high - params[:, j]) / period),
        )
        moved[:, j] += period * np.fmin(np.fmax(turns, fewest), most)
    return moved


def _derive(spec: ModelSpec) -> tuple[list[tuple[int, str]], list[tuple[int, float, float]]]:
    import sympy as sp

    from sdemodels.specification.symbolic import symbolic

    sde = symbolic(spec.parameters, spec.dynamics)
    coefficients = sp.Tuple(*sde.drifts, *sde.loadings)
    sines = sorted(coefficients.atoms(sp.sin, sp.cos, sp.tan), key=str)
    outside = coefficients.xreplace({sine: sp.Dummy() for sine in sines})
    periods, frequencies = [], []
    for j, symbol in enumerate(sde.parameters.values()):
        angles = [sine.args[0] for sine in sines if sine.has(symbol)]
        if not angles or outside.has(symbol):
            continue
        shift = _fundamental([angle.diff(symbol) for angle in angles])
        speed = _fundamental([angle.diff(sde.t) for angle in angles])
        if shift is not None and not shift.has(symbol, *sde.coefficients.variables):
            periods.append((j, str(2 * sp.pi / shift)))
        elif speed is not None and speed.free_symbols == {symbol}:
            factor, power = speed.as_coeff_exponent(symbol)
            if factor.is_number and power.is_number and power:
                frequencies.append((j, abs(float(factor)), float(power)))
    return periods, frequencies


def _fundamental(rates: list[Expr]) -> Expr | None:
    """Find the rate of which all the others are whole multiples."""
    for rate in rates:
        if rate != 0 and all((other / rate).is_integer for other in rates):
            return rate
    return None
