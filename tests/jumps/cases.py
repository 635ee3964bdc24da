"""Models with jumps, each with the affine equation that it is or that it disguises."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np
from scipy import stats

from sdemodels import CIRJumps, Jumps, Kou, SDEModel, VasicekJumps
from tests.oracles_jumps import Affine, by_quadrature, double_exponential, normal

FREE, POSITIVE = (-inf, inf), (0, inf)


class ExpVasicek(SDEModel):
    """Its logarithm is Vasicek's, with jumps of a fixed size."""

    drift = "x * (kappa * (mu - log(x)) + sigma^2 / 2)"
    diffusion = "sigma * x"
    jumps = Jumps("rate", "x * expm1(size)")
    parameters = {"kappa": FREE, "mu": FREE, "sigma": POSITIVE, "rate": POSITIVE, "size": FREE}


class ExpLogNormal(SDEModel):
    """Its logarithm is Vasicek's, with jumps of log(1 + exp(Z))."""

    drift, diffusion = ExpVasicek.drift, ExpVasicek.diffusion
    jumps = Jumps("rate", "LogNormal(log(x) + size, 0.5)")
    parameters = ExpVasicek.parameters


class Excited(VasicekJumps):
    """Jumps come faster as the state rises."""

    jumps = Jumps("intensity * (1 + x / 4)", "Normal(jump_mean, jump_sd)")


class Seasonal(VasicekJumps):
    """It has two sources, and seasons in the drift and in a rate."""

    drift = "kappa * (mu + sin(6 * t) - x)"
    jumps = (
        Jumps("intensity * (1 + cos(6 * t))", "Normal(jump_mean, jump_sd)"),
        Jumps(4, "Exponential(0.2)"),
    )


class Heavy(VasicekJumps):
    """Its two sources have laws with no generating function to invert."""

    jumps = (Jumps("intensity", "StudentT(8, jump_mean, jump_sd)"), Jumps(2, "Poisson(0.3)"))


class Case(NamedTuple):
    """``law`` is that of ``scale(x)``, a law which lies within ``width`` of each value."""

    model: type[SDEModel]
    params: list[float]
    x0: float
    law: Callable[..., Affine]
    width: float
    is_logged: bool = False

    def path(self, dt, n, seed=1):
        return self.model(dt=dt).simulate(self.params, n, x0=self.x0, rng=seed)

    def logpdf(self, params, path, dt):
        z = np.log(path) if self.is_logged else path
        return self.law(*params).logpdf(z[1:], z[:-1], dt, self.width) - self.is_logged * z[1:]

    def cdf(self, params, path, dt):
        z = np.log(path) if self.is_logged else path
        return self.law(*params).cdf(z[1:], z[:-1], dt, self.width)


def _kou(mu, sigma, rate, p_up, up, down):
    transform = double_exponential(p_up, up, down)
    return Affine(mu - sigma**2 / 2 - rate * (transform(1) - 1), 0, sigma**2, rate, transform)


def _cir(kappa, mu, sigma, rate, mean):
    return Affine(kappa * mu, -kappa, 0, rate, double_exponential(1, mean, mean), sigma**2)


def _vasicek(transform, rate_slope=0.0):
    def law(kappa, mu, sigma, rate, *size):
        jumps = transform(*size)
        return Affine(kappa * mu, -kappa, sigma**2, rate, jumps, rate_slope=rate * rate_slope)

    return law


def _log_one_plus(mean):
    z = np.linspace(-6, 6, 121)
    return by_quadrature(np.log1p(np.exp(mean + z / 2)), stats.norm.pdf(z))


def heavy_law(kappa, mu, sigma, rate, mean, sd):
    z = np.linspace(-30, 30, 401)
    student = by_quadrature(mean + sd * z, stats.t.pdf(z, 8))

    def both(s):
        return (rate * student(s) + 2 * np.exp(0.3 * np.expm1(s))) / (rate + 2)

    return Affine(kappa * mu, -kappa, sigma**2, rate + 2, both)


CASES = {
    "kou": Case(Kou, [0.1, 0.2, 5, 0.4, 0.08, 0.15], 1.0, _kou, 5, is_logged=True),
    "vasicek": Case(VasicekJumps, [3, 1, 0.5, 12, 0.1, 0.3], 1.0, _vasicek(normal), 8),
    "cir": Case(CIRJumps, [2, 0.05, 0.12, 5, 0.02], 0.06, _cir, 0.8),
    "excited": Case(Excited, [3, 1, 0.3, 8, 0.02, 0.2], 1.0, _vasicek(normal, 1 / 4), 6),
    "exp-vasicek": Case(
        ExpVasicek, [2, 1, 0.3, 6, -0.35], 2.0, _vasicek(lambda j: normal(j, 0)), 8, is_logged=True
    ),
    "exp-lognormal": Case(
        ExpLogNormal, [2, 1, 0.3, 6, -1.2], 2.0, _vasicek(_log_one_plus), 6, is_logged=True
    ),
}
