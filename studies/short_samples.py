"""Does inference hold in short samples? Run ``python -m studies.short_samples [samples] [reps]``.

Each design's samples are drawn by NumPy from the exact law. For each, the study records whether
95% intervals cover, the bias before and after correction, and whether the specification test
at 5% rejects the truth.
"""

import sys
import warnings

import joblib
import numpy as np
import pandas as pd

from sdemodels import CIR, Vasicek

# The model and a rival, the parameters, dt, transitions, and the start.
DESIGNS = {
    "Vasicek, 5 years daily from 3.045": (Vasicek, CIR, (2.02, 1.887, 0.569), 1 / 252, 1260, 3.045),
    "Vasicek, 5 years daily from mu": (Vasicek, CIR, (2.02, 1.887, 0.569), 1 / 252, 1260, 1.887),
    "Vasicek, 20 years monthly": (Vasicek, CIR, (0.2, 0.08, 0.02), 1 / 12, 240, 0.08),
    "CIR, 20 years monthly": (CIR, Vasicek, (0.2, 0.08, 0.1), 1 / 12, 240, 0.08),
}


def draw(model, params, dt, n, x0, count, rng):
    kappa, mu, sigma = params
    decay, paths = np.exp(-kappa * dt), [np.full(count, x0)]
    for _ in range(n):
        if model is CIR:
            scale = sigma**2 * (1 - decay) / (4 * kappa)
            shape = 4 * kappa * mu / sigma**2
            paths.append(scale * rng.noncentral_chisquare(shape, paths[-1] * decay / scale))
        else:
            sd = sigma * np.sqrt((1 - decay**2) / (2 * kappa))
            paths.append(rng.normal(mu + (paths[-1] - mu) * decay, sd))
    return np.array(paths).T


def measure(model, truth, dt, path, reps, seed):
    options = {"reps": reps, "rng": seed, "n_jobs": 1, "progress": False}
    with warnings.catch_warnings(action="ignore"):
        fit = model(path, dt=dt).fit()
        row = {"kappa": fit.params[0], "corrected": fit.bias_corrected(**options).params[0]}
        for method in ("wald", "bootstrap"):
            low, high = fit.conf_int(method=method, **options).T
            covered = (low <= truth) & (truth <= high)
            row |= {f"{method} {n}": c for n, c in zip(fit.model.param_names, covered, strict=True)}
        row["test_specification"] = fit.test_specification(**options).pvalue <= 0.05
    return row


def main(samples=1000, reps=199, n_jobs=-1):
    for seed, (name, (model, _, truth, dt, n, x0)) in enumerate(DESIGNS.items()):
        paths = draw(model, truth, dt, n, x0, int(samples), np.random.default_rng(seed))
        rows = joblib.Parallel(int(n_jobs), prefer="threads")(
            joblib.delayed(measure)(model, np.array(truth), dt, path, int(reps), i)
            for i, path in enumerate(paths)
        )
        table = pd.DataFrame(rows)
        before, after = (table.pop(column).median() - truth[0] for column in ("kappa", "corrected"))
        print(f"{name}: median bias of kappa {before:.4f}, corrected {after:.4f}")
        print(table.mean().map("{:.1%}".format).to_string(), "\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
