"""Maximum-likelihood estimation of stochastic differential equations, for statsmodels users."""

from sdemodels.api.compare import compare
from sdemodels.api.model import SDEModel
from sdemodels.api.results import SDEResults
from sdemodels.catalogue import (
    AFNS,
    CEV,
    CIR,
    CKLS,
    CKLS1992,
    GBM,
    SVCJ,
    AitSahaliaRate,
    Bates,
    BivariateFeller,
    BlackKarasinski,
    BrennanSchwartz,
    BrownianMotion,
    CIRCurve,
    CIRJumps,
    DoubleWell,
    DynamicNelsonSiegel,
    Heston,
    Hyperbolic,
    Jacobi,
    Kou,
    Logistic,
    LogVariance,
    Merton,
    OrnsteinUhlenbeck,
    Pearson,
    RadialOU,
    SchwartzSmith,
    ThreeHalves,
    TwoFactorVasicek,
    Vasicek,
    VasicekCurve,
    VasicekJumps,
)
from sdemodels.exceptions import ConvergenceWarning, EstimationWarning, ValueWarning
from sdemodels.inference.batches import BatchResults
from sdemodels.inference.bootstrap import Bootstrap
from sdemodels.inference.breaks import BreakTest
from sdemodels.inference.comparison import BootstrapComparison
from sdemodels.inference.likelihood_ratio import LikelihoodRatioTest
from sdemodels.inference.monte_carlo import MonteCarlo
from sdemodels.inference.ranking import Comparison
from sdemodels.inference.restrictions import RestrictionTests
from sdemodels.inference.specification import SpecificationTest
from sdemodels.prediction.labelled import Prediction
from sdemodels.prediction.passage import FirstPassage
from sdemodels.specification.jumps import Jumps
from sdemodels.storage import restore_results
from sdemodels.transitions.ait_sahalia import AitSahalia
from sdemodels.transitions.base import TransitionApprox
from sdemodels.transitions.euler import Euler
from sdemodels.transitions.exact_cir import ExactCIR
from sdemodels.transitions.exact_gaussian import ExactGaussian, ExactLognormal
from sdemodels.transitions.forward_equation import ForwardEquation
from sdemodels.transitions.fourier import FourierInversion
from sdemodels.transitions.gamma import Gamma
from sdemodels.transitions.grid_filter import GridFilter
from sdemodels.transitions.kessler import Kessler
from sdemodels.transitions.poisson_mixture import PoissonMixture
from sdemodels.transitions.qml import QML
from sdemodels.transitions.quadrature_filter import QuadratureFilter
from sdemodels.transitions.shoji_ozaki import ShojiOzaki
from sdemodels.transitions.skew_normal import SkewNormal
from sdemodels.transitions.spectral import Spectral

__version__ = "0.1.0.dev0"

__all__ = [
    "AFNS",
    "CEV",
    "CIR",
    "CKLS",
    "CKLS1992",
    "GBM",
    "QML",
    "SVCJ",
    "AitSahalia",
    "AitSahaliaRate",
    "BatchResults",
    "Bates",
    "BivariateFeller",
    "BlackKarasinski",
    "Bootstrap",
    "BootstrapComparison",
    "BreakTest",
    "BrennanSchwartz",
    "BrownianMotion",
    "CIRCurve",
    "CIRJumps",
    "Comparison",
    "ConvergenceWarning",
    "DoubleWell",
    "DynamicNelsonSiegel",
    "EstimationWarning",
    "Euler",
    "ExactCIR",
    "ExactGaussian",
    "ExactLognormal",
    "FirstPassage",
    "ForwardEquation",
    "FourierInversion",
    "Gamma",
    "GridFilter",
    "Heston",
    "Hyperbolic",
    "Jacobi",
    "Jumps",
    "Kessler",
    "Kou",
    "LikelihoodRatioTest",
    "LogVariance",
    "Logistic",
    "Merton",
    "MonteCarlo",
    "OrnsteinUhlenbeck",
    "Pearson",
    "PoissonMixture",
    "Prediction",
    "QuadratureFilter",
    "RadialOU",
    "RestrictionTests",
    "SDEModel",
    "SDEResults",
    "SchwartzSmith",
    "ShojiOzaki",
    "SkewNormal",
    "SpecificationTest",
    "Spectral",
    "ThreeHalves",
    "TransitionApprox",
    "TwoFactorVasicek",
    "ValueWarning",
    "Vasicek",
    "VasicekCurve",
    "VasicekJumps",
    "compare",
    "restore_results",
]
