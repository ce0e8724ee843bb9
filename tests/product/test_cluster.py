import contextlib
import importlib
import os
import signal
import socket
from pathlib import Path

import pandas as pd
import pytest
from diagnose.planted import normal_table

import limereport
from limereport.execution.workers import Observer

distributed = pytest.importorskip("distributed")

OPTIONS = {"rows": 200, "runs": 4, "samples": 500, "shap_rows": 40}


def traced_model(log):
    class Model:
        """Notes each process that unpickles it, and its BLAS threads when it is called."""

        def __init__(self):
            self.log = str(log)

        def __setstate__(self, state):
            self.__dict__ = state
            with Path(self.log, "received").open("a") as file:
                file.write(f"{os.getpid()}\n")

        def __call__(self, table):
            from threadpoolctl import threadpool_info

            threads = max(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
            Path(self.log, f"called-{os.getpid()}-{threads}").touch()
            return table.x0 * table.x1 + 2 * table.x2

    return Model()


@pytest.fixture
def cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


def test_a_cluster_gives_the_same_numbers_though_a_worker_is_killed(cluster, tmp_path):
    table = normal_table(4)
    victim = next(iter(cluster.workers.values())).pid

    class Killer(Observer):
        stage, killed = None, False

        def start(self, stage, steps):
            self.stage = stage

        def advance(self):
            if self.stage == "Repeating LIME" and not self.killed:
                os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
                self.killed = True

    killer, model = Killer(), traced_model(tmp_path)
    address = cluster.scheduler_address
    remote = limereport.analyze(model, table, scheduler=address, observer=killer, **OPTIONS)
    received = (tmp_path / "received").read_text().split()
    callers = [path.name.split("-")[1:] for path in tmp_path.glob("called-*")]
    local = limereport.analyze(model, table, jobs=1, **OPTIONS)

    assert killer.killed
    pd.testing.assert_frame_equal(remote.rows, local.rows, check_exact=True)
    pd.testing.assert_frame_equal(remote.weights, local.weights, check_exact=True)
    assert remote.diagnosis == local.diagnosis
    assert len(received) == len(set(received)) >= 2
    assert {threads for pid, threads in callers if pid in received} == {"1"}


def test_a_cluster_gives_the_same_reasons(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("limereport.reasons.finder._POINTS_PER_TASK", 20_000)
    table, model = normal_table(4), traced_model(tmp_path)
    remote = limereport.Reasoner(model, table, scheduler=cluster.scheduler_address).reasons(table)
    assert (tmp_path / "received").exists()
    local = limereport.Reasoner(model, table, jobs=1).reasons(table)
    pd.testing.assert_frame_equal(remote, local, check_exact=True)


def test_an_address_with_no_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr("limereport.execution.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(limereport.LimeReportError, match="gave no Dask scheduler"):
            limereport.analyze(lambda t: t.x0, normal_table(2), scheduler=address)


def dying_value(moment, flag):
    class Value:
        """Kills the first worker that receives it, or the first that lets it go."""

        def __init__(self):
            self.owner = os.getpid()

        def __setstate__(self, state):
            self.__dict__ = state
            self.die_on("arrival")

        def __del__(self):
            self.die_on("release")

        def die_on(self, now):
            if now == moment and os.getpid() != self.owner:
                with contextlib.suppress(FileExistsError):
                    flag.touch(exist_ok=False)
                    os._exit(1)

    return Value()


@pytest.mark.parametrize("moment", ["arrival", "release"])
def test_a_worker_may_die_between_stages(cluster, tmp_path, moment):
    from limereport.execution.cluster import Cluster

    workers, flag = Cluster(cluster.scheduler_address, None), tmp_path / "died"
    with workers.running():
        owners = workers.map(lambda value, _: value.owner, dying_value(moment, flag), range(8))
        assert flag.exists()
        assert workers.map(pow, 2, range(8)) == [2**power for power in range(8)]
    assert owners == [os.getpid()] * 8
    assert not any(name.startswith("limereport") for name in cluster.scheduler.worker_plugins)


def test_a_model_that_the_workers_cannot_load_is_refused_with_the_cause(cluster):
    class Model:
        def __reduce__(self):
            return importlib.import_module, ("library_of_the_model",)

        def __call__(self, table):
            return table.x0

    with pytest.raises(limereport.LimeReportError, match=r"could not load.*library_of_the_model"):
        limereport.analyze(Model(), normal_table(2), scheduler=cluster.scheduler_address)
