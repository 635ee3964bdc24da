"""The seeded cases of ``studies.release_record``. NumPy draws their data, and never the package.

A recorded case must stay as it is. To cover something else, add a case with a new name.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy

import sdemodels as sde
from sdemodels import CIR, CKLS, GBM, Heston, TwoFactorVasicek, Vasicek

MONTH, DAY = 1 / 12, 1 / 252
RATE, POWER = (0.8, 5.0, 0.5), (0.8, 5.0, 0.3, 0.8)
SEASONS, FACTORS = (2.0, 5.0, 0.8, 0.5), (2.0, 0.3, 5.0, 0.8, 0.6)
STOCK, TOUCHING = (3.0, 0.1, 0.25, -0.8, 4.0, 0.0), (0.5, 0.04, 0.3)
COUPLED = (-0.7, 0.3, 0.4, -0.8, 2.0, 2.5)
UNEVEN = np.random.default_rng(0).uniform(0.02, 0.2, 239)
FUTURE = {"z": [0.5, 0.0, -0.5, 1.0], "era": ["late", "early", "late", "late"]}


class Seasonal(sde.SDEModel):
    drift = "kappa * (mu + a * sin(2 * pi * t) - x)"
    diffusion = "sigma"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "a": (-inf, inf), "sigma": (0, inf)}


class SeasonalRoot(Seasonal):
    diffusion = "sigma * sqrt(x)"


class SineVolatility(sde.SDEModel):
    drift = "kappa * (mu - x)"
    diffusion = "1 + a / 2 * sin(x)"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "a": (0, inf)}


class Position(sde.SDEModel):
    states = ("position", "velocity")
    drift = ("velocity", "kappa * (mu - velocity)")
    diffusion = (("0",), ("sigma",))
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "sigma": (0, inf)}


class StudentT4(sde.TransitionApprox):
    def logpdf(self, sde, x, y, dt):
        variance = sde.diffusion**2 * dt
        z2 = (y - x - sde.drift * dt) ** 2 / variance
        return sympy.log(9 / (32 * variance)) / 2 - 5 * sympy.log(1 + z2 / 2) / 2


class StudentT4WithMoments(StudentT4):
    def moments(self, sde, x, dt):
        return x + sde.drift * dt, sde.diffusion**2 * dt


class Case(NamedTuple):
    """A way to build a model, the given parameters, the options of its fit, and what else to do."""

    model: Callable
    params: tuple
    options: dict = {}
    extras: tuple = ()
    exog: dict | None = None
    path_rows: int = 30


def root_path(params=RATE, rows=240, dt=MONTH, seed=1):
    """A CIR path from its exact law, which starts below its mean."""
    rng, (kappa, mu, sigma) = np.random.default_rng(seed), params
    path = [0.8 * mu]
    for step in np.broadcast_to(dt, rows - 1):
        scale = -(sigma**2) * np.expm1(-kappa * step) / (4 * kappa)
        centre = path[-1] * np.exp(-kappa * step) / scale
        path.append(scale * rng.noncentral_chisquare(4 * kappa * mu / sigma**2, centre))
    return np.array(path)


def fine_path(drift, diffusion, x0, rows=240, dt=MONTH, seed=2):
    """A path from eight Euler steps a row. Several states take a matrix as their diffusion."""
    rng, step = np.random.default_rng(seed), dt / 8
    path = [np.array(x0, dtype=float)]
    for shock in rng.normal(0, step**0.5, (8 * (rows - 1), *np.shape(x0))):
        x = path[-1]
        path.append(x + np.multiply(drift(x), step) + np.dot(diffusion(x), shock))
    return np.array(path[::8])


def dated(values, freq="MS"):
    return pd.Series(values, pd.date_range("2000-01-03", periods=len(values), freq=freq), name="y")


def rates(rows=240, seed=1):
    return dated(root_path(rows=rows, seed=seed))


def holed(data, column=None):
    """The data without a stretch of rows and a few single ones, or without those of one column."""
    data = data.copy()
    rows = [10, 11, 12, 25, 40]
    data.iloc[rows if column is None else (rows, column)] = np.nan
    return data


def scattered(rows=240):
    """A series on irregular dates."""
    days = np.cumsum([0, *np.ceil(UNEVEN[: rows - 1] * 365)])
    index = pd.Timestamp("2000-01-01") + pd.to_timedelta(days, "D")
    return pd.Series(root_path(rows=rows, dt=np.diff(days) / 365.25), index, name="y")


def noisy(rows=240):
    return rates(rows) + np.random.default_rng(3).normal(0, 0.25, rows)


def seasons(rows=240):
    return rates(rows) + 0.3 * np.sin(np.arange(rows) * np.pi / 6 - 1)


def covariates(rows=240):
    frame = rates(rows).to_frame().assign(z=np.sin(np.arange(rows) / 9))
    frame["era"] = np.where(np.arange(rows) < rows // 2, "early", "late")
    return frame.assign(y=frame["y"] + frame["z"] / 2)


def panel(rows=80):
    return pd.DataFrame({name: rates(rows, seed) for seed, name in enumerate("abc")})


def pooled(kind, rows=80, **options):
    long = panel(rows).melt(ignore_index=False)
    return kind(long["value"], groups=long["variable"], **options)


def factors(rows=240):
    drift, loadings = lambda x: [2 * (x[1] - x[0]), 0.3 * (5 - x[1])], np.diag([0.8, 0.6])
    path = fine_path(drift, lambda x: loadings, [5, 5], rows, 0.25)
    return pd.DataFrame(path, pd.period_range("1960Q1", periods=rows, freq="Q"), ["r", "m"])


def stock(rows=500):
    """Weekly prices and variances of Heston's model."""
    path = fine_path(
        lambda x: [0.94 * x[1], 3 * (0.1 - x[1])],
        lambda x: x[1] ** 0.5 * np.array([[-0.8, 0.6], [0.25, 0]]),
        [np.log(100), 0.1],
        rows,
        1 / 52,
    )
    index = pd.date_range("2000-01-07", periods=rows, freq="W-FRI")
    return pd.DataFrame({"price": np.exp(path[:, 0]), "variance": path[:, 1]}, index)


def feller(rows=240, dt=MONTH):
    slope = np.array([[-0.7, 0.3], [0.4, -0.8]])
    return fine_path(
        lambda x: slope @ x + [2.0, 2.5], lambda x: np.diag(abs(x) ** 0.5), [5, 5], rows, dt
    )


def of(kind, data, params, extras=(), given=None, **options):
    """The case of a model of ``data()``. The model takes ``given``, and its fit ``options``."""
    return Case(lambda: kind(data(), **given or {}), params, options, extras)


def drawn(kind, params, x0, drift, diffusion, extras=()):
    data = partial(fine_path, drift, diffusion, x0)
    return of(kind, data, params, extras, {"dt": MONTH})


def formula(kind, text, params, **options):
    return Case(lambda: kind.from_formula(text, covariates(), **options), params, exog=FUTURE)


def reverting(x):
    return 0.8 * (5 - x)


def prices():
    return dated(fine_path(lambda x: 0.1 * x, lambda x: 0.2 * x, 4, 500, DAY), "B")


PATHS, EXACT = ("schemes",), ("schemes", "exact_scheme")
REFITS = ("bootstrap", "profile", "bias_corrected", "specification", "rolling", "new_data")
EVERYTHING = (*EXACT, *REFITS, "comparison", "monte_carlo", "each", "tests", "calibrated")
MONTHLY, NOISE = {"dt": MONTH}, {"noise": True}
#: The default of release 0.1, where one hidden state now has the grid.
FILTERED = {"approx": sde.QuadratureFilter(7)}

CATALOGUE = {
    "Vasicek": of(Vasicek, rates, RATE, EVERYTHING),
    "CIR": of(CIR, rates, RATE, EVERYTHING),
    "CKLS": of(CKLS, rates, POWER, (*PATHS, "bootstrap", "new_data", "tests")),
    "BrennanSchwartz": of(sde.BrennanSchwartz, rates, (0.8, 5, 0.2)),
    "BlackKarasinski": of(sde.BlackKarasinski, rates, (0.8, 1.5, 0.2), EXACT),
    "ThreeHalves": of(sde.ThreeHalves, rates, (0.2, 5, 0.1), EXACT),
    "AitSahaliaRate": of(sde.AitSahaliaRate, rates, (2, -1, 0.9, -0.16, 0.2, 1.1)),
    "BrownianMotion": of(sde.BrownianMotion, prices, (0.3, 0.7)),
    "GBM": of(GBM, prices, (0.1, 0.2), (*EXACT, "bootstrap")),
    "CEV": of(sde.CEV, prices, (0.1, 0.25, 0.8), EXACT),
    "OrnsteinUhlenbeck": of(sde.OrnsteinUhlenbeck, lambda: rates() - 5, (0.8, 1.1)),
    "RadialOU": of(sde.RadialOU, lambda: rates() ** 0.5, (2, 0.4, 0.25)),
    "Hyperbolic": of(sde.Hyperbolic, lambda: rates() - 5, (1.2, 1.1)),
    "DoubleWell": drawn(
        sde.DoubleWell, (0.8, 0.5, 0.6), 0.7, lambda x: 0.8 * x - x**3 / 2, lambda x: 0.6, PATHS
    ),
    "Logistic": of(sde.Logistic, rates, (0.8, 5, 0.2)),
    "Jacobi": of(sde.Jacobi, lambda: rates() / 12, (0.8, 0.4, 0.2), PATHS),
    "Pearson": drawn(
        sde.Pearson,
        (0.8, 5, 0.6, 0.5, 4.5),
        4,
        reverting,
        lambda x: 0.6 * (1 + 0.5 * (x - 4.5) ** 2) ** 0.5,
    ),
    "BivariateFeller": of(
        sde.BivariateFeller, partial(feller, 500, 0.25), COUPLED, PATHS, {"dt": 0.25}
    ),
    "Heston": of(Heston, stock, STOCK, (*PATHS, "bootstrap")),
    "LogVariance": of(
        sde.LogVariance,
        lambda: stock().assign(h=lambda frame: np.log(frame["variance"]))[["price", "h"]],
        (3, -2.3, 0.8, -0.8, 0.1),
    ),
    "TwoFactorVasicek": of(TwoFactorVasicek, factors, FACTORS, EXACT),
}

NAMES = ("euler", "shoji-ozaki", "kessler", "sn", "gamma", "qml", "ait-sahalia", "spectral")
STRATEGIES = {
    **{f"CIR-{name}": of(CIR, rates, RATE, approx=name) for name in NAMES},
    **{f"CKLS-{name}": of(CKLS, rates, POWER, approx=name) for name in NAMES},
    **{f"Vasicek-{name}": of(Vasicek, rates, RATE, approx=name) for name in NAMES[:6:2]},
    "CIR-kessler3": of(CIR, rates, RATE, ("error",), approx=sde.Kessler(order=3)),
    "Heston-euler": of(Heston, stock, STOCK, approx="euler"),
    "own-model": drawn(SineVolatility, (0.8, 5, 0.7), 4, reverting, lambda x: 1 + 0.35 * np.sin(x)),
    "own-strategy": of(CIR, rates, RATE, ("bootstrap",), approx=StudentT4()),
    "own-moments": of(CIR, rates, RATE, approx=StudentT4WithMoments()),
}

uneven = partial(root_path, dt=UNEVEN)
touching = partial(root_path, TOUCHING, 300)
coarse = partial(root_path, (2, 1, 0.5), 200, 0.5)
DATA = {
    "array": of(CIR, root_path, RATE, ("new_data",), MONTHLY),
    "steps-CIR": of(CIR, uneven, RATE, ("bootstrap",), {"dt": UNEVEN}),
    "steps-CKLS": of(CKLS, uneven, POWER, (), {"dt": UNEVEN}),
    "irregular-dates": of(Vasicek, scattered, RATE, ("rolling",)),
    "gaps-dated": of(CIR, lambda: holed(rates()), RATE, ("bootstrap",)),
    "gaps-undated": of(Vasicek, lambda: holed(rates()).to_numpy(), RATE, (), MONTHLY),
    "groups": Case(lambda: pooled(CIR), RATE, extras=("bootstrap",), path_rows=240),
    "groups-noise": Case(lambda: pooled(Vasicek, noise=True), (*RATE, 0.1), path_rows=240),
    "formula": formula(Vasicek, "y ~ z", (0.8, 5, 0.5, 1.1))._replace(extras=("bootstrap",)),
    "formula-CIR": formula(CIR, "y ~ z", (0.8, 5, 0.5, 0.5)),
    "formula-link": formula(
        Vasicek, "y ~ z", (0.8, 5, 0.5, 0.1, -0.1), formulas={"sigma": "C(era)"}
    ),
    "noise-Vasicek": of(Vasicek, noisy, (0.8, 5, 1.1, 0.25), ("bootstrap",), NOISE),
    "noise-CIR": of(CIR, noisy, (*RATE, 0.25), (), NOISE | FILTERED),
    "hidden-Kalman": of(TwoFactorVasicek, lambda: factors()["r"], FACTORS, ("new_data",)),
    "hidden-diffuse": of(Position, lambda: rates().cumsum() * MONTH, (0.8, 5, 1.1)),
    "hidden-Heston": of(Heston, lambda: stock()["price"], STOCK, (), FILTERED),
    "missing-Kalman": of(TwoFactorVasicek, lambda: holed(factors(), 1), FACTORS, ("bootstrap",)),
    "missing-Heston": of(Heston, lambda: holed(stock(), 1), STOCK),
    "fixed-CIR": of(CIR, rates, RATE, ("bootstrap", "profile"), fixed={"mu": 5.0}),
    "fixed-CKLS": of(CKLS, rates, POWER, fixed={"gamma": 0.5}),
    "freed-Heston": of(Heston, stock, STOCK, fixed={"r": None}),
    "time-dated": of(Seasonal, seasons, SEASONS, (*PATHS, "new_data")),
    "time-in-months": of(Seasonal, seasons, (0.1, 5, 0.8, 0.3), (), {"dt": 1}),
    "time-root": of(SeasonalRoot, lambda: seasons().to_numpy(), SEASONS, (), MONTHLY),
    "short-Vasicek": of(Vasicek, partial(rates, 30), RATE, ("profile", "bias_corrected")),
    "short-CIR": of(CIR, partial(rates, 40), RATE, ("bootstrap",)),
    "short-CKLS-40": of(CKLS, partial(rates, 40), POWER),
    "short-CKLS-60": of(CKLS, partial(rates, 60), POWER),
    "on-a-bound": of(sde.BivariateFeller, feller, COUPLED, (), MONTHLY),
    "trending": of(Vasicek, lambda: rates(60) * np.exp(np.arange(60) / 20), RATE),
    "feller-CIR": of(CIR, touching, TOUCHING, EXACT, MONTHLY),
    "feller-CKLS": of(CKLS, touching, (*TOUCHING, 0.5), (), MONTHLY),
    "feller-expansion": of(CIR, touching, TOUCHING, (), MONTHLY, approx="ait-sahalia"),
    "coarse-CKLS": of(CKLS, coarse, (2, 1, 0.5, 0.5), (), {"dt": 0.5}),
    "coarse-kessler": of(CIR, coarse, (2, 1, 0.5), ("error",), {"dt": 0.5}, approx="kessler"),
    **{f"cov-{name}": of(CIR, rates, RATE, cov_type=name) for name in ("nonrobust", "opg", "HAC")},
    "cov-HAC-options": of(
        Vasicek, rates, RATE, cov_type="HAC", cov_kwds={"maxlags": 3, "kernel": "uniform"}
    ),
}

CASES = CATALOGUE | STRATEGIES | DATA
