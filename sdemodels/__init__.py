"""Maximum-likelihood estimation of stochastic differential equations, for statsmodels users."""

from sdemodels.approx.ait_sahalia import AitSahalia
from sdemodels.approx.base import TransitionApprox
from sdemodels.approx.euler import Euler
from sdemodels.approx.exact_cir import ExactCIR
from sdemodels.approx.exact_gaussian import ExactGaussian, ExactLognormal
from sdemodels.approx.gamma import Gamma
from sdemodels.approx.kessler import Kessler
from sdemodels.approx.qml import QML
from sdemodels.approx.quadrature_filter import QuadratureFilter
from sdemodels.approx.shoji_ozaki import ShojiOzaki
from sdemodels.approx.skew_normal import SkewNormal
from sdemodels.approx.spectral import Spectral
from sdemodels.exceptions import ConvergenceWarning, EstimationWarning, ValueWarning
from sdemodels.inference.batches import BatchResults
from sdemodels.inference.bootstrap import Bootstrap
from sdemodels.inference.comparison import BootstrapComparison
from sdemodels.inference.monte_carlo import MonteCarlo
from sdemodels.inference.prediction import Prediction
from sdemodels.inference.ranking import Comparison, compare
from sdemodels.inference.specification import SpecificationTest
from sdemodels.model import SDEModel
from sdemodels.models import (
    CEV,
    CIR,
    CKLS,
    GBM,
    AitSahaliaRate,
    BivariateFeller,
    BlackKarasinski,
    BrennanSchwartz,
    BrownianMotion,
    DoubleWell,
    Heston,
    Hyperbolic,
    Jacobi,
    Logistic,
    LogVariance,
    OrnsteinUhlenbeck,
    Pearson,
    RadialOU,
    ThreeHalves,
    TwoFactorVasicek,
    Vasicek,
)
from sdemodels.results import SDEResults
from sdemodels.storage import restore_results

__version__ = "0.1.0.dev0"

__all__ = [
    "CEV",
    "CIR",
    "CKLS",
    "GBM",
    "QML",
    "AitSahalia",
    "AitSahaliaRate",
    "BatchResults",
    "BivariateFeller",
    "BlackKarasinski",
    "Bootstrap",
    "BootstrapComparison",
    "BrennanSchwartz",
    "BrownianMotion",
    "Comparison",
    "ConvergenceWarning",
    "DoubleWell",
    "EstimationWarning",
    "Euler",
    "ExactCIR",
    "ExactGaussian",
    "ExactLognormal",
    "Gamma",
    "Heston",
    "Hyperbolic",
    "Jacobi",
    "Kessler",
    "LogVariance",
    "Logistic",
    "MonteCarlo",
    "OrnsteinUhlenbeck",
    "Pearson",
    "Prediction",
    "QuadratureFilter",
    "RadialOU",
    "SDEModel",
    "SDEResults",
    "ShojiOzaki",
    "SkewNormal",
    "SpecificationTest",
    "Spectral",
    "ThreeHalves",
    "TransitionApprox",
    "TwoFactorVasicek",
    "ValueWarning",
    "Vasicek",
    "compare",
    "restore_results",
]
