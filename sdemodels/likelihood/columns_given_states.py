"""The law of the columns at given states, as numbers. Paths, forecasts and fitted curves use it."""

import numpy as np

from sdemodels.laws.arithmetic import Quantity
from sdemodels.laws.normal import Normal
from sdemodels.pricing.curves import quoted
from sdemodels.specification import ModelSpec
from sdemodels.specification.observation import maturity_name


def law_of_columns(
    spec: ModelSpec, params: np.ndarray, states: np.ndarray, readings: np.ndarray
) -> Normal:
    """Give the law of the columns on their own scale, with shape (rows, columns, paths).

    ``states`` are the equation's own, with shape (rows, states, paths), and ``readings`` has a
    line for each of the model's ``row_variables``.
    """
    variables = dict(zip(spec.row_variables, readings[..., None], strict=True))
    variables |= dict(zip(spec.states, states.swapaxes(0, 1), strict=True))

    def stacked(texts: list[str]) -> np.ndarray:
        values = [spec.structure.evaluate(text, params, variables) for text in texts]
        return np.stack(np.broadcast_arrays(np.empty((len(states), 1)), *values)[1:], axis=1)

    if spec.observation.has_prices:
        mean = quoted(spec, params, states, maturities_of(spec, variables), variables.get("t"))
    else:
        mean = stacked([measurement.mean or "" for measurement in spec.measurements])
    mean = np.broadcast_to(mean, (*mean.shape[:2], states.shape[2]))
    return Normal(mean, stacked([measurement.variance for measurement in spec.measurements]))


def maturities_of(spec: ModelSpec, variables: dict[str, Quantity]) -> np.ndarray:
    """Give each column's maturity, with shape (rows or 1, columns)."""
    columns = enumerate(spec.observation.columns)
    each = [
        np.ravel(variables.get(maturity_name(j), column.maturity or 0.0)) for j, column in columns
    ]
    return np.stack(each, axis=1)
