"""Draws each step from the density that a user's strategy gives it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import types
from scipy import special

from sdemodels.kernels import sym
from sdemodels.kernels.cache import entry
from sdemodels.kernels.driver import INT, MATRIX, VECTOR, array, call, internal
from sdemodels.kernels.threads import stop_flag
from sdemodels.laws.arithmetic import Quantity
from sdemodels.simulation.schemes.base import Draw, Scheme, attend
from sdemodels.specification import transition_kernel
from sdemodels.specification.features import ONE_DIFFUSION
from sdemodels.transitions.base import TransitionApprox

if TYPE_CHECKING:
    from sdemodels.specification.symbolic import SDE

#: The density is tabulated at centre + scale sinh(v), for so many even values of v within +-REACH.
NODES, REACH = 160, 9.5
#: A table is drawn again, around its peak, while one cell holds more than this share of the mass.
CROWDED, MOST_TABLES = 0.1, 12


class _Node(NamedTuple):
    """The outputs of the kernel: one value with its log density in xi, and a guess at the law."""

    value: Quantity
    log_density: Quantity
    centre: Quantity
    scale: Quantity


@dataclass(frozen=True)
class StrategyScheme(Scheme):
    """Inverts the strategy's distribution function, given that the state stays in its support."""

    approx: TransitionApprox
    resolution: int
    handles = ONE_DIFFUSION

    def fill(self, draw: Draw) -> None:
        if (draw.substeps or 1) > 1:
            raise ValueError(
                f"{self.approx.name} gives the law of a whole step, so it takes no substeps. Leave "
                "them out, or use scheme='equation'."
            )
        spec, timing = draw.spec, draw.timing
        kernel = transition_kernel(_node, spec, False, self.approx)
        point = spec.structure.coordinates.working(draw.params)
        if draw.shocks is None:
            draw.paths[1:] = draw.rng.random(draw.paths[1:].shape)
        else:
            draw.paths[1:] = special.ndtr(draw.shocks[: timing.n])
        invert = partial(
            _invert_steps,
            kernel.address,
            timing.arguments(point, self.resolution),
            kernel.buffer(),
            np.empty((3, NODES * (len(timing.exogenous) + 2))),
            np.array([timing.each_step, *timing.exogenous], dtype=float),
            np.sinh(np.linspace(-REACH, REACH, NODES)),
            draw.paths,
        )
        attend(lambda: invert(stop_flag()), draw.paths.size * NODES * self.approx.cost)


def _node(sde: SDE, approx: TransitionApprox) -> _Node:
    """Build the kernel, whose first shock is the node in the coordinate xi of the support."""
    support, xi = sde.dynamics.supports[0], sde.shocks[0]
    value, centre = support.from_xi(xi).x, support.to_xi(sde.x)
    log_density = approx.logpdf(sde, sde.x, value, sde.dt) + support.log_slope(xi)
    spread = sym.sqrt(sde.dt * (sde.variance + sde.drift**2 * sde.dt))
    scale = sym.step("scale", spread / support.from_xi(centre).slope)
    return _Node(value, log_density, centre, scale if support.is_line else sym.Min(scale, 1))


@internal
def _tabulate(logs: np.ndarray, nodes: np.ndarray, masses: np.ndarray) -> int:
    """Fill in the mass up to each node, and give the cell that holds the most.

    The log density is taken as linear within each cell, with a small allowance for its bend.
    """
    highest, peak, most = -math.inf, 1, 0.0
    for k in range(NODES):
        logs[k] = logs[k] if abs(logs[k]) < 1e300 else -1e300
        highest = max(highest, logs[k])
    masses[0], before = 0.0, math.exp(logs[0] - highest)
    for k in range(1, NODES):
        after, rise = math.exp(logs[k] - highest), logs[k] - logs[k - 1]
        height = (after - before) / rise if abs(rise) > 1e-6 else after
        mass = height * (nodes[k] - nodes[k - 1]) if highest > -1e300 else math.nan
        if 1 < k < NODES - 1:
            left = (logs[k - 1] - logs[k - 2]) / (nodes[k - 1] - nodes[k - 2])
            right = (logs[k + 1] - logs[k]) / (nodes[k + 1] - nodes[k])
            bend = (right - left) * (nodes[k] - nodes[k - 1]) / 24
            mass *= 1 - bend if abs(bend) < 0.1 else 1.0
        masses[k], before = masses[k - 1] + mass, after
        if mass > most:
            peak, most = k, mass
    return peak


@internal
def _quantile(logs: np.ndarray, nodes: np.ndarray, masses: np.ndarray, level: float) -> float:
    """Give the node below which this share of the tabulated mass lies."""
    target, k = max(level, 1e-16) * masses[NODES - 1], 1
    while k < NODES - 1 and masses[k] < target:
        k += 1
    share, rise = (target - masses[k - 1]) / (masses[k] - masses[k - 1]), logs[k] - logs[k - 1]
    if rise < -1e-6:
        share = math.log(1 - share + share * math.exp(rise)) / rise
    elif rise > 1e-6:
        share = 1 + math.log(share + (1 - share) * math.exp(-rise)) / rise
    return nodes[k - 1] + share * (nodes[k] - nodes[k - 1])


@entry(INT, VECTOR, MATRIX, MATRIX, array(2), array(1), types.float64[:, :, :], types.boolean[::1])
def _invert_steps(
    address: int,
    arguments: np.ndarray,
    out: np.ndarray,
    work: np.ndarray,
    given: np.ndarray,
    offsets: np.ndarray,
    paths: np.ndarray,
    is_stopped: np.ndarray,
) -> None:
    """Replace the uniform numbers after the first row of ``paths`` by the states that they give.

    ``given`` has each step's length, and then its exogenous values.
    """
    state, inputs, masses, lines = work[0], work[1], work[2], len(given)
    node, nodes = _Node(out[0], out[1], out[2], out[3]), inputs[lines * NODES :]
    for row in range(given.shape[1]):
        for i in range(paths.shape[2]):
            if is_stopped[0]:
                return
            for k in range(NODES):
                state[k] = paths[row, 0, i]
            _evaluate_one(address, arguments, state, inputs, given, row, 0.0, out)
            centre, scale = node.centre[0], node.scale[0]
            for j in range(lines):
                for k in range(NODES):
                    inputs[j * NODES + k] = given[j, row]
            for _ in range(MOST_TABLES):
                for k in range(NODES):
                    nodes[k] = centre + scale * offsets[k]
                call(address, arguments, state, inputs, 0, NODES, 0, out)
                peak = _tabulate(node.log_density, nodes, masses)
                share = (masses[peak] - masses[peak - 1]) / masses[NODES - 1]
                if not share > CROWDED:
                    break
                centre = (nodes[peak] + nodes[peak - 1]) / 2
                scale = (nodes[peak] - nodes[peak - 1]) / (3 * share)
            xi = _quantile(node.log_density, nodes, masses, paths[row + 1, 0, i])
            _evaluate_one(address, arguments, state, inputs, given, row, xi, out)
            paths[row + 1, 0, i] = node.value[0]


@internal
def _evaluate_one(
    address: int, arguments: np.ndarray, state: np.ndarray, inputs: np.ndarray, given: np.ndarray,
    row: int, xi: float, out: np.ndarray,
) -> None:  # fmt: skip
    for j in range(len(given)):
        inputs[j] = given[j, row]
    inputs[len(given)] = xi
    call(address, arguments, state, inputs, 0, 1, 0, out)
