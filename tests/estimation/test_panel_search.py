"""A panel's default fit reaches the maxima that other starts reach."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sdemodels import DynamicNelsonSiegel, EstimationWarning, SDEModel, VasicekCurve
from sdemodels.estimation.intercepts import intercept_form
from studies.panel_optimum import best_rival, draw

pytestmark = pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
TAUS = [0.5, 2, 5, 10]


@pytest.mark.parametrize(
    "seed", {"two ends": 41, "an end": 54, "anchor": 157, "shape": 97}.values()
)
def test_windows_of_real_yields_with_several_maxima(data_folder, seed):
    file = data_folder / "yields_fama_bliss_monthly.csv"
    rng = np.random.default_rng(seed)
    results = draw(pd.read_csv(file, index_col=0, parse_dates=True), seed, rng).fit()
    assert results.llf > best_rival(results, rng) - 0.01


@pytest.mark.filterwarnings("ignore:The optimisation failed")
def test_intercepts_in_place_of_means_leave_the_likelihood_alone():
    panel = 5 + np.random.default_rng(0).normal(size=(40, 4)).cumsum(axis=0) / 5
    fit = DynamicNelsonSiegel(panel, dt=1 / 12, maturities=TAUS).fit(maxiter=0)._fit
    form, data = intercept_form(fit.spec, fit.plan.region), fit.data
    point = fit.spec.structure.coordinates.working(fit.params)
    stand_in = fit.likelihood._replace(spec=form.stand_in)
    rows = stand_in.working_rows(form.to_stand_in(point), data.path, data.timing, gradient=False)
    assert rows.sum() == pytest.approx(fit.llf, abs=1e-7)
    assert_allclose(form.from_stand_in(form.to_stand_in(point)), point, rtol=1e-8)


class TwoMeans(SDEModel):
    drift, diffusion, short_rate = "kappa * (mu - x)", "sigma", "x + shift"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "sigma": (0, inf), "shift": (-inf, inf)}


def test_a_redundant_parameter_is_named():
    blank = VasicekCurve(dt=1 / 12, maturities=TAUS, units="percent")
    panel = blank.simulate([0.3, 5, 1, 0, *[0.1] * 4], 200, rng=0)
    with pytest.warns(EstimationWarning, match="Not identified: mu, shift\\."):
        TwoMeans(panel, dt=1 / 12, maturities=TAUS).fit()
