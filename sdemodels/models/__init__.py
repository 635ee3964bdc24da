"""The catalogue. Each model is only its declarations."""

from sdemodels.models.general import (
    DoubleWell,
    Hyperbolic,
    Jacobi,
    Logistic,
    OrnsteinUhlenbeck,
    Pearson,
    RadialOU,
)
from sdemodels.models.prices import CEV, GBM, BrownianMotion
from sdemodels.models.rates import (
    CIR,
    CKLS,
    AitSahaliaRate,
    BlackKarasinski,
    BrennanSchwartz,
    ThreeHalves,
    Vasicek,
)

__all__ = [
    "CEV",
    "CIR",
    "CKLS",
    "GBM",
    "AitSahaliaRate",
    "BlackKarasinski",
    "BrennanSchwartz",
    "BrownianMotion",
    "DoubleWell",
    "Hyperbolic",
    "Jacobi",
    "Logistic",
    "OrnsteinUhlenbeck",
    "Pearson",
    "RadialOU",
    "ThreeHalves",
    "Vasicek",
]
