"""Duplicate elimination, in the same way for every optimiser.

Most genes are not expressed, so many offspring spell a formula that was tried before. The
optimisers were made for problems in which that never happens, and keep every copy of a
non-dominated point. So three things happen between an optimiser and the objectives:

1. Before evaluation, an offspring that repeats a formula is mutated until it is new.
2. After it, a new formula with the objectives of an old one, such as b + a after a + b, ranks last.
3. A formula that the optimiser drops cannot come back, so an archive keeps the front of all.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcore.engine.compiled import Codes, Floats, Ints, kernel, non_allocating
from gpcore.engine.numba_internals.calls import as_method
from gpcore.engine.operators import FIRST_OWN, FIRST_VARIABLE
from gpcore.engine.reductions import flatnonzero
from gpcore.engine.rng import Rng, mix_bits, randint, uniform
from gpcore.pareto.genome import CONSTANT_LIMIT, UNEXPRESSED, Genome, constant, decode, express
from gpcore.pareto.objectives import INFEASIBLE, Evaluation, is_rounding_error, objectives
from gpcore.pareto.optimisers.problem import Population
from gpcore.pareto.optimisers.selection import joined, pareto_front, put, take
from gpcore.search.dominance import DOMINATED, EQUAL, compare_dominance

Hashes = NDArray[np.uint32]

# A new hash overwrites the one in its slot. So memory is bounded, and a long run slowly forgets.
SLOTS = 2**16
MAX_MUTATIONS = 20  # tight limits may leave no new formula to find


class TabuList(NamedTuple):
    """What a run has tried. Evaluation changes its arrays in place."""

    evaluation: Evaluation
    rng: Rng
    seen: Hashes  # of formulas and of objectives. It is empty if duplicates are to be kept
    offspring: Population  # those that were evaluated since the archive was last updated
    n_offspring: Ints  # how many there are, in an array so that a kernel can change it


def tabu_list(evaluation: Evaluation, rng: Rng, seen: Hashes, population_size: int) -> TabuList:
    genes = np.empty((population_size, evaluation.genome.n_genes))
    offspring = Population(genes, np.empty((population_size, len(evaluation.units))))
    return TabuList(evaluation, rng, seen, offspring, np.zeros(1, np.int64))


@kernel
def distinct_objectives(tabu: TabuList, genes: Floats) -> Floats:
    """`objectives`, with steps 1 and 2 around it."""
    mutate_repeats(tabu, genes)
    values = objectives(tabu.evaluation, genes)
    record(tabu, genes, values)
    return values


# In an optimiser's kernel a tabu list stands for the problem, and this is its `problem.evaluate`.
as_method("evaluate", distinct_objectives)


@kernel
def mutate_repeats(tabu: TabuList, genes: Floats) -> None:
    """Step 1, in place. It reads no data, so it does not count as an evaluation."""
    if len(tabu.seen) == 0:
        return
    genome = tabu.evaluation.genome
    symbols = np.empty(len(genome.postfix), np.int32)
    for i in range(len(genes)):
        _mutate_until_new(genome, tabu.rng, tabu.seen, genes[i], symbols)


@non_allocating
def _mutate_until_new(
    genome: Genome, rng: Rng, seen: Hashes, genes: Floats, symbols: Codes
) -> None:
    """Redraw one expressed gene at a time. `symbols` is working space."""
    for _ in range(MAX_MUTATIONS):
        express(genome, genes, symbols)
        if _add_if_new(seen, _formula_hash(genome, genes, symbols)):
            return
        place = randint(rng, len(symbols))
        while symbols[place] == UNEXPRESSED:
            place = randint(rng, len(symbols))
        genes[place] = uniform(rng)


@kernel
def record(tabu: TabuList, genes: Floats, values: Floats) -> None:
    """Note these offspring for the archive, and then do step 2 to `values`, in place."""
    if len(tabu.seen) == 0:
        return
    for i in range(len(genes)):
        put(tabu.offspring, tabu.n_offspring[0], Population(genes, values), i)
        tabu.n_offspring[0] += 1
        key = np.uint64(0)  # a hash of the objectives
        for j in range(values.shape[1]):
            key = mix_bits(key + np.float64(values[i, j]).view(np.uint64))
        if values[i, 0] < INFEASIBLE and not _add_if_new(tabu.seen, key):
            for j in range(values.shape[1]):
                values[i, j] = INFEASIBLE


def updated_archive(archive: Population, tabu: TabuList) -> Population:
    """Step 3: the front of the archive and of the offspring since the last update.

    A formula whose outputs are rounding error is kept out. In most generations no offspring gets
    in, and the archive itself is returned.
    """
    count, tabu.n_offspring[0] = tabu.n_offspring[0], 0
    genes, values = tabu.offspring
    candidates = _not_weakly_dominated(values[:count], archive.values)
    given = tabu.evaluation
    entrants = [
        i for i in candidates if not is_rounding_error(given, *decode(given.genome, genes[i]))
    ]
    if not entrants:
        return archive
    return pareto_front(joined(archive, take(tabu.offspring, np.array(entrants))))


@kernel
def _not_weakly_dominated(values: Floats, front: Floats) -> Ints:
    """The rows of `values` that no row of `front` dominates or equals."""
    kept = np.empty(len(values), np.bool_)
    for i in range(len(values)):
        kept[i] = True
        for k in range(len(front)):
            found = compare_dominance(values, i, front, k)
            if found == DOMINATED or found == EQUAL:  # noqa: SIM109
                kept[i] = False
                break
    return flatnonzero(kept)


@non_allocating
def _formula_hash(genome: Genome, genes: Floats, symbols: Codes) -> np.uint64:
    """A hash of the expressed symbols. A constant counts by its value, whichever gene holds it."""
    shape = constants = np.uint64(0)
    for symbol in symbols:
        if symbol != UNEXPRESSED:
            shape = mix_bits(shape + np.uint64(_portable_code(genome, max(symbol, -1)) + 2))
            if symbol < 0:
                thousandths = 1000.0 * (constant(genome, genes, -1 - symbol) + 2 * CONSTANT_LIMIT)
                constants = mix_bits(constants + np.uint64(thousandths))
    return shape ^ constants


@non_allocating
def _portable_code(genome: Genome, symbol: int) -> int:
    """User-defined operators count by their place in the settings: their codes can vary."""
    if FIRST_OWN <= symbol < FIRST_VARIABLE:
        for place in range(len(genome.operators)):
            if genome.operators[place] == symbol:
                return FIRST_OWN + place
    return symbol


@non_allocating
def _add_if_new(seen: Hashes, key: np.uint64) -> bool:
    """Put `key` in the table, and return whether it was absent."""
    slot, rest = key % np.uint64(SLOTS), np.uint32(key >> np.uint64(32))
    was, seen[slot] = seen[slot], rest
    return was != rest
