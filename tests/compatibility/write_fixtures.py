"""Save results of every kind, and what each gives when it is loaded again.

Run it once, at a release: ``python -m tests.compatibility.write_fixtures FOLDER``. The folder must
be new, since the files are only worth something if the release itself wrote them. All the data are
simulated.
"""

import sys
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np

from sdemodels import CIR, CKLS, GBM, Heston, Kessler, SDEResults, TwoFactorVasicek, Vasicek
from studies import release_cases as data
from studies.release_figures import SEEDED, estimates, labels, read, states
from studies.release_record import evaluate, write

ROWS = 72


def fits():
    rates, frame, factors = data.rates(ROWS), data.covariates(ROWS), data.factors(ROWS)
    later, steps = data.rates(30, seed=7), data.UNEVEN[: ROWS - 1]
    linked = Vasicek.from_formula("y ~ standardize(z)", frame, formulas={"sigma": "C(era)"})
    slim, slim_formula = CIR(rates).fit(), linked.fit()
    slim.remove_data()
    slim_formula.remove_data()
    return {
        "array": CIR(rates.to_numpy(), dt=data.MONTH).fit(),
        "dated": Vasicek(rates).fit(cov_type="HAC", cov_kwds={"maxlags": 3}),
        "trading_days": GBM(data.prices()[:ROWS].tz_localize("Australia/Sydney")).fit(),
        "gaps": CIR(data.holed(rates)).fit(),
        "irregular_steps": CIR(data.root_path(rows=ROWS, dt=steps), dt=steps).fit(),
        "irregular_dates": Vasicek(data.scattered(ROWS)).fit(),
        "fixed": CIR(rates).fit(fixed={"mu": 5.0}, cov_type="opg"),
        "formula": linked.fit(),
        "groups": data.pooled(CIR, 40).fit(),
        "noise": Vasicek(data.noisy(ROWS), noise=True).fit(),
        "hidden_kalman": TwoFactorVasicek(data.factors()["r"]).fit(),
        "not_converged": TwoFactorVasicek(factors["r"]).fit(),
        "hidden_heston": Heston(data.stock(250)["price"]).fit(),
        "two_states": Heston(data.stock(ROWS)).fit(fixed={"r": None}),
        "missing_entries": TwoFactorVasicek(data.holed(factors, 1)).fit(),
        "bias_corrected": Vasicek(rates).fit().bias_corrected(reps=50, **SEEDED),
        "appended": CIR(rates[:60]).fit().append(rates[60:]),
        "applied": CIR(rates).fit().apply(later),
        "without_data": slim,
        "formula_without_data": slim_formula,
        "time_in_months": data.Seasonal(data.seasons(ROWS), dt=1).fit(),
        "own_model": data.SineVolatility(rates).fit(),
        "own_strategy": CIR(rates).fit(approx=data.StudentT4()),
        "own_strategy_with_moments": CIR(rates).fit(approx=data.StudentT4WithMoments()),
        "strategy_options": CIR(rates).fit(approx=Kessler(order=3)),
        "expansion": CKLS(data.rates()).fit(),
        "spectral": CIR(rates).fit(approx="spectral"),
    }


def quantities(name, results):
    """Loading moves no estimate, so all but the refits count as being at given parameters."""
    exog = data.FUTURE if name.startswith("formula") else None
    ahead = cache(lambda: results.get_forecast(4, exog, repetitions=400, rng=0))
    yield from estimates("given.", lambda: results)
    yield from read("", lambda: results, "cov_type", "nobs")
    yield "approx", lambda: results.approx.name
    yield "model.labels", lambda: f"{type(results.model).__name__} {sorted(results.fixed_params)}"
    yield "summary", lambda: str(results.summary())
    yield "given.cov_params", lambda: np.diag(results.cov_params(), 1)
    yield from read("given.", lambda: results, "llf_obs", "resid", "std_resid", "pit")
    yield "labels", lambda: labels(results.resid)
    yield from read("given.forecast.", ahead, "predicted_mean", "se_mean")
    yield "forecast.labels", lambda: labels(ahead().predicted_mean)
    yield "given.path", lambda: results.simulate(**SEEDED)
    yield "given.path.end", lambda: results.simulate(4, anchor="end", exog=exog, **SEEDED)
    # Refits of a hidden factor can end on a ridge, where rounding decides the estimates.
    if name not in ("hidden_kalman", "not_converged"):
        refits = partial(results.bootstrap, 4, **SEEDED)
        yield from read("bootstrap.", refits, "params", "bse", "failed")
    if name.startswith(("noise", "hidden", "missing")):
        yield from states("given.", lambda: results)


def figures(path):
    return evaluate(quantities(path.stem, SDEResults.load(path)))


def main(folder):
    folder.mkdir(parents=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The samples are short, and the notes keep what is said.
        for name, results in fits().items():
            results.save(folder / f"{name}.pickle")
    saved = sorted(folder.glob("*.pickle"))
    write(folder / "figures.json", {path.stem: figures(path) for path in saved})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
