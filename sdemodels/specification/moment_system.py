"""The linear equations that the first two moments of some states follow.

Where the generator maps quadratics to quadratics, a state's mean and mean square belong to a closed
system, whatever terms the equation has. Its resting point is the stationary moments.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdemodels.kernels.cache import recall
from sdemodels.specification.dynamics import Dynamics
from sdemodels.specification.parameters import Parameters
from sdemodels.specification.structure import Structure

if TYPE_CHECKING:
    from sdemodels.specification.symbolic import SDE

#: A rate of decay below this share of the fastest one is zero, up to rounding.
NO_DECAY = 1e-12


class MomentSystem(NamedTuple):
    """d moments / dt = levels + slopes @ moments, as text. The first moment is the wanted one."""

    levels: list[str]
    slopes: list[list[str]]

    def at_rest(self, structure: Structure, params: np.ndarray) -> complex:
        """Give the first moment's limit, or NaN if the moments do not settle."""
        levels, *slopes = (
            [structure.evaluate(text, params) for text in row]
            for row in (self.levels, *self.slopes)
        )
        if not np.isfinite([levels, *slopes]).all():
            return np.nan
        rates = -np.linalg.eigvals(np.real(slopes)).real
        if rates.min() <= NO_DECAY * abs(rates).max():
            return np.nan
        return -np.linalg.solve(np.array(slopes), np.array(levels))[0]


class StateMoments(NamedTuple):
    """The systems of one state's mean and of its mean square."""

    mean: MomentSystem
    square: MomentSystem


@lru_cache(maxsize=256)
def moment_systems(parameters: Parameters, dynamics: Dynamics) -> dict[int, StateMoments]:
    """Give the systems of each state that has both, from the disk cache if they are there."""

    def compute() -> list:
        from sdemodels.specification.symbolic import symbolic

        sde = symbolic(core, dynamics)
        return [[_closed(sde, i, power) for power in (1, 2)] for i in range(len(sde.starts))]

    core = parameters.without_added_noises
    found = enumerate(recall(("moment systems", core, dynamics), compute))
    return {
        i: StateMoments(MomentSystem(*mean), MomentSystem(*square))
        for i, (mean, square) in found
        if mean and square
    }


def _closed(sde: SDE, state: int, power: int) -> MomentSystem | None:
    """Follow the generator from a power of one state, through all the moments that it leads to."""
    import sympy as sp

    from sdemodels.specification.printing import as_text

    constant = (0,) * len(sde.starts)
    # A moment is given by the exponent of each state.
    moments, rows = [tuple(power if i == state else 0 for i in range(len(constant)))], []
    for exponents in moments:  # The list grows as further moments turn up.
        monomial = sp.Mul(*(x**k for x, k in zip(sde.starts, exponents, strict=True)))
        try:
            change = sde.generator(monomial)
        except NotImplementedError:
            return None
        if change.has(*sde.exogenous) or not change.is_polynomial(*sde.starts):
            return None
        if (polynomial := sp.Poly(change, *sde.starts)).total_degree() > power:
            return None
        rows.append(polynomial.as_dict())
        moments += [other for other in rows[-1] if other != constant and other not in moments]
    return MomentSystem(
        [as_text(row.get(constant, 0)) for row in rows],
        [[as_text(row.get(moment, 0)) for moment in moments] for row in rows],
    )
