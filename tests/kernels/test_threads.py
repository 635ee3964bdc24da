"""How many threads work takes, and how it is stopped."""

import signal
import threading
from concurrent.futures import CancelledError

import joblib
import numpy as np
import pytest

from sdemodels import CIR
from sdemodels.estimation.search import maximise
from sdemodels.kernels import threads
from sdemodels.laws import square_root
from sdemodels.optimiser import objective
from sdemodels.optimiser.records import Status


@pytest.fixture
def pools(monkeypatch):
    """The size of each pool that is made, on a machine with eight free cores."""
    sizes, make = [], threads.ThreadPoolExecutor
    monkeypatch.setattr(threads, "ThreadPoolExecutor", lambda n: sizes.append(n) or make(n))
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    for name in threads.LIMITS:
        monkeypatch.delenv(name, raising=False)
    return sizes


def simulate(**options):
    return CIR(dt=1).simulate([1, 5, 0.5], 200, repetitions=20_000, rng=0, **options)


@pytest.mark.parametrize(
    ("config", "expected"),
    [({}, [8]), ({"n_jobs": 1}, []), ({"n_jobs": 3}, [3]), ({"backend": "sequential"}, [])],
)
def test_paths_follow_joblibs_configuration(pools, config, expected):
    with joblib.parallel_config(**config):
        simulate()
    assert pools == expected


def test_the_limit_that_joblib_sets_in_workers_yields_only_to_n_jobs(pools, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    simulate()
    simulate(n_jobs=2)
    assert pools == [2]


@pytest.mark.parametrize(("n_jobs", "expected"), [(1, []), (2, [2]), (4, [2, 2, 2])])
def test_work_within_a_task_shares_its_threads(pools, n_jobs, expected):
    list(threads.in_threads(lambda _: list(threads.in_threads(abs, range(9))), range(2), n_jobs))
    assert pools == expected


@pytest.fixture
def heard_interrupts():
    """A shell's background job ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("heard_interrupts")
def test_ctrl_c_returns_while_the_work_still_runs_and_tells_it_to_stop():
    is_heard, has_stopped = threading.Event(), threading.Event()

    def work():
        signal.raise_signal(signal.SIGINT)
        is_heard.wait(60)
        with pytest.raises(CancelledError):
            threads.stop_flag()
        has_stopped.set()

    with pytest.raises(KeyboardInterrupt):
        threads.interruptibly(work)
    is_heard.set()
    assert has_stopped.wait(60)
    assert not threads.stop_flag()[0]


def test_a_stopped_climb_evaluates_nothing(rates, monkeypatch):
    fit = CIR(rates).fit()._fit
    monkeypatch.setattr(objective, "stop_flag", lambda: np.ones(1, dtype=bool))
    optima = maximise(fit.plan, fit.data.path[None], fit.data.timing, fit.params)
    assert optima.ended_as(Status.NO_START).all()


def test_a_stopped_square_root_draw_takes_no_step(monkeypatch):
    monkeypatch.setattr(square_root, "stop_flag", lambda: np.ones(1, dtype=bool))
    monkeypatch.setattr(np, "empty", np.zeros)
    path = CIR(dt=1.0).simulate([0.5, 0.04, 0.1], 20, x0=0.04, rng=0)
    assert not path[1:].any()
