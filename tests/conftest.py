import signal

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def smooth():
    """A small table with a learnable target."""
    X = np.random.default_rng(0).uniform(1, 3, (60, 3))
    return X, X[:, 0] * X[:, 1] + 0.5 * X[:, 2] + np.sin(5 * X[:, 0])
