"""Maximum likelihood for a batch of paths. One fit is a batch of one."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sdemodels.approx.auto import Auto, routes
from sdemodels.approx.qml import QML
from sdemodels.approx.spectral import Spectral
from sdemodels.equation import Timing, form_of
from sdemodels.estimation import optimiser
from sdemodels.estimation.fits import Fits
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.estimation.optimiser import POINT, TOTALS
from sdemodels.estimation.region import Fixed, Region, region_of
from sdemodels.estimation.routes import choose_route, remainder_kernel
from sdemodels.estimation.starts import Starts, starts_for
from sdemodels.estimation.survey import DOUBT, SURE
from sdemodels.estimation.verification import verify

MAXITER = 300
#: Newton's squared step, in standard errors, at which a climb ends. The last step is still taken.
#: The second is for replicates, and for schemes whose own error is far larger.
PRECISE, AMPLE = 1e-14, 1e-8
#: With fewer transitions than this, even a smooth likelihood may have several maxima.
FEW_ROWS = 100


class Estimator(NamedTuple):
    """All that defines an estimate but the data. It is small, so workers can be sent it."""

    likelihood: Likelihood
    fixed: Fixed = ()
    maxiter: int = MAXITER
    tolerance: float = PRECISE

    @property
    def region(self) -> Region:
        return region_of(self.likelihood.equation, self.fixed)

    @property
    def starts(self) -> Starts:
        return starts_for(self.likelihood.equation, self.region)

    def holding(self, fixed: Fixed) -> Estimator:
        """With these fixed parameters. A "scaled" one can be held only in plain coordinates."""
        likelihood, equation = self.likelihood, self.likelihood.equation
        if any(form_of(equation).coordinates[j][0] == "scaled" for j, _ in fixed):
            likelihood = likelihood._replace(equation=equation._replace(scaled=False))
        return Estimator(likelihood, fixed, *self[2:])

    def fit(self, paths: np.ndarray, timing: Timing, start: np.ndarray | None = None) -> Fits:
        """Fit each path from the automatic starts, and from the parameters ``start`` too."""
        search = choose_route if isinstance(self.likelihood.approx, Auto) else Estimator.search
        return search(self, *self.starts.find(paths, timing), paths, timing, start)

    def search(
        self, starts: np.ndarray, surveys: np.ndarray, paths: np.ndarray, timing: Timing,
        start: np.ndarray | None,
    ) -> Fits:  # fmt: skip
        """Climb from the starts, and from more wherever there may be a higher maximum."""
        finder, approx = self.starts, self.likelihood.approx
        starts = self._prepare(starts, surveys, paths, timing)
        if start is not None:
            point = self.region.hold(finder.form.working(start))
            given = np.broadcast_to(timing.arguments(point), starts[:, :1].shape)
            starts = np.concatenate([given, starts], axis=1) if self.maxiter else given.copy()
        fits = self.climb(starts, surveys, paths, timing)
        doubtful = surveys[:, 0, DOUBT] + (fits.status == optimiser.STALLED) > 0
        for j in finder.exponents if approx.rugged else ():
            # Skewness changes sign with the exponent, and a density can have a cusp there.
            doubtful |= fits.points[:, j] ** 2 < (fits.basis[:, :, j] ** 2).sum(axis=1)
        if approx.series:
            doubtful &= fits.status != optimiser.DIVERGED
        if self.maxiter and np.count_nonzero(doubtful):
            some, known = paths[doubtful], fits.records[doubtful]
            starts = finder.others(fits.points[doubtful], some, timing)
            self.climb(starts, surveys[doubtful], some, timing, known)
            fits.records[doubtful] = known
        verify(self, fits, paths, timing)
        return fits

    def far_maxima(self, timing: Timing) -> bool:
        """Whether an extreme exponent may fit best, by bringing a boundary near a few rows."""
        return timing.n < FEW_ROWS / 2 and bool(self.starts.exponents)

    def used(self, fit: Fits) -> Estimator:
        """The estimator with the route and the resolution that gave this one fit."""
        equation, approx, resolution = self.likelihood
        if isinstance(approx, Auto):
            approx = routes(equation)[int(fit.route)]
        found = float(fit.resolution)
        if approx is self.likelihood.approx and not found > resolution:
            return self
        likelihood = Likelihood(equation, approx, resolution if math.isnan(found) else int(found))
        return self._replace(likelihood=likelihood)

    def params(self, fits: Fits) -> np.ndarray:
        """Natural parameters, with the fixed ones exactly as they were given."""
        params = form_of(self.likelihood.equation).natural(fits.points)
        for j, value in self.fixed:
            params[..., j] = value
        return params

    def llf(self, fits: Fits, paths: np.ndarray, timing: Timing) -> np.ndarray:
        """The log-likelihoods of the data as given, and not of its logarithms."""
        equation = self.likelihood.equation
        if not any(equation.logged):
            return fits.llf
        return fits.llf + equation.log_jacobian(paths[..., timing.lag :]).sum(axis=-1)

    def climb(
        self,
        starts: np.ndarray,
        surveys: np.ndarray,
        paths: np.ndarray,
        timing: Timing,
        records: np.ndarray | None = None,
    ) -> Fits:
        """Run the optimiser from ``starts``, which are kernel arguments, to beat ``records``."""
        likelihood = self.likelihood
        region, limited = self.region, likelihood.approx.short_steps
        kernel = likelihood.kernel(timing, slopes=True)
        starts[..., -1] = likelihood.resolution
        tolerance = AMPLE if likelihood.approx.tolerance > 0.01 else self.tolerance
        work = np.zeros((4, *region.record))
        if records is None:
            records = np.zeros((len(paths), *region.record))
            records[:, POINT : TOTALS + 1] = np.nan
        job = kernel.address, paths, timing.inputs, timing.lag, kernel.buffer()
        veto = 0, job[-1]
        if likelihood.approx.series:
            check = remainder_kernel(likelihood, timing)
            veto = check.address, check.buffer()
        space = limited, region.limits.copy(), region.padded, self.maxiter, tolerance, work
        optimiser.maximise(*job, *veto, starts, surveys, *space, records)
        return Fits(records, starts.shape[-1] - 2)

    def _prepare(
        self, starts: np.ndarray, surveys: np.ndarray, paths: np.ndarray, timing: Timing
    ) -> np.ndarray:
        """Euler's starts, and the doubts in ``surveys``, as they should be for this likelihood."""
        finder, approx = self.starts, self.likelihood.approx
        rough, few = surveys[:, 0, DOUBT] > 0, timing.n < FEW_ROWS
        if few and (finder.searched or finder.equation.uncertain):
            surveys[..., DOUBT] = 1
        elif not (few or approx.rugged or finder.multimodal):
            surveys[..., DOUBT] = 0
        if isinstance(approx, Spectral):
            # It is slow, and not to be trusted at wild parameters. So QML does the exploring.
            starts = self._likeliest(starts, paths, timing, surveys)
            surveys[..., DOUBT] = 1 if self.far_maxima(timing) else SURE
            return starts
        exact = approx.true and not (approx.series or finder.equation.uncertain)
        if exact and np.count_nonzero(rough):
            starts[rough, :1] = self._likeliest(starts[rough, :1], paths[rough], timing)
        return starts

    def _likeliest(
        self, starts: np.ndarray, paths: np.ndarray, timing: Timing,
        doubts: np.ndarray | None = None,
    ) -> np.ndarray:  # fmt: skip
        """The best of ``starts``, and of those that ignore values at a boundary.

        Given surveys with ``doubts``, QML's estimate from the latter is a candidate too.
        """
        inland = self.starts.inland(paths)
        rivals = [found := self.starts.find(inland, timing)[0], starts]
        if doubts is not None:
            quasi = Estimator(Likelihood(self.likelihood.equation, QML(), 2), self.fixed, 50, 1e-3)
            best = quasi.climb(found, doubts, inland, timing).points[:, None]
            rivals.append(timing.arguments(best))
        starts = np.concatenate(rivals, axis=1)
        heights = self.likelihood.totals(starts[..., :-2], paths, timing)[..., 0]
        order = np.where(np.isnan(heights), -np.inf, heights).argmax(axis=1)
        return starts[np.arange(len(paths)), order, None]
