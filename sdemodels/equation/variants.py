"""An equation as one sample sees it: with hidden states, noise or covariates."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from sdemodels.equation.declaration import MAX_PARAMETERS
from sdemodels.equation.equation import LINE, Equation
from sdemodels.equation.text import substitute


@lru_cache(maxsize=256)
def observed_as(
    equation: Equation, columns: tuple[int, ...], gaps: tuple[int, ...], noise: bool
) -> Equation:
    """``columns`` are the states that the data holds, and ``gaps`` those with missing entries."""
    states = range(len(equation.states))
    uncertain = tuple(i for i in states if noise or i not in columns or i in gaps)
    extra = tuple(f"noise_{equation.states[i]}" for i in sorted(columns) if noise)
    if taken := [name for name in extra if name in equation.names]:
        raise ValueError(f"noise=True adds a parameter '{taken[0]}', which exists. Rename yours.")
    return equation._replace(
        names=equation.names + extra,
        symbols=equation.symbols + extra,
        bounds=equation.bounds + ((0.0, math.inf),) * len(extra),
        columns=columns,
        gaps=gaps,
        uncertain=uncertain,
        noisy=noise,
    )


def on_calendar(equation: Equation, time_unit: float) -> Equation:
    """Keep ``t`` in calendar years within a step too, when dt is in another unit."""
    if time_unit == 1:
        return equation
    return _rewritten(equation, {"t": f"(t * {time_unit!r})"})._replace(time_unit=time_unit)


def _rewritten(equation: Equation, replacements: Mapping[str, str]) -> Equation:
    rows = (equation.drift, *equation.diffusion)
    drift, *diffusion = (tuple(substitute(text, replacements) for text in row) for row in rows)
    return equation._replace(drift=drift, diffusion=tuple(diffusion))


def linked(equation: Equation, terms: Mapping[str, Sequence[str]]) -> Equation:
    """Replace parameters by linear predictors, whose columns ``terms`` names for each.

    A link keeps each within its bounds: the logarithm for one bound, and the logit for two. Where
    it can, the intercept keeps the parameter's own symbol, so that the optimiser sees the same
    equation as without covariates. Covariates are numbered in order, leaving out intercepts.
    """
    names, symbols, bounds, logs, covariates = list[str](), [], [], [], list[str]()
    replacements, shown = {}, list(equation.shown)
    for name, (low, high) in zip(equation.names, equation.bounds, strict=True):
        labels, parts, keeps = terms.get(name), [], low in (0, -math.inf) and high == math.inf
        if labels is None or ("Intercept" in labels and keeps):
            logs += [len(names)] * (labels is not None and low == 0)
            names.append(name if labels is None else f"{name}.Intercept")
            symbols.append(name)
            bounds.append((low, high))
        for label in labels or ():
            if label == "Intercept" and keeps:
                continue
            # Without an intercept, the coefficients carry the level and cannot start at zero.
            symbols.append(f"_{'b' if 'Intercept' in (labels or ()) else 'c'}{len(names)}")
            names.append(f"{name}.{label}")
            bounds.append(LINE)
            covariates += [f"_z{len(covariates)}"] * (label != "Intercept")
            parts.append(symbols[-1] + (f" * {covariates[-1]}" if label != "Intercept" else ""))
        if labels is not None:
            base = name if name in symbols else None
            replacements[name] = f"({_inverse_link(base, ' + '.join(parts), low, high)})"
            predictor = " + ".join(label.replace("Intercept", "1") for label in labels)
            shown.append(f"{_link(name, low, high)} ~ {predictor}")
    if len(names) > MAX_PARAMETERS:
        raise ValueError(
            f"The formulas give {len(names)} parameters, and the limit is {MAX_PARAMETERS}. Check "
            "that no column of numbers was read as text, which makes a level of each value."
        )
    return _rewritten(equation, replacements)._replace(
        names=tuple(names),
        symbols=tuple(symbols),
        bounds=tuple(bounds),
        shown=tuple(shown),
        covariates=tuple(covariates),
        logs=tuple(logs),
    )


def _inverse_link(base: str | None, predictor: str, low: float, high: float) -> str:
    if not predictor:
        return str(base)
    if math.isinf(low) and math.isinf(high):
        return f"{base} + {predictor}" if base else predictor
    if math.isfinite(low) and math.isfinite(high):
        return f"{low!r} + {high - low!r} / (1 + exp(-({predictor})))"
    if base:
        return f"{base} * exp({predictor})"
    return f"{low!r} + exp({predictor})" if math.isfinite(low) else f"{high!r} - exp({predictor})"


def _link(name: str, low: float, high: float) -> str:
    if math.isfinite(low) and math.isfinite(high):
        return f"logit({name} in ({low:g}, {high:g}))"
    if math.isfinite(low):
        return f"log({name} - {low:g})" if low else f"log({name})"
    return f"log({high:g} - {name})" if math.isfinite(high) else name
