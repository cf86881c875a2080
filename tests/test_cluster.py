"""Runs on Dask, with a real scheduler and workers that these tests start on the loopback."""

import gc
import io
import os
import platform
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path

import psutil
import pytest
from batch import RUNS, at_the_gate, gated_tasks, stored
from distributed import Client
from processes import wait_until
from small_study import runs_csv

import gpcore
from gpcore.errors import RunError
from gpcore.files import PACKAGE
from gpcore.study import cluster as module
from gpcore.study.runner import run
from gpcore.study.task import Data, Task, versions
from gpcore.study.workspace import Workspace

SLUMP = Data("slump", *gpcore.datasets.load("slump"))
SQUARES = [{"square": seed * seed} for seed in range(RUNS)]


class Cluster:
    def __init__(self, cleanup, folder):
        self.cleanup, self.folder = cleanup, folder
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start("scheduler", "--port", str(port))

    def _start(self, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        path = os.pathsep.join([str(Path(__file__).parent), str(PACKAGE.parent)])
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *local],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": path},
            stderr=subprocess.DEVNULL,
        )
        self.cleanup.callback(lambda: (process.kill(), process.wait()))
        return process

    def client(self):
        return Client(self.address, timeout=120, set_as_default=False)

    def have_workers(self, count):
        """The process ids of at least this many workers."""
        with self.client() as client:
            for _ in range(count - len(client.nthreads())):
                self._start("worker", self.address, "--nthreads", "1", "--no-nanny")
            client.wait_for_workers(count, timeout=120)
            return set(client.run(os.getpid).values())

    def workspace(self, out):
        return Workspace(out, 1, self.address)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One for all these tests, since a worker takes seconds to import gpcore."""
    with ExitStack() as cleanup:
        yield Cluster(cleanup, tmp_path_factory.mktemp("elsewhere"))


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(module, "_POLL_SECONDS", 0.1)


@contextmanager
def held_batch(cluster, folder):
    """The future of a batch that cannot end while the file `gate` exists, and what it has said."""
    (folder / "gate").touch()
    with redirect_stderr(io.StringIO()) as said, ThreadPoolExecutor() as thread:
        try:
            yield thread.submit(run, gated_tasks(folder), cluster.workspace(folder)), said.getvalue
        finally:
            (folder / "gate").unlink(missing_ok=True)


def test_a_killed_workers_runs_are_redone_and_losing_the_last_is_said(cluster, tmp_path):
    (only,) = cluster.have_workers(1)
    message = f"waiting for a worker to join {cluster.address}"
    with held_batch(cluster, tmp_path) as (batch, said):
        wait_until(lambda: at_the_gate(tmp_path))
        assert message not in said()
        psutil.Process(only).kill()
        try:
            wait_until(lambda: message in said(), patience=30)
        finally:
            cluster.have_workers(1)
    assert (batch.result(), said().count(message)) == (SQUARES, 1)


def test_dask_gives_the_same_bytes_and_shares_no_disk(cluster, tmp_path):
    cluster.have_workers(1)
    assert runs_csv(cluster.workspace(tmp_path / "far")) == runs_csv(Workspace(tmp_path, 1))
    assert list(cluster.folder.iterdir()) == []


def test_a_table_travels_to_a_worker_once(cluster, tmp_path):
    def mark(data, seed):
        return {"worker": os.getpid(), "first": data.X.attrs.setdefault("first", seed)}

    workers = cluster.have_workers(1)
    tasks = [Task(mark, {"data": SLUMP, "seed": seed}) for seed in range(8)]
    copies = {tuple(result.values()) for result in run(tasks, cluster.workspace(tmp_path))}
    assert len(copies) == 1 and {worker for worker, _ in copies} == workers


@pytest.mark.parametrize("differs", ["gpcore source", "Python", "numpy"])
def test_a_worker_with_other_code_is_refused(differs, cluster, tmp_path, monkeypatch):
    def disguise(dask_worker):
        from gpcore import fingerprint
        from gpcore.study import task

        dask_worker.patch = patch = pytest.MonkeyPatch()
        version = task.version
        patch.setattr(task, "version", lambda name: "0.1" if name == differs else version(name))
        if differs == "Python":
            patch.setattr(platform, "python_version_tuple", lambda: ("3", "99", "0"))
        if differs == "gpcore source":
            patch.setattr(fingerprint, "PACKAGE", tmp_path / "gpcore")
        forget()

    def forget():
        from gpcore import fingerprint
        from gpcore.study import cluster, task

        for known in (cluster.identity, task.versions, fingerprint.fingerprint):
            known.cache_clear()
        fingerprint._source.cache_clear()

    if differs == "gpcore source":
        shutil.copytree(PACKAGE, tmp_path / "gpcore", ignore=shutil.ignore_patterns("*.pyc", "*z"))
        with (tmp_path / "gpcore" / "engine" / "variation.py").open("ab") as source:
            source.write(b"EDITED = True\n")
    cluster.have_workers(1)
    tasks = [Task(lambda data: {"rows": len(data.y)}, {"data": SLUMP})]
    with cluster.client() as client, ExitStack() as undo:
        client.run(disguise)
        undo.callback(client.run, lambda dask_worker: (dask_worker.patch.undo(), forget()))
        with pytest.raises(RunError, match=rf"another version of the code \({differs} "):
            run(tasks, cluster.workspace(tmp_path))
        with monkeypatch.context() as late, pytest.raises(RunError, match=rf"\({differs} "):
            late.setattr(Client, "run", lambda *_: {})  # as if it had joined after the check
            run(tasks, cluster.workspace(tmp_path))
    assert not stored(tmp_path)


def test_a_worker_may_have_another_patch_version_of_python(monkeypatch):
    ours, (major, minor, _) = versions(), platform.python_version_tuple()
    monkeypatch.setattr(platform, "python_version", lambda: f"{major}.{minor}.99")
    monkeypatch.setattr(platform, "python_version_tuple", lambda: (major, minor, "99"))
    assert versions.__wrapped__() == ours


def test_an_error_in_a_run_is_not_taken_for_the_clusters(cluster, tmp_path):
    def failing():
        raise TimeoutError("its own")

    cluster.have_workers(1)
    with pytest.raises(TimeoutError, match="its own"):
        run([Task(failing, {})], cluster.workspace(tmp_path))


@pytest.mark.parametrize("end", ["kill", "terminate"])
def test_a_lost_scheduler_gives_one_message(end, tmp_path, caplog, monkeypatch):
    with ExitStack() as cleanup:
        doomed = Cluster(cleanup, tmp_path)
        doomed.client().close()  # once it has started
        monkeypatch.setattr(module, "_CONNECT_SECONDS", 2)
        with held_batch(doomed, tmp_path) as (batch, said):
            wait_until(lambda: "waiting" in said() or batch.done())
            getattr(doomed.scheduler, end)()
            with pytest.raises(RunError, match="was lost"):
                batch.result(timeout=120)
    batch = None
    gc.collect()  # asyncio reports an error that nobody has read when its task is collected
    assert (caplog.text, said().count("Traceback")) == ("", 0)
    monkeypatch.setattr(module, "_CONNECT_SECONDS", 0.1)
    with pytest.raises(RunError, match=f"{doomed.address} cannot be reached"):
        run(gated_tasks(tmp_path), doomed.workspace(tmp_path))
