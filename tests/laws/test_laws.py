"""One suite for every law, against SciPy. To test a new law, add a row."""

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels.kernels import sym
from sdemodels.laws.empirical import Empirical
from sdemodels.laws.inverted import InvertedCdf
from sdemodels.laws.lognormal import LogNormal
from sdemodels.laws.multivariate import Moments
from sdemodels.laws.normal import Normal
from sdemodels.laws.square_root import SquareRoot
from sdemodels.laws.support import Interval
from tests import oracles

PROBABILITIES = np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6])
STUDENT = stats.t(3, 1, 2)
LAWS = {
    "normal": (Normal(1.0, 4.0), stats.norm(1, 2)),
    "lognormal": (LogNormal(Normal(0.5, 0.09), 2.0, 3.0), stats.lognorm(0.3, 2, 3 * np.exp(0.5))),
    "square root": (
        SquareRoot(0.8 * 5, -0.8, 0.25, 0, 1, start=4.0, dt=0.5),
        oracles.cir_law([0.8, 5.0, 0.5], 4.0, 0.5),
    ),
    "inverted": (InvertedCdf(STUDENT.cdf, Normal(1.0, 12.0)), STUDENT),
}


@pytest.mark.parametrize(("law", "oracle"), LAWS.values(), ids=LAWS)
class TestEveryLaw:
    def test_distribution_function(self, law, oracle):
        assert_allclose(law.cdf(oracle.ppf(PROBABILITIES)), PROBABILITIES, rtol=1e-9)

    def test_quantiles(self, law, oracle):
        found = [law.quantile(probability) for probability in PROBABILITIES]
        assert_allclose(found, oracle.ppf(PROBABILITIES), rtol=1e-6)

    def test_moments(self, law, oracle):
        assert_allclose(law.moments(), oracle.stats(), rtol=1e-12)

    def test_draws(self, law, oracle):
        draws = law.draw(np.random.default_rng(0), (2000,))
        assert stats.kstest(draws, oracle.cdf).pvalue > 0.01


@pytest.mark.parametrize("name", ["normal", "lognormal"])
def test_log_density(name):
    law, oracle = LAWS[name]
    values = oracle.ppf(PROBABILITIES)
    assert_allclose(law.logpdf(values), oracle.logpdf(values), rtol=1e-12)


def written_out(expression):
    while named := [symbol for symbol in expression.free_symbols if hasattr(symbol, "definition")]:
        expression = expression.xreplace({symbol: symbol.definition for symbol in named})
    return expression.replace(sym.log1p, lambda u: sympy.log(1 + u))


@pytest.mark.parametrize("method", ["logpdf", "cdf", "from_normal"])
def test_symbols_get_the_formula_that_numbers_do(method):
    mean, variance, value = sympy.symbols("mean variance value", positive=True)
    formula = getattr(LogNormal.matching(mean, variance, 1), method)(value)
    found = written_out(formula).subs({mean: 3, variance: 0.5, value: 2.5})
    assert float(found) == pytest.approx(getattr(LogNormal.matching(3, 0.5, 1), method)(2.5))


@pytest.mark.parametrize("edge", [0.0, 2.0, 7.0])
def test_a_matched_lognormal_has_the_moments_and_keeps_to_its_side(edge):
    law = LogNormal.matching(3.0, 0.4, edge)
    assert_allclose(law.moments_of(lambda value: value), (3.0, 0.4), rtol=1e-9)
    assert (np.sign(law.from_normal(np.array([-8, 8])) - edge) == np.sign(3 - edge)).all()


def test_the_reciprocal_of_a_square_root_process():
    law, inner = SquareRoot(4.0, -0.8, 0.25, 0, -1, start=0.25, dt=0.5), LAWS["square root"][1]
    assert law.cdf(0.22) == pytest.approx(inner.sf(1 / 0.22))
    assert law.quantile(0.1) == pytest.approx(1 / inner.ppf(0.9))
    assert law.moments()[0] == pytest.approx(inner.expect(lambda z: 1 / z, lb=0.5, ub=15))


def test_simulated_values():
    law = Empirical(np.array([np.arange(101.0), np.full(101, 7.0)]))
    assert_allclose(law.cdf(np.array([49.5, 6.0])), [50 / 101, 0])
    assert_allclose(law.quantile(0.25), [25, 7])
    assert_allclose(law.moments(), [[50, 7], [850, 0]])
    draws = law.draw(np.random.default_rng(0), (3000, 2))
    assert (set(draws[:, 0]), set(draws[:, 1])) == (set(range(101)), {7})


def test_exponentiating_part_of_a_normal_vector():
    normal = Moments(np.array([0.2, 1.0]), np.array([[0.09, 0.1], [0.1, 0.5]]))
    draws = np.random.default_rng(0).multivariate_normal(*normal, 400_000)
    draws[:, 0], chosen = np.exp(draws[:, 0]), np.array([True, False])
    levels = normal.exp(chosen)
    assert_allclose(levels.mean, draws.mean(axis=0), rtol=0.005)
    assert_allclose(levels.cov, np.cov(draws.T), rtol=0.01)
    assert_allclose(levels.log(chosen).cov, normal.cov)


@pytest.mark.parametrize("ends", [(-np.inf, np.inf), (1.0, np.inf), (-np.inf, 4.0), (1.0, 4.0)])
def test_the_stretched_coordinate_and_its_slope(ends):
    support, x = Interval(*ends), np.array([1.1, 2.0, 3.9])
    xi = support.to_xi(x)
    slope = (support.from_xi(xi + 1e-6).x - support.from_xi(xi - 1e-6).x) / 2e-6
    assert_allclose(support.from_xi(xi).x, x)
    assert_allclose(support.from_xi(xi).slope, slope, rtol=1e-7)
    assert_allclose(np.exp(support.log_slope(xi)), slope, rtol=1e-7)
