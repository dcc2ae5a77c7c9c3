"""Helpers shared by the test directories."""

import socket
import time

from polars.testing import assert_frame_equal


def wait_until(predicate, on_poll=lambda: None, *, poll_interval_s=0.01, timeout_s=120):
    """Poll `predicate` until it returns a true value, and return that value. `on_poll` runs between polls.

    The default `timeout_s` allows for the first compilation of the kernel on a busy machine.
    """
    deadline_s = time.monotonic() + timeout_s
    while not (result := predicate()):
        assert time.monotonic() < deadline_s, f"timed out after {timeout_s} s"
        on_poll()
        time.sleep(poll_interval_s)
    return result


def find_free_address():
    """Return the ZeroMQ address of an unused loopback TCP port."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


def assert_same_tables(actual, expected, tables=("signals", "estimates", "events")):
    """Assert that the `tables` of the runs `actual` and `expected` are exactly equal."""
    for table in tables:
        assert_frame_equal(getattr(actual, table), getattr(expected, table), check_exact=True)
