"""The verdict and the curvature where the log-likelihood has a cusp at every observation.

A threshold in the diffusion, or a jump in the drift, gives it one wherever the threshold meets an
observation. The maximum often lies on one, as a median does, and the Hessian there says nothing.
"""

import numpy as np

from sdemodels.estimation.curvature import Surface
from sdemodels.estimation.nudges import nudge
from sdemodels.estimation.restarts import Climber
from sdemodels.optimiser.records import Optima, Status
from sdemodels.sample import Timing

#: The most that Newton's step may be, in standard errors, at a maximum on a cusp.
NEAR_THE_TOP = 0.5
#: The same, where a ridge is so flat and bent that only the scores' spread can measure it.
ON_THE_RIDGE = 0.02
#: Newton's squared step at which a climb hands over. The score jumps by about so much at a cusp.
HANDOVER = 1e-3
#: The steps, in standard errors, that measure the curvature over slight kinks. Each goes along the
#: directions that the one before it found. Longer ones would leave a bent ridge.
OVER_SLIGHT_KINKS = 0.3, 0.1
#: The step that tests a curvature, and the share by which that may be off.
TEST, CONFIRMED = 0.1, 0.03


def span_cusps(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> None:
    """Measure the curvature over many cusps, and finish the climb with it."""
    measure_over_cusps(climber, optima, paths, timing)
    if climber.settings.maxiter:
        nudge(climber, optima, paths, timing)


def measure_over_cusps(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> None:
    """Take the curvature over up to one standard error each way, and judge the fit by it."""
    spec = climber.likelihood.spec
    has_true_cusps = spec.structure.has_cusps or any(
        found.is_kink and found.variable != "t" for found in spec.structure.breaks
    )
    for row in np.flatnonzero(optima.converged | optima.ended_as(Status.STALLED)).tolist():
        surface, point = _surface(climber, optima, row, paths, timing), optima.points[row]
        basis = _whitened(optima.basis[row], optima.basis[row] @ optima.opg[row])
        # The climb's last step is unseen, and was not negligible.
        optima.totals[row] = surface.totals(point[None])[0]
        if basis is None or not len(basis):
            continue
        if spec.uncertain:  # On a flat ridge, no more than the scores' spread can be measured.
            optima.basis[row] = basis
        for reach in (1.0,) if has_true_cusps else OVER_SLIGHT_KINKS:
            measured, highest = _measured(surface, point, basis, reach)
            if measured is not None:
                optima.basis[row] = basis = measured
            elif not spec.uncertain:
                continue
            near = ON_THE_RIDGE if measured is None else NEAR_THE_TOP
            is_near = np.linalg.norm(basis @ optima.totals[row, 1:]) < near
            if is_near and highest < optima.llf[row]:
                optima.outcomes["status"][row] = Status.CONVERGED


def span_ripples(climber: Climber, optima: Optima, paths: np.ndarray, timing: Timing) -> None:
    """Measure the curvature again where the climb's probes have met a kink of the scheme.

    Such a kink is far too slight to move the estimate, but across it the Hessian is immense.
    """
    is_inside = optima.converged & ~optima.multipliers.any(axis=1) & (not climber.held)
    for row in np.flatnonzero(is_inside).tolist():
        surface, point = _surface(climber, optima, row, paths, timing), optima.points[row]
        if _is_confirmed(surface, point, optima.basis[row]):
            continue
        basis = _whitened(optima.basis[row], optima.basis[row] @ optima.opg[row])
        for _ in range(2):
            if basis is None or (basis := _measured(surface, point, basis, TEST)[0]) is None:
                break
            optima.basis[row] = basis
            if _is_confirmed(surface, point, basis):
                break


def _surface(
    climber: Climber, optima: Optima, row: int, paths: np.ndarray, timing: Timing
) -> Surface:
    likelihood = climber.likelihood._replace(resolution=optima.outcome(row).resolution)
    return Surface(likelihood, paths[row], timing)


def _measured(
    surface: Surface, point: np.ndarray, basis: np.ndarray, reach: float
) -> tuple[np.ndarray | None, float]:
    """Step both ways along a basis. Give one of unit curvature if any, and the highest value."""
    totals = surface.totals(point + reach * np.vstack([basis, -basis]))
    ahead, behind = np.split(totals[:, 1:], 2)
    return _whitened(basis, (behind - ahead) / (2 * reach)), totals[:, 0].max()


def _is_confirmed(surface: Surface, point: np.ndarray, basis: np.ndarray) -> bool:
    """Say whether a basis predicts the change in the score, over a step along all its rows."""
    step = np.full(len(basis), TEST / np.sqrt(len(basis)))
    ahead, behind = surface.totals(np.array([point + step @ basis, point - step @ basis]))[:, 1:]
    return bool(np.linalg.norm(basis @ (behind - ahead) / 2 - step) < CONFIRMED * TEST)


def _whitened(basis: np.ndarray, images: np.ndarray) -> np.ndarray | None:
    """Rescale directions to unit curvature, given its products with them, if it is definite."""
    curvature = basis @ images.T
    if not np.isfinite(curvature).all():
        return None
    try:
        return np.linalg.solve(np.linalg.cholesky((curvature + curvature.T) / 2), basis)
    except np.linalg.LinAlgError:
        return None
