"""The matrix filter against the joint normal law of a whole panel."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime

from sdemodels import AFNS, CIRCurve, SchwartzSmith, VasicekCurve
from tests import oracles_curves as oracle
from tests.oracles_curves import DensePanel, up_to

TAUS = np.array([0.25, 1, 2, 5, 10, 20])
KAPPA, MU, SIGMA, DECAY = [0.3, 0.8, 1.5], [0.06, -0.02, 0.0], [0.008, 0.015, 0.025], 0.6
NOISES = np.array([12, 5, 4, 6, 3, 9]) * 1e-4
PARAMS = np.array([*KAPPA, *MU, *SIGMA, DECAY, *NOISES])


def afns_law(times, taus=TAUS):
    root = np.diag(SIGMA)
    adjustment = oracle.afns_adjustment(DECAY, root, taus.ravel()).reshape(taus.shape)
    loadings = oracle.nelson_siegel(DECAY, taus)
    return DensePanel(np.diag(KAPPA), np.array(MU), root, times, -adjustment, loadings, NOISES)


def ragged(seed, rows=24):
    """Draw irregular times, and a panel that lacks a third of its entries."""
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.02, 0.3, rows))
    law = afns_law(times)
    values = law.draw(rng)
    is_missing = rng.random(values.shape) < 1 / 3
    is_missing[np.arange(rows), rng.integers(len(TAUS), size=rows)] = False
    return times, law, np.where(is_missing, np.nan, values)


def afns(values, times, maturities=TAUS, **options):
    options = {"initial": "stationary", "units": "decimal"} | options
    return AFNS(values, times=times, maturities=maturities, **options)


def held(model, params):
    return model.fit(fixed=dict(zip(model.param_names, params, strict=True)))


def assert_score_is_the_slope(model, params):
    def relative(factors):
        return model.loglike(params * factors)

    slopes = approx_fprime(np.ones(len(params)), relative, 1e-5, centered=True)
    assert_allclose(model.score(params) * params, slopes, rtol=1e-5, atol=1e-5)
    assert_allclose(model.score_obs(params).sum(axis=0) * params, slopes, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_any_pattern_of_missing_entries_has_the_dense_likelihood(seed):
    times, law, values = ragged(seed)
    assert afns(values, times).loglike(PARAMS) == pytest.approx(law.loglike(values), abs=1e-8)
    assert_score_is_the_slope(afns(values, times), PARAMS)
    assert_score_is_the_slope(afns(values, times, initial=None), PARAMS)


def test_maturities_may_differ_in_every_row():
    times = np.arange(15) / 12
    taus = TAUS + 1.5 - times[:, None]
    law = afns_law(times, taus)
    values = law.draw(np.random.default_rng(0))
    assert afns(values, times, taus).loglike(PARAMS) == pytest.approx(law.loglike(values), abs=1e-8)
    ahead = held(afns(values[:12], times[:12], taus[:12]), PARAMS).get_forecast(3)
    assert_allclose(ahead.predicted_mean, law.columns_given(up_to(values, 11))[0][12:], 1e-8)


def test_groups_add_their_likelihoods():
    (t1, law1, one), (t2, law2, two) = ragged(5), ragged(6, rows=10)
    model = afns(np.vstack([one, two]), np.append(t1, t2), groups=[0] * 24 + [1] * 10)
    assert model.loglike(PARAMS) == pytest.approx(law1.loglike(one) + law2.loglike(two), abs=1e-8)
    expected = np.vstack([law1.states_given(one)[0], law2.states_given(two)[0]])
    assert_allclose(held(model, PARAMS).states.smoothed, expected, atol=1e-10)


def test_states_and_one_step_laws_are_the_dense_conditional_ones():
    times, law, values = ragged(7)
    results = held(afns(values, times), PARAMS)
    mean, sd = law.states_given(values)
    assert_allclose(results.states.smoothed, mean, atol=1e-10)
    variances = results.states.smoothed_cov.to_numpy().reshape(-1, 3, 3).diagonal(0, 1, 2)
    assert_allclose(np.sqrt(variances), sd, rtol=1e-6)
    for row in (1, 9, 23):
        filtered = law.states_given(up_to(values, row))[0][row]
        assert_allclose(results.states.filtered.iloc[row], filtered, atol=1e-10)
        mean, sd = (part[row] for part in law.columns_given(up_to(values, row - 1)))
        assert_allclose(results.fittedvalues[row], mean, atol=1e-10)
        assert_allclose(results.pit[row], stats.norm.cdf(values[row], mean, sd), atol=1e-8)


def test_the_whole_curve_is_forecast_exactly():
    times = np.arange(30) / 12
    law = afns_law(times)
    values = law.draw(np.random.default_rng(1))
    ahead = held(afns(values[:18], times[:18]), PARAMS).get_forecast(12)
    mean, sd = (part[18:] for part in law.columns_given(up_to(values, 17)))
    assert_allclose(ahead.predicted_mean, mean, atol=1e-10)
    assert_allclose(ahead.quantile(0.1), stats.norm.ppf(0.1, mean, sd), atol=1e-9)


def test_a_random_walk_is_the_limit_of_a_slow_reversion():
    """The first row gives both factors, so its density drops out of a nearly flat law."""
    taus, times, noises = np.array([0.1, 0.5, 1.0, 2.0]), np.arange(20) / 52, np.full(4, 0.01)
    kappa, short, long, rho, lam, mu_star = 1.5, 0.3, 0.15, 0.4, 0.1, 0.02
    root = np.array([[short, 0], [rho * long, np.sqrt(1 - rho**2) * long]])
    intercepts = oracle.schwartz_smith_intercept(kappa, short, long, rho, lam, mu_star, taus)
    loadings = np.column_stack([np.exp(-kappa * taus), np.ones(4)])
    law = DensePanel(
        np.diag([kappa, 1e-5]), np.array([0, 3.0]), root, times, intercepts, loadings, noises
    )
    logs = law.draw(np.random.default_rng(2))
    logs += 3 - logs.mean()
    model = SchwartzSmith(np.exp(logs), times=times, maturities=taus)
    results = held(model, [kappa, short, long, rho, 0.0, lam, mu_star, *noises])
    expected = law.loglike(logs) - law.loglike(up_to(logs, 0)) - logs[1:].sum()
    assert results.llf == pytest.approx(expected, abs=0.1)
    curve = intercepts + results.states.smoothed.to_numpy() @ loadings.T
    assert_allclose(np.log(results.futures_curve(taus)), curve, atol=1e-12)


def test_per_cent_and_decimals_are_one_model():
    values = AFNS(dt=1 / 12, maturities=TAUS, units="decimal").simulate(PARAMS, 200, rng=0)
    decimal = AFNS(values, dt=1 / 12, maturities=TAUS, units="decimal").fit()
    percent = AFNS(100 * values, dt=1 / 12, maturities=TAUS).fit()
    scales = np.where([name[:2] in ("ka", "de") for name in percent.model.param_names], 1, 100)
    assert_allclose(percent.params / scales, decimal.params, rtol=1e-6)
    assert decimal.llf - percent.llf == pytest.approx(199 * 6 * np.log(100), abs=1e-6)
    assert_allclose(percent.term_premium([10]), 100 * decimal.term_premium([10]), atol=1e-6)
    assert (abs(decimal.params - PARAMS) < 3.5 * decimal.bse).all()


def test_par_yields_are_the_coupons_of_bonds_at_par():
    params, taus = np.array([0.4, 5.0, 1.2, -0.3, *[1e-3] * 3]), np.array([0.5, 3, 30])
    rates = VasicekCurve(dt=1 / 52).simulate(params[:4], 60, x0=4.0, rng=0)
    dates = np.arange(1, 61) / 2
    a, b = oracle.vasicek_log_price(0.4, 0.05 + 0.3 * 0.012 / 0.4, 0.012, dates)
    prices = np.exp(a + b * rates[:, None] / 100)
    par = (200 * (1 - prices) / prices.cumsum(axis=1))[:, [0, 5, 59]]
    model = VasicekCurve(par, dt=1 / 52, maturities=taus, coupons=2)
    results = held(model, params)
    assert_allclose(results.states.smoothed["x1"], rates, atol=1e-3)
    assert_allclose(results.yield_curve(taus, coupons=2), par, atol=1e-3)
    assert_score_is_the_slope(model, params * [1, 1, 1, 1, 50, 50, 50])


def test_square_root_factors_stay_positive_and_have_the_right_score():
    params = np.array([0.3, 1.5, 2.0, 2.0, 1.0, 1.2, -0.1, -0.2, *[0.1] * 4])
    blank = CIRCurve(dt=1 / 12, factors=2, maturities=TAUS[:4], units="percent")
    values = pd.DataFrame(blank.simulate(params, 240, rng=3))
    model = CIRCurve(values, dt=1 / 12, factors=2, maturities=TAUS[:4])
    assert_score_is_the_slope(model, params)
    states = held(model, params).states
    assert 0 <= min(states.filtered.min().min(), states.smoothed.min().min()) < 0.3


def test_new_contracts_join_the_panel():
    params, times = np.array([1.5, 0.3, 0.15, 0.4, 0, 0.1, 0, 0.01]), np.arange(40) / 12
    years = pd.DataFrame(np.arange(1, 17) / 4 - times[:, None], times).add_prefix("c")
    years = years.where((years > 0) & (years < 1))
    prices = np.exp(3 + np.random.default_rng(0).normal(size=years.shape) / 50 + 0 * years)
    whole = SchwartzSmith(prices, maturities=years, noise="shared")
    early, late = (prices.iloc[rows].dropna(axis=1, how="all") for rows in np.s_[:20, 20:])
    results = held(SchwartzSmith(early, maturities=years, noise="shared"), params)
    assert results.append(late, maturities=years).llf == pytest.approx(whole.loglike(params))
    alone = SchwartzSmith(late, maturities=years, noise="shared")
    assert results.apply(late, maturities=years).llf == pytest.approx(alone.loglike(params))
    own = held(SchwartzSmith(early, maturities=years), [*params[:-1], *[0.01] * early.shape[1]])
    with pytest.raises(ValueError, match="c10 is a new contract"):
        own.append(late, maturities=years)


def test_an_empty_column_is_missing_from_new_data_and_cannot_be_fitted():
    times, law, values = ragged(8)
    lacking = np.where(np.arange(6) == 5, np.nan, values)
    lacking[:, 0] = law.draw(np.random.default_rng(0))[:, 0]
    applied = held(afns(values, times), PARAMS).apply(lacking, times=times)
    assert applied.llf == pytest.approx(law.loglike(lacking))
    with pytest.raises(ValueError, match="has no values"):
        afns(lacking, times).fit()


def test_more_exact_columns_than_states_ask_for_noise():
    values = afns_law(np.arange(30) / 12).draw(np.random.default_rng(0))
    with pytest.raises(ValueError, match="6 columns have no error"):
        afns(values, np.arange(30) / 12, noise=False).fit()


def test_contracts_run_down_over_an_empty_row():
    times = np.arange(12) / 12
    taus = TAUS + 1 - times[:, None]
    law = afns_law(times, taus)
    values = law.draw(np.random.default_rng(3))
    values[5] = np.nan
    found = held(afns(values, times, taus), PARAMS).interpolate()
    assert_allclose(found.predicted_mean, law.columns_given(values)[0][[5]], atol=1e-9)
