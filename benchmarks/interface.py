"""Times the whole interface: ``python -m benchmarks.interface [rows ...]``.

It has no peers. It shows where time or memory grows faster than the data, and what compiling costs.
The equation is one that nothing was tuned for.
"""

import pickle
import sys
import warnings
from math import inf

import numpy as np
import pandas as pd

from benchmarks.measure import peak_bytes, seconds
from sdemodels import CIR, SDEModel, TwoFactorVasicek

DT = 1 / 252
STRATEGIES = ["euler", "kessler", "sn", "gamma", "shoji-ozaki", "qml", "ait-sahalia", "spectral"]


class Saturating(SDEModel):
    drift = "kappa * (mu - x) - 0.1 * log(x)"
    diffusion = "sigma * x / (1 + x)"
    parameters = {"kappa": (0, inf), "mu": (0, inf), "sigma": (0, inf)}


def works(rows):
    """Each piece of work, and the most rows at which it makes sense."""
    path = Saturating(dt=DT).simulate([2.2, 1.9, 0.8], rows, rng=0)
    dated = pd.Series(path, pd.date_range("1900-01-01", periods=rows, freq="h"), name="x")
    frame = dated.to_frame().assign(z=np.sin(np.arange(rows) / 40))
    for approx in STRATEGIES:
        most = 5000 if approx == "spectral" else inf
        yield f"fit, {approx}", lambda a=approx: Saturating(path, DT).fit(approx=a), most
    yield "fit, auto", lambda: Saturating(path, DT).fit(), inf
    yield "fit, auto, dated", lambda: Saturating(dated, DT).fit(), inf
    yield "fit, auto, formula", lambda: Saturating.from_formula("x ~ z", frame, DT).fit(), inf
    yield "fit, exact CIR", lambda: CIR(path, DT).fit(), inf
    yield "fit, hidden mean", lambda: TwoFactorVasicek(path, DT).fit(), 5000
    yield "fit_rolling, 100 rows", lambda: CIR(dated, DT).fit_rolling(100, progress=False), 5000

    fit = Saturating(dated, DT).fit()
    model, params, quiet = fit.model, fit.params, {"rng": 0, "progress": False}
    for name in ("loglike", "score", "score_obs", "hessian", "predict"):
        yield name, lambda name=name: getattr(model, name)(params), inf
    yield "summary", fit.summary, inf
    yield "pit", lambda: fit.pit, inf
    yield "simulate", lambda: fit.simulate(**quiet), inf
    yield "get_forecast(20)", lambda: fit.get_forecast(20).summary_frame(), inf
    yield "append, one row", lambda: fit.append([2.0]), inf
    yield "save and load", lambda: pickle.loads(pickle.dumps(fit)), inf
    yield "conf_int, profile", lambda: fit.conf_int(method="profile"), 5000
    yield "bootstrap(100)", lambda: fit.bootstrap(100, **quiet), 5000
    yield "test_specification, 100", lambda: fit.test_specification(reps=100, **quiet), 5000


def main(*sizes):
    warnings.simplefilter("ignore")
    sizes, table = list(map(int, sizes)) or [200, 5000, 1_000_000], {}
    for rows in sizes:
        for name, work, most in works(rows):
            cells = table.setdefault(name, {})
            if rows <= most:
                first = seconds(work)
                best = min(
                    first, *(seconds(work) for _ in range(3 if first < 0.5 else rows < 1e5)), inf
                )
                cells.setdefault("First call, s", f"{first:.2f}")
                cells[f"{rows:,} rows, ms"] = (
                    f"{1e3 * best:.3g}" if best < 1 else f"{1e3 * best:,.0f}"
                )
                if rows == sizes[-1] and first < 3:
                    cells["Peak bytes a row"] = f"{peak_bytes(work) / rows:,.0f}"
    frame = pd.DataFrame(table).T.fillna("")
    print("| Work |", " | ".join(frame.columns), "|\n|---" + "|--:" * frame.shape[1] + "|")
    for name, row in frame.iterrows():
        print(f"| {name} |", " | ".join(row), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
