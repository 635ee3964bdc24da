"""The same model on other data."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from sdemodels.model.evaluating import EvaluatingModel
from sdemodels.sample import read_sample
from sdemodels.sample.dates import is_dated


class CloningModel(EvaluatingModel):
    def _on(self, endog: Any, exog: Any, dt: Any, known: np.ndarray | None = None) -> Self:
        """``known`` has the covariates of the first rows, and ``exog`` those of the rest."""
        design, equation, extending = self.observations.design, self.equation, known is not None
        endog, exog = (endog, exog) if extending else self._split(endog, exog)
        sample = read_sample(endog, self._given_dt if dt is None else dt)
        calendars = [s.clock.split(",")[0] for s in (self.sample, sample) if is_dated(s.index)]
        if dt is None and self._given_dt is not None and len(set(calendars)) > 1 and not extending:
            raise ValueError(
                f"The model's dt = {self._given_dt:g} is for {calendars[0]}, and the new dates are "
                f"{calendars[1]}. Give dt= for them, in the same unit of time."
            )
        if design and equation.covariates:
            skipped = 0 if known is None else known.shape[1]
            if exog is None or len(exog) != len(endog) - skipped:
                raise ValueError("The model has covariates, so exog needs a row for each new row.")
            kept = np.arange(len(endog)) if sample.positions is None else sample.positions
            values = design.evaluate(exog.iloc[kept[skipped:] - skipped])
            design = design.with_values(values if known is None else np.hstack([known, values]))
        elif exog is not None:
            raise ValueError("The model has no covariates, so it takes no exog.")
        elif design:
            design = design.with_values(np.empty((0, sample.values.shape[1])))
        model, observed = object.__new__(type(self)), [equation.states[i] for i in equation.columns]
        model._bind(
            sample, self._given_dt if dt is None else dt, "auto", observed, equation.noisy, design
        )
        return model

    def _extended(self, endog: Any, exog: Any, dt: Any) -> Self:
        sample, design = self.sample, self.observations.design
        endog, exog = self._split(np.atleast_1d(endog) if np.ndim(endog) == 0 else endog, exog)
        new, rows = pd.DataFrame(endog), sample.values.shape[1]
        if new.shape[1] != len(sample.values):
            raise ValueError(
                f"The new data has {new.shape[1]} columns, and the sample {len(sample.values)}. "
                "Give a row for each time, with the same columns."
            )
        old = pd.DataFrame(sample.values.T, sample.index, new.columns)
        dated = is_dated(sample.index) and not pd.api.types.is_integer_dtype(new.index)
        skipped = 0 if dated else sample.trailing
        labels = sample.future(skipped + len(new))[0]
        if is_dated(sample.index) and not (dated or is_dated(labels)):
            raise ValueError(
                "The sample's dates are irregular, so the new rows need their own. Give a Series "
                "or DataFrame with a date for each."
            )
        if not dated:  # the new rows follow any empty ones at the end
            new = new.set_axis(range(len(new))).reindex(range(-skipped, len(new)))
            new = new.set_axis(range(rows, rows + len(new)) if labels is None else labels)
            if exog is not None:
                exog = exog.set_axis(range(len(exog))).reindex(range(-skipped, len(exog)))
        table = pd.concat([old, new]).set_axis(sample.names, axis=1)
        # Without dates, only the steps remember where rows were missing.
        by_dates = is_dated(table.index) and sample.clock.split()[0] != "steps"
        if (
            dt is not None
            or skipped * (not by_dates)
            or not (by_dates or isinstance(sample.steps, float))
        ):
            later = np.broadcast_to(sample.step if dt is None else dt, len(new) - skipped)
            dt = np.r_[np.broadcast_to(sample.steps, rows - 1), [sample.step] * skipped, later]
        elif not by_dates:
            dt = sample.steps
        data = table.to_numpy() if sample.index is None else table
        model = self._on(data, exog, dt, design.values if design else np.empty((0, rows)))
        if not np.array_equal(model.sample.values[:, :rows], sample.values, equal_nan=True):
            raise ValueError(
                f"The new rows must come after the sample's last, {sample.place(rows - 1)}. To use "
                "other data, call apply()."
            )
        return model

    def _split(self, endog: Any, exog: Any) -> tuple[Any, pd.DataFrame | None]:
        """One table may hold both the sample's columns and its covariates."""
        names = list(self.sample.names)
        if isinstance(endog, pd.DataFrame) and all(name in endog for name in names):
            exog = endog if exog is None and self.equation.covariates else exog
            endog = endog[names]
        exog = None if exog is None else pd.DataFrame(exog)
        labels = getattr(endog, "index", None)
        if exog is not None and is_dated(labels) and is_dated(exog.index):
            exog = exog.reindex(labels)  # a date that it lacks is then a missing covariate
        return endog, exog
