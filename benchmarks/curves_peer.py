"""Models of curves as statsmodels' state-space models, with their loadings typed by hand."""

import warnings

import numpy as np
from scipy import linalg
from statsmodels.tsa.statespace.initialization import Initialization
from statsmodels.tsa.statespace.mlemodel import MLEModel

MONTH, WEEK = 1 / 12, 1 / 52


class Panel(MLEModel):
    """The first parameters are logarithms, and the last are the noises."""

    states, logged, first_guess = 3, 0, ()

    def __init__(self, endog: np.ndarray, years: np.ndarray) -> None:
        super().__init__(endog, k_states=self.states, initialization="stationary")
        self.years, self["selection"] = years, np.eye(self.states)

    @property
    def start_params(self) -> np.ndarray:
        noise = np.diff(self.endog, axis=0).std() / 4
        return np.array([*self.first_guess, *[noise] * self.k_endog])

    def transform_params(self, unconstrained: np.ndarray) -> np.ndarray:
        return np.append(np.exp(unconstrained[: self.logged]), unconstrained[self.logged :])

    def untransform_params(self, constrained: np.ndarray) -> np.ndarray:
        return np.append(np.log(constrained[: self.logged]), constrained[self.logged :])

    def update(self, params: np.ndarray, **options: object) -> None:
        params = super().update(params, **options)
        self["obs_cov"] = np.diag(params[-self.k_endog :] ** 2)
        self.fill(params[: -self.k_endog])

    def revert(self, kappa: np.ndarray, mu: np.ndarray, sigma: np.ndarray) -> None:
        self["transition"] = np.diag(kept := np.exp(-kappa * MONTH))
        self["state_intercept"] = (mu * (1 - kept))[:, None]
        self["state_cov"] = np.diag(sigma**2 * (1 - kept**2) / (2 * kappa))

    def nelson_siegel(self, decay: float) -> np.ndarray:
        kept = np.exp(-decay * self.years)
        slope = (1 - kept) / (decay * self.years)
        return np.column_stack([np.ones_like(slope), slope, slope - kept])


class NelsonSiegel(Panel):
    """The usual discrete form, a vector autoregression."""

    logged = 1
    first_guess = (0.73, *np.diag([0.98, 0.93, 0.85]).ravel(), 8, -1.5, 0, 0.3, 0, 0.6, 0, 0, 0.9)

    def fill(self, params: np.ndarray) -> None:
        transition, root = params[1:10].reshape(3, 3), np.zeros((3, 3), params.dtype)
        root[np.tril_indices(3)] = params[13:]
        self["design"], self["transition"] = self.nelson_siegel(params[0]), transition
        self["state_intercept"] = (params[10:13] - transition @ params[10:13])[:, None]
        self["state_cov"] = root @ root.T


class ArbitrageFree(Panel):
    """The yield adjustment is that of Christensen, Diebold and Rudebusch (2011)."""

    logged, first_guess = 7, (0.1, 0.5, 1.5, 1, 2, 3, 0.73, 8, -1.5, 0)

    def fill(self, params: np.ndarray) -> None:
        kappa, sigma, decay, mu = params[:3], params[3:6], params[6], params[7:]
        z = decay * self.years
        once, twice = (1 - np.exp(-z)) / z, (1 - np.exp(-2 * z)) / z
        slope = 1 / 2 - once + twice / 4
        bend = 1 / 2 + np.exp(-z) - (z + 3) * np.exp(-2 * z) / 4 - 2 * once + 5 * twice / 8
        adjustment = (sigma[0] * z) ** 2 / 6 + sigma[1] ** 2 * slope + sigma[2] ** 2 * bend
        self["design"] = self.nelson_siegel(decay)
        self["obs_intercept"] = -adjustment[:, None] / decay**2 / 100
        self.revert(kappa, mu, sigma)


class Vasicek(Panel):
    logged, first_guess = 6, (0.05, 0.5, 2, 1, 2, 3, 7, 0, 0, 0)

    def fill(self, params: np.ndarray) -> None:
        kappa, sigma, lam = params[:3], params[3:6], params[7:]
        mu, years = params[6] * np.array([1, 0, 0]), self.years[:, None]
        b = (1 - np.exp(-kappa * years)) / kappa
        level = mu - lam * sigma / kappa - sigma**2 / (200 * kappa**2)
        intercepts = level * (years - b) + sigma**2 * b**2 / (400 * kappa)
        self["design"] = b / years
        self["obs_intercept"] = intercepts.sum(axis=1, keepdims=True) / years
        self.revert(kappa, mu, sigma)


class SchwartzSmith(Panel):
    states, logged, first_guess = 2, 3, (1, 0.3, 0.15, 0.3, 0, 0, 0)

    def __init__(self, prices: np.ndarray, years: np.ndarray) -> None:
        super().__init__(np.log(prices), years)
        self.ssm.initialization = Initialization(2, "approximate_diffuse")
        self.loglikelihood_burn = 1

    def fill(self, params: np.ndarray) -> None:
        kappa, short, long, rho, mu, lam, mu_star = params

        def covariance(t: np.ndarray) -> tuple:
            cross = rho * short * long * (1 - np.exp(-kappa * t)) / kappa
            return short**2 * (1 - np.exp(-2 * kappa * t)) / (2 * kappa), cross, long**2 * t

        (a, b, c), kept = covariance(self.years), np.exp(-kappa * self.years)
        intercepts = mu_star * self.years - (1 - kept) * lam / kappa + (a + 2 * b + c) / 2
        self["design"] = np.column_stack([kept, np.ones_like(kept)])
        self["obs_intercept"], self["state_intercept"] = intercepts[:, None], [[0], [mu * WEEK]]
        self["transition"], (a, b, c) = (
            linalg.block_diag(np.exp(-kappa * WEEK), 1),
            covariance(WEEK),
        )
        self["state_cov"] = np.array([[a, b], [b, c]])


def fit(peer: type[Panel], panel: np.ndarray, years: np.ndarray) -> float:
    """Fit to convergence, with the covariance, and give the log-likelihood of the data as given."""
    model, params, before, llf = peer(panel, years), None, -np.inf, -1e300
    with warnings.catch_warnings(action="ignore"):
        while llf > before + 1e-3:
            params = model.fit(params, method="bfgs", maxiter=2000, disp=False, return_params=True)
            before, llf = llf, model.loglike(params)
        assert np.isfinite(model.filter(params).bse[0])
    return llf - np.log(panel[1:]).sum() if peer is SchwartzSmith else llf
