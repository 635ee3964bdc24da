"""Users' models and strategies take the same path as the built-in ones."""

from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import CIR, ExactCIR, SDEModel, TransitionApprox, Vasicek
from tests import oracles
from tests.cases import BlackKarasinski, StudentT4

DT = 1 / 12


def test_a_square_root_model_in_other_words_is_exact(rates):
    class Feller(SDEModel):
        drift = "a - b * x"
        diffusion = "sqrt(c * x)"
        parameters = {"a": (0, inf), "b": (-inf, inf), "c": (0, inf)}

    results, (kappa, mu, sigma) = Feller(rates).fit(), CIR(rates).fit().params
    assert isinstance(results.approx, ExactCIR)
    assert_allclose(results.params, [kappa * mu, kappa, sigma**2], rtol=1e-6)


def test_the_three_halves_model_is_a_reciprocal_cir():
    class ThreeHalves(SDEModel):
        drift = "kappa * x * (mu - x)"
        diffusion = "sigma * x^1.5"
        parameters = {"kappa": (0, inf), "mu": (0, inf), "sigma": (0, inf)}
        support = (0, inf)

    law, y = oracles.cir_law([2 * 0.5, (2 + 0.09) / (2 * 0.5), 0.3], 1 / 0.4, DT), 0.42
    found = ThreeHalves(dt=DT, approx="exact").logpdf([2, 0.5, 0.3], y, 0.4)
    assert found == pytest.approx(law.logpdf(1 / y) - 2 * np.log(y), abs=1e-9)


def test_a_transformed_model_stays_in_levels(rates):
    results, logs = BlackKarasinski(rates).fit(), np.log(rates.to_numpy())
    params, llf = oracles.vasicek_mle(logs, DT)
    assert_allclose(results.params, params, rtol=1e-6)
    assert results.llf == pytest.approx(llf - logs[1:].sum())

    normal = oracles.vasicek_law(results.params, logs[:-1], DT)
    law = stats.lognorm(normal.std(), scale=np.exp(normal.mean()))
    assert_allclose(results.llf_obs, law.logpdf(rates[1:]), atol=1e-10)
    assert_allclose(results.fittedvalues, law.mean())
    assert_allclose(results.conditional_volatility, law.std())
    assert results.simulate(rng=0).iloc[0] == rates.iloc[0]


def test_a_users_strategy_is_compiled_differentiated_and_maximised(rates):
    x, y = rates.to_numpy()[:-1], rates.to_numpy()[1:]

    def rows(p):
        return stats.t.logpdf(y, 4, x + p[0] * (p[1] - x) * DT, p[2] * np.sqrt(x * DT / 2))

    results = CIR(rates).fit(approx=StudentT4())
    scores = oracles.jacobian(rows, results.params)
    assert_allclose(results.llf_obs, rows(results.params.to_numpy()), atol=1e-11)
    assert_allclose(results.model.score_obs(results.params), scores, atol=1e-7)
    assert_allclose(scores.sum(axis=0) * results.bse, 0, atol=1e-4)
    assert "StudentT4" in str(results.summary())
    assert results.bootstrap(20, rng=0).failed == 0


def test_a_strategy_must_return_an_expression(rates):
    class Forgetful(TransitionApprox):
        def logpdf(self, sde, x, y, dt):
            pass

    with pytest.raises(TypeError, match=r"Forgetful\.logpdf.*SymPy"):
        Vasicek(rates).fit(approx=Forgetful())


def test_the_base_class_has_no_equation():
    with pytest.raises(TypeError, match="declare drift"):
        SDEModel([1, 2, 3], dt=1)


def test_a_transformed_model_has_no_density_outside_its_support():
    found = BlackKarasinski(dt=DT).logpdf([1, 0.3, 0.4], [0, -1], 1)
    assert found.tolist() == [-inf, -inf]
