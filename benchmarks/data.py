"""Seeded samples, drawn by NumPy so that they favour no library."""

import functools

import numpy as np
import pandas as pd

PARAMS = (2.2, 1.9, 0.4)  # kappa, mu, sigma
DT = 1 / 252


@functools.cache
def cir_path(n: int, params: tuple[float, ...] = PARAMS, dt: float = DT) -> np.ndarray:
    """n points of the square-root process, from its mean and by its exact law."""
    kappa, mu, sigma = params
    decay = np.exp(-kappa * dt)
    scale = sigma**2 * (1 - decay) / (4 * kappa)
    draw = np.random.default_rng(0).noncentral_chisquare
    path = [mu]
    for _ in range(n - 1):
        path.append(scale * draw(4 * kappa * mu / sigma**2, path[-1] * decay / scale))
    return np.array(path)


def daily_rates(n: int = 1260) -> pd.Series:
    """A CIR path on trading days, with about nine holidays a year."""
    weekdays = pd.bdate_range("2015-01-05", periods=2 * n)
    is_open = np.random.default_rng(1).random(weekdays.size) > 0.035
    return pd.Series(cir_path(n), index=weekdays[is_open][:n], name="rate")
