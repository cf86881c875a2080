"""Ending a worker or a notebook's kernel when the process that started it is gone."""

import os
import threading
import time


def follow_parent(parent: int) -> None:
    """A parent that is killed outright cannot stop its children, so each watches for that."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def load_ipython_extension(shell: object) -> None:
    """ipykernel's own watch can miss a parent that died while the kernel was starting."""
    follow_parent(int(os.environ["JPY_PARENT_PID"]))
