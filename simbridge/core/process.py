"""Process-wide runtime settings, and handling of SIGINT and SIGTERM."""

import atexit
import contextlib
import gc
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator

# `docker stop` sends SIGTERM. Windows cannot catch SIGTERM, so Ctrl-Break is used there.
TERMINATION_SIGNAL = getattr(signal, "SIGBREAK", signal.SIGTERM)
_INTERRUPT_SIGNALS = (signal.SIGINT, TERMINATION_SIGNAL)


def configure_process() -> None:
    """Tune the allocator and the garbage collector. Call this before polars is imported.

    Only the command line and worker processes call it; a program that imports simbridge keeps its settings.
    """
    # With an arena per thread, each of polars' threads retains the memory that it frees.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1")
    # Imports create many long-lived objects. Scanning them costs 0.1 s at start-up, and again at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@contextlib.contextmanager
def defer_interrupts() -> Iterator[None]:
    """Delay SIGINT and SIGTERM until the block ends, so that Ctrl-C cannot lose a chunk of a recording."""
    if threading.current_thread() is not threading.main_thread():  # Handlers run only in the main thread.
        yield
        return
    received: list[int] = []
    signal_numbers = [number for number in _INTERRUPT_SIGNALS if callable(signal.getsignal(number))]
    try:
        with _install_signal_handler(lambda number, _: received.append(number), signal_numbers):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextlib.contextmanager
def capture_interrupts() -> Iterator[threading.Event]:
    """Yield an event that SIGINT or SIGTERM sets without raising, for loops that end on Ctrl-C."""
    interrupted = threading.Event()
    with _install_signal_handler(lambda *_: interrupted.set(), _INTERRUPT_SIGNALS):
        yield interrupted


@contextlib.contextmanager
def _install_signal_handler(handler: Callable[..., None], signal_numbers: Iterable[int]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for number in signal_numbers:
            stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
