"""Rerun the Monte Carlo tables of Wang (2021) and of Hurn and Lindsay (2010), beside the print.

python examples/reproduce.py [share of the replications, 1 by default]
"""

import sys
import warnings
from math import inf

import numpy as np
import pandas as pd

from sdemodels import CIR, CKLS, BivariateFeller, Heston, SDEModel, Vasicek


class SineVolatility(SDEModel):
    drift = "kappa * (mu - x)"
    diffusion = "1 + a / 2 * sin(x)"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "a": (0, inf)}


def show(label, ours, published, failed=0):
    def join(values):
        return ", ".join(f"{value:.3g}" for value in np.atleast_1d(values))

    lost = f" ({failed} lost)" if failed else ""
    print(f"| {label}{lost} | {join(ours)} | {join(published)} |", flush=True)


def heading(title):
    print(f"\n### {title}\n\n| Experiment | Ours | Published |\n|---|---|---|")


def wang_errors(reps):
    heading(f"Wang: RMSE of Kessler's estimator, {reps} Milstein paths over a window of 20")
    published = {
        0.02: ([0.635, 0.059, 0.0287], 0.528, [0.355, 0.477, 0.135]),
        0.01: ([0.567, 0.063, 0.0175], 0.378, [0.310, 0.447, 0.082]),
        0.004: ([0.537, 0.065, 0.0106], 0.244, [0.272, 0.424, 0.043]),
        0.002: ([0.559, 0.059, 0.0079], 0.181, [0.353, 0.486, 0.029]),
    }
    for dt, (cir, skewness, sine) in published.items():
        n, options = round(20 / dt), {"scheme": "milstein", "rng": 0}
        for model, params, x0, errors in (
            (CIR, [2, 0.3, 1], 1, cir),
            (SineVolatility, [0.5, 2, 3.5], 0.6, sine),
        ):
            study = model(dt=dt).monte_carlo(
                params, n, x0=x0, reps=reps, approx="kessler", **options
            )
            label = f"{model.__name__}{tuple(params)}, dt = {dt}"
            show(label, study.table["rmse"], errors, study.table["failed"].max())
        x = CIR(dt=dt).simulate([2, 0.3, 1], n, x0=1, repetitions=reps, **options)
        variance = dt * x + dt**2 * (0.3 - 3 * x)
        show(f"CIR's mean skewness, dt = {dt}", np.mean(1.5 * dt**2 * x / variance**1.5), skewness)


def wang_coverage(reps):
    heading(f"Wang: coverage in per cent of two Hessian standard errors, {reps} paths")
    options = {"x0": 3.045, "approx": "kessler", "cov_type": "nonrobust", "alpha": 0.0455, "rng": 0}
    for rows, published in {1260: [92.6, 85.4, 90.8], 5000: [94.2, 92.0, 94.0]}.items():
        model, params = Vasicek(dt=1 / 252), [2.02197, 1.88665, 0.56865]
        table = model.monte_carlo(params, rows - 1, reps=reps, **options).table
        show(f"Vasicek, {rows:,} observations", 100 * table["coverage"], published)


def strong_errors(paths, finest):
    """Each scheme and step sees the same Brownian paths, a hundredth of the time at a go."""
    print(f"\n### Strong error at T = 1 of CIR(3, 2, 2), {paths} coupled paths\n")
    powers, rng = range(3, finest), np.random.default_rng(0)
    ends = {(scheme, k): np.ones(paths) for scheme in ("euler", "milstein") for k in powers}
    ends["milstein", finest] = np.ones(paths)
    for _ in range(100):
        shocks = {finest: rng.standard_normal((10 ** (finest - 2), paths))}
        for k in reversed(powers):
            shocks[k] = shocks[k + 1].reshape(-1, 10, paths).sum(axis=1) / np.sqrt(10)
        for (scheme, k), x0 in ends.items():
            path = CIR(dt=0.01).simulate([3, 2, 2], 2, x0=x0, scheme=scheme, shocks=shocks[k])
            ends[scheme, k] = path[-1]
    truth = ends.pop(("milstein", finest))
    errors = pd.Series({key: abs(end - truth).mean() for key, end in ends.items()}).unstack()
    print("| Step |", " | ".join(f"1e-{k}" for k in powers), "|\n|---" + "|---" * len(powers) + "|")
    for scheme, row in errors.iterrows():
        print(f"| {scheme} |", " | ".join(f"{error:.1e}" for error in row), "|")


def hurn_lindsay(reps):
    heading(f"Hurn and Lindsay: QML, {reps} paths")
    feller, heston = [-0.7, 0.3, 0.4, -0.8, 0.56, 0.64], [3, 0.1, 0.25, -0.8, 4, 0.03]
    figures = {
        "bias of kappa, then sd": lambda t: [t["bias"].iloc[0], *t["sd"]],
        "sd": lambda t: t["sd"],
        "MSE x 1000": lambda t: 1000 * t["rmse"] ** 2,
        "mean, but theta's median": lambda t: t["mean"].mask(t.index == "theta", t["median"])[:5],
    }
    designs = [
        (CIR(dt=1 / 12), [0.2, 0.08, 0.1]),
        (CKLS(dt=1 / 12), [0.2, 0.08, 0.1, 0.75]),
        (BivariateFeller(dt=1 / 12), feller),
        (Heston(dt=1 / 252), heston),
    ]
    published = {
        500: [
            [0.101, 0.132, 0.0226, 0.0032],
            [0.134, 0.0125, 0.0368, 0.132],
            [62.7, 36.6, 47.5, 69.9, 97.7, 107.5],
            [3.87, 0.0990, 0.2502, -0.801, 5.33],
        ],
        2000: [
            [0.023, 0.056, 0.0113, 0.0016],
            [0.057, 0.0061, 0.0146, 0.056],
            [11.3, 7.5, 9.4, 12.4, 14.6, 17.1],
            [3.19, 0.0999, 0.2501, -0.800, 4.31],
        ],
    }
    for i, ((model, params), (name, figure)) in enumerate(
        zip(designs, figures.items(), strict=True)
    ):
        for n, rows in published.items():
            table = model.monte_carlo(params, n, reps=reps, approx="qml", rng=0).table
            label = f"{type(model).__name__}, {n:,} transitions: {name}"
            show(label, figure(table), rows[i], table["failed"].max())

    prices, count = Heston(dt=1 / 252, observed=["price"]), max(reps // 10, 2)
    estimates = prices.monte_carlo(heston, 2000, reps=count, rng=0).estimates.iloc[:, :5]
    label = f"Heston from 2,000 prices, {count} paths: our median, their mean"
    show(
        label, estimates.median(), [3.08, 0.099, 0.289, -0.753, 4.19], estimates["rho"].isna().sum()
    )


def main(share=1.0):
    warnings.simplefilter("ignore")  # lost replicates are counted in the tables
    wang, hurn = (max(round(full * share), 2) for full in (500, 2000))
    wang_errors(wang)
    wang_coverage(wang)
    strong_errors(max(round(48 * share), 2), finest=7 if share >= 1 else 5)
    hurn_lindsay(hurn)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
