"""Random search, the control: every point is drawn afresh, and an archive keeps the best."""

from collections.abc import Iterator

from gpcore.engine.compiled import kernel
from gpcore.engine.rng import Rng, uniforms
from gpcore.pareto.optimisers.common.populations import joined, take
from gpcore.pareto.optimisers.common.ranking import prune_by_crowding
from gpcore.pareto.optimisers.problem import Population, Problem, Settings, State
from gpcore.search.dominance import non_dominated


def random_search(problem: Problem, settings: Settings, rng: Rng, state: State) -> Iterator[State]:
    samples, archive, _ = state
    archive = archive or take(samples, non_dominated(samples.values))
    while True:
        yield State(samples, archive)
        genes = uniforms(rng, samples.genes.size).reshape(samples.genes.shape)
        samples = Population(genes, problem.evaluate(genes))
        archive = _archived(archive, samples)


@kernel
def _archived(archive: Population, samples: Population) -> Population:
    merged = joined(archive, samples)
    front = take(merged, non_dominated(merged.values))
    return take(front, prune_by_crowding(front.values, len(samples.genes)))
