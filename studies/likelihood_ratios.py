"""Do tests hold their size? Run ``python -m studies.likelihood_ratios [samples] [name]``.

Each design's samples are drawn by NumPy under the null. The study prints how often each test
rejects at 5%, with 99 replicates, and how often 95% intervals for the half-life cover.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

from sdemodels import CIR, CKLS, CKLS1992, BrownianMotion, Vasicek
from sdemodels.inference.derived_table import quantities_of, ratio_ends
from sdemodels.simulation.replicates import RunOptions
from studies.short_samples import DESIGNS, draw

MONTH, OPTIONS = 1 / 12, {"reps": 99, "n_jobs": 1, "progress": False}


def vasicek(kappa, rng, n=300, mu=0.08, sigma=0.01, df=None):
    """A monthly path from mu. With ``df``, its shocks are Student's t of the same variance."""
    shocks = rng.standard_t(df, n) * np.sqrt(1 - 2 / df) if df else rng.standard_normal(n)
    decay, path = np.exp(-kappa * MONTH), [mu]
    sd = sigma * np.sqrt((1 - decay**2) / (2 * kappa) if kappa else MONTH)
    for shock in shocks:
        path.append(mu + (path[-1] - mu) * decay + sd * shock)
    return np.array(path)


def cir(rng):
    return draw(CIR, (0.5, 0.08, 0.06), MONTH, 300, 0.08, 1, rng)[0]


def gbm(rng):
    steps = 0.2 * np.sqrt(MONTH) * rng.standard_normal(300) - 0.02 * MONTH
    return 0.08 * np.exp(np.append(0, steps.cumsum()))


#: The null's paths, the full model, and the restricted model with what it holds.
RESTRICTIONS = {
    "gamma = 1/2, as CIR": (cir, CKLS, CIR, {}),
    "sigma, kappa T = 5": (partial(vasicek, 0.2), Vasicek, Vasicek, {"sigma": 0.01}),
    "mu, kappa T = 5": (partial(vasicek, 0.2), Vasicek, Vasicek, {"mu": 0.08}),
    "mu, kappa T = 60": (partial(vasicek, 2.4), Vasicek, Vasicek, {"mu": 0.08}),
    "kappa, kappa T = 5": (partial(vasicek, 0.2), Vasicek, Vasicek, {"kappa": 0.2}),
    "kappa, kappa T = 60": (partial(vasicek, 2.4), Vasicek, Vasicek, {"kappa": 2.4}),
    "unit root": (partial(vasicek, 0), Vasicek, Vasicek, {"kappa": 0, "mu": 0}),
    "unit root, free drift": (partial(vasicek, 0), Vasicek, BrownianMotion, {}),
    "Dothan": (gbm, CKLS1992, CKLS1992, CKLS1992.restrictions["Dothan"]),
    "GBM": (gbm, CKLS1992, CKLS1992, CKLS1992.restrictions["GBM"]),
    "sigma, t(6) shocks": (partial(vasicek, 0.2, n=1200, df=6), Vasicek, Vasicek, {"sigma": 0.01}),
}


def restriction(paths, model, smaller, held, rng):
    path = paths(rng)
    full, null = model(path, dt=MONTH).fit(), smaller(path, dt=MONTH).fit(fixed=held)
    tests = {"default": full.compare_lr_test(null, rng=rng, **OPTIONS)}
    for method in ("chi2", "robust", "bootstrap"):
        is_done = method == tests["default"].method
        tests[method] = (
            tests["default"] if is_done else full.compare_lr_test(null, method, rng=rng, **OPTIONS)
        )
    return {name: test.pvalue <= 0.05 for name, test in tests.items()}


def no_noise(rng):
    path = vasicek(1.0, rng, n=120)
    noisy, plain = (Vasicek(path, dt=MONTH, noise=flag).fit() for flag in (True, False))
    default = noisy.compare_lr_test(plain, rng=rng, **OPTIONS | {"reps": 19})
    return {"default": default.pvalue <= 0.05, "chi2": default.statistic > 3.841}


def no_break(paths, model, rng):
    test = model(paths(rng), dt=MONTH).fit().test_break(rng, **OPTIONS | {"reps": 19})
    return {"test_break": test.pvalue <= 0.05}


def half_life(model, _, truth, dt, n, x0, rng):
    fit = model(draw(model, truth, dt, n, x0, 1, rng)[0], dt=dt).fit()
    # This is the row of derived("bootstrap"), without the cost of the others.
    row = {"half_life": quantities_of(fit._fit, {})["half_life"]}
    (simulated,) = ratio_ends(fit._fit, row, 0.05, 99, RunOptions(rng, 1, False))
    ends = {"wald": fit.derived().loc["half_life", ["lower", "upper"]], "bootstrap": simulated}
    return {name: low <= np.log(2) / truth[0] <= high for name, (low, high) in ends.items()}


def comparison(model, rival, truth, dt, n, x0, rng):
    (path,) = draw(model, truth, dt, n, x0, 1, rng)
    if path.min() <= 0:  # CIR cannot be fitted, and there is no test.
        return {}
    fits = model(path, dt=dt).fit(), rival(path, dt=dt).fit(approx="qml")
    tests = {
        name: fits[0].bootstrap_compare(fits[1], rng=rng, conditional=flag, **OPTIONS)
        for name, flag in {"default": True, "unconditional": False}.items()
    }
    return {name: test.pvalue <= 0.05 for name, test in tests.items()}


STUDIES = {
    **{f"ratio: {name}": partial(restriction, *case) for name, case in RESTRICTIONS.items()},
    "noise: none": no_noise,
    "break: Vasicek, kappa T = 5": partial(no_break, partial(vasicek, 0.2), Vasicek),
    "break: Vasicek, unit root": partial(no_break, partial(vasicek, 0), Vasicek),
    "break: CIR": partial(no_break, cir, CIR),
    **{f"compare: {name}": partial(comparison, *design) for name, design in DESIGNS.items()},
    **{f"half-life: {name}": partial(half_life, *design) for name, design in DESIGNS.items()},
}


def main(samples=1000, only=""):
    warnings.showwarning = lambda *_: None  # Samples of a null often trend, or end on a bound.
    for seed, (name, study) in enumerate(STUDIES.items()):
        if only in name:
            rng = np.random.default_rng(seed)
            shares = pd.DataFrame([study(rng) for _ in range(int(samples))]).astype(float).mean()
            print(f"{name}: {'; '.join(f'{k} {v:.1%}' for k, v in shares.items())}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
