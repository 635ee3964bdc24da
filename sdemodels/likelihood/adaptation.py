"""Adapts a declared model to one sample: its covariates, its calendar and its columns."""

from collections.abc import Mapping, Sequence

import numpy as np

from sdemodels.sample import Sample
from sdemodels.sample.dates import is_dated
from sdemodels.specification import ModelSpec
from sdemodels.specification.covariates import with_covariates
from sdemodels.specification.spec import observed_as


def adapt(
    owner: str,
    spec: ModelSpec,
    sample: Sample | None,
    observed: Sequence[str] | str | None,
    noise: bool,
    predictors: Mapping[str, tuple[str, ...]] | None = None,
) -> ModelSpec:
    """Give the model called ``owner`` with its covariates, its observed states and its noise."""
    if not isinstance(noise, bool | np.bool_):
        raise TypeError(
            f"noise must be True or False, not {noise!r}. To hold its size, use fixed=."
        )
    if predictors:
        spec = with_covariates(spec, predictors)
    if spec.dynamics.depends_on_time and sample is not None and is_dated(sample.index):
        spec = spec.on_calendar(_time_unit(sample))
    is_one_column = len(spec.states) == 1 and (sample is None or len(sample.values) == 1)
    if is_one_column and observed is None and not noise:
        return spec
    states = _match_columns(owner, spec.states, None if sample is None else sample.names, observed)
    incomplete = [] if sample is None else np.isnan(sample.values).any(axis=1)
    with_gaps = sorted(state for state, gaps in zip(states, incomplete, strict=False) if gaps)
    spec = observed_as(spec, states, tuple(with_gaps), bool(noise))
    if sample is not None and sample.closes and spec.uncertain:
        raise ValueError(
            f"The data are bars of a market that closes, and {owner}'s "
            f"{spec.states[spec.uncertain[0]]} is hidden, noisy or sometimes missing, which the "
            "filter cannot carry over a close. Fit one row a day, or give "
            f"dt=1/{1 / sample.step:.0f} to count each move across a close as one more bar."
        )
    return spec


def _time_unit(sample: Sample) -> float:
    """Measure the calendar years in one unit of dt."""
    years = np.diff(sample.times)
    steps = np.broadcast_to(sample.steps, years.shape)
    is_counted = steps > 0
    is_counted[[row - 1 for row in sample.breaks]] = False
    unit = float(f"{(years[is_counted] / steps[is_counted]).mean():.4g}")
    # Years of 250 trading days, or of 360 days, are near enough.
    return 1.0 if 0.9 < unit < 1.1 else unit


def _match_columns(
    owner: str,
    states: tuple[str, ...],
    names: Sequence[str | None] | None,
    observed: Sequence[str] | str | None,
) -> tuple[int, ...]:
    """Find each column's state: as ``observed`` says, else by name, else the first that is left."""
    if observed is not None:
        observed = [observed] if isinstance(observed, str) else list(observed)
        if not observed or len(set(observed)) < len(observed) or not set(observed) <= set(states):
            raise ValueError(
                f"observed is {observed}, but it must name states of {owner}, each at most once: "
                f"{', '.join(states)}."
            )
    if names is None:
        names = observed or states
    if len(names) > len(states) or len(names) != len(observed or names):
        wanted = f"observed names {len(observed)}" if observed else f"{owner} has {len(states)}"
        raise ValueError(
            f"{wanted} state(s) ({', '.join(observed or states)}), but the data has {len(names)} "
            "columns. Select the column(s) to fit, as in frame['rate']."
        )
    names = list(observed or names)
    left = iter(i for i, state in enumerate(states) if state not in names)
    return tuple(
        states.index(name) if name in states and name not in names[:j] else next(left)
        for j, name in enumerate(names)
    )
