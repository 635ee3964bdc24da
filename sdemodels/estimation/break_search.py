"""The choice among the maxima of a likelihood with breaks, and of how sharp each break is.

Data often prefer a sudden break, and the likelihood then rises ever more slowly as the width
shrinks. A scheme cannot follow a break that is narrower than its substeps, and would find false
peaks there. So widths and substeps shrink together, and a break that ends up sudden is held.
"""

from typing import NamedTuple

import numpy as np

from sdemodels.estimation.better_starts import EXPLORING
from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.breaks import Placer, placers, sudden_parameters, survey
from sdemodels.estimation.starts.profile import Starts
from sdemodels.sample import Timing

#: The widths that are held in turn, in spacings of the rows.
NARROWING = 1 / 2, 1 / 8
#: A width that is as good as none. It needs many substeps, so only peaks this near the top get it.
NARROWEST, CONTENDING = 1 / 64, 0.5
#: The substeps within a break's width.
SUBSTEPS = 2
#: A break may prove sudden if it is narrower than this many spacings.
SHARP = 4
#: So many maxima are followed, if they are this near the highest while their widths are held.
LEADERS, WITHIN_REACH = 5, 3.0
#: Two climbs that end this near in height are equally good.
SAME = 2e-3
#: A height is fair if the next resolution agrees to within this. That is checked up to the second.
FAIR, MOST_CHECKED = 0.02, 64


class Peak(NamedTuple):
    """Where a rough climb has ended. Its ``climber`` holds the widths of any sudden breaks."""

    height: float
    point: np.ndarray
    is_converged: bool
    climber: Climber


def settle_breaks(
    climber: Climber, starts: Starts, path: np.ndarray, timing: Timing
) -> tuple[Climber, Starts]:
    """Give the best start for a batch of one path, and the climber that suits its breaks."""
    search = _Search(climber, starts, path, timing)
    found = [peak for peak in search.first_peaks() if np.isfinite(peak.height)]
    if not found:
        return climber, starts
    ends = [search.with_best_widths(peak) for peak in search.leaders(found, WITHIN_REACH)]
    best = max(map(search.at_narrowest, search.leaders(ends, CONTENDING)), key=_merit)
    climber, starts = best.climber, starts._replace(points=np.array([[best.point]]))
    if sudden := sudden_parameters(climber.profile, best.point, timing):
        top = climber.brief().climb(starts, NO_RESTARTS, path, timing)
        if sudden_parameters(climber.profile, top.points[0], timing) == sudden:
            starts = starts._replace(points=top.points[None])
        climber = climber._replace(held=(*climber.held, *sudden))
    return climber, starts


def _merit(peak: Peak) -> float:
    """Rank by height. Of two equals, the one with a sudden break is the limit of the other."""
    return peak.height + SAME * len(peak.climber.held)


class _Search:
    """The climbs on one path."""

    def __init__(self, climber: Climber, starts: Starts, path: np.ndarray, timing: Timing) -> None:
        self._climber, self._starts, self._path, self._timing = climber, starts, path, timing
        self._placers = placers(climber.profile, timing)
        self._widths = {one.sharpener: one for one in self._placers if one.sharpener is not None}

    def first_peaks(self) -> list[Peak]:
        """Climb from the starts, and from the peaks of Euler's likelihood, at their own widths."""
        profile, points = self._climber.profile, self._starts.points[0]
        points = points[np.isfinite(points).all(axis=1)]
        if not profile.spec.uncertain:
            states = profile.by_state(self._path)
            points = np.vstack([points, *survey(profile, points, states, self._timing)])
        for one in self._widths.values():
            points = one.at_width(points, np.fmax(one.width(points), NARROWING[0] * one.spacing))
        shares = [one.width(points) / one.spacing for one in self._placers if not one.is_kink]
        climber = self._following(self._climber, np.fmin.reduce(shares, None, initial=NARROWING[0]))
        # The other parameters go first, as a step in all of them may leap to a distant plateau.
        own = tuple(j for one in self._placers for j in one.parameters)
        placed = [self._climb(climber, point, own) for point in np.unique(points, axis=0)]
        least = max((peak.height for peak in placed), default=0.0) - 2 * WITHIN_REACH
        return [
            self._climb(p.climber, p.point, (*self._widths,)) for p in placed if p.height > least
        ]

    def without_spikes(self, peaks: list[Peak]) -> list[Peak]:
        """Drop the climbs that have cut off a few rows to fit them exactly, unless all have."""
        sound = [
            peak
            for peak in peaks
            if peak.is_converged or not any(one.may_spike(peak.point) for one in self._placers)
        ]
        return sound or peaks

    def leaders(self, peaks: list[Peak], reach: float) -> list[Peak]:
        """Give the highest peaks, without those that repeat a higher one's height or its places."""
        peaks = sorted(self.without_spikes(peaks), key=_merit, reverse=True)
        heights, points = np.array([p.height for p in peaks]), np.array([p.point for p in peaks])
        places = np.array([one.centre(points) / one.spacing for one in self._placers]).T
        is_repeat = (abs(places[:, None] - places) < 1).all(axis=-1)
        is_repeat |= abs(heights[:, None] - heights) < SAME
        is_leader = (heights > heights[0] - reach) & ~np.tril(is_repeat, -1).any(axis=1)
        return [peaks[k] for k in np.flatnonzero(is_leader)[:LEADERS]]

    def with_best_widths(self, peak: Peak) -> Peak:
        for j in self._widths:
            peak = max(self._narrowing(peak, j), key=_merit)
        return peak

    def at_narrowest(self, peak: Peak) -> Peak:
        """Make the breaks whose widths are held as narrow as any gets."""
        climber, point = self._following(peak.climber, NARROWEST), peak.point
        if not (held := [one for j, one in self._widths.items() if j in climber.held]):
            return peak
        for one in held:
            point = self._shifted(climber, one, one.at_width(point, NARROWEST * one.spacing))
        return self._climb(climber, point, ())

    def _narrowing(self, peak: Peak, j: int) -> list[Peak]:
        """Give the maxima that are met as width j shrinks from that of a peak."""
        one, others, ends = self._widths[j], tuple(self._widths.keys() - {j}), [peak]
        for least in NARROWING:
            climber = self._following(peak.climber, least)
            free = self._climb(climber, peak.point, others)
            if (width := one.width(free.point) / one.spacing) >= least:
                ends.append(free)
            if width > SHARP and one.width(peak.point) > one.spacing:
                return ends
            point = one.at_width(peak.point, least * one.spacing)
            peak = self._climb(climber, self._shifted(climber, one, point), (j, *others))
        sudden = peak.climber._replace(held=(*peak.climber.held, j))
        return [*ends, peak._replace(climber=sudden)]

    def _shifted(self, climber: Climber, one: Placer, point: np.ndarray) -> np.ndarray:
        """Move a break to the best place nearby. A sharper one may have a peak in every step."""
        points = one.nearby(point)
        totals = climber.likelihood.totals(points[None], self._path, self._timing, gradient=False)
        return points[np.nan_to_num(totals[0, :, 0], nan=-np.inf).argmax()]

    def _following(self, climber: Climber, width: float) -> Climber:
        """Give the climber whose substeps can follow a break of this width, in spacings."""
        likelihood, is_in_time = climber.likelihood, any(one.is_in_time for one in self._placers)
        while is_in_time and likelihood.resolution * width < 0.99 * SUBSTEPS:
            if not (finer := likelihood.finer()):
                break
            likelihood = finer
        return climber._replace(likelihood=likelihood)

    def _climb(self, climber: Climber, point: np.ndarray, held: tuple[int, ...]) -> Peak:
        """Climb roughly. If a finer scheme disowns the peak, climb again with that one."""
        starts, place = (
            self._starts._replace(points=np.array([[point]])),
            (self._path, self._timing),
        )
        while True:
            rough = climber._replace(settings=EXPLORING, held=(*climber.held, *held))
            top, finer = rough.climb(starts, NO_RESTARTS, *place), climber.likelihood.finer()
            height = float(np.nan_to_num(top.llf[0], nan=-np.inf))
            if not finer or finer.resolution > MOST_CHECKED:
                break
            if abs(finer.totals(top.points[None], *place, gradient=False)[0, 0, 0] - height) < FAIR:
                break
            climber = climber._replace(likelihood=finer)
        return Peak(height, top.points[0], bool(top.converged[0]), climber)
