"""A parameter that affects only one row fits it exactly, and has that row's error."""

from math import inf

import numpy as np
import pandas as pd
import pytest

from sdemodels import SDEModel

DT, ROWS = 0.1, 300
WALK = np.cumsum(np.random.default_rng(0).normal(0.02, 0.5 * DT**0.5, ROWS))


class Announcement(SDEModel):
    drift, diffusion, covariates = "a * event + m", "s", ("event",)
    parameters = {"a": (-inf, inf), "m": (-inf, inf), "s": (0, inf)}


class Started(SDEModel):
    drift, diffusion, initial = "m", "s", "Normal(a, 0.3)"
    parameters = Announcement.parameters


@pytest.mark.parametrize("cov_type", ["robust", "nonrobust", "opg", "HAC"])
@pytest.mark.parametrize("day", [3, 100, 207])
def test_a_dummy_has_the_error_of_least_squares(cov_type, day):
    event = pd.DataFrame({"event": 1.0 * (np.arange(ROWS) == day)})
    results = Announcement(WALK, dt=DT, exog=event).fit(cov_type=cov_type)
    rates = np.diff(WALK) / DT
    others = np.delete(rates, day)
    assert results.mle_retvals["converged"]
    assert np.asarray(results.params)[0] == pytest.approx(rates[day] - others.mean())
    assert np.asarray(results.bse)[0] == pytest.approx(others.std(), rel=0.02)


def test_the_mean_of_a_start_has_its_spread():
    results = Started(WALK, dt=DT).fit()
    assert results.mle_retvals["converged"]
    assert [results.params[0], results.bse[0]] == pytest.approx([WALK[0], 0.3])
