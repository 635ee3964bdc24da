"""The climb on its own, with objectives whose maxima are known in closed form or from SciPy."""

import numba
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import optimize, stats

from sdemodels.kernels.driver import Kernel
from sdemodels.kernels.generate import generate
from sdemodels.optimiser.climb import climb
from sdemodels.optimiser.objective import Objective, Path
from sdemodels.optimiser.records import Constraints, Settings, Status, Workspace

A, B, C, X, Y = sympy.symbols("a b c x y", real=True)
RNG = np.random.default_rng(0)
XS = RNG.uniform(-1, 3, 400)
YS = 1 + 2 * XS + RNG.standard_normal(400)
DESIGN = np.column_stack([np.ones(400), XS])
LINE = -((Y - A - B * X) ** 2) / 2


@numba.njit
def _climb(objective, data, inputs, free, constraints, settings, work):
    return climb(objective, Path(data, inputs, inputs.shape[1]), free, constraints, settings, work)


def maximise(logpdf, start, *, x=XS, y=YS, free=None, normals=(), floors=(), maxiter=300):
    """Climb the sum of a log density of y given x, and give the status, iterations and state."""
    params = [A, B, C][: len(start)]
    kernel = Kernel.cached(
        ("test of the climb", str(logpdf), len(start)),
        lambda: generate(
            [logpdf], params=params, starts=[X], ends=[Y], slopes=params, substitutions={}
        ),
    )
    free = np.eye(len(start)) if free is None else np.array(free, float).reshape(-1, len(start))
    normals = np.array(normals, float).reshape(-1, len(start))
    work = Workspace.empty(len(start), len(free), len(normals))
    work.point[:] = start
    status, iterations, _ = _climb(
        Objective(kernel.address, np.empty(len(start)), kernel.buffer()),
        np.concatenate([x, y])[None],
        np.empty((0, len(x))),
        free,
        Constraints(normals, np.array(floors, float)),
        Settings(maxiter, 1e-14),
        work,
    )
    return Status(status), iterations, work


@pytest.mark.parametrize("start", [(0, 0), (1e4, -1e4), (1, 2)])
def test_least_squares_with_its_inverse_curvature(start):
    status, _, work = maximise(LINE, start)
    expected, (squares,), *_ = np.linalg.lstsq(DESIGN, YS)
    assert status is Status.CONVERGED
    assert_allclose(work.point, expected, rtol=1e-9)
    assert work.totals[0] == pytest.approx(-squares / 2, rel=1e-12)
    assert_allclose(work.basis.T @ work.basis, np.linalg.inv(DESIGN.T @ DESIGN), rtol=1e-6)
    scores = DESIGN * (YS - DESIGN @ expected)[:, None]
    assert_allclose(work.opg, scores.T @ scores, rtol=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_units_of_a_parameter_do_not_matter(unit):
    _, iterations, work = maximise(LINE, (0, 0))
    status, rescaled_iterations, rescaled = maximise(LINE, (0, 0), x=XS * unit)
    assert (status, rescaled_iterations) == (Status.CONVERGED, iterations)
    assert_allclose(rescaled.point * [1, unit], work.point, rtol=1e-9)


def test_a_likelihood_that_is_not_concave():
    y = 3 + 0.5 * np.random.default_rng(1).standard_cauchy(400)
    cauchy = -B - sympy.log(1 + ((Y - A) * sympy.exp(-B)) ** 2)
    status, _, work = maximise(cauchy, (40, -3), y=y)
    best = optimize.minimize(
        lambda p: -stats.cauchy.logpdf(y, p[0], np.exp(p[1])).sum(),
        [3, 0],
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-12},
    )
    assert status is Status.CONVERGED
    assert_allclose(work.point, best.x, atol=1e-6)


def test_it_backs_away_from_where_the_objective_is_undefined():
    y = np.random.default_rng(2).exponential(50, 400)
    status, _, work = maximise(sympy.log(A) - A * Y, [30.0], y=y)
    assert status is Status.CONVERGED
    assert work.point[0] == pytest.approx(1 / y.mean(), rel=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_random_constraints_against_scipy(seed):
    rng = np.random.default_rng(seed)
    normals, inside = rng.standard_normal((3, 2)), rng.standard_normal(2)
    floors = normals @ inside - rng.uniform(0.1, 1, 3)
    status, _, work = maximise(LINE, 5 * rng.standard_normal(2), normals=normals, floors=floors)
    best = optimize.minimize(
        lambda p: np.mean((YS - DESIGN @ p) ** 2),
        inside,
        jac=lambda p: -2 * DESIGN.T @ (YS - DESIGN @ p) / 400,
        constraints=optimize.LinearConstraint(normals, floors),
        method="SLSQP",
        tol=1e-13,
    )
    assert status is Status.CONVERGED
    assert_allclose(work.point, best.x, atol=1e-6)
    assert (normals @ work.point > floors).all()
    assert list(work.multipliers > 0) == list(normals @ best.x - floors < 1e-7)


def test_it_moves_only_along_the_free_directions():
    status, _, work = maximise(LINE, (0, 0), free=[1, 1])
    along = 1 + XS
    assert status is Status.CONVERGED
    assert_allclose(work.point, along @ YS / (along @ along), rtol=1e-9)


def test_with_nothing_free_it_evaluates_the_start():
    status, iterations, work = maximise(LINE, (1, 2), free=[])
    assert (status, iterations) == (Status.CONVERGED, 0)
    assert work.totals[0] == pytest.approx(-((YS - 1 - 2 * XS) ** 2).sum() / 2)


def test_a_redundant_direction_leaves_the_basis():
    status, _, work = maximise(LINE.subs(B, B + C), (0, 0, 0))
    assert status is Status.CONVERGED
    assert np.count_nonzero(work.basis.any(axis=1)) == 2
    assert work.point[1:].sum() == pytest.approx(np.linalg.lstsq(DESIGN, YS)[0][1], rel=1e-9)


def test_a_start_that_is_not_finite():
    assert maximise(sympy.log(A) - A * Y, [-1.0])[:2] == (Status.NO_START, 0)


@pytest.mark.parametrize("maxiter", [0, 1])
def test_the_limit_on_iterations(maxiter):
    assert maximise(LINE, (50, 50), maxiter=maxiter)[:2] == (Status.ITERATION_LIMIT, maxiter)


def test_a_minimum_is_not_taken_for_a_maximum():
    y = np.tile([-1.0, 1.0], 200)
    status, iterations, work = maximise((Y - A) ** 2, [0.0], y=y)
    assert (status, iterations, work.point[0]) == (Status.STALLED, 0, 0)


@pytest.mark.parametrize("spread", [1e-2, 1e-3, 1e-4])
def test_a_flat_ridge_does_not_carry_a_climb_through_its_bounds(spread):
    _, _, work = maximise(LINE, (1, 1), x=1 + spread * XS, y=-YS, normals=np.eye(2), floors=[0, 0])
    assert (work.point > -1e-6).all()
