"""statsmodels' own optimisers, for ``fit(method=...)``. Their answer is a start, never the end."""

import warnings
from collections.abc import Callable

import numpy as np
from statsmodels.base.model import GenericLikelihoodModel, LikelihoodModel

from sdemodels.estimation.plan import FitPlan
from sdemodels.estimation.search import maximise
from sdemodels.sample import Timing

METHODS = ("newton", "nm", "bfgs", "lbfgs", "powell", "cg", "ncg", "minimize", "basinhopping")


def external_start(
    plan: FitPlan,
    path: np.ndarray,
    timing: Timing,
    start: np.ndarray | None,
    method: str,
    callback: Callable | None,
) -> np.ndarray | None:
    """Give the parameters where ``method`` stops, or ``start`` if it ends up nowhere sensible."""
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Leave it out, or use {', '.join(METHODS)}.")
    first = maximise(plan.changed(maxiter=0), path[None], timing, start)
    likelihood, coordinates = plan.likelihood_of(first, 0), plan.spec.structure.coordinates
    # In these coordinates the problem is well scaled, as these optimisers need it to be.
    origin, basis = first.points[0], first.basis[0]
    basis = basis[basis.any(axis=1)] * np.sqrt(timing.n)
    normals, floors = plan.region.constraints
    if not len(basis):
        return start

    def totals(v: np.ndarray) -> np.ndarray:
        return likelihood.totals((origin + v @ basis)[None, None], path[None], timing)[0, 0]

    def loglike(v: np.ndarray) -> float:
        inside = (normals @ (origin + v @ basis) >= floors).all()
        return np.nan_to_num(totals(v)[0], nan=-1e100) if inside else -1e100

    def report(v: np.ndarray, *_: object) -> None:
        if callback:
            callback(coordinates.natural(origin + v @ basis))

    rows = np.zeros(timing.n)
    problem = GenericLikelihoodModel(rows, loglike=loglike, score=lambda v: basis @ totals(v)[1:])
    options: dict[str, object] = {
        "maxiter": plan.settings.maxiter,
        "disp": False,
        "skip_hessian": True,
    }
    if method == "basinhopping":
        options["rng"] = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):  # The verdict is ours to give.
        try:
            v = LikelihoodModel.fit(
                problem, np.zeros(len(basis)), method, callback=report, **options
            ).params
        except np.linalg.LinAlgError:
            return start
    return coordinates.natural(origin + v @ basis) if loglike(v) > -1e100 else start
