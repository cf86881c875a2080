"""Small linear systems. LAPACK would be quicker, but its last digits follow the processor."""

import numpy as np

from gpcore.engine.compiled import Floats, non_allocating


@non_allocating
def gauss_jordan(system: Floats) -> float:
    """Reduce the augmented matrix [A | b] to diagonal form, in place, with partial pivoting.

    Afterwards x[j] is `system[j, -1] / system[j, j]`. Returns the smallest pivot's size, which is
    near 0 if A is singular.
    """
    size, smallest = len(system), np.inf
    for j in range(size):
        for i in range(j + 1, size):
            if abs(system[i, j]) > abs(system[j, j]):
                for k in range(size + 1):
                    system[i, k], system[j, k] = system[j, k], system[i, k]
        smallest = min(smallest, abs(system[j, j]))
        for i in range(size):
            if i != j:
                factor = system[i, j] / system[j, j]
                for k in range(size + 1):
                    system[i, k] -= factor * system[j, k]
    return smallest
