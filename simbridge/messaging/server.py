"""The monitor as a ZeroMQ service. One thread handles the requests of all clients, in order of arrival."""

import logging
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from simbridge.core.errors import InputError
from simbridge.core.signals import TICK_S
from simbridge.messaging.protocol import (
    REQUEST_TYPES,
    SampleRequest,
    StartRequest,
    decode_message,
    encode_message,
)
from simbridge.messaging.publisher import Publisher
from simbridge.messaging.recording import BackgroundRecorder
from simbridge.messaging.sockets import Socket
from simbridge.messaging.vehicle_session import VehicleSession
from simbridge.monitor.model_set import ModelSet
from simbridge.monitor.streaming import Monitor
from simbridge.recording.run_directory import Run
from simbridge.scenario.monitor_config import MonitorConfig

MAX_VEHICLES = 1024
_MAINTENANCE_INTERVAL_S = 0.01
_FLUSH_INTERVAL_S = 1.0  # In wall time, because a client may run at any speed.
_MAX_FLUSH_TIME_FRACTION = 0.2  # Of the server thread. With many vehicles, each is flushed less often.

type _Envelope = list[bytes]  # The frames that route a reply. The first is the connection's routing ID.
type _SessionKey = tuple[bytes, str]  # The routing ID and the vehicle name.

logger = logging.getLogger("simbridge")


class _ClosingRun(NamedTuple):
    name: str
    future: Future[Run]
    envelope: _Envelope | None  # Set if a client is waiting for the reply to its `end` request.


class MonitorServer:
    """Serves one monitor per vehicle. Only the connection that started a vehicle can address it.

    Args:
        socket: A bound ROUTER socket.
        model_set: The models of every monitor.
        idle_timeout_s: A vehicle is ended after this long without a sample.
        output_directory: The parent of each vehicle's run directory, or None to record nothing.
        publisher: Receives every vehicle's samples, events and estimates.

    Attributes:
        failed_run_names: The recordings that a write error cut short.
    """

    def __init__(
        self,
        socket: Socket,
        model_set: ModelSet,
        idle_timeout_s: float,
        output_directory: Path | None = None,
        publisher: Publisher | None = None,
    ) -> None:
        self._socket, self._model_set, self._idle_timeout_s = socket, model_set, idle_timeout_s
        self._output_directory, self._publisher = output_directory, publisher
        self._sessions: dict[_SessionKey, VehicleSession] = {}
        existing_paths = output_directory.glob("*") if output_directory else ()
        self._name_counts = {path.name.lower(): 1 for path in existing_paths}
        self.failed_run_names: list[str] = []
        self._writer = ThreadPoolExecutor(1, "recordings")
        self._closing_runs: deque[_ClosingRun] = deque()
        # When each session with unsaved samples is due for a flush. Insertion order is chronological.
        self._flush_due_s: dict[_SessionKey, float] = {}
        self._next_flush_s = 0.0
        _load_kernels(model_set)

    def serve_requests(self, stop_event: threading.Event) -> None:
        """Handle requests until `stop_event` is set, then close every recording."""
        next_maintenance_s = 0.0
        try:
            while not stop_event.is_set():
                if self._socket.poll(round(1000 * _MAINTENANCE_INTERVAL_S)):
                    self._handle_request(self._socket.recv_multipart())
                if (now_s := time.monotonic()) >= next_maintenance_s:
                    self._report_closed_runs()
                    self._end_idle_sessions(now_s)
                    self._flush_oldest_recording(now_s)
                    next_maintenance_s = now_s + _MAINTENANCE_INTERVAL_S
        finally:
            for key in list(self._sessions):
                self._end_session(key, "stopped")
            self._writer.shutdown()
        self._report_closed_runs()

    def _handle_request(self, frames: list[bytes]) -> None:
        # A REQ socket ends its envelope with an empty delimiter frame; a DEALER may omit it.
        body_index = frames.index(b"") + 1 if b"" in frames[:-1] else 1
        envelope, body = frames[:body_index], frames[body_index:]
        try:
            if len(body) != 1:
                raise InputError(f"a message must be one frame, got {len(body)}")
            request = decode_message(body[0], REQUEST_TYPES)
            key = (envelope[0], request.vehicle)
            if isinstance(request, StartRequest):
                self._send_reply(envelope, "ok", recording=self._start_session(key, request))
            elif key not in self._sessions:
                raise InputError(
                    f"vehicle '{request.vehicle}' was not started on this connection, "
                    f'or has expired after {self._idle_timeout_s:g} s without a sample; send "start"'
                )
            elif isinstance(request, SampleRequest):
                self._send_reply(envelope, "state", **self._sessions[key].process_sample(request))
                if self._output_directory:
                    self._flush_due_s.setdefault(key, time.monotonic() + _FLUSH_INTERVAL_S)
            else:
                self._end_session(key, "client", envelope)
        except InputError as error:
            self._send_reply(envelope, "error", message=f"{error!s:.500}")
        except Exception as error:  # An internal error in one request must not end the other sessions.
            logger.exception("failed to handle a request")
            self._send_reply(envelope, "error", message=f"the service failed: {error!r:.500}")

    def _send_reply(self, envelope: _Envelope, message_type: str, /, **fields: object) -> None:
        # This never blocks: a ROUTER drops messages for a peer whose queue is full.
        self._socket.send_multipart([*envelope, encode_message(message_type, **fields)])

    def _start_session(self, key: _SessionKey, request: StartRequest) -> str:
        """Create the session for `request`, and return the name of its recording."""
        if key in self._sessions:
            raise InputError(f"vehicle '{request.vehicle}' is already started; end it first")
        if len(self._sessions) >= MAX_VEHICLES:
            raise InputError(f"the service is at its limit of {MAX_VEHICLES:,} vehicles")
        settings = MonitorConfig(alerts=request.alerts, interventions=request.interventions)
        directory = self._output_directory
        monitor = Monitor(self._model_set, settings=settings, context=request.context, record=bool(directory))
        name = self._allocate_run_name(request.vehicle)
        recorder = BackgroundRecorder(directory / name, monitor, self._writer) if directory else None
        self._sessions[key] = VehicleSession(name, monitor, recorder, self._publisher)
        logger.info("%s: started", name)
        return name

    def _allocate_run_name(self, requested_name: str) -> str:
        """Return `requested_name`, with a numeric suffix if needed to be unique in any letter case."""
        name = requested_name
        while name.lower() in self._name_counts:
            self._name_counts[requested_name.lower()] += 1
            name = f"{requested_name}-{self._name_counts[requested_name.lower()]}"
        self._name_counts[name.lower()] = 1
        return name

    def _end_session(self, key: _SessionKey, ended_by: str, envelope: _Envelope | None = None) -> None:
        session = self._sessions.pop(key)
        self._flush_due_s.pop(key, None)
        logger.info("%s: ended (%s) after %d samples", session.name, ended_by, session.counts["samples"])
        if session.recorder:
            future = session.recorder.submit_close(ended_by, session.counts)
            self._closing_runs.append(_ClosingRun(session.name, future, envelope))
        elif envelope:
            self._send_reply(envelope, "ok", recording=session.name, summary=session.counts)

    def _report_closed_runs(self) -> None:
        """Reply to each `end` request whose run directory is complete, or has failed."""
        while self._closing_runs and self._closing_runs[0].future.done():
            name, future, envelope = self._closing_runs.popleft()
            if error := future.exception():
                logger.error("%s: the recording is incomplete: %s", name, error)
                self.failed_run_names.append(name)
                if envelope:
                    self._send_reply(
                        envelope, "error", message=f"the recording is incomplete: {error!s:.500}"
                    )
            elif envelope:
                self._send_reply(envelope, "ok", recording=name, summary=future.result().summary)

    def _end_idle_sessions(self, now_s: float) -> None:
        deadline_s = now_s - self._idle_timeout_s
        for key in [key for key, session in self._sessions.items() if session.last_activity_s < deadline_s]:
            self._end_session(key, "idle")

    def _flush_oldest_recording(self, now_s: float) -> None:
        if not self._flush_due_s or now_s < self._next_flush_s:
            return
        key, due_s = next(iter(self._flush_due_s.items()))
        if now_s >= due_s and (recorder := self._sessions[key].recorder):
            del self._flush_due_s[key]
            recorder.submit_chunk()
            self._next_flush_s = now_s + (time.monotonic() - now_s) / _MAX_FLUSH_TIME_FRACTION


def _load_kernels(model_set: ModelSet) -> None:
    """Load the compiled code and run each model once, so that the first request is not delayed."""
    monitor = Monitor(model_set, record=True)
    monitor.update(0.0)
    monitor.update(max((model.contract.period_s for model in model_set), default=1) + TICK_S)
    monitor.take()
