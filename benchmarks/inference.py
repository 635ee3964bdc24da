"""What takes hundreds of refits, against one fit by pymle of the same model and density."""

from collections.abc import Iterator
from functools import partial

import sdemodels
from benchmarks import pymle_peer
from benchmarks.data import DT
from benchmarks.measure import race
from benchmarks.speed import PATH, RATES
from benchmarks.table import within

OPTIONS = {"rng": 0, "progress": False}


def short_samples() -> Iterator[str]:
    for model in [sdemodels.Vasicek, sdemodels.CIR]:
        name, results = model.__name__, model(RATES, dt=DT).fit(approx="exact")
        corrected, intervals, pymle = race(
            partial(results.bias_corrected, **OPTIONS),
            partial(results.conf_int, method="bootstrap", **OPTIONS),
            partial(pymle_peer.fit, name, "exact", PATH, DT),
            rounds=2,
        )
        setting = f"{name}, 1,260 dates, exact; a pymle fit"
        yield within(f"`bias_corrected`, {setting}", corrected, pymle, at_most=5)
        yield within(f"Bootstrap intervals, {setting}", intervals, pymle, at_most=30)


def comparison() -> Iterator[str]:
    models = sdemodels.Vasicek, sdemodels.CIR, sdemodels.GBM
    fits = [model(RATES, dt=DT).fit(approx="exact") for model in models]
    times = race(
        partial(sdemodels.compare, fits, reps=500, **OPTIONS),
        partial(pymle_peer.fit, "CIR", "exact", PATH, DT),
        rounds=2,
    )
    work = "`compare` of Vasicek, CIR and GBM, 500 replicates, exact; a pymle fit of CIR"
    yield within(work, *times, at_most=50)


BENCHMARKS = [short_samples, comparison]
