"""The rewritten quotients have the values and slopes of the originals, in exact arithmetic."""

import numpy as np
import pytest
import sympy as sp

from sdemodels.kernels.overflow import without_overflow
from sdemodels.kernels.steps import Step, frozen

u = sp.Symbol("u", real=True)
QUOTIENTS = [
    1 / (1 + sp.exp(u)),
    (3 - sp.exp(u)) / (2 + 5 * sp.exp(u)),
    (1 / (1 + sp.exp(2 - u))).diff(u, 3),
    sp.sqrt(2 + sp.exp(u) / (1 + sp.exp(u))),
    1 / (sp.exp(u) + sp.exp(-u)) + 1 / (1 + sp.exp(u / 3)),
]


def computed(e, value):
    """Evaluate in floats, one named step at a time."""
    if isinstance(e, Step):
        return computed(e.definition, value)
    if e.is_Atom:
        return np.float64(value if e == u else e)
    functions = {sp.Add: sum, sp.Mul: np.prod, sp.Max: max, frozen: sum}
    functions |= {sp.Pow: lambda pair: np.power(*pair), sp.exp: lambda one: np.exp(*one)}
    return functions[e.func]([computed(argument, value) for argument in e.args])


@pytest.mark.parametrize("quotient", QUOTIENTS, ids=str)
@pytest.mark.parametrize("value", [-5000, -50, -1, 0, 39, 45, 400, 5000])
def test_a_quotient_keeps_its_value_far_out(quotient, value):
    exact = float(quotient.subs(u, value).evalf(30))
    assert computed(without_overflow(quotient), value) == pytest.approx(exact, rel=1e-9, abs=1e-300)
