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

    Python handles a signal only once a kernel has ended. That is usually inside numba's own code,
    where no exception may be raised, so another thread sends the signal again a moment later.
    Elsewhere numba can swallow the exception, so the check raises it anew.
    """
    usual = signal.getsignal(signal.SIGINT)
    was_pressed = is_over = is_in_flight = False
    sending = threading.Lock()

    def check() -> None:
        nonlocal is_over
        if was_pressed:
            is_over = True
            raise KeyboardInterrupt

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal was_pressed, is_in_flight
        is_resent, is_in_flight = is_in_flight, False
        if is_resent and is_over:  # one Ctrl-C must not also stop the tidying up after it
            return
        was_pressed = True
        if not is_returning_from_kernel(frame):
            raise KeyboardInterrupt
        _thread.start_new_thread(send_again, ())

    def send_again() -> None:
        nonlocal is_in_flight
        with sending:
            if not is_over:
                is_in_flight = True
                _thread.interrupt_main()

    # Only the main thread may set a handler, and one that the user has set must stay.
    is_main = threading.current_thread() is threading.main_thread()
    if takes_over := is_main and usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, handle)
    try:
        yield check
    finally:
        is_over = True
        if takes_over:
            with sending:  # or a signal that is on its way would reach the usual handler
                signal.signal(signal.SIGINT, usual)
