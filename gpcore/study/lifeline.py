"""Ending a worker or a notebook's kernel when the process that started it is gone."""

import os
import threading
import time
from contextlib import suppress

import psutil


def follow_parent(parent: int) -> None:
    """A parent that is killed outright cannot stop its children, so each watches for that."""

    def watch() -> None:
        # `os.getppid` would not do: on Windows it goes on naming a parent that has died.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
