"""MultiAlign beside pyoperon: median test error, printed size and CPU time on the same splits."""

import re
import warnings

import numpy as np
from peers import operon_at_its_best, timed
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import train_test_split

import gpcore
from gpcore.engine.reductions import rmse
from gpcore.study.regression import PAPER_SETS

# A number, a name or an operator is a node; `aq` prints as a / sqrt(1 + b ^ 2) and counts so.
NODE = re.compile(r"(?:(?<=\()-)?\d+(?:\.\d+)?(?:e[-+]?\d+)?|[A-Za-z_]\w*|[-+*/^]")


def measure(search, name, seed):
    X, y = gpcore.datasets.load(name)
    X_train, X_test, y_train, y_test = train_test_split(
        X.to_numpy(), y.to_numpy(), test_size=0.3, random_state=seed
    )
    ours = isinstance(search, gpcore.MultiAlign)
    if not ours:
        # Its pick by description length needs the noise level. Finding that is not timed.
        forest = RandomForestRegressor(max_features="sqrt", oob_score=True, random_state=seed)
        search.set_params(uncertainty=[rmse(forest.fit(X_train, y_train).oob_prediction_, y_train)])
    seconds, _ = timed(lambda: search.fit(X_train, y_train))
    with warnings.catch_warnings(action="ignore"):
        printed = str(search.model_) if ours else search.get_model_string(search.model_)
    return rmse(search.predict(X_test), y_test), len(NODE.findall(printed)), seconds


def formulas():
    measure(gpcore.MultiAlign(generations=1), "energy", 0)
    for name in PAPER_SETS:
        for method, make in (
            ("MultiAlign", lambda s: gpcore.MultiAlign(random_state=s)),
            ("pyoperon", operon_at_its_best),
        ):
            error, nodes, seconds = np.median(
                [measure(make(seed), name, seed) for seed in range(10)], axis=0
            )
            yield name, method, f"{error:.4g}", f"{nodes:.0f}", f"{seconds:.1f}"


PARTS = [formulas]
COLUMNS = ["data set", "method", "test RMSE", "nodes", "CPU s"]
