"""The law of the columns at given states, as numbers. Paths, forecasts and fitted curves use it."""

import numpy as np

from sdemodels.laws.arithmetic import Quantity
from sdemodels.laws.base import Law
from sdemodels.laws.named import NAMED_LAWS
from sdemodels.laws.normal import Normal
from sdemodels.pricing.curves import quoted
from sdemodels.specification import ModelSpec
from sdemodels.specification.observation import GAUSSIAN_LAWS, maturity_name


def law_of_columns(
    spec: ModelSpec, params: np.ndarray, states: np.ndarray, readings: np.ndarray
) -> Normal:
    """Give the law of the columns on their own scale, with shape (rows, columns, paths).

    ``states`` are the equation's own, with shape (rows, states, paths), and ``readings`` has a
    line for each of the model's ``row_variables``.
    """
    variables = _variables(spec, states, readings)

    def stacked(texts: list[str]) -> np.ndarray:
        values = [spec.structure.evaluate(text, params, variables) for text in texts]
        return np.stack(np.broadcast_arrays(np.empty((len(states), 1)), *values)[1:], axis=1)

    if spec.observation.has_prices:
        mean = quoted(spec, params, states, maturities_of(spec, variables), variables.get("t"))
    else:
        mean = stacked([measurement.mean or "" for measurement in spec.measurements])
    mean = np.broadcast_to(mean, (*mean.shape[:2], states.shape[2]))
    return Normal(mean, stacked([measurement.variance for measurement in spec.measurements]))


def other_laws(
    spec: ModelSpec, params: np.ndarray, states: np.ndarray, readings: np.ndarray
) -> dict[int, Law]:
    """Give the law of each column whose error is not normal, with shape (rows, paths)."""
    variables, laws = _variables(spec, states, readings), {}
    for j, column in enumerate(spec.observation.columns):
        if (law := column.law) and law.name not in GAUSSIAN_LAWS:
            own = variables | {"tau": variables.get(maturity_name(j), column.maturity)}
            own = own if column.maturity is not None else variables
            arguments = (spec.structure.evaluate(text, params, own) for text in law.arguments)
            laws[j] = NAMED_LAWS[law.name](*arguments)
    return laws


def _variables(spec: ModelSpec, states: np.ndarray, readings: np.ndarray) -> dict[str, Quantity]:
    variables = dict(zip(spec.row_variables, readings[..., None], strict=True))
    return variables | dict(zip(spec.states, states.swapaxes(0, 1), strict=True))


def maturities_of(spec: ModelSpec, variables: dict[str, Quantity]) -> np.ndarray:
    """Give each column's maturity, with shape (rows or 1, columns)."""
    columns = enumerate(spec.observation.columns)
    each = [
        np.ravel(variables.get(maturity_name(j), column.maturity or 0.0)) for j, column in columns
    ]
    return np.stack(each, axis=1)
