"""Compiling a forest into one straight-line program, which computes each distinct subtree once.

Relatives share most of their subtrees, so a population's program is far shorter than its trees.
The two passes are a compiler's: common subexpression elimination, then register allocation.
A third inlines the operators of one's own, if there are any.
"""

from typing import NamedTuple

import numpy as np

from gpcore.engine.compiled import Codes, Floats, Ints, helper, inlined, kernel
from gpcore.engine.forest import Forest, arity
from gpcore.engine.operators import FIRST_VARIABLE, OWN
from gpcore.engine.registry import BODY_RESULT, FIRST_OWN, FIRST_SPARE, LITERAL, N_SPARE, N_STEPS

# A step is a row of five numbers: its node's code, three operands, and where its result goes.
CODE, A, B, C, RESULT = range(5)
STORE = np.iinfo(np.int32).max  # the code of a step that hands operand A over as a tree's output
_LAST_READER = RESULT  # what that column holds until the registers are allocated


class Program(NamedTuple):
    """Operands and results are registers. The result of a `STORE` is the tree's number."""

    steps: Codes
    n_registers: int
    constants: Floats
    n_trees: int
    n_variables: int  # that the data must have


def program(forest: Forest) -> Program:
    compiled = compile_trees(forest.codes, forest.offsets, OWN.bodies)
    steps, n_registers, n_variables, n_constants = compiled
    if n_constants > len(forest.constants):  # a kernel checks no bounds
        raise ValueError(f"The trees read more constants than the {len(forest.constants)} given.")
    return Program(steps, n_registers, forest.constants, forest.n_trees, n_variables)


@kernel
def compile_trees(codes: Codes, offsets: Ints, bodies: Codes) -> tuple[Codes, int, int, int]:
    """The steps, and how many registers, variables and constants they need.

    `bodies` is `OWN.bodies`. A kernel would keep a global as it was when it was compiled.
    """
    lowest, highest, has_own = 0, FIRST_VARIABLE - 1, False
    for i in range(len(codes)):
        lowest, highest = min(lowest, codes[i]), max(highest, codes[i])
        has_own |= _is_own(codes[i])
    steps = _eliminate_common_subtrees(codes, offsets, lowest, highest)
    n_registers = _allocate_registers(steps)
    if has_own:
        steps, n_registers = _inline_bodies(steps, n_registers, bodies)
    return steps, n_registers, highest + 1 - FIRST_VARIABLE, -lowest


@inlined
def _is_own(code: int) -> bool:
    return (code >= FIRST_OWN) & (code < FIRST_VARIABLE)


@inlined
def _eliminate_common_subtrees(codes: Codes, offsets: Ints, lowest: int, highest: int) -> Codes:
    """A step for each distinct subtree, whose operands are the numbers of earlier steps.

    This is value numbering. Two subtrees are equal if they have the same operator and their
    operands are the same steps, so one look into a hash table finds an earlier twin.
    """
    n_buckets = 8
    while n_buckets <= len(codes):
        n_buckets *= 2
    # Step 0 stays unused, so that 0 can mean "not seen yet" in both tables.
    step_of_leaf = np.zeros(highest - lowest + 1, np.uint32)
    hash_table = np.zeros(n_buckets, np.uint32)
    steps, n_steps = np.empty((len(codes) + len(offsets), 5), np.int32), 1
    stack, one = np.empty(len(codes) + 3, np.uint32), np.uint64(1)
    for tree in range(len(offsets) - 1):
        top = np.uint64(0)
        for i in range(np.uint64(offsets[tree]), np.uint64(offsets[tree + 1])):
            code = codes[i]
            a = b = c = np.uint32(0)
            if np.uint32(code) >= FIRST_VARIABLE:  # a variable, or a constant's negative code
                bucket = np.uint64(code - lowest)
                step = step_of_leaf[bucket]
                if not step:
                    step_of_leaf[bucket] = n_steps
            else:
                top -= np.uint64(arity(code))
                a = stack[top]
                b = stack[top + one] if arity(code) > 1 else a
                c = stack[top + one + one] if arity(code) > 2 else a
                hashed = (a * 0x9E3779B1 + b * 0x85EBCA77 + (c + code) * 0x27D4EB2F) >> 12
                bucket = np.uint64(hashed & (n_buckets - 1))
                step = hash_table[bucket]
                while step and (  # the bucket holds another subtree, so try the next
                    (steps[step, CODE] ^ code)
                    | (steps[step, A] ^ a)
                    | (steps[step, B] ^ b)
                    | (steps[step, C] ^ c)
                ):
                    bucket = (bucket + one) & np.uint64(n_buckets - 1)
                    step = hash_table[bucket]
                if not step:
                    hash_table[bucket] = n_steps
            if not step:
                step, n_steps = np.uint32(n_steps), n_steps + 1
                steps[step, CODE], steps[step, A], steps[step, B], steps[step, C] = code, a, b, c
                steps[a, _LAST_READER] = steps[b, _LAST_READER] = steps[c, _LAST_READER] = step
            stack[top] = step
            top += one
        root, store = stack[0], n_steps
        steps[store, CODE], steps[store, A], steps[store, B], steps[store, C] = STORE, root, 0, 0
        steps[root, _LAST_READER], steps[store, RESULT] = store, tree
        n_steps += 1
    return steps[:n_steps]


@inlined
def _allocate_registers(steps: Codes) -> int:
    """Rewrite the steps to name registers, and return how many they use.

    A register is free again after its last reader. The one freed last is reused first, since it
    is still in the cache.
    """
    register_of, last_reader = np.zeros(len(steps), np.int32), np.zeros(len(steps), np.int32)
    free = np.empty(len(steps) + 1, np.int32)
    n_free = n_registers = 0
    for step in range(1, len(steps)):
        # The result takes its register first: LLVM skips its vector loop if it overlaps an operand.
        if steps[step, CODE] != STORE:
            if not n_free:
                free[0], n_free, n_registers = n_registers, 1, n_registers + 1
            n_free -= 1
            last_reader[step], register_of[step] = steps[step, _LAST_READER], free[n_free]
            steps[step, RESULT] = register_of[step]
        for column in range(A, C + 1):
            # Written without branches, which the processor could not predict here.
            operand = np.uint32(steps[step, column])
            steps[step, column] = free[n_free] = register_of[operand]
            is_last_read = last_reader[operand] == step
            n_free += is_last_read
            last_reader[operand] *= not is_last_read  # an operand that is read twice is freed once
    return n_registers


@helper
def _inline_bodies(steps: Codes, n_registers: int, bodies: Codes) -> tuple[Codes, int]:
    """The steps with each operator of one's own replaced by its body's, and their registers.

    One body ends before the next begins, so all share the same spare registers.
    """
    n_steps, n_spare = len(steps), 0
    for step in range(1, len(steps)):
        if _is_own(steps[step, CODE]):
            own = steps[step, CODE] - FIRST_OWN
            if not bodies[own, 0, N_STEPS]:
                raise ValueError("A tree holds a code that no operator has.")
            n_steps += bodies[own, 0, N_STEPS] - 1
            n_spare = max(n_spare, bodies[own, 0, N_SPARE])
    longer, end = np.empty((n_steps, 5), np.int32), 1
    for step in range(1, len(steps)):
        if not _is_own(steps[step, CODE]):
            for column in range(5):
                longer[end, column] = steps[step, column]
            end += 1
            continue
        own = steps[step, CODE] - FIRST_OWN
        for row in range(1, 1 + bodies[own, 0, N_STEPS]):
            longer[end, CODE] = bodies[own, row, CODE]
            for column in range(A, RESULT + 1):
                named = bodies[own, row, column]
                if longer[end, CODE] == LITERAL and column != RESULT:
                    longer[end, column] = named
                elif named >= FIRST_SPARE:
                    longer[end, column] = n_registers + named - FIRST_SPARE
                else:
                    longer[end, column] = steps[step, RESULT if named == BODY_RESULT else A + named]
            end += 1
    return longer, n_registers + n_spare
