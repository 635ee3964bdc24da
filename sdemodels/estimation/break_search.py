"""The choice among the maxima of a likelihood with breaks, and of how sharp each break is.

Data often prefer a sudden break, and the likelihood then rises ever more slowly as the width
shrinks. A scheme cannot follow a break that is narrower than its substeps, and would find false
peaks there. So widths and substeps shrink together, and a break that ends up sudden is held.
"""

from typing import NamedTuple

import numpy as np

from sdemodels.estimation.better_starts import EXPLORING
from sdemodels.estimation.region import region_of
from sdemodels.estimation.restarts import NO_RESTARTS, Climber
from sdemodels.estimation.starts.breaks import Placer, placers, sudden_parameters, survey
from sdemodels.estimation.starts.profile import Starts, profile_for
from sdemodels.likelihood.likelihood import Likelihood
from sdemodels.optimiser.records import Settings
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
#: On a spike, at most so few rows have a volatility so many times below that of all the others.
FEW, SPIKE = 5, 7.0


class Peak(NamedTuple):
    """Where a rough climb has ended. Its ``climber`` holds the widths of any sudden breaks."""

    height: float
    point: np.ndarray
    climber: Climber


def settle_breaks(
    climber: Climber, starts: Starts, path: np.ndarray, timing: Timing
) -> tuple[Climber, Starts]:
    """Give the best start for a batch of one path, and the climber that suits its breaks."""
    search = _Search(climber, starts, path, timing)
    found = [peak for peak in search.first_peaks() if np.isfinite(peak.height)]
    if not found:  # The last climb tries every start again, and says what is wrong.
        return climber, starts
    ends = [search.with_best_widths(peak) for peak in search.leaders(found, WITHIN_REACH)]
    best = max(map(search.at_narrowest, search.leaders(ends, CONTENDING)), key=_merit)
    if sudden := sudden_parameters(climber.profile, best.point, timing):
        top = search.climb(best.climber, best.point, (), climber.brief().settings)
        is_still_sudden = sudden_parameters(climber.profile, top.point, timing) == sudden
        best = top if is_still_sudden and top.height > best.height else best
    settled = best.climber._replace(held=(*best.climber.held, *sudden))
    return settled, starts._replace(points=np.array([[best.point]]))


def with_breaks_fixed(
    climber: Climber, point: np.ndarray, timing: Timing
) -> tuple[Climber, np.ndarray]:
    """Widen a point's breaks until few substeps follow them. Give a climber that fixes them so."""
    spec, every = climber.profile.spec, placers(climber.profile, timing)
    point = _widened(every, point)
    params = spec.structure.coordinates.natural(point)
    fixed = climber.profile.region.fixed | {j: params[j] for one in every for j in one.parameters}
    profile = profile_for(spec, region_of(spec, tuple(sorted(fixed.items()))))
    return _following(climber._replace(profile=profile), every, NARROWING[0]), point


def _widened(every: list[Placer], points: np.ndarray) -> np.ndarray:
    for one in (one for one in every if one.sharpener is not None):
        points = one.at_width(points, np.fmax(one.width(points), NARROWING[0] * one.spacing))
    return points


def _following(climber: Climber, every: list[Placer], width: float) -> Climber:
    """Give the climber whose substeps can follow a break of this width, in spacings."""
    likelihood, is_in_time = climber.likelihood, any(one.is_in_time for one in every)
    while is_in_time and likelihood.resolution * width < 0.99 * SUBSTEPS:
        if not (finer := likelihood.finer()):
            break
        likelihood = finer
    return climber._replace(likelihood=likelihood)


def _merit(peak: Peak) -> float:
    """Rank by height. Of two equals, the one with a sudden break is the limit of the other."""
    return peak.height + SAME * len(peak.climber.held)


class _Search:
    """The climbs on one path."""

    def __init__(self, climber: Climber, starts: Starts, path: np.ndarray, timing: Timing) -> None:
        self._climber, self._starts, self._path, self._timing = climber, starts, path, timing
        self._placers = placers(climber.profile, timing)
        self._own = tuple(j for one in self._placers for j in one.parameters)
        self._widths = {one.sharpener: one for one in self._placers if one.sharpener is not None}

    def first_peaks(self) -> list[Peak]:
        """Climb from the starts, and from the peaks of Euler's likelihood, at their own widths."""
        profile, points = self._climber.profile, self._starts.points[0]
        points = points[np.isfinite(points).all(axis=1)]
        if not profile.spec.uncertain:
            states = profile.by_state(self._path)
            points = np.vstack([points, *survey(profile, points, states, self._timing)])
        points = _widened(self._placers, points)
        shares = [one.width(points) / one.spacing for one in self._placers if not one.is_kink]
        climber = _following(
            self._climber, self._placers, np.fmin.reduce(shares, None, initial=NARROWING[0])
        )
        # The other parameters go first, as a step in all of them may leap to a distant plateau.
        placed = [self.climb(climber, point, self._own) for point in np.unique(points, axis=0)]
        least = max((peak.height for peak in placed), default=0.0) - 2 * WITHIN_REACH
        return [
            self.climb(p.climber, p.point, (*self._widths,)) for p in placed if p.height >= least
        ]

    def leaders(self, peaks: list[Peak], reach: float) -> list[Peak]:
        """Give the highest peaks, without those that repeat a higher one's height or its places."""
        peaks = sorted(peaks, key=_merit, reverse=True)
        heights, points = np.array([p.height for p in peaks]), np.array([p.point for p in peaks])
        places = np.array([one.centre(points) / one.spacing for one in self._placers]).T
        is_repeat = (abs(places[:, None] - places) < 1).all(axis=-1)
        is_repeat |= abs(heights[:, None] - heights) < SAME
        is_leader = (heights >= heights[0] - reach) & ~np.tril(is_repeat, -1).any(axis=1)
        return [peaks[k] for k in np.flatnonzero(is_leader)[:LEADERS]]

    def with_best_widths(self, peak: Peak) -> Peak:
        for j in self._widths:
            peak = max(self._narrowing(peak, j), key=_merit)
        return peak

    def at_narrowest(self, peak: Peak) -> Peak:
        """Make the breaks whose widths are held as narrow as any gets."""
        climber, point = _following(peak.climber, self._placers, NARROWEST), peak.point
        if not (held := [one for j, one in self._widths.items() if j in climber.held]):
            return peak
        for one in held:
            point = self._shifted(climber, one, one.at_width(point, NARROWEST * one.grain(point)))
        return max(self.climb(climber, point, ()), peak, key=_merit)

    def _narrowing(self, peak: Peak, j: int) -> list[Peak]:
        """Give the maxima that are met as width j shrinks from that of a peak."""
        one, others, ends = self._widths[j], tuple(self._widths.keys() - {j}), [peak]
        for least in NARROWING:
            climber = _following(peak.climber, self._placers, least)
            free = self.climb(climber, peak.point, others)
            if (width := one.width(free.point) / one.grain(free.point)) >= least:
                ends.append(free)
            if width > SHARP and one.width(peak.point) > one.spacing:
                return ends
            point = one.at_width(peak.point, least * one.grain(peak.point))
            peak = self.climb(climber, self._shifted(climber, one, point), (j, *others))
        sudden = peak.climber._replace(held=(*peak.climber.held, j))
        return [*ends, peak._replace(climber=sudden)]

    def _shifted(self, climber: Climber, one: Placer, point: np.ndarray) -> np.ndarray:
        """Move a break to the best place nearby. A sharper one may have a peak in every step."""
        points = one.nearby(point)
        totals = climber.likelihood.totals(points[None], self._path, self._timing, gradient=False)
        return points[np.nan_to_num(totals[0, :, 0], nan=-np.inf).argmax()]

    def climb(
        self,
        climber: Climber,
        point: np.ndarray,
        held: tuple[int, ...],
        settings: Settings = EXPLORING,
    ) -> Peak:
        """Climb, roughly by default. If a finer scheme disowns the peak, climb again with that."""
        starts = self._starts._replace(points=np.array([[point]]))
        rough = climber._replace(settings=settings, held=(*climber.held, *held))
        top = rough.climb(starts, NO_RESTARTS, self._path, self._timing)
        height, finer = self._height(climber.likelihood, top.points[0]), climber.likelihood.finer()
        may_refine = finer and finer.resolution <= MOST_CHECKED
        if self._is_spike(top.points[0]) or not (np.isfinite(top.llf[0]) or may_refine):
            return Peak(-np.inf, point, climber)
        # A climb's last step is unseen. Where a place hardly matters, that step may be immense.
        has_leapt = np.isfinite(top.llf[0]) and not height > top.llf[0] - FAIR
        if has_leapt and not {*self._own} <= {*rough.held}:
            return self.climb(climber, point, self._own, settings)
        if finer and may_refine:
            error = self._height(finer, top.points[0]) - height
            if not abs(error) < FAIR:
                return self.climb(climber._replace(likelihood=finer), point, held, settings)
        return Peak(float(np.nan_to_num(height, nan=-np.inf)), top.points[0], climber)

    def _height(self, likelihood: Likelihood, point: np.ndarray) -> float:
        points = np.array([[point]])
        return likelihood.totals(points, self._path, self._timing, gradient=False)[0, 0, 0]

    @np.errstate(all="ignore")
    def _is_spike(self, point: np.ndarray) -> bool:
        """Say whether a break has all but taken the noise from a few rows, to fit them exactly."""
        spec, timing = self._climber.profile.spec, self._timing
        if not any(one.is_in_diffusion for one in self._placers) or timing.n <= FEW:
            return False
        dynamics, params = spec.dynamics, spec.structure.coordinates.natural(point)
        values = dict(zip(dynamics.exogenous, timing.exogenous, strict=True))
        values["t"] = values.get("t", 0.0) + timing.each_step / 2
        values |= {
            state.name: np.full(timing.n, state.support.interior) for state in dynamics.states
        }
        for row in dynamics.diffusion.rows:
            variance = sum(spec.structure.evaluate(text, params, values) ** 2 for text in row)
            ordered = np.sort(variance * np.ones(timing.n))
            if ordered[FEW] > SPIKE**2 * ordered[0]:
                return True
        return False
