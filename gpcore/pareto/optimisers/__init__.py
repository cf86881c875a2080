"""Multi-objective optimisers for any box-bounded problem. docs/similarity.md compares them.

    nsga.py                     nsga2, nsga3
    differential_evolution.py   gde3, cellde
    decomposition.py            moead, msops, dbea
    cmaes.py                    cmaes, cmaes_igel
    archive_based.py            paes, smpso, random_search

An optimiser is a generator of (problem, settings, rng, state). It first yields the state it was
given, with its own additions, and then one for every `population_size` evaluations, without end.
Its work is done by a kernel, such as `_nsga2_generation`, which is the place to start reading.
Kernels spell out their loops, since numba compiles array expressions slowly.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from numpy.typing import ArrayLike

from gpcore.engine.compiled import Floats
from gpcore.engine.rng import Rng, seeded, uniforms
from gpcore.errors import unknown
from gpcore.pareto.optimisers.archive_based import paes, random_search, smpso
from gpcore.pareto.optimisers.cmaes import cmaes, cmaes_igel
from gpcore.pareto.optimisers.decomposition import dbea, moead, msops
from gpcore.pareto.optimisers.differential_evolution import cellde, gde3
from gpcore.pareto.optimisers.nsga import nsga2, nsga3
from gpcore.pareto.optimisers.problem import Population, Problem, Settings, State
from gpcore.pareto.optimisers.selection import pareto_front
from gpcore.validation import annotations, checked

_PAPERS = (cellde, cmaes, dbea, gde3, moead, msops, nsga2, nsga3, paes, smpso)
OPTIMISERS = {each.__name__: each for each in (*_PAPERS, cmaes_igel, random_search)}


def minimise(
    function: Callable[[Floats], Any],
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    seed: int = 0,
    **settings: Any,
) -> tuple[Floats, Floats]:
    """The non-dominated points found in the box, and their objectives.

    `function` maps a row per point to a row of objectives each, in any units. `settings` are those
    of `Settings`.
    """
    for name in settings.keys() - annotations(Settings):
        raise unknown("setting", name, annotations(Settings))
    problem, chosen = Problem(function, lower, upper), Settings(**checked(Settings, settings))
    run = islice(generations(problem, chosen, seeded(seed)), chosen._last_generation() + 1)
    genes, values = answer(deque(run, maxlen=1).pop())
    return problem.points(genes), values


def generations(
    problem: Problem, settings: Settings, rng: Rng, state: State | None = None
) -> Iterator[State]:
    """The optimiser's states without end, from `state` or else from a random population."""
    if settings.optimiser not in OPTIMISERS:
        raise unknown("optimiser", settings.optimiser, OPTIMISERS)
    state = state or start(problem, settings, rng)
    return OPTIMISERS[settings.optimiser](problem, settings, rng, state)


def start(problem: Problem, settings: Settings, rng: Rng, known: Floats | None = None) -> State:
    """A first population: any `known` genes, and random ones to fill it."""
    size = settings.population_size
    genes = uniforms(rng, size * len(problem.lower)).reshape(size, -1)
    if known is not None:
        genes[: len(known)] = known[:size]
    return State(Population(genes, problem.evaluate(genes)))


def answer(state: State) -> Population:
    """The front that the optimiser would return if it stopped here."""
    return pareto_front(state.archive or state.population)
