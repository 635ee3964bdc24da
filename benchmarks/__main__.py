"""Run the benchmarks that are named, or all of them, and print a Markdown table."""

import argparse
import platform
import re
import sys
import traceback
from importlib.metadata import version
from pathlib import Path

import joblib
from llvmlite.binding import get_host_cpu_name

from benchmarks import (
    curves,
    grid,
    hard_samples,
    inference,
    jumps,
    questions,
    scaling,
    several_states,
    speed,
    true_likelihood,
    workflows,
)
from benchmarks.table import HEADER

MODULES = (
    speed,
    questions,
    scaling,
    true_likelihood,
    hard_samples,
    several_states,
    grid,
    curves,
    inference,
    jumps,
    workflows,
)
BENCHMARKS = {
    benchmark.__name__: benchmark for module in MODULES for benchmark in module.BENCHMARKS
}
PACKAGES = "sdemodels numba numpy statsmodels pymle-diffusion jax optimistix stochastic-rs"


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = named[1] if named else platform.processor()
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES.split())
    return (
        f"{processor} ({get_host_cpu_name()}), {joblib.cpu_count()} cores, {platform.system()}. "
        f"Python {platform.python_version()}, {versions}."
    )


def main() -> int:
    """Return 1 if a benchmark broke. A missed target is a result, not an error."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"unknown benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")

    print(describe_machine(), HEADER, sep="\n\n")
    status = 0
    for name in names:
        try:
            for row in BENCHMARKS[name]():
                print(row, flush=True)
        except Exception as error:  # the other rows are still worth having
            traceback.print_exc()
            print(f"| {name} | | | | | {type(error).__name__} |", flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
