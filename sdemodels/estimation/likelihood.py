"""A strategy's log density for an equation, evaluated on paths."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sdemodels.approx.base import TransitionApprox
from sdemodels.approx.filtering import filter_kernel, needs_filter
from sdemodels.approx.moments import ode_steps
from sdemodels.equation import Equation, Timing, form_of, transition_kernel
from sdemodels.exceptions import EstimationWarning, warn
from sdemodels.kernels.driver import Kernel

if TYPE_CHECKING:
    from sympy import Expr

    from sdemodels.equation.symbolic import SDE


def _logpdf(sde: SDE, approx: TransitionApprox) -> list[Expr]:
    return [approx.logpdf(sde, sde.x, sde.y, sde.dt)]


def _moments(sde: SDE, approx: TransitionApprox) -> list[Expr]:
    return list(approx.moments(sde, sde.x, sde.dt))


class Likelihood(NamedTuple):
    """An equation and a frozen strategy, at one of the strategy's resolutions.

    Methods take natural parameters, and a path laid out as ``timing`` says.
    """

    equation: Equation
    approx: TransitionApprox
    resolution: int

    @classmethod
    def coarsest(cls, equation: Equation, approx: TransitionApprox) -> Likelihood:
        return cls(equation, approx, approx.resolutions(equation)[0])

    def kernel(self, timing: Timing, *, slopes: bool) -> Kernel:
        """The log density and, with ``slopes``, its score in working coordinates."""
        if self.approx.filters and needs_filter(self.equation):
            return filter_kernel(self.equation, self.approx, timing.regular, bool(timing.firsts))
        return transition_kernel(_logpdf, self.equation, timing.regular, self.approx, slopes=slopes)

    @property
    def cost(self) -> int:
        """Roughly how many times longer a fit takes than with a plain formula."""
        integrates = self.resolution or len(self.equation.states) > 1
        return max(self.approx.cost, 64 if self.equation.uncertain else 8 if integrates else 1)

    def finer(self) -> Likelihood | None:
        higher = [r for r in self.approx.resolutions(self.equation) if r > self.resolution]
        return self._replace(resolution=higher[0]) if higher else None

    def totals(
        self, points: np.ndarray, paths: np.ndarray, timing: Timing, *, slopes: bool = True
    ) -> np.ndarray:
        """The log-likelihood, then its score, at several working points for each path."""
        arguments = timing.arguments(points, self.resolution)
        kernel = self.kernel(timing, slopes=slopes)
        return kernel.totals(arguments, paths, timing.inputs, timing.lag)

    def working_rows(
        self, point: np.ndarray, path: np.ndarray, timing: Timing, *, slopes: bool = True
    ) -> np.ndarray:
        """The log density, then its score, for each transition."""
        arguments = timing.arguments(point, self.resolution)
        return self.kernel(timing, slopes=slopes).rows(arguments, path, timing.inputs, timing.lag)

    def value(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> float:
        point = form_of(self.equation).working(params)
        return float(self.totals(point[None, None], path[None], timing, slopes=False)[0, 0, 0])

    def rows(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
        point = form_of(self.equation).working(params)
        return self.working_rows(point, path, timing, slopes=False)[0]

    def score(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
        form = form_of(self.equation)
        totals = self.totals(form.working(params)[None, None], path[None], timing)
        return totals[0, 0, 1:] @ form.working_slopes(params)

    def score_rows(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
        form = form_of(self.equation)
        rows = self.working_rows(form.working(params), path, timing)
        return rows[1:].T @ form.working_slopes(params)

    def hessian(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
        """Central differences of the exact score, over steps measured in standard errors."""
        form, scores = form_of(self.equation), self.score_rows(params, path, timing)
        spread = np.sqrt(np.einsum("ij,ij->j", scores, scores))
        steps = 1e-4 / np.where(spread > 0, spread, 1.0)
        probes = params + np.array([np.diag(steps), -np.diag(steps)]).reshape(-1, len(params))
        totals = self.totals(form.working(probes)[None], path[None], timing)[0]
        up, down = np.split((totals[:, None, 1:] @ form.working_slopes(probes))[:, 0], 2)
        slopes = (up - down) / steps[:, None]
        return (slopes + slopes.T) / 4

    def settled(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> Likelihood:
        """The coarsest version, from this one on, that refining no longer changes."""
        current, rows = self, None
        while finer := current.finer():
            rows = current.rows(params, path, timing) if rows is None else rows
            coarse, rows = rows, finer.rows(params, path, timing)
            current = finer
            if np.allclose(rows, coarse, rtol=1e-7, atol=self.approx.tolerance / 1000):
                return current
        if rows is not None and self.approx.true:
            low, high = self.equation.support[0]
            ends = path[0, timing.lag :]
            unsettled = ~np.isclose(rows, coarse, rtol=1e-3, atol=0.1)
            if count := np.count_nonzero(unsettled & (low < ends) & (ends < high)):
                warn(
                    f"The {self.approx.name} density is NaN or inaccurate for {count} of "
                    f"{timing.n} transitions, which are far in a tail or nearly without noise. "
                    "approx='qml' approximates them.",
                    EstimationWarning,
                )
        return current

    def moments(self, params: np.ndarray, path: np.ndarray, timing: Timing) -> np.ndarray:
        """The conditional mean and variance of each transition, as two lines."""
        point = form_of(self.equation).working(params)
        kernel = transition_kernel(_moments, self.equation, timing.regular, self.approx)
        moments: Any = np.nan
        for resolution in ode_steps(self.equation):
            arguments = timing.arguments(point, resolution)
            coarse, moments = moments, kernel.rows(arguments, path, timing.inputs, timing.lag)
            if (abs(moments - coarse) <= 1e-8 * abs(moments)).all():
                break
        return np.asarray(moments)
