"""Batches of fits, covariates, and a second core."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import sdemodels
from benchmarks import pymle_peer
from benchmarks.data import DT, PARAMS, cir_path, daily_rates
from benchmarks.measure import Work, race
from benchmarks.table import faster, within

#: pymle fits this many of a batch, and its time is scaled up to the whole.
FEW = 5


def against_pymle(work: str, ours: Work, model: str, density: str, paths: np.ndarray) -> str:
    few = paths[:: len(paths) // FEW][:FEW]
    batch, loop = race(
        ours, lambda: [pymle_peer.fit(model, density, path, DT) for path in few], rounds=3
    )
    return faster(f"{work}; a loop over pymle", batch, loop * len(paths) / FEW, at_least=1000)


def rolling(days: int = 18_053, window: int = 500) -> Iterator[str]:
    rates = daily_rates(days)
    windows = np.lib.stride_tricks.sliding_window_view(rates.to_numpy(), window)
    ours = partial(sdemodels.Vasicek(rates).fit_rolling, window, progress=False)
    work = f"Vasicek, all {len(windows):,} windows of {window} days"
    yield against_pymle(work, ours, "Vasicek", "exact", windows)


def columns(count: int = 1000, days: int = 1260) -> Iterator[str]:
    paths = cir_path(count * days).reshape(count, days)
    frame = pd.DataFrame(paths.T, daily_rates(days).index)
    ours = partial(sdemodels.CIR.fit_each, frame, approx="kessler", progress=False)
    work = f"CIR, kessler, {count:,} columns of {days:,} points"
    yield against_pymle(work, ours, "CIR", "kessler", paths)


def covariates() -> Iterator[str]:
    data = daily_rates().to_frame()
    data[["a", "b", "c"]] = np.random.default_rng(2).normal(size=(len(data), 3))
    for model, approx in [(sdemodels.Vasicek, "exact"), (sdemodels.CIR, "kessler")]:
        # Both models are built beforehand, which leaves out patsy's time.
        pair = model.from_formula("rate ~ a + b + c", data), model(data["rate"])
        times = race(*(lambda m=m, approx=approx: m.fit(approx=approx).bse for m in pair))
        work = f"{model.__name__}, {approx}, three covariates; none"
        yield within(work, *times, at_most=5)


def two_cores() -> Iterator[str]:
    results = sdemodels.CIR(daily_rates()).fit(approx="kessler")
    long = sdemodels.CIR(daily_rates(18_053), approx="kessler")
    study = partial(sdemodels.CIR(dt=DT).monte_carlo, PARAMS, 1260, approx="kessler")
    runs = {
        "`bootstrap`, 5,000 replicates": partial(results.bootstrap, 5000, rng=0),
        "`monte_carlo`, 5,000 replicates": partial(study, reps=5000, rng=0),
        "`fit_rolling`, CIR, windows of 1,260 days": partial(long.fit_rolling, 1260),
    }
    for work, run in runs.items():
        with warnings.catch_warnings(action="ignore", category=sdemodels.ConvergenceWarning):
            times = race(*(partial(run, n_jobs=n, progress=False) for n in (2, 1)), rounds=3)
        yield faster(f"{work}, two cores; one", *times, at_least=1.7)


BENCHMARKS = [rolling, columns, covariates, two_cores]
