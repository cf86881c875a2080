"""Trees as flat postfix arrays, stored end to end."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpcore.engine.compiled import Codes, Floats, Ints, inlined, kernel, non_allocating
from gpcore.engine.numba_internals.vectors import copy_numbers
from gpcore.engine.operators import ARITIES, FIRST_OWN, FIRST_VARIABLE, OWN, OwnCode, operator_body
from gpcore.errors import InputError
from gpcore.pickling import stored

# Outside kernels a node is an int (an operator or a variable) or a float (a constant's value).
Node = int | float
MAX_EXPANSION = 1_000_000  # nodes that writing out operators of one's own may add to a tree


class Forest(NamedTuple):
    """Tree i is `codes[offsets[i]:offsets[i + 1]]`. The trees share one pool of constants."""

    codes: Codes
    offsets: Ints
    constants: Floats

    @classmethod
    def from_postfix(cls, trees: Iterable[Sequence[Node]]) -> "Forest":
        """The forest of these trees, each a list of nodes in postfix order."""
        codes: list[int] = []
        offsets = [0]
        pool: dict[float, int] = {}
        for tree in trees:
            for node in tree:
                is_constant = isinstance(node, float)
                codes.append(pool.setdefault(node, -1 - len(pool)) if is_constant else int(node))
            offsets.append(len(codes))
        return cls(np.array(codes, np.int32), np.array(offsets), np.array(list(pool), float))

    @property
    def n_trees(self) -> int:
        """How many trees there are."""
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Ints:
        """Each tree's number of nodes."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def mean_size(self) -> float:
        return len(self.codes) / self.n_trees

    def take(self, chosen: Sequence[int] | Ints) -> "Forest":
        """A forest of the trees with these indices, which may repeat."""
        return Forest(*_gather(self.codes, self.offsets, as_indices(chosen)), self.constants)

    def with_pool(self, pool: Floats) -> "Forest":
        """The same trees, reading their constants from `pool`, to which missing ones are added."""
        if self.constants.tobytes() == pool.tobytes():
            return Forest(self.codes, self.offsets, pool)
        values = pool.tolist()
        values += [value for value in self.constants.tolist() if value not in values]
        places = np.array([values.index(value) for value in self.constants.tolist()], np.int32)
        codes = self.codes.copy()
        codes[codes < 0] = -1 - places[-1 - codes[codes < 0]]
        return Forest(codes, self.offsets, np.array(values) if len(values) > len(pool) else pool)

    def nodes(self, index: int = 0) -> list[Node]:
        """One tree in postfix order, with each constant as its value."""
        codes = self.codes[self.offsets[index] : self.offsets[index + 1]].tolist()
        if OWN.definitions:
            codes = [OwnCode(code) if code in OWN.definitions else code for code in codes]
        return [code if code >= 0 else float(self.constants[-1 - code]) for code in codes]

    def trees(self) -> Iterator[list[Node]]:
        return map(self.nodes, range(self.n_trees))

    def __reduce__(self) -> tuple[Any, ...]:
        return _recoded, tuple(_with_own_operators(self).values())


def _with_own_operators(forest: Forest) -> dict[str, Any]:
    """Its fields, and each operator of one's own, which another process may number otherwise."""
    own = np.unique(forest.codes[(forest.codes >= FIRST_OWN) & (forest.codes < FIRST_VARIABLE)])
    return forest._asdict() | {"new": {code: OwnCode(code) for code in own.tolist()}}


def _recoded(codes: Codes, offsets: Ints, constants: Floats, new: dict[int, int]) -> Forest:
    """An unpickled forest. `new` maps its own operators' stored codes to this process's.

    Pickles call this function by name.
    """
    recoded = codes.copy()
    for then, now in new.items():
        recoded[codes == then] = now
    return Forest(recoded, offsets, constants)


stored("forest", _with_own_operators, _recoded)(Forest)


def as_indices(given: Sequence[int] | Ints) -> Ints:
    """Trees' numbers as the one type of array that the kernels are compiled for."""
    return np.ascontiguousarray(given, np.int64)


def join(*forests: Forest) -> Forest:
    """One forest of all these trees, in order.

    Parameters
    ----------
    *forests : Forest
        One or more. Each tree keeps its own constants.
    """
    pool = forests[0].constants
    codes, offsets, start = [], [forests[0].offsets[:1]], 0
    for forest in forests:
        own = forest.constants
        if own is pool or own[: len(pool)].tobytes() == pool[: len(own)].tobytes():
            codes.append(forest.codes)  # one pool starts with the other, so the longer serves both
            pool = own if len(own) > len(pool) else pool
        else:
            codes.append(np.where(forest.codes < 0, forest.codes - len(pool), forest.codes))
            pool = np.concatenate([pool, own])
        offsets.append(forest.offsets[1:] + start)
        start += len(forest.codes)
    return Forest(np.concatenate(codes), np.concatenate(offsets), pool)


def reduce_tree(nodes: Iterable[Node], leaf: Any, branch: Any) -> Any:
    """Reduce a tree from its leaves up, by `leaf(node)` and `branch(code, operands)`.

    There is no recursion, so a tree may be of any depth.
    """
    stack: list[Any] = []
    for node in nodes:
        if is_operator(node):
            first = len(stack) - int(ARITIES[int(node)])
            stack[first:] = [branch(node, stack[first:])]
        else:
            stack.append(leaf(node))
    return stack[0]


def tree_depth(nodes: Iterable[Node]) -> int:
    """The most operators between the root and a leaf."""
    return reduce_tree(nodes, lambda _: 0, lambda _, depths: 1 + max(depths))


def is_operator(node: Node) -> bool:
    return not isinstance(node, float) and node < FIRST_VARIABLE


def is_own(node: Node) -> bool:
    """Whether it is an operator of one's own."""
    return not isinstance(node, float) and FIRST_OWN <= node < FIRST_VARIABLE


def expanded(nodes: Sequence[Node]) -> list[Node]:
    """The tree with each operator of one's own replaced by its body. Its outputs are the same."""
    bodies = {node: operator_body(int(node)) for node in nodes if is_own(node)}
    if not bodies:
        return list(nodes)

    # Subtrees stay nested until the end, so one that is too large is refused before it is made.
    def leaf(node: Node) -> tuple[Any, int]:
        return node, 1

    def branch(code: int, operands: list[tuple[Any, int]]) -> tuple[Any, int]:
        parts = [*operands, leaf(code)]
        if code in bodies:
            arguments = dict(enumerate(operands, FIRST_VARIABLE))
            parts = [
                arguments[node] if isinstance(node, int) and node in arguments else leaf(node)
                for node in bodies[code]
            ]
        if (size := sum(size for _, size in parts)) > len(nodes) + MAX_EXPANSION:
            raise InputError(
                "The formula nests its own operators too deeply to be written out in built-in "
                f"ones: it would grow by more than {MAX_EXPANSION:,} nodes."
            )
        return [nested for nested, _ in parts], size

    flat, waiting = [], [reduce_tree(nodes, leaf, branch)[0]]
    while waiting:
        if isinstance(part := waiting.pop(), list):
            waiting += reversed(part)
        else:
            flat.append(part)
    return flat


@inlined
def arity(code: int) -> int:
    return ARITIES[min(np.uint32(code), np.uint32(FIRST_VARIABLE))]


@inlined
def subtree_start(codes: Codes, root: int) -> int:
    """In postfix order a subtree is the stretch of nodes from here up to its root."""
    missing = arity(codes[root])
    while missing:
        root -= 1
        missing += arity(codes[np.uint64(root)]) - 1
    return root


@inlined
def copy_codes(source: Codes, start: int, stop: int, target: Codes, at: int) -> int:
    """Copy `source[start:stop]` to `target[at:]`, and return where the copy ends."""
    copy_numbers(source, start, target, at, max(stop - start, 0))
    return at + stop - start


@non_allocating
def total_size(offsets: Ints, chosen: Ints) -> int:
    """The chosen trees' nodes. A kernel checks no bounds, so it calls this before it reads them."""
    total = 0
    for i in range(len(chosen)):
        tree = chosen[i]
        if not 0 <= tree < len(offsets) - 1:
            raise IndexError("The forest has no tree of this number.")
        total += offsets[tree + 1] - offsets[tree]
    return total


@kernel
def _gather(codes: Codes, offsets: Ints, chosen: Ints) -> tuple[Codes, Ints]:
    gathered = np.empty(total_size(offsets, chosen), np.int32)
    ends = np.zeros(len(chosen) + 1, np.int64)
    for i in range(len(chosen)):
        ends[i + 1] = copy_codes(
            codes, offsets[chosen[i]], offsets[chosen[i] + 1], gathered, ends[i]
        )
    return gathered, ends
