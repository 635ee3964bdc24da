"""The belief after a group's first row.

What that row sees of the state is taken from it alone, as it is without noise, so a series may
start far from equilibrium. The rest has its initial law, given that part.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from sdemodels.filters.symbols import FilterSymbols, layout_of
from sdemodels.filters.unknown import choose, replace_entry, sight
from sdemodels.kernels import sym
from sdemodels.kernels.cache import recall
from sdemodels.kernels.matrices import TINY, named
from sdemodels.specification import ModelSpec

if TYPE_CHECKING:
    from sympy import Matrix


def after_first_row(symbols: FilterSymbols) -> tuple[Matrix, Matrix, Matrix]:
    """Build the mean, the covariance, and the directions that may still be unknown."""
    row = symbols.row
    mean, cov, wandering, quiet = symbols.spec.initial.start(symbols.sde, row)
    size, variances = len(mean), cov.diagonal()
    from_errors = sym.zeros(size)
    for i, value in row.values.items():
        # The entry is explained by a wandering direction if it can be, else by the stationary law,
        # and else by a direction without noise.
        by_wandering = sight(wandering, i, row.has(i))
        is_left = sym.And(row.has(i), sym.Not(by_wandering.is_seen))
        is_random = sym.false if cov[i, i] == 0 else cov[i, i] > 1e-12 * variances[i] + TINY
        by_quiet = sight(quiet, i, sym.And(is_left, sym.Not(is_random)))
        gain = by_wandering.gain + by_quiet.gain
        if cov[i, i] != 0:
            gain = choose(sym.And(is_left, is_random), cov[:, i] / cov[i, i], gain)
        gain[i] = sym.step("seen", sym.where(row.has(i), 1, 0))

        mean = named("mean", mean + gain * (value - mean[i]))
        cov = replace_entry(cov, i, gain, 0)
        from_errors = replace_entry(from_errors, i, gain, symbols.errors[i])
        wandering = by_wandering.left
        quiet = named("quiet", by_quiet.left - gain * by_quiet.left[i, :])

    directions = wandering.row_join(quiet)
    kept = [k for k in range(directions.cols) if any(entry != 0 for entry in directions[:, k])]
    return mean, cov + from_errors, directions[:, kept]


@lru_cache(maxsize=256)
def unknown_count(spec: ModelSpec) -> int:
    """Count the directions that may be unknown after a first row, or read that from the cache."""

    def count() -> int:
        from sdemodels.specification.symbolic import symbolic

        symbols = FilterSymbols(spec, symbolic(spec.parameters, spec.dynamics), layout_of(spec))
        return after_first_row(symbols)[2].cols

    return recall(("unknown directions", spec), count) if spec.uncertain else 0
