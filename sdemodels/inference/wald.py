"""What Wald tests need to know of a fit: which contrasts have a normal law, and its terms."""

import re
from collections.abc import Sequence

import numpy as np

from sdemodels.estimation.record import Fit

#: A factor's level or column, which patsy appends to its name in square brackets.
_LEVEL = re.compile(r"\[.*?\](?=:|$)")

#: A name, and the rows of the restrictions that are tested together under it.
Restriction = tuple[str, np.ndarray]


def without_untestable(fit: Fit, contrasts: np.ndarray, cov: np.ndarray) -> np.ndarray:
    """Make the covariance NaN for contrasts of held parameters alone, or with one on a bound."""
    names, estimate = fit.spec.names, fit.estimate
    involved = np.atleast_2d(contrasts) != 0
    is_held, is_on_bound = np.isin(names, [*estimate.fixed]), np.isin(names, estimate.on_bound)
    is_untestable = ~involved[:, ~is_held].any(axis=1) | involved[:, is_on_bound].any(axis=1)
    blanks = np.where(is_untestable, np.nan, 1.0)
    return cov * np.outer(blanks, blanks).reshape(np.shape(cov))


def terms(fit: Fit, skip_single: bool, combined: Sequence[str]) -> list[Restriction]:
    """Give the restrictions that each term is zero, and then each group of ``combined`` terms.

    A term is a parameter, or all the coefficients of one term of its formula. Those that are held
    or on a bound are left out.
    """
    members: dict[str, list[int]] = {}
    for j, name in enumerate(fit.spec.names):
        if name not in fit.estimate.fixed and name not in fit.estimate.on_bound:
            members.setdefault(_term_of(name), []).append(j)
    groups = [(term, some) for term, some in members.items() if len(some) > 1 or not skip_single]
    for part in combined:
        if not (some := [j for term in members if part in term for j in members[term]]):
            raise ValueError(f"No term has {part!r} in its name. Use {', '.join(members)}.")
        groups.append((part, some))
    return [(name, np.eye(len(fit.params))[some]) for name, some in groups]


def _term_of(name: str) -> str:
    """Drop the levels from a coefficient's name. Brackets within a call are part of the term."""
    term, depth, at = "", 0, 0
    while at < len(name):
        if not depth and (level := _LEVEL.match(name, at)):
            at = level.end()
            continue
        depth += (name[at] == "(") - (name[at] == ")")
        term, at = term + name[at], at + 1
    return term
