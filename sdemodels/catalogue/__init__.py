"""The catalogue. Each model is only its declarations."""

from sdemodels.catalogue.curves import (
    AFNS,
    CIRCurve,
    DynamicNelsonSiegel,
    SchwartzSmith,
    VasicekCurve,
)
from sdemodels.catalogue.general import (
    DoubleWell,
    Hyperbolic,
    Jacobi,
    Logistic,
    OrnsteinUhlenbeck,
    Pearson,
    RadialOU,
)
from sdemodels.catalogue.jumps import SVCJ, Bates, CIRJumps, Kou, Merton, VasicekJumps
from sdemodels.catalogue.prices import CEV, GBM, BrownianMotion
from sdemodels.catalogue.rates import (
    CIR,
    CKLS,
    CKLS1992,
    AitSahaliaRate,
    BlackKarasinski,
    BrennanSchwartz,
    ThreeHalves,
    Vasicek,
)
from sdemodels.catalogue.two_states import BivariateFeller, Heston, LogVariance, TwoFactorVasicek

__all__ = [
    "AFNS",
    "CEV",
    "CIR",
    "CKLS",
    "CKLS1992",
    "GBM",
    "SVCJ",
    "AitSahaliaRate",
    "Bates",
    "BivariateFeller",
    "BlackKarasinski",
    "BrennanSchwartz",
    "BrownianMotion",
    "CIRCurve",
    "CIRJumps",
    "DoubleWell",
    "DynamicNelsonSiegel",
    "Heston",
    "Hyperbolic",
    "Jacobi",
    "Kou",
    "LogVariance",
    "Logistic",
    "Merton",
    "OrnsteinUhlenbeck",
    "Pearson",
    "RadialOU",
    "SchwartzSmith",
    "ThreeHalves",
    "TwoFactorVasicek",
    "Vasicek",
    "VasicekCurve",
    "VasicekJumps",
]
