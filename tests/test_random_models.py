"""A few drawn models have every property that the study demands, and the checks can fail."""

import numpy as np
import pytest

from studies.random_models import checks, jumps
from studies.random_models.case import Case
from studies.random_models.continuity import continuity
from studies.random_models.equations import Equation
from studies.random_models.families import draw_equation
from studies.random_models.unknown_start import expected_score

# A drawn sample may trend or end on a bound, or have gaps, and its fit rightly says so.
pytestmark = pytest.mark.filterwarnings(
    "ignore::sdemodels.EstimationWarning", "ignore:endog has no dates"
)

SEEDS = {"walls": 8, "noise": 13, "dose": 23, "time": 20, "stationary": 29, "cycle": 42}
SEEDS |= {"two columns": 16, "loadings": 4, "kink": 44}


@pytest.mark.parametrize("seed", SEEDS.values(), ids=SEEDS)
def test_a_drawn_case_is_right(seed):
    case = Case(draw_equation(np.random.default_rng(seed)), [seed, 0])
    assert [fault for check in checks.CHECKS for fault in check(case)] == []


@pytest.mark.parametrize("check", [checks.density, checks.paths, checks.forecasts])
def test_a_model_that_ignores_its_walls_is_caught(check):
    walled = Equation(("x",), ("c",), (("s",),), support=(0.8, 1.2))
    case = Case(walled, [0, 0])
    case.kind = walled._replace(support=(-np.inf, np.inf)).declare()
    assert list(check(case))


@pytest.mark.parametrize(("height", "fault"), [(0.3, "jumps"), (np.nan, "is nan")])
def test_a_cliff_and_a_hole_are_caught(height, fault):
    case = Case(Equation(("x",), ("k * (m - x)",), (("s",),)), [0, 0])
    loglike, edge = case.unfitted.loglike, 0.7 * case.params["k"]
    case.unfitted.loglike = lambda params: loglike(params) + (height if params[0] < edge else 0)
    (found,) = continuity(case)
    assert fault in found


def test_a_dose_beside_a_trend_has_the_mean_score_that_dense_matrices_give():
    drift, diffusion = ("u + d", "0", "-fade * d"), (("s", "0"), ("0", "nu"), ("0", "0"))
    case = Case(Equation(("x", "u", "d"), drift, diffusion), [0, 1], samples=300)
    scores = np.array([case.model(sample).score(case.truth) for sample in case.samples])
    errors = scores.std(axis=0) * np.sqrt(len(scores))
    assert (abs(scores.sum(axis=0) - expected_score(case)) < 3 * errors).all()
    assert (abs(scores.sum(axis=0)) > 4 * errors)[-1]


def test_a_drawn_case_with_jumps_is_right():
    case = jumps.draw_case(11)
    assert [fault for check in checks.CHECKS for fault in check(case)] == []
