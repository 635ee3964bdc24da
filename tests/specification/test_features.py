"""A term that no method knows is refused by every one of them, and never ignored."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
import sympy

from sdemodels import CIR, CKLS, GBM, Heston, TwoFactorVasicek, Vasicek
from sdemodels.estimation.plan import plan_for
from sdemodels.filters.compiled import filter_kernel
from sdemodels.filters.gaussian import GaussianFilter
from sdemodels.filters.mixture import MixtureFilter
from sdemodels.likelihood.routes import Candidates
from sdemodels.simulation.simulator import Simulator
from sdemodels.specification.features import Feature
from sdemodels.specification.symbolic import symbolic
from sdemodels.specification.terms import SymbolicTerm, Term
from sdemodels.transitions.registry import EXACT, NAMED
from tests.cases import StudentT4

MODELS = [Vasicek, GBM, CIR, CKLS, TwoFactorVasicek, Heston]


class SymbolicKicks(SymbolicTerm):
    def generator(self, f, states):
        return 3 * (f.subs(states[0], states[0] + 1) - f)


@dataclass(frozen=True)
class Kicks(Term):
    """The first state rises by one, three times in each unit of time."""

    feature = Feature("kicks", "cannot handle kicks")

    def symbolic(self, read):
        return SymbolicKicks()


def kicked(model):
    dynamics = model.spec.dynamics
    return replace(model.spec, dynamics=replace(dynamics, terms=(*dynamics.terms, Kicks())))


def test_the_generator_adds_up_the_terms():
    spec = kicked(Vasicek)
    sde = symbolic(spec.parameters, spec.dynamics)
    x, (kappa, mu, sigma) = sde.x, sde.parameters.values()
    expected = 2 * x * kappa * (mu - x) + sigma**2 + 3 * (2 * x + 1)
    assert sympy.expand(sde.generator(x**2) - expected) == 0


@pytest.mark.parametrize("model", MODELS)
def test_no_law_or_figure_of_the_plain_equation_is_claimed(model):
    structure = kicked(model).structure
    assert (structure.family, structure.is_affine, structure.is_gaussian) == (None, False, False)
    assert structure.reversion_rates == structure.feller_ratios == {}


@pytest.mark.parametrize("approx", ["auto", *NAMED, *EXACT.values(), StudentT4()], ids=str)
@pytest.mark.parametrize("model", MODELS)
def test_every_strategy_refuses_it(model, approx):
    with pytest.raises(ValueError, match=r"cannot handle kicks.*No strategy takes this model"):
        Candidates.of(approx, kicked(model))


@pytest.mark.parametrize("scheme", ["auto", "euler", "milstein", "exact"])
@pytest.mark.parametrize("model", MODELS)
def test_every_scheme_refuses_it(model, scheme):
    reason = "is not known" if scheme == "exact" else "cannot handle kicks"
    with pytest.raises(ValueError, match=reason):
        Simulator.choose(kicked(model), np.full(len(model.parameters), 0.5), scheme)


@pytest.mark.parametrize("method", [GaussianFilter(), MixtureFilter(7)], ids=repr)
def test_every_filter_refuses_it(method):
    with pytest.raises(ValueError, match="cannot handle kicks"):
        filter_kernel(method, kicked(Heston), True, False)


def test_the_automatic_start_refuses_it():
    with pytest.raises(ValueError, match="automatic start cannot handle kicks"):
        plan_for(kicked(Vasicek), Candidates((NAMED["euler"],)))


def test_a_refusal_names_the_strategies_that_would_work():
    with pytest.raises(ValueError, match=r"has 2\. Use one of 'auto', 'euler', 'qml'\.$"):
        Heston(dt=1.0, approx="kessler")
    with pytest.raises(
        ValueError, match=r"x is hidden, noisy .*'auto', 'qml', 'filter', 'grid'\.$"
    ):
        CIR(dt=1.0, approx="exact", noise=True)


def test_a_specification_is_the_same_key_in_another_process(fresh_python):
    assert hash(Heston.spec) == hash(replace(Heston.spec))
    code = f"""
import pickle, sdemodels
print(pickle.loads({pickle.dumps(Heston.spec)!r}) in {{sdemodels.Heston.spec}})
"""
    assert fresh_python(code).strip() == "True"
