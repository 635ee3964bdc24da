"""Are fits of several states right? Run ``python -m studies.several_states [part ...]``.

The parts are recovery, particles, index and published. The exit status is 1 if any row misses its
target. A row without a target is marked with a dash.
"""

import sys
import warnings

import numpy as np
from arch.data import sp500, vix

from sdemodels import BivariateFeller, Heston
from tests.oracles_several_states import heston_particles, heston_path

DT = 1 / 252
HESTON = np.array([3, 0.1, 0.25, -0.8, 4, 0.0])
FELLER = np.array([-0.7, 0.3, 0.4, -0.8, 0.56, 0.64])

# Hurn and Lindsay (2010), by the number of transitions.
FELLER_MSE = {500: [62.7, 36.6, 47.5, 69.9, 97.7, 107.5], 2000: [11.3, 7.5, 9.4, 12.4, 14.6, 17.1]}
HESTON_MEANS = {500: [3.87, 0.0990, 0.2502, -0.801, 5.33], 2000: [3.19, 0.0999, 0.2501, -0.8, 4.31]}
LAST_DIGITS = np.array([0.01, 0.0001, 0.0001, 0.001, 0.01])


def listed(values, digits=4):
    return ", ".join(f"{value:.{digits}g}" for value in values)


def recovery(count=100):
    """Heston from 2,000 prices, with no starts, on paths drawn by NumPy."""
    paths = [heston_path(HESTON, 2000, seed) for seed in range(count)]
    fits = [Heston(path[:, 0], dt=DT).fit() for path in paths]
    estimates = np.array([fit.params for fit in fits])
    rmse = np.sqrt(np.mean((estimates - HESTON) ** 2, axis=0))
    correlation = np.median(
        [
            np.corrcoef(fit.states.filtered["variance"], path[:, 1])[0, 1]
            for fit, path in zip(fits, paths, strict=True)
        ]
    )
    failed = sum(not fit.mle_retvals["converged"] for fit in fits)
    yield "medians", listed(np.median(estimates, axis=0)[:5]), None
    yield "RMSE of sigma", f"{rmse[2]:.4f} (at most 0.07)", rmse[2] <= 0.07
    yield "RMSE of rho", f"{rmse[3]:.4f} (at most 0.13)", rmse[3] <= 0.13
    yield "filtered and true variance", f"{correlation:.4f} (at least 0.84)", correlation >= 0.84
    yield "not converged", f"{failed} of {count}", failed == 0
    yield "rho below -0.995", f"{np.sum(estimates[:, 3] < -0.995)} of {count}", None


def particle_llfs(params, prices, runs, particles=5000):
    runs = [heston_particles(params, prices, DT, particles, seed=seed) for seed in range(runs)]
    return np.array([densities.sum() for densities, _ in runs])


def mean_and_error(values):
    return f"{np.mean(values):.2f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.2f}"


def particles(count=5):
    """The filter's log-likelihood less the particle filter's: 2,000 prices, true parameters."""
    for label, params in {
        "calm": HESTON,
        "like an index": np.array([6, 0.035, 0.6, -0.8, 4, 0]),
        "Feller violated": np.array([3, 0.04, 0.6, -0.7, 1, 0]),
    }.items():
        samples = [heston_path(params, 2000, seed)[:, 0] for seed in range(count)]
        models = [Heston(prices, dt=DT, approx="filter") for prices in samples]
        gaps = [m.loglike(params) - particle_llfs(params, m.endog.ravel(), 1)[0] for m in models]
        yield label, f"{mean_and_error(gaps)}, at worst {max(gaps, key=abs):.2f}", None


def index():
    """The S&P 500, 1999 to 2018: both filters at the estimate, and with sigma and rho held."""
    prices = sp500.load()["Adj Close"]
    model = Heston(prices, approx="filter")
    for fixed in [{}, {"sigma": 0.59, "rho": -0.77}, {"sigma": 0.66, "rho": -0.67}, {"rho": -0.89}]:
        fit = model.fit(fixed=fixed)
        oracle = particle_llfs(fit.params, prices, runs=4, particles=10_000)
        figures = f"filter {fit.llf:.2f}, particles {mean_and_error(oracle)}"
        yield listed(fit.params[:5], 3), figures, None
    correlation = np.sqrt(model.fit().states.filtered["variance"]).corr(vix.load()["vix"])
    yield "filtered volatility and VIX", f"{correlation:.3f}", None


def published(reps=1000):
    """Hurn and Lindsay's (2010) tables, with both states observed."""
    options = {"reps": reps, "rng": 0, "n_jobs": 1, "progress": False}
    for nobs, theirs in FELLER_MSE.items():
        table = BivariateFeller(dt=1 / 12).monte_carlo(FELLER, nobs, **options).table
        ours = 1000 * table["rmse"] ** 2
        worst = max(abs(ours / theirs - 1))
        figures = f"{listed(ours, 3)}; within {worst:.0%}; {table['failed'].max()} failed"
        yield f"Feller, {nobs}: 1000 MSE", figures, worst <= 0.25
    for nobs, theirs in HESTON_MEANS.items():
        study = Heston(dt=DT).monte_carlo([*HESTON[:5], 0.03], nobs, x0=[100, 0.1], **options)
        table = study.table[:5]
        # Their means are taken to be as uncertain as ours, and are rounded besides.
        # One wild estimate must not widen the tolerance, hence the cap.
        sd = np.minimum(table["sd"], 3 * table["mae"])
        error = np.sqrt(2 * sd**2 / reps + LAST_DIGITS**2 / 12)
        worst = max(abs(table["mean"] - theirs) / error)
        figures = f"{listed(table['mean'])}; within {worst:.1f} se; {table['failed'].max()} failed"
        yield f"Heston, {nobs}: mean", figures, worst <= 3


def main(*names):
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (recovery, particles, index, published)}
    missed = 0
    for name in names or parts:
        print(f"\n{parts[name].__doc__}")
        for label, figures, met in parts[name]():
            verdict = "-" if met is None else "ok" if met else "MISSED"
            print(f"{verdict:8}{label:38}{figures}", flush=True)
            missed += verdict == "MISSED"
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
