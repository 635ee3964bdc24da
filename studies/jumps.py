"""Studies of fits with jumps. Run ``python -m studies.jumps windows|evidence|size [COUNT]``.

``windows`` fits every five years of two rounded series from ``SDEMODELS_DATA``, and tries random
starts too. ``evidence`` counts how often data without jumps are said to show none.
``size`` counts how often ``bootstrap_compare`` rejects the true model without jumps.
"""

import os
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from sdemodels import GBM, Kou, Merton, SDEResults, Vasicek, VasicekJumps
from sdemodels.estimation.jump_floor import Floor

DAY = 1 / 252
PAIRS = (
    (GBM, Merton, [0.08, 0.2], 100.0),
    (Vasicek, VasicekJumps, [3.0, 2.0, 0.5], 2.0),
    (GBM, Kou, [0.08, 0.2], 100.0),
)


def notes(results: SDEResults) -> str:
    return " ".join(results._fit.estimate.notes)


def windows(starts: int = 12) -> None:
    rng, counts, nearest = np.random.default_rng(0), Counter(), np.inf
    for name in ("dtb3_1954_2026", "bund2y_2014_2026"):
        file = Path(os.environ["SDEMODELS_DATA"]) / f"{name}.csv"
        series = pd.read_csv(file, index_col=0, parse_dates=True).iloc[:, 0].dropna()
        for year in range(series.index[0].year, series.index[-1].year - 3):
            values = series[str(year) : str(year + 4)].to_numpy()
            model = VasicekJumps(values, dt=DAY)
            results, data = model.fit(), model._data
            floor = Floor.of(model.spec, data.path, data.timing).deviation
            height, sd = results.params[2] * DAY**0.5 / floor, np.diff(values).std()
            verdict = "a maximum" if results.mle_retvals["converged"] else "failed"
            verdict = "rounding" if "rounding" in notes(results) else verdict
            for _ in range(starts):
                count, share = np.exp(rng.uniform([-4, -2.5], [0.7, 0]))
                start = [1, values.mean(), share * sd / DAY**0.5, count / DAY, 0, sd / count**0.5]
                other = model.fit(start)
                is_new = other.llf > results.llf + 0.01 or verdict != "a maximum"
                if other.mle_retvals["converged"] and is_new:
                    verdict = f"missed a maximum at {other.params.round(4)}"
            counts[verdict.split(" at ")[0]] += 1
            nearest = min(nearest, height) if verdict == "a maximum" else nearest
            zeros = np.mean(np.diff(values) == 0)
            print(f"{name} {year}: {zeros:.0%} zeros, {height:.2f} times the floor: {verdict}")
    print(f"{dict(counts)}. The lowest maximum is {nearest:.2f} times the floor.")


def evidence(samples: int = 200) -> None:
    for plain, jumping, params, x0 in PAIRS:
        for rows in (250, 2500):
            paths = plain(dt=DAY).simulate(params, rows, x0=x0, repetitions=samples, rng=0)
            fits = [jumping(path.copy(), dt=DAY).fit() for path in paths.T]
            said = sum("no evidence of jumps" in notes(fit) for fit in fits)
            failed = sum(not fit.mle_retvals["converged"] for fit in fits)
            print(f"{jumping.__name__}, {rows} rows: {said} of {samples} say so, {failed} failed")


def size(samples: int = 2000) -> None:
    """Pool one replicate from each sample for the critical value, which is far quicker."""
    for plain, jumping, params, x0 in PAIRS[:2]:
        paths = plain(dt=DAY).simulate(params, 250, x0=x0, repetitions=samples, rng=1)
        observed, simulated = [], []
        for seed, path in enumerate(paths.T):
            null, rival = (model(path.copy(), dt=DAY).fit() for model in (plain, jumping))
            test = null.bootstrap_compare(rival, reps=1, rng=seed, n_jobs=1, progress=False).forward
            observed.append(test.observed)
            simulated.extend(test.simulated)
        share = np.mean(observed > np.nanquantile(simulated, 0.95))
        print(f"At 5%, {plain.__name__} is rejected in {share:.1%} of {samples}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"windows": windows, "evidence": evidence, "size": size}[sys.argv[1]](*map(int, sys.argv[2:]))
