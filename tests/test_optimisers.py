from itertools import islice

import moocore
import numpy as np
import pytest
from scipy import stats

from gpcore import InputError
from gpcore.engine.rng import seeded
from gpcore.pareto.optimisers import (
    OPTIMISERS,
    directions,
    generations,
    minimise,
    selection,
    variation,
)
from gpcore.pareto.optimisers.cmaes import cholesky
from gpcore.pareto.optimisers.differential_evolution import _neighbourhoods
from gpcore.pareto.optimisers.problem import Problem, Rates, Settings
from gpcore.search.dominance import non_dominated

DIFFERENTIAL = ("cellde", "gde3", "moead", "msops")


def zdt1(x):
    g = 1 + 9 * x[:, 1:].mean(axis=1)
    return np.column_stack([x[:, 0], g * (1 - np.sqrt(x[:, 0] / g))])


def two_bowls(x):
    return np.column_stack([((x - 3) ** 2).sum(axis=1) - 50, ((x - 5) ** 2).sum(axis=1)])


@pytest.mark.parametrize("name", [name for name in OPTIMISERS if name != "random_search"])
def test_each_optimiser_clearly_beats_random_search_on_zdt1(name):
    n, budget, reference = 10, 3000, [1.1, 2.0]
    rates = {"crossover_rate": 0.3 if name in DIFFERENTIAL else 0.9, "mutation_rate": 1 / n}
    _, front = minimise(zdt1, np.zeros(n), np.ones(n), optimiser=name, evaluations=budget, **rates)
    samples = np.random.default_rng(0).random((10, budget, n))
    luckiest = max(moocore.hypervolume(zdt1(sample), ref=reference) for sample in samples)
    assert moocore.hypervolume(front, ref=reference) > 1.5 * luckiest


@pytest.mark.parametrize("name", OPTIMISERS)
def test_the_front_is_the_same_in_any_units(name):
    def points(scale, shift=0):
        return minimise(
            lambda x: zdt1(x) * scale + shift, [0] * 4, [1] * 4, optimiser=name, evaluations=400
        )[0]

    plain = points(1)
    assert len(plain) > 2
    for other in points([1, 1000]), points(1e-3), points([1e-6, 1.8], [0, 273.15]):
        assert other == pytest.approx(plain)


@pytest.mark.parametrize("name", ["moead", "msops", "cmaes"])
def test_neither_a_penalty_nor_a_wide_box_sets_the_scale(name):
    def penalised(x):
        return np.where(x[:, :1] < -50, 1e9 - x[:, :1], two_bowls(x))

    front = minimise(penalised, [-100] * 2, [100] * 2, optimiser=name, evaluations=2500)[1]
    best = two_bowls(np.linspace([3, 3], [5, 5], 200))
    assert moocore.hypervolume(front, ref=[-41, 9]) > 0.85 * moocore.hypervolume(best, ref=[-41, 9])


def test_random_search_is_uniform_to_the_end_and_keeps_its_best():
    seen = []

    def watched(x):
        seen.extend(x)
        return zdt1(x)

    front = minimise(watched, [0] * 3, [1] * 3, optimiser="random_search", evaluations=2000)[1]
    assert stats.kstest(np.ravel(seen[1000:]), "uniform").pvalue > 0.01
    assert np.array_equal(front.min(axis=0), zdt1(np.array(seen)).min(axis=0))


@pytest.mark.parametrize("size", [4, 7])
@pytest.mark.parametrize("name", OPTIMISERS)
def test_the_budget_and_the_box_are_kept_and_the_answer_is_true(name, size):
    seen = []

    def watched(x):
        seen.extend(x)
        return two_bowls(x)

    lower, upper = [-10, 4, 2], [10, 20, 2]
    points, values = minimise(
        watched, lower, upper, optimiser=name, population_size=size, evaluations=203
    )
    assert len(seen) == 203 // size * size
    assert (np.array(seen) >= lower).all() and (np.array(seen) <= upper).all()
    assert np.array_equal(two_bowls(points), values)
    assert moocore.is_nondominated(values).all()


def test_no_optimiser_is_another_renamed():
    fronts = [
        minimise(zdt1, [0] * 5, [1] * 5, optimiser=name, evaluations=300)[1] for name in OPTIMISERS
    ]
    assert len({front.tobytes() for front in fronts}) == len(OPTIMISERS)


@pytest.mark.parametrize("name", OPTIMISERS)
def test_a_yielded_state_is_not_changed_later(name):
    run = generations(Problem(zdt1, [0] * 5, [1] * 5), Settings(optimiser=name), seeded(0))
    state = next(islice(run, 2, None))
    with np.printoptions(threshold=10**6, precision=17):
        before = repr(state)
        next(islice(run, 2, None))
        assert repr(state) == before


def test_sorting_into_fronts_agrees_with_moocore():
    for values in np.random.default_rng(0).integers(0, 5, (30, 40, 3)).astype(float):
        ranks = moocore.pareto_rank(values)
        assert np.array_equal(selection.non_dominated_sort(values), ranks - ranks.min())
        kept = values[non_dominated(values)]
        assert sorted(kept.tolist()) == np.unique(values[ranks == ranks.min()], axis=0).tolist()


def test_crowding_and_pruning_by_hand():
    values = np.array([[0, 10], [1, 9], [1, 9], [2, 8], [6, 4], [10, 0], [11, 11]], float)
    distances = selection.crowding_distance(values, selection.non_dominated_sort(values))
    assert distances == pytest.approx([np.inf, 0.4, 0, 1.0, 1.6, np.inf, np.inf])
    assert selection.prune_by_crowding(values, 4).tolist() == [0, 3, 4, 5]


def test_variation_has_the_published_spreads():
    rng, draws = seeded(0), 40_000
    first, second = np.full(draws, 0.45), np.full(draws, 0.55)
    children = variation.sbx(rng, first, second, Rates(1.0, 0.0), 15.0)
    spread = np.abs(children[0] - children[1])[children[0] != first] / 0.1
    assert len(spread) == pytest.approx(draws / 2, rel=0.03)
    assert np.quantile(spread, [0.25, 0.75]) == pytest.approx(
        [0.5 ** (1 / 16), 2 ** (1 / 16)], abs=0.003
    )
    genes = np.full(draws, 0.5)
    variation.polynomial_mutation(rng, genes, 1.0)
    step = 1 - 0.5 ** (1 / 21)
    assert np.quantile(genes, [0.25, 0.75]) == pytest.approx([0.5 - step, 0.5 + step], abs=0.002)


def test_the_geometry_helpers():
    assert [len(directions.lattice_weights(3, limit)) for limit in (25, 28, 100)] == [21, 28, 91]
    assert np.allclose(directions.lattice_weights(3, 25).sum(axis=1), 1)
    plane, rows = np.array([[1, 1.5, 0], [0, 1.5, 2], [1, 0, 2]]), np.arange(3)
    assert directions.intercepts(plane, rows, rows, np.zeros(3), np.ones(3)) == pytest.approx(
        [2, 3, 4]
    )
    assert directions.intercepts(plane, rows * 0, rows, np.zeros(3), np.ones(3)) == pytest.approx(
        [1, 1.5, 2]
    )
    matrix = np.cov(np.random.default_rng(0).random((6, 30)))
    assert np.allclose(cholesky(matrix), np.linalg.cholesky(matrix))
    assert sorted(_neighbourhoods(25)[0, :8]) == [1, 4, 5, 6, 9, 20, 21, 24]


@pytest.mark.parametrize(
    ("function", "upper", "settings", "cause"),
    [
        (zdt1, [1, 1], {"optimiser": "nsgaii"}, "Did you mean 'nsga"),
        (zdt1, [1, 1], {"population": 9}, "population_size"),
        (zdt1, [1, 1], {"population_size": 3}, "population_size"),
        (zdt1, [1, -1], {}, "lower bound"),
        (zdt1, [1], {}, "one bound per variable"),
        (lambda x: x[:, 0], [1, 1], {}, "two or more objectives"),
        (lambda x: x * np.nan, [1, 1], {}, "NaN"),
    ],
)
def test_a_bad_problem_is_refused(function, upper, settings, cause):
    with pytest.raises(InputError, match=cause):
        minimise(function, [0, 0], upper, **settings)
