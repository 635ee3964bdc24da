"""Maximum-likelihood estimation of stochastic differential equations, for statsmodels users."""

from sdemodels.approx.base import TransitionApprox
from sdemodels.approx.euler import Euler
from sdemodels.approx.exact_cir import ExactCIR
from sdemodels.approx.exact_gaussian import ExactGaussian, ExactLognormal
from sdemodels.approx.gamma import Gamma
from sdemodels.approx.kessler import Kessler
from sdemodels.approx.qml import QML
from sdemodels.approx.skew_normal import SkewNormal
from sdemodels.exceptions import ConvergenceWarning, EstimationWarning, ValueWarning
from sdemodels.inference.bootstrap import Bootstrap
from sdemodels.inference.comparison import BootstrapComparison
from sdemodels.inference.monte_carlo import MonteCarlo
from sdemodels.model import SDEModel
from sdemodels.models import CIR, CKLS, GBM, Vasicek
from sdemodels.results import SDEResults
from sdemodels.storage import restore_results

__version__ = "0.1.0.dev0"

__all__ = [
    "CIR",
    "CKLS",
    "GBM",
    "QML",
    "Bootstrap",
    "BootstrapComparison",
    "ConvergenceWarning",
    "EstimationWarning",
    "Euler",
    "ExactCIR",
    "ExactGaussian",
    "ExactLognormal",
    "Gamma",
    "Kessler",
    "MonteCarlo",
    "SDEModel",
    "SDEResults",
    "SkewNormal",
    "TransitionApprox",
    "ValueWarning",
    "Vasicek",
    "restore_results",
]
