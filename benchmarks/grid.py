"""The true likelihood with one uncertain state, beside arch's GARCH and against its budgets."""

import warnings
from collections.abc import Iterator
from functools import partial
from math import inf

import numpy as np
from arch import arch_model
from arch.data import sp500

from benchmarks.measure import peak_bytes, race, seconds
from benchmarks.table import size, within
from sdemodels import Heston, SDEModel

DAY = 1 / 252
#: These values of lam leave the log price without a trend, so that a long path stays finite.
CALM, INDEX_LIKE = [3, 0.1, 0.25, -0.8, 0.5 / 0.36, 0], [6, 0.035, 0.6, -0.7, 0.5 / 0.51, 0]


class Counts(SDEModel):
    drift = "kappa * (mu - x)"
    diffusion = "sigma"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "sigma": (0, inf)}
    observations = {"count": "Poisson(exp(x))"}


def heston_prices(n: int, params: list[float] = CALM, rng: int = 0) -> np.ndarray:
    return Heston(dt=DAY).simulate(params, n, x0=[100, params[1]], rng=rng)[:, 0].copy()


def heston_fit() -> Iterator[str]:
    def garch(prices: np.ndarray) -> object:
        return arch_model(100 * np.diff(np.log(prices)), p=1, o=1, q=1).fit(disp="off").std_err

    def heston(prices: np.ndarray, approx: str) -> object:
        return Heston(prices, dt=DAY, approx=approx).fit().bse

    index = sp500.load()["Adj Close"].to_numpy()[:5000]
    for name, prices in {"S&P 500": index, "simulated": heston_prices(5000)}.items():
        fits = (partial(heston, prices, approx) for approx in ("auto", "filter"))
        on_grid, filtered, peer = race(*fits, partial(garch, prices))
        work = f"Heston fit, 5,000 {name} prices"
        yield within(f"{work}, grid; arch's GJR-GARCH", on_grid, peer, at_most=15)
        yield within(f"{work}, filter; arch's GJR-GARCH", filtered, peer, at_most=10)


def counts_fit() -> Iterator[str]:
    counts = Counts(dt=1).simulate([0.3, 2, 0.4], 100, rng=0)
    (taken,) = race(lambda: Counts(counts, dt=1).fit().bse)
    yield within("Fit of 100 Poisson counts; the budget", taken, 0.02, at_most=1)


def heston_profiles(samples: int = 5) -> Iterator[str]:
    """Short samples differ widely, so this gives the median and the worst."""
    with warnings.catch_warnings(action="ignore"):
        prices = (heston_prices(200, INDEX_LIKE, rng) for rng in range(samples))
        fits = [Heston(some, dt=DAY).fit() for some in prices]
        times = [seconds(partial(fit.conf_int, method="profile")) for fit in fits]
    for name, taken in {"median": np.median(times), "worst": max(times)}.items():
        work = f"Profile intervals, Heston, 200 prices, {name} of {samples}; the budget"
        yield within(work, taken, 5, at_most=1)


def grid_scaling(few: int = 10_000, many: int = 100_000) -> Iterator[str]:
    def fit(prices: np.ndarray) -> object:
        return Heston(prices, dt=DAY).fit().bse

    long, short = (partial(fit, heston_prices(n)) for n in (many, few))
    times = race(long, short, rounds=1)
    work = f"Heston fit on the grid, a price of {many:,}; of {few:,}"
    yield within(work, times[0] / many, times[1] / few, at_most=1.5)
    work = f"Peak memory of that fit of {many:,} prices; the budget"
    yield within(work, peak_bytes(long), 500e6, at_most=1, show=size)


BENCHMARKS = [heston_fit, counts_fit, heston_profiles, grid_scaling]
