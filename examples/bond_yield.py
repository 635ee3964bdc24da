"""Wang's (2021) study of a bond yield: is it better described by Vasicek or by CIR?

Wang used the Australian three-year yield from 2014-03-24 to 2019-03-15 (Reserve Bank of Australia,
table F2). Any CSV file with dates in one column and positive values in another will do.
"""

import argparse
import csv
import sys
import warnings
from pathlib import Path

import pandas as pd
from statsmodels.iolib.summary2 import summary_col

from sdemodels import CIR, Vasicek


def read(args: argparse.Namespace) -> pd.Series:
    header = args.skiprows
    lines = Path(args.csv).read_text(errors="replace").splitlines()
    if lines[header:] and lines[header].startswith("```"):
        raise ValueError(
            f"Line {header + 1} is a Markdown fence, and not the header. Pass "
            f"--skiprows={header + 1} --skipfooter=1, or remove the fences."
        )
    # Dates that pandas cannot read get a clearer error from the model.
    warnings.filterwarnings("ignore", "Could not infer format")
    frame = pd.read_csv(
        args.csv,
        index_col=args.date_column - 1,
        parse_dates=True,
        date_format=args.date_format,
        sep=args.sep,
        decimal=args.decimal,
        skiprows=[*range(header), *range(header + 1, header + 1 + args.units_rows)],
        skipfooter=args.skipfooter,
        na_values=args.na_values,
        encoding_errors="replace",
        engine="python",
    )
    if frame.columns.empty:
        raise ValueError("The file has no column beside the dates. Check --sep and --skiprows.")
    column = args.column or frame.columns[0]
    if column not in frame:
        raise ValueError(f"There is no column {column!r}. Choose from {list(frame.columns)}.")
    if len(frame) and frame.index.isna().all():
        raise ValueError(
            f"Column {args.date_column} is empty. Choose the dates with --date-column."
        )
    if pd.api.types.is_numeric_dtype(frame.index) and len(frame):
        raise ValueError(
            f"Column {args.date_column} holds numbers, such as {frame.index[0]}, and not dates. "
            "Choose another with --date-column, or save the dates as 2014-03-24."
        )
    values = frame[column]
    if len(values) and values.isna().all():
        filled = list(frame.dropna(axis=1, how="all").columns)
        remedy = f"Choose from {filled} with --column." if filled else "Check the file and --sep."
        raise ValueError(f"The column {column!r} is empty. {remedy}")
    if len(values) and pd.isna(values.index[0]) and isinstance(values.iloc[0], str):
        raise ValueError(
            f"The row under the header has {values.iloc[0]!r} and no date. If it gives units, skip "
            f"it with --units-rows={args.units_rows + 1}."
        )
    return values


def study(yields: pd.Series, reps: int) -> None:
    fits = {
        f"{model.__name__} {approx}": model(yields).fit(approx=approx)
        for approx in ("kessler", "sn")
        for model in (Vasicek, CIR)
    }
    figures = {"Log-likelihood": lambda r: f"{r.llf:.4f}", "Transitions": lambda r: str(r.nobs)}
    table = summary_col(
        list(fits.values()), "%.5f", list(fits), info_dict=figures, include_r2=False
    )
    print(table)
    for approx in ("kessler", "sn"):
        vasicek, cir = fits[f"Vasicek {approx}"], fits[f"CIR {approx}"]
        wangs = vasicek.bootstrap_compare(cir, reps=reps, rng=0, conditional=False)
        print(f"\n{wangs.summary()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", help="a file with a column of dates and columns of values")
    parser.add_argument("--column", help="the column to fit (default: the first beside the dates)")
    parser.add_argument("--date-column", type=int, default=1, help="its number (default: 1)")
    parser.add_argument("--reps", type=int, default=500, help="bootstrap replicates (default: 500)")
    options = parser.add_argument_group("options of pandas.read_csv")
    options.add_argument("--sep", help="the separator between columns (default: the header's)")
    options.add_argument("--decimal", default=".", help="the decimal mark")
    options.add_argument("--skiprows", type=int, default=0, help="lines above the header")
    options.add_argument("--units-rows", type=int, default=0, help="lines between it and the data")
    options.add_argument("--skipfooter", type=int, default=0, help="lines below the data")
    options.add_argument("--date-format", help="such as %%d/%%m/%%Y")
    options.add_argument("--na-values", default=".", help="the mark of a missing value")
    args = parser.parse_args()
    try:
        study(read(args), args.reps)
    except (csv.Error, pd.errors.ParserError) as error:
        sys.exit(f"error: The file is not a table: {error}. Check --skiprows, --skipfooter, --sep.")
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")


if __name__ == "__main__":
    main()
