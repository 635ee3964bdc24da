"""statsmodels' own optimisers, for ``fit(method=...)``. Their answer is a start, never the end."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from statsmodels.base.model import GenericLikelihoodModel, LikelihoodModel

from sdemodels.equation import Timing, form_of
from sdemodels.estimation.fit import Estimator

METHODS = ("newton", "nm", "bfgs", "lbfgs", "powell", "cg", "ncg", "minimize", "basinhopping")


def external_start(
    estimator: Estimator,
    path: np.ndarray,
    timing: Timing,
    start: np.ndarray | None,
    method: str,
    callback: Callable | None,
) -> np.ndarray | None:
    """The parameters where ``method`` stops, or ``start`` if it ends up nowhere sensible."""
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Leave it out, or use {', '.join(METHODS)}.")
    first = estimator._replace(maxiter=0).fit(path[None], timing, start).one(0)
    likelihood, form = estimator.used(first).likelihood, form_of(estimator.likelihood.equation)
    # In these coordinates the problem is well scaled, as these optimisers need it to be.
    origin, basis = first.points, first.basis[first.basis.any(axis=1)] * np.sqrt(timing.n)
    limits = estimator.region.limits
    if not len(basis):
        return start

    def totals(v: np.ndarray) -> np.ndarray:
        return likelihood.totals((origin + v @ basis)[None, None], path[None], timing)[0, 0]

    def loglike(v: np.ndarray) -> float:
        inside = (limits[:, :-1] @ (origin + v @ basis) >= limits[:, -1]).all()
        return np.nan_to_num(totals(v)[0], nan=-1e100) if inside else -1e100

    def report(v: np.ndarray, *_: Any) -> None:
        if callback:
            callback(form.natural(origin + v @ basis))

    rows = np.zeros(timing.n)
    problem = GenericLikelihoodModel(rows, loglike=loglike, score=lambda v: basis @ totals(v)[1:])
    options: dict[str, Any] = {"maxiter": estimator.maxiter, "disp": False, "skip_hessian": True}
    if method == "basinhopping":
        options["rng"] = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):  # the verdict is ours to give
        try:
            v = LikelihoodModel.fit(
                problem, np.zeros(len(basis)), method, callback=report, **options
            ).params
        except np.linalg.LinAlgError:
            return start
    return form.natural(origin + v @ basis) if loglike(v) > -1e100 else start
