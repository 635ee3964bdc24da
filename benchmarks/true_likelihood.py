"""The routes to the true likelihood of an equation that has no known law."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import sdemodels
from benchmarks import pymle_peer
from benchmarks.data import DT, cir_path
from benchmarks.measure import race
from benchmarks.speed import PATH, RATES, fit
from benchmarks.table import faster, within

# Annual steps, at which the expansions are visibly wrong.
COARSE_DT = 1.0
COARSE_PATH = cir_path(500, (0.2, 0.06, 0.05), COARSE_DT)
ACCURATE = 0.02  # standard errors from the exact estimates


def ait_sahalia() -> Iterator[str]:
    times = race(
        partial(fit, sdemodels.CKLS, "ait-sahalia"),
        partial(pymle_peer.fit, "CKLS", "ait-sahalia", PATH, DT),
    )
    yield faster("CKLS fit, 1,260 dates, ait-sahalia; pymle", *times, at_least=20)


def spectral() -> Iterator[str]:
    times = race(
        partial(fit, sdemodels.CIR, "spectral", COARSE_PATH, COARSE_DT),
        partial(pymle_peer.fit, "CIR", "kessler", COARSE_PATH, COARSE_DT),
    )
    yield faster("CIR fit, 500 years, spectral; pymle's Kessler", *times, at_least=1)


def markov_chain() -> Iterator[str]:
    """Refine pymle's chain until it is accurate. If it never is, the ratio is a lower bound."""
    exact, bse = fit(sdemodels.CIR, "exact", COARSE_PATH, COARSE_DT)

    def error(params: np.ndarray) -> float:
        return np.max(abs(params - exact) / bse)

    ours = partial(fit, sdemodels.CIR, "spectral", COARSE_PATH, COARSE_DT)
    for n_states in [50, 100, 200]:  # 400 states take far longer and come no closer
        peer = partial(pymle_peer.fit_markov_chain, COARSE_PATH, COARSE_DT, n_states)
        if (peer_error := error(peer())) <= ACCURATE:
            break
    work = (
        f"CIR fit, 500 years, spectral ({error(ours()[0]):.2g} s.e. from exact); "
        f"pymle's chain of {n_states} states ({peer_error:.2g} s.e.)"
    )
    yield faster(work, *race(ours, peer, rounds=1), at_least=None)


def auto() -> Iterator[str]:
    for model in [sdemodels.CIR, sdemodels.CKLS]:
        route = model(RATES, dt=DT).fit(approx="auto").approx
        times = race(partial(fit, model, "auto"), partial(fit, model, route))
        yield within(f"{model.__name__} fit, 1,260 dates, auto; {route}", *times, at_most=1.5)


BENCHMARKS = [ait_sahalia, spectral, markov_chain, auto]
