"""A fit with more values held, by the exact law that those may open."""

import warnings
from collections.abc import Mapping

import numpy as np

from sdemodels.estimation.fitting import fit_dataset
from sdemodels.estimation.plan import by_position, plan_for
from sdemodels.estimation.record import Fit
from sdemodels.estimation.search import maximise
from sdemodels.exceptions import EstimationWarning
from sdemodels.likelihood.dataset import Dataset
from sdemodels.likelihood.routes import Candidates, is_negligible


def fit_holding(fit: Fit, held: Mapping[str, float]) -> Fit:
    """Fit the same data with these values held. Its findings are notes, and not warnings.

    Where "auto" would need a slow route and the held values give the equation an exact law, the
    record is that of the equation with those values written in. Its support and rows are the same.
    """
    data, routes = fit.data, fit.routes
    if fit.estimate.is_automatic:
        routes = Candidates.of("auto", fit.spec)
        if _needs_slow_route(data, routes, held) and (exact := _written_in(data, held)):
            data, routes = exact, Candidates.of("auto", exact.spec)
    plan = plan_for(data.spec, routes, by_position(data.spec, held))
    with warnings.catch_warnings(action="ignore", category=EstimationWarning):
        return fit_dataset(plan, data, fit.estimate.cov_type)


def _needs_slow_route(data: Dataset, routes: Candidates, held: Mapping[str, float]) -> bool:
    if not routes.strategies[0].is_series:
        return True
    series = plan_for(data.spec, Candidates(routes.strategies[:1]), by_position(data.spec, held))
    optima = maximise(series, data.path[None], data.timing)
    errors = optima.outcomes["llf_error"], optima.outcomes["estimate_error"]
    return not (optima.converged & is_negligible(*errors, data.timing.n)).all()


def _written_in(data: Dataset, held: Mapping[str, float]) -> Dataset | None:
    """Give the data under the equation with the held values written in, if its law is known."""
    spec = data.spec
    if not spec.is_one_exact_state or spec.initial.entries:
        return None
    values = spec.structure.coordinates.text_values(
        np.array([held.get(n, 0.0) for n in spec.names])
    )
    entries = zip(spec.parameters.entries, values.tolist(), strict=True)
    special = spec.rewritten({p.symbol: f"({value!r})" for p, value in entries if p.name in held})
    if special.structure.family is None:
        return None
    return Dataset(data.owner, special, data.adaptation, data.sample, data.design, data.given_step)
