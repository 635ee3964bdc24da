"""Definitions, covariates, observations and initial values, and the errors in declaring them."""

from math import inf

import numpy as np
import pytest

from sdemodels import CIR, GBM, SDEModel, Vasicek

PLAIN = {
    "drift": "kappa * (mu - x)",
    "diffusion": "sigma",
    "parameters": {"kappa": (-inf, inf), "mu": (-inf, inf), "sigma": (0, inf)},
}


def declared(**changes):
    return type("Mine", (SDEModel,), PLAIN | changes)


def test_definitions_abbreviate_in_any_order_and_keep_their_brackets(rates):
    kind = declared(drift="kappa * pull", definitions={"pull": "-gap", "gap": "x - mu"})
    params = [0.7, 5.0, 1.1]
    assert kind(rates).loglike(params) == pytest.approx(Vasicek(rates).loglike(params))
    assert "gap = x - mu" in str(kind.spec)


def test_a_normal_observation_of_a_state_is_that_state_with_noise(rates):
    parameters = PLAIN["parameters"] | {"s": (0, inf)}
    kind = declared(observations={"seen": "Normal(x, s)"}, parameters=parameters)
    params = [0.7, 5.0, 1.1, 0.1]
    assert kind(rates).loglike(params) == pytest.approx(Vasicek(rates, noise=True).loglike(params))


def test_a_number_in_initial_is_a_level_and_text_is_on_the_equations_scale():
    kind = declared(transforms={"x": "log"})
    for initial in (20, "log(20)", {"x": 20.0}):
        assert kind(dt=0.1, initial=initial).simulate([1, 3, 0.1], 2)[0] == pytest.approx(20)


def test_the_constructor_overrides_the_declared_start(rates):
    kind = declared(initial="stationary")
    assert len(kind(rates).loglikeobs([1, 5, 1])) == len(rates)
    assert len(kind(rates, initial={}).loglikeobs([1, 5, 1])) == len(rates) - 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"definitions": {"a": "b", "b": "a"}}, "go in a circle"),
        ({"definitions": {"a": "x + nu"}}, "unknown name 'nu'"),
        ({"definitions": {"mu": "x"}}, "names more than one"),
        ({"definitions": ["a"]}, "must map names to text"),
        ({"covariates": ("z",)}, "covariate 'z', which its equation never uses"),
        ({"covariates": ("x",)}, "names more than one"),
        ({"observations": ["x"]}, "must map each column's name"),
        ({"observations": {"y": "Normal(x)"}}, r"Write Normal\(mean, sd\)"),
        ({"observations": {"y": "1 + Normal(x, sigma)"}}, "must be the whole text"),
        ({"observations": {"y": "x + bias"}}, "unknown name 'bias'"),
        ({"observations": {"y": abs}}, "must be text"),
        ({"initial": {"y": 0}}, "initial names 'y'"),
        ({"initial": "x + 1"}, "uses the state x"),
        ({"initial": "stationery"}, "did you mean 'stationary'"),
        ({"initial": "Poisson(mu)"}, "one of counts"),
        ({"initial": inf}, "outside its support"),
        ({"initial": True}, "must be a number"),
        ({"pricing_drift": "-x"}, "`short_rate` or a `log_spot`"),
        ({"observation": {"y": "x"}}, "did you mean `observations`"),
    ],
)
def test_a_wrong_declaration_is_explained(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        declared(**changes)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (Vasicek, {"initial": 5.0}, "the first row gives it exactly"),
        (CIR, {"initial": -1.0}, "outside its support"),
        (CIR, {"initial": "StudentT(4, mu, 1)"}, "cannot be cut off"),
        (Vasicek, {"covariates_at": "middle"}, "'start', 'end' or 'linear'"),
        (Vasicek, {"exog": np.ones(601)}, "takes no exog"),
    ],
)
def test_an_impossible_option_is_explained(rates, kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(rates, **options)


def test_a_fit_says_so_if_no_parameters_give_a_stationary_law(rates):
    with pytest.raises(ValueError, match=r"first row, 1970-01-01.*no stationary law"):
        GBM(rates, initial="stationary").fit()
