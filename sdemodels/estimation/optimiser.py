"""The optimiser: quasi-Newton ascent under linear constraints, compiled once for every kernel.

Its state is a ``basis``: directions, one a row, scaled so that the log-likelihood's curvature along
them is the identity. A unit step is then one standard error, whatever the data's units, and
``basis.T @ basis`` is the inverse curvature. The basis starts from the outer product of the scores,
follows BFGS updates, and is renewed from the true Hessian when progress stalls and at the end. So
an answer counts as converged only if Newton's step from it is negligible and the Hessian is
negative definite.
"""

import math
from typing import Any

import numpy as np
from numba import types

from sdemodels.estimation.vectors import add_outer, apply, combine, copy, cross, dot, spread, whiten
from sdemodels.kernels.cache import entry
from sdemodels.kernels.driver import INT, JOB, MATRIX, STACK, accumulate, compact, internal

NO_START, CONVERGED, ITERATION_LIMIT, STALLED, DIVERGED = range(5)

# The rows of a fit's record. The outer product of the scores follows them, and then the basis.
OUTCOME, FORCES, POINT, TOTALS, OPG = range(5)

#: Newton's squared step, in standard errors, that passes if rounding prevents the ``tolerance``.
ACCEPTABLE = 1e-8
#: How far inside a bound the answer stays, in standard errors. Bounds are open.
MARGIN = 1e-9
#: The step, in standard errors, over which the exact score is differenced.
PROBE = 1e-5
#: Where to look for a higher maximum, in standard errors from the best so far.
LEAPS = (-3.0, 3.0, -10.0, 10.0)
RENEW_EVERY = 12
#: A climb that gains less than this in so many iterations is on a ridge that leads nowhere.
CRAWL, PATIENCE = 1e-3, 40
#: Early on and farther than this, the scores' outer product is a better guide than the past steps.
FAR, OUTER_STEPS = 4.0, 6


@internal
def _constrain(
    step: np.ndarray, normals: np.ndarray, point: np.ndarray, limits: np.ndarray,
    forces: np.ndarray, margin: float,
) -> None:  # fmt: skip
    """Change ``step`` as little as the constraints demand, by Hildreth's method.

    A row of ``limits`` is a constraint's normal and then its floor. ``normals`` and ``step`` are in
    terms of the basis, and ``forces`` receives the multipliers.
    """
    compact()
    for c in range(len(forces)):
        forces[c] = 0.0
    for _ in range(2000):
        moved = 0.0
        for c in range(len(limits)):
            normal = normals[c]
            size = math.sqrt(dot(normal, normal))
            if size > 0:
                slack = dot(point, limits[c]) - limits[c, len(point)] + dot(step, normal)
                change = max(margin - slack / size, -forces[c])
                combine(step, 1.0, step, change / size, normal)
                forces[c] += change
                moved += abs(change)
        if not moved > margin / 100:
            break


@internal
def _climb(
    job: Any,
    p: int,
    limits: np.ndarray,
    free: np.ndarray,
    maxiter: int,
    tolerance: float,
    work: np.ndarray,
) -> tuple[int, int]:
    """Ascend from the point in the record ``work[0]``. Returns the status and the iterations."""
    compact()
    k, m = len(free), len(limits)
    here, there, spare = work[0], work[1], work[2]
    arguments, sums, opg = here[POINT], here[TOTALS, : p + 1], here[OPG : OPG + p]
    trial, trial_sums, trial_opg = there[POINT], there[TOTALS, : p + 1], there[OPG : OPG + p]
    point, score, trial_point, trial_score = arguments[:p], sums[1:], trial[:p], trial_sums[1:]
    basis, images, normals = here[OPG + p : OPG + p + k], there[OPG + p : OPG + p + k], work[3]
    forces, move, change, step, bend = here[FORCES], spare[0, :p], spare[1], spare[2, :k], spare[3]
    copy(trial, arguments)

    # Kernels may fail outside the region, so first move into it by the shortest way.
    cross(normals, limits, free, p)
    for j in range(k):
        step[j] = 0.0
    _constrain(step, normals, point, limits, forces, 0.0)
    spread(move, step, free)
    combine(point, 1.0, point, 1.0, move)
    accumulate(job, arguments, sums, opg)
    if not math.isfinite(sums[0] + dot(score, score)):
        return NO_START, 0

    iterations, age, renew, verified, definite, stalled = 0, 0, True, False, False, False
    stiffened = done = False
    milestone, checked, crawling = sums[0], 0, False
    while True:
        if renew:
            copy(basis, free)
            cross(images, basis, opg, p)
            whiten(basis, images)
            renew, age = False, 0
            if verified:
                cross(normals, limits, basis, p)
                for j in range(k):
                    probe = PROBE
                    for c in range(m):  # stay on the inner side of a bound
                        probe = -PROBE if forces[c] * normals[c, j] < 0 else probe
                    combine(trial_point, 1.0, point, probe, basis[j])
                    accumulate(job, trial, trial_sums, trial_opg[:0])
                    combine(images[j, :p], 1 / probe, score, -1 / probe, trial_score)
                # Across a bound that holds, curvature does not matter, so it is made definite.
                stiffened = False
                for c in range(0 if done else m):
                    normal, limit = normals[c], limits[c]
                    size, slack = dot(normal, normal), dot(point, limit) - limit[p]
                    if forces[c] > 0 and slack * slack < 1e-8 * size:
                        add_outer(images, 1e3 / size, normal, limit)
                        stiffened = True
                definite = whiten(basis, images)
        if done:
            return CONVERGED, iterations
        cross(normals, limits, basis, p)
        apply(step, basis, score)
        _constrain(step, normals, point, limits, forces, MARGIN)
        spread(move, step, basis)
        distance = dot(step, step)

        if iterations >= checked + PATIENCE:
            crawling, milestone, checked = sums[0] < milestone + CRAWL, sums[0], iterations
        finished = crawling or distance < tolerance or stalled or iterations >= maxiter
        if verified and finished:
            if definite and (distance < ACCEPTABLE or distance < tolerance):
                combine(point, 1.0, point, 1.0 if distance < tolerance else 0.0, move)
                done, renew = True, stiffened  # standard errors need the plain Hessian
                continue
            return ITERATION_LIMIT if iterations >= maxiter else STALLED, iterations
        if finished or age >= RENEW_EVERY * (2 if distance < 1e-3 else 1):
            renew, verified, stalled = True, True, False
            continue

        # Backtrack until the rise is real. Near the top, it drowns in the sum's rounding.
        slope, length = dot(score, move), 1.0
        noise = 1e-13 * (abs(sums[0]) + job[4]) + 10 * MARGIN * math.sqrt(dot(forces, forces))
        while length > 1e-14:
            combine(trial_point, 1.0, point, length, move)
            accumulate(job, trial, trial_sums, trial_opg)
            rise = trial_sums[0] - sums[0]
            finite = math.isfinite(rise + dot(trial_score, trial_score))
            if finite and rise >= 1e-4 * length * slope - noise:
                break
            vertex = slope * length / (2 * (slope * length - rise)) if finite else 0.0
            length *= 0.1 if not vertex > 0.1 else 0.5 if vertex > 0.5 else vertex
        iterations, age = iterations + 1, age + 1
        stalled = length <= 1e-14 or (length < 1e-3 and rise <= noise)
        if stalled:
            continue

        combine(change[:p], 1.0, score, -1.0, trial_score)
        copy(here[POINT : OPG + p], there[POINT:])
        verified, curvature = False, length * dot(move, change)
        if distance > FAR and iterations <= OUTER_STEPS and length == 1:
            renew = True
        elif curvature > 0:  # BFGS, in product form
            apply(bend[:k], basis, change[:p])
            combine(step, 1 / curvature, bend, -1 / math.sqrt(curvature * distance), step)
            add_outer(basis, -length, step, move)
        else:
            age = 2 * RENEW_EVERY


@entry(
    *JOB, INT, MATRIX, STACK, STACK, types.boolean, MATRIX, MATRIX, INT, types.float64, STACK, STACK
)
def maximise(
    address: int, paths: np.ndarray, inputs: np.ndarray, lag: int, out: np.ndarray,
    veto: int, veto_out: np.ndarray, starts: np.ndarray, surveys: np.ndarray, limited: bool,
    limits: np.ndarray, free: np.ndarray, maxiter: int, tolerance: float, work: np.ndarray,
    records: np.ndarray,
) -> None:  # fmt: skip
    """Climb from each start of each path, and leave each path's best in its record.

    If a path's first survey doubts that it has one maximum, or if the best climb stalled, there
    are further starts around the best. With ``limited``, that survey also supplies the last row of
    ``limits``. ``work`` is four zeroed records; ``free`` is as wide as they are.

    Where a series diverges it has false heights. Those are the points where the kernel ``veto``,
    if there is one, is positive for any row. They beat no earlier climb, and get no further starts.
    """
    compact()
    given, p, k = starts.shape[1], starts.shape[2] - 2, len(free)
    here, n = work[0], paths.shape[2] - lag
    arguments = here[POINT, : p + 2]
    for r in range(len(paths)):
        job = address, paths[r], inputs, lag, n, 0, n, out
        best, survey = records[r], surveys[r, 0]
        if limited:
            copy(limits[len(limits) - 1], survey)
        doubtful, before = survey[p + 2] > 0, best[TOTALS, 0]
        for s in range(given + len(LEAPS) * k):
            known = best[OUTCOME, 0]
            doubtful = doubtful or (s == given and known == STALLED and survey[p + 2] == 0)
            if s < given:
                copy(arguments, starts[r, s])
            elif (
                doubtful
                and NO_START < known < DIVERGED
                and maxiter > 0
                and best[TOTALS, 0] != before
            ):
                direction = best[OPG + p + (s - given) % k]
                combine(arguments, 1.0, best[POINT], LEAPS[(s - given) // k], direction)
            else:
                break
            status, iterations = _climb(job, p, limits, free, maxiter, tolerance, work)
            here[OUTCOME, 0], here[OUTCOME, 1] = status, iterations
            here[OUTCOME, 2] = 1 + survey[p] - dot(arguments[:p], survey)
            # Among answers of equal height, a converged one wins.
            bonus = 1e-6 * (int(status == CONVERGED) - int(known == CONVERGED))
            gain = here[TOTALS, 0] - best[TOTALS, 0] + bonus
            if status == NO_START or not (known == NO_START or gain > 1e-8):
                continue
            if veto and (doubtful or status == STALLED or known != NO_START):
                check = veto, paths[r], inputs, lag, n, 0, n, veto_out
                accumulate(check, arguments, work[1, TOTALS, :1], work[1, :0])
                here[OUTCOME, 0] = DIVERGED if work[1, TOTALS, 0] else status
            if known == NO_START or here[OUTCOME, 0] != DIVERGED:
                copy(best, here)
