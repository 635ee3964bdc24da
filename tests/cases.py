"""The table behind the shared suite. To test a new model or strategy, add a row."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import mpmath
import sympy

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
    "gbm": Process(GBM, (0.3, 0.2), 4, lambda x: 0.3 * x, lambda x: 0.2 * x, oracles.gbm_law),
    # It starts where the skewness is negative.
    "sine": Process(
        SineVolatility, (0.8, 5, 0.7), 3, reverting, lambda x: 1 + 0.35 * mpmath.sin(x)
    ),
}

STRATEGIES = {
    "euler": Strategy("euler", 2, 1, oracles.normal_logpdf),
    "kessler": Strategy("kessler", 2, 2, oracles.normal_logpdf),
    "kessler3": Strategy(Kessler(order=3), 2, 3, oracles.normal_logpdf),
    "sn": Strategy("sn", 3, 2, oracles.skew_normal_logpdf),
    "gamma": Strategy("gamma", 2, 2, oracles.gamma_logpdf),
    "qml": Strategy("qml", 2, inf, oracles.normal_logpdf),
    "exact": Strategy("exact", 3, inf),
}

CASES = [
    *(Case("vasicek", name) for name in ("euler", "kessler", "sn", "gamma", "qml", "exact")),
    *(Case("cir", name) for name in STRATEGIES),
    Case("ckls", "kessler"),
    Case("ckls", "sn"),
    Case("ckls", "qml", order=2, rtol=1e-4),
    Case("gbm", "qml"),
    Case("gbm", "exact"),
    Case("sine", "kessler"),
    Case("sine", "sn"),
    Case("sine", "gamma"),
    Case("sine", "qml", order=2, rtol=1e-4),
]
