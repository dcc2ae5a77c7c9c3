"""Serve the parent's requests until it closes the pipe or dies, then restore the server and exit."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn

from .protocol import CLEANUP_FAILED_STATUS

if TYPE_CHECKING:
    from .dispatcher import Dispatcher


def main() -> NoReturn:
    requests, replies = _take_standard_streams()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    status = 1
    try:
        with contextlib.ExitStack() as resources:
            _ensure_writable_home(resources)
            from .dispatcher import Dispatcher  # Imports `carla`, which reads HOME as it loads.

            dispatcher = Dispatcher(resources)
            status = _serve_requests(dispatcher, requests, replies)
    except Exception:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)  # The client's destructors can hang or abort once the server is gone.


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Move the protocol to private descriptors: CARLA's client prints warnings to standard output."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def _ensure_writable_home(resources: contextlib.ExitStack) -> None:
    """Point HOME at a temporary directory if the client could not download files to `$HOME/carlaCache`."""
    variable = "USERPROFILE" if sys.platform == "win32" else "HOME"
    home = os.environ.get(variable)
    if home:
        cache_directory = Path(home, "carlaCache")
        directory = cache_directory if os.path.lexists(cache_directory) else Path(home)
        if os.access(directory, os.W_OK | os.X_OK) and directory.is_dir():
            return
    os.environ[variable] = resources.enter_context(tempfile.TemporaryDirectory(prefix="simbridge-carla-"))


def _serve_requests(dispatcher: Dispatcher, requests: BinaryIO, replies: BinaryIO) -> int:
    """Return the exit status. The cleanup runs however the loop ends."""
    encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

    def send_reply(reply: tuple[str | None, object]) -> None:
        replies.write(encode(reply).encode() + b"\n")
        replies.flush()

    cleanup: list[tuple[str, list[Any]]] = []
    try:
        send_reply((None, dispatcher.package_version))
        for line in requests:
            if not line.endswith(b"\n"):  # The parent was interrupted while it wrote.
                break
            name, arguments, new_cleanup = json.loads(line)
            if new_cleanup is not None:
                cleanup = new_cleanup
            send_reply(dispatcher.execute_request(name, arguments))
    except (OSError, SystemExit):  # The parent has closed the reply pipe, or this process got SIGTERM.
        pass
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        is_restored = dispatcher.execute_cleanup(cleanup)
    return 0 if is_restored else CLEANUP_FAILED_STATUS
