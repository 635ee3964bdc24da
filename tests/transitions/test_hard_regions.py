"""Densities where a naive formula fails."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import CIR, CKLS, GBM, QML, ExactCIR, ExactGaussian, Kessler, SkewNormal, Vasicek
from tests import oracles
from tests.cases import SineVolatility


# Computed with mpmath from the Bessel form of the density.
@pytest.mark.parametrize(
    ("params", "x", "y", "dt", "expected"),
    [
        ([0.5, 0.05, 0.02], 0.05, 0.0501, 1 / 252, 7.19209243205),
        ([2, 0.05, 0.01], 0.05, 0.0501, 1, 5.88040502604),
        ([0.5, 0.04, 0.5], 0.0001, 0.0002, 1 / 12, 6.10040785402),
        ([0.5, 0.05, 0.1], 0.05, 0.09, 1 / 252, -289.455210582),
    ],
)
def test_exact_cir_reference_values(params, x, y, dt, expected):
    assert CIR(dt=dt, approx="exact").logpdf(params, y, x) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("params", [(0.5, 0.04, 0.5), (2, 0.05, 0.05), (-0.3, -0.01, 0.1)])
@pytest.mark.parametrize("dt", [1 / 252, 1 / 12, 5.0])
def test_exact_cir_matches_mpmath(params, dt):
    x, y = np.transpose(list(itertools.product([1e-7, 1e-3, 0.05, 0.2], repeat=2)))
    expected = [oracles.cir_logpdf(params, b, a, dt) for a, b in zip(x, y, strict=True)]
    assert_allclose(CIR(dt=dt, approx="exact").logpdf(params, y, x), expected, 1e-11, 1e-8)


def test_exact_cir_is_right_on_both_sides_of_its_change_of_series():
    x = np.linspace(0.01, 1.2, 60)  # the Bessel function's argument runs from 0.8 to 95
    expected = [oracles.cir_logpdf([1, 0.5, 0.7], v, v, 0.1) for v in x]
    assert_allclose(CIR(dt=0.1, approx="exact").logpdf([1, 0.5, 0.7], x, x), expected, 0, 1e-8)


@pytest.mark.parametrize("kappa", [-0.5, -1e-9, 0, 1e-14, 1e-5, 0.0049, 0.0051, 40])
@pytest.mark.parametrize("approx", ["exact", "qml"])
def test_gaussian_law_is_accurate_through_zero_reversion(kappa, approx):
    expected = oracles.vasicek_law([kappa, 2, 0.3], 1.0, 1.0).logpdf(1.2)
    found = Vasicek(dt=1.0, approx=approx).logpdf([kappa, 2, 0.3], 1.2, 1.0)
    assert found == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("x", [0.002, 0.05, 0.3, 3.0])
@pytest.mark.parametrize(
    ("approx", "density"), [("sn", oracles.skew_normal_logpdf), ("gamma", oracles.gamma_logpdf)]
)
def test_large_skewness_is_limited_and_tails_are_never_floored(approx, density, x):
    k = oracles.cumulants(lambda u: 2 * (0.3 - u), lambda u: u**0.5, x, 0.02, order=2)
    y = np.geomspace(x / 1000, x + 40 * k[1] ** 0.5, 50)
    assert_allclose(CIR(dt=0.02, approx=approx).logpdf([2, 0.3, 1], y, x), density(y, *k), 1e-8)


@pytest.mark.parametrize("approx", ["sn", "gamma"])
def test_score_is_finite_and_continuous_where_the_skewness_vanishes(approx):
    path = [np.pi / 2, 1.7, 1.5]
    scores = [
        SineVolatility([path[0] + nudge, *path[1:]], dt=0.04, approx=approx).score([0.8, 5, 0.7])
        for nudge in (0, -1e-9, 1e-9)
    ]
    assert np.isfinite(scores).all()
    assert_allclose(scores[1:], [scores[0]] * 2, rtol=1e-6)


def test_skew_normal_has_a_slope_in_gamma_at_zero_skewness(rates):
    model, params = CKLS(rates, approx="sn"), np.array([0.8, 5, 1.1, 0.0])
    h = np.array([0, 0, 0, 1e-8])
    expected = (model.loglike(params + h) - model.loglike(params - h)) / 2e-8
    assert model.score(params)[3] == pytest.approx(expected, rel=1e-4)


def test_kesslers_variance_stays_positive_at_coarse_steps():
    kappa, dt = 3.0, 0.3  # the correction to the variance is u = -kappa dt
    mean = 1 + dt * kappa - dt**2 * kappa**2 / 2
    expected = stats.norm.logpdf(1.5, mean, np.sqrt(dt / (4 * kappa * dt)))
    assert Vasicek(dt=dt, approx="kessler").logpdf([kappa, 2, 1], 1.5, 1) == pytest.approx(expected)


def test_qml_by_quadrature_finds_the_square_root_moments():
    law, y = oracles.cir_law([2, 0.3, 1], 0.05, 0.5), np.array([0.01, 0.2, 1.0])
    found = CKLS(dt=0.5, approx="qml").logpdf([2, 0.3, 1, 0.5], y, 0.05)
    assert_allclose(found, stats.norm.logpdf(y, law.mean(), law.std()), atol=1e-6)


def test_logpdf_broadcasts_and_is_zero_outside_the_support():
    y, x = np.array([[-1.0], [0.9], [1.1]]), np.array([1.0, 1.05])
    found = GBM(dt=0.1, approx="exact").logpdf([0.1, 0.2], y, x)
    assert_allclose(found, oracles.gbm_law([0.1, 0.2], x, 0.1).logpdf(y))


@pytest.mark.parametrize(
    ("model", "approx", "message"),
    [
        (CKLS, "exact", "No exact law.*approx='auto'"),
        (Vasicek, ExactCIR(), "ExactCIR needs.*sigma dW.*approx='auto'"),
        (CIR, ExactGaussian(), r"ExactGaussian needs.*sqrt\(x\).*approx='auto'"),
        (CIR, "kesler", "'kesler'.*'kessler'"),
    ],
)
def test_an_unsuitable_strategy_is_refused(rates, model, approx, message):
    with pytest.raises(ValueError, match=message):
        model(rates, approx=approx)
    with pytest.raises(ValueError, match=message):
        model(rates).fit(approx=approx)


def test_strategies_check_their_options():
    with pytest.raises(ValueError, match="order"):
        SkewNormal(order=0)
    with pytest.raises(ValueError, match="nodes"):
        QML(nodes=1.5)
    with pytest.raises(TypeError, match=r"Kessler\(\)"):
        CIR(dt=1, approx=Kessler)
