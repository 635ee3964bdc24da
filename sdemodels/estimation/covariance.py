"""Covariances of the estimates.

They are formed in the optimiser's basis, where the Hessian is the identity, and only then mapped to
natural parameters. So nothing ill-conditioned is inverted, whatever the data's units.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sdemodels.estimation.bounds import Bound, add_sudden_breaks, along, bounds_touched, pinned_by
from sdemodels.estimation.clusters import Clusters
from sdemodels.estimation.curvature import FINE, ORDINARY, Surface
from sdemodels.estimation.identification import (
    across_a_ridge,
    beyond_their_sizes,
    redundant_directions,
    sees_only_moments,
    unseen_directions,
    without_traces,
)
from sdemodels.estimation.plan import FitPlan
from sdemodels.likelihood.dataset import Dataset
from sdemodels.optimiser.records import Optima
from sdemodels.sample import Timing

DESCRIPTIONS = {
    "robust": "robust (sandwich)",
    "nonrobust": "nonrobust (Hessian)",
    "opg": "opg (outer product)",
    "HAC": "HAC",
    "cluster": "cluster",
}
_SPELLINGS = {name.lower(): name for name in DESCRIPTIONS} | {"hc0": "robust"}
_OPTIONS = {"HAC": ("maxlags", "kernel", "use_correction"), "cluster": ("use_correction",)}


class NeweyWest(NamedTuple):
    """The options of the "HAC" covariance, under statsmodels' names."""

    maxlags: int
    kernel: str = "bartlett"
    use_correction: bool = False

    def long_run(self, scores: np.ndarray) -> np.ndarray:
        """Give the long-run covariance of scores of shape (free parameters, transitions)."""
        from statsmodels.stats.sandwich_covariance import S_hac_simple, kernel_dict

        free, n = scores.shape
        correction = n / (n - free) if self.use_correction else 1.0
        return correction * S_hac_simple(scores.T, self.maxlags, kernel_dict[self.kernel])


class CovarianceType(NamedTuple):
    """A user's ``cov_type`` and ``cov_kwds``, checked."""

    name: str
    options: NeweyWest | Clusters | None = None

    @classmethod
    def read(
        cls, cov_type: str, cov_kwds: Mapping | None, nobs: int, data: Dataset | None = None
    ) -> CovarianceType:
        """Check the options, for a sample of ``nobs`` transitions. Clusters need its ``data``."""
        name = _SPELLINGS.get(str(cov_type).lower())
        if name is None:
            known = ", ".join(DESCRIPTIONS)
            raise ValueError(f"Unknown cov_type {cov_type!r}. Choose from {known}.")
        for key in cov_kwds or ():
            if key not in _OPTIONS.get(name, ()):
                raise ValueError(
                    f"cov_kwds has {key!r}, which cov_type={name!r} does not take. Only 'HAC' has "
                    "maxlags and kernel, and it and 'cluster' have use_correction. The clusters "
                    "are the model's own groups=."
                )
        if name == "cluster":
            return cls(name, Clusters.of(data, bool((cov_kwds or {}).get("use_correction", True))))
        if name != "HAC":
            return cls(name)
        given = {key: value for key, value in (cov_kwds or {}).items() if value is not None}
        lags, kernel, use_correction = NeweyWest(int(4 * (nobs / 100) ** (2 / 9)))._replace(**given)
        if not isinstance(lags, int | np.integer) or not 0 <= lags < nobs:
            raise ValueError(f"maxlags must be a whole number from 0 to {nobs - 1}, not {lags!r}.")
        if kernel not in ("bartlett", "uniform"):
            raise ValueError(f"kernel must be 'bartlett' or 'uniform', not {kernel!r}.")
        return cls(name, NeweyWest(int(lags), kernel, bool(use_correction)))

    @classmethod
    def restored(cls, name: str, keywords: Mapping) -> CovarianceType:
        """Rebuild a type from its ``keywords``. It needs ``on`` before it computes anything."""
        options = Clusters if name == "cluster" else NeweyWest
        return cls(name, options(**keywords) if keywords else None)

    def on(self, data: Dataset) -> CovarianceType:
        """Give the same type for a fit of these data."""
        options = {key: value for key, value in self.keywords.items() if key != "n_groups"}
        return self.read(self.name, options, data.timing.n, data)

    @property
    def keywords(self) -> dict[str, Any]:
        """The ``cov_kwds``, with every default filled in."""
        if isinstance(self.options, Clusters):
            return {
                "n_groups": self.options.n_groups,
                "use_correction": self.options.use_correction,
            }
        return {} if self.options is None else self.options._asdict()

    def spread(self, scores: np.ndarray) -> np.ndarray:
        """Give the variance of the sum of scores of shape (free parameters, transitions)."""
        return scores @ scores.T if self.options is None else self.options.long_run(scores)

    def assemble(self, root: np.ndarray, middle: np.ndarray) -> np.ndarray:
        """Combine square roots of the inverse Hessians with the scores' variance in that basis."""
        if self.name == "nonrobust":
            return root.mT @ root
        if self.name == "opg":
            middle = np.linalg.pinv(np.nan_to_num(middle), hermitian=True)
        return root.mT @ middle @ root

    def __str__(self) -> str:
        if isinstance(self.options, Clusters):
            return f"cluster ({self.options.n_groups} groups)"
        lags = "" if self.options is None else f" ({self.options.maxlags} lags)"
        return DESCRIPTIONS[self.name] + lags


class Uncertainty(NamedTuple):
    """The covariances of a batch of fits, and the parameters that have no ordinary error.

    Attributes
    ----------
    matrices
        The covariances, with each estimate held on any bounds that it lies on.
    unidentified, on_bound
        For each fit, the parameters that the data do not determine, and those that a bound does.
    bounds
        The bounds of each fit that lies on any, by its row.
    """

    matrices: np.ndarray
    unidentified: np.ndarray
    on_bound: np.ndarray
    bounds: dict[int, list[Bound]]

    @property
    def bse(self) -> np.ndarray:
        return np.where(self.on_bound, np.nan, standard_errors(self.matrices))


def covariance(
    plan: FitPlan,
    optima: Optima,
    params: np.ndarray,
    paths: np.ndarray,
    timing: Timing,
    cov_type: CovarianceType,
) -> Uncertainty:
    """Give each fit's covariance, and mark the parameters that have no ordinary error."""
    jacobians = plan.spec.structure.coordinates.natural_jacobian(params)
    for j, _ in plan.fixed:
        jacobians[:, j] = 0.0
    basis = optima.basis
    unidentified, on_bound = np.zeros(params.shape, dtype=bool), np.zeros(params.shape, dtype=bool)
    bounds = bounds_touched(plan.spec, plan.region, optima)
    if plan.spec.structure.breaks:
        add_sudden_breaks(bounds, plan.profile, optima, timing)
    is_blind = sees_only_moments(plan.routes[0].likelihood)
    if optima.are_all_clear and not (bounds or is_blind or cov_type.options):
        matrices = cov_type.assemble(basis @ jacobians.mT, basis @ optima.opg @ basis.mT)
        return Uncertainty(matrices, unidentified, on_bound, bounds)

    # A probe of the Hessian may have left the region where the kernel is finite.
    basis, faces = np.where(np.isfinite(basis), basis, 0.0), {}
    is_rounded = optima.outcomes["is_rounded"]

    def surface(row: int) -> Surface:
        return Surface(plan.likelihood_of(optima, row), paths[row], timing)

    for row, touched in bounds.items():
        faces[row] = along(touched, plan.region.free)
        precision = FINE if is_rounded[row] else ORDINARY
        held, _ = surface(row).basis(optima.points[row], faces[row], precision)
        basis[row], basis[row, : len(held)] = 0.0, held
        on_bound[row] = pinned_by(touched, plan.spec, plan.region, params[row], optima.opg[row])
        jacobians[row] = np.nan_to_num(jacobians[row], posinf=0, neginf=0)
    for row in np.flatnonzero(
        (optima.outcomes["is_clear"] == 0) & ~is_rounded.astype(bool)
    ).tolist():
        free = faces.get(row, plan.region.free)
        if len(across := across_a_ridge(free, basis[row], optima.opg[row])) < len(free):
            held, _ = surface(row).basis(optima.points[row], across, ORDINARY)
            basis[row], basis[row, : len(held)] = 0.0, held
    middle = basis @ optima.opg @ basis.mT
    for row in range(len(paths)) if cov_type.options else is_rounded.nonzero()[0].tolist():
        middle[row] = cov_type.spread(basis[row] @ surface(row).scores(optima.points[row]))
    matrices = cov_type.assemble(basis @ jacobians.mT, middle)

    ranks = np.count_nonzero(np.vecdot(basis, basis), axis=1)
    is_suspect = (is_blind | (ranks < len(plan.region.free))) & np.isfinite(optima.llf)
    for row in np.flatnonzero(is_suspect).tolist():
        point, opg, free = optima.points[row], optima.opg[row], faces.get(row, plan.region.free)
        inner = plan.spec.structure.coordinates.working_jacobian(params[row])
        units = (abs(inner.T @ opg @ inner).diagonal() + 1e-300) ** -0.5
        flat = redundant_directions(free, point, opg, jacobians[row], len(free) - ranks[row])
        flat = beyond_their_sizes(flat, params[row], units)
        flat *= (flat**2).sum(axis=0) > 100 * matrices[row].diagonal()
        flat = without_traces(flat, params[row], units, matrices[row].diagonal())
        if is_blind:
            unseen = unseen_directions(plan, params[row], units, paths[row], timing)
            flat = np.vstack([flat, unseen])
        unidentified[row] = flat.any(axis=0)
        matrices[row] += flat.T @ flat
    return Uncertainty(matrices, unidentified, on_bound, bounds)


def standard_errors(matrices: np.ndarray) -> np.ndarray:
    """Give the roots of the covariances' diagonals."""
    return np.sqrt(np.maximum(matrices.diagonal(0, -2, -1), 0.0))
