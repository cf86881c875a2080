"""The compiled evaluator, reductions and variation, against plain NumPy and plain Python."""

import math
import os
import subprocess
import sys
from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import stats

from gpcore.engine import operators as op
from gpcore.engine import rng as random_numbers
from gpcore.engine import variation
from gpcore.engine.compiled import kernel
from gpcore.engine.correlation import correlation
from gpcore.engine.definitions import CODE, LOOP
from gpcore.engine.evaluator import evaluate, score_rows
from gpcore.engine.forest import Forest, is_operator, join, reduce_tree, tree_depth
from gpcore.engine.program import LOOPS, program
from gpcore.engine.reductions import argsort, dot, gauss_jordan, median, plain_sum
from gpcore.search.primitive_set import primitives

X0 = op.FIRST_VARIABLE
ORACLE = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: np.where(b == 0, 1.0, a / b),
    "max": np.maximum,
    "min": np.minimum,
    "abs": np.abs,
    "neg": np.negative,
    "square": np.square,
    "sqrt": lambda a: np.abs(a) ** 0.5,
    "aq": lambda a, b: a / np.sqrt(1 + b * b),
    "div_or_numerator": lambda a, b: np.where(b == 0, a, a / b),
    "clip": lambda a, b, c: np.clip(np.where(np.isnan(a), b, a), b, c),
    "exp": lambda a: np.exp(a.clip(-100, 100)),
    "log": lambda a: np.where(a == 0, 0.0, np.log(np.abs(a))),
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "asin": lambda a: np.arcsin(a.clip(-1, 1)),
    "acos": lambda a: np.arccos(a.clip(-1, 1)),
    "atan": np.arctan,
    "erf": np.vectorize(math.erf),
    "logistic": lambda a: 1 / (1 + np.exp(-a.clip(-100, 100))),
    "pow": lambda a, b: np.where((a == 0) & (b < 0), 1, np.where(b % 1 == 0, a, abs(a)) ** b),
}
EXACT = list(ORACLE)[:12]  # these must agree to the last bit
AWKWARD = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -3.0,
    1e-320,
    1e-30,
    99.0,
    -800.0,
    3e6,
    1e18,
    -1e200,
    np.inf,
    np.nan,
]


def oracle(nodes, columns):
    def leaf(node):
        return np.full(columns.shape[1], node) if isinstance(node, float) else columns[node - X0]

    with np.errstate(all="ignore"):
        return reduce_tree(
            nodes, leaf, lambda code, operands: ORACLE[op.OPERATORS[code].name](*operands)
        )


@pytest.fixture
def parts():
    return primitives(op.ARITHMETIC, 3, [0.5, -1.0])


@pytest.mark.parametrize("seed", range(12))
def test_evaluator_matches_the_oracle_on_random_populations(seed):
    rng, numbers = random_numbers.seeded(seed), np.random.default_rng(seed)
    parts = primitives(EXACT if seed % 2 else op.ARITHMETIC, 4, [0.0, 0.25, -1.0])
    trees = variation.ramped(rng, parts, 40, 6)
    relatives = variation.crossover(rng, trees, *numbers.integers(40, size=(2, 40)), 17)
    trees = join(trees, relatives, trees.take([3, 3]))
    n_rows = [1, 7, 8, 255, 385, 1500][seed // 2]
    columns = numbers.normal(size=(4, n_rows))
    columns = np.where(
        numbers.random(columns.shape) < 0.2, numbers.choice(AWKWARD, columns.shape), columns
    )
    expected = [oracle(nodes, columns) for nodes in trees.trees()]
    np.testing.assert_array_equal(evaluate(trees, columns), expected)


@pytest.mark.parametrize("operator", op.OPERATORS.values(), ids=lambda operator: operator.name)
def test_each_operator_matches_the_oracle_within_rounding(operator):
    numbers = np.random.default_rng(0)
    spread = numbers.normal(size=(3, 4000)) * 10 ** numbers.uniform(-3, 5, (3, 4000))
    columns = np.hstack([spread, np.reshape(np.meshgrid(*[AWKWARD] * 3), (3, -1))])
    nodes = [*range(X0, X0 + operator.arity), op.CODES[operator.name]]
    np.testing.assert_allclose(
        evaluate(Forest.from_postfix([nodes]), columns)[0], oracle(nodes, columns), rtol=2e-15
    )


@pytest.mark.parametrize("operator", op.OPERATORS.values(), ids=lambda operator: operator.name)
def test_each_operator_gives_the_same_bits_in_numpy_as_compiled(operator):
    columns = np.random.default_rng(1).normal(size=(operator.arity, 500)) * 3
    tree = Forest.from_postfix([[*range(X0, X0 + operator.arity), operator.code]])
    tolerance = 1e-15 if operator.name == "pow" else 0  # NumPy may have a power of its own
    with np.errstate(all="ignore"):
        expected = operator.compute(*columns)
    np.testing.assert_allclose(evaluate(tree, columns)[0], expected, rtol=tolerance)


def test_every_chain_of_arithmetic_is_fused_and_rounds_as_its_steps_would():
    columns = np.random.default_rng(0).normal(size=(4, 40))
    columns[1:, :3] = np.eye(3) * 2  # zeros, for protected division
    leaves = [[X0 + j] for j in range(4)]
    for number, links in LOOPS.items():
        if len(links) > 1:
            tree = leaves[0]
            for link, leaf in zip(links, leaves[1:], strict=False):
                tree = [*leaf, *tree, link.code] if link.swapped else [*tree, *leaf, link.code]
            forest = Forest.from_postfix([*leaves, tree])
            assert program(forest).steps[-2, LOOP] == number
            np.testing.assert_array_equal(evaluate(forest, columns)[-1], oracle(tree, columns))


def test_a_plain_sum_rounds_alike_in_every_python():
    assert plain_sum([1e16, 1.0, -1e16, 0.5]) == 0.5  # a compensated sum is 1.5


def test_a_shared_subtree_is_computed_once():
    product = [X0, X0 + 1, op.MUL]
    steps = program(Forest.from_postfix([[*product, *product, op.ADD], product])).steps[1:]
    assert list(steps[:, CODE]).count(op.MUL) == 1


def test_joined_forests_keep_their_own_constants():
    joined = join(
        Forest.from_postfix([[2.0]]),
        Forest.from_postfix([[3.0, 2.0, op.SUB]]),
        Forest.from_postfix([[2.0]]),
    )
    assert list(joined.trees()) == [[2.0], [3.0, 2.0, op.SUB], [2.0]]


@pytest.mark.parametrize("length", [1, 2, 15, 16, 17, 100, 1001])
def test_reductions_match_their_definitions(length):
    numbers = np.random.default_rng(length)
    a, b = numbers.normal(size=(2, length))
    assert dot(a, b) == pytest.approx(math.fsum(a * b), abs=1e-12)
    for values in (a, a.round(), np.where(a < 0.3, -np.inf, a), np.where(a > -0.3, np.inf, a)):
        np.testing.assert_array_equal(argsort(values), np.argsort(values, kind="stable"))
        for counts in (np.ones(length, int), numbers.integers(1, 4, length)):
            assert median(values, counts, counts.sum()) == np.median(np.repeat(values, counts))


@pytest.mark.parametrize("n_rows", [1, 15, 16, 17, 383, 537, 1024])
def test_scoring_in_the_evaluator_gives_the_bits_of_scoring_its_outputs(parts, n_rows):
    trees = variation.ramped(random_numbers.seeded(n_rows), parts, 20, 4)
    columns, scoring = np.split(np.random.default_rng(0).normal(size=(12, n_rows + 5)), [10])
    errors = (evaluate(trees, columns)[:, 5:] - scoring[0, 5:]) * scoring[1, 5:]
    scores = score_rows(program(trees), columns, 5, n_rows + 5, scoring)
    np.testing.assert_array_equal(scores, [dot(error, error) for error in errors])


def test_ramped_trees_cover_every_depth_in_both_shapes(parts):
    trees = list(variation.ramped(random_numbers.seeded(0), parts, 120, 6).trees())
    assert Counter(map(len, trees[::2])) == dict.fromkeys([3, 7, 15, 31, 63, 127], 10)
    assert all(tree_depth(tree) <= 1 + i % 6 for i, tree in enumerate(trees[1::2]))


def test_grow_picks_a_terminal_half_the_time_even_at_the_root(parts):
    sizes = variation.grow(random_numbers.seeded(0), parts, 4000, 6).sizes
    assert np.mean(sizes == 1) == pytest.approx(0.5, abs=0.03)


def test_variation_reaches_the_depth_limit_and_never_passes_it(parts):
    rng, everyone = random_numbers.seeded(1), np.arange(60)
    trees, deepest = variation.ramped(rng, parts, 60, 4), set()
    for _ in range(15):
        trees = variation.crossover(rng, trees, everyone, random_numbers.permutation(rng, 60), 7)
        trees = variation.mutate(rng, parts, trees, everyone, 6, 7)
        deepest.add(max(map(tree_depth, trees.trees())))
    assert max(deepest) == 7


@pytest.mark.parametrize(("inner_chance", "expected"), [(-1.0, 1 / 3), (0.9, 0.9)])
def test_crossover_points_are_uniform_or_favour_inner_nodes(inner_chance, expected):
    trees = Forest.from_postfix([[X0], [X0, X0 + 1, op.ADD]])
    children = variation.crossover(
        random_numbers.seeded(0), trees, np.zeros(3000, int), np.ones(3000, int), 17, inner_chance
    )
    inner = [is_operator(child[-1]) for child in children.trees()]
    assert np.mean(inner) == pytest.approx(expected, abs=0.03)


def test_bad_indices_and_depths_never_reach_a_kernel(parts):
    rng, trees = random_numbers.seeded(0), Forest.from_postfix([[X0], [X0 + 5]])
    for bad in ([2], [-1]):
        with pytest.raises(IndexError):
            variation.mutate(rng, parts, trees, bad, 3, 17)
    with pytest.raises(ValueError, match="depth"):
        variation.grow(rng, parts, 5, 70)
    with pytest.raises(ValueError, match="variables"):
        evaluate(trees, np.ones((3, 10)))
    with pytest.raises(ValueError, match="variables"):
        score_rows(program(trees), np.ones((3, 10)), 0, 10, np.ones((2, 10)))
    with pytest.raises(ValueError, match="constants"):
        evaluate(Forest.from_postfix([[2.0]])._replace(constants=np.empty(0)), np.ones((3, 10)))


@pytest.mark.parametrize("constants", [[7.0], [7.0, 1.0, 8.0]])
def test_mutation_takes_its_constants_from_its_own_primitives(constants):
    rng, parts = random_numbers.seeded(0), primitives(["add"], 1, constants)
    trees = Forest.from_postfix([[X0, 1.0, op.ADD]] * 30)
    for _ in range(20):
        trees = join(trees.take([0]), variation.mutate(rng, parts, trees, range(29), 1, 17))
    found = {node for tree in trees.trees() for node in tree if isinstance(node, float)}
    assert found == set(trees.constants) == {1.0, *constants}
    assert len(trees.constants) == len(found)


def test_gauss_jordan_solves_a_system_that_needs_pivoting():
    solve = kernel(lambda system: gauss_jordan(system))  # Python cannot call a helper
    matrix = np.random.default_rng(0).normal(size=(5, 6))
    matrix[0, 0] = 0.0
    system = matrix.copy()
    assert solve(system) > 0
    np.testing.assert_allclose(
        system[:, 5] / system.diagonal(), np.linalg.solve(matrix[:, :5], matrix[:, 5])
    )
    assert solve(np.ones((2, 3))) == 0


def test_a_kernel_means_what_its_python_does():
    def mixed(values, n):
        table, counts = np.zeros((n, 3), dtype=np.int32), np.empty(n, float)
        table[-1, 1], counts[-n] = 7, int(values[-1])
        extremes = min(values), max(1, values[0], n), max(1.5, np.nan, 0.5)
        return table.sum() + table[n - 1, -2], counts[0], extremes, sum([2 * v for v in values])

    values, compiled = np.array([4.5, -1.0, -2.75]), kernel(mixed)
    assert compiled(values, 2) == mixed(values, 2)
    with pytest.raises(MemoryError):
        compiled(values, 2**62)
    with pytest.raises(ValueError, match="negative"):
        compiled(values, -1)


def test_a_kernels_loops_take_the_steps_of_pythons():
    def visited(start, stop, step):
        digits = 0
        for i in range(start, stop, step):
            for _ in range(i):
                digits += 1
            digits *= 10
        return digits

    compiled = kernel(visited)
    for limits in product(range(-2, 6), range(-2, 6), (-3, -1, 1, 2)):
        assert compiled(*limits) == visited(*limits)


def test_a_kernel_releases_the_arrays_that_it_is_given_in_a_tuple():
    forest, first_code = Forest.from_postfix([[X0]]), kernel(lambda trees: trees.codes[:1][0])
    first_code(forest)
    before = sys.getrefcount(forest.codes)
    assert [first_code(forest) for _ in range(3)] == [X0] * 3
    after = sys.getrefcount(forest.codes)
    assert after == before


def test_correlations_match_scipys_at_any_scale():
    a, b = np.random.default_rng(0).normal(size=(2, 50)).round(1)
    for scale in (1.0, 1e-200, 1e200):
        assert correlation("pearson", a * scale, a + b) == pytest.approx(
            stats.pearsonr(a, a + b)[0]
        )
        assert correlation("spearman", a * scale, a + b) == pytest.approx(
            stats.spearmanr(a, a + b)[0]
        )
    assert correlation("pearson", np.ones(50), b) == correlation("spearman", a + np.inf, b) == 0


def test_compiling_is_announced_once_and_cached_outside_the_package(tmp_path):
    code = "from gpcore.engine import rng; rng.uniforms(rng.seeded(0), 2)"
    environment = os.environ | {"GPCORE_CACHE": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", code],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
        for _ in range(2)
    )
    assert (first.stderr.count("compiling"), second.stderr) == (1, "")
    assert list(tmp_path.rglob("*.nbc"))
