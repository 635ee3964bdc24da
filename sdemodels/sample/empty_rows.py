"""Which rows without a value still matter to a model, so that the sample must keep them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sdemodels.sample.dates import is_dated
from sdemodels.sample.stamps import as_numbers


class Anchors(NamedTuple):
    """What an empty row may carry.

    Attributes
    ----------
    has_start
        Whether the states' start is declared. It holds at the first row, empty or not.
    covariates
        Those that move the states, with shape (rows, covariates), if there are any.
    covariates_at
        What value they have within a step.
    """

    has_start: bool
    covariates: np.ndarray | None
    covariates_at: str

    def take(self, rows: np.ndarray) -> "Anchors":
        """Give the anchors of these rows."""
        return self if self.covariates is None else self._replace(covariates=self.covariates[rows])

    def added_to(self, kept: np.ndarray, times: pd.Index | None, count: int) -> np.ndarray:
        """Add the empty rows that matter to those that are ``kept``, among ``count`` in all."""
        order = np.arange(count)
        if times is not None:
            order = np.argsort(times.asi8 if is_dated(times) else as_numbers(times), kind="stable")
            order = order[~times.isna()[order]]
        is_kept = np.isin(order, kept)
        is_kept[0] |= self.has_start
        if self.covariates is not None:
            first, last = np.flatnonzero(is_kept)[[0, -1]]
            (known,) = np.nonzero(~np.isnan(self.covariates[order]).any(axis=1))
            changes = np.diff(self.covariates[order[known]], axis=0).any(axis=1)
            sides = {"start": [known[1:]], "end": [known[:-1]], "linear": [known[1:], known[:-1]]}
            for side in sides[self.covariates_at]:
                is_kept[side[changes & (first < side) & (side < last)]] = True
        return np.union1d(kept, order[is_kept])
