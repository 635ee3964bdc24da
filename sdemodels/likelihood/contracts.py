"""New rows of a panel whose contracts come and go."""

from dataclasses import replace

import pandas as pd

from sdemodels.likelihood.binding import dataset_for
from sdemodels.likelihood.dataset import Dataset
from sdemodels.likelihood.new_rows import Given
from sdemodels.sample.frames import as_frame
from sdemodels.specification import ModelSpec
from sdemodels.specification.columns import SHARED
from sdemodels.specification.observation import MAX_COLUMNS


def with_same_contracts(
    declared: ModelSpec, old: Dataset, given: Given, *, keeps_old: bool
) -> tuple[Dataset, Given]:
    """Give the old data and the new the same columns, where they name their contracts.

    A contract that one of them lacks is empty there. Unless it ``keeps_old``, only the old data's
    model is needed, and not its values.
    """
    prices, years = as_frame(given.endog), as_frame(given.maturities)
    are_tables = isinstance(prices, pd.DataFrame) and isinstance(years, pd.DataFrame)
    if old.sample.maturities is None or None in old.sample.names or given.maturities is None:
        return old, given
    if not isinstance(prices, pd.DataFrame):
        return old, given
    prices = prices.rename(columns=str)
    if are_tables and years.rename(columns=str).columns.isin(prices).any():
        years = years.rename(columns=str)
    elif are_tables and years.shape[1] == prices.shape[1]:
        years = years.set_axis(prices.columns, axis=1)
    elif getattr(years, "shape", None) == prices.shape:
        years = pd.DataFrame(years, prices.index, prices.columns)
    else:
        return old, given

    names, covariates = list(old.sample.names), [*old.design.source] if old.design else []
    listed = [name for name in prices if name not in covariates and prices[name].notna().any()]
    if added := [name for name in listed if name not in names]:
        names = [*names, *added] if keeps_old else listed
        old = _with_columns(declared, old, names, added[0])
    others = [name for name in covariates if name in prices]
    return old, given._replace(
        endog=prices.reindex(columns=[*names, *others]), maturities=years.reindex(columns=names)
    )


def _with_columns(declared: ModelSpec, old: Dataset, names: list, added: str) -> Dataset:
    choices, sample = old.adaptation.choices, old.sample
    if {choice.noise for choice in choices} != {SHARED}:
        raise ValueError(
            f"{added} is a new contract, and the fit has no noise for it. Fit with noise='shared', "
            "or leave that column out."
        )
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"There would be {len(names)} contracts, and the limit is {MAX_COLUMNS}.")
    values, maturities = (
        pd.DataFrame(table, list(sample.names)).reindex(names).to_numpy().copy()
        for table in (sample.values, sample.maturities)
    )
    sample = replace(sample, values=values, maturities=maturities, names=tuple(names))
    adaptation = old.adaptation._replace(
        choices=tuple(choices[0]._replace(name=name) for name in names)
    )
    is_given = old.given_step is not None
    return dataset_for(old.owner, declared, adaptation, sample, old.design, is_given)
