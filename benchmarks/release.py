"""This checkout beside an earlier commit, unpacked from git and run with the same libraries."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

import gpcore

COMMIT = "fb06863"
CHECKOUT = Path(__file__).resolve().parents[1]

FITS = """
import json, sys, time
import numpy as np
from sklearn.model_selection import train_test_split
import gpcore

method, name, n_seeds = json.loads(sys.argv[1])
X, y = gpcore.datasets.load(name)
runs = []
for seed in [0, *range(n_seeds)]:  # the first fit only loads the compiled code
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
    started = time.process_time()
    search = getattr(gpcore, method)(random_state=seed).fit(X_train, y_train)
    seconds = time.process_time() - started
    runs.append([seconds, np.sqrt(np.mean((search.predict(X_test) - y_test) ** 2))])
print(json.dumps(runs[1:]))
"""
FIRST_FIT = """
import gpcore
gpcore.MultiAlign(random_state=0).fit(*gpcore.datasets.load("concrete"))
"""
REPRODUCE = """
import os, sys
from gpcore.cli import main
main(["reproduce", "--jobs", "1", "--out", sys.argv[1]])
print(sum(os.times()[:4]))  # with the notebooks' kernels, which Windows does not count
"""


@cache
def scratch():
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    archive = ["git", "archive", "--output", folder / "earlier.zip", COMMIT]
    subprocess.run(archive, cwd=CHECKOUT, check=True)
    shutil.unpack_archive(folder / "earlier.zip", folder / "earlier")
    return folder


def python(version, *arguments, kernels="kernels"):
    """Run Python on one version. Returns the seconds by the clock, and what it printed."""
    source = CHECKOUT if version == "now" else scratch() / "earlier"
    places = {"PYTHONPATH": str(source), "GPCORE_CACHE": str(scratch() / f"{version}-{kernels}")}
    started = time.perf_counter()
    printed = subprocess.run(
        [sys.executable, *arguments],
        cwd=scratch(),
        env=os.environ | places | {"OMP_NUM_THREADS": "1"},
        check=True,
        capture_output=True,
    ).stdout
    return time.perf_counter() - started, printed


def both(measure):
    return measure("now"), measure("earlier")


def row(work, now, earlier, note=""):
    return work, f"{now:.3g} s", f"{earlier:.3g} s", earlier / now, note


def fits(method, name, n_seeds):
    """The versions take three turns, and each seed's time is its median."""
    case = json.dumps([method, name, n_seeds])
    turns = [
        both(lambda version: json.loads(python(version, "-c", FITS, case)[1])) for _ in range(3)
    ]
    now, earlier = np.median(turns, axis=0)
    errors = np.exp(np.log(now[:, 1] / earlier[:, 1]).mean())
    return row(f"{method}, {name}", now[:, 0].mean(), earlier[:, 0].mean(), f"{errors:.3f}")


def default_fits():
    for name in ("slump", "diabetes", "energy", "concrete"):
        yield fits("MultiAlign", name, 5)
    yield fits("StandardGP", "energy", 50)


def _write_table():
    X, y = gpcore.datasets.load("concrete")
    X.assign(strength=y).to_csv(scratch() / "table.csv", index=False)
    X[:20].to_csv(scratch() / "new.csv", index=False)


def _fit_table(version):
    python(version, "-m", "gpcore", "fit", "table.csv", "--out", f"{version}.json")


def commands():
    """The versions take turns, and each figure is the median of the turns."""
    _write_table()
    turns = [
        both(lambda v, i=i: python(v, "-c", FIRST_FIT, kernels=f"cold{i}")[0]) for i in range(3)
    ]
    yield row("the first MultiAlign fit, on Concrete, with compiling", *np.median(turns, axis=0))
    both(_fit_table)
    turns = [
        both(lambda v: python(v, "-m", "gpcore", "predict", f"{v}.json", "new.csv")[0])
        for _ in range(21)
    ]
    yield row("`gpcore predict` on 20 rows", *np.median(turns, axis=0))


def papers():
    """CPU time from an empty store, with compiling. The versions run at once, on a core each."""

    def reproduce(version):
        printed = python(version, "-c", REPRODUCE, f"{version}-results", kernels="papers")[1]
        return float(printed.split()[-1])

    scratch()  # unpacked before the threads ask for it
    with ThreadPoolExecutor() as threads:
        yield row("`gpcore reproduce`", *threads.map(reproduce, ["now", "earlier"]))


PARTS = [default_fits, commands, papers]
COLUMNS = ["work", "now", COMMIT, "times as fast", "test error, as a ratio"]
