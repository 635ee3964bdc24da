"""Default fits of one state on the samples that are hardest for them, and the cost of a step."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from time import process_time

import numpy as np

from benchmarks.data import cir_path
from benchmarks.table import within
from sdemodels import CKLS, AitSahaliaRate, BrennanSchwartz, Jacobi, Pearson, SDEModel

#: The seconds that a fit of up to 5,000 rows, and one simulated step, may take.
FIT_BUDGET, STEP_BUDGET = 2.0, 50e-6
POSITIVE, ANY = (0, inf), (-inf, inf)


class Log1pCIR(SDEModel):
    drift = "kappa * (mu - expm1(x)) * exp(-x) - sigma^2 * expm1(x) * exp(-2 * x) / 2"
    diffusion = "sigma * sqrt(expm1(x)) * exp(-x)"
    parameters = {"kappa": POSITIVE, "mu": POSITIVE, "sigma": POSITIVE}
    support = POSITIVE


class Vee(SDEModel):
    drift, diffusion = "k * (mu - x)", "s * (1 + abs(x / mu - 1))"
    parameters = {"k": POSITIVE, "s": POSITIVE, "mu": ANY}


class Band(SDEModel):
    drift, diffusion = "-k * (max(x - c, 0) + min(x + c, 0))", "s"
    parameters = {"k": POSITIVE, "c": POSITIVE, "s": POSITIVE}


def with_outlier(path: np.ndarray, factor: float) -> np.ndarray:
    path = path.copy()
    path[len(path) // 2] *= factor
    return path


def simulated(
    kind: type[SDEModel], params: list[float], rows: int, dt: float, x0: float, seed: int = 0
) -> SDEModel:
    return kind(kind(dt=dt).simulate(params, rows, x0=x0, rng=seed), dt=dt)


def spoilt(kind: type[SDEModel], factor: float, rows: int, dt: float) -> SDEModel:
    """A model of a square-root process, one of whose values is wrong by a factor."""
    path = cir_path(rows, (0.5, 0.06, 0.1), dt)
    return kind(with_outlier(np.log1p(path) if kind is Log1pCIR else path, factor), dt=dt)


SAMPLES: dict[str, Callable[[], SDEModel]] = {
    "log(1 + CIR), 3,000 days, one times 100, which is refused": partial(
        spoilt, Log1pCIR, 100, 3000, 1 / 252
    ),
    "log(1 + CIR), 3,000 months, one times 100": partial(spoilt, Log1pCIR, 100, 3000, 1 / 12),
    "log(1 + CIR), 5,000 days, one times 10": partial(spoilt, Log1pCIR, 10, 5000, 1 / 252),
    "CKLS, 5,000 days, one times 100": partial(spoilt, CKLS, 100, 5000, 1 / 252),
    "CKLS, 5,000 months, one times 10": partial(spoilt, CKLS, 10, 5000, 1 / 12),
    "CKLS, 5,000 days, one over 100": partial(spoilt, CKLS, 0.01, 5000, 1 / 252),
    "CKLS, gamma 0.25, 5,000 months near zero": partial(
        simulated, CKLS, [1, 0.3, 1, 0.25], 5000, 1 / 12, 0.3
    ),
    "CKLS, Feller violated, 5,000 months": partial(
        simulated, CKLS, [0.5, 0.04, 0.3, 0.5], 5000, 1 / 12, 0.04
    ),
    "CKLS, 5,000 years": partial(simulated, CKLS, [0.5, 0.06, 0.15, 0.7], 5000, 1.0, 0.06),
    "Threshold in the diffusion, 5,000 weeks": partial(
        simulated, Vee, [2, 0.3, 0.5], 5000, 1 / 52, 0.3
    ),
    "Thresholds in the drift, 5,000 weeks": partial(
        simulated, Band, [10, 0.5, 1], 5000, 1 / 52, 0.3
    ),
    "CKLS, 3,000 days, one over 10,000": lambda: CKLS(
        with_outlier(cir_path(3000), 1e-4), dt=1 / 252
    ),
    "log(1 + CIR), 3,000 days, one CIR value times 30": lambda: Log1pCIR(
        np.log1p(with_outlier(cir_path(3000), 30)), dt=1 / 252
    ),
    "CKLS, 5,000 years, kappa dt = 3": partial(simulated, CKLS, [3, 1, 0.5, 0.7], 5000, 1.0, 1.0),
    "CKLS, 30 months": lambda: CKLS(cir_path(29, (0.5, 0.06, 0.1), 1 / 12), dt=1 / 12),
    "AitSahaliaRate, 30 months": lambda: AitSahaliaRate(
        cir_path(29, (0.5, 0.06, 0.1), 1 / 12), dt=1 / 12
    ),
}

#: A model, its parameters, the step and the first value.
PATHS = {
    "CKLS, gamma 0.25, near zero": (CKLS, [1, 0.3, 1, 0.25], 1 / 12, 0.3),
    "CKLS, gamma 0.45, near zero": (CKLS, [0.5, 0.04, 0.3, 0.45], 1 / 12, 0.04),
    "CKLS, gamma 1.5, annual": (CKLS, [2, 1, 1, 1.5], 1.0, 1.0),
    "log(1 + CIR), Feller violated": (Log1pCIR, [0.5, 0.04, 0.3], 1 / 12, 0.04),
    "Jacobi, near both ends": (Jacobi, [1, 0.5, 2], 1 / 4, 0.5),
    "BrennanSchwartz, annual": (BrennanSchwartz, [5, 0.04, 1], 1.0, 0.04),
    "Pearson, kappa dt = 50": (Pearson, [50, 0, 1, 1, 0], 1.0, 0.0),
    "Threshold in the diffusion, annual": (Vee, [2, 0.3, 0.5], 1.0, 0.3),
    "Thresholds in the drift, annual": (Band, [10, 0.5, 1], 1.0, 0.3),
}


def processor_seconds(work: Callable[[], object]) -> float:
    """The processor time of a second run, for which nothing compiles."""
    with warnings.catch_warnings(action="ignore"):
        work()
        start = process_time()
        work()
    return process_time() - start


def fit_or_refuse(model: SDEModel) -> None:
    try:
        model.fit()
    except ValueError as refusal:
        if "times as large as" not in str(refusal):
            raise


def hard_fits() -> Iterator[str]:
    for name, model in SAMPLES.items():
        seconds = processor_seconds(partial(fit_or_refuse, model()))
        yield within(f"Default fit: {name}; the budget", seconds, FIT_BUDGET, at_most=1)


def hard_steps() -> Iterator[str]:
    rows = 2000
    for name, (kind, params, dt, x0) in PATHS.items():
        seconds = processor_seconds(partial(kind(dt=dt).simulate, params, rows, x0=x0, rng=0))
        yield within(
            f"A step of one path: {name}; the budget", seconds / rows, STEP_BUDGET, at_most=1
        )


BENCHMARKS = [hard_fits, hard_steps]
