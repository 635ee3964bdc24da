"""The picture of a fitted drift, diffusion and stationary density, over kernel estimates."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sdemodels.estimation.record import Fit
from sdemodels.prediction.kernel_estimates import Estimate, KernelEstimates
from sdemodels.prediction.rays import LoneDiffusion
from sdemodels.prediction.stationary_moments import stationary_density
from sdemodels.reporting import layout
from sdemodels.reporting.figures import simulated_columns
from sdemodels.reporting.layout import BLUE, RED, SHADES, literal
from sdemodels.simulation.replicates import Seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: The fewest transitions for kernel estimates, and the paths behind the density's band.
FEWEST, PATHS = 50, 400


def plot_coefficients(fit: Fit, alpha: float, rng: Seed, fig: Figure | None) -> Figure:
    """Draw the three panels, on the scale of the equation's own state."""
    _check(fit)
    spec, name = fit.spec, fit.data.names[0]
    kernel, share = KernelEstimates(fit, alpha), f"{100 * (1 - alpha):g}%"
    places = kernel.places
    drift, variance = LoneDiffusion(spec, fit.params).coefficients(places)
    # Persistence decides how far a sample's density strays, and paths have the model's own.
    paths = spec.from_levels(simulated_columns(fit, PATHS, rng).swapaxes(0, 1))[:, 0]
    simulated = np.array([kernel.density(path) for path in paths.T])
    observed = kernel.density(spec.from_levels(fit.data.sample.values)[0])
    density = stationary_density(spec, fit.params, places)

    fig, axes = layout.panels(fig, 1, 3, (3.0, 3.0))
    _draw(axes[0], places, drift, kernel.drift(), f"its {share} band")
    axes[0].axhline(0, color="0.5", linewidth=0.6, zorder=1)
    _draw(axes[1], places, np.sqrt(variance), kernel.diffusion(), f"its {share} band")
    spread = Estimate(observed, *np.quantile(simulated, [alpha / 2, 1 - alpha / 2], axis=0))
    fitted = simulated.mean(axis=0) if density is None else density
    _draw(axes[2], places, fitted, spread, f"{share} of the model's paths", shade="0.87")
    titles = "Drift", "Diffusion", "Density of paths" if density is None else "Stationary density"
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, fontsize="medium")
        ax.set(xlabel=literal(f"log({name})" if spec.dynamics.logged[0] else name), xmargin=0)
    for ax in axes[1:]:
        ax.set_ylim(bottom=0)
    layout.legend_above(fig)
    return fig


def _check(fit: Fit) -> None:
    if not fit.spec.is_one_exact_state:
        raise ValueError(
            "plot_coefficients needs one state that is observed without noise, since its kernel "
            "estimates come from that state's own changes. Use plot_diagnostics() or plot_states()."
        )
    if fit.spec.dynamics.exogenous:
        raise ValueError(
            "plot_coefficients draws functions of the state alone, and this equation has time or "
            "covariates in it. Use plot_diagnostics()."
        )
    if fit.data.nobs < FEWEST:
        raise ValueError(
            f"Kernel estimates need at least {FEWEST} transitions, and the sample has "
            f"{fit.data.nobs}. Use plot_simulation()."
        )


def _draw(
    ax: Axes,
    places: np.ndarray,
    fitted: np.ndarray,
    estimate: Estimate,
    band: str,
    shade: str = SHADES[1],
) -> None:
    ax.plot(places, fitted, color=RED, linewidth=1.4, label="fitted model", zorder=3)
    ax.plot(places, estimate.value, "--", color=BLUE, linewidth=1.1, label="kernel estimate")
    ax.fill_between(places, estimate.lower, estimate.upper, color=shade, linewidth=0, label=band)
    # Where the data thin out, the band flares and would flatten all the rest.
    if np.isfinite(estimate.value).any():
        low, high = np.nanquantile(estimate.lower, 0.2), np.nanquantile(estimate.upper, 0.8)
        low, high = min(low, fitted.min()), max(high, fitted.max(), np.nanmax(estimate.value))
        ax.set_ylim(*np.clip(ax.get_ylim(), low - (high - low) / 4, high + (high - low) / 4))
