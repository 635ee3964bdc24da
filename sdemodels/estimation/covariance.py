"""Covariances of the estimates.

They are formed in the optimiser's basis, where the Hessian is the identity, and only then mapped to
natural parameters. So nothing ill-conditioned is inverted, whatever the data's units.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sdemodels.equation import Timing, form_of
from sdemodels.estimation.fit import Estimator, Fits
from sdemodels.estimation.identification import (
    redundant_directions,
    sees_only_moments,
    unseen_directions,
)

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
    # A probe of the Hessian may have left the region where the kernel is finite.
    basis = np.where(np.isfinite(basis), basis, 0.0)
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
    lengths, free = np.vecdot(basis, basis), size - len(estimator.fixed)
    blind = bool(likelihood.equation.uncertain) and sees_only_moments(likelihood)
    if not blind and np.count_nonzero(lengths) == free * len(paths):
        return matrices, loose
    lost = free - np.count_nonzero(lengths, axis=1)
    for row in range(len(paths)) if blind else lost.nonzero()[0]:
        if np.isfinite(fits.llf[row]):
            flat = redundant_directions(estimator, fits.one(row), slopes[row], lost[row])
            flat *= (flat**2).sum(axis=0) > 100 * matrices[row].diagonal()
            if blind:
                inner = form_of(likelihood.equation).working_slopes(params[row])
                units = ((inner.T @ fits.opg[row] @ inner).diagonal() + 1e-300) ** -0.5
                unseen = unseen_directions(estimator, params[row], units, paths[row], timing)
                flat = np.vstack([flat, unseen])
            loose[row] = flat.any(axis=0)
            matrices[row] += flat.T @ flat
    return matrices, loose


def standard_errors(matrices: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(matrices.diagonal(0, -2, -1), 0))


def _long_run(
    scores: np.ndarray, free: int, maxlags: int, kernel: str, use_correction: bool
) -> np.ndarray:
    from statsmodels.stats.sandwich_covariance import S_hac_simple, kernel_dict

    n = scores.shape[1]
    correction = n / (n - free) if use_correction else 1.0
    return correction * S_hac_simple(scores.T, maxlags, kernel_dict[kernel])
