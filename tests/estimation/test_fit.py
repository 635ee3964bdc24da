"""Estimates, against closed forms and slow searches."""

import warnings
from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sdemodels import CIR, CKLS, GBM, EstimationWarning, SDEModel, ValueWarning, Vasicek
from tests import oracles
from tests.cases import SineVolatility

DT = 1 / 12


def quiet_fit(model, **options):
    with warnings.catch_warnings(action="ignore", category=EstimationWarning):
        return model.fit(**options)


def test_exact_vasicek_is_least_squares(rates):
    results, (params, llf) = Vasicek(rates).fit(), oracles.vasicek_mle(rates, DT)
    assert_allclose(results.params, params, rtol=1e-6)
    assert results.llf == pytest.approx(llf, abs=1e-8)


def test_exact_gbm_is_the_moments_of_log_returns(rates):
    returns, results = np.diff(np.log(rates)), GBM(rates).fit()
    variance = returns.var() / DT
    assert_allclose(results.params, [returns.mean() / DT + variance / 2, variance**0.5], 1e-6)


def test_euler_cir_is_weighted_least_squares(rates):
    x, change = rates.to_numpy()[:-1], np.diff(rates)
    design = np.column_stack([x**-0.5, -(x**0.5)]) * DT
    (level, kappa), (squares,), *_ = np.linalg.lstsq(design, change / x**0.5)
    expected = [kappa, level / kappa, np.sqrt(squares / len(x) / DT)]
    assert_allclose(CIR(rates).fit(approx="euler").params, expected, rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-6, 1e-3, 37.0, 1e6])
@pytest.mark.parametrize(
    ("model", "approx", "powers"),
    [
        (Vasicek, "exact", [0, 1, 1]),
        (GBM, "exact", [0, 0]),
        *((CIR, a, [0, 1, 0.5]) for a in ("euler", "kessler", "sn", "gamma", "qml", "exact")),
    ],
)
def test_units_change_only_what_they_must(rates, model, approx, powers, scale):
    plain, scaled = (model(data).fit(approx=approx) for data in (rates, rates * scale))
    assert_allclose(scaled.params, plain.params * scale ** np.array(powers), rtol=1e-6)
    assert_allclose(scaled.bse, plain.bse * scale ** np.array(powers), rtol=1e-6)
    assert scaled.llf == pytest.approx(plain.llf - 600 * np.log(scale), abs=1e-6)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("approx", ["kessler", "qml"])
def test_units_of_ckls_mix_sigma_with_gamma(rates, approx, scale):
    def convert(p):
        return np.array([p[0], p[1] * scale, p[2] * scale ** (1 - p[3]), p[3]])

    plain, scaled = (CKLS(data).fit(approx=approx) for data in (rates, rates * scale))
    params = plain.params.to_numpy()
    slopes = oracles.jacobian(convert, params)
    assert_allclose(scaled.params, convert(params), rtol=1e-6)
    assert_allclose(scaled.bse**2, np.diag(slopes @ plain.cov_params().values @ slopes.T), 2e-6)


@pytest.mark.parametrize("approx", ["kessler", "sn", "gamma", "qml", "exact"])
@pytest.mark.parametrize(
    ("params", "dt", "n"),
    [
        pytest.param([0.5, 0.06, 0.1], DT, 300, id="ordinary"),
        pytest.param([0.5, 0.04, 0.3], DT, 300, id="feller-violated"),
        pytest.param([2, 1, 0.5], 0.45, 200, id="coarse"),
        pytest.param([0.5, 0.06, 0.1], DT, 29, id="short"),
        pytest.param([-0.05, -0.05, 0.05], DT, 200, id="no-reversion"),
    ],
)
def test_no_slow_search_beats_the_fit(params, dt, n, approx):
    for seed in range(2):
        model = CIR(oracles.cir_path(params, 0.05, [dt] * n, seed), dt=dt, approx=approx)
        results = quiet_fit(model)
        ceiling = inf if approx in ("qml", "exact") else 1 / dt

        def loglike(p, model=model, ceiling=ceiling):
            return model.loglike(p) if p[0] <= ceiling else -inf

        assert results.mle_retvals["converged"]
        assert np.isfinite(results.params).all()
        assert np.isnan(results.bse).sum() == str(results.summary()).count("(bound)") < 2
        assert results.llf > oracles.slow_maximum(loglike, [params, results.params]) - 1e-4


def test_sine_volatility_reaches_its_global_optimum():
    truth, reached = [0.5, 2, 3.5], 0
    for seed in range(50):
        diffusion = lambda x: 1 + 1.75 * np.sin(x)  # noqa: E731
        path = oracles.euler_path(lambda x: 0.5 * (2 - x), diffusion, 0.6, 0.02, 1000, seed)
        model = SineVolatility(path, dt=0.02, approx="kessler")
        reached += quiet_fit(model).llf > oracles.slow_maximum(model.loglike, [truth]) - 1e-3
    assert reached >= 49


def test_the_mirror_maximum_is_never_returned(rates):
    model = CIR(rates, approx="kessler")
    results = model.fit()
    mirror = results.params * [-1, 1, 1] + [2 / DT, 0, 0]
    assert_allclose(model.fit(mirror).params, results.params, rtol=1e-5)


def test_irregular_steps_give_the_exact_likelihood_and_its_maximum():
    steps = np.random.default_rng(3).uniform(0.01, 0.5, 300)
    path = oracles.cir_path([0.8, 5, 0.5], 4.0, steps, seed=3)

    def rows(params):
        return oracles.cir_law(params, path[:-1], steps).logpdf(path[1:])

    results = CIR(path, dt=steps).fit(approx="exact")
    assert_allclose(results.llf_obs, rows(results.params), atol=1e-9)
    assert_allclose(oracles.jacobian(rows, results.params).sum(axis=0) * results.bse, 0, atol=1e-4)


def test_rows_are_never_joined_across_a_gap(rates):
    rates.iloc[[10, 11, 300]] = np.nan
    steps = np.diff(np.flatnonzero(rates.notna())) * DT
    values = rates.dropna().to_numpy()
    with pytest.warns(ValueWarning, match="dropna"):
        undated = CIR(rates.to_numpy(), dt=DT)
    for model in (CIR(rates), CIR(rates.dropna()), undated):
        results = model.fit(approx="exact")
        law = oracles.cir_law(np.asarray(results.params), values[:-1], steps)
        assert results.llf == pytest.approx(law.logpdf(values[1:]).sum(), abs=1e-8)
        assert results.nobs == 597


def test_fixing_gamma_turns_ckls_into_cir(rates):
    held = CKLS(rates).fit(approx="kessler", fixed={"gamma": 0.5})
    cir = CIR(rates).fit(approx="kessler")
    assert_allclose(held.params, [*cir.params, 0.5], rtol=1e-6)
    assert_allclose(held.bse, [*cir.bse, np.nan], rtol=1e-5)
    assert held.aic == pytest.approx(cir.aic)
    assert not held.cov_params()["gamma"].any()
    assert held.t_test("kappa = 1").pvalue == pytest.approx(cir.t_test("kappa = 1").pvalue, 1e-4)
    assert "(fixed)" in str(held.summary())


@pytest.mark.parametrize("fixed", [{"kappa": 1.5}, {"mu": 4.5}, {"sigma": 0.9, "kappa": 0.3}])
def test_free_parameters_are_stationary_when_others_are_held(rates, fixed):
    results, values = Vasicek(rates).fit(fixed=fixed), rates.to_numpy()
    score = oracles.jacobian(
        lambda p: oracles.vasicek_law(p, values[:-1], DT).logpdf(values[1:]).sum(), results.params
    )
    assert results.params[list(fixed)].to_dict() == fixed
    assert_allclose((score * results.bse).drop(list(fixed)), 0, atol=1e-4)
    assert (results.bse > 0).sum() == results.df_model == 3 - len(fixed)


def test_fixing_everything_evaluates_the_model(rates):
    results, values = CIR(rates).fit(fixed={"kappa": 1, "mu": 5, "sigma": 0.4}), rates.to_numpy()
    expected = oracles.cir_law([1, 5, 0.4], values[:-1], DT).logpdf(values[1:]).sum()
    assert results.llf == pytest.approx(expected)
    assert results.aic == pytest.approx(-2 * expected)
    assert str(results.summary().tables[1]).count("(fixed)") == 3


def test_declared_fixed_values_hold_until_freed(rates):
    class Anchored(Vasicek):
        fixed = {"mu": 4.5}

    assert Anchored(rates).fit().params["mu"] == 4.5
    freed = Anchored(rates).fit(fixed={"mu": None})
    assert_allclose(freed.params, oracles.vasicek_mle(rates, DT)[0], rtol=1e-6)


def test_declared_start_params_are_used(rates):
    class Started(Vasicek):
        start_params = [0.3, 4.0, 2.0]

    with pytest.warns(UserWarning, match="failed"):
        assert_allclose(Started(rates).fit(maxiter=0).params, [0.3, 4, 2])
    assert_allclose(Started(rates).fit().params, oracles.vasicek_mle(rates, DT)[0], rtol=1e-6)


@pytest.mark.parametrize("start", [[50, -3, 100], [1e-3, 500, 0.01], [-1, 5, 1]])
def test_a_poor_start_does_no_harm(rates, start):
    assert_allclose(Vasicek(rates).fit(start).params, oracles.vasicek_mle(rates, DT)[0], rtol=1e-6)


@pytest.mark.parametrize("method", ["newton", "nm", "bfgs", "lbfgs", "powell", "cg", "ncg"])
def test_statsmodels_optimisers_end_at_the_verified_maximum(rates, method, capsys):
    results = Vasicek(rates).fit([5, 1, 10], method=method)
    assert_allclose(results.params, oracles.vasicek_mle(rates, DT)[0], rtol=1e-6)
    assert results.mle_settings["optimizer"] == method
    assert capsys.readouterr() == ("", "")


def test_disp_prints_the_ending(rates, capsys):
    Vasicek(rates).fit(disp=True)
    assert "Converged" in capsys.readouterr().out


def test_time_in_the_equation_runs_from_zero_without_dates(rates):
    class Seasonal(SDEModel):
        drift = "a * cos(2 * pi * t) + b * x"
        diffusion = "sigma"
        parameters = {"a": (-inf, inf), "b": (-inf, inf), "sigma": (0, inf)}

    path = rates.to_numpy() - 5
    design = np.column_stack([np.cos(2 * np.pi * np.arange(600) * DT), path[:-1]]) * DT
    expected = np.linalg.lstsq(design, np.diff(path))[0]
    assert_allclose(Seasonal(path, dt=DT).fit(approx="euler").params[:2], expected, rtol=1e-5)
