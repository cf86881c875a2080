"""Other libraries' standard GP, set up as near to the alignment paper as each allows."""

import operator
import random
import time
from functools import partial

import numpy as np
from deap import algorithms, base, creator, gp, tools
from gplearn.genetic import SymbolicRegressor as Gplearn
from pyoperon.sklearn import SymbolicRegressor as Operon

CONSTANTS = (-1.0, -0.75, -0.5, -0.25, 0.25, 0.5, 0.75, 1.0)


def timed(work):
    """CPU seconds, and the result."""
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def gplearn(X, y, seed):
    """It has no depth limit, so its default parsimony stays on to hold its trees in check."""
    Gplearn(
        population_size=100,
        generations=201,  # it counts the initial population
        tournament_size=5,
        init_depth=(1, 6),
        metric="rmse",
        p_crossover=0.9,
        p_subtree_mutation=0.1,
        p_hoist_mutation=0,
        p_point_mutation=0,
        random_state=seed,
    ).fit(X, y)


def deap(X, y, seed):
    """With NumPy operators, so that each tree is evaluated on all rows at once."""
    random.seed(seed)
    columns, parts = list(X.T.copy()), gp.PrimitiveSet("tree", X.shape[1])
    for function in (np.add, np.subtract, np.multiply):
        parts.addPrimitive(function, 2)
    parts.addPrimitive(lambda a, b: np.where(b == 0, 1.0, np.divide(a, b)), 2, name="div")
    for constant in CONSTANTS:
        parts.addTerminal(constant)
    if not hasattr(creator, "Tree"):
        creator.create("Error", base.Fitness, weights=(-1.0,))
        creator.create("Tree", gp.PrimitiveTree, fitness=creator.Error)

    def error(tree):
        value = np.sqrt(np.mean((gp.compile(tree, parts)(*columns) - y) ** 2))
        return (value if np.isfinite(value) else np.inf,)

    box, limit = base.Toolbox(), gp.staticLimit(operator.attrgetter("height"), 17)
    box.register("evaluate", error)
    box.register("select", tools.selTournament, tournsize=5)
    box.register("mate", limit(gp.cxOnePoint))
    box.register(
        "mutate",
        limit(partial(gp.mutUniform, expr=partial(gp.genGrow, min_=0, max_=6), pset=parts)),
    )
    trees = [creator.Tree(gp.genHalfAndHalf(parts, 1, 6)) for _ in range(100)]
    with np.errstate(all="ignore"):
        algorithms.eaSimple(trees, box, 0.9, 0.1, 200, verbose=False)


def operon(X, y, seed, generations):
    """Nodes times rows evaluated, with local search off.

    It keeps no history, so every evaluation is credited with the last population's mean length.
    """
    fit = Operon(
        population_size=100,
        generations=generations,
        crossover_probability=0.9,
        mutation_probability=0.1,
        max_depth=17,
        max_length=300,
        initialization_max_depth=6,
        initialization_max_length=50,
        optimizer_iterations=0,
        max_evaluations=10**9,
        random_state=seed,
    ).fit(X, y)
    length = np.mean([individual.Genotype.Length for individual in fit.individuals_])
    return fit.stats_["evaluation_count"] * length * len(y)


def operon_at_its_best(seed):
    """NSGA-II on error and length, with constants fitted by Levenberg-Marquardt."""
    return Operon(
        allowed_symbols="add,sub,mul,aq,exp,log,sin,sqrt,square,constant,variable",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_evaluations=500_000,
        random_state=seed,
    )
