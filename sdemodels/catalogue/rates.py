"""Models of interest rates."""

from math import inf

from sdemodels.api.model import SDEModel


class Vasicek(SDEModel):
    """Vasicek (1977): dx = kappa (mu - x) dt + sigma dW.

    Its ``params`` are kappa, mu and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.

    Examples
    --------
    >>> from statsmodels.datasets import macrodata
    >>> rates = macrodata.load().data["tbilrate"]
    >>> Vasicek(rates, dt=1 / 4).fit()
    <Vasicek results: kappa=0.1727, mu=5.021, sigma=1.76; llf=-256.520>
    """

    drift = "kappa * (mu - x)"
    diffusion = "sigma"
    parameters = {"kappa": (-inf, inf), "mu": (-inf, inf), "sigma": (0, inf)}
    short_rate = "x"


class CIR(SDEModel):
    """Cox, Ingersoll and Ross (1985): dx = kappa (mu - x) dt + sigma sqrt(x) dW.

    It needs kappa mu >= 0. The Feller condition, 2 kappa mu >= sigma^2, may fail.

    Its ``params`` are kappa, mu and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "kappa * (mu - x)"
    diffusion = "sigma * sqrt(x)"
    parameters = {"kappa": (-inf, inf), "mu": (-inf, inf), "sigma": (0, inf)}
    support = (0, inf)
    short_rate = "x"


class CKLS(SDEModel):
    """Chan, Karolyi, Longstaff and Sanders (1992): dx = kappa (mu - x) dt + sigma x^gamma dW.

    It needs kappa mu >= 0.

    Its ``params`` are kappa, mu, sigma and gamma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "kappa * (mu - x)"
    diffusion = "sigma * x^gamma"
    parameters = {"kappa": (-inf, inf), "mu": (-inf, inf), "sigma": (0, inf), "gamma": (-inf, inf)}
    support = (0, inf)


class CKLS1992(SDEModel):
    """CKLS as its authors wrote it: dx = (alpha + beta x) dt + sigma x^gamma dW.

    Its ``params`` are alpha, beta, sigma and gamma, and it needs alpha >= 0. Its ``restrictions``
    are their eight special cases, so ``fit().test_restrictions()`` gives their table.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.

    Examples
    --------
    >>> from statsmodels.datasets import macrodata
    >>> rates = macrodata.load().data["tbilrate"][:160]
    >>> race = CKLS1992(rates, dt=1 / 4).fit().test_restrictions(method="robust")
    >>> print(race.table["df"].to_dict())  # doctest: +NORMALIZE_WHITESPACE
    {'Unrestricted': 0, 'Merton': 2, 'Vasicek': 1, 'CIR SR': 1, 'Dothan': 3, 'GBM': 2,
     'Brennan-Schwartz': 1, 'CIR VR': 3, 'CEV': 1}
    """

    drift = "alpha + beta * x"
    diffusion = "sigma * x^gamma"
    parameters = {
        "alpha": (-inf, inf),
        "beta": (-inf, inf),
        "sigma": (0, inf),
        "gamma": (-inf, inf),
    }
    support = (0, inf)
    restrictions = {
        "Merton": {"beta": 0, "gamma": 0},
        "Vasicek": {"gamma": 0},
        "CIR SR": {"gamma": 0.5},
        "Dothan": {"alpha": 0, "beta": 0, "gamma": 1},
        "GBM": {"alpha": 0, "gamma": 1},
        "Brennan-Schwartz": {"gamma": 1},
        "CIR VR": {"alpha": 0, "beta": 0, "gamma": 1.5},
        "CEV": {"alpha": 0},
    }


class BrennanSchwartz(SDEModel):
    """Brennan and Schwartz (1980): dx = kappa (mu - x) dt + sigma x dW. It needs kappa mu >= 0.

    Its ``params`` are kappa, mu and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "kappa * (mu - x)"
    diffusion = "sigma * x"
    parameters = {"kappa": (-inf, inf), "mu": (-inf, inf), "sigma": (0, inf)}
    support = (0, inf)


class BlackKarasinski(SDEModel):
    """Black and Karasinski (1991): d log x = kappa (mu - log x) dt + sigma dW.

    Its ``params`` are kappa, mu and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "kappa * (mu - x)"
    diffusion = "sigma"
    parameters = {"kappa": (-inf, inf), "mu": (-inf, inf), "sigma": (0, inf)}
    transforms = {"x": "log"}


class ThreeHalves(SDEModel):
    """Ahn and Gao (1999): dx = kappa x (mu - x) dt + sigma x^(3/2) dW. 1 / x is a CIR process.

    Its ``params`` are kappa, mu and sigma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "kappa * x * (mu - x)"
    diffusion = "sigma * x^1.5"
    parameters = {"kappa": (-inf, inf), "mu": (-inf, inf), "sigma": (0, inf)}
    support = (0, inf)


class AitSahaliaRate(SDEModel):
    """Aït-Sahalia's (1996) drift: dx = (am1 / x + a0 + a1 x + a2 x^2) dt + sigma x^gamma dW.

    Its ``params`` are am1, a0, a1, a2, sigma and gamma.

    Parameters
    ----------
    endog, dt, times, approx, groups, observed, noise, exog, covariates_at, initial : optional
        The data and how they were observed, as in ``SDEModel``.
    maturities, units, coupons : optional
        For a panel of yields or futures prices, as in ``SDEModel``.
    """

    drift = "am1 / x + a0 + a1 * x + a2 * x^2"
    diffusion = "sigma * x^gamma"
    parameters = {
        "am1": (-inf, inf),
        "a0": (-inf, inf),
        "a1": (-inf, inf),
        "a2": (-inf, inf),
        "sigma": (0, inf),
        "gamma": (-inf, inf),
    }
    support = (0, inf)
