"""Ctrl-C during compiled code."""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from gpcore.engine.numba_internals.calls import is_returning_from_kernel


@contextmanager
def interruptible() -> Iterator[Callable[[], None]]:
    """Make Ctrl-C arrive as a KeyboardInterrupt. Call what this yields between steps of work.

    The first Python code after a kernel is usually numba's, where no exception may be raised, so
    the signal is sent again. Elsewhere numba can swallow one, which the check makes up for.
    """
    usual = signal.getsignal(signal.SIGINT)
    asked = is_answered = is_sent_again = False
    sending = threading.Lock()

    def check() -> None:
        nonlocal is_answered
        if asked:
            is_answered = True
            raise KeyboardInterrupt

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal asked, is_sent_again
        is_echo, is_sent_again = is_sent_again, False
        if is_echo and is_answered:  # one Ctrl-C must not also stop the tidying up after it
            return
        asked = True
        if not is_returning_from_kernel(frame):
            raise KeyboardInterrupt
        _thread.start_new_thread(send_again, ())

    def send_again() -> None:
        nonlocal is_sent_again
        with sending:
            if not is_answered:
                is_sent_again = True
                _thread.interrupt_main()

    ours = threading.current_thread() is threading.main_thread()
    ours &= usual is signal.default_int_handler
    if ours:
        signal.signal(signal.SIGINT, handle)
    try:
        yield check
    finally:
        is_answered = True
        if ours:
            with sending:  # or a signal that is on its way would reach the usual handler
                signal.signal(signal.SIGINT, usual)
