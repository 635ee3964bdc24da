"""Rows without a value, where an observation reads a covariate."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import SDEResults
from tests.grids.models import Counts, Exposed
from tests.grids.test_measured import COUNTS, LONG_RUN, NODES, OU, STATES, counts_by_oracle
from tests.oracles_grid import hidden_markov, ou_move
from tests.oracles_observations import held_at

pytestmark = pytest.mark.filterwarnings("ignore:endog has no dates")


class Shifted(Exposed):
    observations = {"count": "Normal(e + x, 0.1)"}


def with_gap(values, exposure=100.0):
    table = pd.DataFrame({"count": values, "e": 1.0})
    table.loc[50] = np.nan, exposure
    return table


def bound(model, table, **options):
    return held_at(model(table["count"], dt=1, exog=table[["e"]], **options), OU)


def test_an_empty_row_of_counts_has_its_own_exposure():
    table = with_gap(COUNTS)
    exact = counts_by_oracle(table["count"].to_numpy(), [1] * 119).smoothed[50] @ np.exp(NODES)
    assert_allclose(bound(Exposed, table).interpolate().predicted_mean, 100 * exact, rtol=0.02)


def test_an_empty_row_keeps_its_covariate_however_the_data_came(tmp_path):
    table = with_gap(STATES + 1)
    results, head = bound(Shifted, table), bound(Shifted, table[:40])
    expected = 100 + results.states.smoothed.loc[50].item()
    results.save(tmp_path / "fit")
    twice = pd.concat([table.assign(e=7.0), table], ignore_index=True)
    for same in (
        results,
        SDEResults.load(tmp_path / "fit"),
        head.apply(table),
        head.append(table[40:]),
        bound(Shifted, table[:60]).append(table[60:]),
        bound(Shifted, twice, groups=np.repeat(["a", "b"], 120)),
    ):
        assert_allclose(same.interpolate().predicted_mean.iloc[-1], expected)
    assert_allclose(results.interpolate([50]).predicted_mean, expected)
    state = results.interpolate([3.5], states=True).predicted_mean
    assert_allclose(results.interpolate([3.5], exog={"e": [9]}).predicted_mean, 9 + state)


def test_a_formula_that_an_observation_reads_has_the_empty_rows_value():
    class Level(Counts):
        parameters = Counts.parameters | {"a": (-np.inf, np.inf)}
        observations = {"count": "Normal(a + x, 0.1)"}

    table = with_gap(STATES + 1)
    results = held_at(
        Level.from_formula("count ~ 1", table, dt=1, formulas={"a": "0 + e"}), [*OU, 2]
    )
    state = results.states.smoothed.loc[50].item()
    assert_allclose(results.interpolate().predicted_mean, 200 + state)


def test_an_unknown_covariate_is_refused_only_where_it_is_read():
    results = bound(Shifted, with_gap(STATES + 1, np.nan))
    with pytest.raises(ValueError, match="'e', which is unknown at row 50"):
        results.interpolate()
    with pytest.raises(ValueError, match=r"unknown at 3\.5\. Give exog="):
        results.interpolate([3, 3.5])
    assert np.isfinite(results.interpolate(states=True).predicted_mean).all()


def test_a_stationary_start_holds_at_a_groups_empty_first_row():
    counts = np.append(np.nan, COUNTS[1:60])
    table = pd.DataFrame({"count": np.append(COUNTS[60:], counts), "e": 1.0})
    options = {"groups": np.repeat(["a", "b"], 60), "initial": "stationary"}
    weights = np.nan_to_num(stats.poisson.pmf(counts[:, None], np.exp(NODES)), nan=1.0)
    exact = hidden_markov(LONG_RUN, [ou_move(NODES, *OU, 1)] * 59, weights).smoothed[0] @ NODES
    results = bound(Exposed, table, **options)
    assert_allclose(results.states.smoothed.loc[60], exact, atol=2e-3)
    assert_allclose(results.apply(table[60:]).states.smoothed.loc[60], exact, atol=2e-3)
    assert results.nobs == 119
    # Without its covariate the row is left out, which costs the likelihood nothing.
    table.loc[60, "e"] = np.nan
    assert_allclose(bound(Exposed, table, **options).llf, results.llf, atol=1e-3)
