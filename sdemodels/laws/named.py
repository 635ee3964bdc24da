"""The laws that a model's text can name."""

import math
from collections.abc import Callable, Sequence

from sdemodels.laws.arithmetic import Quantity
from sdemodels.laws.base import Law
from sdemodels.laws.double_exponential import DoubleExponential
from sdemodels.laws.lognormal import LogNormal
from sdemodels.laws.negative_binomial import NegativeBinomial
from sdemodels.laws.normal import Normal
from sdemodels.laws.poisson import Poisson
from sdemodels.laws.student_t import StudentT
from sdemodels.laws.support import Interval
from sdemodels.laws.truncated import Truncated

CONTINUOUS: dict[str, Callable[..., Law]] = {
    "Normal": lambda mean, sd: Normal(mean, sd**2),
    "LogNormal": lambda mean, sd: LogNormal(Normal(mean, sd**2)),
    "StudentT": StudentT,
    "Exponential": lambda mean: DoubleExponential(1, mean, mean),
    "DoubleExponential": DoubleExponential,
}
COUNTS: dict[str, Callable[..., Law]] = {"Poisson": Poisson, "NegativeBinomial": NegativeBinomial}
NAMED_LAWS = CONTINUOUS | COUNTS


def law_within(name: str, arguments: Sequence[Quantity], support: Interval) -> Law:
    """Give the law of this name, cut off where it would leave the ``support``."""
    law = CONTINUOUS[name](*arguments)
    if name in ("LogNormal", "Exponential") and support.low <= 0:
        support = Interval(-math.inf, support.high)
    return law if support.is_line else Truncated(law, support)
