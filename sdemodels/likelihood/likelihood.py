"""A strategy's log density for a model, evaluated on paths."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from sdemodels.exceptions import EstimationWarning, warn
from sdemodels.filters.compiled import FilterPass, filter_kernel
from sdemodels.filters.gaussian import GaussianFilter
from sdemodels.grids.kernel import grid_kernel
from sdemodels.grids.reports import GridPass
from sdemodels.grids.volatility_reports import VolatilityPass
from sdemodels.kernels.driver import Kernel
from sdemodels.kernels.threads import interruptibly
from sdemodels.likelihood.first_rows import with_first_rows
from sdemodels.likelihood.panel_pass import PanelPass
from sdemodels.likelihood.with_jumps import forward_kernel
from sdemodels.moments.equations import ode_steps
from sdemodels.panels.kernel import needs_matrices, panel_for
from sdemodels.sample import Timing
from sdemodels.specification import ModelSpec, transition_kernel
from sdemodels.specification.pulses import least_divisions
from sdemodels.transitions.base import TransitionApprox
from sdemodels.transitions.forward_equation import ForwardEquation

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.specification.symbolic import SDE

#: The Runge-Kutta steps for the moments of several states, where the strategy has no filter.
DEFAULT_ODE_STEPS = 8
#: Beyond this product of rows, cost and resolution, one evaluation may take a tenth of a second.
LONG_EVALUATION = 500_000
UNSETTLED = "which are far in a tail or nearly without noise. approx='qml' approximates them."

#: One run of any filter over a path.
Pass: TypeAlias = FilterPass | PanelPass | GridPass


def nudged(point: np.ndarray, times: np.ndarray | int = 1) -> np.ndarray:
    """Move a point so little that any change in the log-likelihood is due to rounding."""
    return point * (1 + NUDGE * times * np.arange(1, len(point) + 1))


def _logpdf(sde: SDE, approx: TransitionApprox) -> list[Expr]:
    return [approx.logpdf(sde, sde.x, sde.y, sde.dt)]


def _moments(sde: SDE, approx: TransitionApprox) -> list[Expr]:
    return list(approx.moments(sde, sde.x, sde.dt))


#: The relative change in a point that shows rounding, and the error at which that matters.
NUDGE, BLURRED = 1e-13, 0.02


class Likelihood(NamedTuple):
    """A model and a frozen strategy, at one of the strategy's resolutions.

    ``params`` are natural parameters, and ``points`` are in working coordinates. A path is on the
    equation's own scale, and laid out as its ``timing`` says.
    """

    spec: ModelSpec
    approx: TransitionApprox
    resolution: int

    @classmethod
    def coarsest(cls, spec: ModelSpec, approx: TransitionApprox) -> Likelihood:
        return cls(spec, approx, approx.resolutions(spec)[0])

    def finer(self) -> Likelihood | None:
        """Give the likelihood at the next resolution, if there is one."""
        higher = [r for r in self.approx.resolutions(self.spec) if r > self.resolution]
        return self._replace(resolution=higher[0]) if higher else None

    def seeing_pulses(self, params: np.ndarray, timing: Timing) -> Likelihood:
        """Raise the resolution until its substeps are short enough to see every pulse in time."""
        if not self.resolution:
            return self
        return self._replace(resolution=max(self.resolution, self.divisions(params, timing)))

    def divisions(self, params: np.ndarray, timing: Timing) -> int:
        """Count the substeps that are needed to see every narrow pulse in time."""
        return least_divisions(self.spec, params, timing.steps, timing.exogenous)

    @property
    def has_cusps(self) -> bool:
        """Whether the score jumps. Unless the density is exact, it does as a kink passes a node."""
        structure = self.spec.structure
        if structure.has_cusps or any(found.is_kink for found in structure.breaks):
            return True
        return structure.has_moving_kinks and not self.approx.is_exact

    @property
    def cost(self) -> int:
        """Roughly how many times longer a fit takes than with a plain formula."""
        if self.spec.uncertain or (self.spec.dynamics.jumps and not self.approx.is_exact):
            return max(self.approx.cost, 64)
        return max(self.approx.cost, 8 if self.resolution or len(self.spec.states) > 1 else 1)

    @property
    def uses_matrices(self) -> bool:
        """Whether the strategy's Gaussian filter runs on matrices, and not as formulas."""
        return isinstance(self.approx.filter, GaussianFilter) and needs_matrices(self.spec)

    @property
    def sees_jumps(self) -> bool:
        """Whether the model has jumps, and the strategy uses their law, not just their moments."""
        return bool(self.spec.dynamics.jumps) and self.approx.filter is None

    def kernel(self, timing: Timing, *, gradient: bool) -> Kernel:
        """Give the kernel of the log density and, with ``gradient``, of its working score."""
        spec, approx = self.spec, self.approx
        if approx.is_on_grid:
            return grid_kernel(spec, timing.regular, bool(timing.firsts), gradient)
        if self.uses_matrices:
            panel = panel_for(spec, timing)
            return panel.scores if gradient else panel.densities
        if not spec.is_one_exact_state and (method := approx.filter):
            layout = timing.regular, bool(timing.firsts)
            return filter_kernel(method, spec, *layout, counts_first=timing.counts_first)
        moves: Kernel
        if isinstance(approx, ForwardEquation):
            moves = forward_kernel(spec, approx, len(timing.inputs), gradient)
        else:
            moves = transition_kernel(_logpdf, spec, timing.regular, approx, gradient=gradient)
        if timing.counts_first:
            return with_first_rows(moves, spec, timing, gradient=gradient)
        return moves

    def totals(
        self, points: np.ndarray, paths: np.ndarray, timing: Timing, *, gradient: bool = True
    ) -> np.ndarray:
        """Give the log-likelihood, then its score, at several points for each path."""
        arguments = timing.arguments(points, self.resolution)
        kernel = self.kernel(timing, gradient=gradient)
        return self._attend(kernel.totals, arguments, paths, timing)

    def working_rows(
        self, point: np.ndarray, path: np.ndarray, timing: Timing, *, gradient: bool = True
    ) -> np.ndarray:
        """Give the log density, then its score, for each transition."""
        arguments = timing.arguments(point, self.resolution)
        kernel = self.kernel(timing, gradient=gradient)
        return self._attend(kernel.rows, arguments, path, timing)

    def value(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> float:
        """Give the log-likelihood."""
        totals = self.totals(self._point(params)[None, None], path[None], timing, gradient=False)
        return float(totals[0, 0, 0])

    def is_blurred(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> bool:
        """Say whether rounding decides the digits that a user would read."""
        # Once most digits are lost, few values are left, and two of them may agree by chance.
        points = nudged(self._point(params), np.arange(5)[:, None])
        first, *others = self.totals(points[None], path[None], timing, gradient=False)[0, :, 0]
        is_same = np.isclose(others, first, rtol=1e-6, atol=BLURRED)
        return math.isfinite(first) and not is_same.all()

    def rows(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
        """Give the log density of each transition."""
        return self.working_rows(self._point(params), path, timing, gradient=False)[0]

    def score(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
        """Give the gradient of ``value``."""
        totals = self.totals(self._point(params)[None, None], path[None], timing)
        return totals[0, 0, 1:] @ self._jacobian(params)

    def score_rows(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
        """Give the gradient of ``rows``, with a row for each transition."""
        return self.working_rows(self._point(params), path, timing)[1:].T @ self._jacobian(params)

    def hessian(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
        """Take central differences of the exact score, over steps measured in standard errors."""
        scores = self.score_rows(params, path, timing)
        information = np.einsum("ij,ij->j", scores, scores)
        steps = 1e-4 / np.sqrt(np.where(information > 0, information, 1.0))
        probes = params + np.vstack([np.diag(steps), -np.diag(steps)])
        totals = self.totals(self._point(probes)[None], path[None], timing)[0]
        up, down = np.split((totals[:, None, 1:] @ self._jacobian(probes))[:, 0], 2)
        slopes = (up - down) / (2 * steps[:, None])
        return (slopes + slopes.T) / 2

    def settled(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> Likelihood:
        """Raise the resolution until the log densities no longer change, or refuse if they do."""
        likelihood, is_false = self.settle(params, path, timing)
        if count := np.count_nonzero(is_false):
            raise ValueError(
                f"The {self.approx.name} density cannot be computed at these parameters for "
                f"{count} of {timing.n} transitions, {UNSETTLED}"
            )
        return likelihood

    def settle(
        self, params: np.ndarray, path: np.ndarray, timing: Timing
    ) -> tuple[Likelihood, np.ndarray]:
        """Refine, and mark the rows whose numbers the finest resolution does not confirm."""
        is_false = np.zeros(timing.n, dtype=bool)
        if not self.finer():
            return self, is_false
        if self.approx.is_on_grid:
            return self._settled_in_total(params, path, timing), is_false
        current = self.seeing_pulses(params, timing)
        rows, is_fair = current.rows(params, path, timing), False
        while finer := current.finer():
            checked = current
            current, coarse, rows = finer, rows, finer.rows(params, path, timing)
            is_close = np.isclose(rows, coarse, rtol=1e-7, atol=self._row_tolerance)
            if is_close.all():
                return current, is_false
            # A finer scheme looks farther out, where a steep drift may defeat it.
            if is_fair and np.isnan(rows).any():
                return checked, is_false
            is_fair = abs(rows - coarse).max(initial=0) < self.approx.tolerance
            # With jumps, refining brings back no row that is lost, and may lose the others too.
            if self.sees_jumps and (is_close | np.isnan(rows)).all():
                break
        if self.approx.is_exact:
            (low, high), ends = self.spec.dynamics.supports[0], path[0, timing.lag :]
            unsettled = (
                ~np.isclose(rows, coarse, rtol=1e-3, atol=0.1) & (low < ends) & (ends < high)
            )
            if count := np.count_nonzero(unsettled):
                warn(
                    f"The {self.approx.name} density is NaN for {count} of {timing.n} "
                    f"transitions, {UNSETTLED}",
                    EstimationWarning,
                )
                # Nothing confirms what only the finest resolution gives.
                return checked, unsettled & ~np.isnan(coarse)
        return current, is_false

    def moments(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
        """Give the means and then the variances of one exactly observed state's transitions."""
        kernel = transition_kernel(_moments, self.spec, timing.regular, self.approx)
        point, moments = self._point(params), np.array(np.nan)
        for resolution in ode_steps(self.spec, self.divisions(params, timing)):
            arguments = timing.arguments(point, resolution)
            coarse, moments = moments, kernel.rows(arguments, path, timing.inputs, timing.lag)
            if (abs(moments - coarse) <= 1e-8 * abs(moments)).all():
                break
        return moments

    def filter_pass(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> Pass:
        """Run the strategy's filter. One that has none gets the equation's true moments."""
        if self.approx.is_on_grid:
            kind = VolatilityPass if len(self.spec.states) > 1 else GridPass
            return kind(self.spec, self._point(params), self.resolution, path, timing)
        if self.uses_matrices:
            return PanelPass(self.spec, params, path, timing)
        method, resolution = self.approx.filter, self.resolution
        if method is None:
            method, resolution = GaussianFilter(), DEFAULT_ODE_STEPS
        arguments = timing.arguments(self._point(params), resolution)
        return FilterPass(method, self.spec, arguments, path, timing)

    def _settled_in_total(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> Likelihood:
        """Refine until the total is stable, for a grid on which settling each row is too slow."""
        current, rows = self, self.rows(params, path, timing)
        while finer := current.finer():
            coarse, rows = rows, finer.rows(params, path, timing)
            # Large changes in the rows may cancel by chance, and leave the total as it was.
            change = np.maximum(abs(np.sum(rows - coarse)), np.linalg.norm(rows - coarse))
            if not change >= self.approx.tolerance:
                break
            current = finer
        return current

    @property
    def _row_tolerance(self) -> float:
        """The change in a row's log density at which refining ends. A lattice is dear to refine."""
        return self.approx.tolerance / (4 if isinstance(self.approx, ForwardEquation) else 1000)

    def _attend(
        self, run: Callable, arguments: np.ndarray, data: np.ndarray, timing: Timing
    ) -> np.ndarray:
        """Run a kernel over the rows, in a way that Ctrl-C can stop if that is slow."""
        if self.resolution * self.cost * timing.n < LONG_EVALUATION:
            return run(arguments, data, timing.inputs, timing.lag)
        return interruptibly(partial(run, arguments, data, timing.inputs, timing.lag))

    def _point(self, params: np.ndarray) -> np.ndarray:
        return self.spec.structure.coordinates.working(params)

    def _jacobian(self, params: np.ndarray) -> np.ndarray:
        return self.spec.structure.coordinates.working_jacobian(params)
