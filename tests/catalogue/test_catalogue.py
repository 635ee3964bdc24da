"""Every built-in model, from its own paths back to its parameters."""

import numpy as np
import pytest

import sdemodels
from tests.cases import CASES, CATALOGUE, PROCESSES, SERIES


def test_the_shared_suite_has_every_one_state_model():
    exported = [getattr(sdemodels, name) for name in sdemodels.__all__]
    models = {m for m in exported if isinstance(m, type) and hasattr(m, "spec")}
    models = {
        model
        for model in models
        if len(model.states) == 1 and not model.jumps and not model.pricing_drift
    }
    tested = {PROCESSES[case.process].model for case in CASES + SERIES}
    assert models == {PROCESSES[name].model for name in CATALOGUE} <= tested


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_model_recovers_its_parameters_without_starts(name):
    model, params, x0, *_, law = PROCESSES[name]
    path = model(dt=0.01).simulate(params, 5000, x0=x0, rng=0)
    results = model(path, dt=0.01).fit()
    assert results.mle_retvals["converged"]
    assert results.approx.name == ("exact" if law else "ait-sahalia")
    assert (abs(results.params - params) < 3.5 * results.bse).all()
    # Wide standard errors cannot pass this: twice the gain is chi-square.
    assert 0 < results.llf - results.model.loglike(np.array(params, dtype=float)) < 11
