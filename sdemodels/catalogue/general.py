"""Standard diffusions from beyond finance."""

from math import inf

from sdemodels.api.model import SDEModel


class OrnsteinUhlenbeck(SDEModel):
    """The Ornstein-Uhlenbeck process with mean zero: dx = -kappa x dt + sigma dW.

    Its ``params`` are kappa and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "-kappa * x"
    diffusion = "sigma"
    parameters = {"kappa": (-inf, inf), "sigma": (0, inf)}


class Jacobi(SDEModel):
    """A share between 0 and 1: dx = kappa (mu - x) dt + sigma sqrt(x (1 - x)) dW.

    Its ``params`` are kappa, mu and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "kappa * (mu - x)"
    diffusion = "sigma * sqrt(x * (1 - x))"
    parameters = {"kappa": (0, inf), "mu": (0, 1), "sigma": (0, inf)}
    support = (0, 1)


class Pearson(SDEModel):
    """The Pearson diffusion on the line: dx = kappa (mu - x) dt + sigma sqrt(1 + a (x - b)^2) dW.

    Its stationary law is Pearson's type IV, a skewed Student's t. The other Pearson diffusions are
    Vasicek, CIR, BrennanSchwartz and Jacobi.

    Its ``params`` are kappa, mu, sigma, a and b.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "kappa * (mu - x)"
    diffusion = "sigma * sqrt(1 + a * (x - b)^2)"
    parameters = {
        "kappa": (-inf, inf),
        "mu": (-inf, inf),
        "sigma": (0, inf),
        "a": (0, inf),
        "b": (-inf, inf),
    }


class Logistic(SDEModel):
    """Logistic growth toward the capacity K: dx = r x (1 - x / K) dt + sigma x dW.

    Its ``params`` are r, K and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "r * x * (1 - x / K)"
    diffusion = "sigma * x"
    parameters = {"r": (0, inf), "K": (0, inf), "sigma": (0, inf)}
    support = (0, inf)


class Hyperbolic(SDEModel):
    """The hyperbolic diffusion: dx = -kappa x / sqrt(1 + x^2) dt + sigma dW.

    Its ``params`` are kappa and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "-kappa * x / sqrt(1 + x^2)"
    diffusion = "sigma"
    parameters = {"kappa": (-inf, inf), "sigma": (0, inf)}


class RadialOU(SDEModel):
    """The radial Ornstein-Uhlenbeck process: dx = (theta / x - kappa x) dt + sigma dW.

    Its ``params`` are theta, kappa and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "theta / x - kappa * x"
    diffusion = "sigma"
    parameters = {"theta": (-inf, inf), "kappa": (-inf, inf), "sigma": (0, inf)}
    support = (0, inf)


class DoubleWell(SDEModel):
    """Two stable levels, at +-sqrt(alpha / beta): dx = (alpha x - beta x^3) dt + sigma dW.

    Its ``params`` are alpha, beta and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "alpha * x - beta * x^3"
    diffusion = "sigma"
    parameters = {"alpha": (-inf, inf), "beta": (0, inf), "sigma": (0, inf)}
