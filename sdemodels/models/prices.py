"""Models of prices."""

from math import inf

from sdemodels.model import SDEModel


class GBM(SDEModel):
    """Geometric Brownian motion: dx = mu x dt + sigma x dW."""

    drift = "mu * x"
    diffusion = "sigma * x"
    parameters = {"mu": (-inf, inf), "sigma": (0, inf)}
    support = (0, inf)
