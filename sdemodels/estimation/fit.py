"""Maximum likelihood for a batch of paths. One fit is a batch of one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdemodels.equation import Timing, form_of
from sdemodels.estimation import optimiser
from sdemodels.estimation.likelihood import SETTLED, Likelihood
from sdemodels.estimation.optimiser import FORCES, OPG, OUTCOME, POINT, TOTALS
from sdemodels.estimation.region import Fixed, region_of
from sdemodels.estimation.starts import starts_for
from sdemodels.estimation.survey import DOUBT
from sdemodels.kernels.cache import compile_function

MAXITER = 300


class Fits(NamedTuple):
    """The optimiser's records for a batch of paths, or for one, in working coordinates."""

    records: np.ndarray
    size: int

    def one(self, row: int) -> Fits:
        return Fits(self.records[row], self.size)

    @property
    def status(self) -> np.ndarray:
        return self.records[..., OUTCOME, 0]

    @property
    def converged(self) -> np.ndarray:
        return self.status == optimiser.CONVERGED

    @property
    def outcome(self) -> list[float]:
        """For one fit: its status, iterations, ``unsettled``, and the mean of -dt drift'."""
        return self.records[OUTCOME, :4].tolist()

    @property
    def unsettled(self) -> np.ndarray:
        """How much the last refinement of a numerical scheme changed the log-likelihood."""
        return self.records[..., OUTCOME, 2]

    @property
    def forces(self) -> np.ndarray:
        """Positive for each constraint that holds the answer: the equation's, then a strategy's."""
        return self.records[..., FORCES, :]

    @property
    def points(self) -> np.ndarray:
        return self.records[..., POINT, : self.size]

    @property
    def resolution(self) -> np.ndarray:
        return self.records[..., POINT, self.size + 1]

    @property
    def llf(self) -> np.ndarray:
        return self.records[..., TOTALS, 0]

    @property
    def opg(self) -> np.ndarray:
        """The outer product of the scores."""
        return self.records[..., OPG : OPG + self.size, : self.size]

    @property
    def basis(self) -> np.ndarray:
        """A root of the inverse curvature. Rows beyond the free, identified ones are zero."""
        return self.records[..., OPG + self.size : OPG + 2 * self.size, : self.size]


class Estimator(NamedTuple):
    """All that defines an estimate but the data. It is small, so workers can be sent it."""

    likelihood: Likelihood
    fixed: Fixed = ()
    maxiter: int = MAXITER

    def fit(self, paths: np.ndarray, timing: Timing, start: np.ndarray | None = None) -> Fits:
        """Fit each path from the automatic starts, and from the working point ``start`` too."""
        equation = self.likelihood.equation
        region = region_of(equation, self.fixed)
        starts, surveys = starts_for(equation, region).find(paths, timing)
        if start is not None:
            given = np.broadcast_to(timing.arguments(region.hold(start)), starts[:, :1].shape)
            starts = np.concatenate([given, starts], axis=1) if self.maxiter else given.copy()
        return self._verify(self.climb(starts, surveys, paths, timing), paths, timing)

    def params(self, fits: Fits) -> np.ndarray:
        """Natural parameters, with the fixed ones exactly as they were given."""
        params = form_of(self.likelihood.equation).natural(fits.points)
        for j, value in self.fixed:
            params[..., j] = value
        return params

    def climb(
        self, starts: np.ndarray, surveys: np.ndarray, paths: np.ndarray, timing: Timing
    ) -> Fits:
        """Run the optimiser from ``starts``, which are kernel arguments."""
        likelihood = self.likelihood
        region, limited = region_of(likelihood.equation, self.fixed), likelihood.approx.short_steps
        kernel = likelihood.kernel(timing, slopes=True)
        starts[..., -1] = likelihood.resolution
        work, records = np.zeros((4, *region.record)), np.zeros((len(paths), *region.record))
        records[:, POINT : TOTALS + 1] = np.nan
        job = kernel.address, paths, timing.inputs, timing.lag, kernel.buffer()
        space = limited, region.limits.copy(), region.padded, self.maxiter, work
        maximise = compile_function(optimiser.maximise, optimiser.SIGNATURE)
        maximise(*job, starts, surveys, *space, records)
        return Fits(records, starts.shape[-1] - 2)

    def _verify(self, fits: Fits, paths: np.ndarray, timing: Timing, rounds: int = 12) -> Fits:
        """Check at the estimates what was held still while climbing, and climb again if needed.

        That is a numerical scheme's resolution, and the tangent to a curved limit on stiffness.
        """
        likelihood, equation = self.likelihood, self.likelihood.equation
        form, finer = form_of(equation), likelihood.finer()
        curved = likelihood.approx.short_steps and not {*form.in_drift} <= {*form.linear}
        if not (finer or curved):
            return fits

        points = fits.points[:, None]
        starts = starts_for(equation, region_of(equation, self.fixed))
        surveys = starts.profile(points, paths, timing)[1]
        surveys[..., DOUBT] = 0
        again = np.zeros(len(paths), dtype=bool)
        if curved:
            limit = surveys[:, 0, : fits.size + 1]
            slack = np.vecdot(limit[:, :-1], fits.points) - limit[:, -1]
            again |= (slack < -1e-7) | ((fits.forces[:, len(form.rules)] > 0) & (slack > 1e-7))
        if finer:
            fits.unsettled[:] = finer.totals(points, paths, timing)[:, 0, 0] - fits.llf
            again |= ~(abs(fits.unsettled) < SETTLED)
        if not rounds:
            fits.status[again] = optimiser.ITERATION_LIMIT
        elif again.any():
            estimator, paths = self._replace(likelihood=finer or likelihood), paths[again]
            if np.isnan(points[again]).any():
                better = estimator.fit(paths, timing)
            else:
                arguments = timing.arguments(points[again])
                better = estimator.climb(arguments, surveys[again], paths, timing)
                better = estimator._verify(better, paths, timing, rounds - 1)
            if finer and not finer.finer():
                better.unsettled[:] = fits.unsettled[again]
            fits.records[again] = better.records
        return fits
