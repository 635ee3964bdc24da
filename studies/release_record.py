"""Does the package still give a release's figures?

    python -m studies.release_record record FILE [pattern]
    python -m studies.release_record compare FILE [pattern]

``record`` writes the figures of the seeded cases whose names match the regular expression, and
keeps the file's other cases. ``compare`` prints each quantity that differs beyond its tolerance,
then the worst difference of each kind, and fails if any quantity differs.
"""

import argparse
import json
import re
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from studies.release_cases import CASES
from studies.release_figures import of_case

#: For each kind of quantity: the unit of a difference, and how large it may be.
KINDS = {
    "estimates": ("standard errors", 1e-3),
    "standard errors": ("relative", 1e-3),
    "llf": ("absolute", 1e-5),
    "values at the estimate": ("relative", 1e-3),
    "values at given parameters": ("relative", 1e-9),
    "paths at given parameters": ("relative", 1e-9),
    "text and counts": ("0 if equal", 0),
}
#: The optimiser stops sooner on these likelihoods, so what it finds has ten times the tolerance.
LOOSE = ("spectral", "filter")
NUMBER = re.compile(r"(?<![\w.])[-+]?\d+(,\d{3})*(\.\d+)?(e[-+]?\d+)?")


class Difference(NamedTuple):
    quantity: str
    kind: str
    size: float
    tolerance: float

    @property
    def matters(self):
        return not self.size <= self.tolerance


def masked(text):
    """The words of a text, without its numbers and the rules and spacing that depend on them."""
    text = re.sub(r"([=-])\1{3,}", r"\1", NUMBER.sub("#", text))
    return " ".join(text.split())


def lasting_part(summary):
    """A summary without its half-lives, residual tests and footnotes, whose form is no promise."""
    end = r"\s=+\s(Standardised residuals|Normal scores|Last \S+ normal|\[(1|#)\]).*|\s=+\s*$"
    summary = re.sub(end, "", summary, flags=re.DOTALL)
    return re.sub(
        r"Half-life( \(\w+\))?( in [a-z ]+?)?( +([-+.#\de]+|\(fixed\))(?!\S))+", "", summary
    )


def plain(value, digits=12):
    """A value as JSON. A long array becomes four of its rows and each column's absolute sum."""
    if isinstance(value, str | bool | int):
        return value
    array = np.asarray(value)
    if array.dtype.kind != "f" or not array.size:
        return array.tolist()
    rounded = np.vectorize(lambda number: float(f"{number:.{digits}g}"))
    if array.ndim == 0 or len(array) <= 8:
        return rounded(array).tolist()
    rows = array[np.linspace(0, len(array) - 1, 4).astype(int)]
    total = np.nansum(abs(array), axis=0)
    return {"n": len(array), "rows": rounded(rows).tolist(), "sum": rounded(total).tolist()}


def evaluate(quantities, digits=lambda name: 12):
    """Every quantity as a plain value. Errors and warnings are behaviour too, so they are kept."""
    figures, said = {}, {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for name, compute in quantities:
            try:
                figures[name] = plain(compute(), digits(name))
            except Exception as error:
                figures[name] = f"raises {type(error).__name__}: {error}"
            if caught:
                said[name] = sorted({f"{w.category.__name__}: {w.message}" for w in caught})
                caught.clear()
    return figures | {f"{name}.warnings": texts for name, texts in said.items()}


def measure(name):
    """The figures of one case. Those that follow from an estimate need fewer digits."""
    figures = evaluate(
        of_case(CASES[name]), lambda name: 12 if re.search("^given|llf$|params$", name) else 7
    )
    if figures["converged"] is False:
        # Rounding decides where a failed search stops, so the numbers there are no promise.
        for quantity in ("params", "bse", "llf", "fittedvalues", "pit", "pit.warnings", "forecast"):
            figures.pop(quantity, None)
    return {name: masked(v) if name.endswith("summary") else v for name, v in figures.items()}


def kind_of(name, value):
    last = name.rpartition(".")[2]
    if not isinstance(value, dict) and (np.asarray(value).dtype.kind != "f" or value == []):
        return "text and counts"
    if name.startswith("given."):
        return f"{'paths' if name.startswith('given.path') else 'values'} at given parameters"
    if name == "corrected.llf":  # It is not at a maximum, so it moves with the estimates.
        return "values at the estimate"
    if last == "params" and not isinstance(value, dict):
        return "estimates"
    return {"bse": "standard errors", "llf": "llf"}.get(last, "values at the estimate")


def distance(old, new, scale=None):
    """The largest difference in units of ``scale``, which is by default each column's largest."""
    if isinstance(old, dict):
        if not isinstance(new, dict) or old["n"] != new["n"]:
            return np.inf
        typical = np.fmax(np.abs(old["rows"]), np.divide(old["sum"], old["n"]))
        sums = distance(old["sum"], new["sum"], np.abs(old["sum"]))
        return max(distance(old["rows"], new["rows"], typical), sums)
    old, new = np.asarray(old), np.asarray(new)
    if new.dtype.kind not in "fi" or old.shape != new.shape:
        return np.inf
    if scale is None:
        scale = np.where(np.isfinite(old), abs(old), 0).max(axis=0) if old.ndim else abs(old)
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(abs(new - old) / scale, nan=np.inf, posinf=np.inf)
    return float(np.where((old == new) | (np.isnan(old) & np.isnan(new)), 0, sizes).max())


def size_of(name, kind, recorded, new):
    old = recorded[name]
    if name == "summary":
        old, new = lasting_part(old), lasting_part(new)
    if kind == "text and counts":
        exact = name.endswith(("labels", "approx")) or not re.search("[A-Za-z]", repr(old))
        return float(old != new if exact else masked(repr(old)) != masked(repr(new)))
    if isinstance(old, dict):
        return distance(old, new)
    if kind == "estimates":
        # An estimate that is fixed, or has no standard error, is measured against itself.
        errors = np.array(recorded[name.removesuffix("params") + "bse"])
        return distance(old, new, np.where(errors > 0, errors, np.abs(old)))
    if kind == "standard errors" or name.endswith("score"):
        return distance(old, new, np.abs(old))
    return distance(old, new, 1 if kind == "llf" else None)


def differences(recorded, found):
    """How far each quantity of one case is from its record, whether that matters or not."""
    for name in recorded | found:
        if name not in recorded or name not in found:
            yield Difference(name, "text and counts", 1.0, 0)
            continue
        kind = kind_of(name, recorded[name])
        loose = recorded["approx"] in LOOSE and not name.startswith("given.")
        tolerance = KINDS[kind][1] * (10 if loose else 1)
        yield Difference(name, kind, size_of(name, kind, recorded, found[name]), tolerance)


def describe(difference, recorded, found):
    name, kind, size, tolerance = difference
    return (
        f"{name} differs by {size:.3g} ({KINDS[kind][0]}), beyond {tolerance:g}\n"
        f"    recorded: {recorded.get(name, 'absent')}\n    found:    {found.get(name, 'absent')}"
    )


def load(file):
    return json.loads(Path(file).read_text("utf-8"))


def write(file, record):
    """Write one quantity a line, so that a change to the file can be read."""
    cases = []
    for case, figures in record.items():
        lines = (f'"{k}":{json.dumps(v, separators=(",", ":"))}' for k, v in figures.items())
        cases.append(f'"{case}":{{\n' + ",\n".join(lines) + "\n}")
    Path(file).write_text("{\n" + ",\n".join(cases) + "\n}\n", "utf-8")


def record(file, names):
    figures = load(file) if Path(file).exists() else {}
    for name in names:
        start = time.perf_counter()
        figures[name] = measure(name)
        seconds = time.perf_counter() - start
        print(f"{name}: {len(figures[name])} quantities in {seconds:.1f} s", flush=True)
    write(file, figures)
    return 0


def compare(file, names):
    recorded, seen = load(file), []
    for case in names:
        try:
            found = measure(case)
        except Exception as error:  # One case that cannot be built must not hide the others.
            print(f"{case}: raises {error!r}", flush=True)
            seen.append((Difference("model", "text and counts", 1.0, 0), case))
            continue
        for difference in differences(recorded[case], found):
            seen.append((difference, case))
            if difference.matters:
                print(f"{case}: {describe(difference, recorded[case], found)}", flush=True)
    for kind, (unit, _) in KINDS.items():
        if some := [pair for pair in seen if pair[0].kind == kind]:
            worst, case = max(some, key=lambda pair: pair[0].size)
            where = f" in {case}: {worst.quantity}" if worst.size else ""
            print(f"{kind:27}{len(some):5} compared, worst {worst.size:.2g} ({unit}){where}")
    failures = sum(difference.matters for difference, _ in seen)
    print(f"{failures} of {len(seen)} quantities differ, in {len(names)} cases.")
    return int(failures > 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("file")
    parser.add_argument("pattern", nargs="?", default="")
    given = parser.parse_args()
    known = CASES if given.action == "record" else load(given.file)
    names = [name for name in known if re.search(given.pattern, name)]
    if not names:
        parser.error(f"no case matches {given.pattern!r}")
    return (record if given.action == "record" else compare)(given.file, names)


if __name__ == "__main__":
    sys.exit(main())
