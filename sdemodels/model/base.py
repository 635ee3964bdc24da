"""A declared equation, and the data bound to it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.base.model import GenericLikelihoodModel

from sdemodels.approx.base import TransitionApprox
from sdemodels.approx.choice import resolve
from sdemodels.equation import Equation, declare
from sdemodels.equation.parameters import read_fixed
from sdemodels.estimation import checks
from sdemodels.estimation.likelihood import Likelihood
from sdemodels.model.labels import Labels
from sdemodels.observations import Observations, adapt
from sdemodels.sample import Sample, read_groups, read_sample, read_step
from sdemodels.sample.design import Design, read_formulas

Approx = str | TransitionApprox
DECLARATIONS = ("states", "drift", "diffusion", "parameters", "support", "transforms")


class BoundModel(GenericLikelihoodModel):
    """The class holds the declared ``equation``; an instance holds it as its data sees it."""

    states: ClassVar[Sequence[str]] = ("x",)
    drift: ClassVar[Any] = None
    diffusion: ClassVar[Any] = None
    parameters: ClassVar[Mapping[str, tuple[float, float]]] = {}
    support: ClassVar[Any] = (-math.inf, math.inf)
    transforms: ClassVar[Mapping[str, str]] = {}
    fixed: Mapping[str, float] = {}
    equation: Equation
    _fault: str | None = None
    _given_dt: float | None = None

    def __init_subclass__(cls) -> None:
        if cls.drift is not None and cls.diffusion is not None:
            cls.equation = declare(cls.__name__, **{n: getattr(cls, n) for n in DECLARATIONS})
            read_fixed(cls.equation, cls.fixed, None)

    def __init__(
        self,
        endog: Any = None,
        dt: ArrayLike | None = None,
        *,
        approx: Approx = "auto",
        groups: ArrayLike | None = None,
        observed: Sequence[str] | None = None,
        noise: bool = False,
    ) -> None:
        if endog is None and groups is not None:
            raise ValueError("groups labels the rows of endog, and there is no endog. Give both.")
        sample = None if endog is None else _read(endog, dt, groups)
        self._bind(sample, read_step(dt) if sample is None else dt, approx, observed, noise)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: pd.DataFrame,
        dt: ArrayLike | None = None,
        *,
        formulas: Mapping[str, str] | None = None,
        approx: Approx = "auto",
        groups: ArrayLike | str | None = None,
        observed: Sequence[str] | None = None,
        noise: bool = False,
    ) -> Self:
        """A model whose parameters follow covariates, which hold from the start of each step.

        Parameters
        ----------
        formula
            As in "rate ~ inflation". The left side names the column, or several joined by "+". The
            right side drives ``mu``.
        formulas
            A right side for any parameter, as in ``{"sigma": "C(regime)"}``. A parameter that must
            be positive gets a log link, and one between two bounds a logit link.
        groups
            Labels, or the name of a column of them.
        """
        response, sides, environment = read_formulas(formula, formulas, data, cls.equation.names)
        sample = _read(response, dt, data[groups] if isinstance(groups, str) else groups)
        rows = data if sample.positions is None else data.iloc[sample.positions]
        model, design = object.__new__(cls), Design.learn(sides, rows, environment)
        model._bind(sample, dt, approx, observed, noise, design if sides else None)
        return model

    def _bind(
        self,
        sample: Sample | None,
        dt: Any,
        approx: Approx,
        observed: Sequence[str] | None,
        noise: bool,
        design: Design | None = None,
    ) -> None:
        kind = type(self)
        if not hasattr(kind, "equation"):
            raise TypeError(
                f"{kind.__name__} has no equation. Subclass it, and declare drift, diffusion and "
                "parameters."
            )
        terms = design.terms if design else None
        equation = adapt(kind.__name__, kind.equation, sample, observed, noise, terms)
        if not (isinstance(approx, str) and approx == "auto"):
            resolve(approx, equation)
        self._attach(equation, sample, dt, approx, design)
        if sample is not None:
            # It is raised at first use, since rolling windows can go around a bad value.
            self._fault = checks.find_fault(kind.__name__, equation, sample)
            self._given_dt = None if dt is None else sample.step

    def _attach(
        self,
        equation: Equation,
        sample: Sample | None,
        dt: Any,
        approx: Approx,
        design: Design | None,
    ) -> None:
        self.equation, self.approx = equation, approx
        self.dt = dt if sample is None else sample.steps
        self.terms = design.terms if design else {}
        self.fixed = {name: value for name, value in self.fixed.items() if name not in self.terms}
        self._observations = None if sample is None else Observations(equation, sample, design)
        #: The likelihood of a fit, with the route and the resolution that it used.
        self._pinned: Likelihood | None = None
        super().__init__(Labels(equation, sample))
        self.nparams = len(equation.names)

    def _handle_data(self, endog: Labels, *_: Any, **__: Any) -> Labels:
        return endog

    @property
    def param_names(self) -> list[str]:
        return list(self.equation.names)

    @property
    def observations(self) -> Observations:
        if self._fault:
            raise ValueError(self._fault)
        if self._observations is None:
            raise ValueError(
                f"This {type(self).__name__} has no data: it was made without any, or "
                f"remove_data() was called. Use {type(self).__name__}(data, dt=...)."
            )
        return self._observations

    @property
    def sample(self) -> Sample:
        """The observations in time order, and their clock."""
        return self.observations.sample


def _read(endog: Any, dt: Any, groups: Any) -> Sample:
    return read_sample(endog, dt) if groups is None else read_groups(endog, dt, groups)
