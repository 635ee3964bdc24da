"""Recognises equations that a change of variable makes Gaussian or square-root."""

from __future__ import annotations

import math
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from sdemodels.kernels import sym
from sdemodels.laws.arithmetic import Quantity
from sdemodels.laws.support import Interval
from sdemodels.specification.algebra import count_terms, distribute, is_affine
from sdemodels.specification.features import ONE_DIFFUSION, TIME

if TYPE_CHECKING:
    from sympy import Expr

#: The features that ``recognise`` looks at. An equation with any other has no known law.
RECOGNISED = ONE_DIFFUSION - {TIME}
#: Factoring multiplies out first. No known law has nearly so many terms as this.
MOST_FACTORED = 1000


class Family(Enum):
    """Which function z of the state has a linear drift, and what its noise is."""

    #: z is x, and its noise has the variance spread dt.
    GAUSSIAN = "gaussian"
    #: z is log(x - origin), and its noise has the variance spread dt.
    LOGNORMAL = "lognormal"
    #: z is (x - origin)^power, and its noise has the variance spread z dt.
    SQUARE_ROOT = "square-root"


class LawTerms(NamedTuple):
    """The coefficients of dz = (level + slope z) dt + noise, as expressions, text or numbers."""

    level: Quantity
    slope: Quantity
    spread: Quantity
    origin: Quantity
    power: Quantity


class ExactLaw(NamedTuple):
    family: Family
    terms: LawTerms


def recognise(x: Expr, a: Expr, c: Expr, support: Interval) -> ExactLaw | None:
    """Find the exact law for the drift ``a`` and the variance ``c``, if there is one."""
    if support.is_line and not c.has(x) and is_affine(a, [x]):
        terms = LawTerms(a.subs(x, 0), distribute(a.diff(x)), c, sym.S.Zero, sym.S.One)
        return ExactLaw(Family.GAUSSIAN, terms)
    if math.isinf(support.low) or math.isfinite(support.high):
        return None

    # The variance must be a multiple of a power of u, the distance from the boundary.
    origin, u = sym.Rational(repr(support.low)), sym.Dummy("u", positive=True)
    a, c = a.subs(x, origin + u), sym.factor_terms(c.subs(x, origin + u))
    scale, shape = sym.powsimp(c).as_independent(u, as_Add=False)
    base, exponent = (u, sym.S.Zero) if shape == 1 else shape.as_base_exp()
    if base != u or exponent.has(u):
        return None

    # Itô's lemma gives the drift of z, which must be linear in z.
    power = 2 - exponent
    if power == 0:
        z, drift = sym.log(u), _tidy(a / u - scale / 2)
    else:
        z, drift = u**power, _tidy(power * a * u**power / u + power * (power - 1) * scale / 2)
    slope = _tidy(drift.diff(u) / z.diff(u))
    level = _tidy(drift - slope * z)
    if slope.has(u) or level.has(u):
        return None
    if power == 0:
        return ExactLaw(Family.LOGNORMAL, LawTerms(level, slope, scale, origin, sym.S.One))
    return ExactLaw(Family.SQUARE_ROOT, LawTerms(level, slope, power**2 * scale, origin, power))


def _tidy(expression: Expr) -> Expr:
    """Multiply out, and merge the powers of each term, so that equal terms cancel."""
    terms = sym.Add.make_args(distribute(expression))
    tidy = sym.Add(*(sym.powsimp(sym.expand_power_exp(term)) for term in terms))
    # An exponent that is a parameter leaves fractions in it.
    has_fractions = any(not power.exp.is_number for power in expression.atoms(sym.Pow))
    if has_fractions and count_terms(tidy) <= MOST_FACTORED:
        return sym.factor(tidy)
    return tidy
