"""Textbook loadings, and a panel's joint normal law as one dense matrix."""

import numpy as np
from scipy import integrate, linalg, stats


def vasicek_log_price(kappa, mean, sigma, tau):
    """Vasicek (1977): the intercept and the slope, where ``mean`` is the pricing measure's."""
    b = -np.expm1(-kappa * tau) / kappa
    return (mean - sigma**2 / (2 * kappa**2)) * (b - tau) - sigma**2 * b**2 / (4 * kappa), -b


def cir_log_price(kappa, mu, sigma, lam, tau):
    """Cox, Ingersoll and Ross (1985), equation 23."""
    gamma = np.sqrt((kappa + lam) ** 2 + 2 * sigma**2)
    below = (gamma + kappa + lam) * np.expm1(gamma * tau) + 2 * gamma
    a = 2 * kappa * mu / sigma**2 * (np.log(2 * gamma / below) + (kappa + lam + gamma) * tau / 2)
    return a, -2 * np.expm1(gamma * tau) / below


def nelson_siegel(decay, tau):
    slope = -np.expm1(-decay * tau) / (decay * tau)
    return np.stack([np.ones_like(slope), slope, slope - np.exp(-decay * tau)], axis=-1)


def afns_adjustment(decay, root, taus):
    """What convexity takes from each yield, by quadrature of the squared bond volatility."""

    def squared(s):
        return np.sum((s * nelson_siegel(decay, s) @ root) ** 2)

    return np.array([integrate.quad(squared, 0, t, epsabs=1e-15)[0] / (2 * t) for t in taus])


def schwartz_smith_intercept(kappa, short, long, rho, lam, mu_star, tau):
    """Schwartz and Smith (2000), equation 9."""
    decayed = -np.expm1(-kappa * tau) / kappa
    variance = -np.expm1(-2 * kappa * tau) * short**2 / (2 * kappa) + long**2 * tau
    return mu_star * tau - decayed * lam + (variance + 2 * decayed * rho * short * long) / 2


class DensePanel:
    """Stationary states dx = K (mu - x) dt + root dW at some times, and columns that load on them.

    The intercepts have shape ([rows,] columns), and the loadings ([rows,] columns, states).
    """

    def __init__(self, k, mu, root, times, intercepts, loadings, noises):
        rows, size = len(times), len(mu)
        loadings = np.broadcast_to(loadings, (rows, *loadings.shape[-2:]))
        still = linalg.solve_continuous_lyapunov(k, root @ root.T)

        def between(s, t):
            return linalg.expm(-k * (s - t)) @ still if s >= t else between(t, s).T

        self.states = np.block([[between(s, t) for t in times] for s in times])
        self.load, self.mu, self.size = linalg.block_diag(*loadings), np.tile(mu, rows), size
        self.mean = (intercepts + loadings @ mu).ravel()
        errors = np.broadcast_to(noises, loadings.shape[:2]).ravel() ** 2
        self.cov = self.load @ self.states @ self.load.T + np.diag(errors)

    def draw(self, rng):
        flat = rng.multivariate_normal(self.mean, self.cov)
        return flat.reshape(len(self.mu) // self.size, -1)

    def loglike(self, values):
        seen = ~np.isnan(flat := values.ravel())
        return stats.multivariate_normal(self.mean[seen], self.cov[seen][:, seen]).logpdf(
            flat[seen]
        )

    def states_given(self, values):
        """Give the mean and the standard deviation of each state at each row."""
        parts = self._given(values, self.mu, self.states @ self.load.T, self.states.diagonal())
        return [part.reshape(len(values), -1) for part in parts]

    def columns_given(self, values):
        """Give the mean and the standard deviation of each entry."""
        parts = self._given(values, self.mean, self.cov, self.cov.diagonal())
        return [part.reshape(values.shape) for part in parts]

    def _given(self, values, mean, cross, variance):
        seen = ~np.isnan(flat := values.ravel())
        gain = np.linalg.solve(self.cov[seen][:, seen], cross[:, seen].T).T
        left = np.maximum(variance - (gain * cross[:, seen]).sum(axis=1), 0)
        return mean + gain @ (flat - self.mean)[seen], np.sqrt(left)


def up_to(values, row):
    """Blank every row after this one."""
    return np.where(np.arange(len(values))[:, None] <= row, values, np.nan)
