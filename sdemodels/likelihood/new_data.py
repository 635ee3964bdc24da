"""The same model on other data, or on its sample with more rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sdemodels.likelihood.binding import dataset_for
from sdemodels.likelihood.contracts import with_same_contracts
from sdemodels.likelihood.dataset import Dataset
from sdemodels.likelihood.new_rows import Beside, Given, after_empty_rows
from sdemodels.sample import Sample, read_sample
from sdemodels.sample.dates import is_dated
from sdemodels.sample.empty_rows import Anchors, EmptyRows
from sdemodels.sample.reading import read_path
from sdemodels.sample.stamps import are_years, as_labels, as_numbers, holds_times, read_times
from sdemodels.specification import ModelSpec


def replaced(declared: ModelSpec, old: Dataset, given: Given) -> Dataset:
    """Give the ``declared`` model other data, observed as the ``old`` data are."""
    old, given = with_same_contracts(declared, old, given, keeps_old=False)
    (table, beside), dt = Beside.split(declared, old, given, kept=0), given.dt
    step = old.given_step if dt is None else dt
    is_noisy, anchors = old.spec.observation.is_noisy, beside.anchors(declared)
    sample = read_sample(table, step, given.times, noise=is_noisy, anchors=anchors)
    timed = [s for s in (old.sample, sample) if is_dated(s.index) or s.stamps is not None]
    calendars = [s.clock.split(",")[0] for s in timed]
    if dt is None and step is not None and len(set(calendars)) > 1:
        raise ValueError(
            f"The model's dt = {step:g} is for {calendars[0]}, and the new dates are "
            f"{calendars[1]}. Give dt= for them, in the same unit of time."
        )
    if old.spec.dynamics.depends_on_time and not old.sample.has_groups:
        _require_same_origin(old.sample, sample)
    return _dataset(declared, beside, beside.with_empty_covariates(sample), step is not None)


def extended(declared: ModelSpec, old: Dataset, given: Given) -> Dataset:
    """Give the ``declared`` model the ``old`` data followed by new rows."""
    old, given = with_same_contracts(declared, old, given, keeps_old=True)
    sample, dt, times = old.sample, given.dt, given.times
    sample.require_one_end()
    if np.ndim(given.endog) == 0:
        given = given._replace(endog=np.atleast_1d(given.endog))
    endog, beside = Beside.split(declared, old, given, kept=old.rows)
    new = pd.DataFrame(endog)
    if times is not None:
        new = new.set_axis(_later_times(sample, times, len(new)))
    has_own_times = sample.openings or sample.stamps is not None
    if has_own_times and dt is not None and np.any(np.asarray(dt) != old.given_step):
        raise ValueError(
            "The sample's own times give its steps. Leave out dt, and index the new rows by their "
            "times."
        )
    if sample.stamps is not None:
        longer = _with_later_stamps(old, new, beside.anchors(declared))
        return _continuing(declared, beside, longer, old.given_step is not None)

    has_dates = is_dated(sample.index) and not pd.api.types.is_integer_dtype(new.index)
    empty = 0 if has_dates else sample.trailing
    labels, _ = sample.future(empty + len(new))
    if is_dated(sample.index) and not (has_dates or is_dated(labels)):
        raise ValueError(
            "The sample's dates are irregular, so the new rows need their own. Give a Series "
            "or DataFrame with a date for each."
        )
    if not has_dates:  # The new rows follow any empty ones at the end.
        new, beside = after_empty_rows(new, empty), beside.after_empty_rows(empty)
        new = new.set_axis(range(old.rows, old.rows + len(new)) if labels is None else labels)
    table = pd.concat([pd.DataFrame(sample.values.T, sample.index, new.columns), new])
    table = table.set_axis(sample.names, axis=1)

    steps = _joined_steps(sample, is_dated(table.index), empty, len(new) - empty, dt)
    steps = old.given_step if steps is None else steps
    has_repeats = is_dated(sample.index) and not sample.index.is_unique
    values = table.to_numpy() if sample.index is None else table
    times, anchors = table.index if has_repeats else None, beside.anchors(declared)
    longer = read_path(values, steps, times, noise=has_repeats, anchors=anchors)
    return _continuing(declared, beside, longer, steps is not None)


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


def _with_later_stamps(old: Dataset, new: pd.DataFrame, anchors: Anchors | None) -> Sample:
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
    return read_path(
        values, old.given_step, times, noise=old.spec.observation.is_noisy, anchors=anchors
    )


def _continuing(
    declared: ModelSpec, beside: Beside, longer: Sample, step_is_given: bool
) -> Dataset:
    """Bind the longer sample, unless the new rows were sorted in among the old."""
    sample, rows = beside.old.sample, beside.kept
    if not np.array_equal(longer.values[:, :rows], sample.values, equal_nan=True):
        raise ValueError(
            f"The new rows must come after the sample's last, {sample.place(rows - 1)}. To use "
            "other data, call apply()."
        )
    longer = beside.with_empty_covariates(longer)
    if sample.empty:
        longer = replace(longer, empty=_all_empty_rows(sample.empty, longer, rows))
    return _dataset(declared, beside, longer, step_is_given).checked()


def _all_empty_rows(earlier: EmptyRows, longer: Sample, rows: int) -> EmptyRows | None:
    """Join the empty rows of a sample of so many ``rows`` with those that came with new ones."""
    later = longer.empty and longer.empty.take(longer.empty.after >= rows)
    reach = np.append(np.broadcast_to(longer.steps, longer.values.shape[1] - 1), np.inf)[rows - 1]
    if later:
        reach = np.fmin.reduce(later.offsets[later.after == rows], initial=reach)
    is_last = earlier.after == rows
    is_passed = is_last & (earlier.offsets < reach * (1 - 1e-9))
    is_timed = is_dated(longer.index) or longer.stamps is not None
    if earlier.has_news and (is_passed.any() or not is_timed):
        raise ValueError(
            "The sample ends with empty rows in which a covariate changes, and the fit had no use "
            "for those. Call apply() with all the rows."
        )
    earlier = earlier.take(~is_last | is_passed)._replace(has_news=False)
    return EmptyRows.joined([(earlier, 0), (later, 0)])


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


def _dataset(declared: ModelSpec, beside: Beside, sample: Sample, step_is_given: bool) -> Dataset:
    """Bind a sample that was read from any old rows and the new."""
    old = beside.old
    if _changes_trading_time(old.sample, sample):
        raise ValueError(
            f"The fit's clock is '{old.sample.clock}', but the new dates give '{sample.clock}'. "
            "Give dt= in the fit's unit of time, or fit the new data afresh."
        )
    sample, design = beside.with_tables(sample), beside.design_for(sample)
    return dataset_for(old.owner, declared, old.adaptation, sample, design, step_is_given)


def _changes_trading_time(old: Sample, new: Sample) -> bool:
    """Say whether an hour of an open market has another length in the new sample."""
    if not (old.openings and new.openings):
        return bool(old.openings or new.openings) and (
            old.is_on_elapsed_time or new.is_on_elapsed_time
        )
    before, after = (
        one.step / np.quantile(np.diff(np.unique(one.times)), 0.25) for one in (old, new)
    )
    # Bars of another length may round a session's hours, as seven hourly ones do six and a half.
    return not 0.85 < before / after < 1.15
