"""What a likelihood of one state with jumps gives beyond its formula for the density."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from sdemodels.kernels import sym
from sdemodels.kernels.arguments import SETTINGS
from sdemodels.kernels.called import CalledKernel, Shape
from sdemodels.kernels.threads import interruptibly
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec, transition_kernel
from sdemodels.transitions.base import TransitionApprox
from sdemodels.transitions.forward_equation import ForwardEquation, solver_for

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE


@lru_cache(maxsize=256)
def forward_kernel(
    spec: ModelSpec, approx: ForwardEquation, inputs: int, gradient: bool
) -> CalledKernel:
    """Give the kernel of the forward equation's log density, for so many lines of inputs."""
    solver, size = solver_for(spec, approx), len(spec.parameters)

    def evaluate(arguments: np.ndarray, path: np.ndarray, lines: np.ndarray, _: int) -> np.ndarray:
        return solver.rows(arguments, path, lines, gradient=gradient)

    return CalledKernel.of(evaluate, Shape(size + SETTINGS, 1, inputs, 1 + gradient * size))


def by_transition(
    what: str,
    spec: ModelSpec,
    approx: TransitionApprox,
    arguments: np.ndarray,
    path: np.ndarray,
    timing: Timing,
) -> np.ndarray:
    """Give each transition's "cdf" or its "jump_probability"."""
    if isinstance(approx, ForwardEquation):
        compute = getattr(solver_for(spec, approx), what)
        return interruptibly(lambda: compute(arguments, path, timing.inputs))
    formula = {"cdf": _cdf, "jump_probability": _jump_probability}[what]
    kernel = transition_kernel(formula, spec, timing.regular, approx)
    return np.clip(kernel.rows(arguments, path, timing.inputs, timing.lag)[0], 0, 1)


def _cdf(sde: SDE, approx: TransitionApprox) -> list[Expr]:
    return [approx.law_with_jumps(sde).cdf()]


def _jump_probability(sde: SDE, approx: TransitionApprox) -> list[Expr]:
    law = approx.law_with_jumps(sde)
    return [-sym.expm1(law.step.log_without_jumps() - law.logpdf())]
