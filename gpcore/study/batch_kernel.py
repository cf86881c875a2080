"""An IPython extension that sets up the kernel of a notebook which runs in batch."""

import gc
import os
import sys
from typing import Any

from gpcore.study.lifeline import follow_parent

_NEW_OBJECTS = 100_000  # between two searches for garbage. Python's own figure is 700 to 2,000


def load_ipython_extension(shell: Any) -> None:
    # ipykernel's own watch can miss a parent that died while the kernel was starting. On Windows
    # it cannot: there the variable holds a handle to the parent, on which it waits.
    if sys.platform != "win32":
        follow_parent(int(os.environ["JPY_PARENT_PID"]))
    gc.set_threshold(_NEW_OBJECTS)
    shell.events.register("post_run_cell", _set_survivors_aside)


def _set_survivors_aside(_: object) -> None:
    """Libraries and stored runs last as long as the kernel, so searching them again is wasted."""
    gc.collect()
    gc.freeze()
