"""Migrations that run as a pickle of the first release is opened."""

import numpy as np

from gpcore.engine import forest
from gpcore.engine.compiled import Codes, Floats, Ints
from gpcore.engine.operators import FIRST_VARIABLE

_RELEASED_FIRST_VARIABLE = 18  # variables came straight after the 18 operators


class Forest:
    """Unpickling the old class calls this, which gives a forest in today's codes."""

    def __new__(cls, codes: Codes, offsets: Ints, constants: Floats) -> forest.Forest:  # type: ignore[misc]
        shift = np.int32(FIRST_VARIABLE - _RELEASED_FIRST_VARIABLE)
        recoded = np.where(codes >= _RELEASED_FIRST_VARIABLE, codes + shift, codes)
        return forest.Forest(recoded, offsets, constants)
