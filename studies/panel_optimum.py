"""How often a panel's default fit misses the highest maximum that many other starts find.

    python -m studies.panel_optimum YIELDS.csv FIRST LAST [shared]

The file has dates, and yields in per cent in columns such as m3, for three months. Each seed draws
a model, some maturities and a window. Rival climbs begin from other shapes of the loadings, with
random noises.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd

from sdemodels import AFNS, CIRCurve, DynamicNelsonSiegel, VasicekCurve
from sdemodels.estimation.panel_search import PanelSearch
from sdemodels.estimation.starts.minimum_distance import MinimumDistance

MODELS = [
    *(partial(VasicekCurve, factors=count) for count in (1, 2, 3)),
    *(partial(CIRCurve, factors=count) for count in (1, 2)),
    AFNS,
    DynamicNelsonSiegel,
]
RIVALS = 16


def best_rival(results, rng):
    fit = results._fit
    plan, path, timing = fit.plan, fit.data.path, fit.data.timing
    search = PanelSearch(plan.routes[0].climber, path, timing)
    distance = MinimumDistance(plan.spec, plan.region, path, timing)
    shapes, heights = distance.shapes().places, []
    for _ in range(RIVALS):
        point = distance.solve(shapes[rng.integers(len(shapes))])
        if len(search.noises) > 1:
            point[rng.choice(search.noises, len(plan.spec.states), replace=False)] *= 1e-4
        heights.append(search.climb(point, 0.01).llf[0])
    return np.nanmax(heights)


def draw(yields, seed, rng, noise=None):
    rows = rng.integers(60, 240)
    begin = rng.integers(len(yields) - rows)
    columns = np.sort(rng.choice(yields.shape[1], rng.integers(5, 13), replace=False))
    panel = yields.iloc[begin : begin + rows, columns]
    years = [int(name[1:]) / 12 for name in panel]
    return MODELS[seed % len(MODELS)](panel, maturities=years, noise=noise)


def main(file, first, last, noise=None):
    yields, misses = pd.read_csv(file, index_col=0, parse_dates=True), 0
    for seed in range(first, last):
        rng = np.random.default_rng(seed)
        began = time.process_time()
        results = draw(yields, seed, rng, noise).fit()
        seconds = time.process_time() - began
        gap = best_rival(results, rng) - results.llf
        misses += gap > 0.05
        if gap > 0.05 or not results.mle_retvals["converged"]:
            converged = results.mle_retvals["converged"]
            print(
                f"{seed} {type(results.model).__name__}: {gap=:.2f}, {converged=}, {seconds:.2f} s"
            )
    print(f"{misses} of {last - first} fits are over 0.05 below a rival.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1], *map(int, sys.argv[2:4]), *sys.argv[4:])
