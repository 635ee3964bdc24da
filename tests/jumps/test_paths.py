"""Simulated paths with jumps, against their true laws."""

import numpy as np
import pytest
from scipy import stats

from sdemodels import SVCJ, Merton
from tests.jumps.cases import CASES, Excited


@pytest.mark.parametrize("name", CASES)
def test_a_long_step_has_the_true_law(name):
    case, count = CASES[name], 100_000
    ends = case.model(dt=0.4).simulate(case.params, 2, x0=case.x0, repetitions=count, rng=0)[1]
    shares = np.array([0.001, 0.02, 0.25, 0.5, 0.75, 0.98, 0.999])
    wide = case._replace(width=2 * case.width)
    below = [
        wide.cdf(case.params, np.array([case.x0, y]), 0.4)[0] for y in np.quantile(ends, shares)
    ]
    assert (abs(below - shares) < 4 * np.sqrt(shares * (1 - shares) / count)).all()


@pytest.mark.parametrize("scheme", ["exact", "euler"])
def test_mertons_mu_is_the_whole_expected_return(scheme):
    params, model = [0.3, 0.2, 5, -0.1, 0.15], Merton(dt=0.5)
    ends = model.simulate(params, 3, x0=1.0, repetitions=200_000, scheme=scheme, rng=0)[-1]
    assert abs(ends.mean() - np.exp(0.3)) < 3.5 * stats.sem(ends)


def test_a_price_and_its_variance_jump_together():
    params = [4, 0.04, 0.05, 0, 0, 3, -0.1, 0.02, 0.5, 0]
    paths = SVCJ(dt=1 / 252).simulate(params, 2, x0=[1, 0.04], repetitions=200_000, rng=0)
    returns, rises = np.log(paths[1, 0]), paths[1, 1] - 0.04
    has_jumped = rises > 0.004
    assert has_jumped.mean() == pytest.approx(3 / 252, rel=0.07)
    assert returns[has_jumped].mean() == pytest.approx(-0.1, abs=0.005)
    assert rises[has_jumped].mean() == pytest.approx(0.5, rel=0.07)
    assert np.quantile(abs(returns[~has_jumped]), 0.999) < 0.045


def test_no_exact_draw_is_claimed_where_the_rate_moves():
    with pytest.raises(ValueError, match=r"exact law .* is not known"):
        Excited(dt=1).simulate(CASES["excited"].params, 3, scheme="exact")
