"""Fits by pymle, with its default minimiser.

It needs bounds and a start, and is given good ones. It computes no standard errors, and is handed
a bare array, so it does less than the fits that it is compared with.
"""

import contextlib
import io
import warnings

import numpy as np
from pymle.core import TransitionDensity
from pymle.core.Model import Model1D
from pymle.ctmc.CTMCEstimator import CTMCEstimator
from pymle.ctmc.Generator1D import Generator1D
from pymle.ctmc.StateSpace import StateSpace
from pymle.fit.AnalyticalMLE import AnalyticalMLE
from pymle.fit.Estimator import Estimator
from pymle.models.CIR import CIR
from pymle.models.CKLS import CKLS
from pymle.models.OrnsteinUhlenbeck import OrnsteinUhlenbeck
from pymle.sim.Simulator1D import Simulator1D

MODELS = {"Vasicek": OrnsteinUhlenbeck, "CIR": CIR, "CKLS": CKLS}
DENSITIES = {
    "kessler": TransitionDensity.KesslerDensity,
    "exact": TransitionDensity.ExactDensity,
    "ait-sahalia": TransitionDensity.AitSahaliaDensity,
}
MEAN_REVERTING = [(0.01, 20), (0.01, 5), (0.01, 2)]
BOUNDS = {
    "Vasicek": MEAN_REVERTING,
    "CIR": MEAN_REVERTING,
    "CKLS": [(0.01, 40), (-20, -0.01), (0.01, 2), (0.01, 2)],
}


def start(model: str, path: np.ndarray, dt: float) -> np.ndarray:
    """Estimates from a first-order autoregression, in pymle's parameters."""
    x, y = path[:-1], path[1:]
    slope, intercept = np.polyfit(x, y, 1)
    kappa, mu = -np.log(slope) / dt, intercept / (1 - slope)
    gamma = 0 if model == "Vasicek" else 0.5
    sigma = np.std((y - intercept - slope * x) / x**gamma) * np.sqrt(2 * kappa / (1 - slope**2))
    return np.array([kappa * mu, -kappa, sigma, gamma] if model == "CKLS" else [kappa, mu, sigma])


def fit(model: str, density: str, path: np.ndarray, dt: float) -> np.ndarray:
    estimator = AnalyticalMLE(path, BOUNDS[model], dt, DENSITIES[density](MODELS[model]()))
    return _estimate_quietly(estimator, start(model, path, dt))


def fit_markov_chain(path: np.ndarray, dt: float, n_states: int) -> np.ndarray:
    """CIR, approximated by a continuous-time Markov chain."""
    space = StateSpace.from_sample(path, is_positive=True, N_states=n_states)
    generator = Generator1D(CIR())
    generator.states = space.states
    estimator = CTMCEstimator(*space.bin_path(path), dt, generator, BOUNDS["CIR"])
    return _estimate_quietly(estimator, start("CIR", path, dt))


def simulate(model: str, params: np.ndarray, like: np.ndarray, dt: float, reps: int) -> np.ndarray:
    """Milstein paths, one a row, drawn together and without substeps: its fastest way."""
    process: Model1D = MODELS[model]()
    process.params = params
    return Simulator1D(like[0], like.size - 1, dt, process, sub_step=1, seed=0).sim_path(reps).T


def _estimate_quietly(estimator: Estimator, guess: np.ndarray) -> np.ndarray:
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return estimator.estimate_params(guess).params
