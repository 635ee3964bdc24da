"""What follows from an equation's form, as plain data that is cached and needs no SymPy."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sdemodels.kernels.cache import recall
from sdemodels.laws.arithmetic import Quantity
from sdemodels.specification.breaks import Break
from sdemodels.specification.coordinates import Coordinate, Coordinates, Kind
from sdemodels.specification.dynamics import Dynamics
from sdemodels.specification.exact_laws import Family, LawTerms
from sdemodels.specification.jump_form import JumpForm
from sdemodels.specification.numeric import evaluate
from sdemodels.specification.parameters import Parameters


class Rule(NamedTuple):
    """The constraint ``normal @ working >= floor``, and the same in words."""

    normal: list[float]
    floor: float
    words: str


class Volatility(NamedTuple):
    """A parameter that multiplies a state's diffusion, raised to the power ``degree``."""

    parameter: int
    degree: float


class Structure:
    """The facts about an equation that decide how it is fitted, simulated and reported.

    Attributes
    ----------
    coordinates
        The working coordinates.
    rules, normals, floors
        The constraints on them, from the declared bounds and from the drift at each boundary.
    linear, in_drift, exponents
        The parameters that appear only linearly in the drift, anywhere in the drift, and in an
        exponent.
    volatilities
        For each state, the parameters that multiply its diffusion.
    is_affine
        Whether drift and variance are affine in the states, and free of ``t``.
    is_gaussian
        Whether the drift is affine, the diffusion free of the states, and no boundary in the way.
    never_vanishes
        Whether the form alone shows that the diffusion is not zero inside the support.
    walls
        For each state, the boundaries at which its diffusion does not vanish. They reflect.
    has_kinks, has_moving_kinks, has_unlocated_kinks
        Whether abs, min or max puts a kink or a jump at some value of the states; whether one moves
        with the parameters; and whether one's place has no formula.
    has_cusps
        Whether the log-likelihood has a cusp wherever a threshold meets an observation.
    thresholds
        For one state, the expressions that change sign at each kink that moves.
    locations
        For one state, the parameters that say where a curve or a kink lies. Each has the text of
        the value that puts it at the state.
    breaks
        The bends at a date, or at a value of a covariate, whose place or width is a parameter.
    jump_places
        The parameters that move the place of a jump in the diffusion.
    time_shapes
        The text of each function of time in the coefficients that might be a narrow pulse.
    volatile, nonlinear
        The states that the diffusion depends on; and those, with any that the drift is curved in.
    family, law_texts
        The family of the exact law, if one is known, and for one state its coefficients.
    jumps
        The form of the jumps, if there are any. No equation with jumps is affine or Gaussian here.
    reversion_rates, feller_ratios
        The text of each, for the states where it means something.
    """

    def __init__(self, parameters: Parameters, facts: Mapping[str, Any]) -> None:
        self.parameters = parameters
        self.coordinates = Coordinates(
            parameters, [Coordinate(Kind(kind), *rest) for kind, *rest in facts["coordinates"]]
        )
        self.rules = [Rule(*rule) for rule in facts["rules"]]
        self.normals = np.array([rule.normal for rule in self.rules]).reshape(-1, len(parameters))
        self.floors = np.array([rule.floor for rule in self.rules])
        self.linear: list[int] = facts["linear"]
        self.in_drift: list[int] = facts["in_drift"]
        self.exponents: list[int] = facts["exponents"]
        self.volatilities = [[Volatility(*pair) for pair in row] for row in facts["volatilities"]]
        self.is_affine: bool = facts["is_affine"]
        self.is_gaussian: bool = facts["is_gaussian"]
        self.never_vanishes: bool = facts["never_vanishes"]
        self.walls: list[list[float]] = facts["walls"]
        self.has_kinks: bool = facts["has_kinks"]
        self.has_moving_kinks: bool = facts["has_moving_kinks"]
        self.has_unlocated_kinks: bool = facts["has_unlocated_kinks"]
        self.has_cusps: bool = facts["has_cusps"]
        self.thresholds: list[str] = facts["thresholds"]
        self.locations: dict[int, str] = dict(facts["locations"])
        self.breaks = [Break(*found) for found in facts["breaks"]]
        self.jump_places: list[int] = facts["jump_places"]
        self.time_shapes: list[str] = facts["time_shapes"]
        self.volatile: list[int] = facts["volatile"]
        self.nonlinear: list[int] = facts["nonlinear"]
        self.family = Family(facts["family"]) if facts["family"] else None
        self.jumps = JumpForm(*facts["jumps"]) if facts["jumps"] else None
        self.law_texts = LawTerms(*facts["law_texts"] or ["0"] * len(LawTerms._fields))
        self.reversion_rates: dict[int, str] = dict(facts["reversion_rates"])
        self.feller_ratios: dict[int, str] = dict(facts["feller_ratios"])

    @property
    def has_linear_drift(self) -> bool:
        """Whether the drift is linear in all its working coordinates."""
        return {*self.in_drift} <= {*self.linear}

    def broken_rule(self, params: np.ndarray) -> str | None:
        """Give a rule that the parameters break, in words. Bounds count as closed here."""
        names, bounds = self.parameters.names, self.parameters.public_bounds
        for name, value, (low, high) in zip(names, params.tolist(), bounds, strict=True):
            if not low <= value <= high or math.isinf(value):
                return f"{low:g} < {name} < {high:g}"
        point = self.coordinates.working(params).tolist() if self.rules else []
        for normal, floor, words in self.rules:
            terms = [weight * value for weight, value in zip(normal, point, strict=True) if weight]
            rounding = 1e-14 * min(sum(map(abs, terms)), 1e300)
            if sum(terms) < floor - rounding:
                return words
        return None

    def evaluate(
        self, text: str, params: np.ndarray, variables: Mapping[str, Quantity] | None = None
    ) -> Quantity:
        """Compute text, given the parameters along the first axis and any other variables in it."""
        values = self.coordinates.text_values(params.T).T
        named = dict(zip(self.parameters.symbols, values, strict=True))
        return evaluate(text, {**named, **(variables or {})})

    def law_terms(
        self, params: np.ndarray, covariates: Mapping[str, Quantity] | None = None
    ) -> LawTerms:
        """Compute the coefficients of the exact law."""
        return LawTerms(*(self.evaluate(text, params, covariates) for text in self.law_texts))


@lru_cache(maxsize=256)
def structure_of(parameters: Parameters, dynamics: Dynamics) -> Structure:
    """Analyse an equation, or read the analysis from the disk cache."""

    def compute() -> dict[str, Any]:
        from sdemodels.specification.analysis import analyse
        from sdemodels.specification.symbolic import symbolic

        return analyse(symbolic(core, dynamics))

    core = parameters.without_added_noises
    facts = recall(("structure", core, dynamics), compute)
    return Structure(parameters, _with_noises(facts, parameters, len(core)))


def _with_noises(facts: dict[str, Any], parameters: Parameters, first: int) -> dict[str, Any]:
    """Extend the facts by the noises from position ``first`` on, which need no analysis."""
    added, units = range(first, len(parameters)), np.eye(len(parameters)).tolist()
    rules = [(normal + [0.0] * len(added), *rest) for normal, *rest in facts["rules"]]
    return facts | {
        "coordinates": facts["coordinates"] + [(Kind.SQUARE.value, j, "1") for j in added],
        "rules": rules + [(units[j], 0.0, f"{parameters.names[j]} > 0") for j in added],
        "linear": [*facts["linear"], *added],
    }
