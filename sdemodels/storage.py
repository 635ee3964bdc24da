"""Saved results: a versioned state of plain values, and the one function that restores it.

A pickle of results names only ``sdemodels.restore_results`` and built-in types, so internal classes
may change freely. A change to the state needs a new ``FORMAT``, a migration here, and a fixture.
"""

import copyreg
import dataclasses
from typing import Any

import numpy as np

from sdemodels import models
from sdemodels.approx.choice import BUILT_IN
from sdemodels.equation.variants import linked, observed_as, on_calendar
from sdemodels.estimation.estimate import Estimate
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.model import SDEModel
from sdemodels.results import SDEResults, SDEResultsWrapper
from sdemodels.sample import Sample
from sdemodels.sample.design import Design

FORMAT = 1


def results_state(results: Any) -> dict[str, Any]:
    """All that results hold, as built-in values."""
    results = getattr(results, "_results", results)
    model, estimate = results.model, results._estimate
    approx, sample = model._pinned.approx, model.data.sample
    equation, design = model.equation, None if sample is None else model.observations.design
    return {
        "format": FORMAT,
        "name": type(model).__name__,
        "declarations": _declarations(type(model)),
        "sample": None if sample is None else sample.to_state(),
        "design": design.to_state() if design else None,
        "given_dt": model._given_dt,
        "terms": model.terms,
        "columns": equation.columns,
        "time_unit": equation.time_unit,
        "gaps": equation.gaps,
        "noise": equation.noisy,
        "about_sample": model.data.describe(),
        "approx": {"class": type(approx).__name__, "options": dataclasses.asdict(approx)},
        "resolution": model._pinned.resolution,
        "fixed": results.fixed_params,
        "optimizer": results.mle_settings["optimizer"],
        "params": estimate.params.tolist(),
        "cov": estimate.cov.tolist(),
        "llf": float(estimate.llf),
        "nobs": estimate.nobs,
        "cov_type": estimate.cov_type,
        "cov_kwds": estimate.cov_kwds,
        "converged": estimate.converged,
        "iterations": estimate.iterations,
        "automatic": estimate.automatic,
        "maximised": estimate.maximised,
        "notes": list(estimate.notes),
    }


def restore_results(state: dict[str, Any]) -> SDEResultsWrapper:
    """Rebuild saved results. ``pickle`` calls this, so its name and meaning never change."""
    if state["format"] > FORMAT:
        raise ValueError(
            f"These results are in format {state['format']}, and this version of sdemodels reads "
            f"up to format {FORMAT}. Upgrade it."
        )
    name, declarations = state["name"], state["declarations"]
    kind: Any = getattr(models, name) if name in models.__all__ else None
    if kind is None or _declarations(kind) != declarations:
        kind = type(name, (SDEModel,), declarations)

    approx = BUILT_IN[state["approx"]["class"]](**state["approx"]["options"])
    sample = None if state["sample"] is None else Sample.from_state(state["sample"])
    model = object.__new__(kind)
    equation = on_calendar(linked(kind.equation, state["terms"]), state["time_unit"])
    equation = observed_as(equation, state["columns"], state["gaps"], state["noise"])
    design = Design.from_state(state["design"]) if state["design"] else None
    model._attach(equation, sample, state["about_sample"]["step"], approx, design)
    model.terms, model._pinned = state["terms"], Likelihood(equation, approx, state["resolution"])
    model._given_dt = state["given_dt"]
    if sample is None:
        model.data.forget(state["about_sample"])

    fields = {field: state[field] for field in Estimate._fields}
    fields |= {"params": np.array(state["params"]), "cov": np.array(state["cov"])}
    estimate = Estimate(**fields)._replace(notes=tuple(state["notes"]))
    return SDEResultsWrapper(SDEResults(model, estimate, dict(state["fixed"]), state["optimizer"]))


def _declarations(kind: type[SDEModel]) -> dict[str, Any]:
    equation = kind.equation
    states = equation.states
    supports = (
        kind.support if isinstance(kind.support, dict) else dict.fromkeys(states, kind.support)
    )
    return {
        "states": states,
        "drift": equation.drift,
        "diffusion": equation.diffusion,
        "parameters": dict(zip(equation.names, equation.bounds, strict=True)),
        "support": {state: tuple(map(float, ends)) for state, ends in supports.items()},
        "transforms": dict(kind.transforms),
        "fixed": {name: float(value) for name, value in kind.fixed.items() if value is not None},
    }


def _reduce(results: Any) -> tuple:
    return restore_results, (results_state(results),)


restore_results.__module__ = "sdemodels"
copyreg.pickle(SDEResults, _reduce)
copyreg.pickle(SDEResultsWrapper, _reduce)
