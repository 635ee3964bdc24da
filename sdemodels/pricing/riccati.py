"""The Riccati equations of an affine price, as a routine on numbers.

A claim that pays exp(spot(x)) after tau, discounted at rate(x), has the log price A + B'x. With
the drift b + K x and the variance C + sum(C_j x_j) of the pricing measure,

    A' = b'B + B'C B / 2 - rate_0,        B_j' = (K'B)_j + B'C_j B / 2 - rate_j.

They are solved by Taylor series, in steps as long as rounding allows. Nothing divides by a rate of
reversion, or by the gap between two, so either may be zero.
"""

from math import nan

from sdemodels.kernels.records import Floats, Numbers, scratch, value_of
from sdemodels.moments.flows import COVARIANCES, MEANS, SQUARE, STATES, copy

#: The degree of each step's series, and the share of its sum below which a term is rounding.
DEGREE, ROUNDING = 20, 2e-16
#: A solution that needs more steps has exploded, or reverts some 10,000 times before it matures.
MOST_STEPS = 5000


def log_prices(
    out: Numbers, rates: Numbers, claim: Numbers, maturities: Floats, count: int
) -> None:
    """Write A and then B for each of ``count`` increasing maturities, or NaN where there is none.

    ``rates`` is the map of the drift and the variance. ``claim`` has the constant and the slopes
    of the rate, and then those of the spot.
    """
    series, reached = scratch((DEGREE + 1) * (STATES + 1)), scratch(STATES + 1)
    copy(series, claim[STATES + 1 :], STATES + 1)
    now, done, steps = 0.0, 0, 0
    while done < count:
        _expand(series, rates, claim)
        h = 2 * (maturities[count - 1] - now)
        while not _is_accurate(series, h) and h > 1e-12:
            h *= 0.7
        steps += 1
        if steps > MOST_STEPS or not h > 1e-12:
            h = 2 * maturities[count - 1]
            series[0] = nan if h > 2e-12 else series[0]
        while done < count and maturities[min(done, count - 1)] <= now + h:
            _sum(out[done * (STATES + 1) :], series, maturities[done] - now)
            done += 1
        _sum(reached, series, h)
        copy(series, reached, STATES + 1)
        now += h


def _expand(series: Numbers, rates: Numbers, claim: Numbers) -> None:
    """Fill in the Taylor coefficients that follow from the first."""
    weighted = scratch(DEGREE * COVARIANCES * STATES)
    for k in range(DEGREE):
        loadings, following = series[k * (STATES + 1) + 1 :], series[(k + 1) * (STATES + 1) :]
        for r in range(STATES + 1):
            total = 0.0 - claim[r] * (k == 0)
            for i in range(STATES):
                total += rates[r * STATES + i] * loadings[i]
            following[r] = total
        for r in range(COVARIANCES):
            cov, own = rates[MEANS + r * SQUARE :], weighted[r * DEGREE * STATES :]
            for i in range(STATES):
                for j in range(STATES):
                    own[k * STATES + i] += cov[i * STATES + j] * loadings[j]
            total = 0.0
            for m in range(k + 1):
                for i in range(STATES):
                    total += series[m * (STATES + 1) + 1 + i] * own[(k - m) * STATES + i]
            following[r] += total / 2
        for r in range(STATES + 1):
            following[r] *= 1 / (k + 1)


def _is_accurate(series: Numbers, h: float) -> bool:
    """Say whether the last two terms of each series are lost in the rounding of its sum."""
    faults = 0
    for r in range(STATES + 1):
        power, total, last = 1.0, 0.0, 0.0
        for k in range(DEGREE + 1):
            term = abs(value_of(series[k * (STATES + 1) + r])) * value_of(power)
            total += term
            last += term if k > DEGREE - 2 else 0.0
            power *= value_of(h)
        faults += 0 if last <= ROUNDING * total else 1
    return faults == 0


def _sum(out: Numbers, series: Numbers, h: float) -> None:
    for r in range(STATES + 1):
        total = 0.0
        for k in range(DEGREE, -1, -1):
            total = total * value_of(h) + series[k * (STATES + 1) + r]
        out[r] = total
