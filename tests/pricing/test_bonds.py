"""Prices from the Riccati equations, against closed forms and simulated discount factors."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdemodels import CIR, CKLS, CIRCurve, SDEModel, Vasicek, VasicekCurve
from tests import oracles_curves as oracle

TAUS = np.array([0.01, 0.5, 5.0, 30.0, 100.0])
RATES = np.array([0.03, 0.001, 0.06, 0.11, 0.05])


def held(model, params):
    return model.fit(fixed=dict(zip(model.param_names, params, strict=True)))


@pytest.mark.parametrize("kappa", [0.02, 0.5, 40.0])
def test_vasicek_bonds_have_their_closed_form(kappa):
    a, b = oracle.vasicek_log_price(kappa, 0.05, 0.01, TAUS)
    expected = np.exp(a + b * RATES[:, None])
    decimal = held(Vasicek(RATES, dt=1 / 12), [kappa, 0.05, 0.01])
    percent = held(Vasicek(100 * RATES, dt=1 / 12), [kappa, 5.0, 1.0])
    assert_allclose(decimal.bond_price(TAUS, units="decimal"), expected, rtol=1e-10)
    assert_allclose(percent.bond_price(TAUS), expected, rtol=1e-10)
    assert_allclose(percent.yield_curve(TAUS), -100 * np.log(expected) / TAUS, atol=1e-9)
    assert_allclose(percent.yield_curve(0).iloc[:, 0], 100 * RATES, rtol=1e-4)


def test_no_reversion_is_no_special_case():
    results = held(Vasicek(RATES, dt=1, units="decimal"), [0.0, 0.05, 0.01])
    expected = np.exp(-RATES[:, None] * TAUS + 1e-4 * TAUS**3 / 6)
    assert_allclose(results.bond_price(TAUS), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("kappa", "sigma", "lam"), [(0.3, 0.1, -0.1), (0.1, 0.4, -0.5), (5, 0.05, 0)]
)
def test_square_root_bonds_have_their_closed_form(kappa, sigma, lam):
    a, b = oracle.cir_log_price(kappa, 0.05, sigma, lam, TAUS)
    results = held(CIRCurve(RATES, dt=1 / 12, units="decimal"), [kappa, 0.05, sigma, lam])
    assert_allclose(results.bond_price(TAUS), np.exp(a + b * RATES[:, None]), rtol=1e-10)


@pytest.mark.parametrize(
    ("model", "params"), [(VasicekCurve, [0.3, 5.0, 2.0, -0.4]), (CIRCurve, [0.3, 5.0, 1.5, -0.2])]
)
def test_a_bond_is_worth_the_mean_discount_factor(model, params):
    rates = pd.Series(100 * RATES, pd.date_range("2000", periods=5, freq="YS"), name="rate")
    results = held(model(rates), params)
    paths = results.simulate(
        5, anchor="end", measure="pricing", discount=True, repetitions=20_000, rng=0
    )
    factors, prices = paths["discount"], results.bond_price([1, 2, 3, 4, 5]).iloc[-1].to_numpy()
    assert (abs(factors.mean(axis=1) - prices) < 3 * factors.sem(axis=1)).all()
    real = results.simulate(5, anchor="end", discount=True, repetitions=2000, rng=0)["discount"]
    assert real.iloc[-1].mean() > prices[-1] + 0.02
    assert list(results.simulate(discount=True, rng=0)) == ["rate", "discount"]


def test_the_term_premium_is_the_yield_less_the_expected_rates():
    kappa, mu, sigma, lam, taus = 0.4, 5.0, 1.5, -0.3, np.array([1.0, 3.0, 10.0])
    params = np.array([kappa, mu, sigma, lam, 0.05, 0.05, 0.05])
    panel = VasicekCurve(dt=1 / 12, maturities=taus, units="percent").simulate(params, 150, rng=0)
    results = VasicekCurve(panel, dt=1 / 12, maturities=taus).fit()
    (kappa, mu, sigma, lam), rate = results.params[:4], results.states.smoothed.to_numpy()
    a, b = oracle.vasicek_log_price(kappa, (mu - lam * sigma / kappa) / 100, sigma / 100, taus)
    expected = mu - (rate - mu) * b / taus
    assert_allclose(results.term_premium(taus), -(100 * a + b * rate) / taus - expected, atol=1e-9)
    with pytest.raises(ValueError, match="estimated no price of risk"):
        results.model.fit(fixed={"lam1": 0}).term_premium(taus)


class Seasonal(SDEModel):
    drift, diffusion = "kappa * (mu - x)", "sigma"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "sigma": (0, inf), "a": (-inf, inf)}
    log_spot = "x + a * cos(2 * pi * t)"


def test_a_future_has_the_season_of_its_delivery():
    times, taus, x = (
        np.arange(6) / 12,
        np.array([0.1, 0.4, 0.9]),
        3 + RATES[[0, 1, 2, 3, 4, 0], None],
    )
    decay = np.exp(-2 * taus)
    logs = 3 + (x - 3) * decay + 0.09 * (1 - decay**2) / 8
    logs += 0.2 * np.cos(2 * np.pi * (times[:, None] + taus))
    results = held(
        Seasonal(np.exp(logs), dt=1 / 12, maturities=taus), [2, 3, 0.3, 0.2, *[1e-6] * 3]
    )
    assert_allclose(results.futures_curve(taus), np.exp(logs), rtol=1e-9)


class Curved(CKLS):
    short_rate = "x"


class Tilted(SDEModel):
    drift, diffusion, short_rate, pricing_drift = "-a * x^3", "s", "x", "-a * x"
    parameters = {"a": (0, inf), "s": (0, inf)}


PANEL = 5 + np.random.default_rng(0).normal(size=(30, 3)).cumsum(axis=0) / 10
DAYS = pd.DataFrame(PANEL, pd.bdate_range("2020", periods=30))
REFUSALS = {
    "units are in doubt": lambda: VasicekCurve(PANEL / 100, 1, maturities=[1, 2, 3]),
    "above 100%": lambda: VasicekCurve(PANEL, 1, maturities=[1, 2, 3], units="decimal"),
    "maturities has 2": lambda: VasicekCurve(PANEL, 1, maturities=[1, 2]),
    "must be years": lambda: VasicekCurve(PANEL, 1, maturities=[12, 60, 120]),
    "squared diffusion is not linear": lambda: Curved(PANEL, 1, maturities=[1, 2, 3]),
    "drift that is linear": lambda: Tilted(PANEL, 1, maturities=[1, 2, 3]),
    "clock in years": lambda: VasicekCurve(DAYS, 1, maturities=[1, 2, 3]),
    "repeats": lambda: VasicekCurve(PANEL[:, [0, 1, 0]], 1, maturities=[1, 2, 3]).fit(),
    "largest yield is 0.11": lambda: held(CIR(RATES, 1), [1, 0.05, 0.1]).yield_curve([1]),
    "no price of risk": lambda: held(CIR(PANEL[:, 0], 1), [1, 5, 1]).term_premium([1]),
    "no `log_spot`": lambda: held(CIR(PANEL[:, 0], 1), [1, 5, 1]).futures_curve([1]),
    "needs a panel": lambda: held(CIR(PANEL[:, 0], 1), [1, 5, 1]).plot_curve(),
    "measure must be": lambda: CIR(dt=1).simulate([1, 5, 1], 3, measure="Q"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_cannot_be_priced_is_refused(message):
    with pytest.raises(ValueError, match=message):
        REFUSALS[message]()


@pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
def test_a_price_of_risk_that_one_rate_cannot_show_prices_nothing(rates):
    with pytest.raises(ValueError, match="lam1, of which these data say nothing"):
        VasicekCurve(rates).fit().yield_curve([10])
