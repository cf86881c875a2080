"""Starting a command and stopping it, as someone at a terminal would."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import psutil


def wait_until(condition, patience=240):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def start(command, **options):
    return subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True, **options)


def descendants(command):
    return psutil.Process(command.pid).children(recursive=True)


def stopped(command, stop):
    """The processes that the command had started, once they have all ended with it.

    Ctrl-C goes to the whole process group, and a kill to the command alone.
    """
    children = descendants(command)
    (os.killpg if stop == signal.SIGINT else os.kill)(command.pid, stop)
    try:
        assert command.wait(timeout=120) != 0
        wait_until(lambda: not any(map(_alive, children)), patience=60)
    finally:
        command.kill()
        for process in filter(_alive, children):
            process.kill()
    return children


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
