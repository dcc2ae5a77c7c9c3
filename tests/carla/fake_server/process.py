"""Start and control the fake server's process."""

import socket
import subprocess
import sys
from pathlib import Path

import msgpack

from simbridge.carla.versions import DEFAULT_VERSION
from tests.carla.official_clients import require_client


class FakeServer:
    """A context manager. `client_python` is the interpreter of the official client that can talk to it."""

    def __init__(self, version=DEFAULT_VERSION):
        self.client_python = require_client(DEFAULT_VERSION if version == "1.0" else version)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tests.carla.fake_server", version, self.client_python],
            cwd=Path(__file__).parents[3],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.port = int(self.process.stdout.readline())
        self.address = f"127.0.0.1:{self.port}"

    def set_options(self, **values):
        """Set attributes of the `Simulator`, or of its `Handling`."""
        self._call_procedure("fake_set_options", values)

    def get_report(self):
        """Return the `call_counts` by procedure, the `frame`, and the debug `lines` and `texts`."""
        return self._call_procedure("fake_get_report")[0][1]

    def _call_procedure(self, name, *arguments):
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as connection:
            connection.sendall(msgpack.packb([0, 0, name, [[False], *arguments]]))
            return next(msgpack.Unpacker(connection.makefile("rb", buffering=0)))[3]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
