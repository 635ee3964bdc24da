"""A model's coefficients as generated kernels, which give values with their derivatives."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import TYPE_CHECKING

from sdemodels.filters.first_row import before_first_row
from sdemodels.kernels import sym
from sdemodels.kernels.driver import Kernel
from sdemodels.kernels.records import LANES
from sdemodels.specification import ModelSpec
from sdemodels.specification.algebra import distribute
from sdemodels.specification.dynamics import Dynamics
from sdemodels.specification.initial import InitialLaw
from sdemodels.specification.long_run import Row
from sdemodels.specification.measurements import Measurement
from sdemodels.specification.observation import Observation
from sdemodels.specification.parameters import Parameters

if TYPE_CHECKING:
    from sympy import Expr, Matrix

    from sdemodels.specification.symbolic import SDE

    Variables = dict[str, Expr]

#: The names of a step's length and of the time that all steps cover, as variables of a formula.
STEP, SPAN = "_step", "_span"


def formula_kernel(
    formula: Callable, spec: ModelSpec, variables: tuple[str, ...], *options: Hashable
) -> Kernel:
    """Compile ``formula(sde, variables, *options)``, for the parameters and then the variables."""
    parameters = spec.parameters.without_added_noises
    return _compile(formula, parameters, spec.dynamics, variables, options)


@lru_cache(maxsize=256)
def _compile(
    formula: Callable, parameters: Parameters, dynamics: Dynamics, names: tuple, options: tuple
) -> Kernel:
    def generate() -> tuple[str, int, int]:
        from sdemodels.kernels.generate import generate_dual
        from sdemodels.specification.symbolic import symbolic

        sde = symbolic(parameters, dynamics)
        variables = {name: sym.Symbol(name, real=True) for name in names}
        outputs = [sym.sympify(output) for output in formula(sde, variables, *options)]
        symbols = [*sde.working, *variables.values()]
        return generate_dual(outputs, symbols, sde.working, LANES, sde.substitutions)

    return Kernel.cached(
        ("panel", formula.__name__, parameters, dynamics, names, options), generate
    )


def rates(sde: SDE, variables: Variables) -> list[Expr]:
    """Build the map of the drift and the variance."""
    return _map(sde, sde.drifts)


def pricing_rates(
    sde: SDE, variables: Variables, drift: tuple[str, ...], rate: str, spot: str
) -> list[Expr]:
    """Build that map under the pricing measure, and the claim that ``log_prices`` takes."""
    claim = [_affine(sde, sde.read(text)) for text in (rate, spot)]
    return [*_map(sde, sym.Matrix(list(map(sde.read, drift)))), *claim[0], *claim[1]]


def measurements(sde: SDE, variables: Variables, texts: tuple[Measurement, ...]) -> list[Expr]:
    """Build each text's intercept, loadings and variance."""
    outputs = []
    for mean, variance in texts:
        outputs += [*_affine(sde, sde.read(mean or "0", variables)), sde.read(variance, variables)]
    return outputs


def initial_law(sde: SDE, variables: Variables, initial: InitialLaw) -> list[Expr]:
    """Build the mean, the two covariances, and the wandering and quiet directions as rows."""
    nothing = Row(Observation(()), {}, {}, {}, {}, variables[SPAN])
    (mean, cov, wandering, quiet), given = before_first_row(sde, initial, nothing, variables)
    size = len(mean)
    first = wandering.row_join(sym.zeros(size, size - wandering.cols))
    last = sym.zeros(size, size - quiet.cols).row_join(quiet)
    return [*mean, *cov, *given, *first.T, *last.T]


def _map(sde: SDE, drifts: Matrix) -> list[Expr]:
    means = zip(*(_affine(sde, drift) for drift in drifts), strict=True)
    covariances = list(zip(*(_affine(sde, entry) for entry in sde.covariance), strict=True))
    is_volatile = sde.covariance.has(*sde.starts)
    rounds = [*means, *(covariances if is_volatile else covariances[:1])]
    return [entry for entries in rounds for entry in entries]


def _affine(sde: SDE, expression: Expr) -> list[Expr]:
    """Give the constant of an affine expression, and its slope by each state."""
    origin = dict.fromkeys(sde.starts, sym.S.Zero)
    parts = [expression, *(distribute(expression.diff(x)) for x in sde.starts)]
    return [distribute(sym.sympify(part.xreplace(origin))) for part in parts]
