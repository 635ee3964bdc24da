"""The fitted coefficients, and the kernel estimates beneath them."""

import numpy as np
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

from sdemodels import CIR, GBM, BlackKarasinski, Vasicek
from sdemodels.prediction.kernel_estimates import KernelEstimates
from tests import oracles

DT = 1 / 12


def test_the_fitted_curves_are_the_models_own(rates):
    results = CIR(rates).fit()
    kappa, mu, sigma = results.params
    lines = [ax.lines[0] for ax in results.plot_coefficients(fig=Figure()).axes]
    x, law = lines[0].get_xdata(), stats.gamma(2 * kappa * mu / sigma**2, 0, sigma**2 / 2 / kappa)
    for line, curve in zip(lines, [kappa * (mu - x), sigma * x**0.5, law.pdf(x)], strict=True):
        assert_allclose(line.get_ydata(), curve, rtol=1e-4)


def test_a_transformed_state_is_drawn_as_its_logarithm(rates):
    results = BlackKarasinski(rates).fit()
    kappa, mu, sigma = results.params
    ax = results.plot_coefficients(fig=Figure()).axes[2]
    x, density = ax.lines[0].get_data()
    assert ax.get_xlabel() == "log(rate)"
    assert_allclose(density, stats.norm.pdf(x, mu, sigma / np.sqrt(2 * kappa)), rtol=1e-4)


def test_without_a_stationary_law_the_density_is_that_of_paths(rates):
    assert (
        GBM(rates).fit().plot_coefficients(fig=Figure()).axes[2].get_title() == "Density of paths"
    )


def test_under_euler_the_estimates_are_those_of_statsmodels(rates):
    kernel = KernelEstimates(Vasicek(rates).fit(approx="euler")._fit, 0.05)
    x, drift = rates.to_numpy(), kernel.drift()
    for k in (20, 50, 80):
        u = (x[:-1] - kernel.places[k]) / kernel.bandwidth
        line = sm.WLS(np.diff(x) / DT, sm.add_constant(u), np.maximum(1 - u**2, 0)).fit()
        assert drift.value[k] == pytest.approx(line.params[0])
        assert drift.upper[k] - drift.value[k] == pytest.approx(1.96 * line.HC0_se[0], rel=0.06)
    theirs = sm.nonparametric.KDEUnivariate(x).fit("epa", kernel.bandwidth, fft=False)
    expected = np.ravel([theirs.evaluate(place) for place in kernel.places])
    assert_allclose(kernel.density(x), expected, atol=2e-3)


def test_the_bands_cover_the_truth_even_at_coarse_and_uneven_steps():
    """At these steps, the plain estimate of the drift is a fifth too flat."""
    (kappa, mu, sigma), steps, covered = (1.0, 5.0, 0.8), [0.1, 0.6] * 500, []
    for seed in range(25):
        path = oracles.cir_path([kappa, mu, sigma], mu, steps, seed=seed)
        kernel = KernelEstimates(CIR(path, dt=steps).fit()._fit, 0.05)
        x = kernel.places
        pairs = (kernel.drift(), kappa * (mu - x)), (kernel.diffusion(), sigma * x**0.5)
        covered.append([(band.lower < truth) & (truth < band.upper) for band, truth in pairs])
    assert_allclose(np.mean(covered, axis=(0, 2)), 0.95, atol=0.04)


def test_a_wrong_diffusion_leaves_the_band():
    path = oracles.cir_path([0.8, 5.0, 1.2], 4.0, [DT] * 3000, seed=0)
    results = Vasicek(path, dt=DT).fit()
    band = KernelEstimates(results._fit, 0.05).diffusion()
    assert band.upper[5] < results.params[2] < band.lower[70]


@pytest.mark.filterwarnings("ignore::sdemodels.EstimationWarning")
def test_what_has_no_kernel_estimates_is_refused(rates):
    frame = rates.to_frame().assign(z=rates.index.month % 2)
    for model, reason in [
        (Vasicek(rates, noise=True), "without noise"),
        (Vasicek.from_formula("rate ~ z", frame), "covariates"),
        (Vasicek(rates[:30]), "at least 50"),
    ]:
        with pytest.raises(ValueError, match=reason):
            model.fit().plot_coefficients()
