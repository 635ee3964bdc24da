"""Repeated work on Dask workers, which are separate processes, gives the local numbers."""

import os
from math import inf

import joblib
import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_array_equal

from sdemodels import SDEModel, TransitionApprox, Vasicek

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["local_directory"] = tmp_path_factory.mktemp("workers")
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert os.getpid() not in client.run(os.getpid).values()
        yield client


@pytest.fixture
def mine():
    """A model and a strategy that no worker can import."""

    class Mine(SDEModel):
        drift, diffusion = "speed * (level - x)", "vol * sqrt(x)"
        parameters = dict.fromkeys(["speed", "level", "vol"], (0, inf))

    class StudentT4(TransitionApprox):
        def logpdf(self, sde, x, y, dt):
            variance = sde.diffusion**2 * dt
            z2 = (y - x - sde.drift * dt) ** 2 / variance
            return sympy.log(9 / (32 * variance)) / 2 - 5 * sympy.log(1 + z2 / 2) / 2

    return Mine, StudentT4()


def with_covariates(rates):
    def doubled(values):
        return 2 * values

    data = rates.to_frame().assign(z=np.cos(np.arange(len(rates))))
    return Vasicek.from_formula("rate ~ doubled(z)", data).fit()


WORK = {
    "bootstrap": lambda model, x: model.fit().bootstrap(130, rng=0).params,
    "comparison": lambda model, x: str(
        model.fit().bootstrap_compare(Vasicek(x).fit(), 70, rng=0).summary()
    ),
    "interval": lambda model, x: Vasicek(x).fit().conf_int(method="bootstrap", reps=70, rng=0),
    "monte carlo": lambda model, x: model.monte_carlo([1, 5, 0.5], 300, reps=130, rng=0).estimates,
    "rolling": lambda model, x: model.fit_rolling(300).params,
    "columns": lambda model, x: (
        model.fit_each(pd.DataFrame({"a": x, "b": x.iloc[50:]}), approx=model.approx).params
    ),
    "covariates": lambda model, x: with_covariates(x).bootstrap(130, rng=0).params,
}


@pytest.mark.parametrize("name", WORK)
def test_workers_give_the_local_numbers(client, mine, rates, name):
    model = mine[0](rates, approx=mine[1])
    local = WORK[name](model, rates)
    before = tasks_done(client)
    with joblib.parallel_config(backend="dask"):
        remote = WORK[name](model, rates)
    assert tasks_done(client) > before
    assert_array_equal(remote, local)


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_worker_that_dies_midway_loses_no_replicate(client, rates, tmp_path):
    class DiesOnce(distributed.WorkerPlugin):
        """Ends the first worker process that begins a third task."""

        begun = 0

        def transition(self, key, start, finish, **_):
            self.begun += finish == "executing"
            if self.begun == 3:
                try:
                    (tmp_path / "died").touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)

    results = Vasicek(rates).fit()
    local, before = results.bootstrap(1000, rng=0), set(client.run(os.getpid).values())
    client.register_plugin(DiesOnce())
    with joblib.parallel_config(backend="dask"):
        remote = results.bootstrap(1000, rng=0)
    client.wait_for_workers(2)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert_array_equal(remote.params, local.params)
