"""Bridges and smoothed columns, against closed forms, quadrature and simulation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from sdemodels import CIR, CKLS, GBM, BlackKarasinski, TwoFactorVasicek, Vasicek

pytestmark = pytest.mark.filterwarnings("ignore:endog has no dates")


def held(model, params):
    return model.fit(fixed=dict(zip(model.param_names, params, strict=True)))


def vasicek_cov(params, times):
    """The covariance of the state at these times, given its value at time zero."""
    kappa, _, sigma = params
    s, t = np.meshgrid(times, times)
    return sigma**2 / (2 * kappa) * (np.exp(-kappa * abs(s - t)) - np.exp(-kappa * (s + t)))


def cir_density(params, x, y, dt):
    kappa, mu, sigma = params
    scale = sigma**2 * -np.expm1(-kappa * dt) / (4 * kappa)
    return stats.ncx2.pdf(y, 4 * kappa * mu / sigma**2, x * np.exp(-kappa * dt) / scale, 0, scale)


@pytest.mark.parametrize(("model", "to_level"), [(Vasicek, lambda x: x), (BlackKarasinski, np.exp)])
def test_a_gaussian_bridge_is_the_conditional_normal(model, to_level):
    params, times = (0.8, 1.0, 0.5), np.array([0.3, 0.45, 1.0])
    results = held(model(to_level(np.array([0.5, np.nan, 1.4, 1.1])), dt=0.5), params)
    means, cov = 1 - 0.5 * np.exp(-0.8 * times), vasicek_cov(params, times)
    gain = cov[:2, 2] / cov[2, 2]
    law = stats.norm(
        means[:2] + gain * (1.4 - means[2]), np.sqrt(cov.diagonal()[:2] - gain * cov[:2, 2])
    )
    bridge = results.interpolate([0.45, 1.0, 0.3, 0.45])
    assert_allclose(bridge.quantile(0.1), to_level(np.append(law.ppf(0.1), 1.4)[[1, 2, 0, 1]]))
    assert bridge.se_mean[1] == 0
    assert_allclose(results.interpolate().predicted_mean, results.interpolate(0.5).predicted_mean)


@pytest.mark.parametrize(
    ("params", "ends", "since", "until"),
    [
        ((0.8, 5.0, 0.5), (4.0, 4.4), 0.02, 0.3),
        ((0.5, 0.04, 0.3), (0.002, 0.01), 0.1, 0.1),
        ((2.0, 1.0, 0.5), (3.0, 0.2), 6.0, 4.0),
    ],
    ids=["plain", "beside zero", "long"],
)
@pytest.mark.parametrize(("model", "rtol"), [(CIR, 1e-5), (CKLS, 3e-3)])
def test_a_square_root_bridge_matches_quadrature(model, rtol, params, ends, since, until):
    results = held(model(np.array(ends), dt=since + until), (*params, 0.5)[: len(model.parameters)])
    bridge, whole = results.interpolate(since), cir_density(params, *ends, since + until)

    def integral(power, top):
        def integrand(u):
            x = np.exp(u)
            product = cir_density(params, ends[0], x, since) * cir_density(
                params, x, ends[1], until
            )
            return x ** (power + 1) * product / whole

        points = np.log(bridge.quantile([1e-6, 0.01, 0.04]))[0]
        return integrate.quad(integrand, -40, np.log(top), points=points, limit=200)[0]

    (mean,), (low,) = bridge.predicted_mean, bridge.quantile(0.05)
    top = mean + 30 * bridge.se_mean[0]
    assert_allclose(mean, integral(1, top), rtol=rtol)
    assert_allclose(bridge.var_pred_mean + mean**2, integral(2, top), rtol=rtol)
    assert_allclose([0.05, bridge.cdf(mean)[0]], [integral(0, low), integral(0, mean)], 5 * rtol)
    assert_allclose(bridge.expected_shortfall(0.05), integral(1, low) / 0.05, rtol=10 * rtol)


def test_a_nonlinear_bridge_matches_the_paths_that_end_there():
    rng, x = np.random.default_rng(0), np.full(100_000, 1.0)
    for step in range(100):
        if step == 30:
            middle = x
        shock = rng.standard_normal(len(x)) * np.sqrt(0.002)
        x = x + 2 * (1.2 - x) * 0.002 + 0.6 * x**1.3 * shock + 0.234 * x**1.6 * (shock**2 - 0.002)
    kept = middle[abs(x - 1.3) < 0.02]
    bridge = held(CKLS([1.0, 1.3], dt=0.2), (2, 1.2, 0.6, 1.3)).interpolate(0.06)
    assert abs(bridge.predicted_mean[0] - kept.mean()) < 4 * kept.std() / np.sqrt(len(kept))
    assert_allclose(bridge.quantile([0.1, 0.9])[0], np.quantile(kept, [0.1, 0.9]), rtol=0.01)


def test_empty_rows_keep_their_labels_and_agree_with_the_states(rates):
    empty = rates.index[[0, 7, 8, 300, -1]]
    results = CIR(rates.mask(rates.index.isin(empty))).fit()
    filled = results.interpolate()
    assert filled.row_labels.equals(empty)
    assert filled.predicted_mean.isna().tolist() == [True, False, False, False, False]
    assert_allclose(filled.predicted_mean, results.states.smoothed.loc[empty, "x"])
    assert_allclose(filled.quantile(0.2).iloc[-1], results.get_forecast().quantile(0.2), rtol=1e-6)
    assert_allclose(results.interpolate(empty[1:]).se_mean, filled.se_mean[1:])


def test_each_group_has_its_own_bridges():
    values = pd.Series([1.0, np.nan, 4.0, np.nan, 9.0, np.nan, 1.0])
    results = held(GBM(values, dt=1.0, groups=list("aaaabbb")), (0.02, 0.2))
    assert_allclose(results.interpolate().quantile(0.5), [2, 4, 3], rtol=1e-6)
    with pytest.raises(ValueError, match="With groups"):
        results.interpolate(0.5)


def test_a_noisy_series_has_the_error_in_its_columns_and_not_in_its_states():
    params, times = (0.8, 1.0, 0.5), np.arange(5) / 2
    values = np.array([0.5, 0.9, np.nan, 1.4, 1.1])
    results = held(Vasicek(values, dt=0.5, noise=True, initial="stationary"), (*params, 0.2))
    cov, seen = vasicek_cov(params, times + 100), ~np.isnan(values)
    gain = np.linalg.solve(cov[np.ix_(seen, seen)] + 0.04 * np.eye(4), cov[seen]).T
    mean, variance = 1 + gain @ (values[seen] - 1), (cov - gain @ cov[seen]).diagonal()
    states, columns = results.interpolate(times, states=True), results.interpolate(times)
    assert_allclose([states.predicted_mean, states.var_pred_mean], [mean, variance], rtol=1e-6)
    assert_allclose(columns.predicted_mean, np.where(seen, values, mean), rtol=1e-6)
    assert_allclose(columns.var_pred_mean, np.where(seen, 0, variance + 0.04), rtol=1e-6)


def test_a_row_that_lacks_one_entry_is_filled():
    params = (2.0, 0.5, 5.0, 1.0, 1.0)
    frame = pd.DataFrame(TwoFactorVasicek(dt=0.1).simulate(params, 30, rng=0), columns=["r", "m"])
    frame.loc[4, "m"] = frame.loc[9] = np.nan
    results = held(TwoFactorVasicek(frame, dt=0.1), params)
    filled = results.interpolate()
    assert_allclose(filled.predicted_mean, results.states.smoothed.loc[[4, 9]])
    assert (filled.se_mean > 0).to_numpy().tolist() == [[False, True], [True, True]]


def test_times_without_a_law_are_refused(rates):
    results = Vasicek(rates).fit()
    with pytest.raises(ValueError, match="No row of the data is empty"):
        results.interpolate()
    with pytest.raises(ValueError, match="from the sample's first row on"):
        results.interpolate("1960-01-01")
    with pytest.raises(TypeError, match="must hold dates"):
        results.interpolate(3.5)


def test_the_grid_gives_a_noisy_state_its_own_law(rates):
    values = rates[:40].mask(np.arange(40) == 20)
    results = held(CIR(values, noise=True), (0.8, 5.0, 0.5, 0.2))
    # On a lattice of its own, the smoother is that of a hidden Markov chain.
    x = np.linspace(2, 8, 401)
    moves = cir_density((0.8, 5.0, 0.5), x[:, None], x, 1 / 12)
    evidence = np.nan_to_num(stats.norm.pdf(values.to_numpy()[:, None], x, 0.2), nan=1.0)
    forward, backward = evidence[0], np.ones(len(x))
    for row in range(1, 21):
        forward = forward @ moves * evidence[row]
    for row in range(39, 20, -1):
        backward = moves @ (backward * evidence[row])
    masses = forward * backward / (forward @ backward)
    filled = results.interpolate(states=True)
    assert_allclose(filled.predicted_mean, masses @ x, rtol=1e-4)
    assert_allclose(filled.quantile(0.05), np.interp(0.05, masses.cumsum() - masses / 2, x), 1e-3)
    assert_allclose(filled.cdf(filled.quantile(0.05)), 0.05, rtol=1e-6)
