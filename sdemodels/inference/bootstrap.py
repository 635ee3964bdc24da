"""The parametric bootstrap of one fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from sdemodels.estimation.fit import Estimator
from sdemodels.inference.refits import Experiment, report_lost
from sdemodels.reporting.report import Report, number
from sdemodels.simulation.simulator import Simulator


def experiment_from(results: Any, estimators: list[Estimator]) -> Experiment:
    """Paths from a fitted model, from the first observation and on the sample's own clock."""
    sample = results.model.sample
    simulator = Simulator.choose(results.model.equation, results.params)
    return Experiment(simulator, sample.values[:, :1], sample.steps, sample.times[:-1], estimators)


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
    (refits,) = experiment_from(results, [results.estimator]).run(reps, **options)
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
