"""One fit from start to finish, and its record as plain values."""

from typing import Any, NamedTuple

import numpy as np

from sdemodels.approx.auto import Auto
from sdemodels.equation import Timing
from sdemodels.estimation import optimiser
from sdemodels.estimation.covariance import covariance
from sdemodels.estimation.findings import findings
from sdemodels.estimation.fit import Estimator, Fits
from sdemodels.exceptions import warn


class Estimate(NamedTuple):
    """All that a fit found. With the model, it is all that results hold."""

    params: np.ndarray
    cov: np.ndarray
    llf: float
    nobs: int
    cov_type: str
    cov_kwds: dict[str, Any]
    converged: bool
    iterations: int
    notes: tuple[str, ...]
    #: Whether "auto" chose the route.
    automatic: bool
    #: False once the estimates are corrected, or carried over to other data.
    maximised: bool = True


def conclude(
    estimator: Estimator,
    fits: Fits,
    path: np.ndarray,
    timing: Timing,
    cov_type: str,
    cov_kwds: dict[str, Any],
) -> Estimate:
    """The estimate from a batch of one fit. This is where its warnings are raised."""
    fit, params = fits.one(0), estimator.params(fits)
    cov, loose = covariance(estimator, fits, params, path[None], timing, cov_type, cov_kwds)
    notes, used = [], estimator.used(fit)
    for note, category in findings(used, fit, params[0], loose[0], timing):
        warn(note, category)
        notes.append(note)
    automatic = isinstance(estimator.likelihood.approx, Auto)
    if automatic and not used.likelihood.approx.true:
        reason = "the coefficients change too much within a step"
        if not used.likelihood.equation.timed:
            reason = "the diffusion vanishes, or is tiny beside the drift, at some of the data"
        notes.append(
            f"No route reaches the true likelihood, as {reason}. These are "
            "quasi-maximum-likelihood estimates."
        )
    llf = float(estimator.llf(fit, path, timing))
    status, iterations, *_ = fit.outcome
    verdict = status == optimiser.CONVERGED, int(iterations), tuple(notes), automatic
    return Estimate(params[0], cov[0], llf, timing.n, cov_type, cov_kwds, *verdict)
