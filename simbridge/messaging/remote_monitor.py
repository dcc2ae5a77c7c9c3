"""The client of a remote monitor: sends each tick's signals, and waits for that tick's alerts."""

import contextlib
import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import zmq
from numpy.typing import NDArray

from simbridge.core.errors import BackendError, InputError
from simbridge.core.signals import TICKS_PER_S
from simbridge.messaging.protocol import (
    REPLY_TYPES,
    ErrorReply,
    Reply,
    StateReply,
    decode_message,
    encode_message,
    to_signal_dict,
)
from simbridge.messaging.sockets import connect_socket
from simbridge.monitor.context import Context
from simbridge.monitor.plugins.observation import Observation
from simbridge.scenario.monitor_config import MonitorConfig
from simbridge.simulation.remote_monitor_adapter import MonitorOutput, RaisedAlert

_DEFAULT_TIMEOUT_S = 10.0
_MAX_REQUESTS_IN_FLIGHT = 256  # Below the server's send queue of 1,000 replies, beyond which it drops them.


class RemoteMonitor:
    """Connects a batch to a monitor in another process. Each run is one vehicle.

    Args:
        address: The monitor's tcp://HOST:PORT.
        key_directory: The CURVE keys, or None for an unencrypted connection.
        timeout_s: The maximum wait to send each request and to receive each reply.
    """

    def __init__(
        self, address: str, key_directory: Path | None = None, timeout_s: float = _DEFAULT_TIMEOUT_S
    ) -> None:
        self.address, self._timeout_s = address, timeout_s
        self._exit_stack = contextlib.ExitStack()
        self._socket = self._exit_stack.enter_context(connect_socket(zmq.DEALER, address, key_directory))
        # Sending blocks too: ZeroMQ does not reconnect after a failed CURVE handshake.
        self._socket.sndtimeo = self._socket.rcvtimeo = round(1000 * timeout_s)
        self._vehicles: list[str] = []
        self._started_indices: set[int] = set()
        self._is_synchronized = True  # Every request has received its reply.

    def reset_runs(self, settings: MonitorConfig, context: Context, seeds: Sequence[int]) -> None:
        """End any previous vehicles, and start one with `settings` and `context` for each of `seeds`."""
        self._end_runs(self._started_indices)
        # Workers may run the same seed concurrently, and a monitor may identify vehicles only by name.
        self._vehicles = [f"seed-{seed}-{secrets.token_hex(3)}" for seed in seeds]
        # The service of 0.1.0 rejects this key, so it is sent only when it differs from the default.
        alerts = settings.alerts.model_dump(exclude={"distraction"} if settings.alerts.distraction else None)
        # It also rejects `eyes_verified`, so a remote monitor checks the eye channel itself.
        context_fields = context.model_dump(exclude={"eyes_verified"})
        fields = {"context": context_fields, "alerts": alerts, "interventions": settings.interventions}
        self._send_requests(
            [encode_message("start", vehicle=name, **fields) for name in self._vehicles], Reply
        )
        self._started_indices = set(range(len(seeds)))

    def process_observation(self, observation: Observation) -> MonitorOutput:
        """Send one sample for each run of `observation` that has not ended, and combine the replies.

        Raises:
            BackendError: A reply timed out, was invalid or reported an error.
        """
        indices, rows = observation["is_running"].nonzero()[0].tolist(), observation.signals.tolist()
        if len(indices) < len(self._started_indices):
            self._end_runs(self._started_indices.difference(indices))
        samples = [
            encode_message(
                "sample",
                vehicle=self._vehicles[index],
                time_s=observation.tick / TICKS_PER_S,
                signals=to_signal_dict(rows[index]),
            )
            for index in indices
        ]
        replies = self._send_requests(samples, StateReply)
        return _combine_replies(dict(zip(indices, replies, strict=True)), len(rows))

    def _send_requests[R: Reply](self, requests: Sequence[bytes], reply_type: type[R]) -> list[R]:
        replies = []
        self._is_synchronized = False
        for start_index in range(0, len(requests), _MAX_REQUESTS_IN_FLIGHT):
            window = requests[start_index : start_index + _MAX_REQUESTS_IN_FLIGHT]
            try:
                for request in window:
                    self._socket.send(b"", zmq.SNDMORE)  # The delimiter frame that a REP socket requires.
                    self._socket.send(request)
                replies += [self._receive_reply(reply_type) for _ in window]
            except zmq.Again as error:
                raise BackendError(
                    f"the monitor at {self.address} did not reply within {self._timeout_s:g} s; "
                    "check that it is running, and that both sides use the same keys"
                ) from error
        self._is_synchronized = True
        return replies

    def _receive_reply[R: Reply](self, reply_type: type[R]) -> R:
        try:
            reply = decode_message(self._socket.recv_multipart()[-1], REPLY_TYPES)
        except InputError as error:
            raise BackendError(f"the monitor at {self.address} sent an invalid reply: {error}") from error
        if isinstance(reply, ErrorReply):
            raise BackendError(
                f"the monitor at {self.address} reports: {' '.join(reply.message.split()):.300}"
            )
        if not isinstance(reply, reply_type):
            raise BackendError(f'the monitor at {self.address} must reply to a sample with "type": "state"')
        return reply

    def _end_runs(self, indices: set[int]) -> None:
        self._send_requests(
            [encode_message("end", vehicle=self._vehicles[index]) for index in sorted(indices)], Reply
        )
        self._started_indices = self._started_indices - indices

    def close(self) -> None:
        """End the remaining vehicles, unless a reply is outstanding, and close the socket."""
        with self._exit_stack, contextlib.suppress(BackendError):  # The local results are already complete.
            if self._is_synchronized:
                self._end_runs(self._started_indices)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _combine_replies(replies_by_run: Mapping[int, StateReply], run_count: int) -> MonitorOutput:
    levels: dict[str, NDArray[np.int64]] = defaultdict(lambda: np.zeros(run_count, np.int64))
    commands: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.full(run_count, np.nan))
    estimates, events, foreground = {}, {}, {}
    for index, reply in replies_by_run.items():
        for kind, level in reply.active.items():
            levels[kind][index] = level
        for control, command in reply.commands.items():
            commands[control][index] = np.nan if command is None else command
        if reply.estimates is not None:
            estimates[index] = reply.estimates
        if reply.events is not None:
            events[index] = [
                RaisedAlert(event.kind, event.level, event.value, event.outranked) for event in reply.events
            ]
        if "foreground" in reply.model_fields_set:
            foreground[index] = reply.foreground
    return MonitorOutput(dict(levels), estimates, events, foreground, dict(commands))
