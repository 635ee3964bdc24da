"""The same model on other data, or on its sample with more rows."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sdemodels.likelihood.binding import dataset_for
from sdemodels.likelihood.dataset import Dataset, Exog
from sdemodels.sample import Sample, read_sample
from sdemodels.sample.dates import is_dated
from sdemodels.sample.frames import as_frame
from sdemodels.sample.reading import read_path
from sdemodels.sample.stamps import are_years, as_labels, as_numbers, holds_times, read_times
from sdemodels.specification import ModelSpec


def replaced(
    declared: ModelSpec,
    old: Dataset,
    endog: ArrayLike,
    exog: Exog,
    dt: ArrayLike | None,
    times: ArrayLike | None,
) -> Dataset:
    """Give the ``declared`` model other data, observed as the ``old`` data are."""
    table, covariates = _split(old, endog, exog)
    step = old.given_step if dt is None else dt
    sample = read_sample(table, step, times, noise=old.spec.observation.is_noisy)
    timed = [s for s in (old.sample, sample) if is_dated(s.index) or s.stamps is not None]
    calendars = [s.clock.split(",")[0] for s in timed]
    if dt is None and step is not None and len(set(calendars)) > 1:
        raise ValueError(
            f"The model's dt = {step:g} is for {calendars[0]}, and the new dates are "
            f"{calendars[1]}. Give dt= for them, in the same unit of time."
        )
    if old.spec.dynamics.depends_on_time and not old.sample.has_groups:
        _require_same_origin(old.sample, sample)
    return _dataset(declared, old, sample, len(table), covariates, step is not None, kept=0)


def extended(
    declared: ModelSpec,
    old: Dataset,
    endog: ArrayLike,
    exog: Exog,
    dt: ArrayLike | None,
    times: ArrayLike | None,
) -> Dataset:
    """Give the ``declared`` model the ``old`` data followed by new rows."""
    sample = old.sample
    endog, covariates = _split(old, np.atleast_1d(endog) if np.ndim(endog) == 0 else endog, exog)
    new = pd.DataFrame(endog)
    if new.shape[1] != len(sample.values):
        raise ValueError(
            f"The new data has {new.shape[1]} columns, and the sample {len(sample.values)}. "
            "Give a row for each time, with the same columns."
        )
    if times is not None:
        new = new.set_axis(_later_times(sample, times, len(new)))
    has_own_times = sample.closes or sample.stamps is not None
    if has_own_times and dt is not None and np.any(np.asarray(dt) != old.given_step):
        raise ValueError(
            "The sample's own times give its steps. Leave out dt, and index the new rows by their "
            "times."
        )
    if sample.stamps is not None:
        longer, rows = _with_later_stamps(old, new), old.rows + len(new)
        is_given = old.given_step is not None
        return _continuing(
            old, _dataset(declared, old, longer, rows, covariates, is_given, old.rows)
        )

    has_dates = is_dated(sample.index) and not pd.api.types.is_integer_dtype(new.index)
    empty = 0 if has_dates else sample.trailing
    labels, _ = sample.future(empty + len(new))
    if is_dated(sample.index) and not (has_dates or is_dated(labels)):
        raise ValueError(
            "The sample's dates are irregular, so the new rows need their own. Give a Series "
            "or DataFrame with a date for each."
        )
    if not has_dates:  # The new rows follow any empty ones at the end.
        new = _after_empty_rows(new, empty)
        new = new.set_axis(range(old.rows, old.rows + len(new)) if labels is None else labels)
        covariates = None if covariates is None else _after_empty_rows(covariates, empty)
    table = pd.concat([pd.DataFrame(sample.values.T, sample.index, new.columns), new])
    table = table.set_axis(sample.names, axis=1)

    steps = _joined_steps(sample, is_dated(table.index), empty, len(new) - empty, dt)
    steps = old.given_step if steps is None else steps
    has_repeats = is_dated(sample.index) and not sample.index.is_unique
    values = table.to_numpy() if sample.index is None else table
    longer = read_path(values, steps, table.index if has_repeats else None, noise=has_repeats)
    data = _dataset(declared, old, longer, len(table), covariates, steps is not None, old.rows)
    return _continuing(old, data)


def _require_same_origin(old: Sample, new: Sample) -> None:
    """Refuse other data whose ``t``, which counts from the first row, would mean another time."""
    if old.stamps is not None and new.stamps is not None and old.stamps[0] != new.stamps[0]:
        raise ValueError(
            f"The equation's t counts from the first row, which is at {old.stamps[0]:g} in the fit "
            f"and at {new.stamps[0]:g} in the new data. Index both by dates, use append(), or "
            "shift the new times to begin where the fit's do."
        )


def _later_times(sample: Sample, times: ArrayLike, rows: int) -> pd.Index:
    """Turn the ``times`` of new rows into an index that is read as times."""
    index = read_times(np.atleast_1d(times) if np.ndim(times) == 0 else times, None, rows)
    is_alike = sample.stamps is not None if index.dtype.kind in "iufm" else is_dated(sample.index)
    if not is_alike:
        raise ValueError(
            f"times does not continue the sample's clock ({sample.clock}). Give the same kind of "
            "times as the sample has or, if it has none, the steps as dt=."
        )
    if index.dtype.kind in "iufm":
        return index if index.dtype.kind == "m" else index.astype(float)
    return index if is_dated(index) else pd.DatetimeIndex(index)


def _with_later_stamps(old: Dataset, new: pd.DataFrame) -> Sample:
    """Read a sample whose times are numbers again, with new rows at their own times or the next."""
    sample = old.sample
    assert sample.stamps is not None
    like = pd.Index(sample.stamps) if sample.index is None else sample.index
    is_named_alike = like.name is not None and new.index.name == like.name
    are_whole = not (sample.stamps % 1).any() and new.index.dtype.kind in "iu"
    has_years = are_years(like) and new.index.dtype.kind in "iu" and new.index.min() >= like[0] > 0
    goes_on = (
        are_whole
        and new.index.min() > sample.stamps[-1]
        and not isinstance(new.index, pd.RangeIndex)
    )
    if is_named_alike or has_years or goes_on or holds_times(new.index, None):
        later = as_numbers(new.index)
    else:
        later = sample.next_stamps(len(new))
    times = as_labels(np.append(sample.stamps, later), like)
    table = pd.concat([pd.DataFrame(sample.values.T, columns=new.columns), new])
    table = table.set_axis(sample.names, axis=1)
    values = table.to_numpy() if sample.index is None else table
    return read_path(values, old.given_step, times, noise=old.spec.observation.is_noisy)


def _continuing(old: Dataset, data: Dataset) -> Dataset:
    """Give the longer data back, unless the new rows were sorted in among the ``old``."""
    sample = old.sample
    if not np.array_equal(data.checked().sample.values[:, : old.rows], sample.values, True):
        raise ValueError(
            f"The new rows must come after the sample's last, {sample.place(old.rows - 1)}. To use "
            "other data, call apply()."
        )
    return data


def _after_empty_rows(table: pd.DataFrame, count: int) -> pd.DataFrame:
    return table.set_axis(range(len(table))).reindex(range(-count, len(table)))


def _joined_steps(
    sample: Sample, is_dated: bool, empty: int, added: int, dt: ArrayLike | None
) -> float | np.ndarray | None:
    """Give the steps of the longer sample, or None if its dates will give them."""
    follows_dates = is_dated and sample.clock.split()[0] != "steps"
    if dt is None and follows_dates:
        return None
    if dt is None and not empty and isinstance(sample.steps, float):
        return sample.steps
    # Without dates, only the steps remember where rows were missing.
    before = np.broadcast_to(sample.steps, sample.values.shape[1] - 1)
    later = np.broadcast_to(sample.step if dt is None else dt, added)
    return np.concatenate([before, np.full(empty, sample.step), later])


def _dataset(
    declared: ModelSpec,
    old: Dataset,
    sample: Sample,
    rows: int,
    covariates: pd.DataFrame | None,
    step_is_given: bool,
    kept: int,
) -> Dataset:
    """Bind a sample read from so many ``rows``, of which the first ``kept`` are the old ones."""
    design, spec = old.design, old.spec
    if _changes_trading_time(old.sample, sample):
        raise ValueError(
            f"The fit's clock is '{old.sample.clock}', but the new dates give '{sample.clock}'. "
            "Give dt= in the fit's unit of time, or fit the new data afresh."
        )
    if design and spec.covariates:
        if covariates is None or len(covariates) != rows - kept:
            raise ValueError("The model has covariates, so exog needs a row for each new row.")
        positions = np.arange(rows) if sample.positions is None else sample.positions
        values = design.evaluate(covariates.iloc[positions[kept:] - kept])
        design = design.with_values(np.hstack([design.values[:, :kept], values]))
    elif covariates is not None:
        raise ValueError("The model has no covariates, so it takes no exog.")
    elif design:
        design = design.with_values(np.empty((0, sample.values.shape[1])))
    return dataset_for(old.owner, declared, old.adaptation, sample, design, step_is_given)


def _changes_trading_time(old: Sample, new: Sample) -> bool:
    """Say whether an hour of an open market has another length in the new sample."""
    if not (old.closes and new.closes):
        return bool(old.closes or new.closes) and (old.is_on_elapsed_time or new.is_on_elapsed_time)
    before, after = (
        one.step / np.quantile(np.diff(np.unique(one.times)), 0.25) for one in (old, new)
    )
    # Bars of another length may round a session's hours, as seven hourly ones do six and a half.
    return not 0.85 < before / after < 1.15


def _split(old: Dataset, endog: ArrayLike, exog: Exog) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Separate the sample's columns from its covariates, as one table may hold both."""
    names, endog, exog = list(old.sample.names), as_frame(endog), as_frame(exog, keeps_dates=True)
    if isinstance(endog, pd.DataFrame) and all(name in endog for name in names):
        exog = endog if exog is None and old.spec.covariates else exog
        endog = endog[names]
    covariates = None if exog is None else pd.DataFrame(exog)
    labels = getattr(endog, "index", None)
    if covariates is not None and is_dated(labels) and is_dated(covariates.index):
        covariates = covariates.reindex(labels)  # A date that it lacks is a missing covariate.
    return endog, covariates
