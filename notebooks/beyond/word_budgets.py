"""Runs of the similarity paper's search, and of its controls, with more and more evaluations."""

from itertools import product
from typing import Any

from gpcore.datasets import load
from gpcore.pareto.pareto_gp import ParetoGP
from gpcore.study.task import Data, Task
from gpcore.words.benchmarks import without_mc30

from ..similarity.runs import budget_run
from ..similarity.tree_gp import TreeControl
from .word_integer_ga import IntegerGA

SEARCHES = {
    "nsga2": ParetoGP(),
    "nsga2_textbook": ParetoGP(duplicates="keep"),
    "random_search": ParetoGP(optimiser="random_search"),
    "tree_gp": TreeControl(),
    "integer_ga": IntegerGA(),
}


def budget_tasks(given: Any) -> list[Task]:
    """Every search is scored on MC30, after training on it or on the rest of RG65."""
    mc30 = Data("mc30", *load("mc30"))
    training = {"in_sample": mc30, "transfer": Data("rg65 without mc30", *without_mc30("rg65"))}
    shared = {"test": mc30, "budgets": sorted(given.budgets)}
    return [
        Task(
            budget_run,
            {"estimator": SEARCHES[search], "train": training[protocol], "seed": seed, **shared},
            {"search": search, "protocol": protocol, "seed": seed},
        )
        for search, protocol, seed in product(SEARCHES, training, range(given.runs))
    ]
