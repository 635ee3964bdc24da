"""The search of hidden states, against dense Gaussian likelihoods that SciPy maximises."""

from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, stats

from sdemodels import EstimationWarning, SDEModel
from sdemodels.estimation.region import region_of
from sdemodels.estimation.starts.roles import Roles
from sdemodels.sample import Timing

pytestmark = pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")

POSITIVE, DT, ROWS = (0, inf), 0.1, 200


class Drifting(SDEModel):
    states, drift, diffusion = ("x", "u"), ("u", "-eta * u"), (("s", "0"), ("0", "nu"))
    parameters = dict.fromkeys(("s", "eta", "nu"), POSITIVE)


class Mixed(Drifting):
    """The same model, with z = u + x in place of u. Its nu multiplies no row of the diffusion."""

    states, drift, diffusion = (
        ("x", "z"),
        ("z - x", "(1 - eta) * (z - x)"),
        (("s", "0"), ("s", "nu")),
    )


def covariance_of_changes(s, eta, nu):
    """Give the covariance of the changes in x, which are stationary."""
    decay, variance = eta * DT, nu**2 / (2 * eta**3)
    lagged = variance * np.expm1(-decay) ** 2 * np.exp(-decay * np.arange(ROWS - 1))
    return linalg.toeplitz([s**2 * DT + 2 * variance * (decay + np.expm1(-decay)), *lagged])


def log_density(changes, cov):
    return stats.multivariate_normal(
        cov=stats.Covariance.from_cholesky(np.linalg.cholesky(cov))
    ).logpdf(changes)


def highest(function, start):
    found = optimize.minimize(
        lambda logs: -function(*np.exp(logs)), np.log(start), bounds=[(-7, 4)] * len(start)
    )
    return -found.fun


@pytest.mark.parametrize("seed", [1, 13, 14])
def test_mixing_the_states_leaves_the_maximum_alone(seed):
    truth = 0.5, 0.4, 0.3
    root = np.linalg.cholesky(covariance_of_changes(*truth))
    changes = root @ np.random.default_rng(seed).standard_normal(ROWS)
    expected = highest(lambda *params: log_density(changes, covariance_of_changes(*params)), truth)
    plain, mixed = (kind(np.r_[0, changes.cumsum()], dt=DT).fit() for kind in (Drifting, Mixed))
    assert plain.mle_retvals["converged"]
    assert mixed.mle_retvals["converged"]
    assert mixed.llf == pytest.approx(plain.llf, abs=0.01)
    assert mixed.llf > expected - 0.01


@pytest.mark.parametrize("kind", [Drifting, Mixed])
def test_a_supremum_where_a_rate_vanishes_is_reported_on_its_bound(kind):
    changes = 0.8 * DT + 0.5 * DT**0.5 * np.random.default_rng(1).standard_normal(ROWS)
    with pytest.warns(EstimationWarning, match="on the bound eta > 0"):
        results = kind(np.r_[0, changes.cumsum()], dt=DT).fit()
    # In that limit the drift is a constant, drawn once from a normal law.
    limit = highest(lambda a, b: log_density(changes, a**2 * np.eye(ROWS) + b**2), [0.2, 0.1])
    assert results.mle_retvals["converged"]
    assert results.llf == pytest.approx(limit, abs=0.01)


def test_roles_follow_from_what_the_parameters_do():
    class Disguised(SDEModel):
        states, diffusion = ("x", "z"), (("sqrt(v)", "0"), ("b", "3 * nu"))
        drift = ("z - x + a", "z - x - w^2 * x - (z - x) / tau")
        parameters = dict.fromkeys(("w", "tau", "v", "nu"), POSITIVE) | dict.fromkeys(
            "ab", (-inf, inf)
        )

    spec = Disguised.spec
    roles = Roles(spec, region_of(spec, ()), Timing.of(DT, [], ROWS), np.ones(6))
    assert (roles.levels, roles.sources, roles.loadings, roles.frequencies) == (
        [4],
        [2, 3],
        [5],
        [0],
    )
    assert_allclose(roles.degrees, [0.5, 1])
    assert_allclose([roles.rates[j].giving([10.0]).item() for j in (0, 1)], [10, 0.1], rtol=0.1)


def test_a_hidden_volatility_is_not_lost_to_a_poor_stand_in():
    class Volatile(SDEModel):
        states, drift = ("x", "h"), ("0", "calm * (1 - h)")
        diffusion = (("s * sqrt(h)", "0"), ("0", "xi * sqrt(h)"))
        parameters, support = dict.fromkeys(("s", "calm", "xi"), POSITIVE), {"h": POSITIVE}

    # The variance follows its exact law, and the stand-in takes s for 1.
    rng, s, calm, xi, h = np.random.default_rng(0), 1e-3, 1.0, 1.0, [1.0]
    scale = xi**2 * -np.expm1(-calm * DT) / (4 * calm)
    for _ in range(599):
        h.append(
            scale * rng.noncentral_chisquare(4 * calm / xi**2, h[-1] * np.exp(-calm * DT) / scale)
        )
    model = Volatile((s * np.sqrt(np.array(h) * DT) * rng.standard_normal(600)).cumsum(), dt=DT)
    results = model.fit()
    assert results.llf > model.loglike([s, calm, xi])
    assert (abs(results.params - [s, calm, xi]) < 3 * results.bse).all()


def test_uneven_steps_show_a_cycle_of_over_half_a_turn_in_the_mean_step():
    class Spring(SDEModel):
        states, drift, diffusion = ("x", "v"), ("v", "-w^2 * x - c * v"), (("0",), ("s",))
        parameters = dict.fromkeys(("w", "c", "s"), POSITIVE)

    steps = np.random.default_rng(0).uniform(0.02, 0.18, ROWS - 1)
    path = Spring(dt=steps).simulate([50, 1, 30], ROWS, x0=[0, 0], rng=0)
    assert Spring(path[:, 0], dt=steps).fit().params[0] == pytest.approx(50, abs=1)


class Damped(SDEModel):
    states, diffusion = ("x", "v"), (("0",), ("s",))
    drift = ("v", "-omega^2 * x - 2 * zeta * omega * v")
    parameters = dict.fromkeys(("omega", "zeta", "s"), POSITIVE)


@pytest.mark.parametrize("dt", [1.0, 1e-3])
def test_a_ratio_of_speeds_is_searched_where_it_matters(dt):
    truth = np.array([0.65 / dt, 0.18, 0.55 / dt**1.5])
    model = Damped(Damped(dt=dt).simulate(truth, 300, x0=[0, 0], rng=0)[:, 0].copy(), dt=dt)
    best = optimize.minimize(lambda logs: -model.loglike(np.exp(logs)), np.log(truth))
    assert_allclose(model.fit().params, np.exp(best.x), rtol=1e-3)
