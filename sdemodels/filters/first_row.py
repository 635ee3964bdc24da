"""The belief after a group's first row.

What that row sees of the state is taken from it alone, as it is without noise, so a series may
start far from equilibrium. The rest has its initial law, given that part.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from sdemodels.filters.symbols import FilterSymbols, layout_of
from sdemodels.filters.unknown import choose, replace_entry, sight
from sdemodels.kernels import sym
from sdemodels.kernels.cache import recall
from sdemodels.kernels.matrices import TINY, cholesky, named, symmetric, upper
from sdemodels.specification import ModelSpec
from sdemodels.specification.initial import InitialLaw
from sdemodels.specification.long_run import Row, Start, long_run_law

if TYPE_CHECKING:
    from sympy import Expr, Matrix

    from sdemodels.specification.symbolic import SDE


class Outset(NamedTuple):
    """The states before any row, or after some entries of the first.

    They are a ``Start`` plus an independent normal part with the covariance ``given``. An entry
    replaces what the former says of it, and is weighed against the latter.
    """

    start: Start
    given: Matrix

    def replacing(
        self, i: int, value: Expr, variance: Expr, has: Expr, scale: Expr
    ) -> tuple[Outset, Matrix]:
        """Give state i this mean and variance where it ``has`` them, and say how the rest follow.

        A wandering direction explains it if one can, else the stationary law, and else a direction
        without noise. ``scale`` is its long-run variance, beside which rounding is judged.
        """
        mean, cov, wandering, quiet = self.start
        by_wandering = sight(wandering, i, has)
        is_left = sym.And(has, sym.Not(by_wandering.is_seen))
        is_random = sym.false if cov[i, i] == 0 else cov[i, i] > 1e-12 * scale + TINY
        by_quiet = sight(quiet, i, sym.And(is_left, sym.Not(is_random)))
        gain = by_wandering.gain + by_quiet.gain
        if cov[i, i] != 0:
            gain = choose(sym.And(is_left, is_random), cov[:, i] / cov[i, i], gain)
        gain[i] = sym.step("seen", sym.where(has, 1, 0))
        start = Start(
            named("mean", mean + gain * (value - mean[i])),
            replace_entry(cov, i, gain, 0),
            by_wandering.left,
            named("quiet", by_quiet.left - gain * by_quiet.left[i, :]),
        )
        return Outset(start, replace_entry(self.given, i, gain, variance)), gain


def before_first_row(sde: SDE, initial: InitialLaw, row: Row, variables: dict[str, Expr]) -> Outset:
    """Build the initial law: the long-run law, given whatever the model declares.

    ``variables`` are the symbols of the first row's ``t`` and covariates.
    """
    size = len(sde.starts)
    if len(initial.given) + len(initial.unknown) == size:
        start = Start(sym.zeros(size, 1), sym.zeros(size), sym.eye(size), sym.zeros(size, 0))
    else:
        start = long_run_law(sde, row, initial.stationary)
    outset, scales = Outset(start, sym.zeros(size)), start.cov.diagonal()
    for i, law in initial.given.items():
        mean, variance = (sde.read(text, variables) for text in (law.mean, law.variance))
        outset, _ = outset.replacing(i, mean, variance, sym.true, scales[i])
    unknown = []
    for i in initial.unknown:
        outset, gain = outset.replacing(i, outset.start.mean[i], 0, sym.true, scales[i])
        unknown.append(gain)
    (mean, cov, wandering, quiet), given = outset
    if initial.is_complete:
        cov, given = sym.zeros(size), given + cov
    elif initial.stationary:
        root = cholesky(cov, initial.stationary)
        cov, given = (
            symmetric(upper(m), size) for m in (cov - root * root.T, given + root * root.T)
        )
    wandering = sym.Matrix.hstack(wandering, *unknown)
    return Outset(Start(mean, cov, _nonzero(wandering), _nonzero(quiet)), given)


def after_first_row(symbols: FilterSymbols) -> tuple[Matrix, Matrix, Matrix]:
    """Build the mean, the covariance, and the directions that may still be unknown."""
    row = symbols.row
    outset = before_first_row(symbols.sde, symbols.spec.initial, row, {})
    scales = outset.start.cov.diagonal()
    for i, value in row.values.items():
        outset, _ = outset.replacing(i, value, symbols.errors[i], row.has(i), scales[i])
    (mean, cov, wandering, quiet), given = outset
    return mean, cov + given, _nonzero(wandering.row_join(quiet))


def _nonzero(directions: Matrix) -> Matrix:
    kept = [k for k in range(directions.cols) if any(entry != 0 for entry in directions[:, k])]
    return directions[:, kept]


@lru_cache(maxsize=256)
def unknown_count(spec: ModelSpec) -> int:
    """Count the directions that may be unknown after a first row, or read that from the cache."""

    def count() -> int:
        from sdemodels.specification.symbolic import symbolic

        symbols = FilterSymbols(spec, symbolic(spec.parameters, spec.dynamics), layout_of(spec))
        return after_first_row(symbols)[2].cols

    return recall(("unknown directions", spec), count) if spec.uncertain else 0
