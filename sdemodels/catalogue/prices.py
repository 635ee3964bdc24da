"""Models of prices."""

from math import inf

from sdemodels.api.model import SDEModel


class GBM(SDEModel):
    """Geometric Brownian motion: dx = mu x dt + sigma x dW.

    Its ``params`` are mu and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "mu * x"
    diffusion = "sigma * x"
    parameters = {"mu": (-inf, inf), "sigma": (0, inf)}
    support = (0, inf)


class BrownianMotion(SDEModel):
    """Brownian motion with drift: dx = mu dt + sigma dW.

    Its ``params`` are mu and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "mu"
    diffusion = "sigma"
    parameters = {"mu": (-inf, inf), "sigma": (0, inf)}


class CEV(SDEModel):
    """Constant elasticity of variance: dx = mu x dt + sigma x^gamma dW.

    Zero absorbs for gamma from 1/2 to 1, and reflects for a smaller gamma.

    Its ``params`` are mu, sigma and gamma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "mu * x"
    diffusion = "sigma * x^gamma"
    parameters = {"mu": (-inf, inf), "sigma": (0, inf), "gamma": (-inf, inf)}
    support = (0, inf)
