"""The search of a linear Gaussian model's likelihood over the speeds of its states.

Its maxima differ in how fast each state moves, and in which source of noise explains the data. So
the starts spread the rates over all the speeds that the clock can show, and let each source lead in
turn. Only the eigenvalues of the drift and the likelihood itself decide them, so they do not depend
on how the states are written. ``studies/random_models`` measures how often the numbers suffice.
"""

import math
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from sdemodels.estimation.curvature import Surface
from sdemodels.estimation.starts.landscape import Landscape, Survey
from sdemodels.estimation.starts.profile import EulerProfile
from sdemodels.specification import ModelSpec
from sdemodels.specification.parameters import Role
from sdemodels.specification.text import parse

#: The starts for each rate and for each source of noise, and the most in all.
STARTS_EACH, MOST_STARTS = 6, 36
#: Every start climbs so many steps. Then so many leaders climb so many more, in each heat.
FIRST_STEPS, HEATS = 6, ((8, 10), (3, 50))
#: The peaks of a sweep over frequencies that are climbed.
PEAKS = 4
#: On a longer path, the starts and the sweeps are judged by this many of its first transitions.
JUDGED_ROWS = 1000
#: A speed that is beyond those which the clock can show by this factor is as good as its limit.
BEYOND = 1e3
#: The factor that silences a source, and the information on its logarithm at which it matters.
SILENCED, AUDIBLE = 1e-30, 4.0
_MAGNITUDES = np.logspace(-15, 15, 121)


def may_cycle(spec: ModelSpec) -> bool:
    """Say whether some states feed back on each other, without which none can oscillate."""
    drifts = zip(spec.states, spec.dynamics.drift.texts, strict=True)
    try:
        TopologicalSorter({x: parse(text).names - {x} for x, text in drifts}).prepare()
    except CycleError:
        return True
    return False


class Rate(NamedTuple):
    """Values of a parameter that sets a speed, and the ever larger eigenvalues that they give."""

    values: np.ndarray
    roots: np.ndarray

    def giving(self, speeds: np.ndarray | list[float]) -> np.ndarray:
        """Interpolate the values that give eigenvalues of these sizes."""
        return np.interp(speeds, abs(self.roots), self.values)


class SpeedSearch:
    """The search for one path. ``guess`` gives the parameters that it has no better way to start.

    Attributes
    ----------
    landscape
        The likelihood of the whole path, with each rate kept to the speeds that differ visibly.
    """

    def __init__(self, profile: EulerProfile, surface: Surface, guess: np.ndarray) -> None:
        _, path, timing = surface
        self.spec, self.region, self.timing = profile.spec, profile.region, timing
        self._slowest, self._fastest = 1 / timing.each_step.sum(), math.pi / np.mean(timing.steps)
        self._guess, self._rates = guess, self._find_rates(guess)
        linear = {*self.region.estimated} & {*self.spec.structure.linear}
        self._levels = [
            j
            for j in self.spec.structure.in_drift
            if j in linear and not self._moves_slopes(guess, j)
        ]
        degrees = {j: self._degree(guess, j) for j in self.region.estimated if j not in self._rates}
        self._degrees = np.array([degree for degree in degrees.values() if degree > 0])
        sources = [j for j, degree in degrees.items() if degree > 0]

        lowest, highest = np.array(self.spec.parameters.public_bounds).T
        units = np.full(len(guess), np.nan)
        for j, rate in self._rates.items():
            if self.spec.parameters.public_bounds[j].is_line:
                units[j] = rate.giving([self._slowest]).item()
            else:
                ends = rate.giving([self._slowest / BEYOND, self._fastest * BEYOND])
                lowest[j], highest[j] = np.sort(ends)
        self.landscape = Landscape(surface, self.region, sources, lowest, highest, units)

        if timing.n > JUDGED_ROWS and not timing.firsts:
            path = np.ascontiguousarray(path[:, : JUDGED_ROWS + 1])
            timing = timing.part(slice(JUDGED_ROWS), JUDGED_ROWS, 1)
        self._sketch = self.landscape._replace(surface=surface._replace(path=path, timing=timing))
        self._entries = np.count_nonzero(~np.isnan(path[:, timing.lag :]))

    @np.errstate(all="ignore")
    def summits(self, known: np.ndarray) -> Survey:
        """Find the highest distinct maxima, the best first. ``known`` parameters compete too."""
        whole, sketch = self.landscape, self._sketch
        found = sketch.ascend(sketch.survey(self._starts()), FIRST_STEPS)
        known = np.clip(known, whole.lowest, whole.highest)
        found = self._heats(np.vstack([found.leaders(HEATS[0][0]).params, known]))
        if len(tuned := self._tuned(found.params[0])):
            found = self._heats(np.vstack([found.params, tuned]))
        return found

    def out_of_sight(self, params: np.ndarray) -> np.ndarray:
        """Mark the rates whose speeds are too slow or too fast for the clock to show."""
        is_unseen = np.zeros(len(params), dtype=bool)
        for j, rate in self._rates.items():
            low, high = np.sort(rate.giving([self._slowest / 10, self._fastest]))
            is_unseen[j] = np.isnan(self.landscape.units[j]) and not low < params[j] < high
        return is_unseen

    def _heats(self, params: np.ndarray) -> Survey:
        found = self.landscape.survey(params)
        for (_, steps), (count, _) in zip(HEATS, [*HEATS[1:], HEATS[-1]], strict=True):
            found = self.landscape.ascend(found, steps).leaders(count)
        return found

    def _starts(self) -> np.ndarray:
        """Spread the rates, and give each start a leading source that explains the data alone."""
        from scipy.stats import qmc

        sources = self.landscape.sources
        count = min(STARTS_EACH * max(len(self._rates) + len(sources), 1), MOST_STARTS)
        params, leads = np.tile(self._guess, (count, 1)), np.zeros((count, len(self._guess)), bool)
        turns, *shares = qmc.Halton(1 + len(self._rates), seed=0).random(count).T
        for share, (j, rate) in zip(shares, self._rates.items(), strict=True):
            params[:, j] = rate.giving(self._slowest * (self._fastest / self._slowest) ** share)
        if sources:
            leads[np.arange(count), np.take(sources, (turns * len(sources)).astype(int))] = True
            params[:, sources] *= np.where(leads[:, sources], 1.0, SILENCED) ** (1 / self._degrees)
        return self._audible(self._scaled(self._levelled(params)), ~leads)

    def _levelled(self, params: np.ndarray) -> Survey:
        """Solve for the parameters that move only the mean. The likelihood is quadratic in them."""
        found, levels = self._sketch.survey(params), self._levels
        if not levels:
            return found
        probes = abs(params) + np.nan_to_num(found.opg.diagonal(0, 1, 2) ** -0.5, posinf=1.0)
        moved = [self._sketch.survey(params + probes * np.eye(params.shape[1])[j]) for j in levels]
        falls = np.stack([(found.scores - other.scores) * probes for other in moved], axis=-1)
        inverse = np.linalg.pinv(np.nan_to_num(falls[:, levels], posinf=0.0, neginf=0.0))
        solved = params.copy()
        solved[:, levels] += probes[:, levels] * np.vecdot(
            inverse, (found.scores * probes)[:, None, levels]
        )
        is_inside = (self._sketch.lowest < solved) & (solved < self._sketch.highest)
        return self._sketch.survey(np.where(is_inside, solved, params))

    def _scaled(self, found: Survey) -> Survey:
        """Scale all the sources together, until the standardised errors have a variance near 1."""
        sources = self.landscape.sources
        for _ in range(12):
            # The score of that scale's logarithm is the errors' sum of squares less their number.
            slopes = (found.scores * found.params)[:, sources] / self._degrees
            variances = 1 + slopes.sum(axis=1) / self._entries
            if not len(rows := np.flatnonzero((variances < 0.5) | (variances > 2))):
                break
            # Entries that have no density hide how far below 1 a small variance is.
            factors = np.sqrt(np.where(variances > 0.1, variances, 1e-6))
            params = found.params[rows]
            params[:, sources] *= factors[rows, None] ** (1 / self._degrees)
            found.put(rows, self._sketch.survey(params))
        return found

    def _audible(self, found: Survey, is_silenced: np.ndarray) -> np.ndarray:
        """Raise the silenced sources until they matter. Information grows as their fourth power."""
        params, sources = found.params.copy(), self.landscape.sources
        information = (found.opg.diagonal(0, 1, 2) * params**2)[:, sources]
        factors = (AUDIBLE / information) ** (1 / 4 / self._degrees)
        params[:, sources] *= np.where(is_silenced[:, sources] & np.isfinite(factors), factors, 1.0)
        return params

    def _tuned(self, best: np.ndarray) -> np.ndarray:
        """Sweep each frequency, since a cycle's peak may be as narrow as one turn in the sample."""
        sketch, tuned = self._sketch, []
        turns = np.linspace(self._slowest, self._fastest, min(sketch.surface.timing.n, JUDGED_ROWS))
        for j, rate in self._rates.items():
            if not (abs(rate.roots.imag) > np.maximum(abs(rate.roots.real), self._slowest)).any():
                continue
            params, is_silenced = self._without_cycle(best, j)
            sweep = sketch.survey(_varied(params, j, rate.giving(turns)))
            # A cycle that has been silenced is judged by the score test for bringing it back.
            tests = (sweep.scores / np.sqrt(sweep.opg.diagonal(0, 1, 2)))[:, is_silenced]
            peaks = sweep.take(_peaks(tests.sum(axis=1) if is_silenced.any() else sweep.heights))
            tuned += list(self._audible(peaks, is_silenced[None]))
        return np.reshape(tuned, (-1, len(best)))

    def _without_cycle(self, best: np.ndarray, j: int) -> tuple[np.ndarray, np.ndarray]:
        """Silence and mark a source without which frequency j has no effect, and undamp its cycle."""
        sketch = self._sketch
        for source, degree in zip(sketch.sources, self._degrees, strict=True):
            quiet = sketch.survey(_varied(best, source, [best[source] * SILENCED ** (1 / degree)]))
            (is_idle,) = sketch.idle(quiet)
            if is_idle[j] and np.isfinite(quiet.heights[0]):
                for k in {*np.flatnonzero(is_idle).tolist()} & {*self._rates}:
                    quiet.params[0, k] = self._rates[k].giving([self._slowest]).item()
                (params,) = sketch.ascend(sketch.survey(quiet.params), FIRST_STEPS).params
                return params, np.arange(len(best)) == source
        return best, np.zeros(len(best), dtype=bool)

    @np.errstate(all="ignore")
    def _degree(self, params: np.ndarray, j: int) -> float:
        """Give the power of a parameter to which a noise's size is proportional, or else 0."""
        spec = self.spec
        if spec.parameters[j].role is Role.NOISE:
            return 1.0
        if spec.parameters.public_bounds[j].low != 0:
            return 0.0
        # At such values, its own noise drowns all the others.
        trials, values = _varied(params, j, np.array([1e60, 1e70])).T, self._exogenous_means
        texts = [text for row in spec.dynamics.diffusion.rows for text in row]
        sizes = sum((abs(spec.structure.evaluate(b, trials, values)) for b in texts), np.zeros(2))
        return round(float(np.nan_to_num(np.log10(sizes[1] / sizes[0]) / 10, posinf=0.0)), 3)

    @property
    def _exogenous_means(self) -> dict[str, float]:
        means = (float(np.mean(values)) for values in self.timing.exogenous)
        return dict(zip(self.spec.dynamics.exogenous, means, strict=True))

    def _moves_slopes(self, params: np.ndarray, j: int) -> bool:
        grid = _grid(*self.spec.parameters.public_bounds[j])
        sizes = abs(self._slopes(_varied(params, j, grid))).sum(axis=(1, 2))
        return bool(sizes.max() > (1 + 1e-6) * sizes.min())

    def _find_rates(self, params: np.ndarray) -> dict[int, Rate]:
        """Find the parameters that set a speed, each with values and the eigenvalue that they give.

        A parameter may be a rate, or its root or its inverse, so its effect is measured.
        """
        grids, calm = {}, params.copy()
        for j in {*self.region.estimated} & {*self.spec.structure.in_drift}:
            if self._moves_slopes(params, j):
                grid = _grid(*self.spec.parameters.public_bounds[j])
                first, last = abs(self._slopes(_varied(params, j, grid[[0, -1]]))).sum(axis=(1, 2))
                grids[j] = grid if first < last else grid[::-1]
                calm[j] = grids[j][0]
        rates = {}
        for j, grid in sorted(grids.items()):
            roots = np.linalg.eigvals(self._slopes(_varied(calm, j, grid))) + 1e-300
            roots = roots[np.arange(len(grid)), abs(roots).argmax(axis=1)]
            if abs(roots).min() < self._fastest and self._slowest < abs(roots).max():
                # At the extremes, rounding gives eigenvalues that are out of order.
                is_rising = abs(roots) >= np.maximum.accumulate(abs(roots))
                rates[j] = Rate(grid[is_rising], roots[is_rising])
        return rates

    @np.errstate(all="ignore")
    def _slopes(self, params: np.ndarray) -> np.ndarray:
        """Give the matrix of the drift's slopes for each row of parameters, by complex steps."""
        spec, shape = self.spec, (len(params), len(self.spec.states))
        states = dict(zip(spec.states, 1j * np.eye(len(spec.states)), strict=True))
        values = self._exogenous_means | states
        texts = spec.dynamics.drift.texts
        rows = [np.imag(spec.structure.evaluate(a, params.T[..., None], values)) for a in texts]
        slopes = np.stack([np.broadcast_to(row, shape) for row in rows], axis=1)
        return np.nan_to_num(slopes, nan=1e100, posinf=1e100, neginf=-1e100)


def _grid(low: float, high: float) -> np.ndarray:
    """Give values of every magnitude within the bounds."""
    if math.isfinite(high - low):
        return low + (high - low) * _MAGNITUDES / (1 + _MAGNITUDES)
    return high - _MAGNITUDES if math.isfinite(high) else max(low, 0) + _MAGNITUDES


def _peaks(heights: np.ndarray) -> np.ndarray:
    """Give the positions of the highest local maxima."""
    padded = np.pad(np.nan_to_num(heights, nan=-np.inf), 1, constant_values=-np.inf)
    peaks = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
    return peaks[np.argsort(-heights[peaks], kind="stable")[:PEAKS]]


def _varied(params: np.ndarray, j: int, values: np.ndarray | list[float]) -> np.ndarray:
    varied = np.tile(params, (len(values), 1))
    varied[:, j] = values
    return varied
