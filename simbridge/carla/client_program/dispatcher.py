"""Route each request, named `service.method`, to the object that implements it."""

from __future__ import annotations

import contextlib
import importlib.metadata
from typing import Any

from .actors import ActorService
from .connection import Connection
from .maps import MapService
from .observer import ObserverService
from .protocol import TIMEOUT_TEXT
from .stepper import StepperService

_LAST_ATTEMPT_TIMEOUT_S = 1.5


class Dispatcher:
    def __init__(self, resources: contextlib.ExitStack) -> None:
        """`resources` is closed when the program exits."""
        self._connection = connection = Connection()
        actors = ActorService(connection)
        self._services = {
            "connection": connection,
            "maps": MapService(connection),
            "actors": actors,
            "stepper": StepperService(connection, actors, resources),
            "observer": ObserverService(connection, actors),
        }
        self._has_timed_out = False

    @property
    def package_version(self) -> str:
        try:
            return importlib.metadata.version("carla")
        except importlib.metadata.PackageNotFoundError:  # A build directory on PYTHONPATH.
            return "unknown"

    def execute_request(self, name: str, arguments: list[Any]) -> tuple[str | None, object]:
        """Return `(error_message, result)`. Any exception other than CARLA's own ends the program."""
        service_name, method_name = name.split(".")
        method = getattr(self._services[service_name], method_name)
        try:
            return None, method(*arguments)
        except (RuntimeError, IndexError) as error:
            self._has_timed_out = TIMEOUT_TEXT in str(error)
            return str(error) or type(error).__name__, None

    def execute_cleanup(self, requests: list[tuple[str, list[Any]]]) -> bool:
        """Execute `requests` up to the first failure, and return whether all succeeded."""
        if requests and self._has_timed_out:
            self._connection.set_timeout(_LAST_ATTEMPT_TIMEOUT_S)
        return all(self.execute_request(name, arguments)[0] is None for name, arguments in requests)
