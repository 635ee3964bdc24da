"""Covariates, from patsy formulas."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import patsy

from sdemodels.sample.dates import name_row
from sdemodels.sample.frames import as_frame
from sdemodels.sample.saving import (
    array_from_state,
    array_to_state,
    index_from_state,
    index_to_state,
)
from sdemodels.sample.variables import Variables, capture, variables_from_state, variables_to_state

#: Where a design keeps the covariates that a model declares by name. No parameter is called so.
DECLARED = "the covariates"


@dataclass(frozen=True, eq=False)
class Design:
    """The right-hand side for each of some parameters.

    patsy's own state does not pickle, so ``source`` keeps the columns that it was learned from.

    Attributes
    ----------
    terms
        The names of each parameter's columns.
    values
        A line for each column that is not an intercept, with a value for each row of the sample.
    variables
        Those of the caller that the formulas name, as they were when the model was made.
    checksums
        Sums over the lines as they were learned, which show if a function has changed since.
    """

    formulas: dict[str, str]
    terms: dict[str, tuple[str, ...]]
    values: np.ndarray
    source: pd.DataFrame
    variables: Variables = field(default_factory=dict, repr=False)
    checksums: list[float] | None = None

    @classmethod
    def learn(cls, formulas: dict[str, str], rows: pd.DataFrame, variables: Variables) -> Self:
        source = _used_columns(formulas, rows)
        matrices = _matrices(formulas, source, variables)
        for factor in (f.name() for m in matrices.values() for f in m.design_info.factor_infos):
            if not any(_mentions(factor, name) for name in source):
                raise ValueError(
                    f"The covariate {factor!r} is not in the data, so it cannot follow its rows "
                    "when they are sorted or left out. Make it a column of the data."
                )
        terms = {name: tuple(m.design_info.column_names) for name, m in matrices.items()}
        lines = _lines(matrices, rows.index)
        return cls(formulas, terms, lines, source, variables, _checksums(lines))

    def evaluate(self, exog: Any, index: pd.Index | None = None) -> np.ndarray:
        """The lines for new rows, with levels, centres and knots as they were learned."""
        rows = pd.DataFrame(exog)
        if absent := [name for name in self.source.columns if name not in rows.columns]:
            raise ValueError(
                f"exog lacks the column {absent[0]!r}. Give it as a DataFrame or dict."
            )
        rows = _used_columns(self.formulas, rows if index is None else rows.set_axis(index))
        learned = self._learned_again()
        try:
            built = patsy.build_design_matrices(
                [m.design_info for m in learned.values()], rows, patsy.NAAction(NA_types=[])
            )
        except patsy.PatsyError as error:
            raise ValueError(f"The covariates do not fit the formula: {error}") from None
        return _lines(dict(zip(learned, built, strict=True)), rows.index)

    def _learned_again(self) -> dict[str, Any]:
        """Build the matrices of ``source``, and check that they are those that were fitted."""
        remedy = "Compute that covariate as a column of the data, and fit again."
        try:
            learned = _matrices(self.formulas, self.source, self.variables)
        except ValueError as error:
            raise ValueError(
                f"{error}\nSaved results do not hold your own functions and objects. {remedy}"
            ) from None
        now = _checksums(_lines(learned, self.source.index))
        then = now if self.checksums is None else self.checksums
        if len(now) != len(then) or not np.allclose(now, then, rtol=1e-9, atol=0):
            raise ValueError(
                "The formula no longer gives the covariates that were fitted: a function or an "
                f"object in it has changed since. {remedy}"
            )
        return learned

    @property
    def predictors(self) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Each parameter that follows a formula, with the names of that formula's columns."""
        return tuple(pair for pair in self.terms.items() if pair[0] != DECLARED)

    def with_values(self, values: np.ndarray) -> Self:
        return replace(self, values=np.ascontiguousarray(values))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"variables": variables_to_state(self.variables)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, variables=variables_from_state(state.get("variables", {})))

    def to_state(self) -> dict[str, Any]:
        """Built-in values for saved results, so the keys are fixed."""
        return {
            "formulas": self.formulas,
            "terms": self.terms,
            "values": array_to_state(self.values),
            "source": {name: index_to_state(_plain(c)) for name, c in self.source.items()},
            "levels": {
                name: (index_to_state(column.cat.categories), bool(column.cat.ordered))
                for name, column in self.source.items()
                if isinstance(column.dtype, pd.CategoricalDtype)
            },
            "index": index_to_state(self.source.index),
            "variables": variables_to_state(self.variables),
            "checksums": self.checksums,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        columns = {name: index_from_state(column) for name, column in state["source"].items()}
        source = pd.DataFrame(columns, index=index_from_state(state["index"]))
        for name, (levels, ordered) in state["levels"].items():
            source[name] = pd.Categorical.from_codes(
                source[name], index_from_state(levels), ordered
            )
        values, checksums = array_from_state(state["values"]), state.get("checksums")
        variables = variables_from_state(state.get("variables", {}))
        return cls(state["formulas"], state["terms"], values, source, variables, checksums)


def _checksums(lines: np.ndarray) -> list[float]:
    """Sum the size and then the positive part of each line, with a weight for each row."""
    weights = np.linspace(1, 2, lines.shape[1])
    return (np.vstack([abs(lines), lines.clip(0)]) @ weights).tolist()


def _plain(column: pd.Series) -> pd.Index:
    """A column as an index, with a categorical's codes in place of its levels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Index(column.cat.codes)
    return pd.Index(column.astype(float) if column.dtype == np.float16 else column)


def declared_formula(covariates: Sequence[str]) -> dict[str, str]:
    """Give the formula whose lines are just these columns, with booleans as numbers."""
    terms = [f"I(1.0 * Q('{name}'))" for name in covariates]
    return {DECLARED: " + ".join(["0", *terms])} if terms else {}


def read_exog(
    owner: str, covariates: Sequence[str], exog: Any, endog: Any, *, has_formulas: bool = False
) -> pd.DataFrame | None:
    """Give a table of the declared ``covariates``, on the rows of ``endog`` if there is one."""
    if exog is None and not covariates:
        return None
    if exog is None or not (covariates or has_formulas):
        needs = f"needs exog= with {', '.join(covariates)}" if covariates else "takes no exog"
        raise ValueError(f"{owner} {needs}. A model declares its `covariates` by name.")
    given = as_frame(exog, keeps_dates=True)
    table, labels = pd.DataFrame(given), getattr(as_frame(endog), "index", None)
    is_named = isinstance(given, pd.DataFrame | Mapping)
    if not is_named and table.shape[1] == len(covariates):
        table = table.set_axis(list(covariates), axis=1)
    if absent := [name for name in covariates if name not in table]:
        raise ValueError(f"exog lacks the column {absent[0]!r}. Its columns are {list(table)}.")
    if isinstance(labels, pd.Index) and isinstance(exog, pd.Series | pd.DataFrame):
        if not table.index.equals(labels):
            if not (table.index.is_unique and labels.isin(table.index).any()):
                raise ValueError("exog and endog have different indexes. Give them the same.")
            table = table.reindex(labels)  # A row that it lacks is a missing covariate.
    elif endog is not None and len(table) != len(endog):
        raise ValueError(f"exog has {len(table)} rows, and endog {len(endog)}. Give one for each.")
    elif isinstance(labels, pd.Index):
        table = table.set_axis(labels)
    for name in covariates:
        if table[name].dtype.kind not in "biuf":
            raise ValueError(
                f"The covariate {name!r} does not hold numbers. Convert it with pd.to_numeric(), "
                "or for categories with pd.get_dummies()."
            )
    return table


def read_formulas(
    formula: str, formulas: Mapping[str, str] | None, data: Any, parameters: tuple[str, ...]
) -> tuple[pd.DataFrame, dict[str, str], Variables]:
    """The response, each parameter's right side in their order, and the caller's variables."""
    if not isinstance(data, pd.DataFrame):
        raise TypeError(f"data must be a DataFrame, not {type(data).__name__}.")
    left, tilde, right = formula.partition("~")
    sides = {name: side.strip().removeprefix("~") for name, side in (formulas or {}).items()}
    if not (tilde and left.strip()):
        raise ValueError(f"{formula!r} needs a response and a right side, as in 'rate ~ 1'.")
    if right.strip() != "1" and ("mu" in sides or "mu" not in parameters):
        raise ValueError(
            f"The right side of {formula!r} drives mu, which this model "
            f"{'has in formulas too' if 'mu' in sides else 'lacks'}. Write '{left.strip()} ~ 1', "
            "and name the parameter in formulas=."
        )
    if "mu" in parameters:
        sides.setdefault("mu", right.strip())
    if unknown := [name for name in sides if name not in parameters]:
        raise ValueError(
            f"formulas names {unknown[0]!r}, which is not a parameter. Use {', '.join(parameters)}."
        )
    scope = patsy.EvalEnvironment.capture(2)
    # Plain columns are passed on as they are, for the sample to check.
    names = [re.sub(r"""^Q\((['"])(.*)\1\)$""", r"\2", part.strip()) for part in left.split("+")]
    if all(name in data.columns for name in names):
        response = data[names]
    else:
        variables = capture([left], data.columns, scope)
        (matrix,) = _matrices({"the response": f"0 + {left}"}, data, variables).values()
        response = pd.DataFrame(np.asarray(matrix), data.index, matrix.design_info.column_names)
        inputs = data[[name for name in data if _mentions(left, name)]]
        lost = (response.isna().any(axis=1) & inputs.notna().all(axis=1)).to_numpy()
        if lost.any():
            raise ValueError(
                f"{left.strip()} is not a number at {name_row(data.index, lost.argmax())}, where "
                "the data has a value. Correct it, or set it to NaN to count it as missing."
            )
    sides = {name: sides[name] for name in parameters if name in sides}
    return response, sides, capture(sides.values(), data.columns, scope)


def _mentions(text: str, name: Any) -> bool:
    return isinstance(name, str) and bool(re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", text))


def _used_columns(formulas: Mapping[str, str], rows: pd.DataFrame) -> pd.DataFrame:
    text = " ".join(formulas.values())
    used = [name for name in rows if _mentions(text, name)]
    columns = {}
    for name in used:
        column = rows[name]
        if (missing := column.isna().to_numpy()).any():
            raise ValueError(
                f"The covariate {name!r} is missing at {name_row(rows.index, missing.argmax())}. "
                "Fill it, for example with ffill(), or leave out that row's response too."
            )
        if column.dtype.kind in "OU" and not re.search(
            rf"C\(\W*(Q\(\W*)?{re.escape(name)}\b", text
        ):
            numbers = pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")
            if numbers.notna().mean() > 0.5 and not isinstance(column.dtype, pd.CategoricalDtype):
                raise ValueError(
                    f"The covariate {name!r} holds numbers as text, such as "
                    f"{column.iloc[numbers.isna().to_numpy().argmax()]!r}. Read the file with "
                    f"na_values= or decimal=, or write C({name}) if they are categories."
                )
        # patsy knows only NumPy's dtypes.
        columns[name] = (
            column.array if isinstance(column.dtype, pd.CategoricalDtype) else column.to_numpy()
        )
    return pd.DataFrame(columns, index=rows.index)


def _matrices(
    formulas: Mapping[str, str], rows: pd.DataFrame, variables: Variables
) -> dict[str, Any]:
    environment = patsy.EvalEnvironment([variables, {"np": np, "pd": pd}])
    matrices = {}
    for name, formula in formulas.items():
        try:
            with np.errstate(all="ignore"):
                matrices[name] = patsy.dmatrix(
                    formula, rows, environment, patsy.NAAction(NA_types=[])
                )
        except patsy.PatsyError as error:
            raise ValueError(f"Cannot build the formula for {name}, {formula!r}: {error}") from None
        if not matrices[name].shape[1]:
            raise ValueError(f"The formula for {name} has no terms. To hold it at 0, use fixed=.")
    return matrices


def _lines(matrices: Mapping[str, Any], index: pd.Index) -> np.ndarray:
    lines = []
    for matrix in matrices.values():
        for label, line in zip(matrix.design_info.column_names, np.asarray(matrix).T, strict=True):
            if len(line) != len(index):
                raise ValueError(
                    f"The covariate {label!r} has {len(line)} rows, and the sample {len(index)}. "
                    "Make it a column of the data."
                )
            if not (finite := np.isfinite(line)).all():
                raise ValueError(
                    f"The covariate {label!r} is {line[finite.argmin()]} at "
                    f"{name_row(index, int(finite.argmin()))}. Correct the value."
                )
            lines += [line] * (label != "Intercept")
    return np.array(lines).reshape(len(lines), len(index))
