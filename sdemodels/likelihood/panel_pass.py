"""What a pass of the matrix filter says of the states, and of each row before it is seen."""

from functools import lru_cache

import numpy as np

from sdemodels.filters.base import StateEstimates
from sdemodels.filters.beliefs import Estimates
from sdemodels.filters.first_row import unknown_count
from sdemodels.filters.smoother import carry_back, regress_on_end
from sdemodels.filters.unknown import CANCELLED
from sdemodels.laws.base import Law
from sdemodels.laws.matched import Matched
from sdemodels.laws.multivariate import Moments
from sdemodels.laws.support import LINE
from sdemodels.likelihood.columns_given_states import law_of_columns
from sdemodels.panels.kernel import is_panel, panel_for
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec

#: The columns' slopes are differences over this share of each state's standard deviation.
PROBE = 0.01


class PanelPass:
    """One pass over a path, with the methods of a ``FilterPass``."""

    def __init__(
        self, spec: ModelSpec, params: np.ndarray, path: np.ndarray, timing: Timing
    ) -> None:
        self._spec, self._params, self._timing = spec, params, timing
        panel, size = panel_for(spec, timing), len(spec.states)
        arguments = timing.arguments(spec.structure.coordinates.working(params))
        panel.densities.rows(arguments, path, timing.inputs, timing.lag)
        trace, self._flows = panel.trace, panel.flows()
        self._begins, self._priors, self._ends = (
            _read_beliefs(flat, size) for flat in (trace.begins, trace.priors, trace.ends)
        )

    @property
    def unknown_at_start(self) -> int:
        """The number of directions that the first row leaves unknown."""
        return int(self._begins.directions[0].any(axis=0).sum())

    def forecast(self, last: int = 0) -> Law:
        """Give the law of each column given the rows before, of shape (columns, transitions).

        It is for all the transitions, or only for so many ``last`` ones.
        """
        spec, (mean, cov, directions) = self._spec, (part[-last:] for part in self._priors)
        size, readings = len(spec.states), np.split(self._timing.readings, 2)[1][:, -last:]
        sd = np.sqrt(np.maximum(cov.diagonal(0, 1, 2), 0))
        steps = PROBE * np.where(sd > 0, sd, 1.0)
        offsets = steps[..., None] * np.hstack([np.zeros((size, 1)), np.eye(size), -np.eye(size)])
        columns = law_of_columns(spec, self._params, mean[..., None] + offsets, readings)
        centre, up, down = np.split(columns.mean, [1, 1 + size], axis=2)
        slopes = (up - down) / (2 * steps[:, None])
        variance = np.vecdot(slopes @ cov, slopes) + columns.variance[..., 0]
        is_unknown = (abs(slopes @ directions) > CANCELLED * abs(slopes) @ abs(directions)).any(2)
        supports = [
            LINE if column.state is None else spec.measured_support(column.state)
            for column in spec.observation.columns
        ]
        return Matched(
            np.where(is_unknown, np.nan, centre[..., 0]).T,
            np.where(is_unknown, np.inf, variance).T,
            supports,
        )

    def filtered(self) -> Moments:
        """Estimate every state at every row, from the rows up to it."""
        size = len(self._spec.states)
        return self._by_row(StateEstimates(self._begins.moments(size), self._ends.moments(size)))

    def smoothed(self) -> Moments:
        """Estimate every state at every row, from all the rows."""
        begins, priors, ends, timing = self._begins, self._priors, self._ends, self._timing
        cross = self._flows @ begins.cov
        before_the_row = Estimates(
            np.hstack([priors.mean, begins.mean]),
            np.block([[priors.cov, cross], [cross.mT, begins.cov]]),
            np.hstack([priors.directions, begins.directions]),
        )
        gains, cov = regress_on_end(before_the_row, np.sqrt(abs(priors.cov.diagonal(0, 1, 2))))
        updated = Moments(
            begins.mean + np.vecdot(gains, (ends.mean - priors.mean)[:, None]),
            cov + gains @ (ends.cov - priors.cov) @ gains.mT,
        )
        lasts = np.isin(np.arange(1, timing.n + 1), [*timing.firsts, timing.n])
        found = carry_back(gains, updated, Moments(ends.mean, ends.cov), lasts)
        never_known = ends.is_unknown[lasts][np.cumsum(lasts) - lasts]
        return self._by_row(StateEstimates(*(m.with_unknown(never_known) for m in found)))

    def _by_row(self, estimates: StateEstimates) -> Moments:
        timing, size = self._timing, len(self._spec.states)
        mean, cov = np.empty((timing.rows, size)), np.empty((timing.rows, size, size))
        mean[timing.begins], cov[timing.begins] = estimates.begins
        mean[timing.ends], cov[timing.ends] = estimates.ends
        # A regression knows no boundaries, and may overshoot one that a factor lies on.
        return Moments(np.clip(mean, *np.array(self._spec.dynamics.supports).T), cov)


def _read_beliefs(flat: np.ndarray, size: int) -> Estimates:
    mean, cov, directions = np.split(flat.copy(), [size, size + size * size], axis=1)
    return Estimates(mean, cov.reshape(-1, size, size), directions.reshape(-1, size, size).mT)


@lru_cache(maxsize=256)
def unknown_directions(spec: ModelSpec) -> int:
    """Count the directions that a first row may leave unknown, in any model.

    A panel's count is that of a full first row, at parameters and maturities of no special kind.
    """
    if not is_panel(spec):
        return unknown_count(spec)
    if spec.initial.is_complete:
        return 0
    readings = np.tile(np.linspace(0.3, 3, len(spec.row_variables)), 2)[:, None]
    timing = Timing.of(1.0, [np.ones(1)] * len(spec.dynamics.exogenous), 1, readings=readings)
    path = np.full((len(spec.observation.columns), 2), 0.05)
    return PanelPass(spec, spec.parameters.of_no_special_kind, path, timing).unknown_at_start
