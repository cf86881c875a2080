"""How time and memory grow, and how long a start takes. Each figure comes from a fresh process."""

import json
import os
import subprocess
import sys
import tempfile

FIT = """
import json, re, sys, time
from itertools import islice
import numpy as np
from gpcore.study.registry import estimator

method, rows, settings = json.loads(sys.argv[1])
numbers = np.random.default_rng(0)
X = numbers.uniform(1, 5, (rows, 10))
y = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) * X[:, 3] + numbers.normal(0, 0.1, rows)
search = estimator(method).set_params(random_state=0, **settings)
next(islice(search.evolve(X[:50], y[:50]), 1, None), None)  # loads the compiled code
started = time.process_time()
search.fit(X, y)
seconds = time.process_time() - started
# getrusage would report the parent's peak, which a child inherits.
peak = int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])
print(json.dumps([seconds, peak / 1e3, search.history_["mean_size"].mean()]))
"""
START = """
import sys, time, gpcore
method, (X, y) = getattr(gpcore, sys.argv[1]), gpcore.datasets.load(sys.argv[2])
imported = time.process_time()
method(random_state=0).fit(X, y)
print(imported, time.process_time() - imported)
"""


def fit(method, rows, **settings):
    """CPU seconds, peak megabytes, and mean tree size."""
    command = [sys.executable, "-c", FIT, json.dumps([method, rows, settings])]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def growth():
    for method in ("stgp", "gsgp", "nested_align", "esagp1"):
        fit(method, 50, generations=2)  # or compiling would count toward the next one's memory
        usual = fit(method, 1000, generations=200)
        tenfold = {
            "rows": fit(method, 10_000, generations=200),
            "population": fit(method, 1000, generations=200, population_size=1000),
            "generations": fit(method, 1000, generations=2000),
        }
        for name, (seconds, peak, size) in tenfold.items():
            grown = f"time × {seconds / usual[0]:.1f}, trees × {size / usual[2]:.1f}"
            yield f"{method}, ten times the {name}", f"{grown}, memory {peak - usual[1]:+.0f} MB"


def million_rows():
    for method in ("stgp", "gsgp", "nested_align", "esagp1", "lexicase", "multi_align"):
        settings = {} if method == "multi_align" else {"generations": 3}
        seconds, peak, _ = fit(method, 10**6, **settings)
        yield f"{method}, a million rows", f"{peak:.0f} MB at most, {seconds:.1f} s"


def starts():
    """CPU time of a process's first fit, with an empty cache and then with a full one."""
    for method, name in (("StandardGP", "energy"), ("MultiAlign", "concrete")):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", START, method, name]
            environment = os.environ | {"GPCORE_CACHE": cache, "GPCORE_BATCH": "1"}
            (_, first), (imports, later) = (
                map(float, subprocess.check_output(command, env=environment).split())
                for _ in range(2)
            )
        times = f"{first:.1f} s at first, then {later:.1f} s, after {imports:.1f} s of imports"
        yield f"{method} on {name}", times


PARTS = [growth, million_rows, starts]
COLUMNS = ["case", "measured"]
