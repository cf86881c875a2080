"""The parts that the optimisers share: populations, dominance, variation and directions."""

from itertools import combinations, count
from math import comb

import numpy as np

from gpcore.compiled import Flags, Floats, Ints, inlined, kernel
from gpcore.expression.chance import Rng, below, normal, uniform, uniforms
from gpcore.expression.elementary import exp, log
from gpcore.expression.reductions import ascending
from gpcore.pareto.optimisers.problem import Population, Rates

MUTATION_INDEX = 20.0
DIFFERENCE_WEIGHT = 0.5


# Populations. These are loops because numba is slow to compile array expressions.


@kernel
def assign(target: Floats, source: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def put(target: Population, place: int, source: Population, member: int) -> None:
    assign(target.genes[place], source.genes[member])
    assign(target.values[place], source.values[member])


@kernel
def _blank(like: Population, size: int) -> Population:
    return Population(np.empty((size, like.genes.shape[1])), np.empty((size, like.values.shape[1])))


@kernel
def take(population: Population, members: Ints) -> Population:
    taken = _blank(population, len(members))
    for place in range(len(members)):
        put(taken, place, population, members[place])
    return taken


@kernel
def joined(first: Population, second: Population) -> Population:
    size = len(first.genes)
    both = _blank(first, size + len(second.genes))
    for i in range(len(both.genes)):
        put(both, i, first if i < size else second, i if i < size else i - size)
    return both


@kernel
def copied(population: Population) -> Population:
    return joined(population, _blank(population, 0))


@kernel
def where(flags: Flags) -> Ints:
    found, size = np.empty(len(flags), np.int64), 0
    for i in range(len(flags)):
        found[size] = i
        size += flags[i]
    return found[:size]


@kernel
def lowest(point: Floats, values: Floats) -> Floats:
    """The least of each objective, over `point` and the rows of `values`."""
    least = np.empty(len(point))
    for j in range(len(point)):
        least[j] = point[j]
        for i in range(len(values)):
            least[j] = min(least[j], values[i, j])
    return least


# Dominance


DOMINATES, DOMINATED, EQUAL, INCOMPARABLE = 1, 2, 0, 3


@kernel
def relation(first: Floats, i: int, second: Floats, k: int) -> int:
    """How row i of `first` stands to row k of `second`."""
    found = EQUAL
    for j in range(first.shape[1]):
        found |= DOMINATES * (first[i, j] < second[k, j]) | DOMINATED * (first[i, j] > second[k, j])
    return found


@kernel
def fronts(values: Floats) -> Ints:
    """Each row's front, from 0 (Deb's fast non-dominated sort)."""
    size = len(values)
    beats, beaten = np.empty((size, size), np.bool_), np.empty(size, np.int64)
    ranks, queue, queued = np.empty(size, np.int64), np.empty(size, np.int64), 0
    for i in range(size):
        ranks[i] = beaten[i] = 0
        for k in range(size):
            beats[k, i] = relation(values, k, values, i) == DOMINATES
            beaten[i] += beats[k, i]
        if not beaten[i]:
            queue[queued], queued = i, queued + 1
    for place in range(size):
        i = queue[place]
        for k in range(size):
            beaten[k] -= beats[i, k]
            if beats[i, k] and not beaten[k]:
                ranks[k], queue[queued], queued = ranks[i] + 1, k, queued + 1
    return ranks


@kernel
def non_dominated(values: Floats) -> Ints:
    """The rows that nothing dominates, with only the first of any that are equal."""
    kept = np.empty(len(values), np.bool_)
    for i in range(len(values)):
        kept[i] = True
        for k in range(len(values)):
            found = relation(values, k, values, i)
            if found == DOMINATES or (found == EQUAL and k < i):
                kept[i] = False
                break
    return where(kept)


@kernel
def crowding(values: Floats, ranks: Ints) -> Floats:
    """Each row's crowding distance in its front. A repeat has none, nor has a row ranked -1."""
    size = len(values)
    distances, keys, counted = np.empty(size), np.empty(size), np.empty(size, np.bool_)
    line, n_fronts = np.empty(size, np.int64), 0
    for i in range(size):
        distances[i], counted[i], n_fronts = 0.0, ranks[i] >= 0, max(n_fronts, ranks[i] + 1)
        for k in range(i):
            if counted[k] and ranks[k] == ranks[i] and relation(values, i, values, k) == EQUAL:
                counted[i] = False
    for j in range(values.shape[1]):
        for i in range(size):
            keys[i] = values[i, j]
        order = ascending(keys)
        for front in range(n_fronts):
            length = 0
            for i in order:
                line[length] = i
                length += counted[i] and ranks[i] == front
            for place in range(length):
                if place == 0 or place == length - 1:
                    distances[line[place]] = np.inf
                elif keys[line[length - 1]] > keys[line[0]]:
                    span = keys[line[length - 1]] - keys[line[0]]
                    distances[line[place]] += (keys[line[place + 1]] - keys[line[place - 1]]) / span
    return distances


@kernel
def standing(values: Floats) -> Floats:
    """A key per row that is lower for an earlier front and, within a front, for more room."""
    ranks = fronts(values)
    keys = crowding(values, ranks)
    for i in range(len(keys)):
        keys[i] = ranks[i] + 1.0 / (2.0 + keys[i])
    return keys


@kernel
def pruned(values: Floats, size: int) -> Ints:
    """`size` rows: the last front loses its most crowded row, again and again."""
    ranks, kept = fronts(values), np.empty(len(values), np.bool_)
    for _ in range(len(values) - size):
        worst, distances = 0, crowding(values, ranks)
        for i in range(len(values)):
            if (ranks[i], -distances[i]) >= (ranks[worst], -distances[worst]):
                worst = i
        ranks[worst] = -1
    for i in range(len(values)):
        kept[i] = ranks[i] >= 0
    return where(kept)


@kernel
def offered(archive: Population, child: Population) -> tuple[Population, bool]:
    """The non-dominated archive after one child, and whether it got in. If so, it comes last."""
    kept = np.empty(len(archive.values), np.bool_)
    for i in range(len(kept)):
        found = relation(child.values, 0, archive.values, i)
        if found == DOMINATED or found == EQUAL:  # noqa: SIM109
            return archive, False
        kept[i] = found == INCOMPARABLE
    return joined(take(archive, where(kept)), child), True


@kernel
def without(population: Population, member: int) -> Population:
    kept = np.empty(len(population.genes), np.bool_)
    for i in range(len(kept)):
        kept[i] = i != member
    return take(population, where(kept))


# Variation


@inlined
def clipped(gene: float) -> float:
    return min(max(gene, 0.0), 1.0)


@kernel
def _power(base: float, exponent: float) -> float:
    return exp(exponent * log(base)) if base > 0.0 else 0.0


@kernel
def sbx(rng: Rng, first: Floats, second: Floats, rates: Rates, index: float) -> Floats:
    """Two children, by simulated binary crossover and then polynomial mutation."""
    children, crossing = np.empty((2, len(first))), uniform(rng) < rates.crossover
    for j in range(len(first)):
        children[0, j], children[1, j] = first[j], second[j]
        low, high = min(first[j], second[j]), max(first[j], second[j])
        if crossing and uniform(rng) < 0.5 and high - low > 1e-14:
            draw = uniform(rng)
            flip = below(rng, 2)
            for side in range(2):
                room = 1.0 + 2.0 * (1.0 - high if side else low) / (high - low)
                mass = draw * (2.0 - _power(room, -index - 1.0))
                spread = _power(mass if mass <= 1.0 else 1.0 / (2.0 - mass), 1.0 / (index + 1.0))
                gene = 0.5 * (low + high) + (side - 0.5) * spread * (high - low)
                children[side ^ flip, j] = clipped(gene)
    for side in range(2):
        mutate(rng, children[side], rates.mutation)
    return children


@kernel
def mutate(rng: Rng, genes: Floats, rate: float) -> None:
    """Polynomial mutation, in place."""
    for j in range(len(genes)):
        if uniform(rng) < rate:
            draw = 2.0 * uniform(rng)
            sign, mass, far = (-1.0, draw, 1 - genes[j]) if draw < 1 else (1.0, 2 - draw, genes[j])
            mass += (1.0 - mass) * _power(far, MUTATION_INDEX + 1.0)
            genes[j] = clipped(genes[j] + sign * (1.0 - _power(mass, 1.0 / (MUTATION_INDEX + 1.0))))


@kernel
def differential(
    rng: Rng, genes: Floats, target: int, base: int, plus: int, minus: int, rate: float
) -> Floats:
    """Differential evolution's trial, as one row: some of the target's genes become base + step."""
    trial, forced = np.empty((1, genes.shape[1])), below(rng, genes.shape[1])
    for j in range(genes.shape[1]):
        moved = clipped(genes[base, j] + DIFFERENCE_WEIGHT * (genes[plus, j] - genes[minus, j]))
        trial[0, j] = moved if uniform(rng) < rate or j == forced else genes[target, j]
    return trial


@kernel
def mates(rng: Rng, pool: Ints, member: int, count: int) -> Ints:
    """`count` different members of the pool, none of which is `member`."""
    chosen, size = np.empty(count, np.int64), 0
    while size < count:
        chosen[size] = pool[below(rng, len(pool))]
        fresh = chosen[size] != member
        for i in range(size):
            fresh &= chosen[i] != chosen[size]
        size += fresh
    return chosen


@kernel
def duel(rng: Rng, values: Floats, room: Floats, first: int, second: int) -> int:
    """A binary tournament: dominance, then the larger crowding distance, then chance."""
    found = relation(values, first, values, second)
    if found == DOMINATES or found == DOMINATED:  # noqa: SIM109
        return first if found == DOMINATES else second
    if room[first] != room[second]:
        return first if room[first] > room[second] else second
    return first if uniform(rng) < 0.5 else second


@kernel
def cholesky(matrix: Floats) -> Floats:
    """The lower triangular root of a covariance matrix, whose lower triangle is read."""
    root = np.zeros(matrix.shape)
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            # The floor keeps a matrix that has collapsed along some direction usable.
            floor = 1e-12 * matrix[i, i] + 1e-200
            root[i, j] = rest / root[j, j] if j < i else np.sqrt(max(rest, floor))
    return root


@kernel
def gaussian(rng: Rng, mean: Floats, sigma: float, root: Floats, sample: Floats) -> None:
    """Fill `sample` from the normal distribution with this covariance root, clipped to the cube."""
    noise = np.empty(len(mean))
    for i in range(len(mean)):
        noise[i], step = normal(rng), 0.0
        for k in range(i + 1):
            step += root[i, k] * noise[k]
        sample[i] = clipped(mean[i] + sigma * step)


# Directions in objective space


def lattice(n_objectives: int, limit: int) -> Floats:
    """The finest lattice of weights that sum to 1 with at most `limit` points (Das and Dennis)."""
    bars = n_objectives - 1
    parts = next(h for h in count(1) if comb(h + 1 + bars, bars) > limit)
    cuts = np.array([(-1, *cut, parts + bars) for cut in combinations(range(parts + bars), bars)])
    return (np.diff(cuts)[:limit] - 1) / parts


def spread(rng: Rng, n_objectives: int, size: int) -> Floats:
    """`size` weights: the axes, then again and again the random one farthest from those chosen."""
    drawn = uniforms(rng, 50 * size * n_objectives).reshape(n_objectives, -1)
    candidates = np.vstack([np.eye(n_objectives), (drawn / sum(drawn)).T])
    chosen, gaps = list(range(min(n_objectives, size))), np.full(len(candidates), np.inf)
    for place in range(size):
        if place == len(chosen):
            chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, squared_distances(candidates, candidates[chosen[place]]))
    return candidates[chosen]


@kernel
def squared_distances(points: Floats, point: Floats) -> Floats:
    squares = np.zeros(len(points))
    for i in range(len(points)):
        for j in range(len(point)):
            squares[i] += (points[i, j] - point[j]) * (points[i, j] - point[j])
    return squares


@kernel
def chebyshev(values: Floats, i: int, ideal: Floats, weights: Floats) -> float:
    """Row i's largest weighted distance from the ideal point in any objective."""
    largest = 0.0
    for j in range(len(ideal)):
        largest = max(largest, max(weights[j], 1e-4) * abs(values[i, j] - ideal[j]))
    return largest


@kernel
def intercepts(values: Floats, extremes: Ints, among: Ints, ideal: Floats) -> Floats:
    """How far from the ideal point the plane through the rows `extremes` cuts each axis.

    Where there is no such plane, the worst values of the rows `among` stand in.
    """
    size = len(ideal)
    system, cuts, sound = np.empty((size, size + 1)), np.empty(size), True
    for i in range(size):
        for j in range(size + 1):
            system[i, j] = values[extremes[i], j] - ideal[j] if j < size else 1.0
    for j in range(size):  # Gauss-Jordan elimination with partial pivoting
        for i in range(j + 1, size):
            if abs(system[i, j]) > abs(system[j, j]):
                for k in range(size + 1):
                    system[i, k], system[j, k] = system[j, k], system[i, k]
        sound &= abs(system[j, j]) > 1e-10
        for i in range(size):
            factor = system[i, j] / system[j, j] if i != j else 0.0
            for k in range(size + 1):
                system[i, k] -= factor * system[j, k]
    for j in range(size):
        cuts[j] = system[j, j] / system[j, size]
        sound &= 0.001 <= cuts[j] < np.inf
    for j in range(0 if sound else size):
        cuts[j] = 1e-10
        for i in among:
            cuts[j] = max(cuts[j], values[i, j] - ideal[j])
    return cuts


@kernel
def offsets(
    values: Floats, i: int, ideal: Floats, scale: Floats, directions: Floats, k: int
) -> tuple[float, float]:
    """Row i, once normalised: its squared distance from direction k, and its length along it."""
    along = length = away = 0.0
    for j in range(len(ideal)):
        along += (values[i, j] - ideal[j]) / scale[j] * directions[k, j]
        length += directions[k, j] * directions[k, j]
    for j in range(len(ideal)):
        gap = (values[i, j] - ideal[j]) / scale[j] - along / length * directions[k, j]
        away += gap * gap
    return away, along / np.sqrt(length)
