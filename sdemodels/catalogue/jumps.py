"""Models with jumps. N counts them, at the rate ``intensity``."""

from math import inf

from sdemodels.api.model import SDEModel
from sdemodels.catalogue.two_states import Heston
from sdemodels.specification.jumps import Jumps

_NORMAL_JUMPS = {"intensity": (0, inf), "jump_mean": (-inf, inf), "jump_sd": (0, inf)}
_HESTON = {name: bounds for name, bounds in Heston.parameters.items() if name != "r"}


class Merton(SDEModel):
    """Merton (1976): geometric Brownian motion, with normal jumps J in the log price.

        d log x = (mu - sigma^2 / 2 - intensity E[exp(J) - 1]) dt + sigma dW + J dN

    So mu is the whole expected return.

    Its ``params`` are mu, sigma, intensity, jump_mean and jump_sd.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "mu - sigma^2 / 2 - intensity * expm1(jump_mean + jump_sd^2 / 2)"
    diffusion = "sigma"
    jumps = Jumps(rate="intensity", size="Normal(jump_mean, jump_sd)")
    parameters = {"mu": (-inf, inf), "sigma": (0, inf), **_NORMAL_JUMPS}
    transforms = {"x": "log"}


class Kou(SDEModel):
    """Kou (2002): geometric Brownian motion, with double-exponential jumps in the log price.

    A jump is upward with the probability p_up. As in ``Merton``, mu is the whole expected return,
    which is finite only if mean_up is below 1.

    Its ``params`` are mu, sigma, intensity, p_up, mean_up and mean_down.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = (
        "mu - sigma^2 / 2"
        " - intensity * (p_up * mean_up / (1 - mean_up) - (1 - p_up) * mean_down / (1 + mean_down))"
    )
    diffusion = "sigma"
    jumps = Jumps(rate="intensity", size="DoubleExponential(p_up, mean_up, mean_down)")
    parameters = {
        "mu": (-inf, inf),
        "sigma": (0, inf),
        "intensity": (0, inf),
        "p_up": (0, 1),
        "mean_up": (0, 1),
        "mean_down": (0, inf),
    }
    transforms = {"x": "log"}


class VasicekJumps(SDEModel):
    """Vasicek's model with normal jumps J: dx = kappa (mu - x) dt + sigma dW + J dN.

    The long-run mean is mu + intensity jump_mean / kappa.

    Its ``params`` are kappa, mu, sigma, intensity, jump_mean and jump_sd.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "kappa * (mu - x)"
    diffusion = "sigma"
    jumps = Jumps(rate="intensity", size="Normal(jump_mean, jump_sd)")
    parameters = {"kappa": (-inf, inf), "mu": (-inf, inf), "sigma": (0, inf), **_NORMAL_JUMPS}


class CIRJumps(SDEModel):
    """The CIR model with exponential jumps J: dx = kappa (mu - x) dt + sigma sqrt(x) dW + J dN.

    It needs kappa mu >= 0. The long-run mean is mu + intensity jump_mean / kappa.

    Its ``params`` are kappa, mu, sigma, intensity and jump_mean.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "kappa * (mu - x)"
    diffusion = "sigma * sqrt(x)"
    jumps = Jumps(rate="intensity", size="Exponential(jump_mean)")
    parameters = {
        "kappa": (-inf, inf),
        "mu": (-inf, inf),
        "sigma": (0, inf),
        "intensity": (0, inf),
        "jump_mean": (0, inf),
    }
    support = (0, inf)


class Bates(Heston):
    """Bates (1996): Heston's model, with Merton's jumps in the log price and their compensator.

    Its ``params`` are kappa, theta, sigma, rho, lam, intensity, jump_mean, jump_sd and r.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = (f"{Heston.drift[0]} - intensity * expm1(jump_mean + jump_sd^2 / 2)", Heston.drift[1])
    jumps = Jumps(rate="intensity", size={"price": "Normal(jump_mean, jump_sd)"})
    parameters = {**_HESTON, **_NORMAL_JUMPS, "r": (-inf, inf)}


class SVCJ(Bates):
    """Bates's model, with an exponential jump of the variance at each jump of the price.

    Its mean is variance_jump, and the two sizes are independent.

    Its ``params`` are kappa, theta, sigma, rho, lam, intensity, jump_mean, jump_sd, variance_jump
    and r.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    jumps = Jumps(
        rate="intensity",
        size={"price": "Normal(jump_mean, jump_sd)", "variance": "Exponential(variance_jump)"},
    )
    parameters = {**_HESTON, **_NORMAL_JUMPS, "variance_jump": (0, inf), "r": (-inf, inf)}
