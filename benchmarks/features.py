"""How the time and memory of the tools around a search grow at ten times the usual size."""

import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from peers import timed

import gpcore

USUAL_ROWS, USUAL_TERMS = 1000, 100


def table(n_rows):
    """Two numbers, a text and a date, and a target that depends on all of them."""
    random = np.random.default_rng(0)
    a, b, level = *random.uniform(1, 5, (2, n_rows)), random.integers(8, size=n_rows)
    date = pd.Timestamp("2020") + pd.to_timedelta(random.integers(1000, size=n_rows), "D")
    X = pd.DataFrame({"a": a, "b": b, "shop": [f"shop {n}" for n in level], "date": date})
    return X, a * np.exp(-b / 3) * (1 + level / 8) + (date.weekday > 4) + random.normal(
        0, 0.1, n_rows
    )


def fitting(search, factor, columns=slice(None), classes=False):
    X, y = table(USUAL_ROWS * factor)
    return partial(search.fit, X.loc[:, columns], y > np.median(y) if classes else y)


def reading(folder, factor):
    table(10 * USUAL_ROWS * factor)[0].to_csv(path := Path(folder, "table.csv"), index=False)
    return partial(gpcore.read_table, path)


def exporting(method, factor):
    terms = (f"{n + 1.5} * exp(a / {n + 2})" for n in range(USUAL_TERMS * factor))
    return getattr(gpcore.parse(" + ".join(terms)), method)


def cost(work):
    """CPU seconds and peak bytes. Counting the bytes slows the work, so that is a run apart."""
    seconds = min(timed(work)[0] for _ in range(3))
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def tenfold():
    short, numbers = {"generations": 1, "random_state": 0}, {"columns": ["a", "b"]}
    longer, own = {"generations": 20, "random_state": 0}, ["add", "mul", "gauss(x) = exp(-x^2)"]
    searches = {
        "MultiAlign on numbers": (gpcore.MultiAlign(**short), numbers),
        "MultiAlign with levels and dates": (gpcore.MultiAlign(**short), {}),
        "MultiAlignClassifier": (gpcore.MultiAlignClassifier(**short), {"classes": True}),
        "Formula": (gpcore.Formula("c * a * exp(-b / d)", random_state=0), numbers),
        "SLIM": (gpcore.SLIM(**longer), numbers),
        "linear scaling": (gpcore.StandardGP(linear_scaling=True, **longer), numbers),
        "lexicase": (gpcore.StandardGP(selection="lexicase", **longer), numbers),
        "an operator of one's own": (gpcore.StandardGP(operators=own, **longer), numbers),
    }
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        cases = {f"{n}, rows": partial(fitting, s, **how) for n, (s, how) in searches.items()}
        cases["`read_table`, rows"] = partial(reading, folder)
        cases |= {f"`{name}`, terms": partial(exporting, name) for name in ("to_c", "to_sql")}
        for name, prepare in cases.items():
            prepare(1)()  # loads the compiled code
            usual, larger = (cost(prepare(factor)) for factor in (1, 10))
            yield name, *(f"× {ratio:.1f}" for ratio in larger / usual)


PARTS = [tenfold]
COLUMNS = ["ten times as many", "time", "memory"]
