"""Each column's mean and error given the states, and what follows from their form."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sdemodels.kernels import sym
from sdemodels.kernels.cache import recall
from sdemodels.specification.algebra import is_affine
from sdemodels.specification.dynamics import Dynamics
from sdemodels.specification.law_text import EXACT, LawText
from sdemodels.specification.observation import (
    BY_ROW,
    GAUSSIAN_LAWS,
    Observation,
    known_sd_name,
    maturity_name,
)
from sdemodels.specification.parameters import Parameters
from sdemodels.specification.text import substitute


class Measurement(NamedTuple):
    """A column's mean and the variance of its error, on the scale on which it is modelled.

    They are text in the states, the parameters and the row's own variables. A price has no text
    for its ``mean``, which follows from the equation.
    """

    mean: str | None
    variance: str


class MeasurementForm(NamedTuple):
    """The states that some column's mean is curved in, and those that its error depends on.

    ``is_linear`` says that there are none, and that every error is normal.
    """

    curved: tuple[int, ...]
    volatile: tuple[int, ...]
    is_linear: bool


def moments_text(law: LawText) -> tuple[str, str]:
    """Give a column's mean and variance, which for a lognormal one are its logarithm's."""
    law = law._replace(name="Normal") if law.name == "LogNormal" else law
    return law.mean, law.variance


def measurements_of(
    observation: Observation, parameters: Parameters, states: Sequence[str]
) -> tuple[Measurement, ...]:
    """Write each column's measurement out, with its own maturity in place of ``tau``."""
    measurements = []
    for j, column in enumerate(observation.columns):
        mean, variance = None if column.state is None else states[column.state], "0"
        if column.law:
            mean, variance = moments_text(column.law)
        if mean and column.maturity is not None:
            tau = {"tau": maturity_name(j) if column.maturity == BY_ROW else repr(column.maturity)}
            mean, variance = substitute(mean, tau), substitute(variance, tau)
        if column.noise is not None:
            variance = f"{parameters.symbols[column.noise]}^2"
        elif column.known_sd is not None:
            variance = f"{known_sd_name(j) if column.known_sd == BY_ROW else column.known_sd}^2"
        measurements.append(Measurement(mean, variance))
    return tuple(measurements)


def form_of(
    observation: Observation, parameters: Parameters, dynamics: Dynamics
) -> MeasurementForm:
    """Analyse the observations, or read the analysis from the disk cache."""
    if observation.quote and observation.quote.coupons:
        return MeasurementForm(tuple(range(len(dynamics.states))), (), is_linear=False)
    laws = tuple(dict.fromkeys(observation.laws))
    if not laws:
        return MeasurementForm((), (), is_linear=True)
    curved, volatile = _analyse(laws, parameters, dynamics)
    is_normal = all(law.name in GAUSSIAN_LAWS for law in laws)
    return MeasurementForm(tuple(curved), tuple(volatile), is_normal and not (curved or volatile))


@lru_cache(maxsize=256)
def _analyse(
    laws: tuple[LawText, ...], parameters: Parameters, dynamics: Dynamics
) -> list[list[int]]:
    core = parameters.without_added_noises

    def compute() -> list[list[int]]:
        from sdemodels.specification.symbolic import symbolic

        sde, curved, volatile = symbolic(core, dynamics), set(), set()
        for law in laws:
            others = law.names - {*dynamics.names, *core.symbols, "pi"}
            variables = {name: sym.Symbol(name, real=True) for name in others}
            mean, variance = (sde.read(text, variables) for text in moments_text(law))
            for i, x in enumerate(sde.starts):
                if not is_affine(mean, [x]) or mean.diff(x).has(*{*sde.starts} - {x}):
                    curved.add(i)
                if law.name != EXACT and variance.has(x):
                    volatile.add(i)
        return [sorted(curved), sorted(volatile)]

    return recall(("measurement form", laws, core, dynamics), compute)
