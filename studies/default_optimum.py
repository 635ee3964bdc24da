"""Does each default fit match SciPy's? Run ``python -m studies.default_optimum [paths]``.

SciPy's simplex climbs the same likelihood from the true parameters, which the fit is not given, and
from two points scattered around them.
"""

import sys
import warnings
from collections import Counter

import numpy as np
from scipy import optimize

from tests.cases import CATALOGUE, PROCESSES

DT, SIZES = 1 / 12, (30, 100, 500)
#: The default fit's own tolerance is 0.02.
SHORTFALL = 0.05


def simplex(results, path, truth, rng):
    def loss(factors):
        return -np.nan_to_num(results.model.loglike(truth * factors), nan=-1e300, neginf=-1e300)

    starts = np.exp(np.outer([0, 0.3, 0.3], np.ones(len(truth))) * rng.normal(size=(3, len(truth))))
    ends = [optimize.minimize(loss, start, method="Nelder-Mead") for start in starts]
    # A new model chooses its route afresh, so the false heights of a divergent series do not count.
    fresh = type(results.model)(path, dt=DT)
    higher = [end.x for end in ends if -end.fun > results.llf + SHORTFALL]
    return np.nanmax([-np.inf, *(fresh.loglike(truth * factors) for factors in higher)])


def main(count=20):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    for name in CATALOGUE:
        model, params, x0, *_ = PROCESSES[name]
        faults = Counter()
        for rows in SIZES:
            paths = model(dt=DT).simulate(params, rows, x0=x0, repetitions=int(count), rng=rng)
            for path in paths.T:
                results = model(path, dt=DT).fit()
                if not results.mle_retvals["converged"]:
                    faults[f"unconverged at {rows} rows"] += 1
                elif simplex(results, path, np.array(params), rng) > results.llf + SHORTFALL:
                    faults[f"short at {rows} rows"] += 1
        report = "; ".join(f"{n} {fault}" for fault, n in faults.items()) or "no faults"
        print(f"{model.__name__:19}{report}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
