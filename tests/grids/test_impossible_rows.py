"""Values that a law cannot give are refused by name."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels.laws.negative_binomial import NegativeBinomial
from sdemodels.laws.poisson import Poisson
from tests.grids.models import Counts, Exposed
from tests.grids.test_measured import COUNTS, OU
from tests.oracles_observations import held_at


def panel(count, exposure, row=70, **options):
    table = pd.DataFrame({"count": COUNTS, "e": 1.0, "t": np.arange(120) % 60})
    table.loc[row, ["count", "e"]] = count, exposure
    groups = np.repeat(["a", "b"], 60)
    return Exposed(table["count"], times=table.t, groups=groups, exog=table[["e"]], **options)


def test_a_mean_of_zero_allows_only_a_count_of_zero():
    counts, means = np.array([[0.0], [5.0]]), np.array([0.0, 2.0])
    assert_allclose(Poisson(means).logpdf(counts), stats.poisson.logpmf(counts, means))
    exact = stats.nbinom.logpmf(counts, 3, 3 / (3 + means))
    assert_allclose(NegativeBinomial(means, 3.0).logpdf(counts), exact, atol=1e-12)


@pytest.mark.parametrize("initial", [None, "stationary"])
@pytest.mark.parametrize(("exposure", "cause"), [(0, "0"), (-1, "negative")])
def test_an_impossible_count_is_named_with_its_cause(initial, exposure, cause):
    message = rf"5 at t 10 in group 'b' \(row 70\), with e = {exposure}, .* mean is {cause} there"
    with pytest.raises(ValueError, match=message):
        panel(5, exposure, initial=initial).fit()


def test_new_data_are_refused_too():
    results = held_at(Exposed(COUNTS, dt=1, exog={"e": np.ones(120)}), OU)
    with pytest.raises(ValueError, match="5 at row 2, with e = 0, is impossible"):
        results.apply([1, 2, 5, 3], exog={"e": [1, 1, 0, 1]})


def test_no_count_without_exposure_says_nothing():
    assert_allclose(panel(0, 0).loglike(OU), panel(np.nan, 1).loglike(OU), atol=5e-3)
    stationary = held_at(Counts(COUNTS[1:], dt=1, initial="stationary"), OU)
    hidden_first = Exposed(np.append(0, COUNTS[1:]), dt=1, exog={"e": np.arange(120) > 0})
    assert_allclose(hidden_first.loglike(OU), stationary.llf, atol=5e-3)


def test_a_count_that_is_not_whole_has_its_group_and_all_its_digits():
    with pytest.raises(ValueError, match=r"t 10 in group 'b' \(row 70\) is 3\.000000000001\."):
        panel(3 + 1e-12, 1).fit()
