"""Where to try breaks: all over the sample, and at every width that its rows can show."""

from collections.abc import Iterator

import numpy as np

from sdemodels.estimation.starts.profile import EulerProfile
from sdemodels.estimation.starts.thresholds import distinct_peaks
from sdemodels.sample import Timing
from sdemodels.specification.breaks import Break

#: The shares of the sample at which a break is tried, and those of the range of its log width.
PLACES, WIDTHS = (np.arange(48) + 0.5) / 48, np.linspace(0, 1, 12)
#: A break that is narrower than this, in spacings of the rows, is sudden.
SUDDEN = 0.49
#: A survey tries these widths, in spacings, as far as the sample is long.
SURVEYED = 0.5 * 4.0 ** np.arange(12)
#: It keeps so many peaks at each width, if they are this near the highest of all.
PEAKS, WITHIN_REACH = 3, 6.0
#: It leaves out any step that is so many times the median, as Euler's would overshoot in it.
LONG_STEP = 3.0
#: The most places in one scan. Where a break has more, closer scans follow around the peaks.
MOST_PLACES = 256
#: The moves, in spacings, by which a sharp break may find a higher peak.
SHIFTS = np.array([0, -1, -0.5, -0.25, 0.25, 0.5, 1])


class Placer:
    """Reads and moves one break in working points, which have parameters on their last axis.

    Attributes
    ----------
    location, sharpener
        The break's parameters, each None unless it is estimated.
    parameters
        Those of the two that are.
    spacing
        The mean distance between two rows' values of the break's variable.
    """

    def __init__(self, profile: EulerProfile, found: Break, timing: Timing) -> None:
        self._profile, self._break, self._steps = profile, found, timing.each_step
        self._values = timing.exogenous[profile.spec.dynamics.exogenous.index(found.variable)]
        self.location, self.sharpener = (
            j if j in profile.searched else None for j in (found.location, found.sharpener)
        )
        self.parameters = tuple(j for j in (self.location, self.sharpener) if j is not None)
        self.is_in_time, self.is_kink = found.variable == "t", found.is_kink
        self.is_in_diffusion = found.is_in_diffusion
        self.spacing = timing.mean_step if self.is_in_time else np.ptp(self._values) / timing.n

    def centre(self, points: np.ndarray) -> np.ndarray:
        return self._evaluate(self._break.centre, points)

    def width(self, points: np.ndarray) -> np.ndarray:
        return 1 / self._evaluate(self._break.steepness, points)

    def grain(self, point: np.ndarray) -> float:
        """Give the spacing or, if that is longer, any step that is beside the break's date."""
        if not self.is_in_time:
            return self.spacing
        reach = abs(self._values + self._steps / 2 - self.centre(point)) - self._steps / 2
        return self._steps[reach < self.spacing].max(initial=self.spacing)

    def is_sudden(self, point: np.ndarray) -> bool:
        return not self.is_kink and bool(self.width(point) < SUDDEN * self.grain(point))

    def nearby(self, point: np.ndarray) -> np.ndarray:
        """Give the point, and then copies whose break has moved by up to one spacing."""
        if self.location is None:
            return point[None]
        centres = self.centre(point) + SHIFTS * self.spacing
        return self._centred(np.tile(point, (len(SHIFTS), 1)), centres)

    def at_shares(self, points: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Give copies whose breaks have these shares of the rows before them."""
        return self._centred(points, np.quantile(self._values, shares))

    def at_width_shares(self, points: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Give copies with widths from one row's spacing up to the farthest value's distance."""
        centres = self.centre(points)
        widest = np.maximum(centres - self._values.min(), self._values.max() - centres)
        return self.at_width(points, self.spacing ** (1 - shares) * widest**shares)

    @np.errstate(all="ignore")
    def at_width(self, points: np.ndarray, widths: np.ndarray | float) -> np.ndarray:
        """Give copies whose breaks have these widths, and stay in their places."""
        j, centres = self.sharpener, self.centre(points)
        assert j is not None
        factors = (self.width(points) / widths) ** (1 / self._break.power)
        moved = self._with(points, j, self._params(points)[j] * factors)
        return moved if self.location is None else self._centred(moved, centres)

    def _centred(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        assert self.location is not None
        places = self._evaluate(self._break.place, points, **{self._break.variable: centres})
        return self._with(points, self.location, places)

    def _with(self, points: np.ndarray, j: int, values: np.ndarray) -> np.ndarray:
        """Set a parameter, as nearly as its bounds allow."""
        moved, (low, high) = points.copy(), self._profile.bounds(j)
        moved[..., j] = self._profile.working(j, np.clip(values, low, high))
        return moved

    @np.errstate(all="ignore")
    def _params(self, points: np.ndarray) -> np.ndarray:
        coordinates = self._profile.spec.structure.coordinates
        return np.moveaxis(coordinates.natural(self._profile.region.hold(points)), -1, 0)

    @np.errstate(all="ignore")
    def _evaluate(self, text: str, points: np.ndarray, **variables: np.ndarray) -> np.ndarray:
        value = self._profile.spec.structure.evaluate(text, self._params(points), variables)
        return value * np.ones(points.shape[:-1])


def placers(profile: EulerProfile, timing: Timing) -> list[Placer]:
    """Give one for each break with an estimated place or width, if its variable varies."""
    every = (Placer(profile, found, timing) for found in profile.spec.structure.breaks)
    return [one for one in every if one.spacing > 0 and one.parameters]


def sudden_parameters(profile: EulerProfile, point: np.ndarray, timing: Timing) -> list[int]:
    """List the places and widths of the sudden breaks. Only a row or two tell of each."""
    return [j for one in placers(profile, timing) if one.is_sudden(point) for j in one.parameters]


def survey(
    profile: EulerProfile, points: np.ndarray, path: np.ndarray, timing: Timing
) -> Iterator[np.ndarray]:
    """Give for each break the peaks of Euler's likelihood over all its places and widths.

    The other parameters that least squares cannot give are as in the first of the ``points``, and
    in the first that differs from it in a sign. A volatility may rise at a break, or fall.
    """
    every = placers(profile, timing)
    own, steps = {j for one in every for j in one.parameters}, timing.each_step
    if (is_long := steps > LONG_STEP * np.median(steps)).any():
        timing, path = timing.select(path, np.flatnonzero(~is_long))
    signs = np.sign(points[:, [j for j in profile.searched if j not in own]])
    bases = points[np.sort(np.unique(signs, axis=0, return_index=True)[1])[:2]]
    for one in (one for one in every if one.location is not None and len(bases)):
        trials = [(base, 1.0) for base in bases]
        if one.sharpener is not None:
            widths = SURVEYED[timing.n > SURVEYED]
            trials = [(one.at_width(b, w * one.spacing), w) for b in bases for w in widths]
        found = [_peaks(profile, one, base, width, path, timing) for base, width in trials]
        peaks, heights = (np.concatenate(parts) for parts in zip(*found, strict=True))
        yield peaks[heights > heights.max(initial=-np.inf) - WITHIN_REACH]


def _peaks(
    profile: EulerProfile,
    one: Placer,
    base: np.ndarray,
    width: float,
    path: np.ndarray,
    timing: Timing,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the best places for a break of this width in spacings, and Euler's heights there."""
    wanted = max(width, 1.0) / 2 / timing.n
    stride = max(wanted, 1 / MOST_PLACES)
    shares = np.arange(stride / 2, 1, stride)
    while True:
        points = one.at_shares(np.tile(base, (len(shares), 1)), shares)
        solved = profile.solve(points[None], path, timing)
        heights = np.nan_to_num(solved.heights[0], nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
        beside = np.pad(heights, 1, constant_values=-np.inf)
        (tops,) = np.nonzero((heights > beside[:-2]) & (heights >= beside[2:]))
        highest = tops[np.argsort(-heights[tops], kind="stable")[:PEAKS]]
        tops = np.union1d(highest, distinct_peaks(heights, shares[:, None])[:PEAKS])
        if stride <= wanted or not len(tops):
            return solved.points[0, tops], heights[tops]
        reach, stride = stride, max(wanted, stride / 16)
        shares = np.unique((shares[tops, None] + np.arange(-reach, reach, stride)).clip(0, 1))
