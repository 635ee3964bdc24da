"""The parametric bootstrap of one fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sdemodels.inference.refits import Experiment, Refit, report_lost
from sdemodels.reporting.report import Report, number
from sdemodels.simulation.simulator import Simulator


def experiment_from(null: Any, *fits: Any, params: np.ndarray | None = None) -> Experiment:
    """Paths from a fitted model, or from it at other ``params``, to which ``fits`` are refitted.

    They start from the first observation, on the sample's own clock.
    """
    model, params = null.model, null.params if params is None else params
    refits = [Refit(fit.estimator, fit.model.observations.layout[1]) for fit in fits]
    simulator, observations = Simulator.choose(model.equation, params), model.observations
    origin = model._origin(params)
    return Experiment(simulator, origin, observations.layout[1], refits, observations.missing)


@dataclass(frozen=True, repr=False)
class Bootstrap:
    """Estimates from paths that were simulated from the fitted model.

    Attributes
    ----------
    params
        The estimates, one row a replicate. A failed refit is a row of NaN.
    bse
        Their standard deviation.
    bias
        Their mean, less the original estimate.
    failed
        The number of refits that failed.
    """

    params: Any
    bse: Any
    bias: Any
    failed: int
    _report: Report

    def summary(self) -> Report:
        return self._report

    def __repr__(self) -> str:
        return str(self._report)


def bootstrap(results: Any, reps: int, **options: Any) -> Bootstrap:
    (refits,) = experiment_from(results, results).run(reps, **options)
    model = results.model
    draws = pd.DataFrame(refits.params, columns=model.param_names)
    errors = draws - results.params
    failed = int(draws.isna().any(axis=1).sum())
    columns = {
        "estimate": results.params,
        "bias": errors.mean(),
        "median bias": errors.median(),
        "std err": errors.std(),
    }
    rows = zip(model.param_names, *columns.values(), strict=True)
    report = Report(
        "Parametric Bootstrap",
        [("Model:", type(model).__name__, "Replicates:", str(reps))],
        [[["", *columns], *([name, *map(number, row)] for name, *row in rows)]],
        report_lost(failed, reps, "refits"),
    )
    values = draws, columns["std err"], columns["bias"]
    params, bse, bias = values if model.data.labelled else (v.to_numpy() for v in values)
    return Bootstrap(params, bse, bias, failed, report)
