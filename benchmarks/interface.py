"""Times every public call on every case: ``python -m benchmarks.interface``.

It has no peers. It shows where time or memory grows faster than the data, and what compiling costs.
"""

import argparse
import sys
import warnings
from functools import partial

import pandas as pd

from benchmarks.calls import CASES, Subject, calls_for
from benchmarks.measure import peak_bytes, seconds

SIZES = 200, 5000, 1_000_000
#: A call is left out at a size where it would take more seconds than this.
LONGEST = 5


def measure(case, calls):
    """A record for each call: its first time, its best time at each size, and its memory."""
    records = {name: {"case": str(case), "call": name} for name in calls}
    for smaller, rows in zip((None, *SIZES), SIZES, strict=False):
        subject = Subject(case, rows)
        for name, record in records.items():
            if smaller and not _growth(records, name, smaller) * rows < LONGEST:
                continue
            work = partial(calls[name], subject)
            try:
                first = seconds(work)
            except ValueError as refusal:  # such as logpdf, which takes no covariates
                print(f"{case}: {name}: {refusal}", file=sys.stderr)
                continue
            again = 5 if first < 0.02 else int(first < 1 or not smaller)
            record.setdefault("first", first)
            record[rows] = min([first, *(seconds(work) for _ in range(again))])
            if rows == SIZES[-1] and first < 2:
                record["bytes"] = peak_bytes(work) / rows
    return list(records.values())


def _growth(records, name, rows):
    """The seconds that a further row costs this call, or the fit that it needs."""

    def slope(record):
        fixed = record.get(SIZES[0], 0) * (rows > SIZES[0])
        return (record.get(rows, float("inf")) - fixed) / rows

    return max(slope(records[name]), slope(records["fit"]))


def markdown(frame):
    def cell(value, scale=1):
        value = value * scale
        return "" if pd.isna(value) else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    table = {"First call, s": frame["first"].map("{:.1f}".format)}
    table |= {f"{rows:,} rows, ms": frame[rows].map(partial(cell, scale=1e3)) for rows in SIZES}
    table["Peak bytes a row"] = frame["bytes"].round().map(cell)
    lines = [[frame.index.name.capitalize(), *table], ["---", *["--:"] * len(table)]]
    lines += pd.DataFrame(table).itertuples()
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interface", description=__doc__)
    parser.add_argument("--cases", default="", help="only the cases whose name holds this text")
    parser.add_argument("--csv", help="a file for every figure")
    options, records = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for case in (case for case in CASES if options.cases in str(case)):
        records += measure(case, calls_for(case))
        frame = pd.DataFrame(records, columns=["case", "call", "first", *SIZES, "bytes"])
        if options.csv:
            frame.to_csv(options.csv, index=False)
    print(markdown(frame[frame["call"] == "fit"].set_index("case")), end="\n\n")
    print(markdown(frame[frame["case"] == frame["case"][0]].set_index("call")))


if __name__ == "__main__":
    main()
