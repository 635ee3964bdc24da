"""The table behind the shared suite. To test a new model or strategy, add a row."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import mpmath
import sympy

import sdemodels as sde
from sdemodels import CIR, CKLS, GBM, Kessler, SDEModel, TransitionApprox, Vasicek
from tests import oracles


class SineVolatility(SDEModel):
    drift = "kappa * (mu - x)"
    diffusion = "1 + a / 2 * sin(x)"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "a": (0, inf)}


class BlackKarasinski(SDEModel):
    drift = "kappa * (mu - x)"
    diffusion = "sigma"
    parameters = {"kappa": (-inf, inf), "mu": (-inf, inf), "sigma": (0, inf)}
    transforms = {"x": "log"}


class StudentT4(TransitionApprox):
    def logpdf(self, sde, x, y, dt):
        variance = sde.diffusion**2 * dt
        z2 = (y - x - sde.drift * dt) ** 2 / variance
        return sympy.log(9 / (32 * variance)) / 2 - 5 * sympy.log(1 + z2 / 2) / 2


class Process(NamedTuple):
    """A model at given parameters and a start, with its coefficients written out again."""

    model: type[SDEModel]
    params: tuple[float, ...]
    x: float
    drift: Callable
    diffusion: Callable
    law: Callable | None = None


class Strategy(NamedTuple):
    """What an approximation claims: how many cumulants it matches, to what order in dt."""

    approx: str | TransitionApprox
    cumulants: int
    order: float
    density: Callable | None = None


class Case(NamedTuple):
    """``order`` and ``rtol`` are for a pair that only approaches what its strategy claims."""

    process: str
    strategy: str
    order: int | None = None
    rtol: float = 1e-7


def reverting(x):
    return 0.8 * (5 - x)


PROCESSES = {
    "vasicek": Process(Vasicek, (0.8, 5, 1.1), 4, reverting, lambda x: 1.1, oracles.vasicek_law),
    "cir": Process(CIR, (0.8, 5, 0.5), 4, reverting, lambda x: 0.5 * x**0.5, oracles.cir_law),
    "ckls": Process(CKLS, (0.8, 5, 0.3, 0.8), 4, reverting, lambda x: 0.3 * x**0.8),
    "ckls-1992": Process(sde.CKLS1992, (4, -0.8, 0.3, 0.8), 4, reverting, lambda x: 0.3 * x**0.8),
    "gbm": Process(GBM, (0.3, 0.2), 4, lambda x: 0.3 * x, lambda x: 0.2 * x, oracles.gbm_law),
    # It starts where the skewness is negative.
    "sine": Process(
        SineVolatility, (0.8, 5, 0.7), 3, reverting, lambda x: 1 + 0.35 * mpmath.sin(x)
    ),
    "brownian": Process(
        sde.BrownianMotion, (0.3, 0.7), 1, lambda x: 0.3, lambda x: 0.7, oracles.brownian_law
    ),
    "ou": Process(
        sde.OrnsteinUhlenbeck, (0.8, 1.1), 1, lambda x: -0.8 * x, lambda x: 1.1, oracles.ou_law
    ),
    "cev": Process(
        sde.CEV, (0.05, 0.2, 0.3), 4, lambda x: 0.05 * x, lambda x: 0.2 * x**0.3, oracles.cev_law
    ),
    "brennan-schwartz": Process(
        sde.BrennanSchwartz, (0.8, 5, 0.2), 4, reverting, lambda x: 0.2 * x
    ),
    # In levels, by Itô's formula.
    "black-karasinski": Process(
        sde.BlackKarasinski,
        (0.8, 1.5, 0.2),
        4,
        lambda x: x * (0.8 * (1.5 - mpmath.log(x)) + 0.02),
        lambda x: 0.2 * x,
        oracles.black_karasinski_law,
    ),
    "three-halves": Process(
        sde.ThreeHalves,
        (0.2, 5, 0.08),
        4,
        lambda x: 0.2 * x * (5 - x),
        lambda x: 0.08 * x**1.5,
        oracles.three_halves_law,
    ),
    "ait-sahalia-rate": Process(
        sde.AitSahaliaRate,
        (2, -1, 0.9, -0.16, 0.2, 1.1),
        4,
        lambda x: 2 / x - 1 + 0.9 * x - 0.16 * x**2,
        lambda x: 0.2 * x**1.1,
    ),
    "jacobi": Process(
        sde.Jacobi,
        (0.8, 0.5, 0.2),
        0.4,
        lambda x: 0.8 * (0.5 - x),
        lambda x: 0.2 * (x * (1 - x)) ** 0.5,
    ),
    "pearson": Process(
        sde.Pearson,
        (0.8, 5, 0.6, 0.2, 4.5),
        4,
        reverting,
        lambda x: 0.6 * (1 + 0.2 * (x - 4.5) ** 2) ** 0.5,
    ),
    "logistic": Process(
        sde.Logistic, (0.8, 5, 0.2), 4, lambda x: 0.8 * x * (1 - x / 5), lambda x: 0.2 * x
    ),
    "hyperbolic": Process(
        sde.Hyperbolic, (0.8, 0.6), 1, lambda x: -0.8 * x / (1 + x**2) ** 0.5, lambda x: 0.6
    ),
    "radial-ou": Process(
        sde.RadialOU, (3, 0.5, 0.4), 2, lambda x: 3 / x - x / 2, lambda x: 0.4, oracles.radial_law
    ),
    "double-well": Process(
        sde.DoubleWell, (0.8, 0.5, 0.6), 0.7, lambda x: 0.8 * x - x**3 / 2, lambda x: 0.6
    ),
}
CATALOGUE = [name for name, process in PROCESSES.items() if process.model is not SineVolatility]

STRATEGIES = {
    "euler": Strategy("euler", 2, 1, oracles.normal_logpdf),
    "kessler": Strategy("kessler", 2, 2, oracles.normal_logpdf),
    "kessler3": Strategy(Kessler(order=3), 2, 3, oracles.normal_logpdf),
    "sn": Strategy("sn", 3, 2, oracles.skew_normal_logpdf),
    "gamma": Strategy("gamma", 2, 2, oracles.gamma_logpdf),
    "qml": Strategy("qml", 2, inf, oracles.normal_logpdf),
    "exact": Strategy("exact", 3, inf),
    "ait-sahalia": Strategy("ait-sahalia", 3, 2),
}

CASES = [
    *(Case("vasicek", name) for name in ("euler", "kessler", "sn", "gamma", "qml", "exact")),
    *(Case("cir", name) for name in STRATEGIES if name != "ait-sahalia"),
    Case("ckls", "kessler"),
    Case("ckls", "sn"),
    Case("ckls", "qml", order=2, rtol=1e-4),
    Case("gbm", "qml"),
    Case("gbm", "exact"),
    Case("sine", "kessler"),
    Case("sine", "sn"),
    Case("sine", "gamma"),
    Case("sine", "qml", order=2, rtol=1e-4),
    *(
        Case(name, "exact")
        for name in ("brownian", "ou", "cev", "black-karasinski", "three-halves", "radial-ou")
    ),
]

#: A series for the density claims no cumulant exactly, nor a mass of exactly one.
SERIES = [
    Case(name, "ait-sahalia") for name in CATALOGUE if name == "cir" or not PROCESSES[name].law
]
