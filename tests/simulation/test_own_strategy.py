"""A user's strategy is the law of its paths, forecasts and bootstraps."""

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sdemodels import CIR, QML, TransitionApprox, TwoFactorVasicek, Vasicek
from sdemodels.transitions.normal import NormalApprox
from tests.cases import StudentT4

LEVELS = np.array([1e-4, 0.01, 0.3, 0.5, 0.8, 0.999])


def quantiles(model, params, x0):
    shocks = stats.norm.ppf(LEVELS)[None]
    return model.simulate(params, 2, x0=x0, shocks=shocks)[1]


def test_shocks_give_the_strategys_quantiles_within_the_support():
    found = quantiles(Vasicek(dt=0.5, approx=StudentT4()), [1, 3, 2], 1.0)
    assert_allclose(stats.t(4, 2.0, 1.0).cdf(found), LEVELS, rtol=5e-3)
    law, found = stats.t(4, 2.0, 1.0), quantiles(CIR(dt=0.5, approx=StudentT4()), [1, 3, 2], 1.0)
    assert_allclose(1 - law.sf(found) / law.sf(0), LEVELS, atol=1e-3)


def test_a_narrow_law_far_from_eulers_is_found():
    class Elsewhere(TransitionApprox):
        def logpdf(self, sde, x, y, dt):
            return -(((y - 40) / 1e-3) ** 2) / 2 - sympy.log(2e-6 * sympy.pi) / 2

    found = quantiles(Vasicek(dt=1.0, approx=Elsewhere()), [1, 0, 1], 0.0)
    assert_allclose(stats.norm(40, 1e-3).cdf(found), LEVELS, rtol=0.02, atol=1e-3)


def test_a_fits_paths_forecasts_and_bootstrap_follow_it():
    x = 5 + np.cumsum(0.05 * np.random.default_rng(0).standard_t(4, 1000))
    results = Vasicek(x, dt=1 / 252).fit(approx=StudentT4())
    kappa, mu, sigma = results.params
    law = stats.t(4, x[-1] + kappa * (mu - x[-1]) / 252, sigma / np.sqrt(504))
    ends = results.simulate(1, anchor="end", repetitions=5000, rng=0)[0]
    assert stats.kstest(ends, law.cdf).pvalue > 1e-3
    assert law.cdf(results.get_forecast(1).quantile(0.25)) == pytest.approx(0.25, abs=0.01)
    assert abs(results.bootstrap(40, rng=0).bias[2]) < 0.015 * sigma
    plain = Vasicek(x, dt=1 / 252).simulate(results.params, 9, rng=0)
    assert_array_equal(results.simulate(9, scheme="equation", rng=0), plain)
    with pytest.raises(ValueError, match="takes no substeps"):
        results.simulate(substeps=4)


def test_several_states_are_refused_and_not_drawn_from_another_law():
    class Frozen(NormalApprox):
        def moments(self, sde, x, dt):
            return x, sde.variance * dt

    with pytest.raises(ValueError, match=r"one state.*scheme='equation'"):
        TwoFactorVasicek(dt=1.0, approx=Frozen()).simulate([2, 1, 5, 1, 1], 5)


def test_a_subclass_works_where_its_parent_does():
    class Mine(QML):
        name = "mine"

    class Altered(QML):
        def moments(self, sde, x, dt):
            return x, sde.variance * dt

    x, params = Vasicek(dt=0.1).simulate([1, 5, 1], 50, rng=0), [1, 5, 1, 0.1]
    ours, parents = (Vasicek(x, dt=0.1, noise=True, approx=kind(5)) for kind in (Mine, QML))
    assert ours.loglike(params) == parents.loglike(params)
    with pytest.raises(
        ValueError, match="observed exactly"
    ):  # The filter would ignore its moments.
        Vasicek(x, dt=0.1, noise=True, approx=Altered())
