"""Does ``fit()`` reach the highest maximum? Run ``python -m studies.optimum [paths]``.

For each model and strategy, the paths are spread over ordinary and hard regimes. Each default fit
is compared with a slow search from 60 random starts, scattered around the truth and far beyond it.
"""

import sys
import time
import warnings
from math import inf

import numpy as np

import sdemodels as sde
from sdemodels.estimation.restarts import IF_STALLED
from sdemodels.estimation.starts.automatic import euler_starts


class SineVolatility(sde.SDEModel):
    drift = "kappa * (mu - x)"
    diffusion = "1 + a / 2 * sin(x)"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "a": (0, inf)}


# kappa, mu, sigma; dt; rows
RATES = {
    "daily": ((2.2, 1.9, 0.4), 1 / 252, 500),
    "monthly": ((0.2, 0.08, 0.1), 1 / 12, 240),
    "Feller violated": ((0.5, 0.04, 0.3), 1 / 12, 240),
    "kappa dt near 1": ((2, 1, 0.5), 0.5, 200),
    "30 points": ((0.5, 0.06, 0.1), 1 / 4, 30),
    "no reversion": ((0.0, 1.0, 0.1), 1 / 52, 250),
}
REGIMES = {
    sde.Vasicek: RATES,
    sde.CIR: RATES,
    sde.CKLS: {name: ((*params, 0.5), dt, n) for name, (params, dt, n) in RATES.items()},
    sde.GBM: {
        "daily": ((0.08, 0.2), 1 / 252, 500),
        "30 points": ((0.05, 0.3), 1 / 4, 30),
        "coarse": ((0.05, 0.5), 1.0, 60),
        "falling": ((-0.5, 0.3), 1 / 12, 120),
    },
    SineVolatility: {"Wang": ((0.5, 2, 3.5), 0.02, 1000), "mild": ((0.5, 2, 1.5), 0.02, 1000)},
}
STARTS, SHORTFALL = 60, 1e-3


def slow_search(results, truth, rng):
    """The highest log-likelihood that the optimiser reaches from many random starts."""
    fit = results._fit
    paths, timing, spec = fit.data.path[None], fit.data.timing, fit.spec
    centres = np.where(rng.random((STARTS, 1)) < 0.5, np.where(truth, truth, 0.5), results.params)
    scatter = rng.choice([0.3, 1.0, 2.0], (STARTS, 1)) * rng.standard_normal(centres.shape)
    params = centres * np.exp(scatter)
    if spec.names[-1] == "gamma":
        params[:, 3] = centres[:, 3] + scatter[:, 3] / 2
        params[:, 2] *= np.median(paths) ** (centres[:, 3] - params[:, 3])
    points = spec.structure.coordinates.working(params)[None]
    climber = fit.plan.routes[0].at(fit.likelihood.resolution).climber
    starts = euler_starts(climber.profile, paths, timing)._replace(points=points)
    optima = climber.climb(starts, IF_STALLED, paths, timing)
    return optima.llf[0] if optima.converged[0] else -inf


def study(model, approx, count):
    rng = np.random.default_rng(0)
    regimes, report = REGIMES[model], []
    for name, (params, dt, rows) in regimes.items():
        x0 = 0.6 if model is SineVolatility else params[1] if model is not sde.GBM else 100
        share = -(-count // len(regimes))
        paths = model(dt=dt).simulate(params, rows, x0=x0, repetitions=share, rng=rng)
        faults = dict.fromkeys(("NaN", "unconverged", "short"), 0)
        for path in paths.T:
            results = model(path, dt=dt).fit(approx=approx)
            faults["NaN"] += not np.isfinite([*results.params, *results.bse, results.llf]).all()
            if not results.mle_retvals["converged"]:
                faults["unconverged"] += 1
            elif slow_search(results, np.array(params), rng) > results.llf + SHORTFALL:
                faults["short"] += 1
        report += [f"{name}: {n} {fault}" for fault, n in faults.items() if n]
    return "; ".join(report) or "no faults"


def main(count=1000, *only):
    warnings.simplefilter("ignore")
    for model in REGIMES:
        for approx in ["euler", "kessler", "sn", "gamma", "qml", "auto"]:
            if set(only) <= {model.__name__, approx}:
                began = time.perf_counter()
                outcome = study(model, approx, int(count))
                seconds = time.perf_counter() - began
                print(f"{model.__name__:15}{approx:9}{seconds:5.0f} s  {outcome}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
