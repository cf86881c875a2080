"""The engine's speed, as ratios to a peer in the same run. docs/benchmarks.md gives the method."""

from functools import cache, partial
from itertools import product

import numpy as np
import peers
from peers import timed
from sklearn.model_selection import train_test_split

import gpcore
from gpcore.study.regression import PAPER_SETS

SEEDS = range(3)


@cache
def training(name, seed):
    X, y = gpcore.datasets.load(name)
    return train_test_split(X.to_numpy(), y.to_numpy(), test_size=0.3, random_state=seed)[::2]


def synthetic(rows):
    numbers = np.random.default_rng(0)
    X = numbers.uniform(1, 5, (rows, 10))
    return X, X[:, 0] * X[:, 1] + np.sin(X[:, 2]) * X[:, 3] + numbers.normal(0, 0.1, rows)


def standard_gp(X, y, seed, generations=200):
    """Nodes times rows, counting every node of every tree, shared or not."""
    fit = gpcore.StandardGP(generations=generations, random_state=seed).fit(X, y)
    return fit.history_["mean_size"].sum() * fit.population_size * len(y)


def seconds(fit, name):
    """Mean CPU time of a run."""
    return np.mean([timed(lambda s=seed: fit(*training(name, s), s))[0] for seed in SEEDS])


def rates(fits, tables, generations):
    """Each fit's work a second. They take turns, on a seed for each table."""
    runs = [
        [timed(partial(fit, *table, seed, generations)) for fit in fits]
        for seed, table in enumerate(tables)
    ]
    spent, work = np.sum(runs, axis=0).T
    return work / spent


def whole_runs():
    standard_gp(*training("energy", 0), 0)
    ours = seconds(standard_gp, "energy")
    for peer in (peers.gplearn, peers.deap):
        theirs = seconds(peer, "energy")
        times = f"{ours:.3f} s", f"{theirs:.1f} s"
        yield "standard GP, energy", peer.__name__, *times, theirs / ours


def throughput():
    standard_gp(*training("energy", 0), 0)
    cases = [
        (name, [training(name, seed) for seed in range(10)], 200) for name in ("energy", "toxicity")
    ]
    cases += [
        ("100,000 rows", [synthetic(10**5)] * 3, 30),
        ("1,000,000 rows", [synthetic(10**6)] * 3, 15),
    ]
    for name, tables, generations in cases:
        ours, theirs = rates((standard_gp, peers.operon), tables, generations)
        yield (
            f"nodes × rows a second, {name}",
            "pyoperon",
            f"{ours / 1e9:.1f} G",
            f"{theirs / 1e9:.2f} G",
            ours / theirs,
        )


def pairs():
    """The methods take turns, so that a slow spell of the machine falls on all alike."""
    spent = {gpcore.StandardGP: [], gpcore.Align: [], gpcore.NestedAlign: []}
    for method in spent:
        method(random_state=0).fit(*training("energy", 0))
    for name, seed, method in product(PAPER_SETS, range(30), spent):
        spent[method].append(
            timed(partial(method(random_state=seed).fit, *training(name, seed)))[0]
        )
    plain = np.mean(spent.pop(gpcore.StandardGP))
    for method, times in spent.items():
        work, ours = f"time of {method.__name__}, four data sets", np.mean(times)
        yield work, "our standard GP", f"{ours:.3f} s", f"{plain:.3f} s", ours / plain


PARTS = [whole_runs, throughput, pairs]
COLUMNS = ["work", "beside", "ours", "theirs", "ratio"]
