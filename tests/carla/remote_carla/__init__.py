"""The official `carla` module, usable from an interpreter that cannot import it.

    with open_remote_carla(python) as carla:
        carla.Map("road", opendrive).get_waypoint(carla.Location(1, 2, 0)).lane_width

The module lives in a child process, and each attribute, call and operator is forwarded to it. This shares no
code with simbridge's own client program, so tests can check that program against it.
"""

import builtins
import contextlib
import json
import subprocess
import threading
from pathlib import Path

_OPERATORS = ("add", "sub", "mul", "or", "and", "eq", "ne", "getitem")


@contextlib.contextmanager
def open_remote_carla(python):
    """Yield a proxy for the `carla` module of the interpreter `python`."""
    process = subprocess.Popen(
        [python, "-I", Path(__file__).with_name("object_server.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        yield _Proxy(_Channel(process), 0)
    finally:
        process.kill()
        process.communicate()


class _Channel:
    def __init__(self, process):
        self._process, self._lock = process, threading.Lock()
        self.released_handles = []

    def call_function(self, name, *arguments):
        """Call the object server's function `name`. Its exception is raised here as the same built-in."""
        with self._lock:
            released, self.released_handles = self.released_handles, []
            request = json.dumps([name, arguments, released], default=_encode_argument)
            self._process.stdin.write(request.encode() + b"\n")
            self._process.stdin.flush()
            line = self._process.stdout.readline()
        assert line, "the process that holds the official client has exited"
        error_type, value = json.loads(line, object_hook=self._decode_object)
        if error_type:
            raise getattr(builtins, error_type, TypeError)(value)
        return value

    def _decode_object(self, fields):
        return _Proxy(self, fields["$handle"]) if "$handle" in fields else fields


def _encode_argument(value):
    return {"$handle": value._handle} if isinstance(value, _Proxy) else value.item()  # A NumPy scalar.


class _Proxy:
    def __init__(self, channel, handle):
        vars(self).update(_channel=channel, _handle=handle)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self._channel.call_function("getattr", self, name)

    def __setattr__(self, name, value):
        self._channel.call_function("setattr", self, name, value)

    def __call__(self, *arguments, **keywords):
        return self._channel.call_function("call", self, arguments, keywords)

    def __iter__(self):
        return iter(self._channel.call_function("list", self))

    def __ror__(self, other):  # Light flags combine to a plain int.
        return self | other

    def __int__(self):
        return self._channel.call_function("int", self)

    def __del__(self):
        self._channel.released_handles.append(self._handle)


def _create_operator(name):
    return lambda self, other: self._channel.call_function(name, self, other)


for _name in _OPERATORS:
    setattr(_Proxy, f"__{_name}__", _create_operator(f"__{_name}__"))
