"""Independent answers for observations: dense normal laws, a fine grid and particles."""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg, stats

from tests.oracles_several_states import linear_step


def held_at(model, params):
    """The results of a model at given parameters."""
    return model.fit(fixed=dict(zip(model.param_names, params, strict=True)))


class Dense(NamedTuple):
    """The joint normal law of the states at all rows, and of the entries that are present."""

    mean: np.ndarray
    cov: np.ndarray
    flows: np.ndarray
    design: np.ndarray
    values: np.ndarray
    noise: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, system, steps, mean, cov, data, loadings, offsets=0.0, sd=0.0):
        """The columns are offsets + loadings x, with errors. Each may differ by row."""
        size, means, joint = len(mean), [np.array(mean, float)], np.array(cov, float)
        flows = np.eye(size)
        for dt in steps:
            intercept, transition, step_cov = linear_step(*system, dt)
            means.append(intercept + transition @ means[-1])
            cross = transition @ joint[-size:]
            last = cross[:, -size:] @ transition.T + step_cov
            joint = np.block([[joint, cross.T], [cross, last]])
            flows = np.block([[flows, 0 * cross.T], [transition @ flows[-size:], np.eye(size)]])
        data = np.reshape(data, (len(means), -1))
        design = linalg.block_diag(*np.broadcast_to(loadings, (*data.shape, size)))
        present = ~np.isnan(data).ravel()
        noise = np.broadcast_to(np.square(sd), data.shape).ravel()[present]
        values, rows = (data - offsets).ravel()[present], np.nonzero(~np.isnan(data))[0]
        return cls(np.concatenate(means), joint, flows, design[present], values, noise, rows)

    @property
    def variance(self):
        return self.design @ self.cov @ self.design.T + np.diag(self.noise)

    @property
    def errors(self):
        return self.values - self.design @ self.mean

    def effect(self, row, direction):
        """How the states at all rows follow a move at one of them."""
        return self.flows[:, row * len(direction) : (row + 1) * len(direction)] @ direction

    def loglike(self, flat=(), given=None):
        """The density of the entries that are not ``given``, with flat priors on some effects."""

        def integrated(chosen):
            variance, errors = self.variance[np.ix_(chosen, chosen)], self.errors[chosen]
            x = self.design[chosen] @ np.reshape(flat, (-1, len(self.mean))).T
            free = linalg.null_space(x.T)
            volume = np.linalg.slogdet(x.T @ x)[1] / 2
            if not free.size:
                return -volume
            law = stats.multivariate_normal(cov=free.T @ variance @ free)
            return law.logpdf(errors @ free) - volume

        return integrated(self.rows >= 0) - (0 if given is None else integrated(given))

    def smoothed(self, flat=()):
        """The states' means and variances given all entries, by universal kriging."""
        effects = np.reshape(flat, (-1, len(self.mean))).T
        x = self.design @ effects
        bordered = np.block([[self.variance, x], [x.T, np.zeros((x.shape[1],) * 2)]])
        targets = np.vstack([self.design @ self.cov, effects.T])
        weights = np.linalg.solve(bordered, targets)
        mean = self.mean + self.errors @ weights[: len(x)]
        return mean, self.cov.diagonal() - (weights * targets).sum(axis=0)


def on_a_grid(grid, first, transition, data, law):
    """Each row's log density and PIT. ``transition`` has a row of densities for each start."""
    belief, densities, pit = first / first.sum(), [], []
    transition = transition / transition.sum(axis=1, keepdims=True)
    for value in data:
        weights = belief * law(grid).pdf(value)
        densities.append(math.log(weights.sum()))
        pit.append(belief @ law(grid).cdf(value))
        belief = weights / weights.sum() @ transition
    return np.array(densities), np.array(pit)


def heston_vix_particles(params, prices, vix, dt=1 / 252, particles=20_000, seed=0):
    """Each transition's log density of price and VIX, from a flat prior at the first row.

    Particles are drawn about the variance that the VIX implies, and weighted by the variance's
    exact transition. Its integral over a step is a trapezoid sum.
    """
    kappa, theta, sigma, rho, lam, r, a, b, s = params
    rng, decay = np.random.default_rng(seed), math.exp(-kappa * dt)
    scale, degrees = sigma**2 * (1 - decay) / (4 * kappa), 4 * kappa * theta / sigma**2

    def draw(level):
        curve = rng.normal(level, s, particles)
        return np.maximum(((curve / 100) ** 2 - a) / b, 1e-12), 2 * curve / (1e4 * b)

    cloud, weights = draw(vix[0])
    densities = []
    for change, level in zip(np.diff(np.log(prices)), vix[1:], strict=True):
        cloud = rng.choice(cloud, particles, p=weights / weights.sum())
        ends, jacobians = draw(level)
        area = dt * (cloud + ends) / 2
        mean = r * dt + (lam * (1 - rho**2) - 0.5) * area
        mean += rho / sigma * (ends - cloud - kappa * theta * dt + kappa * area)
        weights = stats.ncx2.pdf(ends, degrees, cloud * decay / scale, scale=scale) * jacobians
        weights *= stats.norm.pdf(change, mean, np.sqrt((1 - rho**2) * area))
        densities.append(math.log(weights.mean()))
        cloud = ends
    return np.array(densities) - np.log(prices[1:])
