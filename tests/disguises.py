"""Equations whose true density is known, but which the package cannot recognise.

Each is a smooth monotone function of a CIR or Ornstein-Uhlenbeck process, written out by Itô's
formula. Their true likelihood and its maximum come from SciPy alone.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from sdemodels import SDEModel
from tests import oracles


class Log1pCIR(SDEModel):
    drift = "kappa * (mu - expm1(x)) * exp(-x) - sigma^2 * expm1(x) * exp(-2 * x) / 2"
    diffusion = "sigma * sqrt(expm1(x)) * exp(-x)"
    parameters = {"kappa": (0, inf), "mu": (0, inf), "sigma": (0, inf)}
    support = (0, inf)


class LogCIR(SDEModel):
    drift = "(kappa * mu - sigma^2 / 2) * exp(-x) - kappa"
    diffusion = "sigma * exp(-x / 2)"
    parameters = {"kappa": (0, inf), "mu": (0, inf), "sigma": (0, inf)}


class SinhOU(SDEModel):
    drift = "kappa * (mu - asinh(x)) * sqrt(1 + x^2) + sigma^2 * x / 2"
    diffusion = "sigma * sqrt(1 + x^2)"
    parameters = {"kappa": (0, inf), "mu": (-inf, inf), "sigma": (0, inf)}


class Disguise(NamedTuple):
    """The data are ``transform`` of a plain process, and ``slope`` is its derivative."""

    model: type[SDEModel]
    draw: Callable
    logpdf: Callable
    transform: Callable
    slope: Callable

    def sample(self, regime, seed):
        """A path, its step, and the true estimate, standard errors and log-likelihood."""
        params, dt, n = REGIMES[regime]
        plain = self.draw(params, params[1], [dt] * n, seed)
        jacobian = np.log(self.slope(plain[1:])).sum()
        truth = oracles.maximum_likelihood(
            lambda p: self.logpdf(p, plain[1:], plain[:-1], dt).sum() - jacobian, params
        )
        return self.transform(plain), dt, truth


SQUARE_ROOT = oracles.cir_path, oracles.cir_bessel_logpdf
GAUSSIAN = oracles.vasicek_path, oracles.vasicek_logpdf
DISGUISES = {
    "log(1 + CIR)": Disguise(Log1pCIR, *SQUARE_ROOT, np.log1p, lambda u: 1 / (1 + u)),
    "log(CIR)": Disguise(LogCIR, *SQUARE_ROOT, np.log, lambda u: 1 / u),
    "sinh(OU)": Disguise(SinhOU, *GAUSSIAN, np.sinh, np.cosh),
}

# kappa, mu, sigma; dt; transitions
REGIMES = {
    "daily": ((2.2, 1.9, 0.4), 1 / 252, 1260),
    "monthly": ((0.2, 0.08, 0.1), 1 / 12, 500),
    "annual": ((0.2, 0.06, 0.05), 1.0, 200),
    "near zero": ((2, 0.3, 1), 0.02, 1000),
    "coarse": ((2, 1, 0.5), 0.5, 500),
    "Feller violated": ((0.5, 0.04, 0.3), 1 / 12, 500),
}
#: How near the truth a fit must come: in standard errors, and in the log-likelihood.
ESTIMATE_TOLERANCE, LLF_TOLERANCE = 0.02, 0.05


def distance(results, truth):
    """The worst estimate's distance from the truth in standard errors, and the likelihood's."""
    return np.max(abs(results.params - truth.params) / truth.bse), abs(results.llf - truth.llf)
