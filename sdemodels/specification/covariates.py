"""Parameters that follow covariates, through a linear predictor and a link."""

import math
from dataclasses import replace
from functools import lru_cache

from sdemodels.laws.support import LINE, POSITIVE, Interval
from sdemodels.specification.parameters import MAX_PARAMETERS, Parameter, Role
from sdemodels.specification.spec import ModelSpec
from sdemodels.specification.text import parse

#: What patsy calls the constant column.
INTERCEPT = "Intercept"


def with_covariates(
    spec: ModelSpec, predictors: tuple[tuple[str, tuple[str, ...]], ...]
) -> ModelSpec:
    """Replace parameters by linear predictors, whose columns ``predictors`` names for each.

    A link keeps each within its bounds: the logarithm for one bound, and the logit for two. Where
    it can, the intercept keeps the parameter's own symbol, so that the optimiser sees the same
    equation as without covariates.
    """
    return _with_covariates(spec, predictors) if predictors else spec


@lru_cache(maxsize=256)
def _with_covariates(
    spec: ModelSpec, predictors: tuple[tuple[str, tuple[str, ...]], ...]
) -> ModelSpec:
    entries: list[Parameter] = []
    covariates: list[str] = []
    replacements, shown, columns_of = {}, list(spec.dynamics.shown), dict(predictors)
    for parameter in spec.parameters.entries:
        name, bounds = parameter.name, parameter.bounds
        if name not in columns_of:
            entries.append(parameter)
            continue
        columns, has_intercept = columns_of[name], INTERCEPT in columns_of[name]
        keeps_symbol = has_intercept and bounds in (LINE, POSITIVE)
        if keeps_symbol:
            entries.append(Parameter(f"{name}.{INTERCEPT}", name, bounds, logged=bounds != LINE))
        summands = []
        for column in columns:
            if column == INTERCEPT and keeps_symbol:
                continue
            # Without an intercept, the coefficients carry the level and cannot start at zero.
            # Saved strategies refer to these symbols, so their spelling is part of the format.
            role, prefix = (Role.EFFECT, "_b") if has_intercept else (Role.COEFFICIENT, "_c")
            symbol = f"{prefix}{len(entries)}"
            entries.append(Parameter(f"{name}.{column}", symbol, LINE, role))
            if column != INTERCEPT:
                covariates.append(f"_z{len(covariates)}")
                symbol += f" * {covariates[-1]}"
            summands.append(symbol)
        intercept = name if keeps_symbol else None
        replacements[name] = f"({_inverse_link(intercept, ' + '.join(summands), bounds)})"
        predictor = " + ".join(column.replace(INTERCEPT, "1") for column in columns)
        shown.append(f"{_link(name, bounds)} ~ {predictor}")
    if len(entries) > MAX_PARAMETERS:
        raise ValueError(
            f"The formulas give {len(entries)} parameters, and the limit is {MAX_PARAMETERS}. "
            "Check that no column of numbers was read as text, which makes a level of each value."
        )
    spec = spec.rewritten(replacements)
    dynamics, every = spec.dynamics, (*spec.covariates, *covariates)
    texts = [text for term in dynamics.terms for text in term.formulas]
    moving = tuple(name for name in every if any(name in parse(text).names for text in texts))
    return replace(
        spec,
        parameters=replace(spec.parameters, entries=tuple(entries), predictors=predictors),
        dynamics=replace(dynamics, shown=tuple(shown), covariates=moving),
        covariates=every,
    )


def _inverse_link(intercept: str | None, predictor: str, bounds: Interval) -> str:
    """Write the parameter in terms of its predictor, and of its own symbol if that is kept."""
    low, high = bounds
    if not predictor:
        return str(intercept)
    if bounds.is_line:
        return f"{intercept} + {predictor}" if intercept else predictor
    if bounds.is_finite:
        return f"{low!r} + {high - low!r} / (1 + exp(-({predictor})))"
    if intercept:
        return f"{intercept} * exp({predictor})"
    return f"{low!r} + exp({predictor})" if math.isfinite(low) else f"{high!r} - exp({predictor})"


def _link(name: str, bounds: Interval) -> str:
    """Write the function of the parameter that is linear in the covariates."""
    low, high = bounds
    if bounds.is_finite:
        return f"logit({name} in ({low:g}, {high:g}))"
    if math.isfinite(low):
        return f"log({name} - {low:g})" if low else f"log({name})"
    return f"log({high:g} - {name})" if math.isfinite(high) else name
