"""A connection to a server through a client of the same version, and the cleanup that must outlive both."""

import logging
import socket
from collections.abc import Sequence

from simbridge.carla.client_process import ClientExitError, ClientProcess, Interpreter, Request, RequestError
from simbridge.carla.client_program.protocol import CLEANUP_FAILED_STATUS, TIMEOUT_TEXT, Versions
from simbridge.carla.config import CarlaConfig, parse_address, read_timeout_s
from simbridge.carla.installation import find_interpreters
from simbridge.carla.versions import (
    DEFAULT_VERSION,
    INSTALL_COMMAND,
    SUPPORTED_VERSIONS_TEXT,
    format_install_advice,
    is_supported,
    resolve_version_alias,
)
from simbridge.core.errors import BackendError

_CONNECT_TIMEOUT_S = 4.0
# A request makes several calls to the server, and the client times each one out by itself.
_MAX_CALLS_PER_REQUEST, _REPLY_MARGIN_S = 3, 10.0
_INSTALL_ADVICE = (
    f"run: {INSTALL_COMMAND} {DEFAULT_VERSION} (or the server's version; for 1.0, the directory of its "
    "download)"
)
_START_ADVICE = (
    "start CarlaUE4.sh (CarlaUnreal.sh in 1.0, .exe on Windows) from "
    "https://github.com/carla-simulator/carla/releases, or run: "
    "docker compose -f docker/compose.yaml up carla"
)

log = logging.getLogger("simbridge")


class Connection:
    """A client process that is connected to a server of its own version.

    Attributes:
        server_name: The server as messages refer to it.
        free_command: The command that releases the server after a failed cleanup.
        timeout_s: The timeout of each call to the server.
        interpreter: The interpreter that was selected.
        versions: The versions that the client and the server report.
    """

    def __init__(self, config: CarlaConfig) -> None:
        """Try each available client until one matches the server.

        Raises:
            BackendError: No server answers, or no client matches it. The message gives the remedy.
        """
        self._host, self._port = parse_address(config.address)
        self.server_name = f"the CARLA server at {self._host}:{self._port}"
        self.free_command = f"simbridge doctor --carla {self._host}:{self._port} --free"
        self.timeout_s = read_timeout_s()
        self._cleanup: Sequence[Request] = ()
        self._unsent_cleanup: Sequence[Request] | None = None

        mismatches: list[Versions] = []
        start_errors: list[str] = []
        for self.interpreter in find_interpreters(config.python):
            try:
                self._process, self.versions = self._start_client(self.interpreter)
            except ClientExitError as error:
                start_errors.append(f"{self.interpreter.path}: {error}")
                continue
            client_version, server_version = map(resolve_version_alias, self.versions)
            if client_version == server_version and is_supported(server_version):
                return
            self._process.close()
            mismatches.append(self.versions)
        raise BackendError(self._describe_missing_client(mismatches, start_errors))

    def _start_client(self, interpreter: Interpreter) -> tuple[ClientProcess, Versions]:
        process = ClientProcess(interpreter)
        arguments = self._host, self._port, min(_CONNECT_TIMEOUT_S, self.timeout_s), self.timeout_s
        try:
            request = "connection.connect_to_server", arguments
            return process, process.send_request(request, Versions, _compute_reply_timeout_s(self.timeout_s))
        except BaseException as error:
            process.close(timeout_s=0)
            if isinstance(error, RequestError):
                message = f"no CARLA server answers at {self._host}:{self._port}; {_START_ADVICE}"
                raise BackendError(message) from error
            raise

    def _describe_missing_client(self, mismatches: list[Versions], start_errors: list[str]) -> str:
        suffix = ""
        if (mismatches or start_errors) and self.interpreter.is_explicit:
            suffix = f", and then do not name {self.interpreter.path} as the client's Python"
        if not mismatches:
            cause = f"works ({'; '.join(start_errors)})" if start_errors else "is installed"
            return f"no CARLA client {cause}; {_INSTALL_ADVICE}{suffix}"
        server_version = resolve_version_alias(mismatches[0].server)
        prefix = f"{self.server_name} is version {server_version}"
        if not is_supported(server_version):
            return f"{prefix}, and simbridge supports {SUPPORTED_VERSIONS_TEXT}"
        clients = " or ".join(versions.client for versions in mismatches)
        return f"{prefix}, but the client is {clients}; {format_install_advice(server_version)}{suffix}"

    def set_cleanup(self, requests: Sequence[Request]) -> None:
        """Replace the requests that undo our changes to the server. They travel with the next request.

        The client process executes them when it is closed, and also when this process is killed. If the
        client process dies instead, `close` executes them in a new one.
        """
        self._cleanup = self._unsent_cleanup = requests

    def send_request[T](
        self, name: str, result_type: type[T], *arguments: object, timeout_s: float | None = None
    ) -> T:
        """Call the client program's method `name` with `arguments`, and return a `result_type`.

        Args:
            timeout_s: The timeout that this request uses for its calls, if it is longer than the default.

        Raises:
            BackendError: The server or the client process failed. The message says which, and how.
        """
        cleanup, self._unsent_cleanup = self._unsent_cleanup, None
        timeout_s = timeout_s or self.timeout_s
        try:
            return self._process.send_request(
                (name, arguments), result_type, _compute_reply_timeout_s(timeout_s), cleanup
            )
        except (RequestError, ClientExitError) as error:
            # The client reports a timeout, a rejection and a dead server alike, and may abort on any of them.
            if not self._is_port_open():
                raise BackendError(f"{self.server_name} has exited: its port is closed") from error
            if isinstance(error, ClientExitError):
                raise
            if TIMEOUT_TEXT in str(error):
                raise BackendError(
                    f"{self.server_name} timed out: no reply within {timeout_s:g} s "
                    "(SIMBRIDGE_CARLA_TIMEOUT_S sets the timeout)"
                ) from error
            raise BackendError(f"{self.server_name} reports: {error}") from error

    def _is_port_open(self) -> bool:
        try:
            socket.create_connection((self._host, self._port), timeout=1).close()
        except OSError:
            return False
        return True

    def close(self) -> None:
        """Restore the server and end the client process.

        A failure is only logged, because the error that ended the run is the one that the user must see.
        """
        status = self._process.close(_compute_reply_timeout_s(self.timeout_s))
        if not self._cleanup or status == 0:
            return
        if status == CLEANUP_FAILED_STATUS or not self._run_cleanup_in_new_process():
            log.warning(f"The CARLA server could not be restored. If it recovers, run: {self.free_command}")

    def _run_cleanup_in_new_process(self) -> bool:
        """Return whether the cleanup succeeded."""
        try:
            self._process, _ = self._start_client(self.interpreter)
            with self._process:
                for name, arguments in self._cleanup:
                    self.send_request(name, object, *arguments)
        except BackendError:
            return False
        return True


def _compute_reply_timeout_s(call_timeout_s: float) -> float:
    return _MAX_CALLS_PER_REQUEST * call_timeout_s + _REPLY_MARGIN_S
