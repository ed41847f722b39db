"""A real Dask cluster on loopback: a scheduler and two worker processes, which cannot import `experiments`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from joblib import parallel_config

import cvxreg
import experiments
from cvxreg import AdversarialRegressorCV, SmoothAdversarialRegressorCV, compare
from cvxreg.losses import load_loss
from cvxreg.study import Constant, Runner, Study
from cvxreg.study import cluster as cluster_module
from experiments import reproduce
from experiments.data import diabetes, whole_diabetes

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL and symbolic links"),
]

# Once the file "armed" exists, the next worker that evaluates this loss dies on the spot, with its task half done.
LOSS_FILE = """
import os
import signal

import cvxpy as cp
from cvxreg.losses import Loss


class Berhu(Loss):
    def expression(self, residual):
        try:
            os.remove(os.environ.get("TRAP", ""))
        except FileNotFoundError:
            return cp.abs(residual) + cp.square(cp.pos(cp.abs(residual) - 1)) / 2
        os.kill(os.getpid(), signal.SIGKILL)
"""


class Cluster:
    def __init__(self, folder):
        self.folder, self.trap, self.workers = folder, folder / "armed", []
        (folder / "cvxreg").symlink_to(Path(cvxreg.__file__).parent)  # the copy under test, whichever is installed
        self.scheduler = self._start("scheduler", "--port=0")

    def _start(self, role, *options):
        loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", role, "--scheduler-file=scheduler.json", *loopback, *options]
        environment = os.environ | {"TRAP": str(self.trap), "PYTHONPATH": str(self.folder)}
        return subprocess.Popen(command, cwd=self.folder, env=environment)

    def fill(self):
        """Bring the number of live workers to two."""
        while len(self.live()) < 2:
            self.workers.append(self._start("worker", "--nthreads=1", "--no-nanny", "--local-directory=."))

    def live(self):
        return [worker for worker in self.workers if worker.poll() is None]

    def deaths(self):
        return sum(worker.poll() == -signal.SIGKILL for worker in self.workers)

    def stop(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def client(cluster):
    cluster.fill()
    with Client(scheduler_file=cluster.folder / "scheduler.json", set_as_default=False, timeout=60) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.fixture
def loss(tmp_path):
    (tmp_path / "berhu.py").write_text(LOSS_FILE)
    return f"{tmp_path / 'berhu.py'}:Berhu"


def executed(client):
    """How many tasks the cluster has finished."""
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def test_compare_under_joblibs_dask_backend(client):
    arguments = {"estimators": {"constant": Constant()}, "X": diabetes().X, "y": diabetes().y, "gamma": 0.1}
    before = executed(client)
    with parallel_config(backend="dask", client=client):
        result = compare(**arguments, n_jobs=-1)
    assert executed(client) > before
    assert result.records.equals(compare(**arguments).records)


@pytest.mark.usefixtures("few_features")
def test_records_that_the_workers_made_from_shipped_code_are_reused(client, tmp_path, capsys):
    study = Study({"constant": Constant()}, whole_diabetes, seeds=[0], gammas=[0])
    study.run(diabetes(), Runner(tmp_path, scheduler=client.scheduler.address, ship=[experiments]))
    study.run(diabetes(), Runner(tmp_path, progress=True))
    assert "1 reused" in capsys.readouterr().err


def run_doomed(client):
    study = Study({"doomed": Constant()}, lambda data, seed: float("no number"), seeds=[0], gammas=[0])
    study.run(diabetes(), Runner(scheduler=client.scheduler.address))


def test_a_failed_trial_fails_the_run(client):
    with pytest.raises(ValueError, match=r"doomed on split 0 failed.*no number"):
        run_doomed(client)


def test_workers_with_other_versions_are_refused(client, monkeypatch):
    monkeypatch.setattr(cluster_module, "library_versions", lambda: {"numpy": str(os.getpid())})
    with pytest.raises(RuntimeError, match="another version of numpy"):
        run_doomed(client)


# The tests that kill a worker come last, so that only one has to be replaced.
@pytest.mark.parametrize(("kind", "kill"), [(AdversarialRegressorCV, False), (SmoothAdversarialRegressorCV, True)])
def test_cross_validation_under_joblibs_dask_backend(cluster, client, loss, kind, kill):
    X, y = diabetes().X[:80], diabetes().y[:80]
    serial, deaths = kind(load_loss(loss), gammas=[0.01, 0], cv=3).fit(X, y / 100), cluster.deaths()
    model = kind(load_loss(loss), gammas=[0.01, 0], cv=3, n_jobs=-1)
    if kill:
        cluster.trap.touch()
    before = executed(client)
    with parallel_config(backend="dask", client=client):
        model.fit(X, y / 100)
    assert executed(client) > before
    assert cluster.deaths() == deaths + kill
    np.testing.assert_allclose(model.cv_scores_, serial.cv_scores_, rtol=1e-9)
    np.testing.assert_allclose(model.coef_, serial.coef_, rtol=1e-9)


@pytest.mark.usefixtures("small_wheat", "few_features")
def test_tables_equal_the_serial_ones_although_a_worker_is_killed(cluster, client, loss, tmp_path):
    def tables(name, where):
        reproduce.main(
            ["--offline", "--gammas=0.01", "--seeds=0,1", f"--loss={loss}", f"--out={tmp_path / name}", where]
        )
        return {path.name: path.read_text() for path in (tmp_path / name).glob("table*")}

    serial, deaths = tables("serial", "--jobs=1"), cluster.deaths()
    cluster.trap.touch()
    assert tables("cluster", f"--scheduler={client.scheduler.address}") == serial
    assert cluster.deaths() == deaths + 1
    assert "Berhu,0.01," in serial["table2.csv"]
