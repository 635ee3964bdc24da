"""Does ``fit()`` reach the true likelihood? Run ``python -m studies.true_likelihood [paths]``.

Each row gives the worst of its paths: the distance from the true maximum-likelihood estimate in
standard errors, and the error in the log-likelihood. Set SDEMODELS_DATA to the folder of real
series to include them. The exit status is 1 if any row misses its target.
"""

import os
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.datasets import macrodata

from sdemodels import CIR, CKLS
from tests.cases import CATALOGUE, PROCESSES
from tests.disguises import DISGUISES, ESTIMATE_TOLERANCE, LLF_TOLERANCE, REGIMES, distance


def converged(results):
    return results.mle_retvals["converged"]


def routes(fits):
    return ", ".join(f"{n} {name}" for name, n in Counter(f.approx.name for f in fits).items())


def against_truth(label, fits, truths):
    estimate, llf = np.max(list(map(distance, fits, truths)), axis=0)
    met = estimate < ESTIMATE_TOLERANCE and llf < LLF_TOLERANCE and all(map(converged, fits))
    return label, f"{estimate:9.5f} se {llf:9.5f} llf  {routes(fits)}", met


def disguised(count):
    """Default fits of transformed processes, against SciPy's maximum of the exact density."""
    for name, disguise in DISGUISES.items():
        for regime in REGIMES:
            paths, steps, truths = zip(
                *(disguise.sample(regime, seed) for seed in range(count)), strict=True
            )
            fits = [disguise.model(path, dt=steps[0]).fit() for path in paths]
            yield against_truth(f"{name}, {regime}", fits, truths)


def forced_expansion(count):
    """approx="ait-sahalia" on CIR: divergence is a failure, and inaccuracy is warned of."""
    disguise = DISGUISES["log(CIR)"]
    for regime in REGIMES:
        samples = [disguise.sample(regime, seed) for seed in range(count)]
        fits = [CIR(np.exp(path), dt=dt).fit(approx="ait-sahalia") for path, dt, _ in samples]
        errors = [distance(f, s[2])[0] for f, s in zip(fits, samples, strict=True)]
        kept = [e for e, f in zip(errors, fits, strict=True) if converged(f)]
        silent = [e for e, f in zip(errors, fits, strict=True) if not f.notes]
        worst = f"{max(kept):9.5f} se" if kept else " " * 12
        met = max(silent, default=0) < 0.25 and not (kept and regime == "Feller violated")
        yield regime, f"{worst}  {len(kept)} converged, {len(silent)} without a warning", met


def real_series():
    series = {"quarterly T-bill": (macrodata.load().data["tbilrate"], 1 / 4)}
    if folder := os.environ.get("SDEMODELS_DATA"):

        def read(name):
            return pd.read_csv(Path(folder, name), index_col=0, parse_dates=True).iloc[:, 0]

        daily = read("dtb3_1954_2026.csv").dropna()
        series["Australian bond"] = read("rba_3y_thesis.csv"), None
        series["Federal funds"] = read("fedfunds_1963_1998.csv") / 100, None
        series["daily T-bill, to its first zero"] = daily[(daily > 0).cummin()], None
        series["daily T-bill, positive days"] = daily[daily > 0], None
    return series


def spectral_cir(_):
    """approx="spectral" on CIR, against the exact fit."""
    for name, (rates, dt) in real_series().items():
        model = CIR(rates, dt=dt)
        exact = model.fit(approx="exact", cov_type="nonrobust")
        yield against_truth(name, [model.fit(approx="spectral")], [exact])


def default_ckls(_):
    """Default CKLS fits converge."""
    for name, (rates, dt) in real_series().items():
        fit = CKLS(rates, dt=dt).fit()
        figures = f"gamma {fit.params['gamma']:7.4f}, llf {fit.llf:.3f}, {fit.nobs} transitions"
        yield name, f"{figures}  {fit.approx.name}", converged(fit)


def catalogue(count):
    """Each model recovers the parameters of its own paths, with no starts."""
    for name in CATALOGUE:
        model, params, x0, *_ = PROCESSES[name]
        paths = model(dt=0.01).simulate(params, 5000, x0=x0, repetitions=count, rng=0)
        fits = [model(path, dt=0.01).fit() for path in paths.T]
        worst = max(np.max(abs(f.params - params) / f.bse) for f in fits)
        met = worst < 4 and all(map(converged, fits))
        yield model.__name__, f"{worst:9.2f} se from the parameters  {routes(fits)}", met


def main(count=5):
    warnings.simplefilter("ignore")
    missed = 0
    for part in (disguised, forced_expansion, spectral_cir, default_ckls, catalogue):
        print(f"\n{part.__doc__}")
        for label, figures, met in part(int(count)):
            print(f"{'ok' if met else 'MISSED':8}{label:33}{figures}", flush=True)
            missed += not met
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
