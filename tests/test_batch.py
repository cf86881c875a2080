"""Batch runs never lose or change a result."""

import errno
import gzip
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from batch import SMALL, runs_csv
from processes import start, stopped, wait_until

import gpcore
from gpcore.errors import RunError
from gpcore.files import PACKAGE, bundled
from gpcore.studies.alignment.study import Alignment
from gpcore.studies.beyond.laws import law_run
from gpcore.study.runner import run, run_and_count
from gpcore.study.task import Data, Task
from gpcore.study.workspace import Workspace

BATCH = [sys.executable, str(Path(__file__).with_name("batch.py"))]


def stored(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("store/*.json.gz")}


def computed(out, **changes):
    return run_and_count(Alignment(SMALL | changes).tasks(), Workspace(out, 1), "")[1]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """runs.csv for 12 seeds, from one job."""
    return runs_csv(Workspace(tmp_path_factory.mktemp("reference"), 1), runs=12)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_command_leaves_no_process_and_repeats_no_run(stop, reference, tmp_path):
    command = start([*BATCH, tmp_path, "60"])
    wait_until(lambda: len(stored(tmp_path)) >= 60)
    assert len(stopped(command, stop)) >= 2
    before = stored(tmp_path)
    assert runs_csv(Workspace(tmp_path, 1), runs=12) == reference
    assert before.items() <= stored(tmp_path).items()


def test_a_run_that_ctrl_c_cut_short_is_not_stored(tmp_path):
    class Pressed(gpcore.StandardGP):
        def search(self, rows, rng, resume):
            for generation in super().search(rows, rng, resume):
                yield generation
                signal.raise_signal(signal.SIGINT)

    task = Task(
        law_run, {"estimator": Pressed(), "law": "snell", "noise": 0, "rows": 20, "seed": 0}
    )
    with pytest.raises(KeyboardInterrupt):
        run([task], Workspace(tmp_path, 1))
    assert not stored(tmp_path)


def test_two_commands_share_a_store_and_survive_a_killed_worker(reference, tmp_path):
    commands = [
        subprocess.Popen([*BATCH, tmp_path, "12"], stdout=subprocess.PIPE) for _ in range(2)
    ]
    wait_until(lambda: stored(tmp_path))
    workers = [
        p
        for c in commands
        for p in psutil.Process(c.pid).children()
        if "LokyProcess" in " ".join(p.cmdline())
    ]
    workers[0].kill()
    assert [command.communicate()[0] for command in commands] == [reference] * 2


def test_only_missing_and_damaged_runs_are_computed(tmp_path):
    only = {"methods": ["stgp"], "baselines": []}
    assert [computed(tmp_path, runs=runs, **only) for runs in (30, 30, 40)] == [30, 0, 10]
    whole = runs_csv(Workspace(tmp_path, 1), runs=40, **only)
    empty, cut, flipped, swapped, other, *_ = stored(tmp_path)
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-9])
    flipped.write_bytes(bytes(byte ^ (i == 200) for i, byte in enumerate(flipped.read_bytes())))
    swapped.write_bytes(other.read_bytes())
    assert computed(tmp_path, runs=40, **only) == 4
    assert runs_csv(Workspace(tmp_path, 1), runs=40, **only) == whole
    assert json.loads(gzip.decompress(other.read_bytes()))["labels"]["method"] == "stgp"


def test_a_changed_parameter_or_cell_is_never_served_stale(tmp_path):
    table = tmp_path / "own.csv"
    given = {"datasets": [str(table)], "methods": ["stgp", "align"], "baselines": []}
    table.write_text("a,y\n" + "".join(f"{i},{i * i}\n" for i in range(1, 20)))
    assert computed(tmp_path, **given) == 6
    assert computed(tmp_path, delta_k=0.1, **given) == 3  # standard GP has no such setting
    table.write_text(table.read_text().replace("361", "362"))
    assert computed(tmp_path, **given) == 6


@pytest.fixture
def edited_copy(tmp_path):
    """A folder with gpcore in it, one constant of its engine changed."""
    shutil.copytree(
        PACKAGE, tmp_path / "copy" / "gpcore", ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copytree(bundled("notebooks"), tmp_path / "copy" / "notebooks")
    source = tmp_path / "copy" / "gpcore" / "engine" / "variation.py"
    source.write_text(source.read_text().replace("< 0.5", "< 0.6"))
    return tmp_path / "copy"


def test_a_users_changed_method_is_never_served_stale(tmp_path):
    def defined(generations):
        class Own(gpcore.StandardGP):
            def search(self, rows, rng, resume):
                return gpcore.StandardGP(generations=generations).search(rows, rng, resume)

        found = gpcore.compare(
            {"own": Own()}, ["slump"], runs=1, out=tmp_path, jobs=1, baselines=[]
        )
        return found.curves("slump", "own").shape[1]

    assert [defined(1), defined(2)] == [2, 3]


def test_a_full_disk_is_named_and_spoils_nothing(tmp_path, monkeypatch):
    computed(tmp_path, runs=1)
    before = stored(tmp_path)

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(RunError, match="No space left"):
        patch.setattr(os, "fsync", full)
        computed(tmp_path, runs=2)
    assert set((tmp_path / "store").iterdir()) == set(before)
    assert computed(tmp_path, runs=2) == len(before)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    """A real scheduler and worker processes, on loopback."""

    def __init__(self, cleanup, folder):
        self.cleanup, self.folder, port = cleanup, folder, free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self._start(folder, "scheduler", "--port", str(port))
        from distributed import Client

        self.client = cleanup.enter_context(Client(self.address, timeout=120))

    def _start(self, folder, *arguments):
        quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *quiet]
        process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        self.cleanup.callback(lambda: (process.kill(), process.wait()))
        return process

    def add_workers(self, count, folder=None):
        expected = len(self.client.nthreads()) + count
        options = ["worker", self.address, "--nthreads", "1", "--no-nanny"]
        started = [self._start(folder or self.folder, *options) for _ in range(count)]
        self.client.wait_for_workers(expected, timeout=120)
        return started


@pytest.fixture
def cluster(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    with ExitStack() as cleanup:
        yield Cluster(cleanup, folder)


def test_dask_gives_the_same_bytes_and_redoes_a_killed_workers_runs(cluster, reference, tmp_path):
    workers = cluster.add_workers(2)

    def address_of(data, seed):  # the same object each time, if the table travelled only once
        return {"copy": [os.getpid(), id(data)]}

    table = Data("slump", *gpcore.datasets.load("slump"))
    tasks = [Task(address_of, {"data": table, "seed": seed}) for seed in range(20)]
    copies = {
        tuple(result["copy"])
        for result in run(tasks, Workspace(tmp_path / "probe", 1, cluster.address))
    }
    assert len(copies) == len(dict(copies))
    assert set(dict(copies)) <= {worker.pid for worker in workers}

    environment = os.environ | {"GPCORE_SCHEDULER": cluster.address}
    command = subprocess.Popen([*BATCH, tmp_path, "12"], stdout=subprocess.PIPE, env=environment)
    wait_until(lambda: stored(tmp_path))
    workers[0].kill()
    assert command.communicate()[0] == reference
    assert list(cluster.folder.iterdir()) == []


def test_a_worker_with_other_code_is_refused(cluster, edited_copy, tmp_path, monkeypatch):
    cluster.add_workers(1, edited_copy)
    with pytest.raises(RunError, match="another version of the code"):
        runs_csv(Workspace(tmp_path, 1, cluster.address))
    monkeypatch.setattr("distributed.Client.run", lambda *_: {})  # as if it had joined later
    with pytest.raises(RunError, match="another version of the code"):
        runs_csv(Workspace(tmp_path, 1, cluster.address))
    assert not stored(tmp_path)


def test_an_unreachable_scheduler_is_reported(tmp_path):
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(RunError, match=f"{address} cannot be reached"):
        runs_csv(Workspace(tmp_path, 1, address))
