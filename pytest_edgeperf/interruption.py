"""Has SIGTERM, with which CI ends a job, do what Ctrl-C does."""

import signal
import threading
from collections.abc import Callable


def interrupt_on_sigterm() -> Callable[[], None]:
    """Make SIGTERM raise KeyboardInterrupt, and return what undoes that.

    A handler that somebody else has set is left alone.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        return lambda: None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return _restore_default


def _restore_default() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
