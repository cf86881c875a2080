"""Joining weighted terms into the one tree that a model is."""

import numpy as np

from gpcore.engine.compiled import Codes, Floats, Ints, kernel
from gpcore.engine.forest import copy_codes
from gpcore.engine.operators import ADD, CLIP, MUL, SUB


@kernel
def assemble(
    codes: Codes, offsets: Ints, constants: Floats, weights: Floats, numbers: Floats
) -> tuple[Codes, Floats]:
    """Postfix for `clip(w0 * t0 ± w1 * t1 ... ± numbers[0], numbers[1], numbers[2])`.

    A weight of 1 and an intercept of 0 are left out.
    """
    n_terms, n_constants = len(weights), len(constants)
    tree = np.empty(len(codes) + 3 * n_terms + 5, np.int32)
    pool = np.empty(n_constants + n_terms + len(numbers))
    for i in range(n_constants):
        pool[i] = constants[i]
    end = 0
    for i in range(n_terms + len(numbers)):
        value = weights[i] if i < n_terms else numbers[i - n_terms]
        summed = 0 < i <= n_terms
        pool[n_constants + i] = abs(value) if summed else value
        if i == n_terms and summed and value == 0.0:
            continue
        weighted = i >= n_terms or pool[n_constants + i] != 1.0
        if weighted:
            tree[end], end = -1 - n_constants - i, end + 1
        if i < n_terms:
            end = copy_codes(codes, offsets[i], offsets[i + 1], tree, end)
            if weighted:
                tree[end], end = MUL, end + 1
        if summed:
            tree[end], end = SUB if value < 0.0 else ADD, end + 1
    if len(numbers) > 1:
        tree[end], end = CLIP, end + 1
    return tree[:end], pool
