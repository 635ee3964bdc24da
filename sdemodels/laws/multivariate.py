"""Several numbers with a mean and a covariance, and the normal law that has them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdemodels.kernels import sym
from sdemodels.kernels.matrices import named
from sdemodels.laws.normal import Normal

if TYPE_CHECKING:
    from sympy import Expr, Matrix


class Moments(NamedTuple):
    """Means of shape (..., states) and covariances of shape (..., states, states)."""

    mean: np.ndarray
    cov: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return self.cov.diagonal(0, -2, -1)

    def with_unknown(self, is_unknown: np.ndarray) -> Moments:
        """Give these entries an infinite variance, and no covariance with the others."""
        if not is_unknown.any():
            return self
        touched = is_unknown[..., :, None] | is_unknown[..., None, :]
        infinite = np.where(np.eye(is_unknown.shape[-1], dtype=bool), np.inf, 0.0)
        return Moments(self.mean, np.where(touched, infinite, self.cov))

    def exp(self, chosen: np.ndarray) -> Moments:
        """Give the moments after the ``chosen`` entries of a normal law are exponentiated."""
        with np.errstate(over="ignore", invalid="ignore"):
            mean = np.where(chosen, np.exp(self.mean + self.variance / 2), self.mean)
            scale = np.where(chosen, mean, 1.0)
            cov = np.where(np.outer(chosen, chosen), np.expm1(self.cov), self.cov)
        return Moments(mean, cov * scale[..., None] * scale[..., None, :])

    def log(self, chosen: np.ndarray) -> Moments:
        """Undo ``exp``."""
        scale = np.where(chosen, self.mean, 1.0)
        cov = self.cov / scale[..., None] / scale[..., None, :]
        cov = np.where(np.outer(chosen, chosen), np.log1p(np.maximum(cov, -0.99)), cov)
        mean = np.where(chosen, np.log(scale) - cov.diagonal(0, -2, -1) / 2, self.mean)
        return Moments(mean, cov)


def factorise(cov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a column of standard deviations, and a root of the (perhaps singular) correlations."""
    sd = np.sqrt(np.maximum(cov.diagonal(), 0))[:, None]
    unit = np.where(sd > 0, sd, 1.0)
    sizes, axes = np.linalg.eigh(cov / unit / unit.T)
    return sd, axes * np.sqrt(np.maximum(sizes, 0))


def multivariate_normal_logpdf(value: Matrix, mean: Matrix, cov: Matrix) -> Expr:
    """Build the log density as a sum over the entries, each given those before it."""
    error, rest, total = named("error", value - mean), named("cov", cov), 0
    for i in range(len(value)):
        # A singular covariance has no density, whatever rounding leaves of the variance.
        variance = sym.where(rest[i, i] > 1e-12 * cov[i, i], rest[i, i], sym.nan)
        total += Normal(0, variance if i else rest[i, i]).logpdf(error[i])
        gain = named("gain", rest[:, i] / rest[i, i])
        error = named("error", error - gain * error[i])
        rest = named("cov", rest - gain * rest[i, :])
    return total
