"""The child process that runs `client_program`, and the request-reply channel to it."""

import contextlib
import functools
import signal
import subprocess
import tempfile
import threading
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import pydantic
import pydantic_core

from simbridge.core.errors import BackendError

_PROGRAM_PATH = Path(__file__).parent / "client_program" / "__main__.py"
_START_TIMEOUT_S = 60.0
_WATCHDOG_INTERVAL_S = 0.5

type Request = tuple[str, Sequence[object]]


class Interpreter(NamedTuple):
    path: Path
    is_isolated: bool = False  # Whether to ignore PYTHONPATH, which may hold the client of another version.
    is_explicit: bool = False  # Whether the user named it, so that installed clients are not tried.


class RequestError(BackendError):
    """CARLA's client raised an exception. The process is still running."""


class ClientExitError(BackendError):
    """The client process did not start, has exited, or hung and was killed."""


class ClientProcess:
    """A running client program. It exits when it is closed, and also when this process dies."""

    def __init__(self, interpreter: Interpreter) -> None:
        """Start the program in `interpreter`, and wait until it has imported `carla`."""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as the process.
        try:
            # In its own session, or on Windows its own console, it gets no Ctrl-C
            # and so survives to restore the server.
            self._process = subprocess.Popen(
                [interpreter.path, *(["-I"] if interpreter.is_isolated else []), _PROGRAM_PATH],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            self._log.close()
            raise ClientExitError(f"cannot start {interpreter.path}: {error.strerror}") from error
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._watchdog = _Watchdog(self._process)
        try:
            self.package_version = self._exchange_message(b"", str, _START_TIMEOUT_S)
        except BaseException:
            self.close(timeout_s=0)
            raise

    def send_request[T](
        self,
        request: Request,
        result_type: type[T],
        timeout_s: float,
        cleanup: Sequence[Request] | None = None,
    ) -> T:
        """Send `request`, and return its result as a `result_type`.

        Args:
            timeout_s: The process is killed if it has not replied by then.
            cleanup: If given, it replaces the requests that the program executes when it exits.

        Raises:
            RequestError: CARLA's client raised an exception.
            ClientExitError: The process has exited or was killed.
        """
        return self._exchange_message(
            pydantic_core.to_json((*request, cleanup)) + b"\n", result_type, timeout_s
        )

    def _exchange_message[T](self, message: bytes, result_type: type[T], timeout_s: float) -> T:
        self._watchdog.start_timer(timeout_s)
        try:
            self._requests.write(message)
            self._requests.flush()
            line = self._replies.readline()
        except OSError:
            line = b""
        try:
            if not line.endswith(b"\n"):
                raise ClientExitError(self._describe_exit(timeout_s))
        finally:
            self._watchdog.cancel_timer()
        try:
            error_message, result = _get_reply_adapter(cast(Hashable, result_type)).validate_json(line)
        except pydantic.ValidationError as error:
            raise ClientExitError(f"the CARLA client process sent an invalid reply: {line[:80]!r}") from error
        if error_message is not None:
            raise RequestError(error_message)
        return result

    def _describe_exit(self, timeout_s: float) -> str:
        status = self._process.wait()
        if self._watchdog.has_expired:
            return f"the CARLA client process did not reply within {timeout_s:g} s, and was killed"
        cause = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"the CARLA client process exited ({cause})" + (f": {last_line.strip()}" if last_line else "")

    def close(self, timeout_s: float = _START_TIMEOUT_S) -> int:
        """Let the program run its cleanup, kill it after `timeout_s`, and return its exit status."""
        self._watchdog.stop_thread()
        with contextlib.suppress(OSError):
            self._requests.close()
        self._replies.close()
        self._log.close()
        try:
            return self._process.wait(timeout_s)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@functools.cache
def _get_reply_adapter(result_type: Hashable) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(tuple[str | None, result_type | None])  # type: ignore[valid-type]


class _Watchdog:
    """Kills a process that hangs. Reading a pipe has no portable timeout, and this costs a tick nothing."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.has_expired = False
        self._process = process
        self._remaining_s: list[float] | None = None  # A new list for each request, so threads cannot race.
        self._stopped = threading.Event()
        threading.Thread(target=self._count_down, name="carla-watchdog", daemon=True).start()

    def start_timer(self, timeout_s: float) -> None:
        self._remaining_s = [timeout_s]

    def cancel_timer(self) -> None:
        self._remaining_s = None

    def stop_thread(self) -> None:
        self._stopped.set()

    def _count_down(self) -> None:
        """Count intervals instead of reading the clock, so that time spent suspended does not count."""
        while not self._stopped.wait(_WATCHDOG_INTERVAL_S):
            if remaining_s := self._remaining_s:
                remaining_s[0] -= _WATCHDOG_INTERVAL_S
                if remaining_s[0] < 0:
                    self.has_expired = True
                    self._process.kill()
