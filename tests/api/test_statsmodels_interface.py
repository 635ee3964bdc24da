"""What a statsmodels user expects of a model and its results."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.base.model import GenericLikelihoodModel, GenericLikelihoodModelResults

from sdemodels import CIR, ExactCIR, Kessler, Vasicek
from tests import oracles


def test_criteria_count_transitions_and_free_parameters(rates):
    results = CIR(rates).fit()
    assert isinstance(results.model, GenericLikelihoodModel)
    assert (results.nobs, results.df_modelwc, results.df_resid) == (600, 3, 597)
    penalties = np.array([results.aic, results.bic, results.hqic]) + 2 * results.llf
    assert_allclose(penalties, [6, 3 * np.log(600), 6 * np.log(np.log(600))])


def test_pandas_in_gives_pandas_out(rates):
    results, names = CIR(rates).fit(), ["kappa", "mu", "sigma"]
    for value in (results.params, results.bse, results.tvalues, results.pvalues):
        assert list(value.index) == names
    assert list(results.conf_int().index) == list(results.cov_params()) == names
    assert results.model.data.xnames == results.model.exog_names == names
    for name in ("llf_obs", "fittedvalues", "resid", "std_resid", "conditional_volatility"):
        assert getattr(results, name).index.equals(rates.index[1:])


@pytest.mark.parametrize("convert", [list, np.array, lambda s: np.repeat(s.to_numpy(), 2)[::2]])
def test_arrays_in_give_arrays_out(rates, convert):
    results = CIR(convert(rates), dt=1 / 12).fit()
    assert type(results.params) is type(results.resid) is type(results.conf_int()) is np.ndarray
    assert_array_equal(results.params, CIR(rates).fit().params)


def test_read_only_arrays_are_accepted(rates):
    values, params, shocks = rates.to_numpy().copy(), np.array([1, 5, 0.5]), np.zeros(3)
    for array in (values, params, shocks):
        array.flags.writeable = False
    model = CIR(values, dt=1 / 12)
    assert model.fit(params).llf > model.loglike(params)
    assert model.simulate(params, 4, shocks=shocks).shape == (4,)


def test_fitting_changes_neither_the_model_nor_earlier_results(rates):
    model = CIR(rates, approx="exact")
    before, first = model.loglike([1, 5, 0.5]), model.fit()
    second = model.fit(approx="kessler", fixed={"mu": 4})
    rates.iloc[:] = 1.0
    assert model.loglike([1, 5, 0.5]) == before
    assert (type(first.approx), type(second.approx)) == (ExactCIR, Kessler)
    for results in (first, second):
        assert results.model.loglike(results.params) == pytest.approx(results.llf)


def test_residuals_use_the_conditional_moments(rates):
    results, values = CIR(rates).fit(), rates.to_numpy()
    law = oracles.cir_law(results.params, values[:-1], 1 / 12)
    assert_allclose(results.fittedvalues, law.mean())
    assert_allclose(results.conditional_volatility, law.std())
    assert_allclose(results.resid, values[1:] - law.mean())
    assert_allclose(results.std_resid, (values[1:] - law.mean()) / law.std())
    assert_allclose(results.predict(), law.mean())


def test_wald_inference_takes_parameter_names(rates):
    results = CIR(rates).fit()
    params, bse, cov = results.params, results.bse, results.cov_params().to_numpy()
    assert_allclose(results.pvalues, 2 * stats.norm.sf(abs(params / bse)))
    assert_allclose(results.conf_int(0.1), np.transpose(stats.norm.interval(0.9, params, bse)))
    assert_allclose(results.t_test("mu = 5").tvalue, (params["mu"] - 5) / bse["mu"])
    gap = params.to_numpy()[:2] - [1, 5]
    test = results.wald_test("kappa = 1, mu = 5", scalar=True)
    assert test.pvalue == pytest.approx(stats.chi2.sf(gap @ np.linalg.solve(cov[:2, :2], gap), 2))


def test_the_likelihood_is_zero_outside_the_parameters_region(rates):
    assert CIR(rates).loglike([1, 5, -0.5]) == CIR(rates).loglike([1, -5, 0.5]) == -np.inf


def test_labelled_parameters_are_matched_by_name(rates):
    shuffled = pd.Series({"sigma": 0.5, "kappa": 1, "mu": 5})
    assert CIR(rates).loglike(shuffled) == CIR(rates).loglike([1, 5, 0.5])


@pytest.mark.parametrize("keyword", ["aprox", "missing", "extra_params_names"])
def test_unknown_keywords_are_never_swallowed(rates, keyword):
    with pytest.raises(TypeError, match=keyword):
        Vasicek(rates, **{keyword: "drop"})
    with pytest.raises(TypeError, match=keyword):
        Vasicek(rates).fit(**{keyword: "drop"})


def inherited(base):
    return [name for name in dir(base) if not name.startswith("_")]


def use(owner, name, **arguments):
    """Read an attribute or call a method, and describe the outcome."""
    try:
        value = getattr(owner, name)
        if inspect.ismethod(value):
            wanted = inspect.signature(value).parameters.values()
            value(**{p.name: arguments[p.name] for p in wanted if p.name in arguments})
    except NotImplementedError as error:
        return "explained" if name in str(error) and len(str(error).split()) > 6 else "baffling"
    return "works"


@pytest.mark.parametrize("name", inherited(GenericLikelihoodModel))
def test_every_inherited_member_of_a_model_works_or_explains(rates, name):
    options = {"params": np.array([1, 5, 0.5]), "formula": "rate ~ 1", "data": rates.to_frame()}
    model = CIR(rates)
    assert use(model, name, **options) != "baffling"
    assert model.loglike([1, 5, 0.5]) == CIR(rates).loglike([1, 5, 0.5])


@pytest.mark.parametrize("name", sorted({*inherited(GenericLikelihoodModelResults)} - {"load"}))
def test_every_inherited_member_of_results_works_or_explains(rates, name, tmp_path):
    results = CIR(rates).fit()
    options = {"r_matrix": np.eye(3), "fname": str(tmp_path / "saved"), "reps": 5, "scalar": True}
    options |= {"params": results.params.to_numpy(), "model": results.model, "fun": np.sum}
    assert use(results, name, **options) != "baffling"


def test_inherited_covariances_are_the_named_ones(rates):
    results, opg = CIR(rates).fit(cov_type="nonrobust"), CIR(rates).fit(cov_type="opg")
    assert_allclose(results.bsejac, opg.bse, rtol=1e-5)
    assert_allclose(results.bsejhj, CIR(rates).fit().bse, rtol=1e-5)
    assert_allclose(np.linalg.inv(-results.hessv), results.cov_params(), rtol=1e-4, atol=1e-8)


def test_statsmodels_other_names_agree_with_differences_of_scipys_density():
    path = oracles.vasicek_path([1, 5, 1], 5, [1 / 12] * 300, seed=0)
    results = Vasicek(path, dt=1 / 12).fit(cov_type="nonrobust")

    def rows(params):
        return oracles.vasicek_law(params, path[:-1], 1 / 12).logpdf(path[1:])

    scores, inverse = oracles.jacobian(rows, results.params), results.cov_params()
    assert_allclose(results.model.nloglikeobs(results.params), -rows(results.params), rtol=1e-10)
    assert_allclose(results.covjac, np.linalg.inv(scores.T @ scores), rtol=1e-5)
    assert_allclose(results.covjhj, inverse @ scores.T @ scores @ inverse, rtol=1e-5)


def test_changing_fitted_values_changes_nothing_else(rates):
    results = Vasicek(rates.to_numpy(), dt=1 / 12).fit()
    fitted = results.fittedvalues
    law = oracles.vasicek_law(results.params, rates.to_numpy()[:-1], 1 / 12)
    fitted *= 100
    assert_allclose(results.fittedvalues, law.mean())
    assert_allclose(results.pit, law.cdf(rates.to_numpy()[1:]))
