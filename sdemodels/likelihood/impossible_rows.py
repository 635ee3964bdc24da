"""The rows to blame where one measured state has no likelihood.

The grid fails as a whole, so its own output does not show them.
"""

import numpy as np

from sdemodels.laws.base import Law
from sdemodels.laws.named import COUNTS
from sdemodels.laws.normal import Normal
from sdemodels.likelihood.columns_given_states import law_of_columns, other_laws
from sdemodels.likelihood.data_checks import in_full
from sdemodels.likelihood.dataset import Dataset

#: The distances from a boundary, or from zero, at which the state is tried.
PROBES = np.logspace(-6, 6, 25)


@np.errstate(all="ignore")
def impossible_row(data: Dataset, params: np.ndarray) -> str | None:
    """Name the first value that no state can give, or else one whose mean can be negative."""
    spec = data.spec
    if len(spec.states) > 1 or not spec.observation.is_noisy or spec.observation.has_prices:
        return None
    support = spec.dynamics.supports[0]
    probes = np.append(-PROBES, PROBES) if support.is_line else support.from_xi(np.log(PROBES)).x
    states = np.broadcast_to(probes, (data.rows, 1, len(probes)))
    place = spec, params, states, data.timing.row_readings
    normal, others = law_of_columns(*place), other_laws(*place)
    seen, state = spec.from_levels(data.sample.values), spec.states[0]

    doubt = None
    for j, column in enumerate(spec.observation.columns):
        if column.law is None or not column.is_noisy:
            continue
        law: Law = others.get(j) or Normal(normal.mean[:, j], normal.variance[:, j])
        is_seen, means = ~np.isnan(seen[j]), normal.mean[:, j]
        is_possible = np.isfinite(law.logpdf(seen[j, :, None]) + 0 * probes).any(axis=1)
        needs_positive_mean = column.law.name in (*COUNTS, "Exponential")
        for row in np.flatnonzero(is_seen & ~is_possible).tolist():
            cause = "its spread is zero or its law undefined"
            if needs_positive_mean and not (means[row] > 0).any():
                cause = "its mean is negative" if (means[row] < 0).any() else "its mean is 0"
            return (
                f"{_entry(data, j, row)} is impossible: {cause} there, whatever {state} is. "
                "Correct that row, set its value to NaN, or change the law."
            )
        if needs_positive_mean and (is_negative := is_seen & (means < 0).any(axis=1)).any():
            doubt = doubt or (
                f"{_entry(data, j, int(is_negative.argmax()))} has a negative mean at some values "
                f"of {state}. Write a mean that is positive wherever {state} can go, as with exp()."
            )
    return doubt


def _entry(data: Dataset, j: int, row: int) -> str:
    spec, sample = data.spec, data.sample
    column, readings = spec.observation.columns[j], data.timing.row_readings[:, row]
    assert column.law is not None
    covariates = "".join(
        f", with {name} = {value:g}"
        for name, value in zip(spec.row_variables, readings, strict=True)
        if name in column.law.names and name in spec.vocabulary.covariates
    )
    return (
        f"{data.owner}'s {data.names[j]} is {column.law}, and the value "
        f"{in_full(sample.values[j, row])} at {sample.place_in_group(row)}{covariates},"
    )
