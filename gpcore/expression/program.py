"""Turning a forest into one straight-line program that computes each distinct subtree once.

Relatives share most of their subtrees, so a population's program is far shorter than its trees.
"""

from typing import NamedTuple

import numpy as np

from gpcore.compiled import Codes, Floats, Ints, kernel
from gpcore.expression.forest import Forest, arity
from gpcore.expression.operators import CLIP, FIRST_VARIABLE

STORE = np.iinfo(np.int32).max


class Program(NamedTuple):
    """Each step is (code, a, b, c, result): operand slots, and the slot or output row to write."""

    steps: Codes
    n_slots: int
    constants: Floats
    n_trees: int


def program(forest: Forest) -> Program:
    steps = distinct_steps(forest.codes, forest.offsets)
    return Program(steps, assign_slots(steps), forest.constants, forest.n_trees)


@kernel
def distinct_steps(codes: Codes, offsets: Ints) -> Codes:
    """Steps whose operands are earlier steps. The last column is the last step to read each."""
    lowest, highest = 0, FIRST_VARIABLE
    for i in range(len(codes)):
        lowest, highest = min(lowest, codes[i]), max(highest, codes[i])
    buckets = 8
    while buckets <= len(codes):
        buckets *= 2
    # Step 0 stays unused, so that 0 can mean "none" in both tables.
    leaves, branches = np.zeros(highest - lowest + 1, np.uint32), np.zeros(buckets, np.uint32)
    steps = np.empty((len(codes) + len(offsets), 5), np.int32)
    stack, one = np.empty(len(codes) + 3, np.uint32), np.uint64(1)
    count = 1
    for tree in range(len(offsets) - 1):
        top = np.uint64(0)
        for i in range(np.uint64(offsets[tree]), np.uint64(offsets[tree + 1])):
            code = codes[i]
            a = b = c = np.uint32(0)
            if np.uint32(code) >= FIRST_VARIABLE:
                bucket = np.uint64(code - lowest)
                step = leaves[bucket]
                if not step:
                    leaves[bucket] = count
            else:
                top -= np.uint64(arity(code))
                a = stack[top]
                b = stack[top + one] if arity(code) > 1 else a
                c = stack[top + one + one] if code == CLIP else a
                mixed = (a * 0x9E3779B1 + b * 0x85EBCA77 + (c + code) * 0x27D4EB2F) >> 12
                bucket = np.uint64(mixed & (buckets - 1))
                step = branches[bucket]
                while step and (
                    (steps[step, 0] ^ code)
                    | (steps[step, 1] ^ a)
                    | (steps[step, 2] ^ b)
                    | (steps[step, 3] ^ c)
                ):
                    bucket = (bucket + one) & np.uint64(buckets - 1)
                    step = branches[bucket]
                if not step:
                    branches[bucket] = count
            if not step:
                steps[count, 0], steps[count, 1], steps[count, 2], steps[count, 3] = code, a, b, c
                steps[a, 4] = steps[b, 4] = steps[c, 4] = count
                step, count = np.uint32(count), count + 1
            stack[top] = step
            top += one
        steps[count, 0], steps[count, 1], steps[count, 2], steps[count, 3] = STORE, stack[0], 0, 0
        steps[stack[0], 4], steps[count, 4] = count, tree
        count += 1
    return steps[:count]


@kernel
def assign_slots(steps: Codes) -> int:
    """Rewrite `steps` to name scratch slots, reusing the last one freed. Returns how many."""
    slot_of, last_read = np.zeros(len(steps), np.int32), np.zeros(len(steps), np.int32)
    free = np.empty(len(steps) + 1, np.int32)
    n_free = n_slots = 0
    for step in range(1, len(steps)):
        # The result takes its slot first: LLVM skips its vector loop if it overlaps an operand.
        if steps[step, 0] != STORE:
            if not n_free:
                free[0], n_free, n_slots = n_slots, 1, n_slots + 1
            n_free -= 1
            last_read[step], slot_of[step] = steps[step, 4], free[n_free]
            steps[step, 4] = slot_of[step]
        for column in range(1, 4):
            operand = np.uint32(steps[step, column])
            steps[step, column] = free[n_free] = slot_of[operand]
            done = last_read[operand] == step
            n_free += done
            last_read[operand] *= not done
    return n_slots
