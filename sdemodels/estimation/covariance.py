"""Covariances of the estimates.

They are formed in the optimiser's basis, where the Hessian is the identity, and only then mapped to
natural parameters. So nothing ill-conditioned is inverted, whatever the data's units.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sdemodels.equation import Timing, form_of
from sdemodels.estimation.fit import Estimator, Fits
from sdemodels.estimation.region import region_of
from sdemodels.estimation.vectors import REDUNDANT

DESCRIPTIONS = {
    "robust": "robust (sandwich)",
    "nonrobust": "nonrobust (Hessian)",
    "opg": "opg (outer product)",
    "HAC": "HAC",
}
_SPELLINGS = {name.lower(): name for name in DESCRIPTIONS} | {"hc0": "robust"}


def read_options(cov_type: str, cov_kwds: Mapping | None, nobs: int) -> tuple[str, dict[str, Any]]:
    """The covariance type and all its options, checked."""
    kind = _SPELLINGS.get(str(cov_type).lower())
    if kind is None:
        raise ValueError(f"Unknown cov_type {cov_type!r}. Choose from {', '.join(DESCRIPTIONS)}.")
    options: dict[str, Any] = {}
    if kind == "HAC":
        newey_west = int(4 * (nobs / 100) ** (2 / 9))
        options = {"maxlags": newey_west, "kernel": "bartlett", "use_correction": False}
    for key, value in (cov_kwds or {}).items():
        if key not in options:
            raise ValueError(
                f"cov_kwds has {key!r}, which cov_type={kind!r} does not take. Only 'HAC' has "
                "options: maxlags, kernel and use_correction."
            )
        options[key] = options[key] if value is None else value
    if options:
        lags = options["maxlags"]
        if not isinstance(lags, int | np.integer) or not 0 <= lags < nobs:
            raise ValueError(f"maxlags must be a whole number from 0 to {nobs - 1}, not {lags!r}.")
        if options["kernel"] not in ("bartlett", "uniform"):
            raise ValueError(f"kernel must be 'bartlett' or 'uniform', not {options['kernel']!r}.")
        options |= {"maxlags": int(lags), "use_correction": bool(options["use_correction"])}
    return kind, options


def covariance(
    estimator: Estimator,
    fits: Fits,
    params: np.ndarray,
    paths: np.ndarray,
    timing: Timing,
    kind: str,
    options: Mapping[str, Any],
) -> tuple[np.ndarray, np.ndarray]:
    """For each fit, its covariance and which of its parameters are not identified."""
    likelihood, basis, size = estimator.likelihood, fits.basis, fits.size
    slopes = form_of(likelihood.equation).natural_slopes(params)
    for j, _ in estimator.fixed:
        slopes[:, j] = 0.0
    root = basis @ slopes.mT
    if kind == "nonrobust":
        matrices = root.mT @ root
    else:
        middle = basis @ fits.opg @ basis.mT
        if kind == "opg":
            middle = np.linalg.pinv(np.nan_to_num(middle), hermitian=True)
        elif kind == "HAC":
            for row, path in enumerate(paths):
                at = estimator.used(fits.one(row)).likelihood
                scores = basis[row] @ at.working_rows(fits.points[row], path, timing)[1:]
                middle[row] = _long_run(scores, size - len(estimator.fixed), **options)
        matrices = root.mT @ middle @ root

    loose = np.zeros(params.shape, dtype=bool)
    lost = size - len(estimator.fixed) - basis.any(axis=2).sum(axis=1)
    for row in lost.nonzero()[0]:
        if np.isfinite(fits.llf[row]):
            extra = _flat_variance(estimator, fits.one(row), slopes[row], lost[row])
            loose[row] = extra.diagonal() > 100 * matrices[row].diagonal()
            matrices[row] += extra * np.outer(loose[row], loose[row])
    return matrices, loose


def _long_run(
    scores: np.ndarray, free: int, maxlags: int, kernel: str, use_correction: bool
) -> np.ndarray:
    from statsmodels.stats.sandwich_covariance import S_hac_simple, kernel_dict

    n = scores.shape[1]
    correction = n / (n - free) if use_correction else 1.0
    return correction * S_hac_simple(scores.T, maxlags, kernel_dict[kernel])


def _flat_variance(estimator: Estimator, fit: Fits, slopes: np.ndarray, count: int) -> np.ndarray:
    """A huge variance along the flattest directions. Infinity would spoil tests of the others."""
    free = region_of(estimator.likelihood.equation, estimator.fixed).free
    information = free @ fit.opg @ free.T
    scale = np.sqrt(information.diagonal())
    scale = np.where(scale > 0, scale, 1 / np.maximum(abs(free @ fit.points), 1))
    flat = np.linalg.eigh(information / np.outer(scale, scale))[1][:, :count].T
    root = (flat / scale) @ free @ slopes.T
    return root.T @ root / REDUNDANT
