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
from sdemodels.models.several import BivariateFeller, Heston, LogVariance, TwoFactorVasicek

__all__ = [
    "CEV",
    "CIR",
    "CKLS",
    "GBM",
    "AitSahaliaRate",
    "BivariateFeller",
    "BlackKarasinski",
    "BrennanSchwartz",
    "BrownianMotion",
    "DoubleWell",
    "Heston",
    "Hyperbolic",
    "Jacobi",
    "LogVariance",
    "Logistic",
    "OrnsteinUhlenbeck",
    "Pearson",
    "RadialOU",
    "ThreeHalves",
    "TwoFactorVasicek",
    "Vasicek",
]
