"""A fit's distance from the true likelihood, in figures and in a picture."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import CIR, Kessler
from tests import oracles
from tests.disguises import DISGUISES, ESTIMATE_TOLERANCE


def cir_truth(rates, start, complete=lambda p: p):
    x, y = rates.to_numpy()[:-1], rates.to_numpy()[1:]
    return oracles.maximum_likelihood(
        lambda p: oracles.cir_bessel_logpdf(complete(p), y, x, 1 / 12).sum(), start
    )


def test_error_against_an_exact_law(rates):
    results, truth = (
        CIR(rates).fit(approx="euler", cov_type="nonrobust"),
        cir_truth(rates, [1, 5, 1]),
    )
    found = results.approximation_error()
    assert list(found.index) == ["kappa", "mu", "sigma"]
    assert_allclose(found, abs(results.params - truth.params) / truth.bse, atol=1e-3)
    assert_allclose(CIR(rates).fit().approximation_error(), 0, atol=1e-6)


def test_error_holds_the_fixed_parameters(rates):
    results = CIR(rates).fit(approx="euler", fixed={"mu": 4}, cov_type="nonrobust")
    truth = cir_truth(rates, [1, 1], lambda p: (p[0], 4, p[1]))
    kappa, sigma = abs(results.params[["kappa", "sigma"]] - truth.params) / truth.bse
    assert_allclose(results.approximation_error(), [kappa, 0, sigma], atol=1e-3)


def test_error_without_an_exact_law():
    disguise = DISGUISES["log(1 + CIR)"]
    path, dt, truth = disguise.sample("annual", 0)
    results = disguise.model(path, dt=dt).fit(approx="euler", cov_type="nonrobust")
    expected = abs(results.params - truth.params) / truth.bse
    assert expected.max() > 1
    assert_allclose(results.approximation_error(), expected, atol=ESTIMATE_TOLERANCE)


def test_the_picture_shows_the_densities_and_their_errors(rates, tmp_path):
    results, given = CIR(rates).fit(), Figure()
    figure = results.plot_transition(["euler", Kessler(order=3)], x=2, dt=0.5, fig=given)
    assert figure is given
    left, right = figure.axes
    labels = [text.get_text() for text in left.get_legend().get_texts()]
    assert labels == ["true", "euler", "kessler (order=3)"]

    (kappa, mu, sigma), (grid, drawn) = results.params, left.lines[0].get_data()
    euler, law = (
        stats.norm(2 + kappa * (mu - 2) / 2, sigma),
        oracles.cir_law(results.params, 2, 0.5),
    )
    assert law.cdf(grid[-1]) - law.cdf(grid[0]) > 0.995
    assert_allclose(drawn, euler.pdf(grid))
    assert_allclose(right.lines[1].get_ydata(), euler.logpdf(grid) - law.logpdf(grid), atol=1e-8)
    figure.savefig(tmp_path / "transition.png")


@pytest.mark.parametrize("approx", ["exact", "gamma"])
def test_the_default_picture_includes_the_fits_own_approximation(rates, approx):
    left, _ = CIR(rates).fit(approx=approx).plot_transition(fig=Figure()).axes
    labels = [line.get_label().split()[0] for line in left.lines]
    assert labels == ["euler", "kessler", "sn"] + ["gamma"] * (approx == "gamma")
    assert all(np.isfinite(line.get_ydata()).all() for line in left.lines)
