"""What users ask of a fit: a table of restrictions, a break, and the values in gaps."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.data import DT
from benchmarks.measure import race
from benchmarks.table import under, within
from sdemodels import CIR, CKLS1992, Vasicek

#: Near the estimates for the Federal funds rate, at which two of the nulls often reach zero.
FEDERAL_FUNDS = 0.012, -0.1, 0.75, 1.45
OPTIONS = {"rng": 0, "progress": False}


def horse_race() -> Iterator[str]:
    rates = CKLS1992(dt=1 / 12).simulate(FEDERAL_FUNDS, 300, x0=0.04, rng=0)

    def table(method: str) -> None:
        CKLS1992(rates, dt=1 / 12).fit().test_restrictions(method=method, **OPTIONS)

    plain, simulated = race(partial(table, "chi2"), partial(table, "bootstrap"), rounds=2)
    work = "Nine models of 300 months, fitted and tested"
    yield under(f"{work} by chi-square", plain, seconds=0.05)
    yield under(f"{work} by 499 replicates of each null", simulated, seconds=10)


def breaks() -> Iterator[str]:
    rates = Vasicek(dt=DT).simulate([2.0, 1.9, 0.57], 1260, x0=3.0, rng=0)
    (time,) = race(partial(Vasicek(rates, dt=DT).fit().test_break, **OPTIONS), rounds=2)
    yield under("`test_break`, Vasicek, 1,260 rows, 499 replicates", time, seconds=2)


def gaps() -> Iterator[str]:
    path = CIR(dt=DT).simulate([2.0, 2.0, 0.4], 50_000, x0=2.0, rng=0)
    path[5::10] = np.nan
    series = pd.Series(path, pd.bdate_range("1900-01-01", periods=len(path)))
    for model in (Vasicek, CIR):
        times = race(*(model(series[:n]).fit().interpolate for n in (50_000, 5000)), rounds=2)
        work = f"`interpolate`, {model.__name__}, every tenth of 50,000 rows; of 5,000"
        yield within(work, *times, at_most=12)


BENCHMARKS = [horse_race, breaks, gaps]
