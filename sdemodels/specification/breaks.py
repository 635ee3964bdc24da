"""Finds the breaks in the coefficients: bends at some date, or at some value of a covariate.

A break is a smooth step such as ``tanh((t - c) / w)`` or a logistic curve, a bump, or a kink.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sympy import Expr, Symbol, Tuple

    from sdemodels.specification.symbolic import SDE


class Break(NamedTuple):
    """One break whose place or width depends on the parameters.

    Attributes
    ----------
    variable, centre
        The name of ``t`` or of the covariate, and the text of its value at the break.
    location, place
        The parameter that moves the break, if any, and the text of the value that centres the break
        on the variable.
    steepness
        The text of one over the break's width.
    sharpener, power
        The parameter that sets the width, if any. The steepness goes as this power of it.
    is_kink, is_jump
        Whether a coefficient's slope jumps there, and whether the coefficient itself may.
    is_in_diffusion
        Whether the diffusion depends on its place or its width.
    """

    variable: str
    centre: str
    location: int | None
    place: str
    steepness: str
    sharpener: int | None
    power: float
    is_kink: bool
    is_jump: bool
    is_in_diffusion: bool


def find_breaks(sde: SDE) -> Iterator[Break]:
    """Give the breaks in the drift and the diffusion."""
    import sympy as sp

    from sdemodels.kernels.steps import signum
    from sdemodels.specification.kinks import find_switches

    coefficients = sp.Tuple(*sde.drifts, *sde.loadings)
    kinks = find_switches([*sde.drifts, *sde.covariance])
    jumps = find_switches([*coefficients.atoms(signum)])
    for variable in sde.exogenous:
        others = [*sde.starts, *({*sde.exogenous} - {variable})]
        for inside in (*kinks, *_smooth_bends(coefficients, variable)):
            is_plain = inside.has(variable) and inside.is_polynomial(variable)
            if is_plain and not inside.has(*others):
                found = _describe(sde, inside, variable, inside in kinks, inside in jumps)
                if found.location is not None or found.sharpener is not None:
                    yield found


def _smooth_bends(coefficients: Tuple, variable: Symbol) -> list[Expr]:
    """Give the expressions that bend a coefficient where they are small. A plain exp has none."""
    import sympy as sp

    divisors = [p.base for p in coefficients.atoms(sp.Pow) if p.exp.is_negative and p.base.is_Add]
    holders = sp.Tuple(*divisors, *(f.args[0] for f in coefficients.atoms(sp.log)))
    found = {f.args[0] for f in coefficients.atoms(sp.tanh, sp.atan, sp.erf)}
    found |= {f.args[0] for f in holders.atoms(sp.exp)}
    bumps = [*divisors, *(f.args[0] for f in coefficients.atoms(sp.exp))]
    found |= {u for u in bumps if u.is_polynomial(variable) and sp.degree(u, variable) > 1}
    return sorted(found, key=sp.default_sort_key)


def _describe(sde: SDE, inside: Expr, variable: Symbol, is_kink: bool, is_jump: bool) -> Break:
    import sympy as sp

    from sdemodels.specification.printing import as_text

    leading, second, *rest = sp.Poly(inside, variable).all_coeffs()
    degree, symbols = 1 + len(rest), list(sde.parameters.values())
    centre = sp.cancel(-second / leading / degree)
    location, place, sharpener, power = None, sp.S.Zero, None, 0.0
    for j, symbol in enumerate(symbols):
        slope, growth = centre.diff(symbol), sp.cancel(symbol * leading.diff(symbol) / leading)
        if location is None and slope != 0 and not (slope.has(symbol) or leading.has(symbol)):
            location, place = j, sp.cancel((variable - centre.subs(symbol, 0)) / slope)
        elif sharpener is None and growth.is_number and growth != 0 and not is_kink:
            sharpener, power = j, float(growth / degree)
    steepness = f"abs({as_text(leading)}) ** (1 / {degree})"
    texts = variable.name, as_text(centre), location, as_text(place), steepness
    is_in_diffusion = sde.loadings.has(
        *(symbols[j] for j in (location, sharpener) if j is not None)
    )
    return Break(*texts, sharpener, power, is_kink, is_jump, is_in_diffusion)
