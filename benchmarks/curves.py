"""Panels of yields and futures, beside the `MLEModel` that a statsmodels user would write.

The real panels are read from the folder in SDEMODELS_DATA. Without it, those rows are left out.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from math import inf
from pathlib import Path

import numpy as np
import pandas as pd

import sdemodels
from benchmarks import curves_peer
from benchmarks.measure import race, seconds
from benchmarks.table import faster, within

AFNS_PARAMS = [0.2, 0.6, 1.5, 5.0, -1.5, 0.0, 0.8, 1.8, 2.5, 0.7]
FIRST_FIT = """
import numpy as np
from sdemodels import AFNS

rng, years = np.random.default_rng(0), np.array([0.25, 0.5, 1, 2, 3, 5, 7, 10])
level, slope, bend = rng.normal(0, 0.2, (3, 300, 1)).cumsum(axis=1)
loading = -np.expm1(-0.7 * years) / (0.7 * years)
yields = 5 + level + slope * loading + bend * (loading - np.exp(-0.7 * years))
AFNS(yields + rng.normal(0, 0.05, yields.shape), dt=1 / 12, maturities=years).fit().bse
"""


def real_panels() -> Iterator[str]:
    """The peer has textbook starts, and repeats BFGS until it gains no more."""
    if not (folder := os.environ.get("SDEMODELS_DATA")):
        return
    yields, prices = (
        pd.read_csv(Path(folder) / name, index_col=0, parse_dates=True)
        for name in ("yields_fama_bliss_monthly.csv", "oil_futures_stitched_weekly.csv")
    )
    stationary = {"initial": "stationary", "units": "percent"}
    for model, options, peer, panel, target in [
        (sdemodels.DynamicNelsonSiegel, stationary, curves_peer.NelsonSiegel, yields, 30),
        (sdemodels.AFNS, stationary, curves_peer.ArbitrageFree, yields, 30),
        (sdemodels.VasicekCurve, stationary | {"factors": 3}, curves_peer.Vasicek, yields, 30),
        (sdemodels.SchwartzSmith, {}, curves_peer.SchwartzSmith, prices.drop(columns="spot"), 10),
    ]:
        years = np.array([int(name[1:]) / 12 for name in panel])
        ours = partial(fit, model, panel, maturities=years, **options)
        theirs = partial(curves_peer.fit, peer, panel.to_numpy(), years)
        np.testing.assert_allclose(theirs(), ours(), atol=0.05)
        work = f"{model.__name__} fit, {len(panel)} rows by {len(years)}; `MLEModel`"
        yield faster(work, *race(ours, theirs, rounds=2), at_least=target)


def fit(model: type, panel: object, **options: object) -> float:
    with warnings.catch_warnings(action="ignore", category=sdemodels.EstimationWarning):
        results = model(panel, **options).fit()
    assert results.mle_retvals["converged"]
    assert np.nanmax(results.bse) < inf
    return results.llf


def simulated(rows: int, columns: int) -> tuple[sdemodels.AFNS, np.ndarray]:
    years, params = np.linspace(0.25, 30, columns), np.array([*AFNS_PARAMS, *[0.05] * columns])
    options = {"dt": 1 / 252, "maturities": years, "units": "percent"}
    return sdemodels.AFNS(
        sdemodels.AFNS(**options).simulate(params, rows, rng=0), **options
    ), params


def panel_scaling() -> Iterator[str]:
    def both(model: sdemodels.AFNS, params: np.ndarray) -> tuple:
        return model.loglike(params), model.score(params)

    large, short, narrow = simulated(10_000, 100), simulated(1000, 100), simulated(10_000, 10)
    times = race(*(partial(both, *case) for case in (large, short, narrow)))
    work = "AFNS `loglike` and `score`, an entry of 10,000 rows by 100"
    yield within(f"{work}; of 1,000 by 100", times[0] / 1e6, times[1] / 1e5, at_most=1.5)
    yield within(f"{work}; of 10,000 by 10", times[0] / 1e6, times[2] / 1e5, at_most=1.5)
    for model, params in simulated(348, 17), large:
        times = race(partial(model.score, params), partial(model.loglike, params))
        yield within(f"AFNS `score`, {len(params)} parameters; `loglike`", *times, at_most=4)


class TenStates(sdemodels.SDEModel):
    """A chain, in which each state reverts to the one before it."""

    states = tuple(f"x{i}" for i in range(10))
    drift = ("k0 * (mu - x0)", *(f"k{i} * (x{i - 1} - x{i})" for i in range(1, 10)))
    diffusion = tuple(tuple(f"s{i}" if i == j else "0" for j in range(10)) for i in range(10))
    parameters = {f"{name}{i}": (0, inf) for name in "ks" for i in range(10)} | {"mu": (-inf, inf)}


def ten_states() -> Iterator[str]:
    params = [*np.linspace(1, 4, 10), *np.linspace(0.5, 1, 10), 2.0]
    path = TenStates(dt=1 / 12).simulate(params, 1000, rng=0)
    blurred = path + np.random.default_rng(1).normal(0, 0.1, path.shape)
    for seen, data, noise in ("exactly", path, None), ("with noise", blurred, True):
        (taken,) = race(partial(fit, TenStates, data, dt=1 / 12, noise=noise), rounds=2)
        yield within(
            f"Fit of ten linear states {seen}, 1,000 rows; the budget", taken, 2, at_most=1
        )


def panel_compile() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as cache:
        command, env = [sys.executable, "-c", FIRST_FIT], os.environ | {"SDEMODELS_CACHE": cache}
        taken = seconds(partial(subprocess.run, command, env=env, check=True))
    yield within("New process to a fit of AFNS, empty cache; the budget", taken, 15, at_most=1)


BENCHMARKS = [real_panels, panel_scaling, ten_states, panel_compile]
