"""The laws of transitions with jumps, and the probability that each had one."""

import numpy as np

from sdemodels.estimation.record import Fit
from sdemodels.grids.reports import GridPass
from sdemodels.laws.base import Law
from sdemodels.laws.inverted import InvertedCdf
from sdemodels.laws.matched import Matched
from sdemodels.laws.support import LINE
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.sample import Timing


def jump_probability(fit: Fit) -> np.ndarray:
    """Give the probability of at least one jump in each transition, given all the data."""
    spec, likelihood, path, timing = fit.spec, fit.likelihood, fit.data.path, fit.data.timing
    if not spec.dynamics.jumps:
        raise ValueError(
            f"{fit.name} has no jumps. Declare some, as in jumps = Jumps(rate='intensity', "
            "size='Normal(m, s)'), or use a model such as Merton or VasicekJumps."
        )
    if not likelihood.sees_jumps:
        raise ValueError(
            f"approx='{likelihood.approx.name}' knows only the mean and the variance that jumps "
            "add, and not when they happen. Fit with approx='auto'."
        )
    if isinstance(
        grid := spec.hidden and likelihood.filter_pass(fit.params, path, timing), GridPass
    ):
        return grid.jump_probability()
    probability = likelihood.with_jumps("jump_probability", fit.params, path, timing)
    probability[timing.leads] = np.nan
    return probability


def law_with_jumps(
    likelihood: Likelihood, params: np.ndarray, path: np.ndarray, timing: Timing
) -> Law:
    """Give the laws of one state's transitions, with shape (1, transitions)."""
    support = likelihood.spec.dynamics.supports[0] if likelihood.approx.is_exact else LINE
    pairs_timing, pairs = timing.select(path, np.arange(timing.n))

    def cdf(values: np.ndarray) -> np.ndarray:
        ends = np.broadcast_to(values, (1, timing.n))
        moves = np.hstack([pairs[:, : timing.n], ends])
        below = likelihood.with_jumps("cdf", params, moves, pairs_timing)
        return np.where(ends <= support.low, 0.0, np.where(ends >= support.high, 1.0, below))

    mean, variance = likelihood.moments(params, path, timing)[:, None]
    return InvertedCdf(cdf, Matched(mean, variance, [support]))
