"""Cases that the study of random models once found wrong."""

import numpy as np
import pytest

from sdemodels import EstimationWarning
from studies.random_models import checks, on_grid
from studies.random_models.case import Case
from studies.random_models.equations import Equation, Normal

pytestmark = pytest.mark.filterwarnings(
    "ignore::sdemodels.EstimationWarning", "ignore:endog has no dates"
)

COLUMNS = Normal("x + u"), Normal("level + load * x + u / 4", "e2")
FACTORS = Equation(
    ("x", "u"), ("k * (m - x)", "-eta * u"), (("s", "0"), ("0", "nu")), observations=COLUMNS
)


@pytest.mark.parametrize("number", [0, 3])
def test_a_weak_factor_is_found_whatever_the_sign_of_its_first_loading(number):
    case = Case(FACTORS, [46, number], samples=12)
    assert [*checks.rewriting(case), *checks.maximum(case)] == []


def test_the_first_row_has_no_cliff_where_a_factor_loses_its_noise():
    case = Case(FACTORS, [46, 0], samples=1)
    heights = [case.unfitted.loglike(case.params | {"s": s}) for s in (1e-5, 1e-8, 1e-170, 0)]
    assert np.ptp(heights) < 1e-4


def test_a_threshold_stays_away_from_the_few_lowest_values():
    equation = Equation(("x",), ("k * max(m - x, 0) - c * max(x - 1, 0)",), (("s",),))
    case = Case(equation, [113, 0])
    model = case.unfitted
    fit, held = model.fit(approx="qml"), model.fit(approx="qml", fixed=case.params)
    assert fit.mle_retvals["converged"]
    assert fit.llf > held.llf
    assert np.count_nonzero(case.samples[0] < np.asarray(fit.params)[1]) >= 5


def test_a_square_root_is_filtered_alike_above_any_floor():
    equation = Equation(("x",), ("k * (m - x)",), (("s * sqrt(x)",),), (0, np.inf), noise=True)
    case = Case(equation, [2, 1], samples=1)
    sample, dt = case.samples[0], case.clock.dt
    kinds = {0: case.kind, 5: equation.rewritten(1, 5, 1, is_dated=False).declare()}
    plain, lifted = (
        kind(sample + floor, dt=dt, noise=True, approx="filter").loglike(case.truth)
        for floor, kind in kinds.items()
    )
    assert lifted == pytest.approx(plain, abs=1e-6)


@pytest.mark.parametrize("xi", [1e-170, 0])
def test_a_hidden_variance_without_noise_gives_the_likelihood_of_a_constant_one(xi):
    diffusion = (("s * sqrt(h)", "0"), ("0", "xi * sqrt(h)"))
    equation = Equation(("x", "h"), ("m", "calm * (1 - h)"), diffusion, hidden_support=(0, np.inf))
    case = Case(equation, [0, 0], samples=1)
    sample, steps, params = case.samples[0][:, 0], case.clock.steps, case.params
    sample = np.where(np.isnan(sample), 1.0, sample)
    variances = params["s"] ** 2 * steps
    errors = np.diff(sample) - params["m"] * steps
    expected = -np.sum(np.log(2 * np.pi * variances) + errors**2 / variances) / 2
    found = case.kind(sample, dt=steps, approx="filter").loglike(params | {"xi": xi})
    assert found == pytest.approx(expected, abs=1e-2)


def test_three_columns_far_from_zero_find_both_factors():
    laws = map(Normal, ["x + u", "level + load * x + u / 4", "2 * x - u"], ["e1", "e2", "e3"])
    equation = FACTORS._replace(
        diffusion=(("s", "0"), ("b", "nu")), observations=tuple(laws), initial="stationary"
    )
    assert list(checks.rewriting(Case(equation, [11001, 3]))) == []


def test_a_false_peak_of_rounding_does_not_displace_the_maximum():
    drift, diffusion = ("-k * x + u", "v", "-eta * v"), (("s", "0"), ("0", "0"), ("0", "nu"))
    case = Case(Equation(("x", "u", "v"), drift, diffusion, noise=True), [11012, 1])
    assert list(checks.rewriting(case)) == []


THRESHOLD = Equation(("x",), ("k * max(m - x, 0) - c * max(x - 1, 0)",), (("s",),))
SATURATING = Equation(
    ("x",), ("k * tanh(m - x)",), (("s",),), observations=(Normal("level + 3 * tanh(x / 2)", "e1"),)
)
SMOOTH_TREND = Equation(
    ("x", "u", "v"), ("-k * x + u", "v", "-eta * v"), (("s", "0"), ("0", "0"), ("0", "nu"))
)


@pytest.mark.parametrize(
    ("equation", "seed"),
    [(THRESHOLD, [30009, 1]), (SATURATING, [40050, 0]), (SMOOTH_TREND, [40063, 2])],
    ids=["threshold", "saturating column", "weak trend"],
)
def test_a_large_offset_leads_to_no_lower_maximum(equation, seed):
    assert list(checks.rewriting(Case(equation, seed))) == []


def test_minute_jumps_of_a_schemes_score_leave_the_standard_errors_alone():
    diffusion, start = (("s * (2 + cos(2 * x)) / 2",),), (Normal("1", "0.3"),)
    case = Case(THRESHOLD._replace(diffusion=diffusion, initial=start), [42057, 3])
    assert list(checks.maximum(case)) == []


def test_a_reflecting_wall_leaves_the_standard_errors_right():
    equation = Equation(("x",), ("k * (m - x^2)",), (("s * (1 + x) / 2",),), (0.7, np.inf))
    assert list(checks.maximum(Case(equation, [42106, 2]))) == []


KINKED = (("s * (1 + min(abs(x - 1), 2) / 2)",),)


def test_a_constant_drift_is_simulated_across_a_kink_in_the_diffusion():
    assert list(checks.paths(Case(Equation(("x",), ("m",), KINKED), [42128, 0], samples=1))) == []


def test_a_threshold_seen_through_noise_has_the_errors_of_its_curvature():
    case = Case(THRESHOLD._replace(diffusion=KINKED, noise=True), [42133, 3])
    assert list(checks.maximum(case)) == []


def test_a_cycle_that_only_its_start_drives_is_found_in_any_units():
    starts = Normal("1"), Normal("0.5"), Normal("0", "0.5")
    equation = SMOOTH_TREND._replace(drift=("u", "v", "-w^2 * u"), noise=True, initial=starts)
    assert list(checks.rewriting(Case(equation, [42165, 3]))) == []


def test_a_rate_that_is_only_fairly_clear_is_searched_for_a_faster_maximum():
    columns = Normal("x + u", "e1"), COLUMNS[1]
    equation = FACTORS._replace(drift=("k * (m - x) + u", "-eta * u"), observations=columns)
    assert list(checks.rewriting(Case(equation, [42112, 3]))) == []


def test_errors_that_are_scaled_in_the_text_are_searched_as_noises():
    columns = Normal("x + u", "e1"), COLUMNS[1]
    equation = FACTORS._replace(drift=("k * (m - x)", "0"), observations=columns)
    assert list(checks.rewriting(Case(equation, [41016, 0]))) == []


CUBIC = Equation(("x",), ("k * (m - x)^3 + c * (m - x)",), (("s",),))


def test_a_kink_of_the_scheme_does_not_pass_for_curvature():
    assert list(checks.maximum(Case(CUBIC, [40018, 0]))) == []


def test_a_curve_is_tried_among_the_data_when_a_far_one_fits_nearly_as_well():
    case = Case(CUBIC._replace(initial=(Normal("1", "0.3"),)), [42017, 6])
    assert list(checks.maximum(case)) == []


def test_a_curve_is_tried_among_noisy_data_too():
    equation = CUBIC._replace(diffusion=(("s * sqrt(1 + tanh(x)^2)",),), noise=True)
    case = Case(equation, [42064, 1], samples=12)
    assert case.fit.llf > case.unfitted.loglike(case.truth)


def test_a_coarse_schemes_false_peak_does_not_choose_the_threshold():
    case = Case(THRESHOLD._replace(diffusion=(("s * exp(sin(2 * pi * t) / 3)",),)), [42082, 1])
    assert list(checks.maximum(case)) == []


@pytest.mark.parametrize("seed", [302, 414])
def test_a_squared_state_is_sought_on_both_sides_of_its_turning_point(seed):
    case = on_grid.draw_case(seed, 0, law=on_grid.Seen("Normal", ("(x - 0.7)^2", "e1")))
    assert case.fit.llf > case.unfitted.loglike(case.truth)


def test_a_flat_maximum_on_a_cliff_of_the_grid_has_the_errors_of_its_curvature():
    assert list(checks.maximum(on_grid.draw_case(307, 0))) == []


def test_a_first_row_that_can_be_fitted_exactly_does_not_decide_the_fit():
    equation = FACTORS._replace(
        drift=("k * (m - x) + u", "-eta * u"),
        diffusion=(("s", "0"), ("b", "nu")),
        initial=(Normal("1", "0.3"), Normal("0.5")),
    )
    case = Case(equation, [42024, 0])
    assert np.asarray(case.fit.params)[-1] == pytest.approx(case.params["e2"], rel=0.2)


@pytest.mark.parametrize("seed", [[40017, 3], [41010, 1]])
def test_a_piece_of_the_drift_beyond_the_data_leaves_no_estimate_looking_significant(seed):
    equation = Equation(("x",), ("k * (m - x) + c * abs(x)",), (("s",),))
    case = Case(equation, seed, samples=1)
    assert np.nanmin(case.samples) > 0  # So only k - c and k * m matter.
    assert case.fit.mle_retvals["converged"]
    assert (abs(case.fit.tvalues[:3]) < 0.5).all()


def test_a_stationary_start_keeps_its_digits_as_reversion_vanishes():
    drift = "-k * x + u", "v", "-w^2 * u - eta * v"
    equation = SMOOTH_TREND._replace(drift=drift, initial="stationary")
    case = Case(equation, [0, 0], samples=1)
    heights = [case.unfitted.loglike(case.params | {"k": k}) for k in (1e-6, 1e-8, 1e-10)]
    # The variance of the first row grows as 1 / k, and the other rows have reached their limit.
    assert np.diff(heights) == pytest.approx(-np.log(100) / 2, abs=1e-3)


def test_a_likelihood_says_where_it_is_only_approximate():
    drift = ("k * (m - x + c * sin(t)^2)",)
    case = Case(Equation(("x",), drift, (("s * x / (1 + x / 2)",),), (0, np.inf)), [40088, 0], 1)
    far = case.params | {"k": 50}
    with pytest.warns(EstimationWarning, match="this is the quasi-likelihood 'qml'"):
        height = case.unfitted.loglike(far)
    named = case.kind(case.samples[0], dt=case.clock.dt, approx="qml")
    assert height == named.loglike(far)


def test_a_likelihood_says_where_rounding_defeats_the_filter():
    equation = FACTORS._replace(
        drift=("k * (m - x)", "0"), initial=(Normal("1", "0.3"), Normal("0.5"))
    )
    case = Case(equation, [42175, 6], samples=1)
    with pytest.warns(EstimationWarning, match="too large or too small for floating point"):
        assert np.isnan(case.unfitted.loglike(case.params | {"e2": 1e-9}))


@pytest.mark.parametrize("number", [16, 27])
def test_a_fit_keeps_off_the_spike_where_a_first_row_has_no_error(number):
    equation = Equation(
        ("x", "u"),
        ("k * (m - x) + u", "-eta * u"),
        (("s", "0"), ("b", "nu")),
        observations=COLUMNS,
        initial=(Normal("1", "0.3"), Normal("0.5")),
    )
    assert [*checks.rewriting(Case(equation, [42024, number], samples=1))] == []


def test_a_flat_maximum_with_no_error_is_recognised_however_it_is_written():
    law = Normal("level + 3 * tanh(x / 2)", "e1")
    equation = Equation(("x",), ("k * (m - x)",), (("s",),), observations=(law,))
    assert [*checks.rewriting(Case(equation, [42084, 3]))] == []


@pytest.mark.parametrize("number", [0, 25])
def test_factors_that_cancel_in_the_columns_are_found_however_they_are_written(number):
    equation = FACTORS._replace(
        diffusion=(("s", "0"), ("b", "nu")), observations=(Normal("x + u", "e1"), COLUMNS[1])
    )
    case = Case(equation, [42069, number])
    assert [*checks.rewriting(case)] == []
    estimates = dict(zip(case.params, np.asarray(case.fit.params), strict=True))
    assert estimates["nu"] == 0 > estimates["b"]


@pytest.mark.parametrize("number", [4, 5])
def test_a_factor_is_found_beyond_the_gain_at_which_it_looks_like_the_trend(number):
    equation = FACTORS._replace(
        drift=("k * (m - x)", "0"), observations=(Normal("x + u", "e1"), COLUMNS[1])
    )
    case = Case(equation, [52159, number])
    assert [*checks.rewriting(case)] == []
    assert case.fit.llf > checks.scipy_maximum(case) - 1e-3


def test_a_dose_and_its_elimination_may_exchange_their_speeds():
    drift, diffusion = ("-k * x + d", "-fade * d"), (("s",), ("0",))
    case = Case(Equation(("x", "d"), drift, diffusion, noise=True, initial="unknown"), [52160, 6])
    assert [*checks.rewriting(case)] == []
    assert case.fit.llf > checks.scipy_maximum(case, starts=4) - 1e-3


def test_a_curve_that_noise_hides_is_found_among_the_data():
    drift, diffusion = ("k * (m - x)^3 + c * (m - x)",), (("s * (2 + cos(2 * x)) / 2",),)
    case = Case(Equation(("x",), drift, diffusion, noise=True), [52006, 1])
    near_the_top = [20.7, 1.31, -0.35, 0.394, 0.114]
    assert case.fit.llf > case.fit.model.loglike(near_the_top) - 0.01


def test_a_likelihood_that_rounding_blurs_is_not_given_as_a_number():
    drift, diffusion = ("-k * x + u + d", "0", "-fade * d"), (("s", "0"), ("0", "nu"), ("0", "0"))
    case = Case(Equation(("x", "u", "d"), drift, diffusion, noise=True), [62028, 3], samples=1)
    with pytest.warns(EstimationWarning, match="almost the same effect"):
        heights = [
            case.unfitted.loglike(case.params | {"fade": f}) for f in np.logspace(-3, -8, 40)
        ]
    assert np.nanmax(abs(np.array(heights) - heights[0])) < 0.1


def test_a_threshold_beyond_the_data_gives_way_to_a_higher_one_at_their_fringe():
    equation = THRESHOLD._replace(diffusion=(("s * (2 + cos(2 * x)) / 2",),), noise=True)
    model = Case(equation, [62033, 1]).unfitted
    assert model.fit(approx="qml").llf > model.fit(approx="qml", fixed={"k": 1.08}).llf
