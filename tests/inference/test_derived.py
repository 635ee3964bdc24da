"""Derived quantities, against closed forms and quadrature."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, special

import sdemodels as sde
from sdemodels import CIR, CKLS, GBM, Vasicek
from sdemodels.prediction.derived import quantities, row_names
from tests import oracles

CLOSED_FORMS = {
    Vasicek: {
        "half_life": lambda p: np.log(2) / p[0],
        "stationary_mean": lambda p: p[1],
        "stationary_sd": lambda p: p[2] / np.sqrt(2 * p[0]),
    },
    CIR: {
        "half_life": lambda p: np.log(2) / p[0],
        "stationary_mean": lambda p: p[1],
        "stationary_sd": lambda p: p[2] * np.sqrt(p[1] / (2 * p[0])),
        "feller_ratio": lambda p: 2 * p[0] * p[1] / p[2] ** 2,
    },
}


def values(model, params):
    params = np.array(params, dtype=float)
    found = list(quantities(model.spec, params))
    return dict(zip(row_names(model.spec, found), (q.value(params) for q in found), strict=True))


def assert_delta_method(results, table, figures, rtol):
    params, cov = results.params.to_numpy(), results.cov_params().to_numpy()
    for name, figure in figures.items():
        slopes = oracles.jacobian(figure, params)
        value, error = figure(params), np.sqrt(slopes @ cov @ slopes)
        expected = [value, error, value - 1.959963985 * error, value + 1.959963985 * error]
        assert_allclose(table.loc[name], expected, rtol=rtol)


def ckls_moments(p):
    """The stationary mean and standard deviation, from the density's formula."""
    kappa, mu, sigma, gamma = p

    def log_density(x):
        potential = mu * x ** (1 - 2 * gamma) / (1 - 2 * gamma) - x ** (2 - 2 * gamma) / (
            2 - 2 * gamma
        )
        return 2 * kappa / sigma**2 * potential - 2 * gamma * np.log(x)

    def moment(k):
        def integrand(u):
            return np.exp(log_density(np.exp(u)) - log_density(mu) + (k + 1) * u)

        return integrate.quad(integrand, -60, 90, points=np.log(mu) + np.arange(-3, 4), limit=200)[
            0
        ]

    mass, first, second = map(moment, range(3))
    return first / mass, np.sqrt(second / mass - (first / mass) ** 2)


@pytest.mark.parametrize("model", CLOSED_FORMS)
def test_values_and_errors_match_closed_forms(rates, model):
    results = model(rates).fit()
    table = results.derived(alpha="kappa * mu")
    figures = CLOSED_FORMS[model] | {"alpha": lambda p: p[0] * p[1]}
    assert list(table.index) == list(figures)
    assert list(table) == ["value", "std_err", "lower", "upper"]
    assert_delta_method(results, table, figures, rtol=1e-6)


def test_a_nonlinear_equation_matches_quadrature(rates):
    results = CKLS(rates).fit()
    figures = {
        "stationary_mean": lambda p: ckls_moments(p)[0],
        "stationary_sd": lambda p: ckls_moments(p)[1],
    }
    assert_delta_method(results, results.derived(), figures, rtol=1e-4)


@pytest.mark.parametrize(
    "params", [(0.5, 0.05, 0.05, 0.1), (0.5, 0.05, 2.0, 1.8), (1, 5e3, 1, 0.7)]
)
def test_the_stationary_mean_allows_for_reflection_and_for_wild_volatility(params):
    found = values(CKLS, params)
    assert_allclose([found["stationary_mean"], found["stationary_sd"]], ckls_moments(params), 1e-6)


def test_a_heavy_tail_has_an_infinite_standard_deviation():
    assert values(CKLS, [0.1, 0.08, 0.73, 1.47])["stationary_sd"] == np.inf
    # The law is inverse gamma, with the shape 1 + 2 kappa / sigma^2.
    found = values(sde.BrennanSchwartz, [0.2, 3.0, 0.8])
    assert_allclose([found["stationary_mean"], found["stationary_sd"]], [3.0, np.inf], rtol=1e-6)


def test_other_stationary_laws_match_their_formulas():
    logistic = values(sde.Logistic, [1.0, 200.0, 0.5])  # A gamma law of shape 7 and scale 25.
    assert_allclose(list(logistic.values()), [175, 25 * np.sqrt(7)], rtol=1e-7)
    lognormal = values(sde.BlackKarasinski, [0.5, 1.0, 0.6])
    assert_allclose(lognormal["stationary_mean"], np.exp(1.18))
    assert_allclose(lognormal["stationary_sd"], np.exp(1.18) * np.sqrt(np.expm1(0.36)))
    hyperbolic = values(sde.Hyperbolic, [1.0, 1.0])
    variance = special.kv(2, 2) / special.kv(1, 2) / 2
    assert_allclose(list(hyperbolic.values()), [0, np.sqrt(variance)], atol=1e-7)


def test_a_boundary_that_reflects_keeps_a_decaying_state_alive():
    # x^(2 - 2 gamma) is a square-root process, whose stationary law is a gamma law.
    shape, scale = 0.4 / 1.4, 0.2**2 * 0.7 / 0.3
    expected = scale ** (1 / 1.4) * special.poch(shape, 1 / 1.4)
    assert_allclose(values(sde.CEV, [-0.3, 0.2, 0.3])["stationary_mean"], expected, rtol=1e-6)


def test_several_states_solve_lyapunovs_equation():
    named = {"kappa": 2.0, "eta": 0.5, "mu": 5.0, "sigma": 1.0, "nu": 0.7}
    found = values(sde.TwoFactorVasicek, [named[n] for n in sde.TwoFactorVasicek.spec.names])
    cov = linalg.solve_continuous_lyapunov([[-2, 2], [0, -0.5]], -np.diag([1, 0.49]))
    assert_allclose([found["stationary_sd_r"], found["stationary_sd_m"]], np.sqrt(cov.diagonal()))
    assert_allclose([found["stationary_mean_r"], found["half_life_m"]], [5, np.log(2) / 0.5])
    heston = values(sde.Heston, [3, 0.04, 0.3, -0.5, 1, 0])
    assert_allclose(list(heston.values()), [np.log(2) / 3, 0.04, np.sqrt(0.0006), 0.24 / 0.09])


@pytest.mark.parametrize(
    ("model", "params", "expected"),
    [
        (GBM, [-0.3, 0.2], {}),
        (sde.CEV, [-0.3, 0.2, 0.7], {}),
        (sde.Logistic, [0.1, 5.0, 1.0], {}),
        (Vasicek, [-0.1, 1.0, 1.0], {"half_life": np.inf}),
    ],
)
def test_a_state_that_dies_out_or_runs_away_has_no_stationary_law(model, params, expected):
    assert values(model, params) == expected


@pytest.mark.parametrize("method", ["profile", "bootstrap"])
def test_ratio_intervals_are_those_of_the_one_parameter(rates, method):
    results, options = Vasicek(rates).fit(), {"rng": 0, "reps": 39}
    ends = results.conf_int(method=method, **options)
    table = results.derived(method, variance="sigma^2", **options)[["lower", "upper"]]
    assert_allclose(table.loc["half_life"], np.log(2) / ends.loc["kappa"].to_numpy()[::-1])
    assert_allclose(table.loc["stationary_mean"], ends.loc["mu"])
    assert_allclose(table.loc["variance"], ends.loc["sigma"] ** 2)
    assert table.loc["stationary_sd"].isna().all()


@pytest.mark.filterwarnings("ignore:The sample trends")
@pytest.mark.parametrize("growth", [0.0, 0.001])
def test_a_half_life_is_unbounded_where_the_rate_may_be_zero(growth):
    shocks = np.random.default_rng(0).standard_normal(100)
    results = Vasicek(np.cumsum(shocks) + growth * np.arange(100) ** 2 * 3, dt=1.0).fit()
    low, high = results.conf_int(method="profile")[0]
    assert low < 0 < high
    assert_allclose(results.derived("profile").iloc[0, 2:], [np.log(2) / high, np.inf])


def test_held_parameters_give_no_error(rates):
    row = Vasicek(rates).fit(fixed={"kappa": 0.5}).derived().loc["half_life"]
    assert_allclose(row, [np.log(4), np.nan, np.log(4), np.log(4)])


def test_an_expression_may_use_the_coefficients_of_a_formula(rates):
    frame = pd.DataFrame({"rate": rates, "late": 1.0 * (rates.index.year > 1990)})
    results = Vasicek.from_formula("rate ~ late", frame).fit()
    table, test = results.derived(after="mu.Intercept + mu.late"), results.t_test([0, 1, 1, 0])
    assert list(table.index) == ["half_life", "after"]
    assert_allclose(table.loc["after"], np.ravel([test.effect, test.sd[0], *test.conf_int().T]))


def test_bad_expressions_are_refused(rates):
    results = Vasicek(rates).fit()
    with pytest.raises(ValueError, match="uses 'x', which is not a parameter"):
        results.derived(a="kappa * x")
    with pytest.raises(TypeError, match="must be text"):
        results.derived(a=len)
    with pytest.raises(ValueError, match="depends on kappa, mu"):
        results.derived("profile", a="kappa * mu")


def test_get_nlfun_and_batches_agree_with_the_formula(rates):
    results = Vasicek(rates).fit()
    kappa, error = results.params["kappa"], results.bse["kappa"]
    delta = results.get_nlfun(lambda p: np.log(2) / p[0])
    assert_allclose(delta.se_vectorized(), np.log(2) * error / kappa**2)
    rolling = Vasicek(rates).fit_rolling(400, 100)
    assert_allclose(rolling.half_life, np.log(2) / rolling.params["kappa"])
    assert not hasattr(GBM(rates).fit_rolling(400, 100), "half_life")


def test_a_constant_has_no_error_and_a_state_that_only_fades_has_no_stationary_rows(rates):
    class Fading(sde.SDEModel):
        drift, diffusion = "-kappa * x", "sigma"
        parameters = dict.fromkeys(("kappa", "sigma"), (0, np.inf))

    row = Fading(rates - rates.mean()).fit().derived().loc["stationary_mean"]
    assert list(map(str, row)) == ["0.0"] * 4
    assert [*values(Fading, [1.0, 0.0])] == ["half_life"]
